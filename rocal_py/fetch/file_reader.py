"""Reads a data set's files: in bulk where they are local, and ahead of time on threads where that is slow."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future

import numpy as np
import xxhash

from rocal_py.codecs.image import Bytes
from rocal_py.errors import blaming
from rocal_py.fetch.bulk_read import AllocateBytes, BulkReader, Files, Integers
from rocal_py.parameters.stream import Ids
from rocal_py.sources.encoded import EncodedSource
from rocal_py.system.buffers import BufferPool
from rocal_py.system.forking import reset_in_child
from rocal_py.system.machine import usable_cores
from rocal_py.system.thread_pool import ThreadPool

SLOW_SECONDS = 1e-3
"""The wait for a file above which reading ahead pays. A read from the page cache takes about 20 µs."""
PATIENCE_SECONDS = 0.05
"""Reading ahead starts once reads have lately waited this much beyond `SLOW_SECONDS` each.

It takes Python for each file, so a mere hiccup must not start it.
"""
_LONGEST_SECONDS = 0.02  # that one read counts for


class FileReader:
    """Reads the files of one source, and times the reads. Any thread may call it."""

    def __init__(self, source: EncodedSource) -> None:
        self.source = source
        self._excess_seconds = 0.0
        self.reads_ahead = True
        """Whether slow reads are made ahead of time."""
        self._ahead: dict[int, Future[bytes]] = {}
        self._under_way: dict[int, tuple[float, Callable[[], int]]] = {}
        """By thread: when its read began, and a function that gives the sample that it is at."""
        local = source.local_files() if sys.platform == "linux" else None
        self._bulk = BulkReader(local) if local else None
        self._buffers = BufferPool(limit=2 * usable_cores())
        reset_in_child(self, FileReader.reset)  # no thread there will finish the reads that are under way

    def allocate(self, size: int) -> Bytes:
        """Returns memory for a chunk's bytes. Mapping it anew for each chunk would stall every thread."""
        return self._buffers.allocate((1 << size.bit_length(),), "uint8")[:size]

    def read(self, ids: Ids, allocate: AllocateBytes | None = None) -> Files:
        """Returns the samples' files.

        Args:
            ids: The samples.
            allocate: Gives the buffer, in place of `self.allocate`.

        Raises:
            SourceError: A file cannot be read. The error names the sample.
        """
        allocate = allocate or self.allocate
        if self._bulk and not self.is_slow and len(ids):
            files = self._read_in_bulk(self._bulk, ids, allocate)
            if not (failed := files.records["errno"]).any():
                return files
            # The source's own read tries again, takes files of any size, and words the error.
            contents = [
                self._read_one(sample) if failed[position] else files.content(position)
                for position, sample in enumerate(ids.tolist())
            ]
        else:
            contents = [self.take(sample) for sample in ids.tolist()]
        return Files.packed(contents, allocate)

    def stamps(self, ids: Ids) -> Integers:
        """Returns a number for each file that changes whenever it may have; 0 if it must not be cached."""
        stamps = self._bulk.stamps(ids) if self._bulk else np.zeros(len(ids), np.int64)
        for position in np.flatnonzero(stamps == 0).tolist():
            if stamp := self.source.stamp(int(ids[position])):
                stamps[position] = xxhash.xxh3_64_intdigest(stamp) >> 1
        return stamps

    def read_ahead(self, ids: Ids, threads: ThreadPool) -> None:
        """Starts reading files that will be needed soon, if reads have been slow."""
        if self.is_slow:
            for sample in ids.tolist():
                if sample not in self._ahead:
                    self._ahead[sample] = threads.submit(self._read_one, sample)

    def forget(self, ids: Ids) -> None:
        """Drops files that were read ahead."""
        for sample in ids.tolist() if self._ahead else ():
            if future := self._ahead.pop(sample, None):
                future.cancel()

    def reset(self) -> None:
        """Forgets all reads and how long they took: by the next epoch the files may be in the page cache."""
        self._ahead = {}
        self._excess_seconds = 0.0

    def warn_of_stall(self, seconds: float) -> None:
        """Logs each read that has been under way for so long."""
        for start, sample in self._under_way.copy().values():
            if (waited := time.monotonic() - start) >= seconds:
                message = "rocal_py: still waiting, after %.0f s, to read %s"
                logging.getLogger("rocal_py").warning(message, waited, self.source.name(sample()))

    @property
    def is_slow(self) -> bool:
        """Whether reads are slow enough to be made ahead of time."""
        return self.reads_ahead and self._excess_seconds > PATIENCE_SECONDS

    def take(self, sample: int) -> bytes:
        """Returns a file that was read ahead, or else reads it."""
        if future := self._ahead.get(sample):
            try:
                return future.result()
            except CancelledError:  # the iterator that asked for it has stopped
                pass
        return self._read_one(sample)

    def _read_in_bulk(self, bulk: BulkReader, ids: Ids, allocate: AllocateBytes) -> Files:
        progress = np.zeros(2, np.int64)
        thread = threading.get_ident()
        self._under_way[thread] = time.monotonic(), lambda: int(ids[min(progress[0], len(ids) - 1)])
        try:
            files = bulk.read(ids, allocate, progress)
        finally:
            del self._under_way[thread]
        self._note_wait(int(progress[1]) / 1e9, len(ids))
        return files

    def _read_one(self, sample: int) -> bytes:
        thread = threading.get_ident()
        start = time.monotonic()
        self._under_way[thread] = start, lambda: sample
        try:
            with blaming(sample):
                return self.source.read(sample)
        finally:
            del self._under_way[thread]
            self._note_wait(_without_gil_waits(time.monotonic() - start, 4), 1)

    def _note_wait(self, seconds: float, files: int) -> None:
        if not self.is_slow:  # once reads count as slow, they do until `reset`
            excess = min(seconds, files * _LONGEST_SECONDS) - files * SLOW_SECONDS
            self._excess_seconds = max(self._excess_seconds + excess, 0)


def _without_gil_waits(seconds: float, system_calls: int) -> float:
    """Subtracts from a read's time the waits to get the GIL back, which more threads would only lengthen."""
    if seconds < SLOW_SECONDS:
        return seconds
    start = time.monotonic()
    os.access(os.devnull, os.F_OK)  # a system call that takes no time of its own
    return seconds - system_calls * (time.monotonic() - start)
