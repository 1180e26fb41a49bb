"""An example of each op that changes how an image looks, and its images."""

from typing import Any

from PIL import Image

from rocal_py import fn
from rocal_py.compat import calls
from rocal_py.explore.sheet import Card, Sheet, Tile
from rocal_py.graph.files import Location
from rocal_py.graph.to_yaml import write_line
from rocal_py.lowering import image as values
from rocal_py.ops.declare import Op
from rocal_py.pipeline import Pipeline
from rocal_py.reference.catalog import shipped_ops
from rocal_py.samples import sample_annotations, sample_data

_SIDE = 128
_GAP = 4
_SAMPLES = (120, 3, 62)
_UNSEEN = {"control.select", "copy", "crop_mirror_normalize", "log1p", "nop", "normalize", "pad_batch"}
_UNSEEN |= {"python_function", "resize_mirror_normalize"}
_ANNOTATED = ("rocal_py.ops.mosaic", "rocal_py.ops.detection")


def _between(low: float, high: float) -> dict[str, Any]:
    return {"uniform": [low, high]}


_ARGUMENTS: dict[str, dict[str, Any]] = {
    "affine": {"angle": _between(-30, 30), "scale": _between(0.6, 1.2), "shear_x": _between(-20, 20)},
    "brightness_fixed": {"brightness": 1.3},
    "center_crop": {"crop": 80},
    "crop": {"crop": 80, "position": "random"},
    "elastic": {"alpha": 120, "sigma": 5},
    "filter_boxes": {"min_size": 30},
    "flip": {"horizontal": 1},
    "grid_mask": {"tile": 32},
    "jpeg_compression": {"quality": 8},
    "lens_correction": {"camera_matrix": [100, 64, 100, 64], "distortion_coeffs": [0.6, 0, 0, 0, 0]},
    "letterbox": {"size": [96, 128]},
    "mixup": {"alpha": 8},
    "mosaic": {"size": 224},
    "pad": {"padding": 16, "fill_value": 114},
    "pixelate": {"pixelate_percent": 80},
    "posterize": {"bits": 2},
    "random_resized_crop": {"size": 128},
    "resize": {"size": [64, 128]},
    "resize_crop": {"resize_width": 128, "resize_height": 128},
    "resize_crop_mirror": {
        "resize_width": 128,
        "resize_height": 128,
        "crop_w": 96,
        "crop_h": 96,
        "mirror": 1,
    },
    "roi_resize": {"resize_width": 128, "resize_height": 128, "roi_w": 80, "roi_h": 80, "roi_pos_x": 32},
    "rotate90": {"turns": 1},
    "saturation": {"saturation": _between(0.3, 2.5)},
    "sharpness": {"factor": 5},
    "snp_noise": {"p_noise": 0.05},
    "transpose": {"perm": [1, 0, 2]},
    "vignette": {"vignette": 4},
    "warp_affine": {"matrix": [1.2, 0.4, 0, 0, 1.2, 0]},
}
"""An op that is not here is shown with none."""


def pictured_ops() -> list[Op]:
    return [
        op
        for op in shipped_ops()
        if op.role == "op" and values.Image in op.inputs.values() and op.outputs == (values.Image,)
        if op.name not in _UNSEEN
    ]


def example(op: Op) -> str:
    """The node, as a pipeline file has it."""
    return write_line({"op": op.name, **_ARGUMENTS.get(op.name, {})})


def example_pipeline(op: Op | None, data: Location | None = None) -> Pipeline:
    """Square images through the op's example: of the sample set, or of a folder."""
    with Pipeline(batch_size=4, seed=0, num_threads=1) as pipe:
        if op and op.function.__module__ in _ANNOTATED:
            files = fn.readers.coco(sample_annotations(), sample_data(), masks=op.name == "copy_paste")[0]
        else:
            files = fn.readers.file(data or sample_data(), random_shuffle=True)[0]
        image = fn.center_crop(fn.resize(fn.decoders.image(files), resize_shorter=_SIDE), crop=_SIDE)
        if op:
            inputs = [image, *(fn.flip(image, vertical=1) for _ in range(len(op.inputs) - 1))]
            image = calls.function(op.name)(*inputs, **_ARGUMENTS.get(op.name, {}))
        pipe.set_outputs(image)
    return pipe


def strip(op: Op | None) -> Image.Image:
    """Three images of the sample set, side by side."""
    pipe = example_pipeline(op)
    images = [_fitted(pipe.show(1, sample=sample)) for sample in _SAMPLES]
    size = len(images) * (_SIDE + _GAP) - _GAP, max(one.height for one in images)
    drawn = Image.new("RGB", size, "white")
    for place, image in enumerate(images):
        drawn.paste(image, (place * (_SIDE + _GAP), 0))
    return drawn


def gallery(data: Location, sample: int = 0) -> Sheet:
    """One image of a folder, as it is and through the example of each op that needs no annotations."""
    ops = [op for op in pictured_ops() if op.function.__module__ not in _ANNOTATED]
    cards = [
        Card(
            [Tile(_fitted(example_pipeline(op, data).show(1, sample=sample)))],
            op.name if op else "(original)",
            hint=example(op) if op else "",
        )
        for op in (None, *ops)
    ]
    return Sheet(cards, least_width=_SIDE)


def _fitted(sheet: Sheet) -> Image.Image:
    image = sheet.cards[0].tiles[0].image
    image.thumbnail((_SIDE, _SIDE))
    return image
