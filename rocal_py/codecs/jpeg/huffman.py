"""Steps through a scan's Huffman codes, keeping the DC values and skipping all else."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.stuffing import RST0
from rocal_py.codecs.words import peek, top

Record = Any
"""One element of a structured array, whose fields are attributes in a kernel."""

SHORT = 9
GROUP = 12
MCU_BYTES = 10 * 64 * 4
"""No MCU is longer."""

_ENDS_BLOCK = 512 << 6
_UNKNOWN = 256 << 6

TABLE = np.dtype(
    [
        # By the next SHORT bits: symbol << 8 | its bits with those of its value; 0 for a longer code.
        ("short", np.uint16, 1 << SHORT),
        # By the next n <= GROUP bits, from 1 << n on: coefficients << 6 | bits, of all AC codes in them.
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

CURSOR = np.dtype(
    [
        ("mcu", np.int64),  # the next one to read
        ("bit", np.int64),  # just past the one before, so ahead of any restart marker
        ("end", np.int64),
        ("restart", np.int64),  # MCUs from marker to marker, or 0
        ("zeros", np.int64),  # stuffed bytes passed
        ("dc", np.int64, 3),
        ("last", np.int64, (10, 3)),  # each block of the MCU before: first bit, first AC bit, DC value
        ("dc_written", np.int64, 3),
    ]
)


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
                first = length + size + (_ENDS_BLOCK + (1 << 6) if ends else run + 1 << 6)
                left = 0 if ends or length + size > width else 1 << (width - length - size)
                mask = left - 1 if left else 0
                for rest in range(1 << (width - length)):
                    groups[np.uint64(at + rest)] = first + groups[np.uint64(left + (rest & mask))]
                at += 1 << (width - length)
        for index in range(at, 2 << width):
            groups[np.uint64(index)] = _UNKNOWN if width == GROUP else 0


@inline
def _next_code(table: Record, ahead: int) -> int:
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
def past_marker(clean: Bytes, bit: int, end: int, marker: int) -> int:
    """The bit after the marker that is due, or -1.

    Stray bytes may come first, but only after an encoder's padding: else they are data left over by damage.
    """
    padding = -bit & 7
    padded = padding == 0 or top(~peek(clean, bit), padding) == 0
    bit += padding
    while bit + 16 <= end:
        found = top(peek(clean, bit), 16)
        if found == 0xFF00 | marker:
            return bit + 16
        if not padded and found != 0xFFFF:
            break
        bit += 8
    return -1


@kernel
def advance(cursor: Record, target: int, clean: Bytes, tables: Record, blocks: bytes) -> bool:
    """Moves the cursor on to an MCU. False if the scan is damaged. `clean` has MCU_BYTES to spare."""
    bit = cursor.bit
    ahead = peek(clean, bit)  # made from the bits before each step, so a look-up never waits for a load
    for mcu in range(cursor.mcu, target):
        if cursor.restart and mcu and mcu % cursor.restart == 0:
            bit = past_marker(clean, bit, cursor.end, RST0 + (mcu // cursor.restart - 1 & 7))
            if bit < 0:
                return False
            ahead = peek(clean, bit)
            cursor.dc[0] = cursor.dc[1] = cursor.dc[2] = 0
        for block in range(len(blocks) // 3):
            component, dc_table, ac_table = blocks[3 * block], blocks[3 * block + 1], blocks[3 * block + 2]
            entry = _next_code(tables[dc_table], ahead)
            if entry == 0:
                return False
            word, used, size = peek(clean, bit), entry & 63, entry >> 8
            ones = (1 << size) - 1
            value = top(word, used) & ones
            cursor.dc[component] += value if value > ones >> 1 else value - ones
            cursor.last[block, 0] = bit
            ahead = word << used
            bit += used
            cursor.last[block, 1] = bit
            cursor.last[block, 2] = cursor.dc[component]

            table = tables[ac_table]
            groups = table.groups
            done = 1
            while True:
                word = peek(clean, bit)
                entry = groups[top(ahead, GROUP) + (1 << GROUP)]
                reached = done + (entry >> 6)
                if reached >= 64:
                    if reached & 511 <= 64:
                        ahead = word << (entry & 63)
                        bit += entry & 63
                        break
                    # The code is long, or the group runs into the next block: take one code alone.
                    entry = _next_code(table, ahead)
                    run, size = entry >> 12, entry >> 8 & 15
                    reached = done + run + 1 if size or run == 15 else 64
                    if entry == 0 or reached > 64:
                        return False
                    if reached == 64:
                        ahead = word << (entry & 63)
                        bit += entry & 63
                        break
                ahead = word << (entry & 63)
                bit += entry & 63
                done = reached
        if bit > cursor.end:
            return False
    cursor.mcu, cursor.bit = target, bit
    return True
