"""Ops that fill several rectangles of the image with `fill_value`, and hide the objects behind them.

Masks are filled only if the fill has a `mask`, as in `{image: 0, mask: 255}`. A box shrinks to what still
shows of it, and is dropped if that is nothing. Covered keypoints get the visibility 1: labelled but hidden.
"""

from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import (
    Areas,
    Fill,
    Fraction,
    Int,
    NonNegative,
    Random,
    Ratios,
    ScalarOrList,
    Side,
    Within,
)
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.points import Floats
from rocal_py.lowering.cells import grid_cells
from rocal_py.lowering.geometry import BLACK
from rocal_py.lowering.holes import column, draws_per_hole, fill_holes, scattered, whole_numbers
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample

Count = Annotated[Int, Within(0, 4096)]
Pixels = Annotated[Int, Within(0, 2**24)]
Lengths = Annotated[tuple[NonNegative, NonNegative], ScalarOrList]
"""A range of lengths: (shortest, longest)."""
Cells = Annotated[Int, Within(1, 256)]

_MAX_CELLS = 2**16


@op
def coarse_dropout(
    image: Image,
    *,
    random: Stream,
    holes: Annotated[Count, Random(1, 2)] = 1,
    heights: Lengths | None = None,
    widths: Lengths | None = None,
    unit: Literal["share", "pixel"] = "share",
    random_area: Areas | None = None,
    random_aspect_ratio: Ratios = (0.3, 3.3),
    fill_value: Fill = BLACK,
) -> Image:
    """Fills as many rectangles as `holes` says, at random places, as Albumentations' `CoarseDropout` does.

    Each draws its sides from the ranges `heights` and `widths`, in the `unit`: shares of the image's sides,
    or pixels. By default they are 0.1 to 0.2 of those sides.

    With `random_area` in their place, each draws its share of the area from that range and its width over its
    height from `random_aspect_ratio`, as in `Erasing`. Both ranges are first narrowed to what fits.
    """
    if random_area and (heights or widths):
        raise GraphError("give `heights` and `widths`, or `random_area`, but not both")
    if unit == "pixel" and not (heights and widths):
        raise GraphError("with `unit: pixel`, give both `heights` and `widths`")
    first, second = draws_per_hole(random.child("size"), np.max(holes, initial=0), 2)
    if random_area:
        height, width = _sides_by_area(image, first, second, random_area, random_aspect_ratio)
    else:
        height = _lengths(first, heights or (0.1, 0.2), image.height, unit)
        width = _lengths(second, widths or (0.1, 0.2), image.width, unit)
    return fill_holes(image, _first(holes, scattered(image, random, height, width)), fill_value)


@op(needs_argument=True)
def strip_dropout(
    image: Image,
    *,
    random: Stream,
    columns: Count = 0,
    rows: Count = 0,
    widths: Lengths = (0, 30),
    heights: Lengths = (0, 30),
    fill_value: Fill = BLACK,
) -> Image:
    """Fills strips that cross the whole image, as SpecAugment and Albumentations' `XYMasking` do.

    `columns` is the number of upright strips, each as many pixels wide as it draws from the range `widths`.
    `rows` and `heights` are the same for level strips.
    """

    def strips(name: str, count: PerSample, lengths: Lengths, side: PerSample) -> Floats:
        draws = random.child(f"{name}.length").uniforms(np.max(count, initial=0))
        drawn, whole = _lengths(draws, lengths, side, "pixel"), np.full_like(draws, np.inf)
        sides = (whole, drawn) if name == "columns" else (drawn, whole)
        return _first(count, scattered(image, random.child(f"{name}.place"), *sides))

    holes = strips("columns", columns, widths, image.width), strips("rows", rows, heights, image.height)
    return fill_holes(image, np.hstack(holes), fill_value)


@op
def grid_dropout(
    image: Image,
    *,
    random: Stream,
    ratio: Fraction = 0.5,
    grid: Annotated[tuple[Cells, Cells], ScalarOrList] | None = None,
    cell: Side | None = None,
    offset: Annotated[tuple[Pixels, Pixels], ScalarOrList] | None = None,
    fill_value: Fill = BLACK,
) -> Image:
    """Fills one rectangle in each cell of a grid, as Albumentations' `GridDropout` does.

    `grid` is the number of rows and columns. Without it, as many fit as are at least `cell` pixels a side,
    or by default a tenth of each side. A rectangle's sides are `ratio` times its cell's. It lies at a random
    place in the cell, or at the x and y of `offset` from the cell's corner.
    """
    if grid and cell is not None:
        raise GraphError("give `grid` or `cell`, but not both")
    rows, columns = grid or (
        np.maximum(side // (np.maximum(side // 10, 2) if cell is None else cell), 1)
        for side in (image.height, image.width)
    )
    if (most := np.max(rows * columns, initial=0)) > _MAX_CELLS:
        raise GraphError(
            f"the grid would have {most:,} cells, and the limit is {_MAX_CELLS:,}; enlarge `cell`"
        )
    cells = grid_cells(image, random, rows, columns)
    cells = cells.reshape(len(cells), cells.shape[1] * cells.shape[2], 4)
    lengths = cells[..., 2:] - cells[..., :2]
    sides = np.floor(np.maximum(np.minimum(np.maximum(lengths * column(column(ratio)), 1), lengths - 1), 0))
    if offset is None:
        # Cells are numbered without those that a sample lacks, so that the chunk changes no draw.
        numbers = np.maximum(lengths.all(axis=2).cumsum(axis=1) - 1, 0)
        draws = np.take_along_axis(draws_per_hole(random, cells.shape[1], 2), numbers[None], axis=2)
        shifts = whole_numbers(np.moveaxis(draws, 0, 2), 0, lengths - sides)
    else:
        shifts = np.stack(np.broadcast_arrays(*offset), axis=-1)[..., None, :]
    corners = np.minimum(cells[..., :2] + shifts, cells[:, -1:, 2:] - sides)
    return fill_holes(image, np.dstack([corners, corners + sides]), fill_value)


def _first(count: PerSample, holes: Floats) -> Floats:
    """Empties each sample's holes after the first `count`."""
    return np.asarray(holes * (np.arange(holes.shape[1]) < column(count))[..., None])


def _ends(bounds: tuple[PerSample, PerSample]) -> tuple[Floats, Floats]:
    """Returns a range's ends as columns, or raises if they are not in order."""
    if np.any(bounds[0] > bounds[1]):
        raise GraphError("each range must list the smaller number first")
    return column(bounds[0]), column(bounds[1])


def _lengths(draws: Floats, bounds: Lengths, side: PerSample, unit: str) -> Floats:
    """Turns uniform draws into whole lengths from a range, in pixels."""
    low, high = _ends(bounds)
    if unit == "pixel":
        return whole_numbers(draws, np.floor(low), np.floor(np.clip(column(side), low, high)))
    if np.any(high > 1):
        raise GraphError(f"a share of a side is at most 1, not {high.max():g}; for pixels, say `unit: pixel`")
    return np.asarray(np.floor(column(side) * (low + draws * (high - low))))


def _sides_by_area(
    image: Image, first: Floats, second: Floats, shares: Areas, ratios: Ratios
) -> tuple[Floats, Floats]:
    """Turns two uniform draws into a height and a width. They are 0 if the smallest area does not fit."""
    height, width = column(image.height), column(image.width)
    smallest, largest = (share * height * width for share in _ends(shares))
    narrowest, widest = _ends(ratios)
    largest = np.minimum(largest, np.minimum(narrowest * height**2, width**2 / widest))
    area = (smallest + first * (largest - smallest)) * (smallest <= largest)
    ratio = narrowest + second * (widest - narrowest)
    return np.rint(np.sqrt(area / ratio)), np.rint(np.sqrt(area * ratio))
