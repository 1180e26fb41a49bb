"""The formulas of snow, rain and fog. Each is a `color.PixelFormula`."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, convert, floor, mad, mix, select
from rocal_py.builtins.compiler import inline
from rocal_py.formulas.color import Rgb, luma
from rocal_py.formulas.noise import uniforms

_FLAKES = ((7, 1.6), (10, 2.5))
"""For far and for near snow: the side of a cell that holds at most one flake, and the flake's radius."""

_OCTAVES = ((1.0, 0.6), (2.3, 0.28), (5.1, 0.12))
"""The frequency and the weight of each layer of fog."""


@inline
def _cell(coordinate: Any) -> tuple[Any, Any]:
    """Returns the number of the unit cell that holds a coordinate, and the fraction within that cell."""
    start = floor(coordinate)
    return convert(start, np.int32), coordinate - start


@inline
def snow(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Draws two layers of soft white flakes, with at most one flake in each cell of a layer's grid.

    Params:
        0, 1: The sample's noise key.
        2: The probability that a cell has a flake.
        3: The level of white.
    """
    point_x, point_y = convert(x, np.float32) + 0.5, convert(y, np.float32) + 0.5
    transparency = point_x * 0 + 1
    for side, radius in _FLAKES:
        column, u = _cell(point_x * (1 / side))
        # Each column of cells is shifted, so that the flakes form no visible rows.
        row, v = _cell(mad(convert(column, np.float32), 0.618, point_y * (1 / side)))
        chance, left, top = uniforms(column, row, params, side)
        free = side / radius - 2  # how far the flake can move within its cell, in radii
        u, v = u * (side / radius) - mad(left, free, 1.0), v * (side / radius) - mad(top, free, 1.0)
        cover = clamp(1 - mad(u, u, v * v), 0.0, 1.0)
        transparency = select(chance < params[2], transparency * mad(cover, cover * -0.95, 1.0), transparency)
    return (
        mad(r - params[3], transparency, params[3]),
        mad(g - params[3], transparency, params[3]),
        mad(b - params[3], transparency, params[3]),
    )


@inline
def rain(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Blends a layer of slanted streaks into the image. The layer is black between the streaks.

    Params:
        0, 1: The sample's noise key.
        2: The share of the image that streaks cover.
        3, 4: 1 / a streak's width, and 1 / its height, in pixels.
        5: The slope: how many pixels a streak moves to the right for each row down.
        6: The layer's opacity.
        7: The brightness of a streak.
    """
    point_y = convert(y, np.float32) + 0.5
    column, _ = _cell((mad(point_y, -params[5], convert(x, np.float32)) + 0.5) * params[3])
    streak, _ = _cell(mad(point_y, params[4], uniforms(column, column * 0, params, 0)[0]))
    light = select(uniforms(column, streak, params, 1)[0] < params[2], params[7], np.float32(0))
    return mix(r, light, params[6]), mix(g, light, params[6]), mix(b, light, params[6])


@inline
def fog(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Fades a pixel towards its luma, and then blends in pale fog whose density is smooth noise.

    Params:
        0, 1: The sample's noise key.
        2: 1 / the width of a bank of fog, in pixels.
        3: The fog's lowest opacity. The thick of a bank adds up to 0.5.
        4: How far the colours fade towards their luma, from 0 to 1.
        5: The level of white.
    """
    point_x, point_y = convert(x, np.float32) * params[2], convert(y, np.float32) * (params[2] * 1.6)
    density = point_x * 0
    for layer in range(len(_OCTAVES)):
        frequency, weight = _OCTAVES[layer]
        density = mad(_value_noise(point_x * frequency, point_y * frequency, params, layer), weight, density)
    cover = clamp(mad(density, 0.5, params[3]), 0.0, 1.0)
    shade = mad(density, 0.15, 0.75) * params[5]
    gray = luma(r, g, b)
    r, g, b = mix(r, gray, params[4]), mix(g, gray, params[4]), mix(b, gray, params[4])
    return mix(r, shade, cover), mix(g, shade, cover), mix(b, shade, cover)


@inline
def _value_noise(point_x: Any, point_y: Any, params: Any, layer: int) -> Any:
    """Returns smooth noise from 0 to 1, interpolated between random values at whole coordinates."""
    (x, u), (y, v) = _cell(point_x), _cell(point_y)
    u, v = u * u * mad(u, -2.0, 3.0), v * v * mad(v, -2.0, 3.0)
    upper = mix(uniforms(x, y, params, layer)[0], uniforms(x + 1, y, params, layer)[0], u)
    lower = mix(uniforms(x, y + 1, params, layer)[0], uniforms(x + 1, y + 1, params, layer)[0], u)
    return mix(upper, lower, v)
