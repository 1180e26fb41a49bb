"""The cache of JPEG seek indexes: a file that processes share or, failing that, a dict in memory.

An index is found by its file's checksum and size, so it cannot be stale, and it survives a copy of the data.
"""

import ctypes
import errno
import logging
import os
import shutil
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.memory import address_of, copy_bytes
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.index import VERSION
from rocal_py.codecs.record import Records
from rocal_py.errors import GraphError
from rocal_py.fetch.bulk_read import Integers
from rocal_py.fetch.caches.blob_file import BEYOND_MAP, BLOB, EMPTY_SIZE, BlobFile, Claim, find_blob
from rocal_py.fetch.caches.budget import Account, Limit
from rocal_py.fetch.caches.scratch import ScratchFolder
from rocal_py.sources.checksum import MIXER
from rocal_py.sources.encoded import EncodedSource

FILE_NAME = f"seek-index-{VERSION}.bin"

_PAUSE_SECONDS = 60.0
_ENTRY_OVERHEAD = 256

_log = logging.getLogger("rocal_py")
_accounts: weakref.WeakValueDictionary[Path, Account] = weakref.WeakValueDictionary()


def blobs_of(records: Records, positions: Integers) -> NDArray[np.void]:
    """Returns a `BLOB` for the seek index of each of these files."""
    blobs = np.empty(len(positions), BLOB)
    blobs["tag"] = (
        records["checksum"][positions] * MIXER
    )  # spreads it over the high bits, which pick the slot
    blobs["rest"] = records["size"][positions]
    blobs["address"] = records["index_address"][positions]
    blobs["size"] = 8 * records["points"][positions]
    return blobs


def look_up(file: BlobFile, records: Records) -> None:
    """Copies each index that a cache file has to the room for it, and sets its record's `indexed`."""
    if not _look_up(file.view, records):
        _look_up(file.remap(), records)


class PrivateIndexes:
    """Seek indexes in this process's memory."""

    def __init__(self, limit: Limit, account: Account | None = None) -> None:
        self.account = account or Account()
        self._limit = limit
        self._indexes: dict[tuple[int, int], bytes] = {}

    def look_up(self, records: Records) -> None:
        """See the function `look_up`."""
        positions = np.flatnonzero(records["baseline"]) if self._indexes else np.empty(0, np.int64)
        for position, (tag, rest, address, size) in zip(
            positions, blobs_of(records, positions).tolist(), strict=True
        ):
            if len(index := self._indexes.get((tag, rest), b"")) == size:
                ctypes.memmove(address, index, size)
                records["indexed"][position] = True

    def put(self, records: Records, positions: Integers) -> None:
        """Keeps the indexes of these files, as far as the budget allows."""
        for tag, rest, address, size in blobs_of(records, positions).tolist():
            if (tag, rest) not in self._indexes and self.account.take(size + _ENTRY_OVERHEAD, self._limit):
                self._indexes[tag, rest] = ctypes.string_at(address, size)


class _Writer:
    """One process's handle on the file. A fork needs its own: a shared descriptor locks neither side out."""

    def __init__(self, path: Path) -> None:
        self.file = BlobFile(path)
        self.process = os.getpid()
        self._busy = threading.Lock()

    def put(self, blobs: NDArray[np.void], claim: Claim) -> None:
        """Adds blobs, once no other thread or process is writing."""
        with self._busy, self.file.locked():
            self.file.put(blobs, claim)


class SharedIndexes:
    """Seek indexes in a mapped file. A process pays for what it adds, and reads what any other has added."""

    def __init__(self, folder: Path | ScratchFolder, limit: Limit, account: Account | None = None) -> None:
        self._folder = folder  # a scratch folder lasts for as long as it is referenced
        self._path = (folder if isinstance(folder, Path) else folder.path) / FILE_NAME
        self._limit = limit
        self.account = account or _accounts.setdefault(self._path, Account())
        is_new = not self._path.exists()
        self._writer = _Writer(self._path)
        if is_new:
            self.account.take(EMPTY_SIZE, limit)
        half_of_free = shutil.disk_usage(self._path.parent).free // 2
        self._capacity = min(limit.for_machine, self._writer.file.size + half_of_free)
        self._refused = 0
        self._paused_until = 0.0

    def look_up(self, records: Records) -> None:
        """See the function `look_up`."""
        look_up(self._writer.file, records)

    def put(self, records: Records, positions: Integers) -> None:
        """Keeps the indexes of these files, as far as the budget and the disk allow."""
        file = self._writer.file
        room = min(self._limit.room(), self._capacity - file.size)
        if not file.writable or self._refused > room or time.monotonic() < self._paused_until:
            return
        try:
            if self._writer.process != os.getpid():
                self._writer = _Writer(self._path)
            self._writer.put(blobs_of(records, positions), self._claim)
        except OSError as error:
            if not self._paused_until:
                _log.warning("rocal_py: cannot add to the seek index %s: %s", self._path, error.strerror)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def _claim(self, size: int) -> bool:
        if self._writer.file.size + size <= self._capacity and self.account.take(size, self._limit):
            return True
        self._refused = size
        return False


IndexCache = SharedIndexes | PrivateIndexes


def open_indexes(
    source: EncodedSource, cache_dir: Path | None, limit: Limit, account: Account | None = None
) -> IndexCache:
    """Returns the index cache. With no `cache_dir`, readers of one data set meet in a temporary folder."""
    if cache_dir is None and limit.room() < EMPTY_SIZE:
        return PrivateIndexes(limit, account)
    try:
        if cache_dir is not None:
            return SharedIndexes(prepare_cache_dir(cache_dir), limit, account)
        if sys.platform != "win32":
            return SharedIndexes(
                ScratchFolder(xxhash.xxh3_64_hexdigest(source.digest().encode())), limit, account
            )
    except OSError as error:
        _log.warning("rocal_py: the seek index stays in this process's memory (%s)", error)
    return PrivateIndexes(limit, account)


def prepare_cache_dir(cache_dir: Path) -> Path:
    """Makes the folder if it is missing, and returns its absolute path."""
    if sys.platform == "win32":
        raise OSError(errno.ENOTSUP, "`cache_dir` needs Linux or macOS")
    folder = Path(cache_dir).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise GraphError(f"`cache_dir` {folder} is not a folder") from error
    return folder


@kernel
def _look_up(view: Bytes, records: Records) -> bool:
    """Does the work of `look_up`. Returns False if an index may lie past the end of the map."""
    complete = True
    for record in records:
        if record.baseline and not record.indexed:
            start, size = find_blob(view, record.checksum * MIXER, record.size)
            if size == 8 * record.points:
                copy_bytes(address_of(view) + start, record.index_address, size)
                record.indexed = True
            complete &= size != BEYOND_MAP
    return complete
