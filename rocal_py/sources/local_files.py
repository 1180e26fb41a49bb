"""Reads many local files, or ranges of them, in one call that needs no GIL. That takes Linux.

It neither retries nor words errors. A file that fails here is for `storage` to read.
"""

import os
import sys
from collections.abc import Sequence
from errno import EFBIG, EINTR
from typing import NamedTuple, Self

import numpy as np
from numba import types
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs.image import Bytes
from rocal_py.limits import LARGE_FILE_BYTES

Integers = NDArray[np.int64]

FILE, START, SIZE, CHECKSUM = range(4)
"""The columns of `LocalFiles.ranges`. A request has the first three, with a name's address as its file."""
_WHOLE = -1
"""The size in a request for a whole file."""
_FIRST_ROOM = 2**16

if sys.platform == "linux":
    _FOLDER_FLAGS = os.O_PATH | os.O_CLOEXEC
    _FILE_FLAGS = os.O_RDONLY | os.O_CLOEXEC | os.O_NONBLOCK  # or opening a pipe would wait for ever

_int, _long = types.int32, types.int64
_open = types.ExternalFunction("open", _int(_long, _int))
_openat = types.ExternalFunction("openat", _int(_int, _long, _int))
_lseek = types.ExternalFunction("lseek", _long(_int, _long, _int))
_pread = types.ExternalFunction("pread", _long(_int, _long, _long, _long))
_close = types.ExternalFunction("close", _int(_int))
_errno_location = types.ExternalFunction("__errno_location", _long())


class LocalFiles(NamedTuple):
    """Where on this machine the bytes of some samples are."""

    root: str | os.PathLike[str]
    names: Bytes
    """The files' names, relative to `root` or absolute. Each ends with a NUL."""
    starts: Integers
    """The offset of each file's name."""
    ranges: Integers | None = None
    """For each sample: its file's number, and its bytes' start, size and `checksum`. By default, sample i is
    the whole of file i."""

    @classmethod
    def at(cls, paths: Sequence[str], ranges: Integers | None = None) -> Self:
        """Returns the files at these paths."""
        names = [os.fsencode(path) + b"\0" for path in paths]
        names = [name if name.count(0) == 1 else b"\0" for name in names]  # a NUL would name another file
        starts = np.cumsum([0, *map(len, names)])[:-1]
        return cls(os.curdir, np.frombuffer(b"".join(names), np.uint8), starts, ranges)

    @property
    def root_name(self) -> Bytes:
        """The argument for `open_folder`."""
        return np.frombuffer(os.fsencode(self.root) + b"\0", np.uint8)

    def requests(self, samples: Integers) -> Integers:
        """Returns a row for each sample, for `read_into`. They point into `names`."""
        if self.ranges is None:
            requests = np.full((len(samples), 3), (0, 0, _WHOLE))
            requests[:, FILE] = samples
        else:
            requests = np.ascontiguousarray(self.ranges[samples, :CHECKSUM])
        requests[:, FILE] = self.starts[requests[:, FILE]] + self.names.ctypes.data
        return requests

    def read(self, samples: Integers) -> list[bytes]:
        """Returns the samples' bytes, unchecked. They are empty if the read has failed."""
        if sys.platform != "linux" or not len(samples):
            return [b""] * len(samples)
        return [bytes(content.data) for content in _read_each(self.root_name, self.requests(samples))]


@kernel
def _read_each(root: Bytes, requests: Integers) -> list[Bytes]:
    room = np.empty(_FIRST_ROOM, np.uint8)
    contents = [room[:0]] * len(requests)
    folder = open_folder(root)
    for position, request in enumerate(requests):
        size = read_into(room, folder, request)
        if size > len(room):
            room = np.empty(2 * size, np.uint8)
            size = read_into(room, folder, request)
        if 0 < size <= len(room):
            contents[position] = room[:size].copy()
    close_folder(folder)
    return contents


@inline
def open_folder(name: Bytes) -> int:
    """Returns a folder's descriptor, or minus the error number."""
    folder: int = _open(address_of(name), _FOLDER_FLAGS)
    return folder if folder >= 0 else -_errno()


@inline
def close_folder(folder: int) -> None:
    """Closes what `open_folder` has returned."""
    if folder >= 0:
        _close(folder)


@inline
def read_into(room: Bytes, folder: int, request: Integers) -> int:
    """Returns the size of what is requested, or minus the error number. What does not fit is left unread."""
    if folder < 0:
        return folder
    file = _openat(folder, request[FILE], _FILE_FLAGS)
    if file < 0:
        return -_errno()
    target = address_of(room)
    size: int = _lseek(file, 0, os.SEEK_END) if request[SIZE] == _WHOLE else request[SIZE]
    if not 0 < size <= len(room) and _pread(file, target, 0, 0) < 0:  # a folder may claim any size
        size = -1
    if size > LARGE_FILE_BYTES:
        _close(file)
        return -EFBIG
    done = 0
    while done < size <= len(room):
        count = _pread(file, target + done, size - done, request[START] + done)
        if count > 0:
            done += count
        elif count == 0:
            size = done
        elif _errno() != EINTR:
            size = -1
    size = size if size >= 0 else -_errno()
    _close(file)
    return size


@inline
def _errno() -> int:
    return int(pointer(_errno_location(), np.int32)[0])
