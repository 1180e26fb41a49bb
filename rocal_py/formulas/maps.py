"""The formulas of warps. Each returns the point of the input that shows at (x, y) of the output.

Pixel centres are at +0.5. Each formula runs on vectors in a kernel, and on NumPy arrays for annotations.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, clamp, convert, floor, mad, max, min, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import sqrt
from rocal_py.formulas.noise import uniforms

Point = tuple[Any, Any]
Map = Callable[[Any, Any, Any], Point]

NOWHERE = -1e6
"""A coordinate that is outside every image."""
FOLD_PARAMS = 14
"""The number of params that `fold` takes."""


@inline
def fold(x: Any, y: Any, params: Any) -> Point:
    """Maps a point outside an image to the point inside that a repeating border shows there.

    Params, for x from 0 on and for y from 7 on:
        0: Where the part that repeats starts.
        1, 2: The period, and 1 / the period. The second is 0 if nothing repeats.
        3: The period again if its second half is a mirror image, and else a huge number.
        4: Where that part starts in the image that is read.
        5, 6: The lowest and the highest result.
    """
    return _fold_axis(x, params, 0), _fold_axis(y, params, 7)


@inline
def _fold_axis(point: Any, params: Any, at: int) -> Any:
    offset = point - params[at]
    phase = mad(-floor(offset * params[at + 2]), params[at + 1], offset)
    return clamp(min(phase, params[at + 3] - phase) + params[at + 4], params[at + 5], params[at + 6])


@inline
def affine(x: Any, y: Any, params: Any) -> Point:
    """Maps a point by an affine matrix.

    Params:
        0 to 5: The 2×3 matrix, by rows.
    """
    return mad(x, params[0], mad(y, params[1], params[2])), mad(x, params[3], mad(y, params[4], params[5]))


@inline
def projective(x: Any, y: Any, params: Any) -> Point:
    """Maps a point by a perspective matrix.

    Params:
        0 to 7: The 3×3 matrix, by rows, without its last entry, which is 1.
    """
    u, v = affine(x, y, params)
    inverse_w = 1 / mad(x, params[6], mad(y, params[7], 1.0))
    return u * inverse_w, v * inverse_w


@inline
def fish_eye(x: Any, y: Any, params: Any) -> Point:
    """Maps a point as a fish-eye lens does. Outside the ellipse that fits the image, x becomes `NOWHERE`.

    Params:
        0, 1: Half the image's width, and half its height.
    """
    dx, dy = x - params[0], y - params[1]
    a, b = dx / params[0], dy / params[1]
    squared = a * a + b * b
    scale = 0.5 + 0.5 * sqrt(squared) / (1 + sqrt(clamp(1 - squared, 0.0, 1.0)))
    return select(squared > 1, NOWHERE, mad(dx, scale, params[0])), mad(dy, scale, params[1])


@inline
def lens(x: Any, y: Any, params: Any) -> Point:
    """Maps a point by Brown's model of lens distortion.

    Params:
        0 to 3: The camera's focal lengths and centre, as fx, cx, fy, cy.
        4 to 8: The radial (k) and tangential (p) distortion, as k1, k2, p1, p2, k3.
    """
    a, b = (x - params[1]) / params[0], (y - params[3]) / params[2]
    squared = a * a + b * b
    radial = 1 + squared * (params[4] + squared * (params[5] + squared * params[8]))
    u = a * radial + 2 * a * b * params[6] + (squared + 2 * a * a) * params[7]
    v = b * radial + 2 * a * b * params[7] + (squared + 2 * b * b) * params[6]
    return mad(u, params[0], params[1]), mad(v, params[2], params[3])


@inline
def jitter(x: Any, y: Any, params: Any) -> Point:
    """Maps a pixel to a random pixel of the square window around it, within the image.

    Params:
        0, 1: The sample's noise key.
        2: The window's side.
        3: How many pixels the window reaches to the left and upwards.
        4, 5: The image's width and height.
    """
    random_x, random_y, _ = uniforms(convert(x, np.int32), convert(y, np.int32), params, 0)
    u, v = x + floor(random_x * params[2]) - params[3], y + floor(random_y * params[2]) - params[3]
    return clamp(u, 0.5, params[4] - 0.5), clamp(v, 0.5, params[5] - 0.5)


@inline
def _spline_weights(fraction: Any) -> tuple[Any, Any, Any]:
    """Returns the weights of three neighbouring knots of a quadratic B-spline."""
    before, after = 0.5 * (1 - fraction) * (1 - fraction), 0.5 * fraction * fraction
    return before, 1 - before - after, after


@inline
def _shifts_along_row(column: Any, row: Any, params: Any, weights: Any) -> Point:
    """Returns the blended random shifts in x and y, from 0 to 1, of three knots in one lattice row."""
    u0, v0, _ = uniforms(column, row, params, 0)
    u1, v1, _ = uniforms(column + 1, row, params, 0)
    u2, v2, _ = uniforms(column + 2, row, params, 0)
    return _blend(weights, u0, u1, u2), _blend(weights, v0, v1, v2)


@inline
def _blend(weights: Any, first: Any, second: Any, third: Any) -> Any:
    return mad(first, weights[0], mad(second, weights[1], third * weights[2]))


@inline
def elastic(x: Any, y: Any, params: Any) -> Point:
    """Shifts a point by a smooth random field: a spline through random shifts at the knots of a lattice.

    Params:
        0, 1: The sample's noise key.
        2: 1 / the distance between knots in pixels.
        3, 4: The lattice's offsets in x and y, in knots.
        5: The range of the shifts in pixels. They reach half of it to either side.
    """
    a, b = mad(x, params[2], params[3]), mad(y, params[2], params[4])
    column, row = convert(floor(a), np.int32), convert(floor(b), np.int32)
    x_weights, y_weights = _spline_weights(a - floor(a)), _spline_weights(b - floor(b))
    u0, v0 = _shifts_along_row(column, row, params, x_weights)
    u1, v1 = _shifts_along_row(column, row + 1, params, x_weights)
    u2, v2 = _shifts_along_row(column, row + 2, params, x_weights)
    u = mad(_blend(y_weights, u0, u1, u2) - 0.5, params[5], x)
    v = mad(_blend(y_weights, v0, v1, v2) - 0.5, params[5], y)
    return u, v


@inline
def radial(x: Any, y: Any, params: Any) -> Point:
    """Scales a point about a centre by `1 + k1 r² + k2 r⁴`.

    Params:
        0, 1: The centre in the result.
        2, 3: 1 / the distance along x and along y at which r is 1.
        4, 5: k1 and k2.
        6, 7: The centre in the input.
    """
    dx, dy = x - params[0], y - params[1]
    a, b = dx * params[2], dy * params[3]
    squared = mad(a, a, b * b)
    scale = mad(mad(squared, params[5], params[4]), squared, 1.0)
    return mad(dx, scale, params[6]), mad(dy, scale, params[7])


def _variant(formula: Map, count: int) -> Map:
    """Names a formula after the count that its loop is unrolled for, since names tell kernels apart."""
    formula.__name__ = formula.__qualname__ = f"{formula.__name__}_{count}"
    return inline(formula)


@functools.cache
def stretched_strips(count: int) -> Map:
    """Returns the map that stretches each of `count` columns and `count` rows by a factor of its own.

    Its params are, for each strip: where the column starts, its slope and its offset; then those of the row.
    """

    def strips(x: Any, y: Any, params: Any) -> Point:
        u, v = mad(x, params[1], params[2]), mad(y, params[4], params[5])
        for at in range(6, 6 * count, 6):
            u = select(x >= params[at], mad(x, params[at + 1], params[at + 2]), u)
            v = select(y >= params[at + 3], mad(y, params[at + 4], params[at + 5]), v)
        return u, v

    return _variant(strips, count)


@functools.cache
def triangle_mesh(count: int) -> Map:
    """Returns the map that shifts `count` knots of a lattice, and is affine in the triangles between them.

    Its params are 1 / the distances between knots along x and y, and then for each knot its column, its row,
    and its shifts in x and y.
    """

    def mesh(x: Any, y: Any, params: Any) -> Point:
        u, v = x, y
        for at in range(2, 2 + 4 * count, 4):
            a, b = mad(x, params[0], -params[at]), mad(y, params[1], -params[at + 1])
            weight = max(1 - max(max(abs(a), abs(b)), abs(a - b)), 0.0)
            u, v = mad(weight, params[at + 2], u), mad(weight, params[at + 3], v)
        return u, v

    return _variant(mesh, count)


@functools.cache
def inverse_distances(count: int) -> Map:
    """Returns the map that averages the targets of `count` knots, weighted by 1 / their squared distances.

    Its params are, for each knot, its x and y and those of its target.
    """

    def shepard(x: Any, y: Any, params: Any) -> Point:
        u = v = total = x - x
        for at in range(0, 4 * count, 4):
            dx, dy = x - params[at], y - params[at + 1]
            weight = 1 / mad(dx, dx, mad(dy, dy, 1e-8))
            u, v, total = mad(weight, params[at + 2], u), mad(weight, params[at + 3], v), total + weight
        return u / total, v / total

    return _variant(shepard, count)
