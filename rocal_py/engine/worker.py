"""What runs in a worker process or a Ray actor: it is sent a pipeline, and then makes its batches."""

import io
import pickle
import traceback
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import xxhash

from rocal_py.engine.batch_maker import BatchMaker, Job
from rocal_py.engine.collate import Contents
from rocal_py.engine.costs import Costs
from rocal_py.engine.cpu_backend import CpuBackend, fetcher_for
from rocal_py.engine.sampler import Sampler
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.stats import Stats
from rocal_py.errors import WorkerError
from rocal_py.fetch.caches.selection import Caches
from rocal_py.fetch.caches.sharing import SharedCaches
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.ops.python import PicklableCallable
from rocal_py.sources.base import Source
from rocal_py.system.buffers import Allocate
from rocal_py.system.imports import module_of
from rocal_py.system.mapped_arrays import MappedArrays
from rocal_py.system.thread_pool import ThreadPool

_READ_THREADS = 8
_SHARED_BUFFER_BYTES = 2**16


class PickledPipeline(NamedTuple):
    """All that a worker needs to make batches."""

    data: bytes
    buffers: list[memoryview]
    """The large arrays, which workers on one machine share."""
    digest: bytes
    buffers_digest: bytes
    modules: set[str]
    """Those that its classes, functions and modules name, and that unpickling therefore imports."""

    @classmethod
    def of(
        cls, graph: Graph, source: Source, sampler: Sampler, settings: Settings, max_bytes: float
    ) -> "PickledPipeline":
        """Pickles a pipeline, with any function of the main module or of a notebook by value.

        For workers on this machine, a memory-mapped array is pickled as its place in its file.

        Raises:
            WorkerError: Some part cannot be pickled, or its arrays and tensors have over `max_bytes`.
        """
        buffers: list[memoryview] = []

        def set_aside(buffer: pickle.PickleBuffer) -> bool:
            if is_large := buffer.raw().nbytes >= _SHARED_BUFFER_BYTES:
                buffers.append(buffer.raw())
            return not is_large

        file = io.BytesIO()
        pickler = _BoundedPickler(file, set_aside, max_bytes, is_local=settings.executor != "ray")
        try:
            pickler.dump((graph, source, sampler, settings))
        except Exception as error:  # users' objects can raise anything
            raise WorkerError(
                f"the pipeline cannot be sent to workers: {error}; use `executor: threads`"
            ) from error
        buffers_digest = b"".join(map(xxhash.xxh3_128_digest, buffers))
        digest = xxhash.xxh3_128_digest(data := file.getvalue()) + buffers_digest
        return cls(data, buffers, digest, buffers_digest, pickler.modules)


class _BoundedPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A pickler that stops before it copies more arrays and tensors than it may."""

    def __init__(
        self,
        file: io.BytesIO,
        set_aside: Callable[[pickle.PickleBuffer], bool],
        max_bytes: float,
        is_local: bool,
    ) -> None:
        super().__init__(file, protocol=5, buffer_callback=set_aside)
        self.modules: set[str] = set()
        self._bytes_left = max_bytes
        self._is_local = is_local
        self._mapped_arrays = MappedArrays()
        self._plain_types: set[type] = set()
        """Those whose objects need nothing from here. A data set may have millions, in every epoch."""

    def reducer_override(self, value: Any) -> Any:
        """Notes the value's module or counts its bytes, and then does as cloudpickle does."""
        if (kind := type(value)) in self._plain_types:
            return NotImplemented
        if hasattr(kind, "__array__") and hasattr(kind, "nbytes"):
            return self._reduce_array(value)
        if isinstance(value, ModuleType | FunctionType | type):
            self.modules.add(module_of(value))
            return super().reducer_override(value)
        # It would hide its function in a pickle of its own. On Ray that keeps the function's arrays writable.
        if kind is PicklableCallable and self._is_local:
            return PicklableCallable, (value.function,)
        self._plain_types.add(kind)
        return NotImplemented

    def _reduce_array(self, array: Any) -> Any:
        if type(array) in (np.ndarray, np.memmap):
            if self._is_local and (reduced := self._mapped_arrays.reduce(array)):
                return reduced
            if type(array) is np.memmap:  # NumPy leaves only a plain array's bytes out of band
                return np.ndarray.view, (np.asarray(array), np.memmap)
        self._bytes_left -= array.nbytes
        if self._bytes_left < 0:
            raise MemoryError("a copy of its arrays would not fit in memory")
        return NotImplemented


class MadeBatch(NamedTuple):
    """A batch as a worker has left it, before `BatchMaker.finish`."""

    contents: Contents
    bad_files: dict[int, str]
    parameter_draws: dict[str, Any]


class Failure(NamedTuple):
    """An exception on its way from a worker, which would otherwise lose its traceback and its cause."""

    pickled: bytes
    traceback: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Returns the failure for an exception."""
        text = "".join(traceback.format_exception(error))
        try:
            pickle.loads(pickled := cloudpickle.dumps(error))
        except Exception:  # a user's own exception may take other arguments than it keeps
            pickled = pickle.dumps(WorkerError(f"{type(error).__name__}: {error}"))
        return cls(pickled, text)

    def error(self) -> Exception:
        """Returns the exception, with the worker's traceback as its cause."""
        error: Exception = pickle.loads(self.pickled)
        error.__cause__ = WorkerError(f"in a worker:\n{self.traceback}")
        return error


class Reply(NamedTuple):
    """A worker's answer to some specs."""

    batches: list[MadeBatch | Failure]
    costs: Costs
    stats: dict[str, float]
    """To add to the pipeline's, as are the next two."""
    cache_counts: tuple[int, int, int]
    bad_files: dict[int, str]


class Worker:
    """Makes batches on one thread.

    Args:
        shared: The caches that it shares with others. Without them it has its own.
        allocate: Gives the memory of batches.
    """

    def __init__(self, shared: SharedCaches | None = None, allocate: Allocate | None = None) -> None:
        self._shared = shared
        self._allocate = allocate
        self._maker: BatchMaker | None = None
        self._read_threads = ThreadPool(_READ_THREADS, "reader")

    def load(self, data: bytes | memoryview, buffers: Iterable[Any]) -> None:
        """Takes a `PickledPipeline`. A later one has the same data set, so the caches stay."""
        graph, source, sampler, settings = pickle.loads(data, buffers=buffers)
        fetcher = fetcher_for(source, settings, in_worker=True, is_audio=graph.is_audio)
        caches: Caches | None = self._maker.backend.fetcher.open_caches("rgb") if self._maker else None
        if self._shared and not caches:
            folder = Path(settings.cache_dir).expanduser() if settings.cache_dir else None
            caches = self._shared.for_worker(fetcher.reader.source, folder)
        if caches:
            fetcher.use_caches(caches)
        self._maker = BatchMaker(graph, source, sampler, CpuBackend(fetcher, settings, Stats()))

    def make(self, specs: Sequence[BatchSpec]) -> Reply:
        """Makes batches of the pipeline that was last loaded."""
        maker = self._maker
        assert maker
        fetcher = maker.backend.fetcher
        stats = maker.backend.stats = Stats()
        jobs = [maker.start(spec, self._allocate) for spec in specs]
        for spec in specs:
            fetcher.reader.read_ahead(spec.samples.ids, self._read_threads)
        maker.run_whole(jobs)
        for spec in specs:
            fetcher.reader.forget(spec.samples.ids)
        counts = fetcher.caches.take_counts()
        return Reply(
            [*map(_outcome, jobs)],
            maker.costs,
            dict(stats.totals),
            counts,
            stats.bad_files,
        )


def _outcome(job: Job) -> MadeBatch | Failure:
    return (
        Failure.of(job.error)
        if job.error
        else MadeBatch(job.collator.contents, job.bad_files, job.parameter_draws)
    )
