"""exp, log and pow in float32, without a branch or a table, so that they vectorise."""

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
    x = select(x < -105, -105.0, x)  # enough for 0 and infinity; `clamp` would lose NaN
    x = select(x > 90, 90.0, x)
    whole, twos = nearest_whole(x, 1 / _LN2, _TWO_BIASES)
    return _scaled_exp(mad(whole, -_LN2_TAIL, mad(whole, -_LN2_HEAD, x)), twos)


def log32(x: Value) -> Any:
    excess, ratio, twos = _split(x)
    square = ratio * ratio
    # 2 * ratio is excess - ratio * excess, which lets the exact excess lead.
    near_one = mad(ratio, mad(square, polynomial(square, _ATANH), -excess), excess)
    ends = select(x == 0, -math.inf, select(x < 0, math.nan, x))
    return select(_is_positive_and_finite(x), mad(twos, _LN2, near_one), ends)


def pow32(x: Value, y: Value) -> Any:
    """exp(y log x) magnifies the logarithm's error up to a hundred times, so that is kept as two floats."""
    size = abs(x)
    rough, head, tail = _long_log(size)
    whole, twos = nearest_whole(rough, y * (1 / _LN2), _TWO_BIASES)
    power = _scaled_exp(mad(y, tail, mad(whole, -_LN2_TAIL, fma(y, head, whole * -_LN2_HEAD))), twos)
    trend = (size - 1.0) * math.inf * y
    extreme = select((y == 0) | (size == 1), 1.0, select(trend < 0, 0.0, trend))
    has_log = _is_positive_and_finite(size)
    power = select(has_log & (abs(whole) < 160), power, extreme)
    odd = y * 0.5 - floor(y * 0.5) == 0.5
    return select(has_log & (x < 0) & (floor(y) != y), math.nan, times_sign(power, select(odd, x, 0.0)))


def _scaled_exp(x: Value, twos: Value) -> Any:
    """exp(x) for a small x, times a power of two. That comes in two factors, to reach 0 and infinity."""
    # Taylor's series two terms at a time, which halves the wait for each step's result.
    pairs = [mad(x, 1 / math.factorial(k + 1), 1 / math.factorial(k)) for k in (2, 4, 6)]
    first, second = ((part << 23).view(np.float32) for part in (twos >> 1, twos - (twos >> 1)))
    return mad(polynomial(x * x, [x, *pairs]), first, first) * second


def _split(x: Value) -> tuple[Value, Value, Value]:
    """x as (1 + excess) * 2**twos, the first factor between √½ and √2. Its logarithm is 2 atanh(ratio)."""
    subnormal = x < 2.0**-126
    bits = bits_of(select(subnormal, x * 2.0**23, x))
    twos = (bits - _SQRT_HALF_BITS) >> 23
    factor = (bits - (twos << 23)).view(np.float32)
    excess = factor - 1.0
    return excess, excess / (factor + 1.0), select(subnormal, twos - 23, twos).convert(np.float32)


def _long_log(x: Value) -> tuple[Any, Any, Any]:
    """The logarithm to 12 bits, which is ready early, and two floats whose sum is the logarithm to 27."""
    excess, ratio, twos = _split(x)
    lost = fma(-ratio, excess, mad(ratio, -2.0, excess))  # by the division
    head = mad(ratio, 2.0, twos * _LN2_HEAD)
    tail = mad(twos, _LN2_TAIL, mad(ratio, 2.0, twos * _LN2_HEAD - head))
    square = ratio * ratio
    tail = mad(ratio, mad(square, polynomial(square, _ATANH), -lost), lost + tail)
    return mad(ratio * _ATANH[0], square, head), head, tail


def _is_positive_and_finite(x: Value) -> Any:
    return x.view(np.uint32) - 1 < _LARGEST_BITS
