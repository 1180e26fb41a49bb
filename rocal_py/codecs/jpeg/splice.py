"""Cuts a rectangle of MCUs out of a JPEG, as a JPEG of its own, without decoding it.

Each row of the rectangle is a bit copy of the file. Only its first MCU is written anew, because a block's
DC value is coded as the difference from the block before, and that is now another one.
"""

import threading
from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes, Window
from rocal_py.codecs.jpeg.bitio import load_word, peek, store_word
from rocal_py.codecs.jpeg.huffman import TABLE, Record, read_tables
from rocal_py.codecs.jpeg.index import SEAL, Index, Offsets, fill, jump, seal_of
from rocal_py.codecs.jpeg.scan import CURSOR, MCU_BYTES, advance, rewind
from rocal_py.codecs.jpeg.stuffing import EOI, stuff, unstuff

_DC_SIZES = 12
_SPARE = 4 * MCU_BYTES
"""Past the end of each buffer. libjpeg-turbo, too, takes its fast path only while this much is left."""
_KEPT_BYTES = 2**24

SpliceBuffers = tuple[Record, Record, Bytes, Offsets, Bytes, Bytes]


class Workspace(threading.local):
    """Each thread's buffers, kept from file to file since fresh memory page-faults."""

    file_bytes = 0
    kept: SpliceBuffers

    def buffers(self, file_bytes: int) -> SpliceBuffers:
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
            self.file_bytes, self.kept = 2 * file_bytes, buffers
        return buffers


workspace = Workspace()


@inline
def cover(start: int, stop: int, reduction: int, mcu: int, size: int) -> tuple[int, int, int, int]:
    """Along one axis: the MCUs to decode, the reduced pixel where they start, and their size in the file."""
    margin = mcu > 8  # subsampled chroma is interpolated from its neighbours
    step, count = mcu // reduction, -(-size // mcu)
    first, last = (start - margin) // step, -(-(stop + margin) // step)
    first = 0 if first < 0 else first
    last = count if last > count else last
    if last - first < 2 <= count:  # libjpeg-turbo upsamples very narrow images another way
        first, last = (first - 1, last) if first else (0, 2)
    return first, last, first * step, (size if last == count else last * mcu) - first * mcu


@kernel
def splice(
    data: Any,
    header: tuple[Any, Any, Any, Any],
    shape: tuple[int, int, int, int],
    index: Index,
    cut: Window,
    buffers: SpliceBuffers,
) -> int:
    """Writes the MCUs in `cut` to the last buffer, and returns how much of it to decode; 0 on failure.

    An `index` that is not this file's is filled first, so an empty `cut` serves to build one.
    """
    preamble, definitions, scan, blocks = header
    start, restart, columns, rows = shape
    cursors, tables, clean, zeros, bits, out = buffers
    cursor = cursors[0]

    filled = read_tables(definitions, tables)
    for at in range(0, len(blocks), 3):
        if not filled >> blocks[at + 1] & filled >> blocks[at + 2] & 1:
            return 0
    size, restarts = unstuff(data, start, clean, zeros)
    if restarts != ((columns * rows - 1) // restart if restart else 0):
        return 0
    if size < 2 or clean[size - 2] != 0xFF or clean[size - 1] != EOI:
        return 0
    cursor.end, cursor.restart = 8 * size, restart
    if index[SEAL] == 0 or index[SEAL] != seal_of(index, data):
        rewind(cursor)
        if not fill(index, columns * rows, start, cursor, clean, zeros, tables, blocks):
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
                jump(cursor, first, index, start, zeros) and advance(cursor, first + 1, clean, tables, blocks)
            ):
                return 0
            written = _rewrite_mcu(cursor, clean, tables, blocks, bits, written)
            rest = cursor.last[len(blocks) // 3 - 1, 1]
            if not (jump(cursor, last, index, start, zeros) and advance(cursor, last, clean, tables, blocks)):
                return 0
            if written < 0 or written + cursor.bit - rest > 8 * (len(bits) - _SPARE):
                return 0
            written = _copy_bits(clean, rest, cursor.bit, bits, written)
            for component in range(3):
                cursor.dc_written[component] = cursor.dc[component]
            first = last
    _put(bits, written, -1)
    size = stuff(bits, written + 7 >> 3, out, size)
    out[size], out[size + 1] = 0xFF, EOI
    return size + _SPARE


@inline
def append(segment: bytes | Bytes, out: Bytes, size: int) -> int:
    for at in range(len(segment)):
        out[np.uint64(size + at)] = segment[at]
    return size + len(segment)


@inline
def _complete_dc_table(table: Record, slot: int, out: Bytes, at: int) -> int:
    """Writes a DHT segment with a code for every size of difference. Returns its end; 0 if codes run out.

    An optimised table lacks the sizes that its file never needed. New codes go last, so the old ones stay.
    """
    known = table.limits[16] - table.bases[16]
    end = at + 21 + known
    for position in range(known):
        out[at + 21 + position] = table.symbols[position]
    for size in range(_DC_SIZES):
        if table.codes[size] == 0:
            table.codes[size] = (table.limits[16] + end - at - 21 - known) << 5 | 16
            out[end] = size
            end += 1
    added = end - at - 21 - known
    out[at], out[at + 1], out[at + 2], out[at + 3] = 0xFF, 0xC4, end - at - 2 >> 8, end - at - 2
    out[at + 4] = slot
    for length in range(1, 17):
        out[at + 4 + length] = table.counts[length]
    out[at + 20] += added
    return end if table.limits[16] + added < 1 << 16 else 0


@inline
def _rewrite_mcu(
    cursor: Record, clean: Bytes, tables: Record, blocks: bytes, bits: Bytes, written: int
) -> int:
    """Writes the MCU just read, up to its last block's AC codes. -1 if a difference has no code."""
    for block in range(len(blocks) // 3):
        if block:
            written = _copy_bits(clean, cursor.last[block - 1, 1], cursor.last[block, 0], bits, written)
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
        _put(bits, written, (code >> 5 << size | value) << (64 - length))
        written += length
    return written


@inline
def _put(bits: Bytes, at: int, word: int) -> None:
    """Writes the highest 56 bits of a word, at least, from a bit offset on."""
    kept = at & 7
    mask = ~(-1 << (63 - kept) << 1)
    store_word(bits, at >> 3, load_word(bits, at >> 3) & ~mask | word >> kept & mask)


@inline
def _copy_bits(clean: Bytes, start: int, stop: int, bits: Bytes, at: int) -> int:
    _put(bits, at, peek(clean, start))
    for done in range(56 - (at & 7), stop - start, 56):
        store_word(bits, at + done >> 3, peek(clean, start + done))
    return at + stop - start
