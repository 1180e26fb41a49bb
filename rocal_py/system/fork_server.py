"""A process that imports some modules once, and forks a worker for each request.

Its forks start at once, and share the memory of those modules. Forking is safe here, as it is not in the
user's process, since the server has one thread, no device, and none of the user's objects or open files.
"""

import contextlib
import gc
import importlib
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence

import numpy as np

from rocal_py.system.child_process import PARENT_CHECK_SECONDS, end_with, signal_at_parents_end, start_child
from rocal_py.system.forking import delaying_forks

_MOST_DESCRIPTORS = 8
_STATUS_BYTES = 4
_CLOSING_SECONDS = 5.0


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Returns two connected sockets that block, whatever `socket.setdefaulttimeout` says."""
    for end in (pair := socket.socketpair()):
        end.setblocking(True)
    return pair


class ForkServer:
    """Starts the server. It ends with this process, and its forks end with it.

    The calling thread must last until the server has done its imports.

    Args:
        main: The top-level function that each fork calls.
        prepare: One that the server calls first.
        modules: What else it imports, if it can.
    """

    def __init__(
        self, main: Callable[..., None], prepare: Callable[[], None], modules: Sequence[str]
    ) -> None:
        job = pickle.dumps((main, prepare, modules))
        with delaying_forks():
            self._requests, theirs = socket_pair()
            with theirs:
                self._process = start_child(_serve, [theirs.fileno()], [job], watches_parent=False)
        weakref.finalize(self, self._requests.close).atexit = False

    @property
    def is_running(self) -> bool:
        """Whether it can still fork."""
        return self._process.poll() is None

    def fork(self, descriptors: Sequence[int]) -> "Fork":
        """Asks for a process that calls `main` with copies of these descriptors, and returns at once."""
        with delaying_forks():  # another copy of `theirs` would hide the server's end
            ours, theirs = socket_pair()
            with theirs, contextlib.suppress(ConnectionError):  # the fork then ends as the server has
                socket.send_fds(self._requests, [b"\0"], [theirs.fileno(), *descriptors])
        return Fork(ours, self._process.wait)

    def close(self) -> None:
        """Ends the server. If it has begun to fork, it first ends its forks, so that none is an orphan."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            if self.is_running and self._requests.recv(1, socket.MSG_DONTWAIT):
                self._requests.shutdown(socket.SHUT_WR)
                self._process.wait(_CLOSING_SECONDS)
        self._process.kill()
        self._process.wait()


class Fork:
    """A forked process. Only the server can kill it or learn its status, so it has a line there."""

    def __init__(self, line: socket.socket, server_status: Callable[[], int]) -> None:
        self._line = line
        self._server_status = server_status
        weakref.finalize(self, line.close).atexit = False

    def status(self, timeout: float | None = None) -> int | None:
        """Returns its exit status, as `subprocess` does, or None if it still runs after so many seconds."""
        poller = select.poll()
        poller.register(self._line, select.POLLIN)
        if not poller.poll(None if timeout is None else 1000 * timeout):
            return None
        told = self._line.recv(_STATUS_BYTES, socket.MSG_PEEK)
        return int.from_bytes(told, signed=True) if told else self._server_status()

    def kill(self) -> None:
        """Ends it, and waits for that."""
        with contextlib.suppress(OSError):  # it has ended
            self._line.shutdown(socket.SHUT_WR)
        self.status()


def _serve(descriptor: int, job: bytes) -> None:
    """The server's main function, and then each fork's."""
    parent, server = os.getppid(), os.getpid()
    main, prepare, modules = pickle.loads(job)
    prepare()
    for name in modules:
        with contextlib.suppress(Exception):  # a fork that needs it will report that
            importlib.import_module(name)
    gc.freeze()  # a collection would write to every object, and so copy its page
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the program ignores it, forks leave no status
    signal_at_parents_end(0)  # from here on it looks for itself, and so can end its forks first
    with socket.socket(fileno=descriptor) as requests:
        with contextlib.suppress(ConnectionError):
            requests.send(b"\0")
        descriptors = _fork_on_request(requests, parent)
    end_with(server)
    np.random.seed()  # or all forks would draw the same numbers
    if torch := sys.modules.get("torch"):
        torch.seed()
    main(*descriptors)


def _fork_on_request(requests: socket.socket, parent: int) -> list[int]:
    """Returns only in a fork, with its descriptors. The server exits once it has no user."""
    forks: dict[int, int] = {}  # the process at each line
    while os.getppid() == parent:
        poller = select.poll()
        for descriptor in requests.fileno(), *forks:
            poller.register(descriptor, select.POLLIN)
        ready = dict(poller.poll(1000 * PARENT_CHECK_SECONDS))
        forks = {line: fork for line, fork in forks.items() if not _reap(fork, line, kill=line in ready)}
        if requests.fileno() in ready:
            received: list[int] = []
            with contextlib.suppress(ConnectionError):
                received = socket.recv_fds(requests, 1, _MOST_DESCRIPTORS)[1]
            if not received:
                break
            line, *descriptors = received
            forks[line] = os.fork()
            for descriptor in descriptors if forks[line] else forks:
                os.close(descriptor)
            if not forks[line]:
                return descriptors
    for fork in forks.values():
        os.kill(fork, signal.SIGKILL)
    for line, fork in forks.items():
        _reap(fork, line, kill=True)
    os._exit(0)


def _reap(fork: int, line: int, kill: bool) -> bool:
    """Returns whether a fork has ended. If so, it sends the status down its line, and closes that."""
    if kill:
        os.kill(fork, signal.SIGKILL)
    has_ended, status = os.waitpid(fork, 0 if kill else os.WNOHANG)
    if has_ended:
        with contextlib.suppress(ConnectionError):
            os.write(line, os.waitstatus_to_exitcode(status).to_bytes(_STATUS_BYTES, signed=True))
        os.close(line)
    return bool(has_ended)
