"""Steps through a scan from MCU to MCU, keeping the DC values and skipping all else."""

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import peek, top
from rocal_py.codecs.jpeg.huffman import Record, next_code, skip_ac
from rocal_py.codecs.jpeg.stuffing import RST0

MCU_BYTES = 10 * 64 * 4
"""No MCU is longer."""

CURSOR = np.dtype(
    [
        ("mcu", np.int64),  # the next one to read
        ("bit", np.int64),  # just past the one before, so ahead of any restart marker
        ("end", np.int64),
        ("restart", np.int64),  # MCUs from marker to marker, or 0
        ("zeros", np.int64),  # stuffed bytes passed
        ("dc", np.int64, 3),
        ("last", np.int64, (10, 3)),  # each block of the MCU before: first bit, first AC bit, DC value
        ("dc_written", np.int64, 3),  # in the spliced JPEG
    ]
)


@inline
def rewind(cursor: Record) -> None:
    cursor.mcu = cursor.bit = cursor.zeros = 0
    for component in range(3):
        cursor.dc[component] = cursor.dc_written[component] = 0


@kernel
def advance(cursor: Record, target: int, clean: Bytes, tables: Record, blocks: bytes) -> bool:
    """Moves the cursor on to an MCU. False if the scan is damaged. `clean` has MCU_BYTES to spare."""
    bit = cursor.bit
    ahead = peek(clean, bit)
    for mcu in range(cursor.mcu, target):
        if cursor.restart and mcu and mcu % cursor.restart == 0:
            bit = past_marker(clean, bit, cursor.end, RST0 + (mcu // cursor.restart - 1 & 7))
            if bit < 0:
                return False
            ahead = peek(clean, bit)
            cursor.dc[0] = cursor.dc[1] = cursor.dc[2] = 0
        for block in range(len(blocks) // 3):
            component, dc_slot, ac_slot = blocks[3 * block], blocks[3 * block + 1], blocks[3 * block + 2]
            word, code = peek(clean, bit), next_code(tables[dc_slot], ahead)
            if code == 0:
                return False
            used, ones = code & 63, (1 << (code >> 8)) - 1
            value = top(word, used) & ones
            dc = cursor.dc[component] + (value if value > ones >> 1 else value - ones)
            cursor.dc[component] = dc
            cursor.last[block, 0], cursor.last[block, 1], cursor.last[block, 2] = bit, bit + used, dc
            bit, ahead = skip_ac(tables[ac_slot], clean, bit + used, word << used)
            if bit < 0:
                return False
        if bit > cursor.end:
            return False
    cursor.mcu, cursor.bit = target, bit
    return True


@inline
def past_marker(clean: Bytes, bit: int, end: int, marker: int) -> int:
    """The bit after the marker that is due, or -1.

    Zeros and fill bytes may come first, unless the data ends in zeros too. `tidy` judges all other cases.
    """
    bit += -bit & 7
    ends_in_zeros = top(peek(clean, max(bit - 16, 0)), 16) == 0
    while bit + 16 <= end:
        found = top(peek(clean, bit), 16)
        if found == 0xFF00 | marker:
            return bit + 16
        if found != 0xFFFF and (found >> 8 or ends_in_zeros):
            break
        bit += 8
    return -1
