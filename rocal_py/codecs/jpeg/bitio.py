"""Built-ins with which the JPEG kernels read bits and bytes, many at a time.

Offsets need no alignment. The accesses are checked if `NUMBA_BOUNDSCHECK` is set.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, as_value, builder, call_function, constant
from rocal_py.builtins.vector import load, vstore

RUN = 64
"""The bytes that `copy_run` moves."""

_WORD = ir.IntType(64)


@llvm_builtin
def wide(number: Value | int) -> Value:
    """Returns a number as int64. Numba's `int` leaves it unsigned, and compiles a callee for each type."""
    return as_value(number).convert(np.int64)


@llvm_builtin
def byte_at(buffer: Memory, at: Value | int) -> Value:
    """Returns a byte as int64. Numba's own indexing gives an unsigned number, which mixes badly."""
    return load(1, buffer, at)[0].convert(np.int64)


@llvm_builtin
def load_word(buffer: Memory, at: Value | int) -> Value:
    """Returns the eight bytes from offset `at` on, as a big-endian int64."""
    return Value(builder().bswap(builder().bitcast(load(8, buffer, at).ir, _WORD)), np.int64)


@llvm_builtin
def peek(buffer: Memory, bit: Value | int) -> Any:
    """Returns the bits from a bit offset on, at the high end of an int64. At least 57 of them are valid."""
    bit = as_value(bit).convert(np.int64)
    return load_word(buffer, bit >> 3) << (bit & 7)


@llvm_builtin
def top_bits(word: Value, count: Value | int) -> Value:
    """Returns the highest `count` bits of an int64 as a number. `count` is from 1 to 64."""
    return (word.view(np.uint64) >> (-as_value(count).convert(np.uint64))).view(np.int64)


@llvm_builtin
def copy_run(source: Memory, at: Value, target: Memory, to: Value) -> Value:
    """Copies `RUN` bytes, and returns how many come before the first 0xFF: `RUN` if there is none."""
    run = load(RUN, source, at)
    vstore(run, target, to)
    found = Value(builder().bitcast((run == 0xFF).ir, _WORD), np.int64)
    return found.intrinsic("cttz", constant(False, np.bool_))


@llvm_builtin
def unlikely(condition: Value) -> Value:
    """Returns the condition, and tells the compiler that it is rarely true."""
    never = constant(False, np.bool_).ir
    return condition.like(call_function("llvm.expect.i1", never.type, condition.ir, never))
