"""Works out the size that a resize gives, with torchvision's rounding."""

import functools
from typing import Literal

import numpy as np

from rocal_py.arguments import Size
from rocal_py.builtins.common import select
from rocal_py.errors import GraphError
from rocal_py.lowering.image import Image
from rocal_py.plan.plan import PerSample
from rocal_py.types import ScalingMode

Rounding = Literal["down", "nearest"]


def fit_within(height: PerSample, width: PerSample, max_height: int | None, max_width: int | None) -> Size:
    """Returns a size shrunk to fit the limits, with its aspect ratio kept. One limit may be None."""
    fitted_height, fitted_width = _scaled(height, width, max_height, max_width, cover=False)
    return np.minimum(height, fitted_height), np.minimum(width, fitted_width)


def scaled_size(
    image: Image,
    size: tuple[PerSample | None, PerSample | None],
    cover: bool,
    scale: PerSample,
    max_size: tuple[int, ...],
    rounding: Rounding,
) -> Size:
    """Returns the image's size times one factor, with each side rounded once.

    Args:
        image: The image to resize.
        size: The height and the width to reach, either of which may be None.
        cover: Whether to cover that size, or to fit inside it.
        scale: A further factor.
        max_size: Nothing, or a limit for both sides, or for the width and the height.
        rounding: How the sides become whole numbers.
    """
    sides = image.height, image.width
    factors = [wanted / side for wanted, side in zip(size, sides, strict=True) if wanted is not None]
    factor = functools.reduce(np.maximum if cover else np.minimum, factors or [1]) * scale
    if max_size:
        factor = np.minimum(factor, np.minimum(max_size[-1] / image.height, max_size[0] / image.width))
    whole = np.floor if rounding == "down" else np.rint
    height, width = (np.maximum(whole(side * factor), 1).astype(np.int64) for side in sides)
    return height, width


def detr_size(image: Image, shorter: PerSample, max_longer: int) -> Size:
    """Returns the size that DETR resizes to. It follows that model's arithmetic, to the last rounding."""
    short, long = np.minimum(image.height, image.width), np.maximum(image.height, image.width)
    exact = np.where(long / short * shorter > max_longer, max_longer * short / long, shorter)
    new_short = np.maximum(np.rint(exact), 1).astype(np.int64)
    new_long = np.where(new_short == short, long, exact * long / short).astype(np.int64)
    is_tall = image.width < image.height
    height, width = np.where(is_tall, new_long, new_short), np.where(is_tall, new_short, new_long)
    return (int(height), int(width)) if height.ndim == 0 else (height, width)


def given_or(side: PerSample, otherwise: PerSample) -> PerSample:
    """Returns `side`, or `otherwise` where `side` is 0, which in an `OptionalSide` means not given."""
    return np.where(side > 0, side, otherwise) if isinstance(side, np.ndarray) else side or otherwise


def resized_size(
    image: Image, height: PerSample | None, width: PerSample | None, mode: ScalingMode
) -> tuple[PerSample, PerSample, tuple[int, int]]:
    """Returns the height, the width and the `Image.min_size` that a resize gives.

    Args:
        image: The image to resize.
        height: The height asked for, or None if only the width is.
        width: The width asked for, or None if only the height is.
        mode: Whether to stretch to that size, or to keep the aspect ratio and cover it or fit inside it.

    Raises:
        GraphError: A side below 1 was drawn.
    """
    if any(side is not None and np.any(side < 1) for side in (height, width)):
        raise GraphError("a side of 0 was drawn; a size must be at least 1")
    has_both_sides = height is not None and width is not None
    if mode is ScalingMode.STRETCH or (mode is ScalingMode.DEFAULT and has_both_sides):
        return image.height if height is None else height, image.width if width is None else width, (1, 1)
    cover = mode is not ScalingMode.NOT_LARGER
    min_height, min_width = (side if cover and isinstance(side, int) else 1 for side in (height, width))
    return *_scaled(image.height, image.width, height, width, cover), (min_height, min_width)


def _scaled(
    height: PerSample, width: PerSample, to_height: PerSample | None, to_width: PerSample | None, cover: bool
) -> Size:
    """Scales a size to `cover` the target size, or else to fit inside it.

    One side meets its target exactly. The other keeps the aspect ratio, and is rounded down to at least 1.
    """
    if to_width is None or to_height is None:
        target, side = (to_height, height) if to_width is None else (to_width, width)
    else:
        by_width = (to_width * height >= to_height * width) == cover
        target = select(by_width, to_width, to_height)
        side = select(by_width, width, height)
    return np.maximum(height * target // side, 1), np.maximum(width * target // side, 1)
