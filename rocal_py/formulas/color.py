"""The formulas of colour ops, one pixel at a time. `PixelFormula`, below, describes their arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, clamp, convert, floor, mad, max, min, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import exp, log, pow

Rgb = tuple[Any, Any, Any]

LEVELS = 256
"""The grey levels of an 8-bit image."""
LUMA = (0.299, 0.587, 0.114)
"""The weights of red, green and blue in luma, from ITU-R BT.601."""
TINY = 1e-20
"""Stands in for a divisor of zero, whose dividend is zero too."""


def sixths(degrees: Any) -> Any:
    """Converts a hue rotation in degrees to the param that the hue formulas take, in sixths of a turn.

    The result is from 1 to 7, so that any rotated hue wraps round once at most.
    """
    return (degrees / 60 - 1) % 6 + 1


@inline
def luma(r: Any, g: Any, b: Any) -> Any:
    """Returns the brightness of a colour: the sum of its channels weighted by `LUMA`."""
    return mad(r - g, LUMA[0], mad(b - g, LUMA[2], g))  # exactly g for a grey pixel


@inline
def power(value: Any, exponent: Any) -> Any:
    """Raises a value to a positive power, faster than `pow` and less exactly. Below `TINY` it takes that."""
    return exp(log(max(value, TINY)) * exponent)


@inline
def polynomial(x: Any, coefficients: Any) -> Any:
    """Returns a polynomial's value. The coefficients come highest power first, and are at least two."""
    total = mad(x, coefficients[0], coefficients[1])
    for coefficient in coefficients[2:]:
        total = mad(total, x, coefficient)
    return total


@inline
def mix_with_luma(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Returns a weighted sum of each channel and the pixel's luma, plus an offset.

    Params:
        0: The weight of the channel.
        1: The weight of the luma.
        2: The offset.
    """
    base = mad(luma(r, g, b), params[1], params[2])
    return mad(r, params[0], base), mad(g, params[0], base), mad(b, params[0], base)


@inline
def to_gray(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Returns the pixel's luma in every channel. It takes no params."""
    level = luma(r, g, b)
    return level, level, level


@inline
def warm(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Changes the colour temperature.

    Params:
        0: The amount to add to red and to take from blue.
    """
    return r + params[0], g, b - params[0]


@inline
def _hue(r: Any, g: Any, b: Any) -> tuple[Any, Any, Any]:
    """Returns the lowest channel, the highest channel, and the hue times their difference (the chroma).

    The hue is in sixths of a turn, from -1 to 5. Keeping it multiplied by the chroma saves a division.
    """
    low, high = min(min(r, g), b), max(max(r, g), b)
    past_red = select(g == high, mad(high - low, 2.0, b - r), mad(high - low, 4.0, r - g))
    return low, high, select(r == high, g - b, past_red)


@inline
def _with_hue(low: Any, high: Any, hue: Any) -> Rgb:
    """Returns the colour that `_hue` would split into these three, for a hue from 0 to 6 sixths."""
    chroma = high - low
    return (
        clamp(abs(mad(chroma, -3.0, hue)) + (low - chroma), low, high),
        clamp(high + chroma - abs(mad(chroma, -2.0, hue)), low, high),
        clamp(high + chroma - abs(mad(chroma, -4.0, hue)), low, high),
    )


@inline
def _scale_saturation(r: Any, g: Any, b: Any, gain: Any) -> Rgb:
    """Multiplies the HSV saturation, up to 1, by a gain that is not negative."""
    high = max(max(r, g), b)
    limited_gain = min(high / max(high - min(min(r, g), b), TINY), gain)
    return (
        mad(r - high, limited_gain, high),
        mad(g - high, limited_gain, high),
        mad(b - high, limited_gain, high),
    )


@inline
def turn_hue(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Rotates the HSV hue.

    Params:
        0: The rotation, from `sixths`.
    """
    low, high, hue = _hue(r, g, b)
    hue = mad(high - low, params[0], hue)
    wrapped = mad(high - low, -6.0, hue)
    return _with_hue(low, high, select(wrapped < 0, hue, wrapped))


@inline
def saturate(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Multiplies the HSV saturation, up to full saturation.

    Params:
        0: The gain, which must not be negative.
    """
    return _scale_saturation(r, g, b, params[0])


@inline
def twist(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Rotates the hue, multiplies the saturation, and then scales and offsets each channel.

    Params:
        0: The hue's rotation, from `sixths`.
        1: The gain of saturation.
        2, 3: The gain and the offset of each channel.
    """
    r, g, b = turn_hue(r, g, b, x, y, params)
    r, g, b = _scale_saturation(r, g, b, params[1])
    return mad(r, params[2], params[3]), mad(g, params[2], params[3]), mad(b, params[2], params[3])


@inline
def scale_hsv(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Multiplies hue, saturation and value. The hue is then rotated, and wraps round.

    Params:
        0, 1, 2: The gains of hue, saturation and value.
        3: The hue's rotation, from `sixths`.
        4: The level of white, at which the value stops.
    """
    low, high, hue = _hue(r, g, b)
    hue = hue / max(high - low, TINY)
    hue = mad(select(hue < 0, hue + 6, hue), params[0], params[3])
    r, g, b = _with_hue(low, high, mad(floor(hue * (1 / 6)), -6.0, hue) * (high - low))
    r, g, b = _scale_saturation(r, g, b, params[1])
    gain = min(params[4] / max(high, TINY), params[2])
    return r * gain, g * gain, b * gain


@inline
def shift_hsv(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Adds to hue, saturation and value. A grey pixel has no hue, and so stays grey.

    Params:
        0: The hue's rotation, from `sixths`.
        1: What is added to the saturation, which runs from 0 to 1.
        2: What is added to the value.
        3: The level of white, at which the value stops.
    """
    high = max(max(r, g), b)
    chroma = high - min(min(r, g), b)
    saturation = clamp(chroma / max(high, TINY) + params[1], 0.0, 1.0)
    value = clamp(high + params[2], 0.0, params[3])
    gain = saturation * value / max(chroma, TINY)
    r, g, b = turn_hue(r, g, b, x, y, params)
    return mad(r - high, gain, value), mad(g - high, gain, value), mad(b - high, gain, value)


@inline
def bezier(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Maps each channel by its own cubic polynomial that is 0 at 0.

    Params:
        0 to 8: For each of the three channels, the weights of the value, its square and its cube.
    """
    return (
        r * mad(r, mad(r, params[2], params[1]), params[0]),
        g * mad(g, mad(g, params[5], params[4]), params[3]),
        b * mad(b, mad(b, params[8], params[7]), params[6]),
    )


@inline
def rgb_matrix(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Applies a colour matrix.

    Params:
        0 to 11: For each channel of the result, the weights of red, green and blue, and then an offset.
    """
    return (
        mad(b, params[2], mad(g, params[1], mad(r, params[0], params[3]))),
        mad(b, params[6], mad(g, params[5], mad(r, params[4], params[7]))),
        mad(b, params[10], mad(g, params[9], mad(r, params[8], params[11]))),
    )


@inline
def solarize(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Maps each channel by one straight line below a threshold, and by another from the threshold up.

    Params:
        0: The threshold.
        1, 2: The gain and the offset for values from the threshold up.
        3: The offset for values below the threshold.
    """
    return _solarize_value(r, params), _solarize_value(g, params), _solarize_value(b, params)


@inline
def _solarize_value(value: Any, params: Any) -> Any:
    return select(value < params[0], value + params[3], mad(value, params[1], params[2]))


@inline
def posterize(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Rounds each channel down to the start of its band of grey levels.

    Params:
        0: 1 / the height of a band.
        1: Half a grey level, measured in bands, so that a value first rounds to the nearest level.
        2: The height of a band, in the image's units.
    """
    return (
        floor(mad(r, params[0], params[1])) * params[2],
        floor(mad(g, params[0], params[1])) * params[2],
        floor(mad(b, params[0], params[1])) * params[2],
    )


@inline
def gamma(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Applies a gamma curve to each channel: `white * (value / white) ** exponent`.

    Params:
        0: The exponent.
        1: The level of white.
        2: Above 0 to round the result down, for integer pixels.
    """
    return _apply_gamma(r, params), _apply_gamma(g, params), _apply_gamma(b, params)


@inline
def _apply_gamma(value: Any, params: Any) -> Any:
    raised = pow(value / params[1], params[0]) * params[1]
    return select(params[2] > 0, floor(raised * (1 + 2.0**-21)), raised)  # so that gamma 1 changes nothing


@inline
def vignette(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Darkens a pixel by `exp(falloff * d²)`, where d is its distance in pixels from a centre.

    Params:
        0, 1: The centre's x and y.
        2: The falloff, which is negative to darken.
    """
    dx, dy = convert(x, np.float32) - params[0], convert(y, np.float32) - params[1]
    gain = exp(mad(dx, dx, dy * dy) * params[2])
    return r * gain, g * gain, b * gain


PixelFormula = Callable[[Any, Any, Any, Any, Any, Any], Rgb]
"""A branch-free `@inline` function `(r, g, b, x, y, params) -> (r, g, b)`.

The colours are float32 in the image's own units, x and y are the pixel's int32 column and row, and
`params[k]` is a float32 param. A grey pixel goes in as three equal colours, and takes the red that
comes out. Alpha is left alone.
"""


SMOOTH = frozenset({mix_with_luma, to_gray, warm, turn_hue, saturate, twist, scale_hsv, gamma, bezier})
"""The formulas that ignore x and y and have no jump, so that averaging pixels first changes little."""
