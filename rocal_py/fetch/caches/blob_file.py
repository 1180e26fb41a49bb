"""A hash table of byte strings (blobs) in one file, which many processes read and extend at once.

    header | table | record | record | ... | larger table | record | ...

The header locates the current table, whose slots hold half of a key and the offset of its record.
A record is a checksum, a size and the blob. The checksum includes the other half of the key,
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
from numba import types
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, array_at, copy_bytes, pointer
from rocal_py.codecs.image import Bytes
from rocal_py.sources.checksum import MIXER, checksum

if sys.platform != "win32":
    import fcntl

BLOB = np.dtype([(name, np.int64) for name in ("tag", "rest", "address", "size")])
"""A blob in memory, and its key: two numbers, of which the `tag` is well mixed."""
Claim = Callable[[int], bool]
"""Asked before the file grows by so many bytes."""

_MAGIC = b"rocal_py blobs 2"
_HEADER = struct.Struct("<16sQQ")  # magic, the table's offset, log2 of its slots
_PAIR_BYTES = 16  # a slot (tag, offset), or the start of a record (checksum, size)
_FIRST_BITS = 7
_PROBES = 48
"""A key lies within so many slots of its home. The table doubles when one does not fit."""
_LOCK_SECONDS = 2.0
_pwrite = types.ExternalFunction("pwrite", types.int64(types.int32, types.int64, types.int64, types.int64))

ABSENT = -1
BEYOND_MAP = -2
"""What was looked for lies past the end of the memory map. The file may have grown since it was mapped."""
_NOT_WRITTEN = -3


@inline
def _table_size(bits: int) -> int:
    return ((1 << bits) + _PROBES) * _PAIR_BYTES


EMPTY_SIZE = _HEADER.size + _table_size(_FIRST_BITS)


class BlobFile:
    """The hash table in a file. Any thread may read it. One thread at a time may `put`, inside `locked`."""

    def __init__(self, path: Path) -> None:
        """Opens the file. It is made if it is missing, and made anew if it is not ours."""
        self.writable = True
        self._open(path)
        if self.writable and not self._prepare(path):
            self._open(path)
            self._prepare(path)
        if not self._is_sound():
            raise OSError(errno.EINVAL, "it is damaged and cannot be replaced", str(path))
        self.view = self._map()
        """The file's bytes when it was last mapped, for `find_blob`."""
        self.size = len(self.view)
        """The file's size when it was last seen: other processes add to it."""

    def remap(self) -> Bytes:
        """Maps the file again, with all that has been added to it, and returns the new `view`."""
        # The old map closes when the last thread that reads it lets go.
        with contextlib.suppress(OSError):  # the old one still serves
            self.view = self._map()
        return self.view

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

    def put(self, blobs: NDArray[np.void], claim: Claim) -> bool:
        """Adds an array of `BLOB`, but for the keys that have one. Returns False if `claim` refused."""
        blobs = blobs[np.unique(blobs["tag"], return_index=True)[1]]
        records = np.empty(int(blobs["size"].sum()) + _PAIR_BYTES * len(blobs), np.uint8)
        slots = np.empty((len(blobs), 2), np.int64)
        count, size = _pack_new(self.view, len(self.view) >= self.size, blobs, records, slots)
        if count == BEYOND_MAP:
            count, size = _pack_new(self.remap(), True, blobs, records, slots)
        if not count:
            return True
        if not claim(size):  # some may still fit
            return len(blobs) > 1 and all(self.put(blobs[at : at + 1], claim) for at in range(len(blobs)))
        slots[:, 1] += self._append(records[:size].data)
        slots = slots[:count]
        while len(slots):
            written, obstacle = _write_slots(self._descriptor, self.view, slots)
            slots = slots[written:]
            if obstacle == ABSENT and not self._double_table(claim):
                return False
            if obstacle == _NOT_WRITTEN:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if obstacle == BEYOND_MAP and len(self.view) == len(self.remap()):
                raise OSError(errno.EINVAL, "it is cut short")
        return True

    def _double_table(self, claim: Claim) -> bool:
        """Appends a table twice as large, and switches to it. Returns False if `claim` refused."""
        _, table, bits = _HEADER.unpack_from(self.view.data)
        if not claim(_table_size(bits + 1)):
            return False
        old = np.frombuffer(self.view[table : table + _table_size(bits)].tobytes(), "<u8").reshape(-1, 2)
        old = old[(old[:, 1] > 0) & (old[:, 1] < self.size)]
        old = old[np.argsort(old[:, 0])]
        # In order of their homes, each slot goes to its home or just after the slot before it.
        homes = (old[:, 0] >> (63 - bits)).astype(np.int64)
        ranks = np.arange(len(old))
        places = np.maximum.accumulate(homes - ranks) + ranks
        in_reach = places < homes + _PROBES
        new = np.zeros((2 ** (bits + 1) + _PROBES, 2), "<u8")
        new[places[in_reach]] = old[in_reach]
        self._write(_HEADER.pack(_MAGIC, self._append(new.tobytes()), bits + 1), 0)
        return True

    def _map(self) -> Bytes:
        return np.frombuffer(mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ), np.uint8)

    def _append(self, data: bytes | memoryview) -> int:
        offset = self.size
        self._write(data, offset)
        self.size += len(data)
        return offset

    def _write(self, data: bytes | memoryview, offset: int) -> None:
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


@kernel
def find_blob(view: Bytes, tag: int, rest: int) -> tuple[int, int]:
    """Returns where the blob with the key `(tag, rest)` starts in a file's `view`, and its size.

    If there is none, the size is `ABSENT` or `BEYOND_MAP`.
    """
    slot = _find_slot(view, tag)
    if slot < 0:
        return 0, slot
    record = _pair_at(view, slot)[1]
    if record <= 0:
        return 0, ABSENT
    if record > len(view) - _PAIR_BYTES:
        return 0, BEYOND_MAP
    stored_checksum, size = _pair_at(view, record)
    start = record + _PAIR_BYTES
    if not 0 <= size <= len(view) - start:
        return 0, BEYOND_MAP
    return start, size if _record_checksum(view[start : start + size], rest) == stored_checksum else ABSENT


@kernel
def _pack_new(
    view: Bytes, is_whole: bool, blobs: NDArray[np.void], records: Bytes, slots: NDArray[np.int64]
) -> tuple[int, int]:
    """Writes a record, and a slot that points to it, for each blob that a file lacks.

    Returns:
        Their number and the records' size, or `BEYOND_MAP` if that takes a `view` that `is_whole`.
    """
    count = size = 0
    for blob in blobs:
        found = find_blob(view, blob.tag, blob.rest)[1]
        if found == BEYOND_MAP and not is_whole:
            return BEYOND_MAP, 0
        if found < 0:
            content = array_at(blob.address, blob.size, np.uint8)
            header = pointer(address_of(records) + size, np.int64)
            header[0], header[1] = _record_checksum(content, blob.rest), blob.size
            copy_bytes(blob.address, address_of(header) + _PAIR_BYTES, blob.size)
            slots[count, 0], slots[count, 1] = blob.tag, size
            count += 1
            size += _PAIR_BYTES + blob.size
    return count, size


@kernel
def _write_slots(descriptor: int, view: Bytes, slots: NDArray[np.int64]) -> tuple[int, int]:
    """Enters slots in a file's table. Returns how many it has, and what has stopped it, or else 0."""
    for number in range(len(slots)):
        offset = _find_slot(view, slots[number, 0])
        if offset < 0:
            return number, offset
        if _pwrite(descriptor, address_of(slots) + number * _PAIR_BYTES, _PAIR_BYTES, offset) != _PAIR_BYTES:
            return number, _NOT_WRITTEN
    return len(slots), 0


@inline
def _find_slot(view: Bytes, tag: int) -> int:
    """Returns the offset of the slot that a tag has or would take; `ABSENT` if there is no room for it."""
    table, bits = _pair_at(view, len(_MAGIC))
    if not (_FIRST_BITS <= bits < 48 and 0 <= table <= len(view) - _table_size(bits)):
        return BEYOND_MAP
    home = table + (tag >> (64 - bits) & (1 << bits) - 1) * _PAIR_BYTES
    for slot in range(home, home + _PROBES * _PAIR_BYTES, _PAIR_BYTES):
        found, record = _pair_at(view, slot)
        if found == tag or not record:
            return slot
    return ABSENT


@inline
def _pair_at(view: Bytes, offset: int) -> tuple[int, int]:
    words = pointer(address_of(view) + offset, np.int64)
    return words[0], words[1]


@inline
def _record_checksum(blob: Bytes, rest_of_key: int) -> int:
    return (checksum(blob) + len(blob)) * MIXER + rest_of_key


def try_lock(descriptor: int) -> bool:
    """Takes a file's exclusive lock, unless that would mean waiting."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
