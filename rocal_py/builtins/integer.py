"""OpenCL's integer built-ins, for signed and unsigned 8, 16, 32 and 64 bits.

Results depend on the width, so a kernel must pass arguments of one type. Numba widens scalar arithmetic to
64 bits: write `mul_hi(np.uint32(a ^ b), c)`.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from rocal_py.builtins.arrays import run_compiled
from rocal_py.builtins.common import clamp, max, min, select
from rocal_py.builtins.declare import INTEGERS, with_python_impl
from rocal_py.builtins.elementwise import elementwise
from rocal_py.builtins.value import Value, as_value, builder, constant

_any_width = elementwise(INTEGERS, mixed=False)
_32_bits = elementwise(("int32", "uint32"), mixed=False)


@_any_width
def abs_diff(x: Value, y: Value) -> Any:
    """Returns `|x - y|` for integers of one type, without overflow, as the unsigned type of that width."""
    return _unsigned(max(x, y) - min(x, y))


@_any_width
def add_sat(x: Value, y: Value) -> Value:
    """Returns `x + y` for integers of one type, clamped to that type's range.

    Example:
        >>> import numpy as np
        >>> from rocal_py.builtins import add_sat
        >>> add_sat(np.uint8([100, 200]), 100).tolist()
        [200, 255]
    """
    return x.intrinsic("sadd.sat" if _is_signed(x) else "uadd.sat", y)


@_any_width
def sub_sat(x: Value, y: Value) -> Value:
    """Returns `x - y` for integers of one type, clamped to that type's range."""
    return x.intrinsic("ssub.sat" if _is_signed(x) else "usub.sat", y)


@_any_width
def hadd(x: Value, y: Value) -> Value:
    """Returns `(x + y) >> 1`, the mean rounded down, for integers of one type. It cannot overflow."""
    return (x & y) + ((x ^ y) >> 1)


@_any_width
def rhadd(x: Value, y: Value) -> Value:
    """Returns `(x + y + 1) >> 1`, the mean rounded up, for integers of one type. It cannot overflow."""
    return (x | y) - ((x ^ y) >> 1)


@_any_width
def clz(x: Value) -> Value:
    """Returns the number of leading zero bits of the integer `x`, in the type of `x`. 0 gives the width."""
    return x.intrinsic("ctlz", constant(False, np.bool_))


@_any_width
def popcount(x: Value) -> Value:
    """Returns the number of set bits of the integer `x`, in the type of `x`."""
    return x.intrinsic("ctpop")


@_any_width
def rotate(x: Value, count: Value) -> Value:
    """Returns the bits of the integer `x` rotated left by `count` modulo the width. Both have one type."""
    return x.intrinsic("fshl", x, count)


@_any_width
def mul_hi(x: Value, y: Value) -> Value:
    """Returns the upper half of the double-width product `x * y`, for integers of one type."""
    # NumPy has no 128-bit dtype, so the wide product uses LLVM's types directly.
    wide = ir.IntType(2 * x.bits)
    wide = ir.VectorType(wide, x.lanes) if x.lanes else wide
    extend = builder().sext if _is_signed(x) else builder().zext
    product = builder().mul(extend(x.ir, wide), extend(y.ir, wide))
    shift = wide([x.bits] * x.lanes if x.lanes else x.bits)
    return x.like(builder().trunc(builder().lshr(product, shift), x.ir.type))


@_any_width
def mad_hi(a: Value, b: Value, c: Value) -> Any:
    """Returns `mul_hi(a, b) + c` for integers of one type. The sum wraps."""
    return mul_hi(a, b) + c


@_any_width
def mad_sat(a: Value, b: Value, c: Value) -> Any:
    """Returns `a * b + c` for integers of one type, computed exactly and clamped to that type's range."""
    limits = np.iinfo(a.dtype.name)
    if a.bits < 64:
        return clamp(_widen(a) * _widen(b) + _widen(c), limits.min, limits.max).convert(a.dtype)
    # No type is wider, so the sum is computed as two 64-bit words.
    low = a * b + c
    high = mul_hi(a, b) + (_unsigned(low) < _unsigned(c)).convert(a.dtype)
    if not _is_signed(a):
        return select(high == 0, low, limits.max)
    high += c >> 63
    return select(high == low >> 63, low, (high >> 63) ^ limits.max)


@_32_bits
def mul24(x: Value, y: Value) -> Value:
    """Returns the product of the low 24 bits of `x` and of `y`, both int32 or both uint32. It wraps."""
    return (x << 8 >> 8) * (y << 8 >> 8)


@_32_bits
def mad24(a: Value, b: Value, c: Value) -> Any:
    """Returns `mul24(a, b) + c`, for three int32 or three uint32. The result wraps."""
    return mul24(a, b) + c


def _upsample_arrays(high: Any, low: Any) -> Any:
    high = np.asarray(high)
    low = np.asarray(low, f"u{high.itemsize}" if type(low) is int else None)
    _check_halves(high.dtype, low.dtype)
    return run_compiled(upsample, high, low)[()]


@with_python_impl(_upsample_arrays)
def upsample(high: Value, low: Value | int) -> Value:
    """Returns the bits of `high` followed by those of `low`, as one integer twice as wide.

    Args:
        high: An integer of 8, 16 or 32 bits. The result is signed if it is.
        low: An unsigned integer of the same width.
    """
    high = as_value(high)
    if isinstance(low, int):
        low = constant(int(np.array(low, f"uint{high.bits}")), f"uint{high.bits}")
    _check_halves(high.dtype, low.dtype)
    upper = _widen(high) << high.bits
    return upper | low.convert(upper.dtype)


def _check_halves(high: np.dtype[Any], low: np.dtype[Any]) -> None:
    if high.kind not in "iu" or low.kind != "u" or not high.itemsize == low.itemsize < 8:
        raise TypeError(
            f"upsample joins an integer of up to 32 bits and an unsigned one as wide, not {high} and {low}"
        )


def _is_signed(x: Value) -> bool:
    return x.dtype.kind == "i"


def _unsigned(x: Value) -> Value:
    return x.view(f"uint{x.bits}")


def _widen(x: Value) -> Value:
    return x.convert(f"{x.dtype.kind}{2 * x.dtype.itemsize}")
