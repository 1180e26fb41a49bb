"""Removes a scan's byte stuffing, and finds its markers.

In a scan, a zero follows every 0xFF that is data, so that the 0xFF is not taken for the start of a marker.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import RUN, byte_at, copy_run, peek, top_bits

RST0, EOI = 0xD0, 0xD9
BEYOND = 2**31 - 1
"""An offset past the end of any scan, in bytes or in bits."""


class Scan(NamedTuple):
    """A scan without its stuffed zeros and fill bytes, up to and including the marker that ends it."""

    data: Bytes
    """It has room to spare, which the cursors may read into."""
    end: int
    """In bits."""
    dropped: NDArray[np.int32]
    """Where each of those bytes was, from the start of the stuffed scan, and then `BEYOND`."""
    restarts: NDArray[np.int32]
    """The bit after each restart marker, and then `BEYOND`. In `data`, markers cannot be told from data."""
    restart_count: int


@inline
def unstuff(
    file: Bytes, start: int, data: Bytes, dropped: NDArray[np.int32], restarts: NDArray[np.int32]
) -> Scan:
    """Returns the scan that starts at an offset in a file. The other arguments are the result's memory."""
    at = start
    size = drop_count = restart_count = 0
    while at + 1 < len(file):
        if at + RUN < len(file):
            run = copy_run(file, at, data, size)
            if run == RUN:  # a branch of its own, so that the next load need not wait for this one
                at += RUN
                size += RUN
                continue
            at += run
            size += run
        byte = byte_at(file, at)
        following = byte_at(file, at + 1)
        data[size] = byte
        at += 1
        size += 1
        if byte != 0xFF:
            continue
        if following == 0:
            dropped[drop_count] = at - start
            drop_count += 1
            at += 1
        elif following == 0xFF:  # fill, which only a marker may follow
            if at + 1 < len(file) and byte_at(file, at + 1) == 0:
                break
            size -= 1
            dropped[drop_count] = at - 1 - start
            drop_count += 1
        elif following & 0xF8 != RST0 or _ends_at(file, at + 1):
            data[size] = EOI if following & 0xF8 == RST0 else following
            size += 1
            break
        else:
            restarts[restart_count] = 8 * (size + 1)
            restart_count += 1
    dropped[drop_count] = restarts[restart_count] = BEYOND
    return Scan(data, 8 * size, dropped, restarts, restart_count)


@inline
def _ends_at(file: Bytes, at: int) -> bool:
    """Whether the end marker is at `at`. Some cameras write a restart marker just before it."""
    return bool(at + 1 < len(file) and byte_at(file, at) == 0xFF and byte_at(file, at + 1) == EOI)


@inline
def past_marker(scan: Scan, bit: int, marker: int) -> int:
    """Returns the bit after the marker that is due at `bit`, or -1 if the marker is not there.

    Zeros may come before it, unless the data ends in zeros too. The module `tidy`
    judges all other cases.
    """
    bit += -bit & 7
    ends_in_zeros = top_bits(peek(scan.data, max(bit - 16, 0)), 16) == 0
    while bit + 16 <= scan.end:
        found = top_bits(peek(scan.data, bit), 16)
        if found == 0xFF00 | marker:
            return bit + 16
        if found >> 8 or ends_in_zeros:
            break
        bit += 8
    return -1
