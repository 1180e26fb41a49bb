"""Reads Huffman codes at four places of a scan at once, in one loop with no branch that depends on the data.

Each code can be looked up only once the code before is known, so one cursor leaves most of the CPU idle, and
four keep it busy. A cursor reads a stretch of up to `STRETCH_BLOCKS` blocks. Its `coefficient` counts through
them, 64 to a block, and tells which table is next. The loop ends once any cursor has stopped.
"""

from collections.abc import Callable

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import byte_at, peek, unlikely, wide
from rocal_py.codecs.jpeg.huffman import BITS, GROUP_STEPS, MAX_CODE_BITS, groups_of, look_up, value_of
from rocal_py.codecs.jpeg.segments import mcu_blocks

CURSORS = 4
STRETCH_BLOCKS = 24
SLOTS = STRETCH_BLOCKS + 2
"""A stretch's blocks are numbered so that the last is `STRETCH_BLOCKS`, with a spare one on either side."""
END = 64 * (STRETCH_BLOCKS + 1) - 1
"""The last coefficient of a stretch. The table that follows it has no codes."""
STOPPED = 2048
"""Is set in the `coefficient` of a cursor whose table lacks the next code."""
SPARE_BYTES = 64 * STRETCH_BLOCKS * MAX_CODE_BITS // 8 + 64
"""A cursor reads no more than this in one stretch."""

CURSOR_FIELDS = [
    ("bit", np.int64, CURSORS),
    ("coefficient", np.int64, CURSORS),  # the latest that was read
    ("table_after", np.uint16, 2 * STOPPED),  # by coefficient: the first entry of the next code's table
    ("place_of", np.uint16, 64 * SLOTS),  # by coefficient: where in a cursor's results it is noted
    ("component_of", np.uint8, 10),  # by block of an MCU
]
"""The fields of the decoder's state that all reading uses."""

Note = Callable[[Record, int, int, int, int], None]
"""Notes a code. It takes the state, the cursor, the coefficient's `place_of` and value, and the next bit."""


@inline
def choose_tables(state: Record, record: Record, in_groups: bool) -> None:
    """Fills `table_after` and `component_of`. With `in_groups`, AC codes are skipped several at a time."""
    blocks = mcu_blocks(record)
    luma_blocks = record.across[0] * record.down[0]
    for block in range(blocks):
        state.component_of[block] = (block >= luma_blocks) + (2 * block >= luma_blocks + blocks > 2)
    for coefficient in range(END, 2 * STOPPED):
        state.table_after[coefficient] = 0
    block = 0
    for slot in range(STRETCH_BLOCKS, 0, -1):
        block = (block or blocks) - 1
        component = state.component_of[block]
        single = state.table_of[2 * component + 1]
        early = groups_of(single) if in_groups else single  # no group may run into the next block
        for at in range(64):
            table = early if at < 64 - GROUP_STEPS else single
            if at < 63:
                state.table_after[np.uint64(64 * slot + at)] = table << BITS
        state.table_after[np.uint64(64 * slot - 1)] = state.table_of[2 * component] << BITS


@inline
def begin_stretch(state: Record, cursor: int, bit: int, blocks: int) -> None:
    """Sets a cursor to read so many blocks, which are whole MCUs, from a bit on."""
    state.bit[cursor] = bit
    state.coefficient[cursor] = END - 64 * blocks


def interleaved(note: Note) -> Callable[[Record, Bytes], None]:
    """Returns a function that moves all cursors on, and calls `note` for each code, until one has stopped."""

    @inline
    def read_code(state: Record, cursor: int, bits: int, bit: int, coefficient: int) -> tuple[int, int, int]:
        entry, length = look_up(state, wide(state.table_after[np.uint64(coefficient)]), bits)
        if unlikely(length == 0):
            return bits, bit, coefficient | STOPPED
        coefficient = (coefficient + byte_at(state.steps, entry)) | byte_at(state.masks, entry)
        place = wide(state.place_of[np.uint64(coefficient)])
        note(state, cursor, place, value_of(state, entry, length, bits), bit + length)
        return bits << length, bit + length, coefficient

    @inline
    def advance(state: Record, data: Bytes) -> None:
        # In variables of their own, they stay in registers.
        bits, coefficients = state.bit, state.coefficient
        bit0, bit1, bit2, bit3 = bits[0], bits[1], bits[2], bits[3]
        at0, at1, at2, at3 = coefficients[0], coefficients[1], coefficients[2], coefficients[3]
        while at0 | at1 | at2 | at3 < STOPPED:
            # One load has the bits of two codes. Taking turns keeps dependent instructions far apart.
            rest0, bit0, at0 = read_code(state, 0, peek(data, bit0), bit0, at0)
            rest1, bit1, at1 = read_code(state, 1, peek(data, bit1), bit1, at1)
            rest2, bit2, at2 = read_code(state, 2, peek(data, bit2), bit2, at2)
            rest3, bit3, at3 = read_code(state, 3, peek(data, bit3), bit3, at3)
            _, bit0, at0 = read_code(state, 0, rest0, bit0, at0)
            _, bit1, at1 = read_code(state, 1, rest1, bit1, at1)
            _, bit2, at2 = read_code(state, 2, rest2, bit2, at2)
            _, bit3, at3 = read_code(state, 3, rest3, bit3, at3)
        bits[0], bits[1], bits[2], bits[3] = bit0, bit1, bit2, bit3
        coefficients[0], coefficients[1], coefficients[2], coefficients[3] = at0, at1, at2, at3

    return advance
