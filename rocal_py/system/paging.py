"""Maps shared files so that they can lie in huge pages, which Python's `mmap` leaves to chance.

Linux gives shared memory small pages, and each process faults on each. Huge ones make the first write
two to five times faster, and another process's first read about ten times.
"""

import ctypes
import functools
import mmap
import os
import sys
import weakref

import numpy as np
from numpy.typing import NDArray

HUGE_PAGE = 2**21

_MAP_FIXED = 0x10
_MADV_REMOVE, _MADV_COLLAPSE = 9, 25


def map_file(descriptor: int, offset: int, size: int, private: bool) -> memoryview:
    """Maps part of a file, with the same place in a huge page as it has in the file."""
    reserved = _mmap(None, size + HUGE_PAGE, 0, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, 0)
    address = reserved + (offset - reserved) % HUGE_PAGE
    memory = (ctypes.c_uint8 * size).from_address(address)
    weakref.finalize(memory, _libc().munmap, reserved, size + HUGE_PAGE).atexit = False
    flags = _MAP_FIXED | (mmap.MAP_PRIVATE if private else mmap.MAP_SHARED)
    _mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, offset)
    return memoryview(memory).cast("B")


def use_huge_pages(memory: NDArray[np.uint8]) -> None:
    """Asks for the huge pages that start within some mapped bytes. The last may reach past their end.

    Only Linux 6.1 and later gives any, and only if it has them free.
    """
    starts = memory[-memory.ctypes.data % HUGE_PAGE :: HUGE_PAGE]
    if len(starts) and sys.platform == "linux":
        starts.max()  # reading gives each the one small page that it must have
        _libc().madvise(starts.ctypes.data, len(starts) * HUGE_PAGE, _MADV_COLLAPSE)


def free_pages(memory: NDArray[np.uint8]) -> None:
    """Gives the system back the pages of some mapped bytes, in every process. Only Linux can."""
    if sys.platform == "linux":
        _libc().madvise(memory.ctypes.data, len(memory), _MADV_REMOVE)


def _mmap(*arguments: int | None) -> int:
    if (address := _libc().mmap(*arguments)) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(address)


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    span = ctypes.c_void_p, ctypes.c_size_t
    libc.mmap.argtypes = *span, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64
    libc.mmap.restype = ctypes.c_ssize_t
    libc.munmap.argtypes = span
    libc.madvise.argtypes = *span, ctypes.c_int
    return libc
