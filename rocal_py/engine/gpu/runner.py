"""Makes batches on the GPU. Each thread prepares whole batches, and the caller's thread launches them."""

import functools
import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from rocal_py.codecs import Color
from rocal_py.engine.assembly import Assembly
from rocal_py.engine.batch import Batch, make_batch, map_arrays, on_host
from rocal_py.engine.buffers import Allocate
from rocal_py.engine.cpu import execute
from rocal_py.engine.faults import Faults
from rocal_py.engine.gpu.assembly import GpuAssembly, upload
from rocal_py.engine.gpu.device import Queue
from rocal_py.engine.gpu.reading import ChangedError, Library
from rocal_py.engine.gpu.survey import SurveyedPlan, survey
from rocal_py.engine.gpu.turns import Turns
from rocal_py.engine.gpu.work import UnfitError, Work
from rocal_py.engine.runner import Job, Part, Runner
from rocal_py.engine.tensors import allocate_pinned
from rocal_py.errors import SourceError
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.kernels.gpu.forms import obstacle
from rocal_py.kernels.gpu.programs import Programs
from rocal_py.ops.chunk import Chunk, Opened
from rocal_py.parameters.stream import Ids, Samples, Stream
from rocal_py.sources.base import Source

MAX_THREADS = 16
PINNED_BYTES = 2**31
"""About what the batches that are prepared ahead may hold, unless two of them are more."""

_CPU_CHUNK = 32


@dataclass
class _GpuJob(Job):
    work: Work | None = None
    """From when it is prepared until it is launched."""

    def parts(self, size: int) -> Iterator[Part]:
        return super().parts(len(self.samples))


class GpuRunner(Runner):
    """Other graphs than its own, such as a preview's, run on the CPU."""

    def __init__(
        self, graph: Graph, source: Source, settings: Settings, draw_ids: Callable[[Stream], Ids]
    ) -> None:
        super().__init__(source, settings, draw_ids)
        self._graph = graph
        self._uses, obstacles = survey(graph, source)
        self._on_gpu = not obstacles
        self._programs = self._programs_for_uses() if self._on_gpu else Programs(())
        # Where the GIL is the limit, waiting for it looks like a slow disk, and readers would make it worse.
        self.storage.reads_ahead = not self._on_gpu or "://" in source.name(0)
        self._turns = Turns(threading.Lock())
        self._tables: list[Any] = []
        self._reasons: list[str] = []
        self._library: Library | None = None
        self._queue: Queue | None = None
        self._host_bytes = PINNED_BYTES
        for why in obstacles:
            self._explain(f"the pipeline runs on the CPU, and its batches are uploaded, because of {why}")

    @property
    def queue(self) -> Queue:
        """CUDA starts with the first pass, by when a trainer has chosen the rank's device."""
        self._queue = self._queue or Queue(self.settings.device)
        return self._queue

    def job(
        self, graph: Graph, samples: Samples, padded: Any, faults: Faults, allocate: Allocate | None
    ) -> Job:
        if graph is not self._graph:
            return super().job(graph, samples, padded, faults, allocate)
        _ = self.queue  # before another thread pins memory, which would start CUDA on GPU 0
        job = super().job(graph, samples, padded, faults, allocate_pinned)
        return _GpuJob(**vars(job)) if self._on_gpu else job

    def depth(self, threads: int) -> int | None:
        affordable = PINNED_BYTES // max(self._host_bytes, 1)
        return max(min(threads + 2, MAX_THREADS, affordable), 2) if self._on_gpu else None

    def expect(self, job: Job) -> None:
        """Launches it, so that the GPU is a batch ahead of the caller."""
        with self.queue.working():
            self._launch(job)

    def finish(self, job: Job) -> Batch:
        if job.graph is not self._graph:
            return super().finish(job)
        with self.queue.working():
            self._launch(job)
            batch = super().finish(job)
            outputs = {name: upload(value, self.queue.device) for name, value in batch._asdict().items()}
        tensors: list[torch.Tensor] = []
        map_arrays(tensors.append, outputs)
        self.queue.hand_over(tensors)
        self.count(cpu_batches=not isinstance(job.assembly, GpuAssembly))
        return make_batch(outputs, batch.info)

    def make(self, graph: Graph, samples: Samples, faults: Faults | None = None, padded: Any = None) -> Batch:
        return on_host(super().make(graph, samples, faults, padded))

    def stats(self) -> dict[str, Any]:
        stats, library = super().stats(), self._library
        if library:
            cache = stats["cache"]
            cache["mode"] = "index" if library.indexes and cache["mode"] == "none" else cache["mode"]
            cache["hits"] += library.catalog.hits + self.totals["resident_hits"]
            cache["misses"] += library.catalog.misses
            cache["bytes"] += library.account.held
        counts = "gpu_decodes", "cpu_decodes", "cpu_batches", "resident_hits"
        stats["gpu"] = {
            "device": str(self._queue.device) if self._queue else self.settings.device,
            **{name: self.totals[name] for name in counts},
            "resident_bytes": library.resident.used if library and library.resident else 0,
            "on_cpu": [*self._reasons],
        }
        return stats

    def _run(self, job: Job, part: Part, bad: set[int]) -> None:
        if not isinstance(job, _GpuJob):
            return super()._run(job, part, bad)
        job.assembly = GpuAssembly(len(job.samples), self.settings)
        try:
            return super()._run(job, part, bad)
        except ChangedError as error:
            raise SourceError(f"{self.source.name(*error.args)} changed while it was in use") from None
        except UnfitError as error:
            self._explain(f"a batch ran on the CPU, and was uploaded: {error}")
        finally:
            self._turns.leave()
        job.assembly = Assembly(len(job.samples), allocate_pinned, self.settings)
        for piece in Job.parts(job, len(job.samples) if job.graph.whole_batch else _CPU_CHUNK):
            super()._run(job, piece, bad)
        return None

    def _adapt(self, job: Job, chunk: Chunk) -> Chunk:
        if not isinstance(job.assembly, GpuAssembly):
            return chunk
        plan = SurveyedPlan(chunk.plan.groups, self._tables)
        return replace(chunk, plan=plan, open_together=self._open_together, execute=self._execute_for_an_op)

    def _execute(self, job: Job, chunk: Chunk) -> float:
        if not isinstance(job.assembly, GpuAssembly):
            return super()._execute(job, chunk)
        assert isinstance(job, _GpuJob)
        assert isinstance(chunk.plan, SurveyedPlan)
        with self._lock:
            if new := chunk.plan.uses - self._uses:  # some steps are added only where a sample needs them
                if why := max(map(obstacle, new)):
                    raise UnfitError(why)
                self._uses |= new
                self._programs = self._programs_for_uses()
            programs = self._programs
        work = Work(chunk, job.assembly, programs, self.queue.device, self.fuse)
        self._turns.leave()
        decoding = work.stage()
        self._tables.append(chunk.plan.memory)
        job.work, self._host_bytes = work, work.host_bytes * self.settings.batch_size // len(job.samples)
        self.count(gpu_decodes=work.gpu_decodes, cpu_decodes=work.cpu_decodes)
        return decoding

    def _execute_for_an_op(self, chunk: Chunk) -> None:
        if chunk.decodes or not self.source.annotations:  # or else these are only instance masks
            self._explain("an op needs its pixels in Python, so it and the ops before it run on the CPU")
        self._turns.leave()
        execute(chunk, self.fuse)

    def _programs_for_uses(self) -> Programs:
        return Programs({primitive for use in self._uses for primitive in use.primitives})

    def _open_together(self, color: Color, ids: Ids) -> Opened:
        self._turns.leave()
        start = time.perf_counter()
        if not self._library:
            stored = self.pictures(color).seek_index if self.settings.cache_dir else None
            with self._lock:
                self._library = self._library or Library(self.source, self.storage, self.settings, stored)
        pictures = self._library.open(ids, functools.partial(self.open_picture, color))
        reading = time.perf_counter() - start  # in the middle of what is timed as planning
        self.count(read=reading, plan=-reading, resident_hits=int(np.count_nonzero(pictures.resident)))
        if not self.source.annotations:  # or planning reads masks
            self._turns.take()
        return pictures.sizes, pictures

    def _launch(self, job: Job) -> None:
        if isinstance(job, _GpuJob) and (work := job.work):
            job.work, start = None, time.perf_counter()
            work.launch(self._library.resident if self._library else None)
            self.count(kernels=time.perf_counter() - start)

    def _explain(self, reason: str) -> None:
        if reason not in self._reasons:
            self._reasons.append(reason)
            logging.getLogger("rocal_py").warning("rocal_py: %s", reason)
