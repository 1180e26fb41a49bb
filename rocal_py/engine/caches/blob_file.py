"""A hash table of blobs in one file, which many processes read and extend at once.

    header | table | record | record | ... | larger table | record | ...

The header locates the current table, whose slots hold half of a key and the offset of its record.
A record is a checksum, a size and the blob. The checksum is seeded with the other half of the key,
so whatever is torn, foreign or half written reads as absent. Readers therefore take no lock.

The file is read through a memory map but written with `pwrite`, has no holes and never shrinks.
A full disk is thus an `OSError`, where a write to the map would be a SIGBUS.
"""

import contextlib
import errno
import mmap
import os
import struct
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import xxhash

if sys.platform != "win32":
    import fcntl

Key = tuple[int, int]
"""Two 64-bit numbers. The first is well mixed."""
Claim = Callable[[int], bool]
"""Asked before the file grows by so many bytes."""

_MAGIC = b"rocal_py blobs 1"
_HEADER = struct.Struct("<16sQQ")  # magic, the table's offset, log2 of its slots
_PAIR = struct.Struct("<QQ")  # a slot (tag, offset), or the start of a record (checksum, size)
_FIRST_BITS = 7
_PROBES = 48
"""A key lies within so many slots of its home. The table doubles when one does not fit."""
_LOCK_SECONDS = 2.0


def _table_size(bits: int) -> int:
    return ((1 << bits) + _PROBES) * _PAIR.size


EMPTY_SIZE = _HEADER.size + _table_size(_FIRST_BITS)


class BlobFile:
    """Any thread may `get`. One thread at a time may `put`, inside `locked`."""

    def __init__(self, path: Path) -> None:
        """Makes the file if it is missing, and anew if it is not ours."""
        self.writable = True
        self._open(path)
        if self.writable and not self._prepare(path):
            self._open(path)
            self._prepare(path)
        if not self._is_sound():
            raise OSError(errno.EINVAL, "it is damaged and cannot be replaced", str(path))
        self._remap()
        self.size = len(self._map)
        """As last seen: other processes add to it."""

    def get(self, key: Key) -> bytearray | None:
        try:
            _, record = self._find(key[0])
            if not record:
                return None
            checksum, size = _PAIR.unpack_from(self._reaching(record + _PAIR.size), record)
            end = record + _PAIR.size + size
            blob = bytearray(self._reaching(end)[end - size : end])
        except OSError:
            return None
        return blob if xxhash.xxh3_64_intdigest(blob, key[1]) == checksum else None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out. Gives up on one that is suspended, with a `TimeoutError`."""
        deadline = time.monotonic() + _LOCK_SECONDS
        while not try_lock(self._descriptor):
            if time.monotonic() > deadline:
                raise TimeoutError(errno.ETIMEDOUT, "another process keeps it locked")
            time.sleep(0.0002)
        try:
            self.size = os.fstat(self._descriptor).st_size
            yield
        finally:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def put(self, key: Key, blob: bytes, claim: Claim) -> bool:
        """False if `claim` refused the space."""
        if self.get(key) is not None:
            return True
        while (slot := self._find(key[0])[0]) is None:
            if not self._double_table(claim):
                return False
        record = _PAIR.pack(xxhash.xxh3_64_intdigest(blob, key[1]), len(blob)) + blob
        if not claim(len(record)):
            return False
        self._write(_PAIR.pack(key[0], self._append(record)), slot)
        return True

    def _find(self, tag: int) -> tuple[int | None, int]:
        """The offsets of the slot that a tag has or would take, and of its record (0 for none)."""
        view, table, bits = self._table()
        home = table + (tag >> (64 - bits)) * _PAIR.size
        for slot in range(home, home + _PROBES * _PAIR.size, _PAIR.size):
            found, record = _PAIR.unpack_from(view, slot)
            if found == tag or not record:
                return slot, record
        return None, 0

    def _table(self) -> tuple[mmap.mmap, int, int]:
        _, table, bits = _HEADER.unpack_from(self._map)
        return self._reaching(table + _table_size(min(bits, 64))), table, bits

    def _double_table(self, claim: Claim) -> bool:
        view, table, bits = self._table()
        if not claim(_table_size(bits + 1)):
            return False
        old = np.frombuffer(view[table : table + _table_size(bits)], "<u8").reshape(-1, 2)
        old = old[(old[:, 1] > 0) & (old[:, 1] < self.size)]
        old = old[np.argsort(old[:, 0])]
        # In order of their homes, each slot goes to its home or just after the slot before it.
        homes, ranks = (old[:, 0] >> (63 - bits)).astype(np.int64), np.arange(len(old))
        places = np.maximum.accumulate(homes - ranks) + ranks
        in_reach = places < homes + _PROBES
        new = np.zeros((2 ** (bits + 1) + _PROBES, 2), "<u8")
        new[places[in_reach]] = old[in_reach]
        self._write(_HEADER.pack(_MAGIC, self._append(new.tobytes()), bits + 1), 0)
        return True

    def _reaching(self, end: int) -> mmap.mmap:
        """A map of at least `end` bytes."""
        view = self._map
        if end > len(view) and end > len(view := self._remap()):
            raise OSError(errno.EINVAL, "it is cut short")
        return view

    def _remap(self) -> mmap.mmap:
        # The old map closes when the last thread that reads it lets go.
        view = self._map = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        return view

    def _append(self, data: bytes) -> int:
        offset = self.size
        self._write(data, offset)
        self.size += len(data)
        return offset

    def _write(self, data: bytes, offset: int) -> None:
        if os.pwrite(self._descriptor, data, offset) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _open(self, path: Path) -> None:
        try:
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS) or not path.exists():
                raise
            self._descriptor = os.open(path, os.O_RDONLY)
            self.writable = False
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def _prepare(self, path: Path) -> bool:
        """Starts an empty file. Unlinks an unsound one, which leaves other processes' maps intact."""
        if self._is_sound():
            return True
        with self.locked():
            if self.size == 0:
                self._append(_HEADER.pack(_MAGIC, _HEADER.size, _FIRST_BITS).ljust(EMPTY_SIZE, b"\0"))
            if self._is_sound():
                return True
            if os.fstat(self._descriptor).st_nlink:  # or else another process has replaced it already
                path.unlink()
        return False

    def _is_sound(self) -> bool:
        header = os.pread(self._descriptor, _HEADER.size, 0)
        magic, table, bits = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
        end = os.fstat(self._descriptor).st_size
        return bool(
            magic == _MAGIC and _FIRST_BITS <= bits < 64 and _HEADER.size <= table <= end - _table_size(bits)
        )


def try_lock(descriptor: int) -> bool:
    """Takes a file's exclusive lock, unless that would mean waiting."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
