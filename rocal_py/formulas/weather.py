"""Snow, rain and fog, as functions of a pixel's place. The first two params are always the key."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, convert, floor, mad, mix, select
from rocal_py.builtins.compiler import inline
from rocal_py.formulas.color import Rgb, luma
from rocal_py.formulas.noise import uniforms

_FLAKES = ((7, 1.6), (10, 2.5))
"""Far and near: the side of a cell that holds at most one flake, and the flake's radius."""

_OCTAVES = ((1.0, 0.6), (2.3, 0.28), (5.1, 0.12))
"""The fineness and the weight of each layer of fog."""


@inline
def _cell(place: Any) -> tuple[Any, Any]:
    """The number of the unit cell that holds a place, and how far into it that is."""
    start = floor(place)
    return convert(start, np.int32), place - start


@inline
def snow(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the key, the chance that a cell has a flake, and white."""
    across, down = convert(x, np.float32) + 0.5, convert(y, np.float32) + 0.5
    clear = across * 0 + 1
    for side, radius in _FLAKES:
        column, u = _cell(across * (1 / side))
        row, v = _cell(mad(convert(column, np.float32), 0.618, down * (1 / side)))  # so that no rows show
        chance, left, top = uniforms(column, row, params, side)
        free = side / radius - 2
        u, v = u * (side / radius) - mad(left, free, 1.0), v * (side / radius) - mad(top, free, 1.0)
        cover = clamp(1 - mad(u, u, v * v), 0.0, 1.0)
        clear = select(chance < params[2], clear * mad(cover, cover * -0.95, 1.0), clear)
    return (
        mad(r - params[3], clear, params[3]),
        mad(g - params[3], clear, params[3]),
        mad(b - params[3], clear, params[3]),
    )


@inline
def rain(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the key, the share in streaks, 1 / their width and height, their slope, opacity and light."""
    down = convert(y, np.float32) + 0.5
    lane, _ = _cell((mad(down, -params[5], convert(x, np.float32)) + 0.5) * params[3])
    streak, _ = _cell(mad(down, params[4], uniforms(lane, lane * 0, params, 0)[0]))
    light = select(uniforms(lane, streak, params, 1)[0] < params[2], params[7], np.float32(0))
    return mix(r, light, params[6]), mix(g, light, params[6]), mix(b, light, params[6])


@inline
def fog(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the key, banks of fog for each pixel, the least cover, the share of grey, and white."""
    across, down = convert(x, np.float32) * params[2], convert(y, np.float32) * (params[2] * 1.6)
    density = across * 0
    for layer in range(len(_OCTAVES)):
        fineness, weight = _OCTAVES[layer]
        density = mad(_billows(across * fineness, down * fineness, params, layer), weight, density)
    cover, shade = clamp(mad(density, 0.5, params[3]), 0.0, 1.0), mad(density, 0.15, 0.75) * params[5]
    grey = luma(r, g, b)
    r, g, b = mix(r, grey, params[4]), mix(g, grey, params[4]), mix(b, grey, params[4])
    return mix(r, shade, cover), mix(g, shade, cover), mix(b, shade, cover)


@inline
def _billows(across: Any, down: Any, params: Any, layer: int) -> Any:
    """Value noise from 0 to 1."""
    (x, u), (y, v) = _cell(across), _cell(down)
    u, v = u * u * mad(u, -2.0, 3.0), v * v * mad(v, -2.0, 3.0)
    upper = mix(uniforms(x, y, params, layer)[0], uniforms(x + 1, y, params, layer)[0], u)
    lower = mix(uniforms(x, y + 1, params, layer)[0], uniforms(x + 1, y + 1, params, layer)[0], u)
    return mix(upper, lower, v)
