"""Starts Python processes that run one function of ours, and that end when this process does.

Unlike `multiprocessing`, it neither forks, which is unsafe beside threads and CUDA, nor runs the main module
again, which would need `if __name__ == "__main__"`.
"""

import contextlib
import ctypes
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from rocal_py.system.forking import delaying_forks

CAN_START = sys.platform != "win32" and bool(sys.executable) and not hasattr(sys, "frozen")
"""Whether this Python can start such processes."""
PARENT_CHECK_SECONDS = 0.25

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_KEEPING_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
"""Or glibc gives back the memory of each picture that a library frees, and the next one faults it in."""
_PR_SET_PDEATHSIG = 1


def start_child(
    function: Callable[..., None],
    descriptors: Sequence[int] = (),
    data: Sequence[bytes] = (),
    watches_parent: bool = True,
) -> subprocess.Popen[bytes]:
    """Starts a process that calls a top-level function with descriptors that it inherits, and a little data.

    On Linux the process is killed when the calling thread ends. Elsewhere a thread of its own sees to that,
    if it `watches_parent`. Call it under `delaying_forks`: it waits for a pipe that a fork would keep open.
    """
    code = (
        f"from {__name__} import run_as_child\n"
        f"from {function.__module__} import {function.__name__} as main\n"
        f"run_as_child({os.getpid()}, {watches_parent}, main, {[*descriptors, *data]})"
    )
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", code],  # a process that is killed flushes nothing
        stdin=subprocess.DEVNULL,
        env={**_KEEPING_MEMORY, **os.environ, **dict.fromkeys(_ONE_THREAD, "1"), "PYTHONPATH": path},
        pass_fds=descriptors,
        start_new_session=True,  # Ctrl-C is for the parent, which may carry on
    )


def run_aside(function: Callable[..., None], *data: bytes) -> threading.Thread:
    """Tries to have a process do optional work, as `start_child` does. Returns a thread that ends with it."""

    has_tried = threading.Event()

    def run() -> None:
        with contextlib.suppress(OSError):
            try:
                with delaying_forks():
                    process = start_child(function, data=data)
            finally:
                has_tried.set()
            process.wait()

    (thread := threading.Thread(target=run, name="rocal_py helper", daemon=True)).start()
    has_tried.wait()  # or the caller could join it, holding a lock that the fork in its way waits for
    return thread


def run_as_child(parent: int, watches: bool, function: Callable[..., None], arguments: Sequence[Any]) -> None:
    """The main function of a process from `start_child`."""
    end_with(parent, watches)
    logging.getLogger("rocal_py").disabled = True  # the parent says all that there is to say, once
    function(*arguments)


def end_with(parent: int, watches: bool = True) -> None:
    """Has this process end when its parent does. Unless it `watches`, with a thread, only Linux can."""
    signal_at_parents_end(signal.SIGKILL)  # this works even while some library keeps the GIL
    if os.getppid() != parent:
        os._exit(1)
    if watches:
        threading.Thread(target=_watch, args=[parent], daemon=True).start()


def signal_at_parents_end(number: int) -> None:
    """Has Linux send this process a signal, or none for 0, when the thread that started it ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, number)


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)
