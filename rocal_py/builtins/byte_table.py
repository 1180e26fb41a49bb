"""Looking up a vector in a table of 256 bytes."""

import numpy as np

from rocal_py.builtins.common import select
from rocal_py.builtins.declare import Memory, primitive
from rocal_py.builtins.gather import gather
from rocal_py.builtins.value import Value, builder, call_function, emitting, llvm_type
from rocal_py.builtins.vector import load


@primitive
def look_up_bytes(table: Memory, indices: Value) -> Value:
    """`table[index]` as int32, for each int32 lane. The indices must be from 0 to 255."""
    features = emitting.get()[0].codegen().magic_tuple()[2]
    if "+avx512vbmi," not in f"{features}," or indices.lanes != 16:
        found: Value = gather(table, indices)
        return found.convert(np.int32)
    # One instruction picks from 128 bytes. Only the lowest byte of each lane matters.
    picks = builder().bitcast(indices.ir, llvm_type(table.dtype, 64))
    halves = []
    for start in (0, 128):
        low, high = load(64, table, start).ir, load(64, table, start + 64).ir
        picked = call_function("llvm.x86.avx512.vpermi2var.qi.512", picks.type, low, picks, high)
        halves.append(indices.like(builder().bitcast(picked, indices.ir.type)))
    found = select(indices < 128, *halves)
    return found & 255
