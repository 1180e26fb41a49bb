"""Built-ins that look up a whole vector in a table of 256 bytes."""

import functools
from typing import Any

import numpy as np
from numba.core.registry import cpu_target

from rocal_py.builtins.common import select
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import gather
from rocal_py.builtins.value import Value, builder, call_function, llvm_type
from rocal_py.builtins.vector import load


@functools.cache
def cpu_permutes_bytes() -> bool:
    """Whether one instruction picks 64 bytes out of 128 (AVX-512 VBMI). If not, each byte takes a load."""
    return "+avx512vbmi" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@llvm_builtin
def map_bytes(table: Memory, words: Value) -> Value:
    """Returns `words`, 16 lanes of 32 bits, with each of its 64 bytes replaced by `table[byte]`."""
    indices = Value(builder().bitcast(words.ir, llvm_type(table.dtype, 64)), table.dtype)
    if cpu_permutes_bytes():
        found = select(indices < 128, _permute(table, 0, indices), _permute(table, 128, indices))
    else:
        found = gather(table, indices)
    return words.like(builder().bitcast(found.ir, words.ir.type))


@llvm_builtin
def look_up_bytes(table: Memory, indices: Value) -> Any:
    """Returns `table[index]` as int32, for 16 int32 lanes. The indices must be from 0 to 255."""
    return (
        map_bytes(table, indices) & 255 if cpu_permutes_bytes() else gather(table, indices).convert(np.int32)
    )


def _permute(table: Memory, start: int, indices: Value) -> Value:
    """Looks up the low seven bits of each index in the 128 table entries from `start` on."""
    low, high = load(64, table, start).ir, load(64, table, start + 64).ir
    return indices.like(call_function("llvm.x86.avx512.vpermi2var.qi.512", low.type, low, indices.ir, high))
