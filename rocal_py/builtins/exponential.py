"""Emitters of float32 exp, log and pow that have no branch or table, so that they vectorise."""

import math
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, floor, mad, select
from rocal_py.builtins.floats import bits_of, fma, nearest_whole, polynomial, times_sign
from rocal_py.builtins.value import Value

_LN2 = math.log(2)
_LN2_HEAD = round(_LN2 * 2**12) / 2**12  # short enough that its product with any exponent is exact
_LN2_TAIL = _LN2 - _LN2_HEAD
_SQRT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))
_LARGEST_BITS = int(np.finfo(np.float32).max.view(np.int32))
_TWO_BIASES = 2 * 127  # of float32 exponents
_ATANH = (2 / 3, 2 / 5, 2 / 7, 2 / 9)  # the series of 2 atanh(r), from r³ on


def exp32(x: Value) -> Any:
    """Returns e to the power of a float32 `x`."""
    x = select(x < -105, -105.0, x)  # enough for 0 and infinity; `clamp` would lose NaN
    x = select(x > 90, 90.0, x)
    whole, biased = nearest_whole(x, 1 / _LN2, _TWO_BIASES)
    return _scaled_exp(mad(whole, -_LN2_TAIL, mad(whole, -_LN2_HEAD, x)), biased)


def log32(x: Value) -> Any:
    """Returns the natural logarithm of a float32 `x`."""
    excess, ratio, exponent = _split(x)
    square = ratio * ratio
    # 2 * ratio equals excess - ratio * excess, which makes the exact `excess` the leading term.
    near_one = mad(ratio, mad(square, polynomial(square, _ATANH), -excess), excess)
    special = select(x == 0, -math.inf, select(x < 0, math.nan, x))
    return select(_is_positive_and_finite(x), mad(exponent, _LN2, near_one), special)


def pow32(x: Value, y: Value) -> Any:
    """Returns `x` to the power `y`, for float32.

    exp(y log x) magnifies the logarithm's error up to a hundred times, so the logarithm is kept as two
    floats.
    """
    magnitude = abs(x)
    rough, head, tail = _extended_log(magnitude)
    whole, biased = nearest_whole(rough, y * (1 / _LN2), _TWO_BIASES)
    power = _scaled_exp(mad(y, tail, mad(whole, -_LN2_TAIL, fma(y, head, whole * -_LN2_HEAD))), biased)
    limit = (magnitude - 1.0) * math.inf * y  # +∞ where the power grows, and -∞ where it shrinks
    extreme = select((y == 0) | (magnitude == 1), 1.0, select(limit < 0, 0.0, limit))
    has_log = _is_positive_and_finite(magnitude)
    power = select(has_log & (abs(whole) < 160), power, extreme)
    odd = y * 0.5 - floor(y * 0.5) == 0.5
    return select(has_log & (x < 0) & (floor(y) != y), math.nan, times_sign(power, select(odd, x, 0.0)))


def _scaled_exp(x: Value, biased: Value) -> Any:
    """Returns exp(x) * 2**n for a small `x`. The low bits of `biased` hold n + `_TWO_BIASES`.

    The power of two is applied as two factors, so that the result can reach 0 and infinity.
    """
    # Taylor's series two terms at a time, which halves the chain of dependent operations.
    pairs = [mad(x, 1 / math.factorial(k + 1), 1 / math.factorial(k)) for k in (2, 4, 6)]
    first, second = ((part << 23).view(np.float32) for part in (biased >> 1, biased - (biased >> 1)))
    return mad(polynomial(x * x, [x, *pairs]), first, first) * second


def _split(x: Value) -> tuple[Value, Value, Value]:
    """Returns (excess, ratio, exponent), where x = (1 + excess) * 2**exponent.

    1 + excess is between √½ and √2, and its logarithm is 2 atanh(ratio).
    """
    subnormal = x < 2.0**-126
    bits = bits_of(select(subnormal, x * 2.0**23, x))
    exponent = (bits - _SQRT_HALF_BITS) >> 23
    factor = (bits - (exponent << 23)).view(np.float32)
    excess = factor - 1.0
    return excess, excess / (factor + 1.0), select(subnormal, exponent - 23, exponent).convert(np.float32)


def _extended_log(x: Value) -> tuple[Any, Any, Any]:
    """Returns log(x) as (rough, head, tail): `rough` has 12 bits and is ready early; `head + tail` has 27."""
    excess, ratio, exponent = _split(x)
    division_error = fma(-ratio, excess, mad(ratio, -2.0, excess))
    head = mad(ratio, 2.0, exponent * _LN2_HEAD)
    tail = mad(exponent, _LN2_TAIL, mad(ratio, 2.0, exponent * _LN2_HEAD - head))
    square = ratio * ratio
    tail = mad(ratio, mad(square, polynomial(square, _ATANH), -division_error), division_error + tail)
    return mad(ratio * _ATANH[0], square, head), head, tail


def _is_positive_and_finite(x: Value) -> Any:
    return x.view(np.uint32) - 1 < _LARGEST_BITS
