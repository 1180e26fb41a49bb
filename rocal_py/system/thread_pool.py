"""A pool of daemon threads that lasts for one iteration over the data.

Unlike a thread of `ThreadPoolExecutor`, one that is stuck in a read cannot keep the process alive.
"""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from rocal_py.system.forking import delaying_forks

Result = TypeVar("Result")
_Task = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]


class ThreadPool:
    """A pool of up to `count` threads, started as they are needed, that begin tasks in the order given."""

    def __init__(self, count: int, name: str) -> None:
        self._max_threads = count
        self._name = name
        self._tasks: SimpleQueue[_Task | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._lock = threading.RLock()
        self._stopped = False
        self.process = os.getpid()
        """The id of the process that has the threads."""

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Queues `function(*arguments)` and returns its future, which is cancelled if the pool is stopped."""
        future: Future[Result] = Future()
        with self._lock:
            if self._stopped:
                future.cancel()
                return future
            self._tasks.put((future, function, arguments))
            if len(self._threads) < self._max_threads:
                thread = threading.Thread(target=self._work, name=f"rocal_py {self._name}", daemon=True)
                thread.start()
                self._threads.append(thread)
        return future

    def share(self, parts: Sequence[Callable[[], None]]) -> None:
        """Runs some functions on the calling thread, and on any of the pool's that come free meanwhile.

        It returns once all have ended, and raises the exception of the first that has raised one.
        """
        futures: list[Future[None]] = [Future() for _ in parts]
        untaken = deque(zip(futures, parts, strict=True))
        for _ in range(min(len(parts), self._max_threads) - 1):
            self.submit(self._run_parts, untaken)
        self._run_parts(untaken)
        wait(futures)
        for future in futures:
            future.result()

    def stop(self, deadline: float) -> None:
        """Cancels the tasks that have not begun, and waits for the others until `deadline`.

        The deadline is a value of `time.monotonic()`.
        """
        if self.process != os.getpid():  # a fork has none of the threads
            return
        with self._lock:
            self._stopped = True
            self._tasks.put(None)
        for thread in self._threads:
            if thread is not threading.current_thread():  # the garbage collector runs on any thread
                thread.join(max(deadline - time.monotonic(), 0))

    @staticmethod
    def run(future: Future[Result], function: Callable[..., Result], *arguments: Any) -> None:
        """Calls a function unless the future is cancelled, and gives the future its result or error."""
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)

    def _work(self) -> None:
        """Runs queued tasks on this thread, until the None that `stop` queues."""
        while task := self._tasks.get():
            future, function, arguments = task
            if self._stopped:
                future.cancel()
            with delaying_forks():
                self.run(future, function, *arguments)
            del task, future, function, arguments  # or an idle thread would hold on to a batch
        self._tasks.put(None)  # passes the signal to stop on to the next thread

    def _run_parts(self, parts: deque[tuple[Future[None], Callable[[], None]]]) -> None:
        """Runs the parts that no other thread has taken."""
        with contextlib.suppress(IndexError):
            while True:
                future, part = parts.popleft()
                if self._stopped:
                    future.cancel()
                self.run(future, part)
