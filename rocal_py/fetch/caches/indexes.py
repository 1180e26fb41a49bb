"""The cache of JPEG index entries: a file that processes share or, failing that, a dict in memory.

An entry is found by its file's checksum and size, so it cannot be stale, and it survives a copy of the data.
An empty entry says that the file is damaged, and need not be scanned again.
"""

import errno
import logging
import os
import shutil
import sys
import threading
import time
import weakref
from collections import deque
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.entry import adopt_entry, entry_room
from rocal_py.codecs.jpeg.splice import append
from rocal_py.codecs.record import Records
from rocal_py.errors import GraphError
from rocal_py.fetch.bulk_read import Files
from rocal_py.fetch.caches.blob_file import BEYOND_MAP, EMPTY_SIZE, BlobFile, Claim, Key, find_blob
from rocal_py.fetch.caches.budget import Account, Limit
from rocal_py.fetch.caches.scratch import ScratchFolder
from rocal_py.fetch.checksum import MIXER
from rocal_py.sources.encoded import EncodedSource

FILE_NAME = "seek-index-4.bin"
"""Numbered after the JPEG index's format, so that a new format starts a new file."""

_PAUSE_SECONDS = 60.0
_ENTRY_OVERHEAD = 256

_log = logging.getLogger("rocal_py")
_accounts: weakref.WeakValueDictionary[Path, Account] = weakref.WeakValueDictionary()


def key_of(record: np.void) -> Key:
    """Returns the key of a file's entry."""
    return _tag(int(record["checksum"])), int(record["size"])


class PrivateIndexes:
    """Index entries in this process's memory."""

    def __init__(self, limit: Limit) -> None:
        self.account = Account()
        self._limit = limit
        self._entries: dict[Key, bytes] = {}
        self._refused = 0

    def look_up(self, files: Files) -> NDArray[np.bool_]:
        """See `SharedIndexes.look_up`."""
        found = np.zeros(len(files.records), bool)
        for position, record in enumerate(files.records):
            if (entry := self._entries.get(key_of(record))) is not None:
                found[position] = True
                _place_entry(np.frombuffer(entry, np.uint8), files.data, files.records, position)
        return found

    def has_room(self, size: int) -> bool:
        """Whether an entry of this size is likely to be kept."""
        return max(size + _ENTRY_OVERHEAD, self._refused) <= self._limit.room()

    def put(self, key: Key, entry: bytes) -> None:
        """Keeps an entry, if the budget allows."""
        if self.account.take(size := len(entry) + _ENTRY_OVERHEAD, self._limit):
            self._entries[key] = entry
        else:
            self._refused = size


class _Writer:
    """One process's handle on the file. A fork needs its own: a shared descriptor locks neither side out."""

    def __init__(self, path: Path) -> None:
        self.file = BlobFile(path)
        self.process = os.getpid()
        self._pending: deque[tuple[Key, bytes]] = deque()
        self._busy = threading.Lock()

    def put(self, key: Key, entry: bytes, claim: Claim) -> None:
        """Adds an entry, and never waits for another thread: the one that is writing takes it along."""
        self._pending.append((key, entry))
        while self._pending and self._busy.acquire(blocking=False):
            try:
                taken = [self._pending.popleft() for _ in range(len(self._pending))]
                with self.file.locked():
                    for pair in taken:
                        self.file.put(*pair, claim)
            finally:
                self._busy.release()


class SharedIndexes:
    """Index entries in a mapped file. A process pays for what it adds, and reads what any other has added."""

    def __init__(self, folder: Path | ScratchFolder, limit: Limit) -> None:
        self._folder = folder  # a scratch folder lasts for as long as it is referenced
        self._path = (folder if isinstance(folder, Path) else folder.path) / FILE_NAME
        self._limit = limit
        self.account = _accounts.setdefault(self._path, Account())
        is_new = not self._path.exists()
        self._writer = _Writer(self._path)
        if is_new:
            self.account.take(EMPTY_SIZE, limit)
        half_of_free = shutil.disk_usage(self._path.parent).free // 2
        self._capacity = min(limit.for_machine, self._writer.file.size + half_of_free)
        self._refused = 0
        self._paused_until = 0.0

    def look_up(self, files: Files) -> NDArray[np.bool_]:
        """Puts each file's entry behind it, and fills in its record. Returns which files the cache knows."""
        file = self._writer.file
        found = np.zeros(len(files.records), bool)
        if not _look_up(file.view, files.data, files.records, found):
            _look_up(file.remap(), files.data, files.records, found)
        return found

    def has_room(self, size: int) -> bool:
        """Whether an entry of this size is likely to be kept."""
        file = self._writer.file
        room = min(self._limit.room(), self._capacity - file.size)
        return file.writable and max(size, self._refused) <= room and time.monotonic() >= self._paused_until

    def put(self, key: Key, entry: bytes) -> None:
        """Keeps an entry, if the budget and the disk allow."""
        try:
            if self._writer.process != os.getpid():
                self._writer = _Writer(self._path)
            self._writer.put(key, entry, self._claim)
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


def open_indexes(source: EncodedSource, cache_dir: Path | None, limit: Limit) -> IndexCache:
    """Returns the index cache. With no `cache_dir`, readers of one data set meet in a temporary folder."""
    if cache_dir is None and limit.room() < EMPTY_SIZE:
        return PrivateIndexes(limit)
    try:
        if cache_dir is not None:
            return SharedIndexes(prepare_cache_dir(cache_dir), limit)
        if sys.platform != "win32":
            return SharedIndexes(ScratchFolder(xxhash.xxh3_64_hexdigest(source.digest().encode())), limit)
    except OSError as error:
        _log.warning("rocal_py: the seek index stays in this process's memory (%s)", error)
    return PrivateIndexes(limit)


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
def _tag(checksum: int) -> int:
    """Spreads a checksum over its high bits, which pick the slot."""
    return checksum * MIXER


@kernel
def _look_up(view: Bytes, data: Bytes, records: Records, found: NDArray[np.bool_]) -> bool:
    """Places the entries that are not `found` yet. Returns False if one may lie past the end of the map."""
    complete = True
    for position in range(len(records)):
        record = records[position]
        if record["size"] and not found[position]:
            start, size = find_blob(view, _tag(record["checksum"]), record["size"])
            if size >= 0:
                found[position] = True
                _place_entry(view[start : start + size], data, records, position)
            complete &= size != BEYOND_MAP
    return complete


@kernel
def _place_entry(entry: Bytes, data: Bytes, records: Records, position: int) -> None:
    record = records[position]
    if 0 < len(entry) <= entry_room(record["size"]):
        append(entry, data, record["entry_start"])
        adopt_entry(data, record)
