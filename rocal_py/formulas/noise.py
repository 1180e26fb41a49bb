"""The formulas of noise ops, and the hash that makes noise from a pixel's coordinates and a sample's key.

Those that take r, g and b are `color.PixelFormula`s.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, clamp, convert, floor, mad, max, min, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import exp, log, sqrt
from rocal_py.formulas.color import TINY, Rgb, polynomial, power, turn_hue

_QUANTILE = (-0.001043185, 0.01818016, -0.1118356, 0.2521389, 0.1326732, 0.05188596, 1.251173)
"""A Chebyshev fit of √2 erfinv(c) / c against √-ln(1 - c²), highest power first."""

_SMALL_MEAN = 4
"""The mean below which `_poisson` sums probabilities."""
_MAX_EXACT_COUNT = 14
"""The count at which that sum stops."""


@inline
def uniforms(x: Any, y: Any, params: Any, layer: int) -> tuple[Any, Any, Any]:
    """Returns three independent random numbers strictly between 0 and 1.

    They are a pure function of the int32 (x, y), the key and `layer`, which is under 256 and tells apart
    several draws at one point. The hash is pcg3d (Jarzynski and Olano, 2020).

    Params:
        0, 1: The sample's noise key, from `noise_key`.
    """
    a = (convert(x, np.uint32) + convert(params[0], np.uint32)) * 1664525 + 1013904223
    b = convert(y, np.uint32) * 1664525 + 1013904223
    c = (convert(params[1], np.uint32) * 256 + layer) * 1664525 + 1013904223
    a, b, c = _mix_words(a, b, c)
    a, b, c = _mix_words(a ^ (a >> 16), b ^ (b >> 16), c ^ (c >> 16))
    return _to_uniform(a), _to_uniform(b), _to_uniform(c)


@inline
def _channel_uniforms(x: Any, y: Any, params: Any, per_channel: Any) -> tuple[Any, Any, Any]:
    """Returns a number from `uniforms` for each colour: the same one, unless `per_channel` is above 0."""
    first, second, third = uniforms(x, y, params, 0)
    return first, select(per_channel > 0, second, first), select(per_channel > 0, third, first)


@inline
def _mix_words(a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    a = a + b * c
    b = b + c * a
    return a, b, c + a * b


@inline
def _to_uniform(word: Any) -> Any:
    """Turns the top 23 bits of a uint32 into a float32 strictly between 0 and 1."""
    return mad(convert(convert(word >> 9, np.int32), np.float32), 2.0**-23, 2.0**-24)


@inline
def normal(uniform: Any) -> Any:
    """Turns a number from `uniforms` into a standard normal one: its quantile, to within 0.003."""
    centered = mad(uniform, 2.0, -1.0)
    tail = sqrt(-log(mad(-centered, centered, 1.0)))
    return centered * polynomial(tail, _QUANTILE)


@inline
def _poisson(uniform: Any, mean: Any) -> Any:
    """Turns a number from `uniforms` into a Poisson count with this mean: its quantile.

    It sums probabilities for a small mean, and uses the Cornish–Fisher expansion for a large one.
    """
    probability = exp(-mean)
    remaining = uniform - probability
    count = mean * 0
    for k in range(1, _MAX_EXACT_COUNT + 1):
        count = select(remaining > 0, count + 1, count)
        probability = probability * (mean * (1 / k))
        remaining = remaining - probability
    z = normal(uniform)
    deviation = sqrt(mean)
    skew = mad(z * z, 1 / 6, 1 / 3) - z * mad(z * z, 1 / 72, 1 / 36) / deviation
    return select(mean < _SMALL_MEAN, count, max(floor(mad(z, deviation, mean) + skew), 0.0))


@inline
def gaussian(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Adds normally distributed noise.

    Params:
        0, 1: The sample's noise key.
        2, 3: The noise's mean and standard deviation.
        4: Above 0 to give each channel noise of its own.
    """
    first, second, third = _channel_uniforms(x, y, params, params[4])
    return (
        r + mad(normal(first), params[3], params[2]),
        g + mad(normal(second), params[3], params[2]),
        b + mad(normal(third), params[3], params[2]),
    )


@inline
def shot(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Replaces each channel by a Poisson count of photons whose mean brightness is the channel's value.

    Params:
        0, 1: The sample's noise key.
        2: The brightness of one photon.
        3: 1 / that brightness.
    """
    first, second, third = uniforms(x, y, params, 0)
    return (
        _poisson(first, r * params[3]) * params[2],
        _poisson(second, g * params[3]) * params[2],
        _poisson(third, b * params[3]) * params[2],
    )


@inline
def shot_in_light(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Applies `shot` to the light that the values stand for: `(value / white) ** gamma`.

    Params:
        0 to 3: As in `shot`, in shares of white.
        4, 5: The level of white, and 1 / that.
        6, 7: The gamma, and 1 / that.
    """
    r, g, b = (
        power(r * params[5], params[6]),
        power(g * params[5], params[6]),
        power(b * params[5], params[6]),
    )
    r, g, b = shot(r, g, b, x, y, params)
    return power(r, params[7]) * params[4], power(g, params[7]) * params[4], power(b, params[7]) * params[4]


@inline
def salt_and_pepper(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Replaces random pixels by one of two grey levels, the salt and the pepper.

    Params:
        0, 1: The sample's noise key.
        2: The probability that a pixel is replaced.
        3: The probability that a replaced pixel becomes salt.
        4, 5: The levels of the salt and of the pepper.
    """
    first, second, _ = uniforms(x, y, params, 0)
    hit = first < params[2]
    grain = select(second < params[3], params[4], params[5])
    return select(hit, grain, r), select(hit, grain, g), select(hit, grain, b)


@inline
def multiplicative(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Multiplies by uniformly distributed noise.

    Params:
        0, 1: The sample's noise key.
        2, 3: The lowest factor, and how far above it the highest is.
        4: Above 0 to give each channel noise of its own.
    """
    first, second, third = _channel_uniforms(x, y, params, params[4])
    return (
        r * mad(first, params[3], params[2]),
        g * mad(second, params[3], params[2]),
        b * mad(third, params[3], params[2]),
    )


@inline
def dropout(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Replaces random pixels, or random values, by a colour.

    Params:
        0, 1: The sample's noise key.
        2: The probability of being replaced.
        3: Above 0 to draw for each channel.
        4, 5, 6: The colour.
    """
    first, second, third = _channel_uniforms(x, y, params, params[3])
    return (
        select(first < params[2], params[4], r),
        select(second < params[2], params[5], g),
        select(third < params[2], params[6], b),
    )


@inline
def iso(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Adds normal noise to the HLS hue, and moves the lightness a Poisson count of steps towards white.

    Params:
        0, 1: The sample's noise key.
        2: The standard deviation of the hue's noise, in sixths of a turn.
        3: One step, as a share of the way to white.
        4: The level of white.
        5: The mean number of steps.
    """
    first, second, _ = uniforms(x, y, params, 0)
    turn = normal(first) * params[2]
    r, g, b = turn_hue(r, g, b, x, y, (mad(floor((turn - 1) * (1 / 6)), -6.0, turn),))
    before = lightness(r, g, b)[0]
    steps = _poisson(second, mad(second, 0.0, params[5]))
    after = mad(params[4] - before, clamp(steps * params[3], 0.0, 1.0), before)
    # At one saturation, the chroma is proportional to the distance from black or white.
    middle = params[4] * np.float32(0.5)
    gain = (middle - abs(after - middle)) / max(middle - abs(before - middle), TINY)
    return mad(r - before, gain, after), mad(g - before, gain, after), mad(b - before, gain, after)


@inline
def lightness(r: Any, g: Any, b: Any) -> Rgb:
    """Returns a colour's HLS lightness in every channel."""
    level = (max(max(r, g), b) + min(min(r, g), b)) * 0.5
    return level, level, level


@inline
def glass(x: Any, y: Any, params: Any) -> tuple[Any, Any]:
    """Maps a pixel to the one that it shows after each inner pixel has swapped with a random neighbour.

    It is a formula as in `maps`. An inner pixel is one whose neighbours are all in the image. Of those that
    pick the same neighbour, the first from the left, and then from the top, ends up there. Each pixel draws
    for itself which that is, so that no pixel needs to look at the others' draws.

    Params:
        0, 1: The sample's noise key.
        2: The reach: a neighbour is from `-reach` to `reach - 1` pixels away along each axis.
        3, 4: The last inner column and row. The first are at `reach + 1`.
        5: 1 / the logarithm of the probability that a pixel does not pick a given neighbour.
    """
    column, row, reach = floor(x), floor(y), params[2]
    picked, random_x, random_y = uniforms(convert(x, np.int32), convert(y, np.int32), params, 0)
    # The inner pixels that can pick this one form a rectangle. How many of them miss it first is geometric.
    left, top = max(column - reach, reach) + 1, max(row - reach, reach) + 1
    columns = max(min(column + reach, params[3]) - left + 1, 0.0)
    rows = max(min(row + reach, params[4]) - top + 1, 0.0)
    misses = floor(log(picked) * params[5])
    across = floor((misses + 0.5) / max(rows, 1.0))
    is_picked = misses < columns * rows
    is_inner = (column > reach) & (column <= params[3]) & (row > reach) & (row <= params[4])
    own_x = select(is_inner, x + floor(random_x * (reach + reach)) - reach, x)
    own_y = select(is_inner, y + floor(random_y * (reach + reach)) - reach, y)
    return (
        select(is_picked, left + across + 0.5, own_x),
        select(is_picked, top + mad(-across, rows, misses) + 0.5, own_y),
    )
