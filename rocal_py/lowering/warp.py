"""Warps: each pixel of the result shows the point of the input that a map names."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Fill
from rocal_py.errors import GraphError
from rocal_py.formulas import maps
from rocal_py.lowering.geometry import BLACK, pad_value
from rocal_py.lowering.image import MAP_ENTRIES, Image
from rocal_py.plan.plan import PerSample, stack
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import geometry as primitives
from rocal_py.primitives.geometry import CoordinateMap, coordinate_map
from rocal_py.types import Interpolation

Matrix = tuple[PerSample, ...]
"""From output to input, by rows: 6 entries if affine, or 8 if projective, whose ninth is 1."""

_TAPS = {Interpolation.NEAREST: 1, Interpolation.LINEAR: 2, Interpolation.CUBIC: 4}


def project(
    image: Image,
    matrix: Matrix,
    interpolation: Interpolation = Interpolation.LINEAR,
    fill: Fill = BLACK,
    size: tuple[PerSample, PerSample] | None = None,
) -> Image:
    """An affine or projective warp, to the image's own size unless `size` gives a height and a width."""
    locate = coordinate_map(maps.affine if len(matrix) == 6 else maps.projective)
    entries = dict(zip(MAP_ENTRIES, matrix, strict=False))
    return _warp(image, locate, stack(*matrix), interpolation, fill, size, 0, entries)


def warp(
    image: Image,
    locate: CoordinateMap,
    params: NDArray[np.float32],
    interpolation: Interpolation = Interpolation.LINEAR,
    fill: Fill = BLACK,
    size: tuple[PerSample, PerSample] | None = None,
    reach: PerSample = EVERYWHERE,
) -> Image:
    """A warp by any `coordinate_map`, which moves no point by more than `reach` along either axis."""
    return _warp(image, locate, params, interpolation, fill, size, reach, {"nonlinear": True})


def scramble(image: Image, locate: CoordinateMap, params: NDArray[np.float32], reach: PerSample) -> Image:
    """Picks nearby pixels by a `coordinate_map`. That is noise and no move, so annotations stay."""
    bare = replace(image, annotations={})
    picked = _warp(bare, locate, params, Interpolation.NEAREST, BLACK, None, reach, {})
    return replace(image, steps=picked.steps)


def about(matrix: Matrix, output_point: Matrix, input_point: Matrix) -> Matrix:
    """The affine map with this 2×2 matrix that takes the one (x, y) to the other."""
    (xx, xy, yx, yy), (x, y), (u, v) = matrix, output_point, input_point
    return xx, xy, u - xx * x - xy * y, yx, yy, v - yx * x - yy * y


def _warp(
    image: Image,
    locate: CoordinateMap,
    params: NDArray[np.float32],
    interpolation: Interpolation,
    fill: Fill,
    size: tuple[PerSample, PerSample] | None,
    reach: PerSample,
    step: dict[str, Any],
) -> Image:
    if interpolation not in _TAPS:
        raise GraphError(
            f"a warp's interpolation is nearest, linear or cubic, not {interpolation.name.lower()}"
        )
    height, width = size or (image.height, image.width)

    def move(moving: Image, as_mask: bool) -> Image:
        taps = 1 if as_mask else _TAPS[interpolation]
        margin = reach + taps / 2 + 1  # the kernel's float32 points are not quite the planner's
        return moving.moved(
            primitives.warp(locate, taps, moving.format.dtype, moving.format.channels),
            height,
            width,
            (1, 1) if size else moving.min_size,
            repeat=move,
            curve=(locate.formula, params) if "nonlinear" in step else None,
            params=params,
            pad=pad_value(moving, fill, as_mask),
            margin_x=margin,
            margin_y=margin,
            exact=taps == 1,
            **step,
        )

    return move(image, False)
