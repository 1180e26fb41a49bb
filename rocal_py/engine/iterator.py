"""The iterator over one epoch. It submits batch specs to an executor, and delivers the batches in order."""

import math
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator

from rocal_py.engine.batch import Batch
from rocal_py.engine.epochs import Progress
from rocal_py.engine.error_policy import check_error_rate
from rocal_py.engine.executors.base import Executor, PendingBatch, Window
from rocal_py.engine.sampler.epoch import Order
from rocal_py.engine.spec import BatchResult, BatchSpec
from rocal_py.engine.stats import Stats
from rocal_py.graph.nodes import Graph, Snapshot
from rocal_py.graph.settings import Settings
from rocal_py.sources.base import Source
from rocal_py.system.forking import Lock

_READ_AHEAD = 256  # samples past the prefetched batches, where storage is slow


class _Prefetcher:
    """An executor and its pending batches. Nothing here refers to the iterator, so dropping that stops it."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.pending: deque[PendingBatch] = deque()
        self.window = Window(1)
        """The executor's, as it was when batches were last submitted."""
        self.timeout = 15.0  # seconds to wait when it stops: a thread may be compiling a kernel

    def cancel(self) -> None:
        """Drops the pending batches."""
        while self.pending:
            self.pending.pop().cancel()

    def stop(self) -> None:
        """Closes the executor."""
        self.pending.clear()
        self.executor.close(self.timeout)


class EpochIterator(Iterator[Batch]):
    """Gives the batches of one epoch. It alone knows the position, and which parameter values are current.

    Args:
        graph: Its parameters go into each spec.
        source: The data set.
        order_of: Takes an epoch's number and the seed, and says which samples each batch has.
        settings: The pipeline's.
        stats: Gets the counts and the caller's waiting time.
        new_executor: Starts an executor. The iterator closes it at the epoch's end, and after an error.
        progress: Where to start. The iterator keeps it up to date.
        stride: Gives only every `stride`-th batch, as one of a DataLoader's workers does.
    """

    def __init__(
        self,
        graph: Graph,
        source: Source,
        order_of: Callable[[int, int], Order],
        settings: Settings,
        stats: Stats,
        new_executor: Callable[[], Executor],
        progress: Progress,
        stride: int = 1,
    ) -> None:
        self._graph = graph
        self._source = source
        self._order_of = order_of
        self._settings = settings
        self._stats = stats
        self._new_executor = new_executor
        self._progress = progress
        self._stride = stride
        self._prefetcher: _Prefetcher | None = None
        self._last_delivery: float | None = None
        self._lock = Lock()
        weakref.finalize(self, progress.drop)
        self._start()

    @property
    def remaining(self) -> int:
        """How many samples are still to come."""
        return self._epoch.samples_from(self._todo.start) if self._todo else 0

    @property
    def started(self) -> bool:
        """Whether it has been asked for a batch."""
        return bool(self._progress.delivered or self._progress.finished)

    def __next__(self) -> Batch:
        with self._lock:
            return self._deliver()

    def finish(self) -> None:
        """Ends the epoch here, as if it had run to its end."""
        self._todo = range(0)
        self._progress.finished = True
        self.close()

    def close(self) -> None:
        """Stops the executor. Another starts if a further batch is asked for."""
        if self._prefetcher:
            self._prefetcher = None
            self._stop_prefetcher()

    def _start(self) -> None:
        progress = self._progress
        self._epoch = self._order_of(progress.epoch, progress.seed)
        self._move_to(progress.batch)
        self._bad_files: dict[int, str] = {}
        self._source.release(progress.epoch, progress.batch * self._settings.batch_size)
        self._prefetch()

    def _move_to(self, batch: int) -> None:
        self._todo = range(batch, self._epoch.batch_count(batch), self._stride)

    def _deliver(self) -> Batch:
        if self._progress.epoch_changed and not self._progress.finished:
            self._progress.epoch_changed = False
            self.close()
            self._start()
        if not self._todo:
            self._progress.finished = True
            raise StopIteration
        start = time.perf_counter()
        try:
            spec, result = self._take_next()
        except BaseException as error:
            if self._prefetcher and not isinstance(error, Exception):
                self._prefetcher.timeout = 0.5  # Ctrl-C does not wait for a stuck read
            self.close()
            if isinstance(error, Exception):  # as in torch, a caller who carries on gets the next batch
                self._move_to(self._todo[0] + self._stride)  # but a run that resumes tries this one again
            raise
        self._progress.batch = self._todo[0] + 1
        self._progress.delivered += 1
        self._move_to(self._todo[0] + self._stride)
        self._source.release(spec.samples.epoch, int(spec.samples.ids[0]))
        for name, values in result.parameter_draws.items():
            self._graph.parameters[name].record(values)
        self._prefetch()
        now = time.perf_counter()
        in_caller = start - (self._last_delivery or start)
        self._stats.add(
            batches=1,
            samples=len(result.batch.info.ids),
            waiting=now - start,
            caller=in_caller,
            **result.counts,
        )
        self._last_delivery = now
        return result.batch

    def _take_next(self) -> tuple[BatchSpec, BatchResult]:
        """Waits for the next batch, made with the parameters as they are now."""
        pending = self._wait()
        if self._is_stale(pending):  # only once more, or steady updates would starve the caller
            pending = self._wait()
        spec = pending[0].spec
        result = pending.popleft().result()
        if result.bad_files:
            self._stats.note_bad_files(result.bad_files)
            self._bad_files |= result.bad_files
            check_error_rate(self._bad_files, self._epoch.ids, self._settings.max_error_rate)
        if pending and self._prefetcher:
            pending[min(self._prefetcher.window.together, len(pending)) - 1].expect()
        return spec, result

    def _wait(self) -> deque[PendingBatch]:
        """Returns the pending batches once the first is made. If that is stale, all are submitted again."""
        if self._prefetcher and self._prefetcher.executor.is_inherited:
            self._prefetcher = None
        if self._prefetcher and self._is_stale(self._prefetcher.pending):
            self._prefetcher.cancel()
        if not (self._prefetcher and self._prefetcher.pending):
            self._prefetch()
        assert self._prefetcher
        self._prefetcher.pending[0].wait()
        return self._prefetcher.pending

    def _is_stale(self, pending: deque[PendingBatch]) -> bool:
        """Whether the next batch has other parameter values than the current ones."""
        return bool(pending) and pending[0].spec.parameters != self._graph.snapshot()

    def _prefetch(self) -> None:
        """Submits batches until the executor has as many as it wants."""
        if not self._todo:
            self.close()
            return
        if not self._prefetcher:
            self._prefetcher = _Prefetcher(self._new_executor())
            self._stop_prefetcher = weakref.finalize(self, self._prefetcher.stop)
        prefetcher = self._prefetcher
        executor, pending = prefetcher.executor, prefetcher.pending
        while self._next_lot(prefetcher):  # asking for the window at each small batch would be slow
            prefetcher.window = executor.window()
            if indices := self._next_lot(prefetcher):
                parameters = self._graph.snapshot()
                pending += executor.submit([self._spec(index, parameters) for index in indices])
        depth, batch_size = prefetcher.window.depth, self._settings.batch_size
        if later := self._todo[depth : depth + 1 + _READ_AHEAD // batch_size]:
            # This window moves on by one batch at a time, so only its last is new.
            executor.read_ahead(self._epoch.batch(later[-1])[0].ids)

    def _next_lot(self, prefetcher: _Prefetcher) -> range:
        """Returns the batches to submit together next, or none if the window has no room for them."""
        depth, together, fewest = prefetcher.window
        ahead = len(prefetcher.pending)
        # The first batch is needed soonest, so lots grow. The last ones shrink, so that all end together.
        count = min(together, ahead, math.ceil(together * (len(self._todo) - ahead) / depth))
        indices = self._todo[ahead : ahead + (max(count, fewest) if ahead else 1)]
        return indices if ahead + len(indices) <= depth else range(0)

    def _spec(self, index: int, parameters: Snapshot) -> BatchSpec:
        return BatchSpec(*self._epoch.batch(index), parameters, self._settings.on_error)
