"""Reads a baseline JPEG's whole scan, to check it and to write its seek index. It decodes only DC values.

With no index, only the first cursor knows where to start. The others start at a guess, and read nonsense
until they chance on the start of an MCU, which takes a few hundred bytes. From there on they are right. So
each cursor lists the MCUs that it sees, and the lists are then joined: an MCU is real if it starts at the bit
where the real one before it ended.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import peek, wide
from rocal_py.codecs.jpeg.cursors import (
    CURSORS,
    END,
    SLOTS,
    STOPPED,
    STRETCH_BLOCKS,
    begin_stretch,
    choose_tables,
    interleaved,
)
from rocal_py.codecs.jpeg.huffman import BITS, build_groups, look_up, value_of
from rocal_py.codecs.jpeg.index import index_of, new_point
from rocal_py.codecs.jpeg.segments import mcu_blocks
from rocal_py.codecs.jpeg.stuffing import EOI, RST0, Scan, past_marker

_LISTED_MCUS = 4096
_OVERLAP_BITS = 8 * 1024
"""A cursor reads so far past the start of the next one, which by then has nearly always become right."""
_GROUPS_PAY_FROM_BITS = 8 * 4096
_IDLE = -1

_START, _END, _DC = 0, 1, 2  # a listed MCU: its first bit, the bit after it, and how it changes each DC value

SCAN_FIELDS = [
    ("block_ends", np.int32, CURSORS * SLOTS),  # of the stretch; 0 for a block that did not end properly
    ("stretch_start", np.int64, CURSORS),  # or _IDLE
    ("goal", np.int64, CURSORS),  # the bit that a cursor must reach
    ("next_restart", np.int64, CURSORS),
    ("listed", np.int64, CURSORS),
    ("mcus", np.int32, (CURSORS, _LISTED_MCUS, 5)),
]
"""The fields of the decoder's state that scanning uses."""


@inline
def _note_block_end(state: Record, cursor: int, place: int, value: int, bit: int) -> None:
    state.block_ends[np.uint64(cursor * SLOTS + place)] = bit


_skip_codes = interleaved(_note_block_end)


@inline
def write_index(state: Record, file: Bytes, scan: Scan, record: Record) -> bool:
    """Writes a file's seek index. Returns False if the scan is damaged, which often shows only at its end."""
    if scan.end >= _GROUPS_PAY_FROM_BITS:
        build_groups(state, file, record)
    choose_tables(state, record, scan.end >= _GROUPS_PAY_FROM_BITS)
    for coefficient in range(64 * SLOTS):  # all but a block's last go to the spare slot
        state.place_of[coefficient] = coefficient >> 6 if coefficient & 63 == 63 else 0

    index = index_of(record)
    total = record.mcu_columns * record.mcu_rows
    mcu = bit = dropped = points = restarts = luma = blue = red = 0
    next_restart = record.restart or total
    share = scan.end * (_LISTED_MCUS // 2) // total
    while True:
        first_mcu, first_bit = mcu, bit
        _list_mcus(state, scan, mcu_blocks(record), bit, restarts, min(share, (scan.end - bit) // CURSORS))
        for cursor in range(CURSORS):
            for listed in range(state.listed[cursor]):
                if state.mcus[cursor, listed, _START] != bit:
                    continue
                if mcu == 0:
                    index[0] = new_point(8 * wide(record.scan_start), (luma, blue, red))[0]
                    points = 1
                mcu += 1
                bit = wide(state.mcus[cursor, listed, _END])
                luma += state.mcus[cursor, listed, _DC]
                blue += state.mcus[cursor, listed, _DC + 1]
                red += state.mcus[cursor, listed, _DC + 2]
                if mcu == total or bit > scan.end:
                    return bool(past_marker(scan, bit, EOI) == scan.end)
                if mcu == points * record.span:
                    while scan.dropped[dropped] - dropped <= bit >> 3:
                        dropped += 1
                    index[points], fits = new_point(
                        bit + 8 * (record.scan_start + dropped), (luma, blue, red)
                    )
                    points += 1
                    if not fits:
                        return False
                if mcu == next_restart:
                    bit = past_marker(scan, bit, RST0 + (restarts & 7))
                    if bit != scan.restarts[restarts]:
                        return False
                    restarts += 1
                    next_restart += record.restart
                    luma = blue = red = 0
        if mcu == first_mcu:
            return False
        share = (bit - first_bit) * (_LISTED_MCUS // 2) // (mcu - first_mcu)


@inline
def _list_mcus(state: Record, scan: Scan, blocks: int, start: int, restart: int, share: int) -> None:
    """Has each cursor list the MCUs in its share of the bits from `start` on, until one list is full.

    `restart` is the number of the first restart marker after `start`.
    """
    mcus = STRETCH_BLOCKS // blocks
    for cursor in range(CURSORS):
        bit = state.stretch_start[cursor] = start + cursor * share
        while scan.restarts[restart] <= bit:
            restart += 1
        state.next_restart[cursor] = restart
        state.goal[cursor] = min(bit + share + _OVERLAP_BITS, scan.end)
        state.listed[cursor] = 0
        _begin(state, cursor, bit, mcus * blocks)
    behind = (1 << CURSORS) - 1  # a bit for each cursor that has not reached its goal
    while behind:
        _skip_codes(state, scan.data)
        for cursor in range(CURSORS):
            if state.coefficient[cursor] < STOPPED:
                continue
            bit = start  # a cursor with nothing left to do must still read something
            if state.stretch_start[cursor] != _IDLE:
                following = _finish_stretch(state, scan, cursor, mcus, blocks)
                if state.listed[cursor] + mcus > _LISTED_MCUS:
                    return
                behind &= ~(wide(following >= state.goal[cursor]) << cursor)
                bit = following if following < scan.end else start
                state.stretch_start[cursor] = following if following < scan.end else _IDLE
            _begin(state, cursor, bit, mcus * blocks)


@inline
def _begin(state: Record, cursor: int, bit: int, blocks: int) -> None:
    begin_stretch(state, cursor, bit, blocks)
    for slot in range(SLOTS):
        state.block_ends[np.uint64(cursor * SLOTS + slot)] = 0


@inline
def _finish_stretch(state: Record, scan: Scan, cursor: int, mcus: int, blocks: int) -> Any:
    """Lists the whole MCUs that a stopped cursor has read, and returns the bit at which it is to go on."""
    bit = state.stretch_start[cursor]
    slot = cursor * SLOTS + STRETCH_BLOCKS + 1 - mcus * blocks
    for _ in range(mcus):
        listed = state.mcus[np.uint64(cursor), np.uint64(state.listed[cursor])]
        listed[_START] = bit
        listed[_DC] = listed[_DC + 1] = listed[_DC + 2] = 0
        for block in range(blocks):
            end = wide(state.block_ends[np.uint64(slot + block)])
            if end == 0:
                return _past_break(state, scan, cursor)
            component = state.component_of[block]
            bits = peek(scan.data, bit)
            entry, length = look_up(state, wide(state.table_of[2 * component]) << BITS, bits)
            listed[_DC + component] += value_of(state, entry, length, bits)
            bit = end
        listed[_END] = bit
        state.listed[cursor] += 1
        slot += blocks
    return _past_restart(state, scan, cursor, bit)


@inline
def _past_break(state: Record, scan: Scan, cursor: int) -> Any:
    """Returns where a cursor goes on after codes that are no MCU: they are nonsense, a marker, or damage."""
    reached_end = state.coefficient[cursor] == END | STOPPED
    return _past_restart(state, scan, cursor, state.bit[cursor] + (0 if reached_end else 8))


@inline
def _past_restart(state: Record, scan: Scan, cursor: int, bit: int) -> Any:
    """Returns `bit`, or if that is past the start of the cursor's next restart marker, the bit after it."""
    after_marker = wide(scan.restarts[state.next_restart[cursor]])
    if bit <= after_marker - 16:
        return bit
    state.next_restart[cursor] += 1
    return after_marker
