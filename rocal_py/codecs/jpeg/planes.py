"""Decodes the MCUs around a window to planes of Y, Cb and Cr, with a cursor on each of four rows."""

from typing import Any, NamedTuple

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import byte_at, wide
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
from rocal_py.codecs.jpeg.idct import PLACES, clear_block, transform_block
from rocal_py.codecs.jpeg.index import dc_of, index_of, offset_of
from rocal_py.codecs.jpeg.segments import mcu_blocks
from rocal_py.codecs.jpeg.stuffing import Scan

PLANE_MARGIN = 64
"""Spare bytes before and after each plane, since rows are read in whole vectors."""

_MIN_RUN_SPANS = 4
_IDLE = -1

PLANE_FIELDS = [
    ("coefficients", np.int16, CURSORS * SLOTS * 64),
    ("quantization", np.int16, 3 * 64),
    # By component: where its plane starts, the plane's stride, and the side of a decoded block.
    *((name, np.int64, 3) for name in ("plane_start", "plane_stride", "block_side")),
    # By block of an MCU: where it goes for the cut's first MCU, and how far on for the next across and down.
    *((name, np.int64, 10) for name in ("block_start", "block_across", "block_down")),
    # By cursor. A run is the MCUs of one row of the cut, or of a part of it.
    ("mcu", np.int64, CURSORS),  # the first of the stretch, or _IDLE
    ("stretch_mcus", np.int64, CURSORS),
    ("run_start", np.int64, CURSORS),  # the MCUs before this only lead up to the run
    ("run_end", np.int64, CURSORS),
    ("run_row", np.int64, CURSORS),
    ("dc", np.int64, (CURSORS, 3)),
    ("dropped", np.int64),  # the bytes that were dropped before the latest run
]
"""The fields of the decoder's state that decoding to planes uses."""


class Cut(NamedTuple):
    """A rectangle of MCUs, with the ends excluded."""

    left: int
    top: int
    right: int
    bottom: int


@inline
def cover(start: Any, stop: Any, mcu_side: Any, mcus: Any, margin: Any) -> tuple[Any, Any]:
    """Along one axis, returns the first MCU that a window needs, and the one after the last.

    The `margin` is 1 where chroma is interpolated from its neighbours, and else 0.
    """
    return max(start - margin, 0) // mcu_side, min((stop + margin - 1) // mcu_side + 1, mcus)


@inline
def lay_out_planes(state: Record, record: Record, cut: Cut, luma_side: int, chroma_side: int) -> None:
    """Places the planes for a cut, and each block of an MCU in them."""
    start = PLANE_MARGIN
    block = 0
    for component in range(3):
        side = chroma_side if component else luma_side
        across, down = record.across[min(component, 1)], record.down[min(component, 1)]
        stride = (cut.right - cut.left) * across * side
        state.plane_start[component], state.plane_stride[component] = start, stride
        state.block_side[component] = side
        for y in range(down):
            for x in range(across):
                state.block_start[block] = start + (y * stride + x) * side
                state.block_across[block], state.block_down[block] = across * side, down * side * stride
                block += 1
        start += (cut.bottom - cut.top) * down * side * stride + PLANE_MARGIN


@inline
def _note_value(state: Record, cursor: int, place: int, value: int, bit: int) -> None:
    state.coefficients[np.uint64(cursor * SLOTS * 64 + place)] = value


_decode_codes = interleaved(_note_value)


@inline
def decode_planes(state: Record, file: Bytes, scan: Scan, record: Record, cut: Cut, planes: Bytes) -> bool:
    """Fills the planes of an indexed file. Returns False if the scan is damaged or the index is wrong."""
    _prepare(state, file, record)
    blocks = mcu_blocks(record)
    width = cut.right - cut.left
    unassigned = width * (cut.bottom - cut.top)
    row, column = cut.top, cut.left
    while True:
        busy = _IDLE
        for cursor in range(CURSORS):
            if state.mcu[cursor] != _IDLE and state.coefficient[cursor] >= STOPPED:
                if state.coefficient[cursor] != END | STOPPED:
                    return False
                _finish_stretch(state, record, cut, cursor, blocks, planes)
                if not _agrees_with_index(state, scan, record, cursor):
                    return False
                if state.mcu[cursor] == state.run_end[cursor]:
                    state.mcu[cursor] = _IDLE
            if state.mcu[cursor] == _IDLE and unassigned:
                # The last runs are shorter, so that the cursors finish together.
                wanted = max(unassigned // CURSORS, _MIN_RUN_SPANS * wide(record.span))
                count = _begin_run(state, scan, record, cursor, row, column, cut.right - column, wanted)
                unassigned -= count
                column += count
                if column == cut.right:
                    row, column = row + 1, cut.left
            if state.mcu[cursor] != _IDLE:
                busy = cursor
                if state.coefficient[cursor] >= STOPPED and not _begin(state, scan, record, cursor, blocks):
                    return False
        if busy == _IDLE:
            return True
        for cursor in range(CURSORS):
            if state.mcu[cursor] == _IDLE:  # it must still read something
                state.bit[cursor], state.coefficient[cursor] = state.bit[busy], state.coefficient[busy]
        _decode_codes(state, scan.data)


@inline
def _prepare(state: Record, file: Bytes, record: Record) -> None:
    choose_tables(state, record, False)
    for slot in range(SLOTS):
        for coefficient in range(64):
            state.place_of[64 * slot + coefficient] = 64 * slot + PLACES[coefficient]
    for component in range(3):
        for coefficient in range(64):
            step = byte_at(file, record.quantization[component] + coefficient)
            state.quantization[64 * component + PLACES[coefficient]] = step
    for coefficient in range(CURSORS * SLOTS * 64):
        state.coefficients[coefficient] = 0
    for cursor in range(CURSORS):
        state.mcu[cursor] = _IDLE
    state.dropped = 0


@inline
def _begin_run(
    state: Record, scan: Scan, record: Record, cursor: int, row: int, column: int, most: int, wanted: int
) -> Any:
    """Moves a cursor to the index's point before an MCU. Returns how many MCUs from there it will decode."""
    span = wide(record.span)
    first = row * record.mcu_columns + column
    count = min((first + wanted) // span * span - first, most)
    point = index_of(record)[first // span]
    offset = offset_of(point) - 8 * record.scan_start
    while scan.dropped[state.dropped] < offset >> 3:
        state.dropped += 1
    state.bit[cursor] = offset - 8 * state.dropped
    state.coefficient[cursor] = STOPPED
    state.mcu[cursor] = first // span * span
    state.run_start[cursor], state.run_end[cursor], state.run_row[cursor] = first, first + count, row
    for component in range(3):
        state.dc[cursor, component] = dc_of(point, component)
    return count


@inline
def _begin(state: Record, scan: Scan, record: Record, cursor: int, blocks: int) -> bool:
    """Begins a cursor's next stretch, past any restart marker. Returns False if it is outside the scan."""
    mcu, bit = state.mcu[cursor], state.bit[cursor]
    count = min(state.run_end[cursor] - mcu, STRETCH_BLOCKS // blocks)
    if record.restart:
        count = min(count, record.restart - mcu % record.restart)
        if mcu and mcu % record.restart == 0:
            bit = wide(scan.restarts[mcu // record.restart - 1])
            state.dc[cursor, 0] = state.dc[cursor, 1] = state.dc[cursor, 2] = 0
    state.stretch_mcus[cursor] = count
    begin_stretch(state, cursor, bit, count * blocks)
    return bool(0 <= bit < scan.end)


@inline
def _finish_stretch(state: Record, record: Record, cut: Cut, cursor: int, blocks: int, planes: Bytes) -> None:
    """Transforms the blocks that a cursor has read, if they are in the cut, and clears them."""
    count = state.stretch_mcus[cursor]
    at = 64 * (cursor * SLOTS + STRETCH_BLOCKS + 1 - count * blocks)
    row = state.run_row[cursor]
    row_start = row * record.mcu_columns + cut.left
    for mcu in range(state.mcu[cursor], state.mcu[cursor] + count):
        for block in range(blocks):
            component = state.component_of[block]
            dc = state.dc[np.uint64(cursor), component] + state.coefficients[np.uint64(at)]
            state.dc[np.uint64(cursor), component] = dc
            if mcu >= state.run_start[cursor]:
                offset = (row - cut.top) * state.block_down[block] + (mcu - row_start) * state.block_across[
                    block
                ]
                to = planes, state.block_start[block] + offset, state.plane_stride[component]
                steps = state.quantization, 64 * wide(component)
                side = state.block_side[component]
                if side == 8:
                    transform_block(8, (state.coefficients, at, dc), steps, to)
                elif side == 4:
                    transform_block(4, (state.coefficients, at, dc), steps, to)
                elif side == 2:
                    transform_block(2, (state.coefficients, at, dc), steps, to)
                else:
                    transform_block(1, (state.coefficients, at, dc), steps, to)
            clear_block(state.coefficients, at)
            at += 64
    state.mcu[cursor] += count


@inline
def _agrees_with_index(state: Record, scan: Scan, record: Record, cursor: int) -> bool:
    """Whether a cursor is within the scan and, if it has come to a point, has that point's DC values."""
    mcu = state.mcu[cursor]
    number = mcu // record.span
    agrees = state.bit[cursor] <= scan.end
    if number * record.span == mcu and number < record.points:
        for component in range(3):
            agrees &= state.dc[cursor, component] == dc_of(index_of(record)[number], component)
    return bool(agrees)
