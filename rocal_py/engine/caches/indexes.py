"""Where seek indexes are kept: in a file that processes share or, failing that, in memory."""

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

import xxhash

from rocal_py.codecs.files import checksum
from rocal_py.engine.caches.blob_file import EMPTY_SIZE, BlobFile, Claim, Key
from rocal_py.engine.caches.budget import Account, Limit
from rocal_py.engine.caches.scratch import ScratchFolder
from rocal_py.errors import GraphError
from rocal_py.sources.base import Source

FILE_NAME = "seek-index-3.bin"
"""Numbered after the JPEG index's format, so that a new format starts a new file."""

_STIR = 0x9E3779B97F4A7C15
_PAUSE_SECONDS = 60.0
_ENTRY_OVERHEAD = 256

_log = logging.getLogger("rocal_py")
_accounts: weakref.WeakValueDictionary[Path, Account] = weakref.WeakValueDictionary()


def content_key(data: bytes) -> Key:
    """An index is found by the very bytes it describes, so it cannot be stale, and survives a copy."""
    return key_of(checksum(data), len(data))


def key_of(total: int, size: int) -> Key:
    """From a file's checksum, whose high bits need stirring, and its size."""
    return total * _STIR % 2**64, size


class PrivateIndexes:
    """In this process's memory."""

    def __init__(self, limit: Limit) -> None:
        self.account = Account()
        self._limit = limit
        self._blobs: dict[Key, bytearray] = {}
        self._refused = 0

    def get(self, key: Key) -> bytearray | None:
        return self._blobs.get(key)

    def has_room(self, size: int) -> bool:
        return max(size + _ENTRY_OVERHEAD, self._refused) <= self._limit.room()

    def put(self, key: Key, blob: bytes) -> None:
        if self.account.take(size := len(blob) + _ENTRY_OVERHEAD, self._limit):
            self._blobs[key] = bytearray(blob)
        else:
            self._refused = size


class _Writer:
    """One process's way into the file. A fork needs its own: a shared descriptor locks neither side out."""

    def __init__(self, path: Path) -> None:
        self.file = BlobFile(path)
        self.process = os.getpid()
        self._pending: deque[tuple[Key, bytes]] = deque()
        self._busy = threading.Lock()

    def put(self, key: Key, blob: bytes, claim: Claim) -> None:
        """Never waits for another thread: the one that is writing takes this blob along."""
        self._pending.append((key, blob))
        while self._pending and self._busy.acquire(blocking=False):
            try:
                entries = [self._pending.popleft() for _ in range(len(self._pending))]
                with self.file.locked():
                    for entry in entries:
                        self.file.put(*entry, claim)
            finally:
                self._busy.release()


class SharedIndexes:
    """In a mapped file. A process pays for what it adds, and reads what any other has added."""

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

    def get(self, key: Key) -> bytearray | None:
        return self._writer.file.get(key)

    def has_room(self, size: int) -> bool:
        file = self._writer.file
        room = min(self._limit.room(), self._capacity - file.size)
        return file.writable and max(size, self._refused) <= room and time.monotonic() >= self._paused_until

    def put(self, key: Key, blob: bytes) -> None:
        try:
            if self._writer.process != os.getpid():
                self._writer = _Writer(self._path)
            self._writer.put(key, blob, self._claim)
        except OSError as error:
            if not self._paused_until:
                _log.warning("rocal_py: cannot add to the seek index %s: %s", self._path, error.strerror)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS

    def _claim(self, size: int) -> bool:
        if self._writer.file.size + size <= self._capacity and self.account.take(size, self._limit):
            return True
        self._refused = size
        return False


def open_indexes(source: Source, cache_dir: Path | None, limit: Limit) -> SharedIndexes | PrivateIndexes:
    """With no `cache_dir`, processes that read the same listing meet in a temporary folder."""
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
    if sys.platform == "win32":
        raise OSError(errno.ENOTSUP, "`cache_dir` needs Linux or macOS")
    folder = Path(cache_dir).expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise GraphError(f"`cache_dir` {folder} is not a folder") from error
    return folder
