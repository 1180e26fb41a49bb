"""Crops and canvases for detection and segmentation, and choosing among boxes."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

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
from rocal_py.lowering.annotations.box_matching import first_good_windows
from rocal_py.lowering.annotations.instances import instances_of, with_instances
from rocal_py.lowering.annotations.points import Floats, extent
from rocal_py.lowering.geometry import BLACK, crop_or_pad, crop_to, resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation

Multiple = Annotated[int, Within(1, 2**12)]
GREY = Fill((114.0,))

_SSD_THRESHOLDS = 0.0, 0.1, 0.3, 0.5, 0.7, 0.9
_ROUNDS = 16
"""Of drawing a threshold and trying windows. After that the image stays whole."""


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
    """A random window that overlaps the boxes enough. Boxes whose centres it does not hold are dropped.

    One of `thresholds` is drawn, or no crop. If no attempt meets it, another is drawn. A window's sides
    are `scaling` times the image's, unless `crop_shape` is its width and height, as in rocAL.
    """
    if not thresholds:
        raise GraphError("`thresholds` is empty")
    options = np.array([*thresholds, *[math.nan] * allow_no_crop])
    search = _Search(image, scaling, aspect_ratio, num_attempts, crop_shape)
    every, union = all_boxes_above_threshold, threshold_type == "iou"
    return search.crop(random, lambda draws: options[(draws * len(options)).astype(int)], every, union)


@op
def ssd_random_crop(
    image: Image, *, random: Stream, p_threshold: Fraction | None = None, num_attempts: Attempts = 40
) -> Image:
    """SSD's crop, as torchvision's `RandomIoUCrop`. Boxes whose centres it does not hold are dropped.

    Its IoU with one box is at least `p_threshold`: by default one of 0, 0.1, 0.3, 0.5, 0.7, 0.9 or no crop.
    """
    if p_threshold is None:
        return random_bbox_crop(
            image, random=random, all_boxes_above_threshold=False, num_attempts=num_attempts
        )
    search = _Search(image, (0.3, 1.0), (0.5, 2.0), num_attempts, None)
    return search.crop(random, lambda draws: np.full_like(draws, p_threshold), every=False, union=True)


@op
def zoom_out(
    image: Image,
    *,
    random: Stream,
    scale: Annotated[Float, Within(1, 64), Random(1, 4)] = None,
    fill_value: Fill = BLACK,
) -> Image:
    """Puts the image at a random place on a canvas with sides `scale` times as long: by default 1 to 4."""
    height, width = (np.floor(side * scale).astype(np.int64) for side in (image.height, image.width))
    across, down = random.uniforms(2).T
    return place_window(image, (height, width), across, down, fill_value, evenly=True)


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
) -> Image:
    """Fits the image into `size` with its aspect ratio kept, and pads it equally on both sides.

    With `stride`, it is padded only to a multiple of that. Unless `enlarge` is on, it only ever shrinks.
    """
    scale = np.minimum(np.minimum(size[0] / image.height, size[1] / image.width), math.inf if enlarge else 1)
    height, width = (
        np.maximum(np.rint(side * scale), 1).astype(np.int64) for side in (image.height, image.width)
    )
    fitted = resample(image, height, width, interpolation_type, antialias)
    if stride:
        size = _rounded_up(height, stride), _rounded_up(width, stride)
    return crop_or_pad(fitted, -((size[1] - width) // 2), -((size[0] - height) // 2), *size, fill_value)


@op(whole_batch=True)
def pad_batch(image: Image, *, multiple_of: Multiple = 1, fill_value: Fill = BLACK) -> Image:
    """Pads each image on the right and below to the batch's largest height and width, so that they stack."""
    height, width = (
        _rounded_up(int(np.max(side, initial=1)), multiple_of) for side in (image.height, image.width)
    )
    return crop_or_pad(image, 0, 0, height, width, fill_value)


@op(needs_argument=True)
def filter_boxes(
    image: Image,
    *,
    min_size: NonNegative = 0.0,
    min_visibility: Fraction = 0.0,
    max_aspect_ratio: Annotated[Float, Within(1)] | None = None,
    min_keypoints: Annotated[int, Within(0)] = 0,
    crowd: bool = True,
) -> Image:
    """Drops objects, with their labels, masks and keypoints.

    One stays if both its sides are `min_size` pixels or more, if crops have left `min_visibility` of its
    box, and if `min_keypoints` of its points are labelled. Crowds go if `crowd` is off.
    """
    instances = instances_of(image)
    rows, each = instances.rows, instances.each
    if min_keypoints and not rows.keypoints.shape[1]:
        raise GraphError("`min_keypoints` would drop every box, since the reader gives no keypoints")
    shorter, longer = np.sort(rows.boxes[:, 2:] - rows.boxes[:, :2]).T
    kept = (shorter >= each(min_size)) & (rows.visibility >= each(min_visibility) - 1e-9)
    kept &= crowd | ~rows.crowd
    kept &= np.count_nonzero(rows.keypoints[..., 2], axis=1) >= min_keypoints
    if max_aspect_ratio is not None:
        kept &= longer <= shorter * each(max_aspect_ratio)
    return with_instances(image, instances.keeping(kept))


class _Search:
    """Tries random windows of each image."""

    def __init__(
        self, image: Image, scaling: Areas, ratios: Ratios, attempts: int, shape: Size | None
    ) -> None:
        if np.any(scaling[0] > scaling[1]) or np.any(ratios[0] > ratios[1]):
            raise GraphError("`scaling` and `aspect_ratio` must each list the smaller number first")
        self._image, self._sides, self._attempts = image, extent(image), attempts
        self._scaling, self._ratios, self._shape = scaling, ratios, shape

    def crop(self, random: Stream, threshold: Callable[[Floats], Floats], every: bool, union: bool) -> Image:
        """`threshold` turns uniform draws into thresholds, of which NaN means no crop."""
        instances = instances_of(self._image)
        boxes, offsets = np.ascontiguousarray(instances.rows.boxes), instances.offsets
        chosen, searching = np.hstack([0 * self._sides, self._sides]), offsets[1:] > offsets[:-1]
        for turn in range(_ROUNDS):
            if not searching.any():
                break
            draws = random.child(turn).uniforms(1 + 4 * self._attempts)
            thresholds, found = threshold(draws[:, 0]), np.full(len(draws), -1)
            searching &= ~np.isnan(thresholds)
            windows, usable = self._windows(draws[:, 1:].reshape(len(draws), -1, 4))
            first_good_windows(
                windows, usable & searching[:, None], boxes, offsets, thresholds, every, union, found
            )
            chosen[found >= 0] = windows[found >= 0, found[found >= 0]]
            searching &= found < 0
        centres, around = (boxes[:, :2] + boxes[:, 2:]) / 2, instances.each(chosen)
        held = ((around[:, :2] < centres) & (centres < around[:, 2:])).all(axis=1)
        left, top, right, bottom = chosen.astype(np.int64).T
        image = with_instances(self._image, instances.keeping(held))
        return crop_to(image, left, top, bottom - top, right - left)

    def _windows(self, draws: Floats) -> tuple[Floats, Any]:
        """The corners of each attempt, and whether its shape is allowed."""
        whole = self._sides[:, None]
        if self._shape:
            sides = np.minimum(whole, np.stack(np.broadcast_arrays(*self._shape), axis=-1).reshape(-1, 1, 2))
            usable = np.ones(draws.shape[:2], bool)
        else:
            min_size, most = (np.reshape(end, (-1, 1, 1)) for end in self._scaling)
            sides = np.maximum(np.floor(whole * (min_size + (most - min_size) * draws[..., :2])), 1)
            ratios, (narrowest, widest) = (sides[..., 0] / sides[..., 1]).T, self._ratios
            usable = np.ascontiguousarray(((narrowest <= ratios) & (ratios <= widest)).T)
        corners = np.floor((whole - sides + 1) * draws[..., 2:])
        return np.concatenate([corners, corners + sides], axis=2), usable


def _rounded_up(side: PerSample, multiple: int) -> PerSample:
    return -(-side // multiple) * multiple
