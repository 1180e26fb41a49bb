"""Look-up tables for stepping over Huffman codes, several at a time."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import peek, top

Record = Any
"""One element of a structured array, whose fields are attributes in a kernel."""

SHORT = 9
GROUP = 12
_ENDS_BLOCK = 256 << 7
"""Marks a group whose last code is an end-of-block, which counts as one coefficient."""
_LONG_CODE = 128 << 7
"""A group that fits no block."""

TABLE = np.dtype(
    [
        # By the next SHORT bits: symbol << 8 | its bits with those of its value; 0 for a longer code.
        ("short", np.uint16, 1 << SHORT),
        # By the next n <= GROUP bits, from 1 << n on: coefficients << 7 | bits, of all AC codes in them.
        ("groups", np.uint16, 2 << GROUP),
        # By length: how many codes there are, the first code past them, and code - position in `symbols`.
        ("counts", np.uint8, 24),
        ("limits", np.int32, 17),
        ("bases", np.int32, 17),
        ("symbols", np.uint8, 256),
        # By symbol: code << 5 | length; 0 if it has none.
        ("codes", np.int32, 256),
    ],
    align=True,
)
"""Slots 0 to 3 of an array of these hold the DC tables, and 4 to 7 the AC tables."""


@inline
def read_tables(definitions: bytes, tables: Record) -> int:
    """Fills `tables` from the payloads of DHT segments. Returns a mask of their slots, or 0 if one is bad."""
    at = filled = 0
    while at < len(definitions):
        name = definitions[at]
        slot = (name >> 2) | (name & 3)
        if name & 0xEC or filled >> slot & 1 or at + 17 > len(definitions):
            return 0
        filled |= 1 << slot
        table = tables[slot]
        for index in range(1 << SHORT):
            table.short[index] = 0
        for index in range(256):
            table.codes[index] = 0
        code = known = 0
        for length in range(1, 17):
            count = table.counts[length] = definitions[at + length]
            code <<= 1
            table.bases[length] = code - known
            table.limits[length] = code + count
            if (
                code + count >= 1 << length
                or known + count > 240
                or at + 17 + known + count > len(definitions)
            ):
                return 0
            for _ in range(count):
                symbol = table.symbols[known] = definitions[at + 17 + known]
                if slot < 4 and symbol > 15:
                    return 0
                table.codes[symbol] = code << 5 | length
                if length <= SHORT:
                    for rest in range(1 << (SHORT - length)):
                        table.short[code << (SHORT - length) | rest] = symbol << 8 | length + (symbol & 15)
                code += 1
                known += 1
        if slot >= 4:
            _group_codes(table)
        at += 17 + known
    return filled


@inline
def _group_codes(table: Record) -> None:
    """What n bits hold is their first code, and then what the bits that it leaves hold."""
    groups = table.groups
    for width in range(GROUP + 1):
        at = 1 << width
        for length in range(1, width + 1):
            last = table.limits[length] - table.bases[length]
            for position in range(last - table.counts[length], last):
                run, size = table.symbols[position] >> 4, table.symbols[position] & 15
                ends = size == 0 and run != 15
                first = length + size + (_ENDS_BLOCK + (1 << 7) if ends else run + 1 << 7)
                left = 0 if ends or length + size > width else 1 << (width - length - size)
                mask = left - 1 if left else 0
                for rest in range(1 << (width - length)):
                    groups[np.uint64(at + rest)] = first + groups[np.uint64(left + (rest & mask))]
                at += 1 << (width - length)
        for index in range(at, 2 << width):
            groups[np.uint64(index)] = _LONG_CODE if width == GROUP else 0


@inline
def next_code(table: Record, ahead: int) -> int:
    """An entry like those of `short`; 0 for bits that are no code."""
    entry: int = table.short[top(ahead, SHORT)] + 0
    length = SHORT
    while entry == 0 and length < 16:
        length += 1
        code = top(ahead, length)
        if code < table.limits[length]:
            symbol = table.symbols[code - table.bases[length]]
            entry = symbol << 8 | length + (symbol & 15)
    return entry


@inline
def skip_ac(table: Record, clean: Bytes, bit: int, ahead: int) -> tuple[int, int]:
    """Steps over a block's AC codes, to bit -1 if they are damaged.

    `ahead`, the bits from `bit` on, is shifted out of an earlier load, so that no look-up waits for one.
    """
    done = 1
    while True:
        word = peek(clean, bit)
        entry = table.groups[top(ahead, GROUP) + (1 << GROUP)] + 0
        if done + (entry >> 7) < 64:
            done += entry >> 7
        elif done + ((entry & ~_ENDS_BLOCK) >> 7) <= 64:
            break
        else:  # the code is long, or the group runs into the next block
            entry = next_code(table, ahead)
            run, size = entry >> 12, entry >> 8 & 15
            done = done + run + 1 if size or run == 15 else 64
            if entry == 0 or done > 64:
                return -1, 0
            if done == 64:
                break
        ahead = word << (entry & 63)
        bit += entry & 63
    return bit + (entry & 63), word << (entry & 63)
