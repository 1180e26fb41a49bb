"""The executor that makes batches on threads of this process.

One thread plans a chunk, which holds the GIL and costs about the same for any number of samples. So a chunk
is large, and may span several batches. Its groups then run with no Python, on any threads that are free.
"""

import functools
import itertools
import math
import time
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np

from rocal_py.engine.backend import Appetite, RunGroups
from rocal_py.engine.batch_maker import BatchMaker, ChunkRows, Job
from rocal_py.engine.executors.base import Executor, PendingBatch, Window
from rocal_py.engine.spec import BatchResult, BatchSpec
from rocal_py.parameters.stream import Ids
from rocal_py.system.buffers import Allocate
from rocal_py.system.thread_pool import ThreadPool

STALL_SECONDS = 30.0
"""After so long a wait for a batch, the reads that hold it up are logged."""
READ_THREADS = 48

_SHARE_SECONDS = 0.008
"""A thread takes this much of a chunk's groups at a time, at least."""
_SHARES_A_SECOND = 1000  # among all threads, since each begins and ends under the GIL


class ThreadExecutor(Executor):
    """Cuts batches into chunks, or joins them into one, and makes those on threads.

    Args:
        maker: Makes the chunks.
        threads: How many threads to use.
        allocate: Gives the memory of batches, in place of the maker's pool.
    """

    def __init__(self, maker: BatchMaker, threads: int, allocate: Allocate | None = None) -> None:
        super().__init__()
        self._maker = maker
        self._threads = threads
        self._share_seconds = max(_SHARE_SECONDS, threads / _SHARES_A_SECOND)
        self._allocate = allocate
        self._settings = maker.backend.settings
        self._reader = maker.backend.fetcher.reader
        self._workers = ThreadPool(threads, "worker")
        self._read_threads = ThreadPool(READ_THREADS, "reader")

    def window(self) -> Window:
        maker, threads, batch_size = self._maker, self._threads, self._settings.batch_size
        size, smallest, chunks = maker.backend.appetite(threads) or self._appetite()
        together = maker.batches_together(size)
        if depth := self._settings.prefetch_queue_depth:
            together = min(together, max(depth // 3, 1))
        else:
            depth = max(math.ceil(chunks * min(size / batch_size, together)), 2)
        maker.buffers.limit = (depth + 2) * len(maker.graph.results)
        return Window(depth, together, min(max(smallest // batch_size, 1), together))

    def submit(self, specs: Sequence[BatchSpec]) -> list[PendingBatch]:
        maker = self._maker
        jobs = [maker.start(spec, self._allocate) for spec in specs]
        for spec in specs:
            self.read_ahead(spec.samples.ids)
        if len(jobs) > 1:
            tasks = [self._workers.submit(self._run_together, jobs)]
        else:
            chunks = maker.chunks(jobs[0], self._chunk_size())
            tasks = [self._workers.submit(self._run_chunk, jobs[0], rows) for rows in chunks]
        return [ThreadedBatch(maker, job, tasks) for job in jobs]

    def read_ahead(self, ids: Ids) -> None:
        self._reader.read_ahead(ids, self._read_threads)

    def close(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        self._workers.stop(deadline)
        self._read_threads.stop(deadline)
        self._reader.reset()

    def _appetite(self) -> Appetite:
        """Returns what keeps the threads busy: as much work as they do in the time that a chunk takes."""
        costs, threads, size = self._maker.costs, self._threads, self._chunk_size()
        # One thread plans it, and then its parts wait for threads, run, and wait for those before them.
        running_share = 3 * self._share_seconds / (size * costs.seconds) if costs.seconds else 0
        busy = min(math.ceil(threads * (1.5 * costs.planning_share + running_share)), threads)
        return Appetite(size, self._maker.chunk_size(threads), busy + 2)

    def _chunk_size(self) -> int:
        return self._maker.chunk_size(self._threads, self._maker.backend.serial_seconds)

    def _run_chunk(self, job: Job, rows: ChunkRows) -> None:
        ids = job.spec.samples.ids[rows.positions]
        self.read_ahead(ids)  # in case reads have only now turned out slow
        self._maker.run(job, rows, self._share)
        self._reader.forget(ids)

    def _run_together(self, jobs: Sequence[Job]) -> None:
        ids = np.concatenate([job.spec.samples.ids for job in jobs])
        self.read_ahead(ids)
        self._maker.run_whole(jobs, self._share)
        self._reader.forget(ids)

    def _share(self, run_groups: RunGroups, groups: int) -> None:
        """See `Share`. Threads that come free take parts too, and the caller runs the rest."""
        seconds = groups * self._maker.costs.running_seconds
        count = max(min(round(seconds / self._share_seconds), groups), 1) if self._threads > 1 else 1
        bounds = itertools.pairwise(groups * part // count for part in range(count + 1))
        self._workers.share([functools.partial(run_groups, first, end) for first, end in bounds])


class ThreadedBatch(PendingBatch):
    """A batch that is whole once some tasks on threads are done."""

    def __init__(self, maker: BatchMaker, job: Job, tasks: Sequence[Future[None]]) -> None:
        self.spec = job.spec
        self._maker = maker
        self._job = job
        self._tasks = tasks

    def wait(self) -> None:
        for task in self._tasks:
            while True:
                try:
                    task.exception(STALL_SECONDS)
                    break
                except TimeoutError:
                    self._on_stall(STALL_SECONDS)
            task.result()
        if self._job.error:
            raise self._job.error

    def result(self) -> BatchResult:
        return self._maker.finish(self._job)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def expect(self) -> None:
        if all(task.done() and not task.exception() for task in self._tasks) and not self._job.error:
            self._job.collator.launch()

    def _on_stall(self, seconds: float) -> None:
        """Is called each time that `wait` has waited for another so many seconds."""
        self._maker.backend.fetcher.reader.warn_of_stall(seconds / 2)
