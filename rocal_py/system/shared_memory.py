"""Memory that several processes map. It has no name, so it ends with them, and it is not in /dev/shm."""

import contextlib
import math
import os
import sys
import tempfile
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.system.forking import Lock
from rocal_py.system.paging import HUGE_PAGE, free_pages, map_file, use_huge_pages

if sys.platform != "win32":
    import fcntl

Bytes = NDArray[np.uint8]

_SMALLEST_BLOCK = 2**16


class SharedFile:
    """A sparse file in memory, which takes only the pages that are written.

    Args:
        descriptor: That of a file that another process has made. By default the file is new and empty.
    """

    def __init__(self, descriptor: int | None = None) -> None:
        self.descriptor = _new_file() if descriptor is None else descriptor
        self._threads = Lock()
        weakref.finalize(self, os.close, self.descriptor).atexit = False

    @property
    def size(self) -> int:
        """In bytes."""
        return os.fstat(self.descriptor).st_size

    def resize(self, size: int) -> None:
        """Makes the file this long."""
        os.ftruncate(self.descriptor, size)

    def map(self, offset: int = 0, size: int = 0, *, private: bool = False) -> memoryview:
        """Maps a part of the file, or all of it. Writes to a `private` map are not seen by others."""
        return map_file(self.descriptor, offset, size or self.size, private)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other threads and processes out. The system unlocks it if the holder dies."""
        with self._threads:
            fcntl.lockf(self.descriptor, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.lockf(self.descriptor, fcntl.LOCK_UN)


class Segment(NamedTuple):
    """A part of a `SharedHeap`'s file that is mapped as one."""

    offset: int
    size: int


class SharedHeap:
    """Allocates arrays in a shared file, and uses their memory again once they are gone. One thread uses it.

    Blocks have sizes that are powers of two, and lie in segments that double too. So there are few maps,
    however many batches a caller keeps.
    """

    def __init__(self, file: SharedFile) -> None:
        self._file = file
        self._maps: dict[Segment, Bytes] = {}
        self._block_counts: dict[int, int] = defaultdict(int)
        self._untouched: dict[int, list[tuple[Segment, int]]] = defaultdict(list)
        self._idle: dict[int, deque[tuple[Segment, int]]] = defaultdict(deque)
        """By size: the free blocks that have pages, the latest last."""

    def allocate(self, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        """Returns an uninitialised array."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        block_size = max(1 << (size - 1).bit_length(), _SMALLEST_BLOCK)
        idle = self._idle[block_size]
        is_new = not idle
        segment, start = block = (idle or self._untouched[block_size] or self._add_segment(block_size)).pop()
        root = np.frombuffer(self._maps[segment].data, np.uint8, size, start)
        if is_new and block_size >= HUGE_PAGE:
            use_huge_pages(root)
        weakref.finalize(root, idle.append, block).atexit = False
        return np.ndarray(shape, dtype, root)

    def locate(self, array: NDArray[Any]) -> tuple[Segment, int] | None:
        """Returns the segment that an array lies in and its offset there, or None if it is elsewhere."""
        address = array.ctypes.data
        for segment, memory in self._maps.items():
            if 0 <= (offset := address - memory.ctypes.data) < segment.size:
                return segment, offset
        return None

    def trim(self, kept_bytes: int) -> None:
        """Gives the system back the pages of free blocks, but for about so many bytes of each size."""
        for block_size, idle in self._idle.items():
            while (len(idle) - 1) * block_size >= kept_bytes:
                segment, start = block = idle.popleft()
                free_pages(self._maps[segment][start : start + block_size])
                self._untouched[block_size].append(block)

    def _add_segment(self, block_size: int) -> list[tuple[Segment, int]]:
        """Doubles the number of blocks of a size, and returns those that are untouched."""
        count = max(self._block_counts[block_size], 4)
        self._block_counts[block_size] += count
        segment = Segment(self._file.size + -self._file.size % HUGE_PAGE, count * block_size)
        self._file.resize(segment.offset + segment.size)
        self._maps[segment] = np.frombuffer(self._file.map(*segment), np.uint8)
        self._untouched[block_size] += [(segment, number * block_size) for number in range(count)]
        return self._untouched[block_size]


def _new_file() -> int:
    if sys.platform == "linux":
        return os.memfd_create("rocal_py")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
