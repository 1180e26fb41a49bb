"""The interface of a back end, which turns a lowered chunk into pixels on some device."""

import contextlib
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color
from rocal_py.engine.collate import Collator, JoinedCollator
from rocal_py.engine.stats import Stats
from rocal_py.fetch.audio import Counters, Decoding, Folder
from rocal_py.fetch.bulk_read import Files
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.fetch.videos import Video
from rocal_py.graph.settings import Settings
from rocal_py.lowering.chunk import Chunk
from rocal_py.parameters.stream import Ids
from rocal_py.plan.plan import Plan
from rocal_py.primitives.audio.signal import Signal
from rocal_py.sources.fields import DataField
from rocal_py.system.buffers import Allocate
from rocal_py.system.forking import Lock

RunGroups = Callable[[int, int], None]
"""Runs a scheduled plan's groups, from the first number up to the second."""
Share = Callable[[RunGroups, int], None]
"""Has so many groups run, perhaps in parts on several threads, and returns once all have."""

_SLOW_KINDS = "mask", "instance_masks", "depth", "flow"
"""Planning reads these fields, which is slow, and mostly needs no GIL."""


def unshared(run_groups: RunGroups, groups: int) -> None:
    """The `Share` that runs all groups on the calling thread."""
    run_groups(0, groups)


class Appetite(NamedTuple):
    """How much work a back end wants."""

    samples: int
    """In one chunk, where batches are small enough to be joined."""
    fewest_samples: int
    """In one at either end of an epoch, where smaller chunks leave less to wait for."""
    chunks: int
    """Made ahead."""


class UnsupportedBatchError(Exception):
    """A back end cannot run this batch, so its `fallback` must. The message says why."""


class _PlanningLock(threading.local):
    """Lets one thread at a time plan a chunk. Taking or releasing it twice does no harm.

    Planning is dozens of short calls that give up the GIL, and each costs more the more threads wait for it.
    A thread releases the lock before it does anything slow.
    """

    def __init__(self, lock: Lock) -> None:
        self._lock = lock
        self._is_held = False
        self._since = 0.0
        self.held_seconds = 0.0
        """How long this thread has held it for its chunk."""

    def take(self) -> None:
        """Waits for the lock, unless this thread has it."""
        if not self._is_held:
            self._lock.__enter__()
            self._is_held = True
            self._since = time.perf_counter()

    def release(self) -> None:
        """Releases the lock, if this thread has it."""
        if self._is_held:
            self._is_held = False
            self.held_seconds += time.perf_counter() - self._since
            self._lock.__exit__()


class Backend(ABC):
    """Runs plans on one kind of device. Any thread may call it, unless a method says otherwise.

    For each batch, `BatchMaker` asks for a `new_collator`. For each chunk of the batch it then enters
    `planning`, lowers the graph, which may call `fetch`, `read` and `evaluate`, and calls `execute`.
    """

    unpacks_masks = False
    """See `Evaluator`."""
    takes_whole_batches = False
    """Whether a batch must come as one chunk."""
    cpu_nodes: Mapping[str, bool] = {}
    """See `Runtime`."""
    fallback: "Backend | None" = None
    """Runs a batch after `execute` has raised `UnsupportedBatchError`."""

    def __init__(self, fetcher: Fetcher, settings: Settings, stats: Stats) -> None:
        self.fetcher = fetcher
        self.settings = settings
        self.stats = stats
        self.reasons: list[str] = []
        """Why work that was meant for another device has come to this one."""
        self.serial_seconds = 0.0
        """How long the latest chunk kept other threads from planning."""
        self._planning_lock = _PlanningLock(Lock())
        self._plans_alone = not any(
            field.kind in _SLOW_KINDS or (isinstance(field, DataField) and field.is_remote)
            for field in fetcher.reader.source.fields.values()
        )

    @abstractmethod
    def new_collator(self, size: int, allocate: Allocate) -> Collator:
        """Returns an empty batch of `size` samples. `allocate` gives memory on the host."""

    def join(self, collators: Sequence[Collator]) -> Collator:
        """Returns a collator that fills several empty ones of this back end, as one chunk."""
        return JoinedCollator(collators)

    @contextlib.contextmanager
    def planning(self, groups: NDArray[np.int32], memory: NDArray[np.uint8] | None = None) -> Iterator[Plan]:
        """Gives an empty `Plan` for one chunk, to be lowered and executed within the block."""
        lock = self._planning_lock
        lock.held_seconds = 0.0
        try:
            yield Plan(groups, memory)
        finally:
            lock.release()
            self.serial_seconds = lock.held_seconds

    def fetch(self, ids: Ids, color: Color) -> ImageBatch:
        """Opens images in the way that this device decodes them."""
        self._planning_lock.release()
        with self.stats.timing("read"):
            images = self._fetch(ids, color)
        self._queue_for_planning()
        return images

    def open_videos(self, ids: Ids) -> list[Video]:
        """Opens the videos of clips."""
        assert self.fetcher.videos
        self._planning_lock.release()
        with self.stats.timing("read"):
            videos = self.fetcher.videos.open(ids)
        self._queue_for_planning()
        return videos

    def open_audio(self, ids: Ids, decoding: Decoding) -> list[Signal]:
        """Opens recordings."""
        assert self.fetcher.audio
        with self.stats.timing("read"):
            return self.fetcher.audio.open(ids, decoding, Counters(self.fetcher.caches, self.stats.timing))

    def pick_audio(self, folder: Folder, draws: list[float], decoding: Decoding) -> list[Signal]:
        """Opens random recordings from a folder."""
        assert self.fetcher.audio
        with self.stats.timing("read"):
            return self.fetcher.audio.pick(
                folder, draws, decoding, Counters(self.fetcher.caches, self.stats.timing)
            )

    def read(self, ids: Ids) -> Files:
        """Reads files for an op that decodes them itself."""
        self._planning_lock.release()
        with self.stats.timing("read"):
            return self.fetcher.reader.read(ids)

    @abstractmethod
    def evaluate(self, chunk: Chunk) -> None:
        """Runs a plan whose outputs are in host memory, and returns once they are written."""

    @abstractmethod
    def execute(self, chunk: Chunk, collator: Collator, share: Share = unshared) -> None:
        """Runs a chunk's plan, or leaves it with the collator, ready to launch.

        Raises:
            DataError: An image cannot be decoded.
            UnsupportedBatchError: The `fallback` must run this batch.
        """

    def appetite(self, threads: int) -> Appetite | None:
        """Returns how much work this back end wants, or None for what keeps the threads busy."""
        return None

    def explain(self, reason: str) -> None:
        """Adds to the `reasons`, with a warning if this one is new."""
        if reason not in self.reasons:
            self.reasons.append(reason)
            logging.getLogger("rocal_py").warning("rocal_py: %s", reason)

    def report(self) -> dict[str, Any]:
        """Returns this back end's part of `Pipeline.stats`."""
        return {"cache": self.fetcher.stats()}

    def _queue_for_planning(self) -> None:
        if self._plans_alone:
            with self.stats.timing("queuing"):  # which is no stage
                self._planning_lock.take()

    def _fetch(self, ids: Ids, color: Color) -> ImageBatch:
        return self.fetcher.fetch(ids, color)
