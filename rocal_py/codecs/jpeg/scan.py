"""Moves through a sequential JPEG's scan from MCU to MCU. It tracks the DC values, and skips all else."""

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import peek, top_bits
from rocal_py.codecs.jpeg.huffman import Record, next_code, skip_ac
from rocal_py.codecs.jpeg.stuffing import RST0

MCU_BYTES = 10 * 64 * 4
"""No MCU is longer."""

CURSOR = np.dtype(
    [
        ("mcu", np.int64),  # the next one to read
        ("bit", np.int64),  # just past the MCU before, so a restart marker that is due is still to be read
        ("end", np.int64),  # of the scan, in bits
        ("restart", np.int64),  # MCUs from marker to marker, or 0
        ("zeros", np.int64),  # stuffed bytes passed
        ("dc", np.int64, 3),  # each component's latest DC value
        ("last", np.int64, (10, 3)),  # each block of the MCU before: first bit, first AC bit, DC value
        ("dc_written", np.int64, 3),  # the same as `dc`, for the spliced JPEG
    ]
)
"""A reader's place in a scan. Its bit offsets are in the copy that has no stuffed zeros."""


@inline
def rewind(cursor: Record) -> None:
    """Moves the cursor back to the start of the scan."""
    cursor.mcu = cursor.bit = cursor.zeros = 0
    for component in range(3):
        cursor.dc[component] = cursor.dc_written[component] = 0


@kernel
def advance(cursor: Record, target: int, unstuffed: Bytes, tables: Record, blocks: bytes) -> bool:
    """Moves the cursor forward to the start of MCU `target`. Returns False if the scan is damaged.

    Args:
        cursor: A `CURSOR`.
        target: The number of an MCU, in raster order.
        unstuffed: The scan without its stuffed zeros, with `MCU_BYTES` to spare after it.
        tables: The Huffman `TABLE`s.
        blocks: See `McuLayout.blocks`.
    """
    bit = cursor.bit
    ahead = peek(unstuffed, bit)
    for mcu in range(cursor.mcu, target):
        if cursor.restart and mcu and mcu % cursor.restart == 0:
            bit = past_marker(unstuffed, bit, cursor.end, RST0 + (mcu // cursor.restart - 1 & 7))
            if bit < 0:
                return False
            ahead = peek(unstuffed, bit)
            cursor.dc[0] = cursor.dc[1] = cursor.dc[2] = 0
        for block in range(len(blocks) // 3):
            component = blocks[3 * block]
            dc_slot = blocks[3 * block + 1]
            ac_slot = blocks[3 * block + 2]
            word = peek(unstuffed, bit)
            code = next_code(tables[dc_slot], ahead)
            if code == 0:
                return False
            used = code & 63
            ones = (1 << (code >> 8)) - 1
            value = top_bits(word, used) & ones
            dc = cursor.dc[component] + (value if value > ones >> 1 else value - ones)
            cursor.dc[component] = dc
            cursor.last[block, 0], cursor.last[block, 1], cursor.last[block, 2] = bit, bit + used, dc
            bit, ahead = skip_ac(tables[ac_slot], unstuffed, bit + used, word << used)
            if bit < 0:
                return False
        if bit > cursor.end:
            return False
    cursor.mcu = target
    cursor.bit = bit
    return True


@inline
def past_marker(unstuffed: Bytes, bit: int, end: int, marker: int) -> int:
    """Returns the bit after the marker that is due at `bit`, or -1 if the marker is not there.

    Fill bytes may come before it, and so may zeros, unless the data ends in zeros too. The module `tidy`
    judges all other cases.
    """
    bit += -bit & 7
    ends_in_zeros = top_bits(peek(unstuffed, max(bit - 16, 0)), 16) == 0
    while bit + 16 <= end:
        found = top_bits(peek(unstuffed, bit), 16)
        if found == 0xFF00 | marker:
            return bit + 16
        if found != 0xFFFF and (found >> 8 or ends_in_zeros):
            break
        bit += 8
    return -1
