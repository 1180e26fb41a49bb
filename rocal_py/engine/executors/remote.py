"""The executor that has batches made by a pool of workers: processes on this machine, or actors on Ray."""

import logging
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from rocal_py.engine.batch_maker import BatchMaker, Job
from rocal_py.engine.executors.base import Executor, PendingBatch, Window
from rocal_py.engine.executors.pool import WorkerPool
from rocal_py.engine.executors.threads import ThreadedBatch
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.split import Split
from rocal_py.engine.worker import Failure, MadeBatch, Reply
from rocal_py.errors import WorkerError
from rocal_py.system.buffers import Allocate
from rocal_py.system.thread_pool import ThreadPool

START_SECONDS = 600.0
"""A wait for a batch fails if the pool has had no worker for so long. A cluster may take minutes to grow."""
_CHUNKS_AS_FOR_THREADS = 4
_BYTES_FOR_A_WORKER = 3 * 2**26
"""Of the batches in flight, unless single ones are too large for that."""
_FEWEST_TASKS, _AMPLE_TASKS, _MOST_TASKS = 1.5, 2.5, 4
"""In flight, for each worker. With ample ones, a worker has its next at hand when it ends one."""
_LONG_TASK_SECONDS = 0.06  # beside which the wait for the next does not matter


class Assignment(NamedTuple):
    """The workers, and what they are to run."""

    pool: WorkerPool
    pipeline: Any
    """As `WorkerPool.submit` takes it."""
    split: Split | None
    """If set, workers run its head, and this process the rest. If not, their memory becomes the batch."""


class RemoteExecutor(Executor):
    """Sends specs to workers.

    Args:
        maker: The pipeline's own, which finishes the batches.
        assignment: The workers.
        threads: How many threads may run a split graph's tail.
        allocate: Gives the memory that those write to, in place of the maker's pool.
    """

    def __init__(
        self, maker: BatchMaker, assignment: Assignment, threads: int, allocate: Allocate | None = None
    ) -> None:
        super().__init__()
        self._maker = maker
        self._assignment = assignment
        self._allocate = allocate
        self._threads = ThreadPool(threads, "worker")
        self._replies: set[Future[Reply]] = set()

    def window(self) -> Window:
        maker, settings, count = self._maker, self._maker.backend.settings, self._assignment.pool.count
        batches = _BYTES_FOR_A_WORKER / max(settings.batch_size * maker.costs.output_bytes, 1)
        together = maker.batches_together(maker.chunk_size(_CHUNKS_AS_FOR_THREADS))
        is_long = together * settings.batch_size * maker.costs.seconds > _LONG_TASK_SECONDS
        together = max(min(together, int(batches / (_FEWEST_TASKS if is_long else _AMPLE_TASKS))), 1)
        most = _MOST_TASKS if maker.costs.seconds else _FEWEST_TASKS  # sizes are unknown at first
        tasks = int(count * min(max(batches / together, _FEWEST_TASKS), most)) + 1
        if depth := settings.prefetch_queue_depth:
            window = Window(depth, min(together, max(depth // tasks, 1)))
        else:
            window = Window(tasks * together, together)
        maker.buffers.limit = (window.depth + 2) * len(maker.graph.results)
        return window

    def submit(self, specs: Sequence[BatchSpec]) -> list[PendingBatch]:
        pool, pipeline, _ = self._assignment
        jobs = [self._maker.start(spec, self._allocate) for spec in specs]
        done: Future[None] = Future()
        reply = pool.submit(pipeline, specs)
        self._replies.add(reply)
        weak_reply = weakref.ref(reply)  # a cycle would keep the memory of a batch that is dropped
        done.add_done_callback(lambda _: (unwanted := weak_reply()) and unwanted.cancel())
        reply.add_done_callback(lambda reply: self._on_reply(jobs, reply, done))
        return [_RemoteBatch(self._maker, job, done, pool) for job in jobs]

    def close(self, timeout: float) -> None:
        for reply in self._replies.copy():
            reply.cancel()
        self._threads.stop(time.monotonic() + timeout)

    def _on_reply(self, jobs: list[Job], reply: Future[Reply], done: Future[None]) -> None:
        """Fills the jobs from a reply: on the link's thread, or on one of ours if there is a tail."""
        self._replies.discard(reply)
        if reply.cancelled():
            return
        if self._assignment.split:
            self._threads.submit(ThreadPool.run, done, self._fill, jobs, reply)
        else:
            ThreadPool.run(done, self._fill, jobs, reply)

    def _fill(self, jobs: list[Job], future: Future[Reply]) -> None:
        maker, reply = self._maker, future.result()
        maker.costs = reply.costs
        maker.backend.stats.add(**reply.stats)
        maker.backend.stats.note_bad_files(reply.bad_files)
        maker.backend.fetcher.caches.add_counts(reply.cache_counts)
        made: MadeBatch | Failure
        for job, made in zip(jobs, reply.batches, strict=True):
            if isinstance(made, Failure):
                job.error = made.error()
                continue
            job.bad_files = made.bad_files
            job.parameter_draws = made.parameter_draws
            if split := self._assignment.split:
                maker.run_tail(job, split, made.contents)
            else:
                job.collator.contents = made.contents
        reply.batches.clear()  # or the future would keep their memory


class _RemoteBatch(ThreadedBatch):
    """A batch that is with a worker."""

    def __init__(self, maker: BatchMaker, job: Job, done: Future[None], pool: WorkerPool) -> None:
        super().__init__(maker, job, [done])
        self._pool = pool
        self._seconds_with_no_worker = 0.0

    def _on_stall(self, seconds: float) -> None:
        self._seconds_with_no_worker = 0.0 if self._pool.ready else self._seconds_with_no_worker + seconds
        if self._seconds_with_no_worker >= START_SECONDS:
            raise WorkerError(
                f"no worker has started in {START_SECONDS:.0f} s; has the cluster any free CPU?"
            )
        message = "rocal_py: still waiting for the batch of step %d; %d of %d workers are running"
        logging.getLogger("rocal_py").warning(
            message, self.spec.samples.step, self._pool.ready, self._pool.count
        )
