"""Built-ins for fixed-point maths on 256-bit vectors of 16-bit integers. For emitters only.

Each is one instruction with AVX2, and plain vector code on any other CPU.
"""

import numpy as np
from numpy.typing import DTypeLike

from rocal_py.builtins.casts import convert_sat
from rocal_py.builtins.cpu import cpu_has
from rocal_py.builtins.value import Value, call_function, llvm_type

_PACKS = {"int16": "packssdw", "uint8": "packuswb"}


def dot_pairs(words: Value, first: int, second: int) -> Value:
    """Returns 8 int32 from 16 int16: `first` times each even lane, plus `second` times the lane after it."""
    if cpu_has("avx2"):
        weights = words.ir.type([first, second] * 8)
        result = llvm_type(np.dtype(np.int32), 8)
        return Value(call_function("llvm.x86.avx2.pmadd.wd", result, words.ir, weights), np.int32)
    even, odd = (words.shuffle(range(start, 16, 2)).convert(np.int32) for start in (0, 1))
    return even * first + odd * second


def multiply_rounded(words: Value, weight: int) -> Value:
    """Returns 16 int16 times a weight that has 15 bits of fraction, rounded half up."""
    if cpu_has("avx2"):
        weights = words.ir.type([weight] * 16)
        return words.like(call_function("llvm.x86.avx2.pmul.hr.sw", words.ir.type, words.ir, weights))
    return (words.convert(np.int32) * weight + 16384 >> 15).convert(np.int16)


def zip_halves(a: Value, b: Value) -> tuple[Value, Value]:
    """Interleaves two vectors, so that `pack_halves` of what the two results give is in order again."""
    lanes = a.lanes or 1
    quarter = lanes // 4
    low, high = (
        [
            start + half + lane + side
            for half in (0, 2 * quarter)
            for lane in range(quarter)
            for side in (0, lanes)
        ]
        for start in (0, quarter)
    )
    return a.shuffle(low, b), a.shuffle(high, b)


def pack_halves(a: Value, b: Value, dtype: DTypeLike) -> Value:
    """Narrows two int32 vectors to one of int16, or two of int16 to one of uint8, and clamps the values.

    The result has the low half of `a`, the low half of `b`, the high half of `a` and the high half of `b`.
    """
    narrow = np.dtype(dtype)
    lanes = a.lanes or 1
    if cpu_has("avx2"):
        name = f"llvm.x86.avx2.{_PACKS[narrow.name]}"
        return Value(call_function(name, llvm_type(narrow, 2 * lanes), a.ir, b.ir), narrow)
    half = lanes // 2
    order = [start + lane for start in (0, lanes, half, lanes + half) for lane in range(half)]
    packed: Value = convert_sat(a.shuffle(order, b), narrow)
    return packed
