"""Many files in one buffer, read and summed without the GIL. Reading them so needs Linux."""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from errno import EFBIG, EINTR
from typing import Any, Self

import numpy as np
from numba import types
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.index import most_index_bytes

Integers = NDArray[np.int64]

_PLACE = np.dtype([("start", np.int64), ("size", np.int64), ("checksum", np.int64), ("errno", np.int64)])
LARGE_FILE_BYTES = 2**25
"""A larger file is not read with others, since it must first be seen to be an image."""

_KEY_STEP = 0x2545F4914F6CDD1D
_ALIGNMENT = 64
_STATX_BASIC_STATS = 0x7FF
_STATX_WORDS = (4, 5, 12, 13, 14, 15)  # stx_ino, stx_size, stx_ctime and stx_mtime
if sys.platform == "linux":
    _HAS_STATX = hasattr(ctypes.CDLL(None), "statx")  # since glibc 2.28
    _FOLDER_FLAGS = os.O_PATH | os.O_CLOEXEC
    _FILE_FLAGS = os.O_RDONLY | os.O_CLOEXEC | os.O_NONBLOCK  # or opening a pipe would wait for ever

_int, _long = types.int32, types.int64
_open = types.ExternalFunction("open", _int(_long, _int))
_openat = types.ExternalFunction("openat", _int(_int, _long, _int))
_lseek = types.ExternalFunction("lseek", _long(_int, _long, _int))
_pread = types.ExternalFunction("pread", _long(_int, _long, _long, _long))
_statx = types.ExternalFunction("statx", _int(_int, _long, _int, _int, _long))
_close = types.ExternalFunction("close", _int(_int))
_errno_location = types.ExternalFunction("__errno_location", _long())


class Files:
    """Each file is followed by room for its seek index."""

    def __init__(self, buffer: Any, places: NDArray[np.void]) -> None:
        self._buffer = buffer
        self.data: Bytes = np.asarray(buffer)
        self.places = places

    @staticmethod
    def allocate(size: int) -> Any:
        return np.empty(size, np.uint8)

    @classmethod
    def of(cls, contents: Sequence[bytes], allocate: Callable[[int], Any] | None = None) -> Self:
        """For bytes that are not files of their own."""
        places = np.zeros(len(contents), _PLACE)
        places["size"] = [len(content) for content in contents]
        size = _pack(places)
        files = cls((allocate or cls.allocate)(size), places)
        view = files.data.data
        for start, content in zip(places["start"].tolist(), contents, strict=True):
            view[start : start + len(content)] = content
        _add_checksums(places, files.data)
        return files

    def __len__(self) -> int:
        return len(self.places)

    def content(self, position: int) -> bytes:
        """One file of the batch, to decode on the CPU. Raises the `OSError` that reading it met."""
        start, size, _, errno = self.places[position].item()
        if errno:
            raise OSError(errno, os.strerror(errno))
        return self.data[start : start + size].tobytes()


class FileReader:
    """Reads a data set's files without the GIL. Any thread may call it.

    Sample i is named by the bytes from `names[starts[i]]` to the next NUL, relative to `root` or absolute.
    """

    kind: Any = Files

    def __init__(
        self,
        root: str | os.PathLike[str],
        names: Bytes,
        starts: Integers,
        allocate: Callable[[int], Any] | None = None,
    ) -> None:
        self._allocate = allocate or self.kind.allocate
        if len(starts) and not (0 <= starts.min() <= starts.max() < len(names) and names[-1] == 0):
            raise ValueError("each name must start within `names` and end with a NUL")
        self._root = np.frombuffer(os.fsencode(root) + b"\0", np.uint8)
        self._names, self._starts = names, starts
        self._usual_size = 0

    @classmethod
    def of(cls, paths: Sequence[str | os.PathLike[str]]) -> Self:
        names = [os.fsencode(path) + b"\0" for path in paths]
        starts = np.cumsum([0, *map(len, names)])[:-1]
        return cls(os.getcwd(), np.frombuffer(bytearray().join(names), np.uint8), starts)

    def stamps(self, samples: Integers) -> Integers:
        """For each file, a number that changes whenever its content may have; 0 if it is out of reach."""
        if not _HAS_STATX:
            return np.zeros(len(samples), np.int64)
        return _stamp_files(self._root, self._starts[samples] + self._names.ctypes.data)

    def read(self, samples: Integers, progress: Integers | None = None) -> Any:
        """A file that cannot be read is empty, and raises when its `content` is asked for.

        Meanwhile, `progress[0]` is the position of the file that is being read.
        """
        done = np.zeros(1, np.int64) if progress is None else progress
        names = self._starts[samples] + self._names.ctypes.data
        places = np.zeros(len(samples), _PLACE)
        buffer = self._allocate(self._usual_size * len(samples) * 5 // 4)
        size = _read_files(self._root, names, places, done, np.asarray(buffer))
        while done[0] < len(samples):
            larger = self._allocate(max(size, 2 * len(buffer)))
            np.asarray(larger)[: len(buffer)] = np.asarray(buffer)
            buffer = larger
            size = _read_files(self._root, names, places, done, np.asarray(buffer))
        self._usual_size = size // max(len(samples), 1)
        return self.kind(buffer[:size], places)


@inline
def index_start(start: int, size: int) -> int:
    return start + _aligned(size)


@inline
def _end_of(start: int, size: int) -> int:
    return index_start(start, size) + _aligned(most_index_bytes(size))


@inline
def _aligned(size: int) -> int:
    return size + _ALIGNMENT - 1 & -_ALIGNMENT


@kernel
def checksum(content: bytes | Bytes) -> int:
    """Mixes each word with its position, as XXH3 does. It vectorises, so it adds little to reading."""
    whole = len(content) // 8
    words = pointer(address_of(np.frombuffer(content, np.uint8)), np.int64)
    total = key = last = 0
    for at in range(whole):
        key += _KEY_STEP
        total += _mixed(words[at], key)
    for at in range(8 * whole, len(content)):
        last = last << 8 | content[at]
    return total + _mixed(last, key + _KEY_STEP)


@inline
def _mixed(word: int, key: int) -> int:
    return ((word ^ key) & 0xFFFFFFFF) * ((word ^ key) >> 32 & 0xFFFFFFFF) + word


@inline
def _seal(data: Bytes, place: Any) -> int:
    """Clears what follows a file, and gives its checksum."""
    start, size = place["start"], place["size"]
    data[start + size : index_start(start, size)] = 0
    return checksum(data[start : start + size])


@inline
def _errno() -> int:
    return int(pointer(_errno_location(), np.int32)[0])


@kernel
def _pack(places: NDArray[np.void]) -> int:
    end = 0
    for place in places:
        place["start"] = end
        end = _end_of(end, place["size"])
    return end


@kernel
def _add_checksums(places: NDArray[np.void], data: Bytes) -> None:
    for place in places:
        place["checksum"] = _seal(data, place)


@kernel
def _read_files(
    root: Bytes, names: Integers, places: NDArray[np.void], progress: Integers, data: Bytes
) -> int:
    """Goes on until a file does not fit. Returns the bytes needed so far."""
    folder = _open(address_of(root), _FOLDER_FLAGS)
    folder_errno = _errno()
    done = progress[0]
    end = places[done]["start"] if done else 0
    while done < len(places):
        place = places[done]
        start = place["start"] = end
        size = _read_file(folder, names[done], data[start:]) if folder >= 0 else -folder_errno
        end = _end_of(start, max(size, 0))
        if end > len(data):
            break
        place["size"], place["errno"] = max(size, 0), max(-size, 0)
        place["checksum"] = _seal(data, place)  # while it is in the cache
        done = progress[0] = done + 1
    if folder >= 0:
        _close(folder)
    return int(end)


@kernel
def _stamp_files(root: Bytes, names: Integers) -> Integers:
    """Mixes each file's inode, size and times of change. Unlike `stat`, `statx` has one layout on any CPU."""
    stamps, status = np.zeros(len(names), np.int64), np.zeros(32, np.int64)
    folder = _open(address_of(root), _FOLDER_FLAGS)
    for position in range(len(names) if folder >= 0 else 0):
        if _statx(folder, names[position], 0, _STATX_BASIC_STATS, address_of(status)) == 0:
            for word in _STATX_WORDS:
                stamps[position] = stamps[position] * _KEY_STEP + status[word]
    if folder >= 0:
        _close(folder)
    return stamps


@inline
def _read_file(folder: int, name: int, room: Bytes) -> int:
    """The file's size, or minus the error number. One that does not fit is left unread."""
    file = _openat(folder, name, _FILE_FLAGS)
    if file < 0:
        return -_errno()
    target = address_of(room)
    size: int = _lseek(file, 0, os.SEEK_END)
    if not 0 < size <= len(room) and _pread(file, target, 0, 0) < 0:  # a folder may claim any size
        size = -1
    if size > LARGE_FILE_BYTES:
        _close(file)
        return -EFBIG
    done = 0
    while done < size <= len(room):
        count = _pread(file, target + done, size - done, done)
        if count > 0:
            done += count
        elif count == 0:
            size = done
        elif _errno() != EINTR:
            size = -1
    size = size if size >= 0 else -_errno()
    _close(file)
    return size
