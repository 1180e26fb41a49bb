"""Builds and uses the look-up tables with which the CPU skips over Huffman codes, several at a time."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import peek, top_bits

Record = Any
"""One element of a structured array, whose fields are attributes in a kernel."""

SHORT = 9
"""The longest code that one look-up in `short` finds."""
GROUP = 12
"""The bits that one look-up in `groups` takes. A group is the consecutive AC codes that lie in them."""
_ENDS_BLOCK = 256 << 7
"""Marks a group whose last code is an end-of-block, which counts as one coefficient."""
_LONG_CODE = 128 << 7
"""Stands for a code of over `GROUP` bits. It has more coefficients than a block, to force the slow path."""

TABLE = np.dtype(
    [
        # By the next SHORT bits: symbol << 8 | the bits of the code and its value; 0 for a longer code.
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
"""One Huffman table. In an array of these, slots 0 to 3 hold the DC tables, and 4 to 7 the AC tables."""


@inline
def read_tables(definitions: bytes, tables: Record) -> int:
    """Fills `tables` from the payloads of DHT segments.

    Returns:
        A mask with a bit for each slot that was filled, or 0 if any table is invalid or defined twice.
    """
    at = filled = 0
    while at < len(definitions):
        class_and_id = definitions[at]
        slot = (class_and_id >> 2) | (class_and_id & 3)
        if class_and_id & 0xEC or filled >> slot & 1 or at + 17 > len(definitions):
            return 0
        filled |= 1 << slot
        table = tables[slot]
        for index in range(1 << SHORT):
            table.short[index] = 0
        for index in range(256):
            table.codes[index] = 0
        code = symbol_count = 0
        for length in range(1, 17):
            count = table.counts[length] = definitions[at + length]
            code <<= 1
            table.bases[length] = code - symbol_count
            table.limits[length] = code + count
            if (
                code + count >= 1 << length
                or symbol_count + count > 240
                or at + 17 + symbol_count + count > len(definitions)
            ):
                return 0
            for _ in range(count):
                symbol = table.symbols[symbol_count] = definitions[at + 17 + symbol_count]
                if slot < 4 and symbol > 15:
                    return 0
                table.codes[symbol] = code << 5 | length
                if length <= SHORT:
                    for rest in range(1 << (SHORT - length)):
                        table.short[code << (SHORT - length) | rest] = symbol << 8 | length + (symbol & 15)
                code += 1
                symbol_count += 1
        if slot >= 4:
            _group_codes(table)
        at += 17 + symbol_count
    return filled


@inline
def _group_codes(table: Record) -> None:
    """Fills an AC table's `groups`, for each width from 0 to `GROUP` bits in turn.

    The entry for some bits is that of their first code, plus the entry for the bits left after that code and
    its value. Those are fewer, so their entry is known already.
    """
    groups = table.groups
    for width in range(GROUP + 1):
        at = 1 << width
        for length in range(1, width + 1):
            last = table.limits[length] - table.bases[length]
            for symbol_at in range(last - table.counts[length], last):
                run, size = table.symbols[symbol_at] >> 4, table.symbols[symbol_at] & 15
                ends_block = size == 0 and run != 15
                first = length + size + (_ENDS_BLOCK + (1 << 7) if ends_block else run + 1 << 7)
                rest_start = 0 if ends_block or length + size > width else 1 << (width - length - size)
                mask = rest_start - 1 if rest_start else 0
                for rest in range(1 << (width - length)):
                    groups[np.uint64(at + rest)] = first + groups[np.uint64(rest_start + (rest & mask))]
                at += 1 << (width - length)
        for index in range(at, 2 << width):
            groups[np.uint64(index)] = _LONG_CODE if width == GROUP else 0


@inline
def next_code(table: Record, ahead: int) -> int:
    """Decodes the code at the high end of `ahead`. Returns an entry as in `short`, or 0 if it is invalid."""
    entry: int = table.short[top_bits(ahead, SHORT)] + 0
    length = SHORT
    while entry == 0 and length < 16:
        length += 1
        code = top_bits(ahead, length)
        if code < table.limits[length]:
            symbol = table.symbols[code - table.bases[length]]
            entry = symbol << 8 | length + (symbol & 15)
    return entry


@inline
def skip_ac(table: Record, unstuffed: Bytes, bit: int, ahead: int) -> tuple[int, int]:
    """Skips a block's AC codes, which start at `bit`.

    `ahead` holds the bits from `bit` on. It is shifted out of an earlier load, so that no look-up has to wait
    for a load.

    Returns:
        The bit after the block, or -1 if the codes are damaged, and the `ahead` for that bit.
    """
    coefficients = 1
    while True:
        word = peek(unstuffed, bit)
        entry = table.groups[top_bits(ahead, GROUP) + (1 << GROUP)] + 0
        if coefficients + (entry >> 7) < 64:
            coefficients += entry >> 7
        elif coefficients + ((entry & ~_ENDS_BLOCK) >> 7) <= 64:
            break
        else:  # the code is long, or the group runs into the next block
            entry = next_code(table, ahead)
            run, size = entry >> 12, entry >> 8 & 15
            coefficients = coefficients + run + 1 if size or run == 15 else 64
            if entry == 0 or coefficients > 64:
                return -1, 0
            if coefficients == 64:
                break
        ahead = word << (entry & 63)
        bit += entry & 63
    return bit + (entry & 63), word << (entry & 63)
