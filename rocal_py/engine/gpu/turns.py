"""Lets one thread at a time plan or launch a batch.

Each is dozens of short calls that give up the GIL. That is cheap only while no other thread waits for it.
"""

import threading
from typing import Any


class Turns(threading.local):
    """A thread must `leave` before it does anything slow. Taking or leaving twice does no harm."""

    def __init__(self, lock: Any) -> None:
        self._lock, self._held = lock, False

    def take(self) -> None:
        self._held = self._held or self._lock.acquire()

    def leave(self) -> None:
        if self._held:
            self._held = False
            self._lock.release()

    def __enter__(self) -> None:
        self.take()

    def __exit__(self, *exception: object) -> None:
        self.leave()
