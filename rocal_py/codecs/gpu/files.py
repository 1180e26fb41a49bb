"""A batch's files in one buffer, which crosses the bus in one copy. Reading them needs Linux."""

import os
from collections.abc import Sequence
from errno import EINTR
from typing import Self

import numpy as np
import torch
from numba import types
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.index import most_index_bytes

Integers = NDArray[np.int64]

_PLACE = np.dtype([("start", np.int64), ("size", np.int64), ("checksum", np.int64), ("errno", np.int64)])
_KEY_STEP = 0x2545F4914F6CDD1D
_ALIGNMENT = 64
_FOLDER_FLAGS = os.O_PATH | os.O_CLOEXEC
_FILE_FLAGS = os.O_RDONLY | os.O_CLOEXEC | os.O_NONBLOCK  # or opening a pipe would wait for ever

_int, _long = types.int32, types.int64
_open = types.ExternalFunction("open", _int(_long, _int))
_openat = types.ExternalFunction("openat", _int(_int, _long, _int))
_lseek = types.ExternalFunction("lseek", _long(_int, _long, _int))
_pread = types.ExternalFunction("pread", _long(_int, _long, _long, _long))
_close = types.ExternalFunction("close", _int(_int))
_errno_location = types.ExternalFunction("__errno_location", _long())


def staging_buffer(size: int) -> torch.Tensor:
    """Pinned bytes. torch recycles them, but only once the copies that read them have run."""
    return torch.empty(size, dtype=torch.uint8, pin_memory=torch.cuda.is_available())


class Files:
    """Each file is followed by room for its seek index."""

    def __init__(self, buffer: torch.Tensor, places: NDArray[np.void]) -> None:
        self._buffer = buffer
        self.data: Bytes = buffer.numpy()
        self.places = places

    @classmethod
    def of(cls, contents: Sequence[bytes]) -> Self:
        """For bytes that are not files of their own."""
        places = np.zeros(len(contents), _PLACE)
        places["size"] = [len(content) for content in contents]
        size = _pack(places)
        files = cls(staging_buffer(size), places)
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

    def upload(self, device: torch.device | str) -> torch.Tensor:
        """Starts the copy on the current stream. Call it once `Catalog.describe` has added the indexes."""
        return self._buffer.to(device, non_blocking=True)


class FileReader:
    """Reads a data set's files without the GIL. Any thread may call it.

    Sample i is named by the bytes from `names[starts[i]]` to the next NUL, relative to `root` or absolute.
    """

    def __init__(self, root: str | os.PathLike[str], names: Bytes, starts: Integers) -> None:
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

    def read(self, samples: Integers) -> Files:
        """A file that cannot be read is empty, and raises when its `content` is asked for."""
        names = self._starts[samples] + self._names.ctypes.data
        places = np.zeros(len(samples), _PLACE)
        buffer = staging_buffer(self._usual_size * len(samples) * 5 // 4)
        done, size = _read_files(self._root, names, places, 0, buffer.numpy())
        while done < len(samples):
            larger = staging_buffer(max(size, 2 * len(buffer)))
            larger.numpy()[: len(buffer)] = buffer.numpy()
            buffer = larger
            done, size = _read_files(self._root, names, places, done, buffer.numpy())
        self._usual_size = size // max(len(samples), 1)
        return Files(buffer[:size], places)


@inline
def index_start(start: int, size: int) -> int:
    return start + _aligned(size)


@inline
def _end_of(start: int, size: int) -> int:
    return index_start(start, size) + _aligned(most_index_bytes(size))


@inline
def _aligned(size: int) -> int:
    return size + _ALIGNMENT - 1 & -_ALIGNMENT


@inline
def _checksum(data: Bytes, start: int, size: int) -> int:
    """Mixes each word with its position, as XXH3 does. It vectorises, so it adds little to reading."""
    data[start + size : index_start(start, size)] = 0
    words = data[start : index_start(start, size)].view(np.int64)
    total = key = 0
    for at in range(len(words)):
        key += _KEY_STEP
        mixed = words[at] ^ key
        total += (mixed & 0xFFFFFFFF) * (mixed >> 32 & 0xFFFFFFFF) + words[at]
    return total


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
        place["checksum"] = _checksum(data, place["start"], place["size"])


@kernel
def _read_files(
    root: Bytes, names: Integers, places: NDArray[np.void], first: int, data: Bytes
) -> tuple[int, int]:
    """Goes on until a file does not fit. Returns how many are done, and the bytes needed so far."""
    folder = _open(address_of(root), _FOLDER_FLAGS)
    folder_errno = _errno()
    done, end = first, places[first]["start"] if first else 0
    while done < len(places):
        place = places[done]
        start = place["start"] = end
        size = _read_file(folder, names[done], data[start:]) if folder >= 0 else -folder_errno
        end = _end_of(start, max(size, 0))
        if end > len(data):
            break
        place["size"], place["errno"] = max(size, 0), max(-size, 0)
        place["checksum"] = _checksum(data, start, place["size"])  # while it is in the cache
        done += 1
    if folder >= 0:
        _close(folder)
    return done, end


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
