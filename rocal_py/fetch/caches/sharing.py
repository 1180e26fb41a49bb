"""Lets a pipeline's worker processes share its decoded cache, and its budget for all caches.

Both lie in one shared file: some counters, the cache's tables, and then its pixels. The seek indexes are in a
file of their own, which any process finds.
"""

import math
import typing
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import Bytes, Color
from rocal_py.fetch.caches.budget import Account, Limit, bytes_held
from rocal_py.fetch.caches.decoded import DecodedCache
from rocal_py.fetch.caches.indexes import open_indexes
from rocal_py.fetch.caches.selection import Caches
from rocal_py.sources.encoded import EncodedSource
from rocal_py.system.machine import total_memory
from rocal_py.system.paging import use_huge_pages
from rocal_py.system.shared_memory import SharedFile

_HEADER = np.dtype(
    [
        ("held", np.int64),  # by the decoded cache, and by the indexes that workers have added
        ("allowed", np.int64),  # what the pipeline's limit leaves for that
        ("end", np.int64),  # of the pixels so far
        ("for_machine", np.int64),
        ("leaving", np.int64),
        ("has_indexes", np.int64),
        ("has_decoded", np.int64),
    ]
)
_TABLE_BYTES_PER_SAMPLE = 128


class SharedCaches:
    """One process's view of the shared file."""

    def __init__(self, file: SharedFile) -> None:
        self.file = file
        self._memory = np.frombuffer(file.map(), np.uint8)
        self._header: Any = self._memory[: _HEADER.itemsize].view(_HEADER)[0]
        self._account = _SharedAccount(self._header, file)
        self._limit: Limit | None = None
        self._seen = 0

    @classmethod
    def of(cls, caches: Caches, samples: int) -> "SharedCaches":
        """Makes a file for the pipeline's own `caches`, and moves their decoded cache to it, empty."""
        file = SharedFile()
        pixel_bytes = min(caches.limit.for_machine, total_memory()) if caches.limit and caches.decoded else 0
        file.resize(2**12 + (_TABLE_BYTES_PER_SAMPLE * samples + pixel_bytes if pixel_bytes else 0))
        shared = cls(file)
        if limit := caches.limit:
            header = shared._header
            header["for_machine"] = limit.for_machine
            header["has_indexes"] = caches.indexes is not None
            header["has_decoded"] = pixel_bytes > 0
            header["leaving"] = caches.decoded.leaving if caches.decoded else 0
            private, caches.decoded = caches.decoded, shared._decoded_cache(samples, limit)
            if private and caches.decoded:
                caches.decoded.is_wanted[:] = private.is_wanted
            caches.shared_account = shared._account
            shared._limit = limit
            shared.update_limit()
        return shared

    def update_limit(self) -> None:
        """In the pipeline's own process: tells the workers what its other caches leave of the limit."""
        if self._limit:
            held = self._account.held
            self._limit.note_growth(held - self._seen)
            self._seen = held
            self._header["allowed"] = self._limit.room() + held

    def for_worker(self, source: EncodedSource, folder: Path | None) -> Caches:
        """Returns a worker's caches. `folder` is the setting `cache_dir`."""
        if not self._header["has_indexes"]:
            return Caches()
        limit = _WorkerLimit(self._header)
        indexes = open_indexes(source, folder, limit, self._account)
        return Caches(indexes, self._decoded_cache(len(source), limit), limit)

    def _decoded_cache(self, samples: int, limit: Limit) -> DecodedCache | None:
        if not self._header["has_decoded"]:
            return None
        return _SharedDecodedCache(
            samples, limit, self._account, self._header, self._memory, self.file.locked
        )


class _SharedAccount(Account):
    """An account whose count all the processes keep together."""

    def __init__(self, header: Any, file: SharedFile) -> None:
        self._header = header
        self._file = file
        super().__init__()

    @property
    def held(self) -> int:
        return int(self._header["held"])

    def take(self, size: int, limit: Limit, leaving: int = 0) -> bool:
        with self._file.locked():
            fits = size + leaving <= limit.room()
            self._header["held"] += size * fits
        return fits


class _WorkerLimit(Limit):
    """The pipeline's limit, as its workers see it."""

    def __init__(self, header: Any) -> None:
        super().__init__(0)
        self._header = header

    @property
    def for_machine(self) -> int:
        return int(self._header["for_machine"])

    def room(self) -> int:
        return int(self._header["allowed"]) - bytes_held()


class _SharedDecodedCache(DecodedCache):
    """A decoded cache in the shared file. The memory of an image that is out of date is not used again."""

    def __init__(
        self,
        samples: int,
        limit: Limit,
        account: Account,
        header: Any,
        memory: Bytes,
        locked: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._header = header
        self._memory = memory
        self._tables_end = _HEADER.itemsize
        super().__init__(samples, limit, int(header["leaving"]))
        self.account = account
        self._locked = locked
        self._base = memory.ctypes.data
        blocks = np.empty(samples, object)  # the map outlives all its users, so these only stand in
        for color in typing.get_args(Color):
            for downscale in (1, 2, 4, 8):
                self._add_variant((color, downscale), blocks)

    def _new_table(self, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
        start = self._tables_end + -self._tables_end % 8
        self._tables_end = start + math.prod(shape) * np.dtype(dtype).itemsize
        return self._memory[start : self._tables_end].view(dtype).reshape(shape)

    def _new_block(self, size: int, cost: int) -> Bytes:
        with self._locked():
            start = self._tables_end + int(self._header["end"])
            self._header["end"] += size
        use_huge_pages(block := self._memory[start : start + size])
        return block
