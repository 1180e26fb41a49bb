"""Works out the size that a resize gives, with torchvision's rounding."""

import numpy as np

from rocal_py.arguments import Size
from rocal_py.builtins.common import select
from rocal_py.errors import GraphError
from rocal_py.lowering.image import Image
from rocal_py.plan.plan import PerSample
from rocal_py.types import ScalingMode


def fit_within(height: PerSample, width: PerSample, max_height: int | None, max_width: int | None) -> Size:
    """Shrinks a size that is beyond either cap, and keeps its aspect ratio."""
    fitted_height, fitted_width = _scaled(height, width, max_height, max_width, cover=False)
    return np.minimum(height, fitted_height), np.minimum(width, fitted_width)


def given_or(side: PerSample, otherwise: PerSample) -> PerSample:
    """An `OptionalSide`, or what stands in for it."""
    return np.where(side > 0, side, otherwise) if isinstance(side, np.ndarray) else side or otherwise


def resized_size(
    image: Image, height: PerSample | None, width: PerSample | None, mode: ScalingMode
) -> tuple[PerSample, PerSample, tuple[int, int]]:
    """The size of the result, and the least that it can be."""
    if any(side is not None and np.any(side < 1) for side in (height, width)):
        raise GraphError("a side of 0 was drawn; a size must be at least 1")
    both = height is not None and width is not None
    if mode is ScalingMode.STRETCH or (mode is ScalingMode.DEFAULT and both):
        return image.height if height is None else height, image.width if width is None else width, (1, 1)
    cover = mode is not ScalingMode.NOT_LARGER
    least_height, least_width = (side if cover and isinstance(side, int) else 1 for side in (height, width))
    return *_scaled(image.height, image.width, height, width, cover), (least_height, least_width)


def _scaled(
    height: PerSample, width: PerSample, to_height: PerSample | None, to_width: PerSample | None, cover: bool
) -> Size:
    """One side meets its target, and the other is rounded down."""
    if to_width is None or to_height is None:
        target, side = (to_height, height) if to_width is None else (to_width, width)
    else:
        by_width = (to_width * height >= to_height * width) == cover
        target, side = select(by_width, to_width, to_height), select(by_width, width, height)
    return np.maximum(height * target // side, 1), np.maximum(width * target // side, 1)
