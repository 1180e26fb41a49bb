"""Builds the look-up tables with which the CPU reads Huffman codes.

DC codes, AC codes and the ends of blocks all have entries of one form, so reading them takes no branch:

- `lengths`: the bits of the code and of the value that follows it; 0 if the table lacks the code.
- `steps` and `masks`: the number of the coefficient that is reached is `(previous + step) | mask`. The code
  that ends a block has a mask of 63.
- `offsets`: what to subtract from those bits to get the signed value.

A table is indexed by the next `BITS` bits, which hold a short code and its value's sign. The rare longer
codes have a second table. In a table of groups, an entry stands for all the AC codes that lie in those bits.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import byte_at, top_bits, unlikely, wide

BITS = 11
GROUP_STEPS = 10
"""A group of several codes covers no more coefficients than this."""
MAX_CODE_BITS = 28
"""With its value. A larger value than an 8-bit JPEG can have counts as no code."""

# The numbers of the tables. Number 0 has no codes.
SINGLE = 1  # 6 of them: DC and AC for each component
GROUPS = 7  # 3 of them
_TABLES = 10

_LONG_BITS = 17
_LONG_ENTRIES = (256 << _LONG_BITS - BITS) + 1  # of one table, at most
_ENTRIES = (_TABLES << BITS) + 6 * _LONG_ENTRIES

CODE_TABLES = [
    ("lengths", np.uint8, _ENTRIES),
    ("steps", np.uint8, _ENTRIES),
    ("masks", np.uint8, _ENTRIES),
    ("offsets", np.uint16, _ENTRIES),
    # By table: the first long code, as 17 bits, and the first and last entry of its second table.
    *((name, np.int64, _TABLES) for name in ("first_long_code", "first_long_entry", "last_long_entry")),
    ("table_of", np.int32, 6),  # the number for each of the record's `huffman`, which may share tables
    # For building groups: by the next n bits, from 1 << n on: mask << 16 | step << 8 | length.
    ("groups", np.int32, 2 << BITS),
]
"""The fields of the decoder's state that hold the tables."""


@inline
def build_tables(state: Record, file: Bytes, record: Record) -> None:
    """Fills the tables of single codes."""
    _clear(state, 0, 1 << BITS)
    state.first_long_code[0] = state.last_long_entry[0] = 0
    state.first_long_entry[0] = 1
    for slot in range(6):
        if slot >= 2 and record.huffman[slot] == record.huffman[slot - 2]:
            state.table_of[slot] = state.table_of[slot - 2]
        else:
            state.table_of[slot] = SINGLE + slot
            _build_table(state, file, wide(record.huffman[slot]), slot)


@inline
def build_groups(state: Record, file: Bytes, record: Record) -> None:
    """Fills the tables of groups, after `build_tables`."""
    for slot in range(1, 6, 2):
        single, groups = SINGLE + slot, groups_of(SINGLE + slot)
        if state.table_of[slot] == single:
            _build_groups(state, file, wide(record.huffman[slot]), groups)
            state.first_long_code[groups] = state.first_long_code[single]
            state.first_long_entry[groups] = state.first_long_entry[single]
            state.last_long_entry[groups] = state.last_long_entry[single]


@inline
def groups_of(table: Any) -> Any:
    """Returns the number of the table of groups that goes with a table of single AC codes."""
    return GROUPS + (table - SINGLE >> 1)


@inline
def look_up(state: Record, table: int, bits: int) -> tuple[int, int]:
    """Returns the entry of the code at the high end of `bits`, and its length, which is 0 for no code.

    `table` is the first entry of the table to look in.
    """
    entry = table + top_bits(bits, BITS)
    length = byte_at(state.lengths, entry)
    if unlikely(length == 0):
        number = np.uint64(table >> BITS)
        rank = max(top_bits(bits, _LONG_BITS) - state.first_long_code[number], -1)
        entry = min(state.first_long_entry[number] + rank, state.last_long_entry[number])
        length = byte_at(state.lengths, entry)
    return entry, length


@inline
def value_of(state: Record, entry: int, length: int, bits: int) -> Any:
    """Returns the value that follows the code at the high end of `bits`."""
    return np.int16(top_bits(bits, length) - wide(state.offsets[np.uint64(entry)]))


@inline
def _build_table(state: Record, file: Bytes, counts: int, slot: int) -> None:
    """Fills a table and its second table. `counts` is where the file lists its codes by length."""
    table = SINGLE + slot
    at = table << BITS
    symbol_at = counts + 16
    code = 0
    index_bits = BITS
    for length in range(1, 17):
        if length == BITS:
            _clear(state, at, table + 1 << BITS)
            at = (_TABLES << BITS) + slot * _LONG_ENTRIES + 1
            index_bits = _LONG_BITS
            state.first_long_code[table] = code << _LONG_BITS - length
            state.first_long_entry[table] = at
            state.lengths[at - 1] = 0
        for _ in range(byte_at(file, counts + length - 1)):
            total, step, mask = _meaning(byte_at(file, symbol_at), length, slot & 1)
            size = max(total - length, 0)
            half = 1 << index_bits - length - 1  # a value whose first bit is 0 is negative
            for entry in range(np.uint64(at), np.uint64(at + 2 * half)):
                state.lengths[entry], state.steps[entry], state.masks[entry] = total, step, mask
                state.offsets[entry] = (code << size) + ((1 << size) - 1) * (wide(entry) < at + half)
            at += 2 * half
            symbol_at += 1
            code += 1
        code <<= 1
    state.last_long_entry[table] = at
    state.lengths[at] = 0


@inline
def _build_groups(state: Record, file: Bytes, counts: int, table: int) -> None:
    """Fills a table of groups, by way of the tables for each smaller number of bits.

    The entry for some bits is that of their first code, plus the entry for the bits left after that code and
    its value. Those are fewer, so their entry is known already.
    """
    groups = state.groups
    groups[0] = 0
    for width in range(BITS + 1):
        at = 1 << width
        symbol_at = counts + 16
        for length in range(1, min(width + 1, BITS)):
            for _ in range(byte_at(file, counts + length - 1)):
                total, step, mask = _meaning(byte_at(file, symbol_at), length, 1)
                first = np.int32(mask << 16 | step << 8 | total if total else 0)
                has_rest = 0 < total <= width and not mask
                rests = 1 << width - total if has_rest else 1
                for _ in range((1 << width - length) // rests):  # once for each value
                    for rest in range(rests):
                        both = np.int32(first + groups[np.uint64(rests * has_rest + rest)])
                        fits = np.int32(both & 0xFF00) <= GROUP_STEPS << 8
                        groups[np.uint64(at + rest)] = both if fits else first
                    at += rests
                symbol_at += 1
        for entry in range(np.uint64(at), np.uint64(2 << width)):
            groups[entry] = 0
    for index in range(1 << BITS):
        to = np.uint64((table << BITS) + index)
        group = groups[(1 << BITS) + index]
        state.lengths[to], state.steps[to], state.masks[to] = group, group >> 8, group >> 16


@inline
def _meaning(symbol: int, length: int, is_ac: int) -> tuple[int, int, int]:
    """Returns the length, step and mask of a symbol whose code has `length` bits."""
    run, size = (symbol >> 4, symbol & 15) if is_ac else (0, symbol)
    if is_ac and size == 0 and run != 15:
        return length, 1, 63
    return (length + size) * (size <= MAX_CODE_BITS - 16), run + 1, 0


@inline
def _clear(state: Record, start: int, end: int) -> None:
    for entry in range(np.uint64(start), np.uint64(end)):
        state.lengths[entry] = 0
