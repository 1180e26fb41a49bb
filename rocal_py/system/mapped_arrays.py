"""Pickles a memory-mapped array as its place in its file, for another process on this machine to map."""

import bisect
import functools
import mmap
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class _MappedFile:
    """A file that is unpickled as a map of all of it."""

    path: bytes
    inode: int
    is_writable: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return _map_file, (self.path, self.inode, self.is_writable)


class _Region(NamedTuple):
    """A line of /proc/self/maps."""

    start: int
    permissions: bytes
    offset: int
    path: bytes


class MappedArrays:
    """Finds the files behind arrays, for one pickle.

    It asks Linux and not NumPy, whose `filename` outlasts a file that is deleted or replaced.
    """

    def __init__(self) -> None:
        self._files: dict[_MappedFile, _MappedFile] = {}
        """One object for each, so that a pickle maps it once."""

    def reduce(self, array: NDArray[Any]) -> tuple[Any, ...] | None:
        """Returns what `__reduce__` would, or None unless the array is a shared map of a file with a name."""
        owner: Any = array
        while isinstance(owner, np.ndarray | memoryview):
            owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
        if not (isinstance(owner, mmap.mmap) and array.size and self._regions):
            return None
        address = array.ctypes.data
        region = self._regions[bisect.bisect(self._regions, address, key=lambda region: region.start) - 1]
        if not (region.permissions.endswith(b"s") and os.path.isfile(region.path)):
            return None
        file = _MappedFile(region.path, os.stat(region.path).st_ino, b"w" in region.permissions)
        file = self._files.setdefault(file, file)
        offset = region.offset + address - region.start
        return _view, (type(array), array.shape, array.dtype, file, offset, array.strides)

    @functools.cached_property
    def _regions(self) -> list[_Region]:
        try:
            lines = Path("/proc/self/maps").read_bytes().splitlines()
        except OSError:
            return []
        return [
            _Region(int(span.partition(b"-")[0], 16), permissions, int(offset, 16), b"".join(path))
            for span, permissions, offset, _, _, *path in (line.split(maxsplit=5) for line in lines)
        ]


def _map_file(path: bytes, inode: int, is_writable: bool) -> mmap.mmap:
    with open(path, "r+b" if is_writable else "rb") as file:
        if os.fstat(file.fileno()).st_ino != inode:
            raise OSError(f"{os.fsdecode(path)} has been replaced since it was memory-mapped")
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_WRITE if is_writable else mmap.ACCESS_READ)


def _view(kind: type, *layout: Any) -> Any:
    return np.ndarray(*layout).view(kind)
