"""A pool of daemon threads that lasts for one iteration over the data.

Unlike a thread of `ThreadPoolExecutor`, one that is stuck in a read cannot keep the process alive.
"""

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
    """A pool of up to `count` threads, started as they are needed, that begin tasks in the order given.

    A task can `share` its work out in parts. Tasks go before parts, so that new parts are ready in time.
    """

    def __init__(self, count: int, name: str) -> None:
        self._max_threads = count
        self._name = name
        self._tasks: deque[_Task] = deque()
        self._parts: deque[_Task] = deque()
        self._calls: SimpleQueue[bool] = SimpleQueue()
        """True has a thread look for a task or a part, and False has it end."""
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
            self._tasks.append((future, function, arguments))
            self._call_thread()
        return future

    def share(self, parts: Sequence[Callable[[], None]]) -> None:
        """Runs some functions on the calling thread, and on any of the pool's that come free meanwhile.

        It returns once all have ended, and raises the exception of the first that has raised one.
        """
        futures: list[Future[None]] = [Future() for _ in parts]
        with self._lock:
            self._parts.extend((future, part, ()) for future, part in zip(futures, parts, strict=True))
            for _ in range(0 if self._stopped else len(parts) - 1):
                self._call_thread()
        # Any parts, the oldest first: only waiting for its own would leave this thread's core idle.
        while not all(future.done() for future in futures[::-1]) and self._run_next(self._parts):
            pass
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
            self._calls.put(False)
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

    def _call_thread(self) -> None:
        """Has a thread look for work. Hold the lock."""
        self._calls.put(True)
        if len(self._threads) < self._max_threads:
            thread = threading.Thread(target=self._work, name=f"rocal_py {self._name}", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _work(self) -> None:
        """Runs tasks and parts on this thread, until `stop`."""
        while self._calls.get():
            with delaying_forks():
                if not self._run_next(self._tasks):
                    self._run_next(self._parts)
        self._calls.put(False)  # passes the signal to stop on to the next thread

    def _run_next(self, queue: deque[_Task]) -> bool:
        """Runs the first of a queue, and returns whether there was one."""
        try:
            future, function, arguments = queue.popleft()
        except IndexError:
            return False
        if self._stopped:
            future.cancel()
        self.run(future, function, *arguments)
        return True
