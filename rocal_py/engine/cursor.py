"""One pass over one epoch, with batches made ahead on threads."""

import math
import os
import time
import weakref
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

from rocal_py.engine.batch import Batch
from rocal_py.engine.buffers import Allocate
from rocal_py.engine.faults import Faults
from rocal_py.engine.machine import loader_workers, rank_cores
from rocal_py.engine.order import Order
from rocal_py.engine.reading import READ_THREADS
from rocal_py.engine.runner import Job, Part, Runner
from rocal_py.engine.timeline import Progress
from rocal_py.engine.workers import Workers
from rocal_py.forking import Lock
from rocal_py.graph.nodes import Graph

CHUNK_SECONDS = 0.025
"""Long enough that planning, which holds the GIL, is a small share; short enough to stop at once."""
_SECONDS_FOR_A_THREAD = 0.005  # the more threads share the GIL, the less of it each may take
STALL_SECONDS = 30.0
_FIRST_CHUNK = 8
_READ_AHEAD = 256  # samples past the prefetched batches, where storage is slow


class _Begun(NamedTuple):
    job: Job
    chunks: list[Future[None]]


class _Crew:
    """The threads of a pass. Nothing here refers to the cursor, so dropping the cursor stops them."""

    def __init__(self, runner: Runner, threads: int) -> None:
        self.runner = runner
        self.workers, self.readers = Workers(threads, "worker"), Workers(READ_THREADS, "reader")
        self.begun: deque[_Begun] = deque()
        self.patience = 15.0  # seconds: a thread may be compiling a kernel

    def begin(self, job: Job, chunk_size: int) -> None:
        self.runner.storage.read_ahead(job.samples.ids, self.readers)
        chunks = [self.workers.submit(self._run, job, part) for part in job.parts(chunk_size)]
        self.begun.append(_Begun(job, chunks))

    def cancel(self) -> None:
        while self.begun:
            for chunk in self.begun.pop().chunks:
                chunk.cancel()

    def stop(self) -> None:
        self.begun.clear()
        deadline = time.monotonic() + self.patience
        self.workers.stop(deadline)
        self.readers.stop(deadline)
        self.runner.storage.reset()

    def _run(self, job: Job, part: Part) -> None:
        ids = job.samples.ids[part[0]]
        self.runner.storage.read_ahead(ids, self.readers)  # if reads have only now turned out slow
        self.runner.run(job, part)
        self.runner.storage.forget(ids)


class Cursor(Iterator[Batch]):
    """One pass over an epoch. It gives every `stride`-th batch, from the one that `progress` is at."""

    def __init__(
        self,
        graph: Graph,
        runner: Runner,
        order: Order,
        progress: Progress,
        allocate: Allocate | None = None,
        stride: int = 1,
    ) -> None:
        self._graph, self._runner, self._progress, self._allocate = graph, runner, progress, allocate
        self._order, self._stride = order, stride
        self._threads = runner.settings.num_threads or max(rank_cores() // loader_workers(), 1)
        self._crew: _Crew | None = None
        self._left_at: float | None = None
        self._turn = Lock()
        weakref.finalize(self, progress.drop)
        self._start()

    def _start(self) -> None:
        runner, progress = self._runner, self._progress
        self._epoch = self._order.epoch(progress.epoch, progress.seed)
        self._todo = range(progress.batch, self._order.batch_count(progress.epoch), self._stride)
        self._faults = Faults(runner.settings, self._epoch.ids, runner.bad_files)
        runner.source.release(progress.epoch, progress.batch * runner.settings.batch_size)
        self._prefetch()

    @property
    def remaining(self) -> int:
        """Samples still to come."""
        size = self._runner.settings.batch_size
        return len(self._epoch.ids[self._todo.start * size :]) if self._todo else 0

    @property
    def started(self) -> bool:
        return bool(self._progress.delivered or self._progress.finished)

    def __next__(self) -> Batch:
        with self._turn:
            return self._deliver()

    def _deliver(self) -> Batch:
        if self._progress.renamed and not self._progress.finished:
            self._progress.renamed = False
            self.close()
            self._start()
        if not self._todo:
            self._progress.finished = True
            raise StopIteration
        start = time.perf_counter()
        try:
            job = self._wait()
            if job.snapshot != self._graph.snapshot():  # only once, or steady updates would starve the caller
                job = self._wait()
            assert self._crew
            self._crew.begun.popleft()
            batch = self._runner.finish(job)
            self._look_ahead()
        except BaseException as error:
            if self._crew and not isinstance(error, Exception):
                self._crew.patience = 0.5  # Ctrl-C does not wait for a stuck read
            self.close()
            if isinstance(error, Exception):  # as in torch, a caller who carries on gets the next batch
                self._todo = self._todo[1:]  # but a run that resumes from here tries this one again
            raise
        self._progress.batch, self._todo = self._todo[0] + 1, self._todo[1:]
        self._progress.delivered += 1
        self._runner.source.release(job.samples.epoch, int(job.samples.ids[0]))
        for parameter, values in job.last_draws.items():
            parameter.record(values)
        self._prefetch()
        now, elsewhere = time.perf_counter(), start - (self._left_at or start)
        self._runner.count(batches=1, samples=len(batch.info.ids), waiting=now - start, caller=elsewhere)
        self._runner.count(**job.box_counts)
        self._left_at = now
        return batch

    def finish(self) -> None:
        """Ends the pass here, as if it had run to its end."""
        self._todo, self._progress.finished = range(0), True
        self.close()

    def close(self) -> None:
        """Stops the threads. They start again if another batch is asked for."""
        if self._crew:
            self._crew = None
            self._stop()

    def _look_ahead(self) -> None:
        if self._crew and self._crew.begun:
            job, chunks = self._crew.begun[0]
            if all(chunk.done() and not chunk.exception() for chunk in chunks):
                self._runner.expect(job)

    def _wait(self) -> Job:
        if self._crew and self._crew.workers.process != os.getpid():
            self._crew = None
        if self._crew and any(begun.job.snapshot != self._graph.snapshot() for begun in self._crew.begun):
            self._crew.cancel()
        self._prefetch()
        assert self._crew
        job, chunks = self._crew.begun[0]
        for chunk in chunks:
            while True:
                try:
                    chunk.exception(STALL_SECONDS)
                    break
                except TimeoutError:
                    self._runner.storage.warn_of_stall(STALL_SECONDS / 2)
            chunk.result()
        return job

    def _prefetch(self) -> None:
        if not self._todo:
            self.close()
            return
        if not self._crew:
            self._crew = _Crew(self._runner, self._threads)
            self._stop = weakref.finalize(self, self._crew.stop)
        settings, threads, seconds = self._runner.settings, self._threads, self._runner.sample_seconds
        span = max(CHUNK_SECONDS, threads * _SECONDS_FOR_A_THREAD)
        size = min(math.ceil(span / seconds) if seconds else _FIRST_CHUNK, settings.batch_size)
        size = settings.batch_size if self._graph.whole_batch else size
        depth = settings.prefetch_queue_depth or self._runner.depth(threads)
        depth = depth or math.ceil(threads * size / settings.batch_size) + 1 + threads // 8
        self._runner.buffers.limit = (depth + 2) * len(self._graph.results)
        for ahead in range(len(self._crew.begun), min(depth, len(self._todo))):
            # Every thread gets a part of what is in flight, of the first batch, and of the epoch's end.
            batches = 1 if ahead == 0 else min(depth, len(self._todo) - ahead)
            shared = math.ceil(batches * settings.batch_size / threads)
            self._crew.begin(self._job(self._todo[ahead]), min(size, max(shared, size // 4)))
        further = self._todo[depth : depth + 1 + _READ_AHEAD // settings.batch_size]
        if further:  # the window moves on by one batch at a time, so only its last is new
            ids = self._epoch.samples(further[-1], settings.batch_size).ids
            self._runner.storage.read_ahead(ids, self._crew.readers)

    def _job(self, index: int) -> Job:
        size = self._runner.settings.batch_size
        samples, padded = self._epoch.samples(index, size), self._epoch.padded[index * size :][:size]
        return self._runner.job(self._graph, samples, padded, self._faults, self._allocate)
