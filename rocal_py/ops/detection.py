"""Ops for detection and segmentation: crops that keep objects in view, padding, and filtering of boxes.

An op that looks at boxes raises an error for an image whose reader gives none.
"""

import math
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import (
    Areas,
    Attempts,
    Fill,
    Float,
    Fraction,
    NonNegative,
    Random,
    Ratios,
    Size,
    Within,
)
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.attach import before_padding
from rocal_py.lowering.annotations.instances import instances_of, with_instances
from rocal_py.lowering.annotations.rotated import rectangles
from rocal_py.lowering.borders import Border
from rocal_py.lowering.box_crop import BoxCropSearch
from rocal_py.lowering.geometry import BLACK, crop_or_pad, resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation

Multiple = Annotated[int, Within(1, 2**12)]
GREY = Fill((114.0,))
"""The padding that YOLO uses."""

_SSD_THRESHOLDS = 0.0, 0.1, 0.3, 0.5, 0.7, 0.9


@op
def random_bbox_crop(
    image: Image,
    *,
    random: Stream,
    thresholds: tuple[Annotated[float, Within(0, 1)], ...] = _SSD_THRESHOLDS,
    threshold_type: Literal["iou", "overlap"] = "iou",
    all_boxes_above_threshold: bool = True,
    allow_no_crop: bool = True,
    scaling: Areas = (0.3, 1.0),
    aspect_ratio: Ratios = (0.5, 2.0),
    crop_shape: Size | None = None,
    num_attempts: Attempts = 40,
) -> Image:
    """Crops a random window that overlaps the boxes enough. Boxes with centres outside it are dropped.

    One of `thresholds` is drawn, or with `allow_no_crop` perhaps no crop. Up to `num_attempts` windows are
    then tried. A window must hold a box's centre, and its overlap must reach the threshold with every box,
    or, if `all_boxes_above_threshold` is off, with one box whose centre it holds. `threshold_type` measures
    that as intersection over union (`iou`), or as the share of the box that is inside the window (`overlap`).

    If no attempt succeeds, another threshold is drawn. After 16 of those, or if it has no boxes, the image
    stays whole.

    `scaling` is the range of a window's sides as shares of the image's, and `aspect_ratio` that of its width
    over its height. `crop_shape` fixes the size instead, and is width and then height, as in rocAL.
    """
    if not thresholds:
        raise GraphError("`thresholds` is empty")
    options = np.array([*thresholds, math.nan] if allow_no_crop else thresholds)
    search = BoxCropSearch(image, scaling, aspect_ratio, num_attempts, crop_shape)
    return search.crop(
        random,
        lambda draws: options[(draws * len(options)).astype(int)],
        every_box=all_boxes_above_threshold,
        use_iou=threshold_type == "iou",
    )


@op
def ssd_random_crop(
    image: Image, *, random: Stream, p_threshold: Fraction | None = None, num_attempts: Attempts = 40
) -> Image:
    """Crops a random window around some of the objects, as SSD and torchvision's `RandomIoUCrop` do.

    The window's intersection over union with one box is at least `p_threshold`: by default a random one of 0,
    0.1, 0.3, 0.5, 0.7, 0.9 or no crop. Boxes with centres outside the window are dropped. `num_attempts` and
    the window's shape are as in `random_bbox_crop`, with its defaults.
    """
    if p_threshold is None:
        return random_bbox_crop(
            image, random=random, all_boxes_above_threshold=False, num_attempts=num_attempts
        )
    search = BoxCropSearch(image, (0.3, 1.0), (0.5, 2.0), num_attempts, None)
    return search.crop(random, lambda draws: np.full_like(draws, p_threshold), every_box=False, use_iou=True)


@op
def zoom_out(
    image: Image,
    *,
    random: Stream,
    scale: Annotated[Float, Within(1, 64), Random(1, 4)] = None,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Puts the image at a random place on a larger canvas, so that its objects look smaller after a resize.

    The canvas's sides are `scale` times the image's: by default 1 to 4. The rest of it shows `fill_value`,
    or another `border`.
    """
    height, width = (np.floor(side * scale).astype(np.int64) for side in (image.height, image.width))
    across, down = random.uniforms(2).T
    return place_window(image, (height, width), across, down, fill_value, evenly=True, border=border)


@op
def letterbox(
    image: Image,
    *,
    size: Size,
    stride: Multiple | None = None,
    enlarge: bool = True,
    fill_value: Fill = GREY,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    antialias: bool = True,
    border: Border = "constant",
) -> Image:
    """Resizes the image to fit into `size` with its aspect ratio kept, and pads it equally on opposite sides.

    With `stride`, each side is padded only to a multiple of that, and not to `size`. If `enlarge` is off, a
    small image is padded but not enlarged. `interpolation_type` and `antialias` are as in `resize`. The
    padding shows `fill_value`, or another `border`.
    """
    scale = np.minimum(np.minimum(size[0] / image.height, size[1] / image.width), math.inf if enlarge else 1)
    height, width = (
        np.maximum(np.rint(side * scale), 1).astype(np.int64) for side in (image.height, image.width)
    )
    fitted = resample(image, height, width, interpolation_type, antialias)
    if stride:
        size = _rounded_up(height, stride), _rounded_up(width, stride)
    left, top = -((size[1] - width) // 2), -((size[0] - height) // 2)
    return crop_or_pad(before_padding(fitted), left, top, *size, fill_value, border=border)


@op(whole_batch=True)
def pad_batch(
    image: Image, *, multiple_of: Multiple = 1, fill_value: Fill = BLACK, border: Border = "constant"
) -> Image:
    """Pads each image on the right and below to the batch's largest height and width, so that they stack.

    Both sides are then rounded up to a `multiple_of` pixels. The padding shows `fill_value`, or another
    `border`.
    """
    height, width = (
        _rounded_up(int(np.max(side, initial=1)), multiple_of) for side in (image.height, image.width)
    )
    return crop_or_pad(before_padding(image), 0, 0, height, width, fill_value, border=border)


@op(needs_argument=True)
def filter_boxes(
    image: Image,
    *,
    min_size: NonNegative = 0.0,
    min_width: NonNegative = 0.0,
    min_height: NonNegative = 0.0,
    min_area: NonNegative = 0.0,
    min_visibility: Fraction = 0.0,
    max_aspect_ratio: Annotated[Float, Within(1)] | None = None,
    min_keypoints: Annotated[int, Within(0)] = 0,
    crowd: bool = True,
    restart_visibility: bool = False,
) -> Image:
    """Drops objects that are too small, too thin or mostly cut off, with their labels, masks and keypoints.

    An object stays if both sides of its box are at least `min_size` pixels, if the longer is at most
    `max_aspect_ratio` times the shorter, if crops have left the share `min_visibility` of the box, and if
    `min_keypoints` of its keypoints are labelled. Crowds are dropped if `crowd` is off. `min_keypoints` is an
    error if the reader gives no keypoints. A rotated box is measured along its own sides.

    `min_width`, `min_height` and `min_area` are further limits on a box, in pixels. With
    `restart_visibility`, a later `min_visibility` is a share of the box as it is now, as in Albumentations.
    """
    instances = instances_of(image)
    rows = instances.rows
    per_object = instances.per_object
    if min_keypoints and not rows.keypoints.shape[1]:
        raise GraphError("`min_keypoints` would drop every box, since the reader gives no keypoints")
    sides = (
        rectangles(rows.corners)[:, 2:4] if rows.are_rotated else rows.boxes[:, 2:] - rows.boxes[:, :2]
    ).T
    shorter, longer = np.minimum(*sides), np.maximum(*sides)
    kept = (shorter >= per_object(min_size)) & (rows.visibility >= per_object(min_visibility) - 1e-9)
    kept &= (sides[0] >= per_object(min_width)) & (sides[1] >= per_object(min_height))
    kept &= shorter * longer >= per_object(min_area)
    kept &= crowd | ~rows.crowd
    kept &= np.count_nonzero(rows.keypoints[..., 2], axis=1) >= min_keypoints
    if max_aspect_ratio is not None:
        kept &= longer <= shorter * per_object(max_aspect_ratio)
    if restart_visibility:
        instances = replace(instances, rows=rows._replace(visibility=np.ones_like(rows.visibility)))
    return with_instances(image, instances.filtered(kept))


def _rounded_up(side: PerSample, multiple: int) -> PerSample:
    return -(-side // multiple) * multiple
