"""The formulas of shadows and sun flares. Each is a `color.PixelFormula`.

A formula has no loop of varying length, so there is one for each number of edges, discs or rings.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, convert, mad, mix, select
from rocal_py.builtins.compiler import inline
from rocal_py.formulas.color import PixelFormula, Rgb


def _numbered(formula: PixelFormula, count: int) -> PixelFormula:
    """Makes a closure a formula. Its name, which names its kernels, gets the count."""
    formula.__name__ = formula.__qualname__ = f"{formula.__name__}_{count}"
    return inline(formula)


@functools.cache
def polygon(edges: int) -> PixelFormula:
    """Returns the formula that multiplies the pixels inside a polygon, by the even-odd rule, or on its edges.

    Params:
        0: The gain.
        Then 7 for each edge: its middle's x and y; half its extent along x and along y, the latter not
        negative; the absolute value of the former; its top; and half the larger of those two sizes.
    """

    def shade(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
        column, row = convert(x, np.float32), convert(y, np.float32)
        inside = on_edge = column < 0
        for at in range(1, 1 + 7 * edges, 7):
            dx, dy = column - params[at], row - params[at + 1]
            side = mad(dx, params[at + 3], -dy * params[at + 2])
            level = abs(dy) <= params[at + 3]
            inside = inside ^ (level & (row > params[at + 5]) & (side < 0))
            on_edge = on_edge | (level & (abs(dx) <= params[at + 4]) & (abs(side) <= params[at + 6]))
        gain = select(inside | on_edge, params[0], np.float32(1))
        return r * gain, g * gain, b * gain

    return _numbered(shade, edges)


@inline
def _squared_distance(x: Any, y: Any, center_x: Any, center_y: Any) -> Any:
    dx, dy = convert(x, np.float32) - center_x, convert(y, np.float32) - center_y
    return mad(dx, dx, dy * dy)


@functools.cache
def discs(count: int) -> PixelFormula:
    """Returns the formula that paints discs on a copy of the image, and blends the copy in after each.

    Params:
        7 for each disc: its centre's x and y, its squared radius, the copy's opacity, and its colour.
    """

    def paint(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
        red, green, blue = r, g, b
        for at in range(0, 7 * count, 7):
            inside = _squared_distance(x, y, params[at], params[at + 1]) <= params[at + 2]
            red, green = select(inside, params[at + 4], red), select(inside, params[at + 5], green)
            blue = select(inside, params[at + 6], blue)
            r, g, b = mix(r, red, params[at + 3]), mix(g, green, params[at + 3]), mix(b, blue, params[at + 3])
        return r, g, b

    return _numbered(paint, count)


@functools.cache
def rings(count: int) -> PixelFormula:
    """Returns the formula that blends in a colour, with an opacity for each of some concentric rings.

    Params:
        0, 1: The centre's x and y.
        2, 3, 4: The colour.
        Then 2 for each ring, from the outermost in: its squared radius and its opacity.
    """

    def glow(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
        squared = _squared_distance(x, y, params[0], params[1])
        opacity = squared * 0
        for at in range(5, 5 + 2 * count, 2):
            opacity = select(squared <= params[at], params[at + 1], opacity)
        return mix(r, params[2], opacity), mix(g, params[3], opacity), mix(b, params[4], opacity)

    return _numbered(glow, count)
