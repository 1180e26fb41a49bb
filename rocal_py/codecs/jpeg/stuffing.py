"""In a scan, a zero follows every 0xFF that is data, so that it is not taken for a marker."""

from numpy import int32
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import RUN, copy_run

RST0, EOI = 0xD0, 0xD9


@inline
def unstuff(data: bytes, start: int, clean: Bytes, zeros: NDArray[int32]) -> tuple[int, int]:
    """Copies a scan without those zeros, up to and with the marker that ends it.

    Returns its size and how many restart markers it has, which the copy cannot tell from data. `zeros` gets
    the offset from `start` of each dropped byte, and then one that is past all.
    """
    at = start
    size = count = restarts = 0
    while at + 1 < len(data):
        if at + RUN < len(data):
            run = copy_run(data, at, clean, size)
            at += run
            size += run
            if run == RUN:
                continue
        byte, following = data[at], data[at + 1]
        clean[size] = byte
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
                clean[size] = EOI if following & 0xF8 == RST0 else following
                size += 1
                break
            else:
                restarts += 1
    zeros[count] = 2**31 - 1
    return size, restarts


@inline
def _ends_at(data: bytes, at: int) -> bool:
    """Some cameras write a restart marker after the last interval too."""
    return at + 1 < len(data) and data[at] == 0xFF and data[at + 1] == EOI


@inline
def stuff(clean: Bytes, size: int, out: Bytes, to: int) -> int:
    """Puts the zeros in, writing from `to` on. Returns where it stopped."""
    at = 0
    while at < size:
        run = copy_run(clean, at, out, to)
        if at + run >= size:
            return to + size - at
        at += run
        to += run
        if run < RUN:
            out[to + 1] = 0
            at += 1
            to += 2
    return to
