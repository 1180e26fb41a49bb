"""Caches of byte strings that can be taken out again: in memory, or as files that processes share.

An entry has a name within a numbered bin. Bins from 0 up hold what is wanted in the epoch of that number.
"""

import contextlib
import logging
import os
import shutil
import struct
import sys
from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np
import xxhash

from rocal_py.codecs.image import Bytes
from rocal_py.fetch.caches.budget import Account, Limit
from rocal_py.fetch.caches.indexes import prepare_cache_dir
from rocal_py.fetch.caches.scratch import ScratchFolder
from rocal_py.system.cache_dir import write_atomically
from rocal_py.system.forking import Lock
from rocal_py.system.machine import in_loader_worker, local_rank_count

if sys.platform != "win32":
    import fcntl

LASTING = -1
"""The bin of what every epoch wants."""

_ENTRY_OVERHEAD = 256
_CHECKSUM_BYTES = 8
_COUNT = struct.Struct("<q")


class MemoryStore:
    """Entries in this process's memory. Any thread may call it."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._account = Account()
        self._entries: dict[tuple[int, str], Bytes] = {}
        self._lock = Lock()

    @property
    def held(self) -> int:
        """The bytes that the entries take."""
        return self._account.held

    @property
    def room(self) -> int:
        """The bytes that may be added."""
        return self._limit.room()

    def has(self, bin: int, name: str) -> bool:
        """Whether there is such an entry."""
        return (bin, name) in self._entries

    def get(self, bin: int, name: str) -> Bytes | None:
        """Returns an entry, which must not be changed, or None."""
        return self._entries.get((bin, name))

    def put(self, bin: int, name: str, data: Bytes) -> None:
        """Adds an entry, unless there is one of this name or no room."""
        with self._lock:
            if not self.has(bin, name) and self._account.take(len(data) + _ENTRY_OVERHEAD, self._limit):
                self._entries[bin, name] = data

    def remove(self, bin: int, name: str) -> None:
        """Removes an entry, if there is one."""
        if (data := self._entries.pop((bin, name), None)) is not None:
            self._account.give_back(len(data) + _ENTRY_OVERHEAD)

    def keep_only(self, bins: Container[int]) -> None:
        """Empties all other bins."""
        for bin, name in [*self._entries]:
            if bin not in bins:
                self.remove(bin, name)


class FolderStore:
    """Entries as files, with the methods of `MemoryStore`. Any process may call it.

    A file that cannot be written is left out, and one that is damaged reads as absent.
    """

    def __init__(self, folder: Path, limit: Limit) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder = folder
        self._capacity = min(limit.for_machine, self.held + shutil.disk_usage(folder).free // 2)

    @property
    def held(self) -> int:
        with contextlib.suppress(OSError, struct.error):
            return int(_COUNT.unpack((self._folder / "bytes").read_bytes())[0])
        return 0

    @property
    def room(self) -> int:
        return self._capacity - self.held

    def has(self, bin: int, name: str) -> bool:
        return os.path.exists(self._path(bin, name))

    def get(self, bin: int, name: str) -> Bytes | None:
        try:
            content = np.fromfile(self._path(bin, name), np.uint8)
        except OSError:
            return None
        data = content[_CHECKSUM_BYTES:]
        if content[:_CHECKSUM_BYTES].tobytes() == _checksum(name, data):
            return data
        self.remove(bin, name)
        return None

    def put(self, bin: int, name: str, data: Bytes) -> None:
        path, size = self._path(bin, name), _CHECKSUM_BYTES + len(data)
        with contextlib.suppress(OSError):
            if path.exists() or not self._add(size):
                return
            try:
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, _checksum(name, data) + data.data)
            except OSError:
                self._add(-size)

    def remove(self, bin: int, name: str) -> None:
        with contextlib.suppress(OSError):
            size = (path := self._path(bin, name)).stat().st_size
            path.unlink()
            self._add(-size)

    def keep_only(self, bins: Container[int]) -> None:
        with contextlib.suppress(OSError), self._counter() as descriptor:
            if stale := [path for path in self._folder.glob("*[0-9]") if _bin_of(path) not in bins]:
                for path in stale:
                    shutil.rmtree(path, ignore_errors=True)
                # Counting afresh also mends what a killed process has left wrong.
                sizes = (path.stat().st_size for path in self._folder.glob("*/*") if path.exists())
                os.pwrite(descriptor, _COUNT.pack(sum(sizes)), 0)

    def _path(self, bin: int, name: str) -> Path:
        return self._folder / str(bin) / name

    def _add(self, size: int) -> bool:
        """Adds to the count of bytes, unless that takes it past the capacity. Returns whether it did."""
        with self._counter() as descriptor:
            held = max(self.held + size, 0)
            if fits := size < 0 or held <= self._capacity:
                os.pwrite(descriptor, _COUNT.pack(held), 0)
            return fits

    @contextlib.contextmanager
    def _counter(self) -> Iterator[int]:
        """Gives the file that counts the bytes, and keeps all others from changing it."""
        descriptor = os.open(self._folder / "bytes", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield descriptor
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing would not do if the process has forked since
            os.close(descriptor)


Store = MemoryStore | FolderStore


class Stores:
    """A data set's stores: this process's memory, and a folder for when other processes make its batches.

    Args:
        name: The folder's. With None there is no folder.
        cache_size: The setting.
        cache_dir: The setting.
        shared: Whether this process is one of a pipeline's workers.
    """

    def __init__(
        self, name: str | None, cache_size: int | None, cache_dir: Path | None, shared: bool
    ) -> None:
        self.memory = MemoryStore(limit := Limit(cache_size))
        self._folder: FolderStore | None = None
        self._prefers_folder = shared or cache_dir is not None or local_rank_count() > 1
        if name is None or sys.platform == "win32":
            return
        try:
            # A scratch folder lasts while it is held, and so outlives the workers that come and go.
            self._home = prepare_cache_dir(cache_dir) if cache_dir else ScratchFolder(name)
            home = self._home if isinstance(self._home, Path) else self._home.path
            self._folder = FolderStore(home / name, limit)
        except OSError as error:
            kind = name.partition("-")[0]
            logging.getLogger("rocal_py").warning("rocal_py: the %s cache stays in memory (%s)", kind, error)

    @property
    def current(self) -> Store:
        """The store to use in this process."""
        return self._folder if self._folder and (self._prefers_folder or in_loader_worker()) else self.memory

    @property
    def held(self) -> int:
        """The bytes in both."""
        return self.memory.held + (self._folder.held if self._folder else 0)


def _bin_of(folder: Path) -> int:
    return int(folder.name) if folder.name.isdecimal() else LASTING


def _checksum(name: str, data: Bytes) -> bytes:
    return xxhash.xxh3_64_digest(data.data, xxhash.xxh3_64_intdigest(name.encode()))
