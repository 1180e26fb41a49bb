"""A batch's files, read together, and the cache that keeps them in GPU memory."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.codecs.files import Integers
from rocal_py.codecs.gpu import HEADER, Catalog, FileReader, Files, Headers
from rocal_py.codecs.gpu.headers import StoredIndex
from rocal_py.engine.caches.budget import Account, Limit
from rocal_py.engine.caches.sizing import cacheable_probes
from rocal_py.engine.reading import Storage
from rocal_py.graph.settings import Settings
from rocal_py.ops.chunk import Picture
from rocal_py.parameters.stream import Ids
from rocal_py.sources.base import Source

_SIZES = ("height", "width", "orientation", "max_reduction")


class Fresh(NamedTuple):
    """Files that have just been read."""

    ids: Ids
    headers: Headers
    files: Files
    stamps: Integers
    """Taken before reading, so that a later change cannot go unnoticed."""


class Resident:
    """JPEGs and their indexes, for as long as the budget lasts. A file that changes is read again."""

    def __init__(self, samples: int, budget: int) -> None:
        self._budget = budget
        self.headers = np.zeros(samples, HEADER)
        self.stamps = np.zeros(samples, np.int64)
        """Of the files that it holds, or 0. Each is set after its header, so other threads need no lock."""
        self.data: torch.Tensor | None = None
        self.used = 0

    def keep(self, fresh: Fresh, uploaded: torch.Tensor) -> None:
        """On the stream that will read it."""
        new = fresh.headers["on_gpu"] & (self.stamps[fresh.ids] != fresh.stamps) & (fresh.stamps != 0)
        start, end = self.used, self.used + len(uploaded)
        if end > self._budget or not new.any():
            return
        if self.data is None:
            self.data = uploaded.new_empty(self._budget)
        self.data[start:end], self.used = uploaded, end
        headers = fresh.headers[new]
        headers["start"] += start
        headers["index_start"] += start
        self.stamps[fresh.ids[new]] = 0
        self.headers[fresh.ids[new]] = headers
        self.stamps[fresh.ids[new]] = fresh.stamps[new]


class OpenedTogether(Sequence[Picture]):
    """The pictures of a batch. One that the CPU must decode is opened again when it is asked for."""

    def __init__(
        self,
        ids: Ids,
        headers: Headers,
        resident: NDArray[np.bool_],
        fresh: Fresh | None,
        open: Callable[[int], Picture],
    ) -> None:
        self.ids, self.headers, self.resident, self.fresh, self._open = ids, headers, resident, fresh, open
        self.sizes = np.array([headers[name] for name in _SIZES], np.int64)
        self._opened: dict[int, Picture] = {}
        for position in np.flatnonzero(headers["width"] == 0).tolist():
            # The usual way tries again, and then raises the error that names the file.
            picture = self._opened[position] = open(int(ids[position]))
            self.sizes[:, position] = [getattr(picture, name) for name in _SIZES]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: Any) -> Any:
        picture = self._opened.get(position) or self._open(int(self.ids[position]))
        if [getattr(picture, name) for name in _SIZES] != self.sizes[:, position].tolist():
            raise ChangedError(int(self.ids[position]))
        return picture


class ChangedError(Exception):
    """A sample's file no longer has the size that its batch was planned with."""


class Library:
    """Any thread may call it. Local files that have been seen before cost no Python."""

    def __init__(
        self, source: Source, storage: Storage, settings: Settings, stored_index: StoredIndex | None
    ) -> None:
        self._storage, self.account = storage, Account()
        self._reader = FileReader(*files) if (files := source.local_files()) else None
        cacheable, limit, account = bool(cacheable_probes(source)), Limit(settings.cache_size), self.account
        self.indexes = cacheable and settings.cache != "none"
        claim = (lambda size: account.take(size, limit)) if self.indexes else lambda size: False
        self.catalog = Catalog(len(source), claim, stored_index)
        budget = settings.gpu_cache_size * cacheable
        self.resident = Resident(len(source), budget) if budget else None

    def open(self, ids: Ids, open: Callable[[int], Picture]) -> OpenedTogether:
        stamps = self._stamps(ids) if self.resident else np.zeros(len(ids), np.int64)
        held = (stamps != 0) & (stamps == (self.resident.stamps[ids] if self.resident else 0))
        fresh = None if held.all() else self._read(ids[~held], stamps[~held])
        if fresh and not held.any():
            return OpenedTogether(ids, fresh.headers, held, fresh, open)
        assert self.resident
        headers = self.resident.headers.take(ids)
        if fresh:
            headers[~held] = fresh.headers
        return OpenedTogether(ids, headers, held, fresh, open)

    def _stamps(self, ids: Ids) -> Integers:
        stamps = (stamp[-8:] if stamp else bytes(8) for stamp in self._storage.stamps(ids))
        return np.frombuffer(b"".join(stamps), np.int64)

    def _read(self, ids: Ids, stamps: Integers) -> Fresh:
        files: Any = self._storage.read_together(ids, self._reader)
        files = files or Files.of([self._storage.read(sample) for sample in ids.tolist()])
        return Fresh(ids, self.catalog.describe(ids, files)[0], files, stamps)
