"""Prints a digest of what each kernel that depends on the CPU makes of awkward sizes, as JSON."""

import hashlib
import json

from rocal_py import fn, types
from tests.ops.harness import pictures, pipeline

SIZES = (1, 1), (3, 2), (9, 5), (7, 40), (45, 71), (130, 203)
RGB = [(3, "uint8")]
BYTES = [*RGB, (1, "uint8"), (4, "uint8")]
ANGLE = {"uniform": [-40, 40]}


def resizes(image):
    sizes = (1, 1), (5, 3), (17, 33), (64, 64), (150, 229)
    return tuple(
        fn.resize(image, size=size, interpolation_type=name) for size in sizes for name in ("linear", "cubic")
    )


def curves(image):
    return fn.invert(image), fn.gamma_correction(image), fn.equalize(image)


def look_ups(image):
    return fn.clahe(image), fn.normalize(fn.gamma_correction(image), stats="imagenet")


def packing(image):
    planes = fn.copy(image, output_layout=types.NCHW)
    return planes, fn.flip(image, horizontal=1), fn.hue(image), fn.rotate90(image), fn.median_blur(image)


GRAPHS = {
    "resize": (resizes, [*BYTES, (3, "float32")]),
    "rotate": (lambda image: fn.rotate(image, angle=ANGLE, fill_value=77), BYTES),
    "rotate, nearest": (lambda image: fn.rotate(image, angle=ANGLE, interpolation_type="nearest"), RGB),
    "rotate, cubic": (lambda image: fn.rotate(image, angle=ANGLE, interpolation_type="cubic"), RGB),
    "tone curves": (curves, BYTES),
    "look-ups": (look_ups, RGB),
    "packing": (packing, RGB),
    "sums": (fn.color_jitter, RGB),
}


def digests():
    found = {}
    for name, (graph, formats) in GRAPHS.items():
        for format in formats:
            for size in SIZES:
                outputs = next(pipeline(pictures(*size, *format), graph).batches())
                pixels = b"".join(image.tobytes() for output in outputs for image in output)
                found[f"{name} {format} {size}"] = hashlib.sha256(pixels).hexdigest()
    return found


if __name__ == "__main__":
    print(json.dumps(digests()))
