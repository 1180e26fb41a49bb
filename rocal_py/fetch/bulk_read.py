"""Reads many files into one buffer, and checksums them, without the GIL. Reading them so needs Linux."""

import ctypes
import sys
import time
from collections.abc import Callable, Sequence
from errno import EBADMSG
from typing import Any, Self

import numpy as np
from numba import types
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of
from rocal_py.codecs import may_be_indexed
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.index import index_room
from rocal_py.codecs.record import IMAGE_RECORD, Records
from rocal_py.sources.checksum import MIXER, checksum
from rocal_py.sources.local_files import (
    CHECKSUM,
    FILE,
    SIZE,
    LocalFiles,
    close_folder,
    open_folder,
    read_into,
)

Integers = NDArray[np.int64]
AllocateBytes = Callable[[int], Any]
"""Returns that many bytes, as a NumPy array or as a tensor."""


_ALIGNMENT = 64
_STATX_BASIC_STATS = 0x7FF
_STATX_WORDS = (4, 5, 12, 13, 14, 15)  # stx_ino, stx_size, stx_ctime and stx_mtime
if sys.platform == "linux":
    _HAS_STATX = hasattr(ctypes.CDLL(None), "statx")  # since glibc 2.28
    _WALL_CLOCK, _THREAD_CLOCK = time.CLOCK_MONOTONIC, time.CLOCK_THREAD_CPUTIME_ID

_int, _long = types.int32, types.int64
_statx = types.ExternalFunction("statx", _int(_int, _long, _int, _int, _long))
_clock_gettime = types.ExternalFunction("clock_gettime", _int(_int, _long))


class Files:
    """The files of a batch, end to end in one buffer. Each is followed by room for its seek index."""

    def __init__(self, buffer: Any, records: Records, contents: Sequence[bytes] | None = None) -> None:
        self.buffer = buffer
        """What owns the bytes: a NumPy array, or a pinned tensor that the GPU can copy from."""
        self.data: Bytes = np.asarray(buffer)
        self.records = records
        """Where each file is. The rest of each record is blank."""
        records["address"] = addresses = records["start"] + self.data.ctypes.data
        records["index_address"] = addresses + _aligned(records["size"])
        self._contents = contents

    @classmethod
    def packed(cls, contents: Sequence[bytes], allocate: AllocateBytes) -> Self:
        """Returns files that were read one by one. Only those that may get an index go into the buffer."""
        records = np.zeros(len(contents), IMAGE_RECORD)
        packed = [content if may_be_indexed(content) else b"" for content in contents]
        if not any(packed):
            return cls(allocate(0), records, contents)
        records["size"] = [len(content) for content in packed]
        files = cls(allocate(_lay_out(records)), records, contents)
        view = files.data.data
        for start, content in zip(records["start"].tolist(), packed, strict=True):
            view[start : start + len(content)] = content
        _add_checksums(records, files.data)
        return files

    def content(self, position: int) -> bytes:
        """Returns one file's bytes."""
        if self._contents is not None:
            return self._contents[position]
        start, size = self.records.item(position)[:2]
        return bytes(self.data.data[start : start + size])  # NumPy's `tobytes` gives up the GIL


class BulkReader:
    """Reads a data set's local files, many in one call. Any thread may call it."""

    def __init__(self, files: LocalFiles) -> None:
        _, names, starts, _ = files
        if len(starts) and not (0 <= starts.min() <= starts.max() < len(names) and names[-1] == 0):
            raise ValueError("each name must start within `names` and end with a NUL")
        self._files = files
        self._root = files.root_name
        self._usual_size = 0

    def stamps(self, samples: Integers) -> Integers:
        """Returns a number for each file that changes whenever it may have; 0 if it is out of reach."""
        if (ranges := self._files.ranges) is not None:  # `read` gives exactly those bytes, or fails
            return np.asarray(ranges[samples, CHECKSUM] * MIXER + ranges[samples, SIZE])
        if not _HAS_STATX:
            return np.zeros(len(samples), np.int64)
        return _stamp_files(self._root, self._files.requests(samples))

    def read(self, samples: Integers, allocate: AllocateBytes, progress: Integers | None = None) -> Files:
        """Returns the samples' files. One that cannot be read, or has changed, has an `errno` in its record.

        Meanwhile, `progress[0]` is the position of the file that is being read. `progress[1]` gets the
        nanoseconds spent waiting for the files, which no wait for the GIL is part of.
        """
        done = np.zeros(2, np.int64) if progress is None else progress
        requests = self._files.requests(samples)
        records = np.zeros(len(samples), IMAGE_RECORD)
        buffer = allocate(self._usual_size * len(samples) * 5 // 4)
        size = _read_files(self._root, requests, records, done, np.asarray(buffer))
        while done[0] < len(samples):
            larger = allocate(max(size, 2 * len(buffer)))
            np.asarray(larger)[: len(buffer)] = np.asarray(buffer)
            buffer = larger
            size = _read_files(self._root, requests, records, done, np.asarray(buffer))
        # It falls slowly, since reads of small files may alternate with those of their large partners.
        self._usual_size = max(size // max(len(samples), 1), self._usual_size * 63 // 64)
        if (ranges := self._files.ranges) is not None:
            sizes, checksums = ranges[samples, SIZE : CHECKSUM + 1].T
            records["errno"][(records["size"] != sizes) | (records["checksum"] != checksums)] = EBADMSG
        return Files(buffer[:size], records)


@inline
def _end_of(start: int, size: int) -> int:
    """Returns where the room behind a file ends."""
    return int(start + _aligned(size) + _aligned(index_room(size)))


@inline
def _aligned(size: Any) -> Any:
    return size + _ALIGNMENT - 1 & -_ALIGNMENT


@inline
def _finish_record(data: Bytes, record: Any) -> None:
    """Sets the checksum of a file that has been read, and clears the gap before its index."""
    end = record["start"] + record["size"]
    data[end : record["start"] + _aligned(record["size"])] = 0
    record["checksum"] = checksum(data[record["start"] : end])


@inline
def _idle_nanoseconds() -> int:
    """Returns a clock that runs only while this thread does not."""
    times = np.zeros((2, 2), np.int64)
    _clock_gettime(_WALL_CLOCK, address_of(times))
    _clock_gettime(_THREAD_CLOCK, address_of(times) + 16)
    return int((times[0, 0] - times[1, 0]) * 10**9 + times[0, 1] - times[1, 1])


@kernel
def _lay_out(records: Records) -> int:
    """Sets where each file starts, and returns the bytes that all need."""
    end = 0
    for record in records:
        record["start"] = end
        end = _end_of(end, record["size"])
    return end


@kernel
def _add_checksums(records: Records, data: Bytes) -> None:
    for record in records:
        _finish_record(data, record)


@kernel
def _read_files(root: Bytes, requests: Integers, records: Records, progress: Integers, data: Bytes) -> int:
    """Reads files from `progress[0]` on, until one does not fit. Returns the bytes needed so far."""
    progress[1] -= _idle_nanoseconds()
    folder = open_folder(root)
    done = progress[0]
    end = records[done]["start"] if done else 0
    while done < len(records):
        record = records[done]
        start = record["start"] = end
        size = read_into(data[start:], folder, requests[done])
        end = _end_of(start, max(size, 0))
        if end > len(data):
            break
        record["size"] = max(size, 0)
        record["errno"] = max(-size, 0)
        _finish_record(data, record)  # while it is in the cache
        done = progress[0] = done + 1
    close_folder(folder)
    progress[1] += _idle_nanoseconds()
    return int(end)


@kernel
def _stamp_files(root: Bytes, requests: Integers) -> Integers:
    """Mixes each file's inode, size and times of change. Unlike `stat`, `statx` has one layout on any CPU."""
    stamps = np.zeros(len(requests), np.int64)
    status = np.zeros(32, np.int64)
    folder = open_folder(root)
    for position in range(len(requests) if folder >= 0 else 0):
        if _statx(folder, requests[position, FILE], 0, _STATX_BASIC_STATS, address_of(status)) == 0:
            for word in _STATX_WORDS:
                stamps[position] = stamps[position] * MIXER + status[word]
    close_folder(folder)
    return stamps
