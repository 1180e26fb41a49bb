"""The maths of colour ops, one pixel at a time. `cpu/pointwise.py` says what the arguments are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, clamp, convert, floor, mad, max, min, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import exp, pow

Rgb = tuple[Any, Any, Any]

LEVELS = 256
"""The grey levels of an 8-bit image."""
LUMA = (0.299, 0.587, 0.114)
_TINY = 1e-20  # stands in for a divisor of zero, whose dividend is zero too


def sixths(degrees: Any) -> Any:
    """A turn of the hue as a param: from 1 to 7, so that any hue then wraps round once at most."""
    return (degrees / 60 - 1) % 6 + 1


@inline
def luma(r: Any, g: Any, b: Any) -> Any:
    return mad(r - g, LUMA[0], mad(b - g, LUMA[2], g))  # exactly g for a grey pixel


@inline
def mix_with_luma(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the weight of the colour, the weight of its luma, and an offset."""
    base = mad(luma(r, g, b), params[1], params[2])
    return mad(r, params[0], base), mad(g, params[0], base), mad(b, params[0], base)


@inline
def warm(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: what moves from blue to red."""
    return r + params[0], g, b - params[0]


@inline
def _hue(r: Any, g: Any, b: Any) -> tuple[Any, Any, Any]:
    """The lowest and the highest colour, and their difference times the hue in sixths, from -1 to 5.

    Keeping the hue so multiplied spares a division.
    """
    low, high = min(min(r, g), b), max(max(r, g), b)
    past_red = select(g == high, mad(high - low, 2.0, b - r), mad(high - low, 4.0, r - g))
    return low, high, select(r == high, g - b, past_red)


@inline
def _with_hue(low: Any, high: Any, hue: Any) -> Rgb:
    """The reverse of `_hue`, for sixths from 0 to 6."""
    chroma = high - low
    return (
        clamp(abs(mad(chroma, -3.0, hue)) + (low - chroma), low, high),
        clamp(high + chroma - abs(mad(chroma, -2.0, hue)), low, high),
        clamp(high + chroma - abs(mad(chroma, -4.0, hue)), low, high),
    )


@inline
def _saturated(r: Any, g: Any, b: Any, gain: Any) -> Rgb:
    """Multiplies the HSV saturation, up to 1, by a gain that is not negative."""
    high = max(max(r, g), b)
    held = min(high / max(high - min(min(r, g), b), _TINY), gain)
    return mad(r - high, held, high), mad(g - high, held, high), mad(b - high, held, high)


@inline
def turn_hue(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the turn, from `sixths`."""
    low, high, hue = _hue(r, g, b)
    hue = mad(high - low, params[0], hue)
    wrapped = mad(high - low, -6.0, hue)
    return _with_hue(low, high, select(wrapped < 0, hue, wrapped))


@inline
def saturate(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the gain."""
    return _saturated(r, g, b, params[0])


@inline
def twist(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the turn, the gain of saturation, then a gain and an offset for the colours."""
    r, g, b = turn_hue(r, g, b, x, y, params)
    r, g, b = _saturated(r, g, b, params[1])
    return mad(r, params[2], params[3]), mad(g, params[2], params[3]), mad(b, params[2], params[3])


@inline
def scale_hsv(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the gains of hue, saturation and value, the turn, and white."""
    low, high, hue = _hue(r, g, b)
    hue = hue / max(high - low, _TINY)
    hue = mad(select(hue < 0, hue + 6, hue), params[0], params[3])
    r, g, b = _with_hue(low, high, mad(floor(hue * (1 / 6)), -6.0, hue) * (high - low))
    r, g, b = _saturated(r, g, b, params[1])
    gain = min(params[4] / max(high, _TINY), params[2])
    return r * gain, g * gain, b * gain


@inline
def solarize(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: a threshold, a gain and an offset for values from it up, and an offset for those below."""
    return _solarized(r, params), _solarized(g, params), _solarized(b, params)


@inline
def _solarized(value: Any, params: Any) -> Any:
    return select(value < params[0], value + params[3], mad(value, params[1], params[2]))


@inline
def posterize(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: bands for each unit of value, half a grey level in bands, and the height of a band."""
    return (
        floor(mad(r, params[0], params[1])) * params[2],
        floor(mad(g, params[0], params[1])) * params[2],
        floor(mad(b, params[0], params[1])) * params[2],
    )


@inline
def gamma(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the exponent, white, and whether to round down."""
    return _raised(r, params), _raised(g, params), _raised(b, params)


@inline
def _raised(value: Any, params: Any) -> Any:
    raised = pow(value / params[1], params[0]) * params[1]
    return select(params[2] > 0, floor(raised * (1 + 2.0**-21)), raised)  # so that 1 changes nothing


@inline
def vignette(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the centre's x and y, and the exponent for each squared pixel of distance from it."""
    across, down = convert(x, np.float32) - params[0], convert(y, np.float32) - params[1]
    gain = exp(mad(across, across, down * down) * params[2])
    return r * gain, g * gain, b * gain


PixelFormula = Callable[[Any, Any, Any, Any, Any, Any], Rgb]
"""A branch-free `@inline` function `(r, g, b, x, y, params) -> (r, g, b)`.

The colours are float32 in the image's own units, x and y are the pixel's int32 column and row, and
`params[k]` is a float32 param. A grey pixel goes in as three equal colours, and takes the red that
comes out. Alpha is left alone.
"""
