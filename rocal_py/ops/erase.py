"""Ops that hide parts of an image. On a normalised image, a fill of 0 is the mean colour."""

from typing import Annotated

import numpy as np

from rocal_py.arguments import (
    Areas,
    Attempts,
    Fill,
    Float,
    Fraction,
    PerChannel,
    Positive,
    Random,
    Ratios,
    Size,
)
from rocal_py.errors import GraphError
from rocal_py.formulas import erasing
from rocal_py.lowering.color import in_threes
from rocal_py.lowering.geometry import pad_value
from rocal_py.lowering.image import Image
from rocal_py.lowering.rectangles import Rectangle, fill_rectangle, noise_rectangle
from rocal_py.lowering.windows import candidate_sides
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream


@op
def random_erase(
    image: Image,
    *,
    random: Stream,
    size: Size | None = None,
    random_area: Areas | None = None,
    random_aspect_ratio: Ratios | None = None,
    num_attempts: Attempts = 10,
    fill: PerChannel | None = None,
    noise: bool = False,
) -> Image:
    """Hides a rectangle somewhere inside the image, by filling it with `fill`, by default 0, or with `noise`.

    The rectangle is of `size`, as in cutout, or is drawn as in torchvision's `RandomErasing`. Then
    `random_area` is the range of its share of the area, by default 0.02 to 0.33, and `random_aspect_ratio`
    that of its height over its width, by default 0.3 to 3.3. If none of `num_attempts` tries fits, nothing is
    erased.

    Noise is standard normal on a normalised image, as in timm, and 128 ± 64 on pixels. It is an error to give
    both `size` and a range, or both `fill` and `noise`.
    """
    if (size and (random_area or random_aspect_ratio)) or (fill and noise):
        raise GraphError("give `size` or ranges, and `fill` or `noise`, but not both of either")
    if size:
        height, width = np.minimum(size[0], image.height), np.minimum(size[1], image.width)
    else:
        areas = random_area or (0.02, 0.33)
        ratios = random_aspect_ratio or (0.3, 3.3)
        height, width = _random_size(image, random.child("size"), areas, ratios, num_attempts)
    across, down = random.uniforms(2).T
    left, top = np.floor(across * (image.width - width + 1)), np.floor(down * (image.height - height + 1))
    rectangle = Rectangle(left, top, left + width, top + height)
    if not noise:
        return fill_rectangle(image, rectangle, Fill(fill or (0.0,)))
    unit = image.format.unit
    mean, deviation = (0, 1) if image.format.max_value is None else (128 * unit, 64 * unit)
    return noise_rectangle(image, rectangle, random, mean, deviation)


@op
def grid_mask(
    image: Image,
    *,
    random: Stream,
    tile: Annotated[Positive, Random(96, 224)] = 100,
    ratio: Fraction = 0.4,
    angle: Float = 0.0,
    shift_x: Float | None = None,
    shift_y: Float | None = None,
    fill: PerChannel = (0.0,),
) -> Image:
    """Hides a regular grid of squares, by filling them with `fill`.

    A cell of the grid is `tile` pixels a side, and its square's side is `ratio` times that. The grid is
    turned `angle` degrees anticlockwise about the top left corner, and moved along its own axes by `shift_x`
    and `shift_y` pixels, or at random.
    """
    across, down = random.uniforms(2).T
    across = across if shift_x is None else -shift_x / tile
    down = down if shift_y is None else -shift_y / tile
    cosine, sine = np.cos(np.radians(angle)) / tile, np.sin(np.radians(angle)) / tile
    grid = cosine, sine, across % 1, down % 1, ratio
    values = pad_value(image, Fill(fill))
    values += values[-1:] * image.format.channels
    return in_threes(image, erasing.grid, lambda first: (*grid, *values[first : first + 3]), exact=True)


def _random_size(image: Image, random: Stream, areas: Areas, ratios: Ratios, attempts: int) -> Size:
    """Returns the height and width of the first random rectangle that fits the image, or 0 and 0."""
    heights, widths = candidate_sides(image, random.uniforms(2 * attempts).T, areas, ratios)
    fits = (heights < image.height) & (widths < image.width)
    first = fits.argmax(axis=0), np.arange(fits.shape[1])
    return heights[first] * fits[first], widths[first] * fits[first]
