"""Reading from storage that may be slow."""

import functools
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future

import numpy as np

from rocal_py.codecs.files import FileReader, Files
from rocal_py.codecs.image import Bytes
from rocal_py.engine.buffers import Buffers
from rocal_py.engine.machine import usable_cores
from rocal_py.engine.workers import Workers
from rocal_py.errors import SourceError
from rocal_py.forking import reset_in_child
from rocal_py.parameters.stream import Ids
from rocal_py.sources.base import Source

READ_THREADS = 48
SLOW_SECONDS = 1e-3
"""From this time a read on, it pays to wait for many at once. The page cache takes a fiftieth of it."""

_AVERAGED = 16


class Storage(Source):
    """A source whose reads are timed and, if they are slow, made ahead."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.labels, self.classes = source.labels, source.classes
        self.latency = 0.0
        """Of a read, averaged over the latest."""
        self.reads_ahead = True
        self._ahead: dict[int, Future[bytes]] = {}
        self._reading: dict[int, tuple[float, Callable[[], int]]] = {}
        local = source.local_files() if sys.platform == "linux" else None
        self.allocate = functools.partial(_allocate, Buffers(limit=2 * usable_cores()))
        """Memory for a chunk's bytes. Mapping and unmapping it for each chunk would stall every thread."""
        self._together = FileReader(*local, self.allocate) if local else None
        reset_in_child(self, Storage.reset)  # no thread there will finish the reads that are under way

    @property
    def _slow(self) -> bool:
        return self.reads_ahead and self.latency > SLOW_SECONDS

    def name(self, sample: int) -> str:
        return self._source.name(sample)

    def stamp(self, sample: int) -> bytes | None:
        return self.stamps(np.array([sample]))[0]

    def stamps(self, ids: Ids) -> list[bytes | None]:
        """Those of local files are taken in one go, without the GIL."""
        numbers = self._together.stamps(ids).tolist() if self._together else [0] * len(ids)
        return [
            number.to_bytes(8, signed=True) if number else self._source.stamp(sample)
            for sample, number in zip(ids.tolist(), numbers, strict=True)
        ]

    def digest(self) -> str:
        return self._source.digest()

    def read(self, sample: int) -> bytes:
        if future := self._ahead.get(sample):
            try:
                return future.result()
            except CancelledError:  # its pass has ended
                pass
        return self._read(sample)

    def read_together(self, ids: Ids, reader: FileReader | None = None) -> Files | None:
        """In one go, if the files are local and quick. One that fails is left for `read` to report."""
        if not self._together or self._slow or not len(ids):
            return None
        progress, start, thread = np.zeros(1, np.int64), time.monotonic(), threading.get_ident()
        self._reading[thread] = start, lambda: int(ids[min(progress[0], len(ids) - 1)])
        busy = time.thread_time()
        try:
            files: Files = (reader or self._together).read(ids, progress)
        finally:
            del self._reading[thread]
        waited = _own_part(time.monotonic() - start - (time.thread_time() - busy), 1)
        self.latency += (waited - len(ids) * self.latency) / max(len(ids), _AVERAGED)
        return files

    def read_ahead(self, ids: Ids, readers: Workers) -> None:
        if self._slow:
            for sample in ids.tolist():
                if sample not in self._ahead:
                    self._ahead[sample] = readers.submit(self._read, sample)

    def forget(self, ids: Ids) -> None:
        for sample in ids.tolist() if self._ahead else ():
            if future := self._ahead.pop(sample, None):
                future.cancel()

    def reset(self) -> None:
        """By the next pass the files may be in the page cache."""
        self._ahead, self.latency = {}, 0.0

    def warn_of_stall(self, seconds: float) -> None:
        for start, sample in self._reading.copy().values():
            if (waited := time.monotonic() - start) >= seconds:
                message = "rocal_py: still waiting, after %.0f s, to read %s"
                logging.getLogger("rocal_py").warning(message, waited, self.name(sample()))

    def _read(self, sample: int) -> bytes:
        start, thread = time.monotonic(), threading.get_ident()
        self._reading[thread] = start, lambda: sample
        try:
            return self._source.read(sample)
        except SourceError as error:
            error.sample = sample
            raise
        finally:
            del self._reading[thread]
            if not self._slow:  # the verdict stands for the pass
                self.latency += (_own_part(time.monotonic() - start, 4) - self.latency) / _AVERAGED


def _own_part(seconds: float, calls: int) -> float:
    """Of a read's time, what is not the wait for the GIL after each call. More threads only add to that."""
    if seconds < SLOW_SECONDS:
        return seconds
    start = time.monotonic()
    os.access(os.devnull, os.F_OK)
    return seconds - calls * (time.monotonic() - start)


def _allocate(buffers: Buffers, size: int) -> Bytes:
    return buffers.allocate((1 << size.bit_length(),), "uint8")[:size]
