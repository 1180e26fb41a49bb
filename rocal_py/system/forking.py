"""Makes it safe to fork, as torch's DataLoader does, while a pipeline's threads are running.

A child process has only the thread that forked. Whatever lock another thread held stays locked in it for
ever, and that includes the locks of Python's imports. So a fork first waits for our threads to reach the end
of their tasks, and the child gets our own locks unlocked.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

Owner = TypeVar("Owner")

_MAX_WAIT_SECONDS = 2.0
"""How long a fork waits for tasks. A slower task is stuck in a read, or holds one of `_fork_locks`."""


class _Lockable(Protocol):
    """Any lock with `acquire` and `release`."""

    def acquire(self) -> object: ...
    def release(self) -> object: ...


_resets: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()
IMPORT_LOCK = threading.RLock()
"""The lock held while a caller's thread imports torch, which takes seconds. It also keeps two forks apart."""
_fork_locks: list[_Lockable] = [IMPORT_LOCK]
"""The locks that every fork takes first."""
_busy_threads: set[int] = set()
_forking_threads: set[int] = set()


class Lock:
    """A reentrant lock that starts unlocked in a forked child, and in a pickled copy."""

    def __init__(self) -> None:
        self._renew()
        reset_in_child(self, Lock._renew)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        try:  # noqa: SIM105  `suppress` takes five times as long as the rest
            self._lock.release()
        except RuntimeError:  # the holder itself forked, and this is the child
            pass

    def __reduce__(self) -> tuple[Any, ...]:
        return Lock, ()

    def _renew(self) -> None:
        self._lock = threading.RLock()


def reset_in_child(owner: Owner, reset: Callable[[Owner], None]) -> None:
    """Calls `reset(owner)` in every forked child, for as long as the owner lives."""
    _resets[owner] = reset


def await_before_fork(lock: _Lockable) -> None:
    """Makes every fork first take this reentrant lock, so that no child inherits its work half done."""
    _fork_locks.append(lock)


@contextlib.contextmanager
def delaying_forks() -> Iterator[None]:
    """Marks a thread's task as running. A fork waits for the task to end, and a new task for the fork."""
    thread = threading.get_ident()
    _busy_threads.add(thread)
    try:
        while _forking_threads:
            _busy_threads.discard(thread)
            time.sleep(0.001)
            _busy_threads.add(thread)
        yield
    finally:
        _busy_threads.discard(thread)


def _before_fork() -> None:
    """Holds back new tasks, waits a limited time for running ones, and takes `_fork_locks`."""
    _forking_threads.add(threading.get_ident())
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while _busy_threads - _forking_threads and time.monotonic() < deadline:
        time.sleep(0.001)
    for lock in _fork_locks:
        lock.acquire()


def _after_in_parent() -> None:
    for lock in reversed(_fork_locks):
        lock.release()
    _forking_threads.discard(threading.get_ident())


def _after_in_child() -> None:
    """Releases the fork's locks, forgets the parent's threads, and runs the `reset_in_child` functions."""
    _after_in_parent()
    _forking_threads.clear()
    _busy_threads.clear()
    for owner, reset in list(_resets.items()):
        reset(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_in_parent, after_in_child=_after_in_child)
