"""Cuts a rectangle of MCUs out of a JPEG, as a JPEG of its own, without decoding it.

Each row of the rectangle is copied from the file bit for bit. Only its first MCU, and the first after each
restart marker, is written anew, because a block's DC value is coded as the difference from the block before,
and a different block now comes before it.
"""

import threading
from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes, Window
from rocal_py.codecs.jpeg.bitio import load_word, peek, store_word
from rocal_py.codecs.jpeg.huffman import TABLE, Record, read_tables
from rocal_py.codecs.jpeg.index import SEAL, Index, Offsets, fill_index, seal_of, seek
from rocal_py.codecs.jpeg.scan import CURSOR, MCU_BYTES, advance, rewind
from rocal_py.codecs.jpeg.stuffing import EOI, stuff, unstuff

_DC_SIZES = 12
_SPARE = 4 * MCU_BYTES
"""Spare bytes at a buffer's end. libjpeg-turbo, too, needs this many left to take its fast path."""
_KEPT_BYTES = 2**24
"""The largest file whose buffers a thread keeps."""

SpliceBuffers = tuple[Record, Record, Bytes, Offsets, Bytes, Bytes]
"""A cursor, the Huffman tables, the unstuffed scan, its zeros' offsets, the new scan, and the new JPEG."""


class Workspace(threading.local):
    """Each thread's buffers for `splice`. They are kept from file to file, since fresh memory page-faults."""

    file_bytes = 0
    kept: SpliceBuffers

    def buffers(self, file_bytes: int) -> SpliceBuffers:
        """Returns buffers that are large enough for a file of this size. The next call may reuse them."""
        if file_bytes <= self.file_bytes:
            return self.kept
        room = 2 * file_bytes + 2**17  # rewritten rows can outgrow a tiny file
        buffers = (
            np.zeros(1, CURSOR),
            np.zeros(8, TABLE),
            np.empty(room + _SPARE, np.uint8),
            np.empty(room // 2, np.int32),
            np.empty(room + _SPARE, np.uint8),
            np.empty(3 * room + 4 * _SPARE, np.uint8),
        )
        if file_bytes <= _KEPT_BYTES:
            self.file_bytes = 2 * file_bytes
            self.kept = buffers
        return buffers


workspace = Workspace()


@inline
def cover(start: int, stop: int, downscale: int, mcu: int, size: int) -> tuple[int, int, int, int]:
    """Returns the MCUs that a window needs, along one axis.

    Args:
        start: The window's first pixel, in the reduced image.
        stop: The pixel after its last.
        downscale: The factor by which decoding shrinks the image.
        mcu: The size of an MCU, in pixels before the downscale.
        size: The size of the image, likewise.

    Returns:
        The first MCU, the MCU after the last, the pixel of the reduced image at which they start, and their
            size in pixels before the downscale.
    """
    margin = mcu > 8  # subsampled chroma is interpolated from its neighbours
    reduced_mcu = mcu // downscale
    count = -(-size // mcu)
    first, last = (start - margin) // reduced_mcu, -(-(stop + margin) // reduced_mcu)
    first = 0 if first < 0 else first
    last = count if last > count else last
    if last - first < 2 <= count:  # libjpeg-turbo upsamples very narrow images another way
        first, last = (first - 1, last) if first else (0, 2)
    return first, last, first * reduced_mcu, (size if last == count else last * mcu) - first * mcu


@kernel
def splice(
    data: Any,
    header: tuple[Any, Any, Any, Any],
    shape: tuple[int, int, int, int],
    index: Index,
    cut: Window,
    buffers: SpliceBuffers,
) -> int:
    """Writes the MCUs in `cut` to the last of the buffers, as a JPEG.

    Args:
        data: The file.
        header: The new JPEG's segments before its scan, the payloads of the DHT segments, the scan's header,
            and `McuLayout.blocks`.
        shape: Where in the file the scan's data starts, the restart interval, and the columns and rows of
            MCUs.
        index: The file's seek index. If its seal is wrong it is filled first, so an empty `cut` serves to
            build an index.
        cut: The left, top, right and bottom, in MCUs.
        buffers: From `workspace.buffers`.

    Returns:
        How many bytes of that buffer to decode, or 0 if the file is damaged or cannot be spliced.
    """
    preamble, definitions, scan, blocks = header
    start, restart, columns, rows = shape
    cursors, tables, unstuffed, zeros, new_scan, out = buffers
    cursor = cursors[0]

    filled = read_tables(definitions, tables)
    for at in range(0, len(blocks), 3):
        has_both_tables = filled >> blocks[at + 1] & filled >> blocks[at + 2] & 1
        if not has_both_tables:
            return 0
    size, restarts = unstuff(data, start, unstuffed, zeros)
    if restarts != ((columns * rows - 1) // restart if restart else 0):
        return 0
    if size < 2 or unstuffed[size - 2] != 0xFF or unstuffed[size - 1] != EOI:
        return 0
    cursor.end = 8 * size
    cursor.restart = restart
    if index[SEAL] == 0 or index[SEAL] != seal_of(index, data):
        rewind(cursor)
        if not fill_index(index, columns * rows, start, cursor, unstuffed, zeros, tables, blocks):
            return 0
        index[SEAL] = seal_of(index, data)

    size = append(preamble, out, 0)
    for slot in range(4):
        if filled >> slot & 1 and size:
            size = _complete_dc_table(tables[slot], slot, out, size)
    if size == 0:
        return 0
    size = append(scan, out, size)

    rewind(cursor)
    written = 0
    left, upper, right, lower = cut
    for row in range(upper, lower):
        first, stop = row * columns + left, row * columns + right
        while first < stop:
            last = min(stop, (first // restart + 1) * restart) if restart else stop
            if not (
                seek(cursor, first, index, start, zeros)
                and advance(cursor, first + 1, unstuffed, tables, blocks)
            ):
                return 0
            written = _rewrite_mcu(cursor, unstuffed, tables, blocks, new_scan, written)
            rest = cursor.last[len(blocks) // 3 - 1, 1]
            if not (
                seek(cursor, last, index, start, zeros) and advance(cursor, last, unstuffed, tables, blocks)
            ):
                return 0
            if written < 0 or written + cursor.bit - rest > 8 * (len(new_scan) - _SPARE):
                return 0
            written = _copy_bits(unstuffed, rest, cursor.bit, new_scan, written)
            for component in range(3):
                cursor.dc_written[component] = cursor.dc[component]
            first = last
    _put_bits(new_scan, written, -1)  # a scan's last byte is padded with ones
    size = stuff(new_scan, written + 7 >> 3, out, size)
    out[size], out[size + 1] = 0xFF, EOI
    return size + _SPARE


@inline
def append(segment: bytes | Bytes, out: Bytes, size: int) -> int:
    """Copies bytes to `out` from offset `size` on, and returns the offset after them."""
    for at in range(len(segment)):
        out[np.uint64(size + at)] = segment[at]
    return size + len(segment)


@inline
def _complete_dc_table(table: Record, slot: int, out: Bytes, at: int) -> int:
    """Writes a DHT segment with a code for every size of DC difference. Returns its end; 0 if codes run out.

    An optimised table lacks the sizes that its file never needed. New codes go last, so the old ones stay
    valid.
    """
    symbol_count = table.limits[16] - table.bases[16]
    end = at + 21 + symbol_count
    for symbol_at in range(symbol_count):
        out[at + 21 + symbol_at] = table.symbols[symbol_at]
    for size in range(_DC_SIZES):
        if table.codes[size] == 0:
            table.codes[size] = (table.limits[16] + end - at - 21 - symbol_count) << 5 | 16
            out[end] = size
            end += 1
    added = end - at - 21 - symbol_count
    out[at], out[at + 1], out[at + 2], out[at + 3] = 0xFF, 0xC4, end - at - 2 >> 8, end - at - 2
    out[at + 4] = slot
    for length in range(1, 17):
        out[at + 4 + length] = table.counts[length]
    out[at + 20] += added
    return end if table.limits[16] + added < 1 << 16 else 0


@inline
def _rewrite_mcu(
    cursor: Record, unstuffed: Bytes, tables: Record, blocks: bytes, new_scan: Bytes, written: int
) -> int:
    """Writes the MCU just read with new DC differences, up to its last block's AC codes.

    Returns the bits written so far, or -1 if a difference is too large to have a code.
    """
    for block in range(len(blocks) // 3):
        if block:
            written = _copy_bits(
                unstuffed, cursor.last[block - 1, 1], cursor.last[block, 0], new_scan, written
            )
        component = blocks[3 * block]
        difference = cursor.last[block, 2] - cursor.dc_written[component]
        cursor.dc_written[component] = cursor.last[block, 2]
        size = 0
        while abs(difference) >> size:
            size += 1
        if size >= _DC_SIZES:
            return -1
        code = tables[blocks[3 * block + 1]].codes[size]
        value = difference if difference >= 0 else difference + (1 << size) - 1
        length = (code & 31) + size
        _put_bits(new_scan, written, (code >> 5 << size | value) << (64 - length))
        written += length
    return written


@inline
def _put_bits(new_scan: Bytes, at: int, word: int) -> None:
    """Writes a word from the bit offset `at` on. At least its highest 56 bits are written."""
    kept = at & 7
    mask = ~(-1 << (63 - kept) << 1)
    store_word(new_scan, at >> 3, load_word(new_scan, at >> 3) & ~mask | word >> kept & mask)


@inline
def _copy_bits(unstuffed: Bytes, start: int, stop: int, new_scan: Bytes, at: int) -> int:
    """Copies the bits from `start` to `stop` to the bit offset `at`, and returns the offset after them."""
    _put_bits(new_scan, at, peek(unstuffed, start))
    for done in range(56 - (at & 7), stop - start, 56):
        store_word(new_scan, at + done >> 3, peek(unstuffed, start + done))
    return at + stop - start
