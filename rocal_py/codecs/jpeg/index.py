"""Builds and reads the seek index, with which decoding can start in the middle of a JPEG's scan.

An index is an array of 64-bit words: a seal (a checksum), the span (MCUs from one entry to the next), and the
entries. An entry holds an MCU's bit offset in the file, and the three DC values that it starts from.
docs/decoding.md gives the exact layout.
"""

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import load_word
from rocal_py.codecs.jpeg.huffman import Record
from rocal_py.codecs.jpeg.scan import advance, past_marker
from rocal_py.codecs.jpeg.stuffing import EOI

Index = NDArray[np.int64]
Offsets = NDArray[np.int32]
"""Where a scan's stuffed zeros were, as `unstuff` lists them."""

SEAL, SPAN, ENTRIES = 0, 1, 2  # the numbers of an index's words
OFFSET_BITS = 31
DC_BITS = 11
MAX_FILE_BYTES = 1 << (OFFSET_BITS - 3)
_FILE_BYTES_PER_WORD = 160  # so an index takes 5% of its file's size
_DC_BIAS = 1 << (DC_BITS - 1)
_VERSION = 4


def blank_index(mcus: int, file_bytes: int) -> Index:
    """Returns an unsealed index with as many entries as 5% of the file's size allows, and one at least."""
    span = -(-mcus // max(file_bytes // _FILE_BYTES_PER_WORD - ENTRIES, 1))
    # Unlike NumPy's `zeros`, a bytearray does not give up the GIL for so small a job.
    index = np.frombuffer(bytearray(8 * (ENTRIES - (-mcus // span))), np.int64)
    index[SPAN] = span
    return index


@inline
def most_index_bytes(file_bytes: int) -> int:
    """Returns the most bytes that the index of a file of this size can take."""
    return 8 * max(file_bytes // _FILE_BYTES_PER_WORD, ENTRIES + 1)


@inline
def seal_of(index: Index, data: bytes) -> int:
    """Returns a checksum of an index and its file, never 0, to detect a stale or half-written index."""
    total = weighted = len(data) + (_VERSION << 32) + load_word(data, len(data) - 8)
    for at in range(0, len(data) - 7, 8):
        total += load_word(data, at)
        weighted += total
    for at in range(SPAN, len(index)):
        total += index[at]
        weighted += total
    return (total * 0x2545F4914F6CDD1D + weighted + (weighted >> 32)) or 1


@inline
def fill_index(
    index: Index,
    mcus: int,
    start: int,
    cursor: Record,
    unstuffed: Bytes,
    zeros: Offsets,
    tables: Record,
    blocks: bytes,
) -> bool:
    """Writes an index's entries. Returns False if the scan is damaged.

    It reads the whole scan, since damage often shows only in where the scan ends.

    Args:
        index: A blank index, whose span is set.
        mcus: The number of MCUs in the scan.
        start: Where in the file the scan's data starts.
        cursor: A `CURSOR` at the start of the scan.
        unstuffed: The scan without its stuffed zeros.
        zeros: Where those zeros were.
        tables: The Huffman `TABLE`s.
        blocks: See `McuLayout.blocks`.
    """
    for at in range(ENTRIES, len(index)):
        while zeros[cursor.zeros] - cursor.zeros <= cursor.bit >> 3:
            cursor.zeros += 1
        entry = cursor.bit + 8 * (start + cursor.zeros)
        for component in range(3):
            value = cursor.dc[component] + _DC_BIAS
            if value >> DC_BITS:
                return False
            entry |= value << (OFFSET_BITS + DC_BITS * component)
        index[at] = entry
        if not advance(cursor, min(cursor.mcu + index[SPAN], mcus), unstuffed, tables, blocks):
            return False
    return bool(past_marker(unstuffed, cursor.bit, cursor.end, EOI) == cursor.end)


@inline
def seek(cursor: Record, mcu: int, index: Index, start: int, zeros: Offsets) -> bool:
    """Moves the cursor to the last index entry at or before an MCU, unless it has got that far already.

    Returns False if that entry points behind the cursor or past the scan. `fill_index` explains the
    arguments.
    """
    number = min(mcu // index[SPAN], len(index) - ENTRIES - 1)
    if number * index[SPAN] <= cursor.mcu:
        return True
    entry = index[ENTRIES + number]
    offset = (entry & (1 << OFFSET_BITS) - 1) - 8 * start
    while zeros[cursor.zeros] < offset >> 3:
        cursor.zeros += 1
    bit = offset - 8 * cursor.zeros
    if not cursor.bit <= bit <= cursor.end:
        return False
    cursor.mcu = number * index[SPAN]
    cursor.bit = bit
    for component in range(3):
        cursor.dc[component] = (entry >> (OFFSET_BITS + DC_BITS * component) & 2 * _DC_BIAS - 1) - _DC_BIAS
    return True
