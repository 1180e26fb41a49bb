"""Times a user's op of each size beside a shipped op that does comparable work.

    python -m benchmarks.custom_ops

Whole pipelines from uint8 RGB arrays to uint8 batches, on one thread, with compiled code warm. Each figure is
the best of 15 alternating passes, in CPU time.
"""

import math
import time

import numpy as np

import rocal_py as rp
from rocal_py import fn
from rocal_py.builtins import (
    get_index_space_offset,
    get_index_space_size,
    read_tensor,
    read_vector,
    splat,
    write_tensor,
    write_vector,
)

SIZES = {32: 2048, 224: 128, 500: 32}
"""The side of the images, and how many there are."""


@rp.custom_op("pixel")
def my_brightness(value, *, gain=1.0):
    return value * gain + 0.5 * 20


@rp.custom_op("pixel")
def my_solarize(value, *, threshold=128):
    if value >= threshold:
        return 255 - value
    return value


@rp.custom_op("pixel")
def my_vignette(r, g, b, *, x, y, width, height, strength=1.0):
    shade = math.exp(-strength * ((x / width - 0.5) ** 2 + (y / height - 0.5) ** 2))
    return r * shade, g * shade, b * shade


@rp.custom_op("map")
def my_fish_eye(x, y, *, width, height):
    radius = math.hypot(2 * x / width - 1, 2 * y / height - 1)
    if radius > 1:
        return -1, -1
    scale = 0.5 + 0.5 * radius / (1 + math.sqrt(1 - radius**2))
    return (x - width / 2) * scale + width / 2, (y - height / 2) * scale + height / 2


@rp.custom_op("map")
def my_ripple(x, y, *, amplitude=4):
    return x + amplitude * math.sin(y / 10), y


@rp.custom_op("kernel")
def my_scalar_blur(source, output):
    start = get_index_space_offset(output)
    end = start + get_index_space_size(output)
    for c in range(start.c, end.c):
        for y in range(start.y, end.y):
            for x in range(start.x, end.x):
                total = 0.0
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        total += read_tensor(source, (c, x + dx, y + dy, 0, 0), np.float32)
                write_tensor(output, (c, x, y, 0, 0), total / 9, np.float32)


@rp.custom_op("kernel")
def my_blur(source, output):
    start = get_index_space_offset(output)
    end = start + get_index_space_size(output)
    for c in range(start.c, end.c):
        for y in range(start.y, end.y):
            for x in range(start.x, end.x, 16):
                total = splat(16, np.float32(0))
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        total += read_vector(source, (c, x + dx, y + dy, 0, 0), np.float32)
                write_vector(output, (c, x, y, 0, 0), total * (1 / 9), np.float32)


PAIRS = [
    ("pixel", "my_brightness", {"gain": 0.5}, "brightness", {"brightness": 0.5, "brightness_shift": 10}),
    ("pixel", "my_solarize", {}, "solarize", {}),
    ("pixel", "my_vignette", {}, "vignette", {"vignette": 50}),
    ("map", "my_fish_eye", {}, "fish_eye", {}),
    ("map", "my_ripple", {}, "rotate", {"angle": 10}),
    ("kernel", "my_blur", {}, "blur", {"window_size": 3}),
    ("kernel", "my_blur", {}, "sharpness", {"factor": 0}),
    ("kernel", "my_scalar_blur", {}, "blur", {"window_size": 3}),
]


def pipeline(images, op, arguments):
    with rp.Pipeline(batch_size=len(images) // 2, num_threads=1, seed=0) as pipe:
        pipe.set_outputs(getattr(fn, op)(fn.readers.array(images=images)[0], **arguments))
    return pipe


def seconds(pipe):
    start = time.process_time()
    for _ in pipe.batches():
        pass
    return time.process_time() - start


def main():
    print("| Size | Yours | Shipped | Side | Yours, µs | Shipped, µs | Ratio |\n" + "|---" * 7 + "|")
    for kind, own, own_arguments, shipped, shipped_arguments in PAIRS:
        for side, count in SIZES.items():
            images = np.random.default_rng(0).integers(256, size=(count, side, side, 3), dtype=np.uint8)
            pipes = pipeline(images, own, own_arguments), pipeline(images, shipped, shipped_arguments)
            yours, ours = np.min([[seconds(pipe) for pipe in pipes] for _ in range(15)], axis=0) / count * 1e6
            print(f"| {kind} | {own} | {shipped} | {side} | {yours:.1f} | {ours:.1f} | {yours / ours:.2f} |")


if __name__ == "__main__":
    main()
