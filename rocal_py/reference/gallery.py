"""Examples of the ops that change how an image looks, rendered for the reference page and for notebooks."""

from typing import Any

from PIL import Image

from rocal_py import fn
from rocal_py.compat import calls
from rocal_py.explore.sheet import Card, Sheet, TitledImage
from rocal_py.graph.files import Location
from rocal_py.graph.to_yaml import write_line
from rocal_py.lowering import image as values
from rocal_py.ops.declare import Op
from rocal_py.pipeline import Pipeline
from rocal_py.reference.catalog import shipped_ops
from rocal_py.samples import sample_annotations, sample_data

_SIDE = 128
_GAP = 4
_SAMPLE_IDS = (120, 3, 62)
_NOT_ILLUSTRATED = {
    "control.select",
    "copy",
    "resize_to_bucket",
    "crop_mirror_normalize",
    "linear_transformation",
    "log1p",
    "nop",
    "normalize",
    "pad_batch",
}
_NOT_ILLUSTRATED |= {"python_function", "resize_mirror_normalize", "as_bands", "rescale", "to_rgb"}
_NOT_ILLUSTRATED |= {"sequence_rearrange"}
_MODULES_NEEDING_ANNOTATIONS = (
    "rocal_py.ops.mosaic",
    "rocal_py.ops.detection",
    "rocal_py.ops.geometry.object_crops",
)


def _uniform(low: float, high: float) -> dict[str, Any]:
    return {"uniform": [low, high]}


_EXAMPLE_ARGUMENTS: dict[str, dict[str, Any]] = {
    "affine": {"angle": _uniform(-30, 30), "scale": _uniform(0.6, 1.2), "shear_x": _uniform(-20, 20)},
    "brightness_fixed": {"brightness": 1.3},
    "center_crop": {"crop": 80},
    "coarse_dropout": {"holes": 6},
    "crop_around_box": {"crop": 64},
    "crop_around_mask": {"crop": 64},
    "crop": {"crop": 80, "position": "random"},
    "elastic": {"alpha": 120, "sigma": 5},
    "fancy_pca": {"stddev": 8},
    "filter_boxes": {"min_size": 30},
    "flip": {"horizontal": 1},
    "grid_mask": {"tile": 32},
    "jpeg_compression": {"quality": 8},
    "lens_correction": {"camera_matrix": [100, 64, 100, 64], "distortion_coeffs": [0.6, 0, 0, 0, 0]},
    "letterbox": {"size": [96, 128]},
    "mixup": {"alpha": 8},
    "mosaic": {"size": 224},
    "optical_distortion": {"strength": 1},
    "pad": {"padding": 16, "fill_value": 114},
    "piecewise_affine": {"stddev": 0.05},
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
    "saturation": {"saturation": _uniform(0.3, 2.5)},
    "sharpness": {"factor": 5},
    "snp_noise": {"p_noise": 0.05},
    "strip_dropout": {"columns": 2, "rows": 2, "widths": [4, 16], "heights": [4, 16]},
    "sun_flare": {"radius": 80},
    "transpose": {"perm": [1, 0, 2]},
    "trim": {"left": 32, "top": -32, "border": "reflect"},
    "unsharp_mask": {"alpha": 3},
    "vignette": {"vignette": 4},
    "warp_affine": {"matrix": [1.2, 0.4, 0, 0, 1.2, 0]},
}
"""The arguments of each op's example. An op that is not here is shown without arguments."""


def illustrated_ops() -> list[Op]:
    """Returns the ops that get example images: those that visibly turn an image into another image."""
    return [
        op
        for op in shipped_ops()
        if op.role == "op" and values.Image in op.inputs.values() and op.outputs == (values.Image,)
        if op.name not in _NOT_ILLUSTRATED
    ]


def example(op: Op) -> str:
    """Returns the op's example as a node of a pipeline file, on one line."""
    return write_line({"op": op.name, **_EXAMPLE_ARGUMENTS.get(op.name, {})})


def example_pipeline(op: Op | None, data: Location | None = None) -> Pipeline:
    """Returns a pipeline that applies the op's example to square crops of images.

    Args:
        op: The op to show, or None for the unchanged crops.
        data: A folder of images. The sample set is used by default, and always for an op that needs
            annotations.
    """
    with Pipeline(batch_size=4, seed=0, num_threads=1) as pipe:
        if op and op.function.__module__ in _MODULES_NEEDING_ANNOTATIONS:
            masks = op.name in ("copy_paste", "crop_around_mask")
            files = fn.readers.coco(sample_annotations(), sample_data(), masks=masks)[0]
        else:
            files = fn.readers.file(data or sample_data(), random_shuffle=True)[0]
        image = fn.center_crop(fn.resize(fn.decoders.image(files), resize_shorter=_SIDE), crop=_SIDE)
        if op:
            inputs = [image, *(fn.flip(image, vertical=1) for _ in range(len(op.inputs) - 1))]
            image = calls.function(op.name)(*inputs, **_EXAMPLE_ARGUMENTS.get(op.name, {}))
        pipe.set_outputs(image)
    return pipe


def example_strip(op: Op | None) -> Image.Image:
    """Returns three images of the sample set side by side: after the op's example, or unchanged for None."""
    pipe = example_pipeline(op)
    images = [_thumbnail(pipe.show(1, sample=sample)) for sample in _SAMPLE_IDS]
    size = len(images) * (_SIDE + _GAP) - _GAP, max(image.height for image in images)
    strip = Image.new("RGB", size, "white")
    for index, image in enumerate(images):
        strip.paste(image, (index * (_SIDE + _GAP), 0))
    return strip


def gallery(data: Location, sample: int = 0) -> Sheet:
    """Returns a sheet that shows one image unchanged, and then after the example of each op.

    Ops that need annotations are left out.

    Args:
        data: A folder of images.
        sample: The id of the image to show.
    """
    ops = [op for op in illustrated_ops() if op.function.__module__ not in _MODULES_NEEDING_ANNOTATIONS]
    cards = [
        Card(
            [TitledImage(_thumbnail(example_pipeline(op, data).show(1, sample=sample)))],
            op.name if op else "(original)",
            tooltip=example(op) if op else "",
        )
        for op in (None, *ops)
    ]
    return Sheet(cards, min_width=_SIDE)


def _thumbnail(sheet: Sheet) -> Image.Image:
    """Returns the sheet's first image, shrunk in place to fit a square of `_SIDE` pixels."""
    image = sheet.cards[0].images[0].image
    image.thumbnail((_SIDE, _SIDE))
    return image
