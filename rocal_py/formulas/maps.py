"""Coordinate maps: the point of the input that shows at (x, y) of the output. Pixel centres are at +0.5.

Each runs on vectors in a kernel, and on NumPy arrays for annotations.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, convert, floor, mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import sqrt
from rocal_py.formulas.noise import uniforms

Point = tuple[Any, Any]

NOWHERE = -1e6
"""A coordinate that is outside every image."""


@inline
def affine(x: Any, y: Any, params: Any) -> Point:
    """The params are a 2×3 matrix, by rows."""
    return mad(x, params[0], mad(y, params[1], params[2])), mad(x, params[3], mad(y, params[4], params[5]))


@inline
def projective(x: Any, y: Any, params: Any) -> Point:
    """The params are a 3×3 matrix, by rows, without its last entry, which is 1."""
    u, v = affine(x, y, params)
    nearness = 1 / mad(x, params[6], mad(y, params[7], 1.0))
    return u * nearness, v * nearness


@inline
def fish_eye(x: Any, y: Any, params: Any) -> Point:
    """The params are half the width and half the height."""
    across, down = x - params[0], y - params[1]
    a, b = across / params[0], down / params[1]
    squared = a * a + b * b
    scale = 0.5 + 0.5 * sqrt(squared) / (1 + sqrt(clamp(1 - squared, 0.0, 1.0)))
    return select(squared > 1, NOWHERE, mad(across, scale, params[0])), mad(down, scale, params[1])


@inline
def lens(x: Any, y: Any, params: Any) -> Point:
    """Brown's model of distortion. The params are fx, cx, fy, cy, k1, k2, p1, p2, k3."""
    a, b = (x - params[1]) / params[0], (y - params[3]) / params[2]
    squared = a * a + b * b
    radial = 1 + squared * (params[4] + squared * (params[5] + squared * params[8]))
    u = a * radial + 2 * a * b * params[6] + (squared + 2 * a * a) * params[7]
    v = b * radial + 2 * a * b * params[7] + (squared + 2 * b * b) * params[6]
    return mad(u, params[0], params[1]), mad(v, params[2], params[3])


@inline
def jitter(x: Any, y: Any, params: Any) -> Point:
    """A random pixel of a window. After a key come its side, its reach back, the width and the height."""
    across, down, _ = uniforms(convert(x, np.int32), convert(y, np.int32), params, 0)
    u, v = x + floor(across * params[2]) - params[3], y + floor(down * params[2]) - params[3]
    return clamp(u, 0.5, params[4] - 0.5), clamp(v, 0.5, params[5] - 0.5)


@inline
def _spline(fraction: Any) -> tuple[Any, Any, Any]:
    """The weights of a quadratic B-spline."""
    before, after = 0.5 * (1 - fraction) * (1 - fraction), 0.5 * fraction * fraction
    return before, 1 - before - after, after


@inline
def _along_row(column: Any, row: Any, params: Any, weights: Any) -> Point:
    u0, v0, _ = uniforms(column, row, params, 0)
    u1, v1, _ = uniforms(column + 1, row, params, 0)
    u2, v2, _ = uniforms(column + 2, row, params, 0)
    return _blend(weights, u0, u1, u2), _blend(weights, v0, v1, v2)


@inline
def _blend(weights: Any, first: Any, second: Any, third: Any) -> Any:
    return mad(first, weights[0], mad(second, weights[1], third * weights[2]))


@inline
def elastic(x: Any, y: Any, params: Any) -> Point:
    """A spline through random shifts on a lattice.

    After a key come the knots for each pixel, the lattice's offsets in x and y, and the shifts' range.
    """
    a, b = mad(x, params[2], params[3]), mad(y, params[2], params[4])
    column, row = convert(floor(a), np.int32), convert(floor(b), np.int32)
    across, down = _spline(a - floor(a)), _spline(b - floor(b))
    u0, v0 = _along_row(column, row, params, across)
    u1, v1 = _along_row(column, row + 1, params, across)
    u2, v2 = _along_row(column, row + 2, params, across)
    return mad(_blend(down, u0, u1, u2) - 0.5, params[5], x), mad(
        _blend(down, v0, v1, v2) - 0.5, params[5], y
    )
