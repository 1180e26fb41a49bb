"""Worker processes on this machine. They write batches straight into memory that the caller's process maps.

Each worker has a heap of its own. It lends the caller a batch's arrays, and hears with a later request that
they are no longer in use. Only short messages pass through the socket.
"""

import contextlib
import io
import itertools
import pickle
import signal
import socket
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import start_compiler
from rocal_py.engine.executors.pool import Link, Transport, WorkerLostError
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.worker import Failure, PickledPipeline, Reply, Worker
from rocal_py.fetch.caches.sharing import SharedCaches
from rocal_py.system.fork_server import ForkServer, socket_pair
from rocal_py.system.forking import Lock
from rocal_py.system.imports import imported_by
from rocal_py.system.paging import HUGE_PAGE, use_huge_pages
from rocal_py.system.shared_memory import Segment, SharedFile, SharedHeap

_LENT_BYTES = 2**15
"""Smaller arrays are copied through the pickle."""
_IDLE_REPLIES = 3  # whose memory a busy worker keeps
_FORKABLE_LIBRARIES = "torch", "torchvision", "albumentations"
"""These take seconds to import, and a DataLoader forks after that too. Others, each worker imports itself."""


class _Stored(NamedTuple):
    """Some buffers in a shared file."""

    file: SharedFile
    spans: list[tuple[int, int]]

    @classmethod
    def of(cls, buffers: Sequence[memoryview]) -> "_Stored":
        """Copies buffers to a new file."""
        starts = [0, *itertools.accumulate(len(buffer) + 63 & -64 for buffer in buffers)]
        spans = [(start, start + len(buffer)) for start, buffer in zip(starts, buffers, strict=False)]
        file = SharedFile()
        file.resize(starts[-1] + 1)  # an empty file cannot be mapped
        memory = np.frombuffer(file.map(), np.uint8)
        use_huge_pages(memory[: len(memory) // HUGE_PAGE * HUGE_PAGE])
        for (start, end), buffer in zip(spans, buffers, strict=True):
            memory[start:end] = buffer
        return cls(file, spans)

    def mapped(self) -> list[memoryview]:
        """Returns the buffers. What is written to them stays in this process."""
        memory = self.file.map(private=True)
        return [memory[start:end] for start, end in self.spans]


class _Published(NamedTuple):
    """A `PickledPipeline` in shared files. Its large arrays have their own, since they seldom change."""

    data: _Stored
    buffers: _Stored


class _Loan(NamedTuple):
    """Bytes in a worker's heap."""

    number: int
    segment: Segment
    start: int
    size: int


class ProcessTransport(Transport):
    """Starts worker processes that share these caches."""

    def __init__(self, caches: SharedCaches) -> None:
        self._caches = caches
        self._modules: set[str] = set()
        self._buffers: dict[bytes, _Stored] = {}
        """The latest, by their digest."""
        self._server: ForkServer | None = None
        self._lock = Lock()

    def publish(self, pipeline: PickledPipeline) -> _Published:
        self._modules = pipeline.modules
        if pipeline.buffers_digest not in self._buffers:
            self._buffers = {pipeline.buffers_digest: _Stored.of(pipeline.buffers)}
        return _Published(_Stored.of([memoryview(pipeline.data)]), self._buffers[pipeline.buffers_digest])

    def connect(self) -> Link:
        with self._lock:
            if not (self._server and self._server.is_running):
                libraries = imported_by(self._modules, _FORKABLE_LIBRARIES)
                self._server = ForkServer(serve, start_compiler, libraries)
            return _ProcessLink(self._server, self._caches)

    def close(self) -> None:
        with self._lock:
            if self._server:
                self._server.close()


class _ProcessLink(Link):
    """The caller's side of a worker process."""

    def __init__(self, server: ForkServer, caches: SharedCaches) -> None:
        self._caches = caches
        self._heap = SharedFile()
        self._maps: dict[Segment, memoryview] = {}
        self._returned: deque[int] = deque()
        """The numbers of the loans that are no longer in use."""
        self._socket, theirs = socket_pair()
        self._connection = Connection(self._socket.dup().detach())
        weakref.finalize(self, self._socket.close).atexit = False
        with theirs:
            self._child = server.fork([theirs.fileno(), self._heap.descriptor, caches.file.descriptor])

    def load(self, pipeline: _Published) -> None:
        with self._noticing_loss():
            self._request("load", [part.spans for part in pipeline])
            socket.send_fds(self._socket, [b"\0"], [part.file.descriptor for part in pipeline])
            failure = self._answer()
        if failure:
            raise failure.error()

    def send(self, specs: Sequence[BatchSpec]) -> None:
        self._caches.update_limit()
        with self._noticing_loss():
            self._request("make", specs)

    def receive(self) -> Reply:
        with self._noticing_loss():
            pickled, *buffers = map(self._borrow, self._answer())
        reply: Reply = pickle.loads(pickled.data, buffers=buffers)
        return reply

    def rest(self) -> None:
        with self._noticing_loss():
            self._request("rest", None)

    def close(self) -> None:
        self._child.kill()

    def _request(self, verb: str, argument: Any) -> None:
        returned = [self._returned.popleft() for _ in range(len(self._returned))]
        self._connection.send((verb, argument, returned))

    def _answer(self) -> Any:
        # The worker's own children may hold its end of the socket open, so its death need not close that.
        while not self._connection.poll(1.0):
            if self._child.status(0) is not None:
                raise EOFError
        return self._connection.recv()

    def _borrow(self, loan: _Loan) -> NDArray[np.uint8]:
        if loan.segment not in self._maps:
            self._maps[loan.segment] = self._heap.map(*loan.segment)
        array = np.frombuffer(self._maps[loan.segment], np.uint8, loan.size, loan.start)
        weakref.finalize(array, self._returned.append, loan.number).atexit = False
        return array

    @contextlib.contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError):
            status = self._child.status(1.0)
            self.close()
            raise WorkerLostError(_cause_of_death(status)) from None


def _cause_of_death(status: int | None) -> str:
    if status is None:
        return "a process has closed its connection"
    if status >= 0:
        return f"a process exited with status {status}"
    hint = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
    return f"a process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"


def serve(socket_descriptor: int, heap_descriptor: int, caches_descriptor: int) -> None:
    """The main function of a worker process: it answers requests until the socket closes."""
    channel = socket.socket(fileno=socket_descriptor)
    connection = Connection(channel.dup().detach())
    lender = _Lender(SharedHeap(SharedFile(heap_descriptor)))
    worker = Worker(SharedCaches(SharedFile(caches_descriptor)), lender.heap.allocate)
    largest_reply = 0
    with channel, contextlib.suppress(EOFError, ConnectionError):
        while True:
            verb, argument, returned = connection.recv()
            lender.take_back(returned)
            if verb == "load":
                files = map(SharedFile, socket.recv_fds(channel, 1, len(argument))[1])
                connection.send(_load(worker, _Published(*map(_Stored, files, argument))))
            elif verb == "make":
                connection.send(loans := lender.lend(worker.make(argument)))
                largest_reply = max(largest_reply, sum(loan.size for loan in loans))
                lender.heap.trim(2 * _IDLE_REPLIES * largest_reply)
            else:
                lender.heap.trim(0)


def _load(worker: Worker, pipeline: _Published) -> Failure | None:
    try:
        worker.load(pipeline.data.mapped()[0], pipeline.buffers.mapped())
    except Exception as error:
        return Failure.of(error)
    return None


class _Lender:
    """The worker's side of its heap: it keeps the arrays alive that the caller has been lent."""

    def __init__(self, heap: SharedHeap) -> None:
        self.heap = heap
        self._lent: dict[int, NDArray[np.uint8]] = {}
        self._numbers = itertools.count()

    def lend(self, reply: Reply) -> list[_Loan]:
        """Pickles a reply into the heap. Returns the loans of the pickle and then of its large arrays."""
        buffers: list[Any] = []
        file = io.BytesIO()
        _ArrayPickler(file, protocol=5, buffer_callback=buffers.append).dump(reply)
        return [self._loan(np.frombuffer(buffer, np.uint8)) for buffer in (file.getbuffer(), *buffers)]

    def take_back(self, numbers: Sequence[int]) -> None:
        """Frees the memory of these loans."""
        for number in numbers:
            del self._lent[number]

    def _loan(self, data: NDArray[np.uint8]) -> _Loan:
        if not (place := self.heap.locate(data)):
            copy = self.heap.allocate(data.shape, np.uint8)
            copy[:] = data
            return self._loan(copy)
        self._lent[number := next(self._numbers)] = data
        return _Loan(number, *place, len(data))


class _ArrayPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that leaves only large arrays out of band, and does so for any dtype.

    It is cloudpickle's, since a field's values may be of a class that the user's script defines.
    """

    def reducer_override(self, value: Any) -> Any:
        """Returns how to rebuild an array."""
        if type(value) is not np.ndarray or value.dtype.hasobject:
            return super().reducer_override(value)
        data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        buffer = pickle.PickleBuffer(data.data) if len(data) >= _LENT_BYTES else bytearray(data)
        return np.ndarray, (value.shape, value.dtype, buffer)
