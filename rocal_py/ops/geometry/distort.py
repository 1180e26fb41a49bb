"""Ops that bend the image along a grid or about its centre, or shuffle its cells.

`interpolation_type`, `fill_value` and `border` are as for the other warps.
"""

from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Fill, Float, NonNegative, Random, ScalarOrList, Within
from rocal_py.errors import GraphError
from rocal_py.formulas import maps
from rocal_py.lowering.borders import Border
from rocal_py.lowering.cells import grid_cells, shuffle_cells
from rocal_py.lowering.geometry import BLACK
from rocal_py.lowering.holes import column
from rocal_py.lowering.image import Image
from rocal_py.lowering.warp import warp
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample, stack
from rocal_py.primitives.geometry import coordinate_map
from rocal_py.types import Interpolation

Stretch = Annotated[Float, Within(-1, 1)]
Knots = Annotated[int, Within(2, 8)]
Cells = Annotated[int, Within(1, 64)]


@op
def grid_distortion(
    image: Image,
    *,
    random: Stream,
    num_steps: Annotated[int, Within(1, 32)] = 5,
    stretch: tuple[Stretch, Stretch] = (-0.3, 0.3),
    normalized: bool = True,
    convention: Literal["albumentations"] | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Stretches or squeezes each column and each row of a grid, as Albumentations' `GridDistortion` does.

    The grid has `num_steps` equal strips a side, and one more for the pixels that are left. Each strip shows
    `1 + s` times its own length of the input, where `s` is drawn from the range `stretch`. With `normalized`
    the lengths are then scaled to add up to the image's side.

    With the `convention` `albumentations`, a strip's last pixel and the next one's first show the same point.
    """
    if np.any(stretch[0] > stretch[1]):
        raise GraphError("`stretch` must list the smaller number first")
    count = num_steps + 1

    def along_axis(side: PerSample, stream: Stream) -> tuple[list[PerSample], list[PerSample]]:
        """Returns each strip's start, slope and offset: for a continuous map, and for Albumentations'."""
        length = np.maximum(column(side) // num_steps, 1)
        lengths = np.clip(column(side) - np.arange(count) * length, 0, length)
        shown = length * (1 + column(stretch[0]) + stream.uniforms(count) * column(stretch[1] - stretch[0]))
        if normalized:
            shown *= lengths / length
            shown *= column(side) / np.maximum(shown.sum(axis=1, keepdims=True), 1e-9)
        starts = np.broadcast_to(np.arange(count) * length, shown.shape)
        origins = shown.cumsum(axis=1) - shown + (0.5 if convention else 0)
        slopes, steeper = shown / np.maximum(lengths, 1), shown / np.maximum(lengths - 1, 1)
        used = np.where(lengths > 0, starts, np.inf)
        return [used, slopes, origins - slopes * starts], [used, steeper, origins - steeper * (starts + 0.5)]

    across, down = along_axis(image.width, random.child("x")), along_axis(image.height, random.child("y"))
    smooth, stepped = (
        np.stack(x + y, axis=2, dtype=np.float32).reshape(-1, 6 * count)
        for x, y in zip(across, down, strict=True)
    )
    point_map = coordinate_map(maps.stretched_strips(count))
    params = stepped if convention else smooth
    return warp(image, point_map, params, interpolation_type, fill_value, border=border, smooth_params=smooth)


@op
def optical_distortion(
    image: Image,
    *,
    strength: Annotated[Float, Within(-1000, 1000), Random(-0.05, 0.05)] = 0.0,
    model: Literal["camera", "fisheye"] = "camera",
    convention: Literal["albumentations"] | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Bends the image about its centre as a lens does: like a barrel if `strength` is above 0.

    With k for the `strength`, the radius r shows the input's radius `r (1 + k r² + k r⁴)` in the `model`
    `camera`, where r counts in widths and heights. In `fisheye` it shows `r (1 + k r²)`, and r is 1 at the
    corners. The `convention` `albumentations` puts the centre half a pixel to the right and down, as
    `OpticalDistortion` does.
    """
    x, y = image.width / 2, image.height / 2
    shift = 0.5 if convention else 0
    if model == "camera":
        lens = x, y, 1 / image.width, 1 / image.height, strength, strength
    else:
        lens = x + shift, y + shift, 1 / np.hypot(x, y), 1 / np.hypot(x, y), strength, 0
    params = stack(*lens, x + shift, y + shift)
    return warp(image, coordinate_map(maps.radial), params, interpolation_type, fill_value, border=border)


@op
def piecewise_affine(
    image: Image,
    *,
    random: Stream,
    grid: Annotated[tuple[Knots, Knots], ScalarOrList] = (4, 4),
    stddev: Annotated[NonNegative, Random(0.01, 0.017)] = None,
    unit: Literal["share", "pixel"] = "share",
    convention: Literal["albumentations"] | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Shifts the knots of a grid at random, and warps each triangle between them by an affine map.

    `grid` is the number of knots down and across, from edge to edge. Their shifts are normal, with the
    deviation `stddev` in the `unit`: shares of the shorter side, or pixels.

    The `convention` `albumentations` gives what that library's `PiecewiseAffine` does instead. There each
    pixel shows a mean of the shifted knots, weighted by 1 / their squared distances from it.
    """
    rows, columns = grid
    knots = np.indices(grid).reshape(2, -1).T[:, ::-1]
    last = np.array([columns - 1, rows - 1])
    sides = stack(image.width, image.height, image.steps)[:, None, :2]
    deviation = stddev * (np.minimum(image.height, image.width) if unit == "share" else 1)
    shifts = random.normals(knots.size).reshape(-1, *knots.shape) * column(column(deviation))
    if convention:
        points = 0.5 + knots / last * (sides - 1)
        formula = maps.inverse_distances(len(knots))
        params = np.dstack([points, np.clip(points + shifts, 0.5, sides - 0.5)]).reshape(-1, 2 * knots.size)
    else:
        formula = maps.triangle_mesh(len(knots))
        by_knot = np.dstack([np.broadcast_to(knots, shifts.shape), shifts])
        params = np.hstack([last / sides[:, 0], by_knot.reshape(-1, 2 * knots.size)])
    point_map = coordinate_map(formula)
    return warp(image, point_map, params.astype(np.float32), interpolation_type, fill_value, border=border)


@op
def grid_shuffle(
    image: Image, *, random: Stream, grid: Annotated[tuple[Cells, Cells], ScalarOrList] = (3, 3)
) -> Image:
    """Cuts the image into the rows and columns of `grid`, and shuffles the cells of each size.

    A box that spans several cells becomes one box in each. An object that has an instance mask stays one
    object, with a box around all its parts.
    """
    cells = grid_cells(image, random, *grid).reshape(-1, grid[0] * grid[1], 4)
    widths, heights = np.moveaxis(cells[..., 2:] - cells[..., :2], 2, 0)
    kinds = 2 * (widths % 2) + heights % 2  # the sides differ by 1 at most
    in_order = kinds.argsort(axis=1, kind="stable")[..., None]
    shuffled = (kinds + random.uniforms(cells.shape[1])).argsort(axis=1)[..., None]
    sources, targets = (np.take_along_axis(cells, order, axis=1) for order in (in_order, shuffled))
    return shuffle_cells(image, sources, (targets - sources)[..., :2])
