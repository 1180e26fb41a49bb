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

from rocal_py.engine.executors.pool import Link, Transport, WorkerLostError
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.worker import Failure, PickledPipeline, Reply, Worker
from rocal_py.fetch.caches.sharing import SharedCaches
from rocal_py.system.child_process import start_child
from rocal_py.system.shared_memory import Segment, SharedFile, SharedHeap

_LENT_BYTES = 2**15
"""Smaller arrays are copied through the pickle."""
_IDLE_REPLIES = 3  # whose memory a busy worker keeps


class _Published(NamedTuple):
    """A pickled pipeline in a shared file: the pickle, and then its buffers."""

    file: SharedFile
    spans: list[tuple[int, int]]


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

    def publish(self, pipeline: PickledPipeline) -> _Published:
        parts = [memoryview(pipeline.data), *pipeline.buffers]
        starts = [0, *itertools.accumulate(len(part) + 63 & -64 for part in parts)]
        spans = [(start, start + len(part)) for start, part in zip(starts, parts, strict=False)]
        file = SharedFile()
        file.resize(starts[-1])
        with file.map() as memory:
            for (start, end), part in zip(spans, parts, strict=True):
                memory[start:end] = part
        return _Published(file, spans)

    def connect(self) -> Link:
        return _ProcessLink(self._caches)


class _ProcessLink(Link):
    """The caller's side of a worker process."""

    def __init__(self, caches: SharedCaches) -> None:
        self._caches = caches
        self._heap = SharedFile()
        self._maps: dict[Segment, memoryview] = {}
        self._returned: deque[int] = deque()
        """The numbers of the loans that are no longer in use."""
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(True)  # whatever `socket.setdefaulttimeout` says
        theirs.setblocking(True)
        self._connection = Connection(self._socket.dup().detach())
        weakref.finalize(self, self._socket.close).atexit = False
        with theirs:
            self._child = start_child(serve, (theirs.fileno(), self._heap.descriptor, caches.file.descriptor))

    def load(self, pipeline: _Published) -> None:
        with self._noticing_loss():
            self._request("load", pipeline.spans)
            socket.send_fds(self._socket, [b"\0"], [pipeline.file.descriptor])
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
        self._child.wait()

    def _request(self, verb: str, argument: Any) -> None:
        returned = [self._returned.popleft() for _ in range(len(self._returned))]
        self._connection.send((verb, argument, returned))

    def _answer(self) -> Any:
        # The worker's own children may hold its end of the socket open, so its death need not close that.
        while not self._connection.poll(1.0):
            if self._child.poll() is not None:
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
            with contextlib.suppress(Exception):
                self._child.wait(1.0)
            self.close()
            raise WorkerLostError(_cause_of_death(self._child.returncode)) from None


def _cause_of_death(status: int) -> str:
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
                (descriptor,) = socket.recv_fds(channel, 1, 1)[1]
                connection.send(_load(worker, _Published(SharedFile(descriptor), argument)))
            elif verb == "make":
                connection.send(loans := lender.lend(worker.make(argument)))
                largest_reply = max(largest_reply, sum(loan.size for loan in loans))
                lender.heap.trim(2 * _IDLE_REPLIES * largest_reply)
            else:
                lender.heap.trim(0)


def _load(worker: Worker, pipeline: _Published) -> Failure | None:
    memory = pipeline.file.map(private=True)
    data, *buffers = (memory[start:end] for start, end in pipeline.spans)
    try:
        worker.load(data, buffers)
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
