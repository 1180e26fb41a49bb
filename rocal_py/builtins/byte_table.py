"""Built-ins that look up a whole vector in a table of 256 bytes."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import select
from rocal_py.builtins.cpu import cpu_has, vector_bytes
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import gather
from rocal_py.builtins.value import Value, call_function, concatenate
from rocal_py.builtins.vector import load


def cpu_maps_bytes() -> bool:
    """Whether `map_bytes` works on whole registers. If not, each byte takes a load."""
    return cpu_has("avx2")


@llvm_builtin
def map_bytes(table: Memory, words: Value) -> Any:
    """Returns `words`, a vector of `vector_bytes()` bytes, with each byte replaced by `table[byte]`."""
    indices = words.reinterpret(np.uint8)
    if cpu_has("avx512vbmi"):
        found = select(indices < 128, _pick_of_128(table, 0, indices), _pick_of_128(table, 128, indices))
    elif cpu_has("avx2"):
        parts = (indices.shuffle(range(start, start + 32)) for start in range(0, vector_bytes(), 32))
        found = concatenate([_pick_by_nibbles(table, part, 16) for part in parts])
    else:
        found = gather(table, indices)
    return found.reinterpret(words.dtype)


@llvm_builtin
def look_up_bytes(table: Memory, indices: Value) -> Any:
    """Returns `table[index]` as int32, for 16 int32 lanes. The indices must be from 0 to 255."""
    if cpu_has("avx512vbmi"):
        return map_bytes(table, indices) & 255
    if cpu_has("avx2"):  # each half of a register looks all the indices up, in every other row
        narrow = indices.convert(np.uint8)
        found = _pick_by_nibbles(table, concatenate([narrow, narrow]), 32)
        even, odd = found.shuffle(range(16)), found.shuffle(range(16, 32))
        return select(_has_bit(narrow, 16), odd, even).convert(np.int32)
    return gather(table, indices).convert(np.int32)


def _pick_of_128(table: Memory, start: int, indices: Value) -> Value:
    """Looks up the low seven bits of each index in the 128 table entries from `start` on."""
    low, high = load(64, table, start).ir, load(64, table, start + 64).ir
    return indices.like(call_function("llvm.x86.avx512.vpermi2var.qi.512", low.type, low, indices.ir, high))


def _pick_by_nibbles(table: Memory, indices: Value, row_size: int) -> Any:
    """Looks 32 indices up in every row of the table by their low four bits, and picks a row by the others.

    One shuffle reaches 16 entries. So if `row_size` is 32, each half of the indices sees its half of the row.
    """

    def from_row(start: int, indices: Value) -> Value:  # an index from 128 up gives 0
        row = concatenate([load(row_size, table, start)] * (32 // row_size)).ir
        return indices.like(call_function("llvm.x86.avx2.pshuf.b", row.type, row, indices.ir))

    def from_rows(start: int, span: int) -> Any:
        if span == row_size:
            return from_row(start, indices) | from_row(start + 128, indices ^ 128)
        half = span // 2
        return select(_has_bit(indices, half), from_rows(start + half, half), from_rows(start, half))

    return from_rows(0, 128)


def _has_bit(indices: Value, bit: int) -> Value:
    """Tests a bit of each byte by moving it to the top, where a blend looks. x86 cannot shift lone bytes."""
    return (indices.reinterpret(np.uint16) * (128 // bit)).reinterpret(np.int8) < 0
