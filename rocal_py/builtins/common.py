"""The built-ins that most kernels need: selection, conversion, limits, rounding and multiply-add.

They work on scalars and vectors. float32 mixed with Python literals stays float32.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.declare import FLOATS, HALF_BITS, NUMBERS, with_python_impl
from rocal_py.builtins.elementwise import elementwise
from rocal_py.builtins.value import Operand, Value, as_value, builder, constant, emitting, promote


@with_python_impl(lambda *arguments: np.where(*arguments)[()])
def select(condition: Operand, if_true: Operand, if_false: Operand) -> Value:
    """Returns `if_true` where `condition` is true and `if_false` elsewhere, lane by lane, without a branch.

    Both alternatives are always computed, and are promoted to one type.

    Example:
        >>> import numpy as np
        >>> from rocal_py.builtins import select
        >>> x = np.uint8([10, 200])
        >>> select(x < 128, x, 255 - x).tolist()
        [10, 55]
    """
    mask = as_value(condition).convert(np.bool_)
    first, second = (value.broadcast(mask.lanes) for value in promote(if_true, if_false))
    mask = promote(mask, first.convert(np.bool_))[0] if mask.lanes else mask
    return first.like(builder().select(mask.ir, first.ir, second.ir))


@with_python_impl(lambda x, dtype: np.asanyarray(x).astype(dtype)[()])
def convert(x: Operand, dtype: np.dtype[Any]) -> Value:
    """Returns `x` converted to the NumPy type `dtype`, as in C.

    Integers wrap. Floats round towards zero and must fit in an integer `dtype`; see `convert_sat`.
    """
    return as_value(x).convert(dtype)


@elementwise(NUMBERS, np.fmin)
def min(x: Value, y: Value) -> Any:
    """Returns the smaller of `x` and `y`, or `y` if `x` is NaN. `y` must not be NaN."""
    return select(x < y, x, y)


@elementwise(NUMBERS, np.fmax)
def max(x: Value, y: Value) -> Any:
    """Returns the larger of `x` and `y`, or `y` if `x` is NaN. `y` must not be NaN."""
    return select(x > y, x, y)


@elementwise(NUMBERS)
def clamp(x: Value, low: Value, high: Value) -> Any:
    """Returns `x` limited to the range from `low` to `high`: `min(max(x, low), high)`.

    A NaN `x` gives `low`, so the result is safe as an index. `low` and `high` must not be NaN.

    Example:
        >>> import numpy as np
        >>> from rocal_py.builtins import clamp
        >>> clamp(np.float32([-1, 0.25, 7, np.nan]), 0, 1).tolist()
        [0.0, 0.25, 1.0, 0.0]
    """
    return min(max(x, low), high)


def _abs_of_array(x: Any) -> Any:
    return np.abs(x).view(f"u{x.itemsize}") if x.dtype.kind == "i" else np.abs(x)


@elementwise(NUMBERS, _abs_of_array)
def abs(x: Value) -> Any:
    """Returns the magnitude of `x`. As in OpenCL, an integer's is unsigned, so `abs(int8(-128))` is 128."""
    if x.dtype.kind == "i":
        return x.intrinsic("abs", constant(False, np.bool_)).view(f"uint{x.bits}")
    return x.intrinsic("fabs") if x.dtype.kind == "f" else x


@elementwise(FLOATS, np.floor)
def floor(x: Value) -> Value:
    """Returns the largest whole number that is not above `x`, as a float."""
    return x.intrinsic("floor")


@elementwise(FLOATS, np.rint)
def rint(x: Value) -> Value:
    """Returns the whole number nearest to `x`, as a float. Ties go to the even number."""
    return x.intrinsic("rint")


@elementwise(FLOATS)
def mad(a: Value, b: Value, c: Value) -> Value:
    """Returns `a * b + c` for floats, with a single rounding if the CPU has a fused multiply-add."""
    return a.intrinsic("fmuladd", b, c)


@elementwise(FLOATS)
def mix(x: Value, y: Value, amount: Value) -> Any:
    """Returns `x + (y - x) * amount` for floats: `x` at an `amount` of 0, and `y` at 1."""
    return mad(y - x, amount, x)


def _dot_of_arrays(x: Any, y: Any) -> Any:
    if np.ndim(x) == np.ndim(y) == 1:
        return np.dot(x, y)
    return np.einsum("...i,...i->...", x, y) if np.ndim(x) and np.ndim(y) else np.multiply(x, y).sum(-1)


@with_python_impl(_dot_of_arrays)
def dot(x: Operand, y: Operand) -> Value:
    """Returns the sum of `x * y` over a vector's lanes, or over an array's last axis."""
    products = as_value(x * y)
    while products.lanes and products.lanes % 2 == 0:
        products = products.shuffle(range(products.lanes // 2)) + products.shuffle(
            range(products.lanes // 2, products.lanes)
        )
    return (
        sum((products[lane] for lane in range(1, products.lanes)), products[0])
        if products.lanes
        else products
    )


@elementwise(FLOATS)
def to_half_bits(x: Value) -> Any:
    """Returns the float16 nearest to `float32(x)`, as the uint16 that holds its bits. Ties go to even."""
    x = x.convert(np.float32)
    if _cpu_converts_halves():
        return x.convert(np.float16).view(np.uint16)
    magnitude = abs(x)
    bits = magnitude.view(np.uint32)
    normal = (bits - ((127 - 15) << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    subnormal = (magnitude + 0.5).view(np.uint32) & 0x7FF  # floats above 0.5 are one subnormal half apart
    half = select(magnitude < 2.0**-14, subnormal, select(x != x, 0x7E00, min(normal, 0x7C00)))
    return (half | ((x.view(np.uint32) >> 16) & 0x8000)).convert(np.uint16)


@elementwise(HALF_BITS)
def from_half_bits(bits: Value) -> Any:
    """Returns, as a float32, the float16 whose bits are in the uint16 `bits`."""
    if _cpu_converts_halves():
        return bits.view(np.float16).convert(np.float32)
    wide = bits.convert(np.uint32)
    magnitude = wide & 0x7FFF
    normal = (magnitude << 13) + select(magnitude >= 0x7C00, (255 - 31) << 23, (127 - 15) << 23).convert(
        np.uint32
    )
    subnormal = (magnitude.convert(np.float32) * 2.0**-24).view(np.uint32)
    return (select(magnitude < 0x400, subnormal, normal) | ((wide & 0x8000) << 16)).view(np.float32)


def _cpu_converts_halves() -> bool:
    """Whether the CPU has instructions to convert float16.

    Without them, LLVM would call a run-time library that Numba does not link.
    """
    triple, _, features = emitting.get()[0].codegen().magic_tuple()
    return "+f16c" in features or triple.startswith(("aarch64", "arm64"))
