"""An executor makes batches from their specs, ahead of the caller. `ThreadExecutor` does so on threads."""

import math
import os
import time
from abc import ABC, abstractmethod
from concurrent.futures import Future

from rocal_py.engine.batch_maker import BatchMaker, ChunkRows, Job
from rocal_py.engine.spec import BatchResult, BatchSpec
from rocal_py.parameters.stream import Ids
from rocal_py.system.buffers import Allocate
from rocal_py.system.thread_pool import ThreadPool

CHUNK_SECONDS = 0.025
"""Long enough that planning, which holds the GIL, is a small share; short enough to stop at once."""
STALL_SECONDS = 30.0
"""After so long a wait for a batch, the reads that hold it up are logged."""
READ_THREADS = 48

_SECONDS_FOR_A_THREAD = 0.005  # the more threads share the GIL, the longer each one's chunks must be
_FIRST_CHUNK = 8  # samples, until one has been timed


class PendingBatch(ABC):
    """A batch that an executor has been asked for. Only the thread that submitted it may call it."""

    spec: BatchSpec

    @abstractmethod
    def wait(self) -> None:
        """Returns once the batch is made, or raises the error that making it met."""

    @abstractmethod
    def result(self) -> BatchResult:
        """Returns the batch. Call it once, after `wait`."""

    @abstractmethod
    def cancel(self) -> None:
        """Drops the work that has not begun."""

    def expect(self) -> None:  # noqa: B027
        """Says that this batch will be asked for next, so that a GPU can work on it meanwhile."""


class Executor(ABC):
    """Runs specs. It knows nothing of epochs, order or parameter updates, which are the iterator's."""

    def __init__(self) -> None:
        self._process = os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked process's copy, which has none of the workers."""
        return self._process != os.getpid()

    @abstractmethod
    def prefetch_depth(self) -> int:
        """Returns how many batches should be in flight."""

    @abstractmethod
    def submit(self, spec: BatchSpec, alongside: int) -> PendingBatch:
        """Starts on a batch. The workers are to be shared among `alongside` batches, this one included."""

    def read_ahead(self, ids: Ids) -> None:  # noqa: B027
        """Says that these samples will be submitted later, so that slow storage can start on them."""

    @abstractmethod
    def close(self, timeout: float) -> None:
        """Drops the work that has not begun, and waits so many seconds at most for the rest."""


class ThreadExecutor(Executor):
    """Cuts batches into chunks, and makes those on threads of this process.

    Args:
        maker: Makes the chunks.
        threads: How many threads to use.
        allocate: Gives the memory of batches, in place of the maker's pool.
    """

    def __init__(self, maker: BatchMaker, threads: int, allocate: Allocate | None = None) -> None:
        super().__init__()
        self._maker = maker
        self._threads = threads
        self._allocate = allocate
        self._settings = maker.backend.settings
        self._reader = maker.backend.fetcher.reader
        self._bad_in_epoch: dict[int, str] = {}
        self._workers = ThreadPool(threads, "worker")
        self._read_threads = ThreadPool(READ_THREADS, "reader")

    def prefetch_depth(self) -> int:
        threads = self._threads
        enough = math.ceil(threads * self._chunk_size() / self._settings.batch_size) + 1 + threads // 8
        depth = self._settings.prefetch_queue_depth or self._maker.backend.prefetch_depth(threads) or enough
        self._maker.buffers.limit = (depth + 2) * len(self._maker.graph.results)
        return depth

    def submit(self, spec: BatchSpec, alongside: int) -> PendingBatch:
        job = self._maker.start(spec, self._allocate, self._bad_in_epoch)
        self.read_ahead(spec.samples.ids)
        usual = self._chunk_size()
        one_for_each_thread = math.ceil(alongside * self._settings.batch_size / self._threads)
        size = min(usual, max(one_for_each_thread, usual // 4))
        chunks = [self._workers.submit(self._run, job, rows) for rows in self._maker.chunks(job, size)]
        return _ThreadedBatch(self._maker, job, chunks)

    def read_ahead(self, ids: Ids) -> None:
        self._reader.read_ahead(ids, self._read_threads)

    def close(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        self._workers.stop(deadline)
        self._read_threads.stop(deadline)
        self._reader.reset()

    def _chunk_size(self) -> int:
        """Returns how many samples take about `CHUNK_SECONDS`."""
        batch_size, seconds = self._settings.batch_size, self._maker.seconds_per_sample
        if self._maker.graph.whole_batch:
            return batch_size
        span = max(CHUNK_SECONDS, self._threads * _SECONDS_FOR_A_THREAD)
        return min(math.ceil(span / seconds) if seconds else _FIRST_CHUNK, batch_size)

    def _run(self, job: Job, rows: ChunkRows) -> None:
        ids = job.spec.samples.ids[rows.positions]
        self.read_ahead(ids)  # in case reads have only now turned out slow
        self._maker.run(job, rows)
        self._reader.forget(ids)


class _ThreadedBatch(PendingBatch):
    """A batch whose chunks are with a `ThreadExecutor`."""

    def __init__(self, maker: BatchMaker, job: Job, chunks: list[Future[None]]) -> None:
        self.spec = job.spec
        self._maker = maker
        self._job = job
        self._chunks = chunks

    def wait(self) -> None:
        for chunk in self._chunks:
            while True:
                try:
                    chunk.exception(STALL_SECONDS)
                    break
                except TimeoutError:
                    self._maker.backend.fetcher.reader.warn_of_stall(STALL_SECONDS / 2)
            chunk.result()

    def result(self) -> BatchResult:
        return self._maker.finish(self._job)

    def cancel(self) -> None:
        for chunk in self._chunks:
            chunk.cancel()

    def expect(self) -> None:
        if all(chunk.done() and not chunk.exception() for chunk in self._chunks):
            self._job.collator.launch()
