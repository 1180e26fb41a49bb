"""Lets one thread at a time plan a batch.

Planning is dozens of short calls that give up the GIL. The more threads wait for it, the more each costs.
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
