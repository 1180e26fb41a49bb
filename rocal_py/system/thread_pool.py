"""A pool of daemon threads that lasts for one iteration over the data.

Unlike a thread of `ThreadPoolExecutor`, one that is stuck in a read cannot keep the process alive.
"""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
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

    def _work(self) -> None:
        """Runs queued tasks on this thread, until the None that `stop` queues."""
        while task := self._tasks.get():
            self._run(*task)
            del task  # or an idle thread would hold on to a batch
        self._tasks.put(None)  # passes the signal to stop on to the next thread

    def _run(self, future: Future[Any], function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        """Runs one task unless it is cancelled, and gives its future the result or the exception."""
        if self._stopped:
            future.cancel()
        if future.set_running_or_notify_cancel():
            try:
                with delaying_forks():
                    result = function(*arguments)
                future.set_result(result)
            except BaseException as error:
                future.set_exception(error)
