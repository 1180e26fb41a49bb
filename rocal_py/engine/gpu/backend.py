"""The GPU back end. Worker threads stage whole batches, and the caller's thread launches them."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from rocal_py.codecs import Color
from rocal_py.codecs.jpeg.gpu import indexer
from rocal_py.codecs.record import Records
from rocal_py.engine.backend import Appetite, Backend, Share, UnsupportedBatchError, unshared
from rocal_py.engine.collate import Collator, JoinedCollator
from rocal_py.engine.cpu_backend import CpuBackend
from rocal_py.engine.gpu.chunk_sizes import ChunkSizes
from rocal_py.engine.gpu.collate import GpuCollator, Launch, UploadingCollator
from rocal_py.engine.gpu.device import GpuStream
from rocal_py.engine.gpu.file_cache import GpuFileCache
from rocal_py.engine.gpu.first_run import start_compiling
from rocal_py.engine.gpu.staging import StagedBatch, through_cache
from rocal_py.engine.gpu.support import Survey, survey
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.graph.nodes import Graph
from rocal_py.kernels.gpu.kernel import unsupported_reason
from rocal_py.kernels.gpu.launcher import staging_buffer
from rocal_py.kernels.gpu.programs import Programs
from rocal_py.lowering.chunk import Chunk
from rocal_py.parameters.stream import Ids
from rocal_py.plan.plan import Plan
from rocal_py.sources.base import Source
from rocal_py.system.buffers import Allocate
from rocal_py.system.forking import Lock


def gpu_backend(graph: Graph, source: Source, cpu: CpuBackend) -> Backend:
    """Returns the back end for `device: cuda`. If the GPU cannot write the outputs, the CPU runs it all."""
    uploading = UploadingBackend(cpu)
    if graph.is_audio:
        return uploading
    found = survey(graph, source)
    for node, reason in found.obstacles.items():
        if found.gives_outputs:
            uploading.explain(f"{node} and the ops before it run on the CPU, because {reason}")
        else:
            uploading.explain(
                f"the pipeline runs on the CPU, and its batches are uploaded, because of {node}: {reason}"
            )
    return GpuBackend(source, found, uploading) if found.gives_outputs else uploading


class UploadingBackend(CpuBackend):
    """Makes batches on the CPU, and uploads them."""

    def __init__(self, cpu: CpuBackend) -> None:
        super().__init__(cpu.fetcher, cpu.settings, cpu.stats)
        self._stream: GpuStream | None = None

    @property
    def stream(self) -> GpuStream:
        """The pipeline's stream. CUDA starts with the first batch, once a trainer has chosen its GPU."""
        self._stream = self._stream or GpuStream(self.settings.device)
        return self._stream

    def new_collator(self, size: int, allocate: Allocate) -> Collator:
        return UploadingCollator(size, self.settings, self.stream)

    def report(self) -> dict[str, Any]:
        counts = "gpu_decodes", "cpu_decodes", "cpu_batches", "resident_hits"
        gpu = {
            "device": str(self._stream.device) if self._stream else self.settings.device,
            **{name: self.stats.totals[name] for name in counts},
            "resident_bytes": 0,
            "on_cpu": [*self.reasons],
        }
        return super().report() | {"gpu": gpu}


class GpuBackend(Backend):
    """Decodes JPEGs and runs plans on the GPU.

    Args:
        source: The data set.
        found: What the graph's plans are known to use, and what the CPU must do of them.
        fallback: Runs what the GPU cannot.
    """

    unpacks_masks = True
    takes_whole_batches = True
    fallback: UploadingBackend

    def __init__(self, source: Source, found: Survey, fallback: UploadingBackend) -> None:
        super().__init__(fallback.fetcher, fallback.settings, fallback.stats)
        self.fallback = fallback
        self._has_annotations = source.is_annotated
        self.cpu_nodes = found.cpu_nodes
        self._uses = found.uses
        self._programs = Programs(found.uses)
        budget = self.settings.gpu_cache_size
        self._file_cache = GpuFileCache(len(self.fetcher.reader.source), budget) if budget else None
        self._has_begun = False
        self._sizes = ChunkSizes(self.settings.batch_size, self.stats)
        self._lock = Lock()
        # Where the GIL is the limit, waiting for it looks like a slow disk, and more threads make it worse.
        self.fetcher.reader.reads_ahead = "://" in source.name(0)

    def new_collator(self, size: int, allocate: Allocate) -> Collator:
        # The stream comes first: a thread that pinned memory before that would start CUDA on GPU 0.
        stream = self.fallback.stream
        if not self._has_begun:
            self._has_begun = True
            start_compiling(stream.device, self.fetcher.expects_jpegs)
        return GpuCollator(size, self.settings, stream)

    def join(self, collators: Sequence[Collator]) -> Collator:
        launch = Launch(self.fallback.stream)
        for collator in collators:
            assert isinstance(collator, GpuCollator)
            collator.join(launch)
        return super().join(collators)

    def _fetch(self, ids: Ids, color: Color) -> ImageBatch:
        images = self.fetcher.fetch_for_gpu(ids, color, staging_buffer, self._file_cache, self._index)
        self.stats.add(resident_hits=int(np.count_nonzero(images.held)))
        return images

    def _index(self, files: torch.Tensor, records: Records) -> None:
        with (stream := self.fallback.stream).aside():
            indexer.index_on_gpu(files, records, stream.device)

    def evaluate(self, chunk: Chunk) -> None:
        # Nodes that have no GPU kernel have been explained, and instance masks need no explaining.
        if not self.cpu_nodes and (chunk.decodes or not self._has_annotations):
            self.fallback.explain(
                "an op needs its pixels in Python, so it and the ops before it run on the CPU"
            )
        self._planning_lock.release()
        self.fallback.evaluate(
            replace(chunk, decodes=[through_cache(decode, self.fetcher) for decode in chunk.decodes])
        )

    def execute(self, chunk: Chunk, collator: Collator, share: Share = unshared) -> None:
        first = collator.first if isinstance(collator, JoinedCollator) else collator
        assert isinstance(first, GpuCollator)
        launch = first.pending
        launch.stage()
        self._planning_lock.release()
        staged = StagedBatch(chunk, self._programs_for(chunk.plan), launch.stream.device, launch.next_buffer)
        with self.stats.timing("decode"):
            staged.decode_on_cpu(self.fetcher)
        staged.stage()
        launch.work = functools.partial(self._launch, staged)
        samples = len(chunk.samples) // chunk.rows_per_sample
        self._sizes.learn(staged, samples, sum(collator.sample_bytes.values()))
        self.stats.add(gpu_decodes=staged.gpu_decodes, cpu_decodes=staged.cpu_decodes)

    def appetite(self, threads: int) -> Appetite:
        return self._sizes.appetite(threads, self.fallback.stream.memory)

    def report(self) -> dict[str, Any]:
        report = self.fallback.report()
        report["gpu"]["resident_bytes"] = self._file_cache.used if self._file_cache else 0
        return report

    def _programs_for(self, plan: Plan) -> Programs:
        """Returns kernels that cover a plan. Some steps are added only where a sample needs them."""
        with self._lock:
            if new := plan.uses - self._uses:
                if reason := max(map(unsupported_reason, new)):
                    raise UnsupportedBatchError(reason)
                self._uses |= new
                self._programs = Programs(self._uses)
            return self._programs

    def _launch(self, staged: StagedBatch, outputs: list[torch.Tensor]) -> None:
        with self.stats.timing("kernels"):
            staged.launch(outputs, self._file_cache)
