"""Removes and restores a scan's byte stuffing.

In a scan, a zero follows every 0xFF that is data, so that the 0xFF is not taken for the start of a marker.
"""

from numpy import int32
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import RUN, copy_run

RST0, EOI = 0xD0, 0xD9


@inline
def unstuff(data: bytes, start: int, unstuffed: Bytes, zeros: NDArray[int32]) -> tuple[int, int]:
    """Copies a scan without its stuffed zeros, up to and including the marker that ends it.

    Args:
        data: The file.
        start: Where the scan's data starts.
        unstuffed: Receives the copy.
        zeros: Receives the offset from `start` of each dropped zero, and then an offset beyond any file.

    Returns:
        The size of the copy, and the number of restart markers, which in the copy cannot be told from data.
    """
    at = start
    size = count = restarts = 0
    while at + 1 < len(data):
        if at + RUN < len(data):
            run = copy_run(data, at, unstuffed, size)
            at += run
            size += run
            if run == RUN:
                continue
        byte = data[at]
        following = data[at + 1]
        unstuffed[size] = byte
        at += 1
        size += 1
        if byte == 0xFF:
            if following == 0:
                zeros[count] = at - start
                count += 1
                at += 1
            elif following == 0xFF:  # fill, which only a marker may follow
                if at + 1 < len(data) and data[at + 1] == 0:
                    break
            elif following & 0xF8 != RST0 or _ends_at(data, at + 1):
                unstuffed[size] = EOI if following & 0xF8 == RST0 else following
                size += 1
                break
            else:
                restarts += 1
    zeros[count] = 2**31 - 1
    return size, restarts


@inline
def _ends_at(data: bytes, at: int) -> bool:
    """Whether the end marker is at `at`. Some cameras write a restart marker just before it."""
    return at + 1 < len(data) and data[at] == 0xFF and data[at + 1] == EOI


@inline
def stuff(unstuffed: Bytes, size: int, out: Bytes, to: int) -> int:
    """Copies `size` bytes to `out` from offset `to` on, with a zero after each 0xFF. Returns the end."""
    at = 0
    while at < size:
        run = copy_run(unstuffed, at, out, to)
        if at + run >= size:
            return to + size - at
        at += run
        to += run
        if run < RUN:
            out[to + 1] = 0
            at += 1
            to += 2
    return to
