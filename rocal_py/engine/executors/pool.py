"""A pool of workers outside this process. It lasts from epoch to epoch, and replaces those it loses."""

import contextlib
import os
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.worker import PickledPipeline, Reply
from rocal_py.errors import WorkerError

_ATTEMPTS = 3
"""A task, or a worker's start, is tried so often. More losses than that are no chance."""
_IN_FLIGHT = 2  # tasks at one worker, so that it need not wait for the next
_IDLE_SECONDS = 30.0  # before a worker gives back its memory, which is slow to get again


class WorkerLostError(Exception):
    """A worker has died, or cannot be reached. The message says how."""


class Link(ABC):
    """The connection to one worker. Only `close` may be called from a second thread.

    Its other methods raise `WorkerLostError` if the worker is gone.
    """

    @abstractmethod
    def load(self, pipeline: Any) -> None:
        """Sends a result of `Transport.publish`, and waits until the worker has it or has failed."""

    @abstractmethod
    def send(self, specs: Sequence[BatchSpec]) -> None:
        """Asks for batches, and returns at once."""

    @abstractmethod
    def receive(self) -> Reply:
        """Waits for the answer to the oldest `send`."""

    def rest(self) -> None:  # noqa: B027
        """Says that there has been no work for a while, so that the worker can give back its memory."""

    @abstractmethod
    def close(self) -> None:
        """Ends the worker."""


class Transport(ABC):
    """A kind of worker."""

    @abstractmethod
    def publish(self, pipeline: PickledPipeline) -> Any:
        """Puts a pipeline where all workers can get it, and returns what `Link.load` takes."""

    @abstractmethod
    def connect(self) -> Link:
        """Starts a worker. The calling thread lasts for as long as the pool does."""

    def close(self) -> None:  # noqa: B027
        """Ends whatever it keeps for starting workers. A later `connect` starts that again."""


@dataclass(eq=False)
class _Task:
    """Some specs, and the future of their reply."""

    pipeline: Any
    specs: Sequence[BatchSpec]
    future: Future[Reply] = field(default_factory=Future)
    losses: int = 0


class WorkerPool:
    """Gives tasks to whichever of `count` workers is free. A thread of this process looks after each worker.

    Args:
        transport: Starts the workers.
        count: How many to keep.
        pipeline: A result of `transport.publish`, which a new worker loads before it counts as `ready`.
        rehearsal: Batches that it makes before that too, so that it has its kernels.
    """

    def __init__(
        self, transport: Transport, count: int, pipeline: Any, rehearsal: Sequence[BatchSpec] = ()
    ) -> None:
        self.transport = transport
        self.count = count
        self.ready = 0
        """The workers that can take tasks."""
        self.failure: Exception | None = None
        """Why workers cannot start. Once it is set, every task fails with it."""
        self.process = os.getpid()
        self._latest_pipeline = pipeline
        self._rehearsal = rehearsal
        self._tasks: deque[_Task] = deque()
        self._links: set[Link] = set()
        self._idle = 0
        self._changed = threading.Condition()
        for _ in range(count):
            threading.Thread(target=self._keep_worker, name="rocal_py link", daemon=True).start()

    def submit(self, pipeline: Any, specs: Sequence[BatchSpec]) -> Future[Reply]:
        """Queues a task. `pipeline` is a result of `transport.publish`."""
        task = _Task(pipeline, specs)
        with self._changed:
            if self.failure:
                task.future.set_exception(self.failure)
            else:
                self._latest_pipeline = pipeline
                self._tasks.append(task)
                self._changed.notify()
        return task.future

    def close(self, cause: Exception | None = None) -> None:
        """Ends the workers, and fails the tasks that are left. In a forked copy it does nothing."""
        if self.process != os.getpid():
            return
        with self._changed:
            self.failure = self.failure or cause or WorkerError("the pipeline's workers have been stopped")
            self._changed.notify_all()
            self._requeue([], "")
            links = [*self._links]
        self.transport.close()
        for link in links:
            link.close()

    def _keep_worker(self) -> None:
        """Starts a worker and serves it tasks, and then its replacements."""
        failed_starts = 0
        while not self.failure:
            in_flight: deque[_Task] = deque()
            loss = ""
            try:
                with self._connected() as link:
                    failed_starts += 1
                    pipeline = self._prepare(link)
                    failed_starts = 0
                    self._serve(link, pipeline, in_flight)
            except WorkerLostError as error:
                loss = str(error)
                if failed_starts >= _ATTEMPTS:
                    self.close(WorkerError(f"workers end as they start: {loss}"))
            except Exception as error:
                self.close(error)
            with self._changed:
                self._requeue(in_flight, loss)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Link]:
        link = self.transport.connect()
        try:
            with self._changed:
                if self.failure:
                    raise self.failure
                self._links.add(link)
            yield link
        finally:
            with self._changed:
                self._links.discard(link)
            link.close()

    def _prepare(self, link: Link) -> Any:
        """Readies a new worker, and returns the pipeline that it has."""
        link.load(pipeline := self._latest_pipeline)
        if self._rehearsal:
            link.send(self._rehearsal)
            link.receive()
        return pipeline

    def _serve(self, link: Link, pipeline: Any, in_flight: deque[_Task]) -> None:
        """Runs tasks on a worker until the pool is closed."""
        with self._changed:
            self.ready += 1
        try:
            while not self.failure:
                while len(in_flight) < _IN_FLIGHT and self._take(in_flight, pipeline):
                    if in_flight[-1].pipeline is not pipeline:
                        link.load(pipeline := in_flight[-1].pipeline)
                    link.send(in_flight[-1].specs)
                if in_flight:
                    in_flight[0].future.set_result(link.receive())
                    in_flight.popleft()
                else:
                    link.rest()
        finally:
            with self._changed:
                self.ready -= 1

    def _take(self, in_flight: deque[_Task], pipeline: Any) -> bool:
        """Moves the next task to a worker's. An idle worker waits a while for one, and goes first."""
        with self._changed:
            if not in_flight:
                self._idle += 1
                self._changed.wait_for(lambda: self._tasks or self.failure, _IDLE_SECONDS)
                self._idle -= 1
            while self._tasks:
                # Later tasks overtake one that waits here, and fill the caller's window while it waits for
                # that one. So a second is given only if the queue still has a task for every worker.
                is_spare = len(self._tasks) > self._idle + self.count and self._tasks[0].pipeline is pipeline
                if in_flight and not is_spare:
                    break
                task = self._tasks.popleft()
                if task.future.running() or task.future.set_running_or_notify_cancel():
                    in_flight.append(task)
                    return True
        return False

    def _requeue(self, lost: Sequence[_Task], loss: str) -> None:
        """Puts a lost worker's tasks first in the queue, and fails those that have no hope. Hold the lock."""
        if lost:
            lost[0].losses += 1  # the one that it was working on
        self._tasks.extendleft(reversed(lost))
        for task in [task for task in self._tasks if self.failure or task.losses >= _ATTEMPTS]:
            self._tasks.remove(task)
            if task.future.running() or task.future.set_running_or_notify_cancel():
                step = task.specs[0].samples.step
                message = f"{_ATTEMPTS} workers in turn ended while making the batch of step {step}: {loss}"
                task.future.set_exception(self.failure or WorkerError(message))
        self._changed.notify_all()
