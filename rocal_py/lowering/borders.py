"""Borders that are made of the image itself: its edge repeated, its mirror image, or its opposite side."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.image import Following, Image
from rocal_py.plan.plan import PerSample, stack
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import geometry as primitives

Border = Literal["constant", "replicate", "reflect", "symmetric", "wrap"]
"""What shows left of the pixels `abcd`: the fill, `aaa`, `dcb`, `cba` or `bcd`."""

MIRRORS = "reflect", "symmetric"
_NEVER = 1e30


def border_for(layer: Image, how: Following, border: Border) -> Border:
    """Returns the border of an image's layer. Flow, depth and instance masks are blank outside the image."""
    if border == "reflect" and how.scale > 1:
        raise GraphError(
            "a field that is larger than its image would not line up in the border `reflect`; use `symmetric`"
        )
    return "constant" if how.has_vectors or (how.as_mask and layer.format.blank) else border


def repeats(border: Border, side: PerSample) -> tuple[float, PerSample]:
    """Returns where the part of an axis that a border repeats starts, and its length."""
    return (0.5, np.maximum(side - 1, 1)) if border == "reflect" else (0.0, side)


def fold_params(image: Image, border: Border, margin: int = 0) -> NDArray[np.float32]:
    """Returns the params of `maps.fold`, for the image with `margin` pixels of that border around it."""

    def along_axis(side: PerSample) -> tuple[PerSample, ...]:
        start, length = repeats(border, side)
        period = 2 * length if border in MIRRORS else length
        frequency = 0 if border == "replicate" else 1 / period
        limits = (margin - 0.5, side + margin + 0.5) if margin else (0.5, side - 0.5)
        return start, period, frequency, period if border in MIRRORS else _NEVER, start + margin, *limits

    return stack(*along_axis(image.width), *along_axis(image.height))


def extension(
    image: Image, left: PerSample, top: PerSample, height: PerSample, width: PerSample, border: Border
) -> dict[str, PerSample]:
    """Returns the fields of a step of `primitives.extend` that shows this window of the image."""
    return {
        "x0": left,
        "y0": top,
        "params": fold_params(image, border),
        "margin_x": np.where((left < 0) | (left + width > image.width), EVERYWHERE, 0),
        "margin_y": np.where((top < 0) | (top + height > image.height), EVERYWHERE, 0),
        "exact": True,
    }


def with_margin(image: Image, border: Border, margin: int) -> Image:
    """Returns the image with so many pixels of border on every side."""
    size = image.height + 2 * margin, image.width + 2 * margin
    return image.moved(primitives.extend, *size, **extension(image, -margin, -margin, *size, border))
