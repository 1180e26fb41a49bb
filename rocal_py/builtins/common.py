"""What most kernels need, on scalars and vectors. float32 mixed with Python literals stays float32."""

from typing import Any

import numpy as np

from rocal_py.builtins.declare import FLOATS, HALF_BITS, NUMBERS, with_host
from rocal_py.builtins.elementwise import elementwise
from rocal_py.builtins.value import Operand, Value, as_value, builder, constant, emitting, promote


@with_host(lambda *arguments: np.where(*arguments)[()])
def select(condition: Operand, if_true: Operand, if_false: Operand) -> Value:
    """`if_true if condition else if_false`, lane by lane and without a branch."""
    mask = as_value(condition).convert(np.bool_)
    first, second = (value.spread(mask.lanes) for value in promote(if_true, if_false))
    mask = promote(mask, first.convert(np.bool_))[0] if mask.lanes else mask
    return first.like(builder().select(mask.ir, first.ir, second.ir))


@with_host(lambda x, dtype: np.asanyarray(x).astype(dtype)[()])
def convert(x: Operand, dtype: np.dtype[Any]) -> Value:
    """As C converts: integers wrap; floats round towards zero and must fit (see `convert_sat`)."""
    return as_value(x).convert(dtype)


@elementwise(NUMBERS, np.fmin)
def min(x: Value, y: Value) -> Any:
    """The smaller; `y` if `x` is NaN. `y` must not be NaN."""
    return select(x < y, x, y)


@elementwise(NUMBERS, np.fmax)
def max(x: Value, y: Value) -> Any:
    """The larger; `y` if `x` is NaN. `y` must not be NaN."""
    return select(x > y, x, y)


@elementwise(NUMBERS)
def clamp(x: Value, low: Value, high: Value) -> Any:
    """`min(max(x, low), high)`. NaN becomes `low`, so the result is safe as an index."""
    return min(max(x, low), high)


def _abs_of_array(x: Any) -> Any:
    return np.abs(x).view(f"u{x.itemsize}") if x.dtype.kind == "i" else np.abs(x)


@elementwise(NUMBERS, _abs_of_array)
def abs(x: Value) -> Any:
    """The magnitude. As in OpenCL, that of an integer is unsigned, so that abs(int8(-128)) is 128."""
    if x.dtype.kind == "i":
        return x.intrinsic("abs", constant(False, np.bool_)).view(f"uint{x.bits}")
    return x.intrinsic("fabs") if x.dtype.kind == "f" else x


@elementwise(FLOATS, np.floor)
def floor(x: Value) -> Value:
    """The largest whole number not above `x`, as a float."""
    return x.intrinsic("floor")


@elementwise(FLOATS, np.rint)
def rint(x: Value) -> Value:
    """The nearest whole number, ties to even, as a float."""
    return x.intrinsic("rint")


@elementwise(FLOATS)
def mad(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c`, rounded once where the CPU can."""
    return a.intrinsic("fmuladd", b, c)


@elementwise(FLOATS)
def mix(x: Value, y: Value, amount: Value) -> Any:
    """`x + (y - x) * amount`."""
    return mad(y - x, amount, x)


def _dot_of_arrays(x: Any, y: Any) -> Any:
    if np.ndim(x) == np.ndim(y) == 1:
        return np.dot(x, y)
    return np.einsum("...i,...i->...", x, y) if np.ndim(x) and np.ndim(y) else np.multiply(x, y).sum(-1)


@with_host(_dot_of_arrays)
def dot(x: Operand, y: Operand) -> Value:
    """The sum of x * y over the lanes; for arrays, over the last axis."""
    terms = as_value(x * y)
    while terms.lanes and terms.lanes % 2 == 0:
        terms = terms.shuffle(range(terms.lanes // 2)) + terms.shuffle(range(terms.lanes // 2, terms.lanes))
    return sum((terms[lane] for lane in range(1, terms.lanes)), terms[0]) if terms.lanes else terms


@elementwise(FLOATS)
def to_half_bits(x: Value) -> Any:
    """The float16 nearest to float32(x), ties to even, as the uint16 that holds its bits."""
    x = x.convert(np.float32)
    if _cpu_converts_halves():
        return x.convert(np.float16).view(np.uint16)
    size = abs(x)
    bits = size.view(np.uint32)
    normal = (bits - ((127 - 15) << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    subnormal = (size + 0.5).view(np.uint32) & 0x7FF  # floats near 0.5 are one subnormal half apart
    half = select(size < 2.0**-14, subnormal, select(x != x, 0x7E00, min(normal, 0x7C00)))
    return (half | ((x.view(np.uint32) >> 16) & 0x8000)).convert(np.uint16)


@elementwise(HALF_BITS)
def from_half_bits(bits: Value) -> Any:
    """The float16 with these bits, as a float32."""
    if _cpu_converts_halves():
        return bits.view(np.float16).convert(np.float32)
    wide = bits.convert(np.uint32)
    size = wide & 0x7FFF
    normal = (size << 13) + select(size >= 0x7C00, (255 - 31) << 23, (127 - 15) << 23).convert(np.uint32)
    subnormal = (size.convert(np.float32) * 2.0**-24).view(np.uint32)
    return (select(size < 0x400, subnormal, normal) | ((wide & 0x8000) << 16)).view(np.float32)


def _cpu_converts_halves() -> bool:
    """Elsewhere LLVM would call a run-time library that Numba does not link."""
    triple, _, features = emitting.get()[0].codegen().magic_tuple()
    return "+f16c" in features or triple.startswith(("aarch64", "arm64"))
