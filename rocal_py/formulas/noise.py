"""Noise as a pure function of a pixel's place and a sample's key, and the ops that add it."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, floor, mad, max, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import exp, log, sqrt
from rocal_py.formulas.color import Rgb

_QUANTILE = (-0.001043185, 0.01818016, -0.1118356, 0.2521389, 0.1326732, 0.05188596, 1.251173)
"""A Chebyshev fit of √2 erfinv(c) / c against √-ln(1 - c²), highest power first."""

_FEW_PHOTONS, _MOST_COUNTED = 4, 14


@inline
def uniforms(x: Any, y: Any, params: Any, layer: int) -> tuple[Any, Any, Any]:
    """Three independent numbers strictly between 0 and 1, for each int32 (x, y) and each `layer` under 256.

    The first two params are the key (`noise_key`). The hash is pcg3d (Jarzynski and Olano, 2020).
    """
    a = (convert(x, np.uint32) + convert(params[0], np.uint32)) * 1664525 + 1013904223
    b = convert(y, np.uint32) * 1664525 + 1013904223
    c = (convert(params[1], np.uint32) * 256 + layer) * 1664525 + 1013904223
    a, b, c = _stir(a, b, c)
    a, b, c = _stir(a ^ (a >> 16), b ^ (b >> 16), c ^ (c >> 16))
    return _fraction(a), _fraction(b), _fraction(c)


@inline
def _stir(a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    a = a + b * c
    b = b + c * a
    return a, b, c + a * b


@inline
def _fraction(word: Any) -> Any:
    return mad(convert(convert(word >> 9, np.int32), np.float32), 2.0**-23, 2.0**-24)


@inline
def normal(uniform: Any) -> Any:
    """The standard normal quantile of one of `uniforms`, within 0.003."""
    centred = mad(uniform, 2.0, -1.0)
    tail = sqrt(-log(mad(-centred, centred, 1.0)))
    total = mad(tail, _QUANTILE[0], _QUANTILE[1])
    for param in _QUANTILE[2:]:
        total = mad(total, tail, param)
    return centred * total


@inline
def _poisson(uniform: Any, mean: Any) -> Any:
    """The quantile: by summing probabilities for a small mean, and by Cornish–Fisher for a large one."""
    chance = exp(-mean)
    left, count = uniform - chance, mean * 0
    for k in range(1, _MOST_COUNTED + 1):
        count = select(left > 0, count + 1, count)
        chance = chance * (mean * (1 / k))
        left = left - chance
    z, spread = normal(uniform), sqrt(mean)
    skew = mad(z * z, 1 / 6, 1 / 3) - z * mad(z * z, 1 / 72, 1 / 36) / spread
    return select(mean < _FEW_PHOTONS, count, max(floor(mad(z, spread, mean) + skew), 0.0))


@inline
def gaussian(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the key, the mean, the deviation, and whether each channel has noise of its own."""
    first, second, third = uniforms(x, y, params, 0)
    second, third = select(params[4] > 0, second, first), select(params[4] > 0, third, first)
    return (
        r + mad(normal(first), params[3], params[2]),
        g + mad(normal(second), params[3], params[2]),
        b + mad(normal(third), params[3], params[2]),
    )


@inline
def shot(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the key, the brightness of one photon, and its reciprocal."""
    first, second, third = uniforms(x, y, params, 0)
    return (
        _poisson(first, r * params[3]) * params[2],
        _poisson(second, g * params[3]) * params[2],
        _poisson(third, b * params[3]) * params[2],
    )


@inline
def salt_and_pepper(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Params: the key, the chance of a hit, the chance that a hit is salt, the salt and the pepper."""
    first, second, _ = uniforms(x, y, params, 0)
    hit, grain = first < params[2], select(second < params[3], params[4], params[5])
    return select(hit, grain, r), select(hit, grain, g), select(hit, grain, b)
