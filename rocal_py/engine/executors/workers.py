"""Starts a session's worker processes or Ray actors, and keeps their copy of the pipeline up to date."""

import math
import os
import weakref
from collections.abc import Sequence
from typing import Any

from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.executors.pool import Transport, WorkerPool
from rocal_py.engine.executors.processes import ProcessTransport
from rocal_py.engine.executors.remote import Assignment
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.split import Split, split
from rocal_py.engine.worker import PickledPipeline
from rocal_py.errors import GraphError, WorkerError
from rocal_py.fetch.caches.sharing import SharedCaches
from rocal_py.system import child_process, machine
from rocal_py.system.forking import Lock
from rocal_py.types import DType

_WORKER_BYTES = 2**28
"""About what a process takes for itself, and for small batches in flight."""
_MAX_DEFAULT_ACTORS = 16


class Workers:
    """The workers of one session. They start when they are first asked for, and end with this object."""

    def __init__(self, maker: BatchMaker) -> None:
        self.pool: WorkerPool | None = None
        self._maker = maker
        self._on_ray = maker.backend.settings.executor == "ray"
        self._transport: Transport | None = None
        self._split: Split | None = None
        self._published: dict[bool, tuple[object, bytes, Any]] = {}
        """By whether the graph is split: the sampler's `version`, the pickle's digest, and where it is."""
        self._lock = Lock()

    @property
    def has_users_objects(self) -> bool:
        """Whether the pipeline holds functions or data that the user's program may change at any time."""
        return self._maker.source.is_mutable or any(
            node.op.runs_users_code for node in self._maker.graph.live
        )

    def assignment(self, threads: int, copies: bool, rehearsal: Sequence[BatchSpec] = ()) -> Assignment:
        """Returns the workers and the pipeline as it is now, after starting them if need be.

        Args:
            threads: The cores to use on this machine.
            copies: Whether batches must be in other memory than the workers'.
            rehearsal: See `WorkerPool`. With it, the workers start only if they leave memory to spare.

        Raises:
            GraphError: This source or platform can have no workers.
            WorkerError: The pipeline cannot be pickled, memory is short, or there is no cluster.
        """
        maker = self._maker
        if maker.source.sequential:
            raise GraphError("an external source is read in order, by one process; use `executor: threads`")
        if not (self._on_ray or child_process.CAN_START):
            raise GraphError(
                "worker processes need Linux or macOS, and a plain Python; use `executor: threads`"
            )
        with self._lock:
            if self.pool and (self.pool.process != os.getpid() or self.pool.failure):
                self.pool = None
            is_split = copies or self._on_ray or maker.backend.settings.device != "cpu"
            if is_split and not self._split:
                self._split = split(maker.graph, maker.source)
            pipeline = self._publish(is_split, threads, is_optional=bool(rehearsal))
            if not self.pool:
                assert self._transport
                self.pool = WorkerPool(self._transport, self._count(threads), pipeline, rehearsal)
                weakref.finalize(self, self.pool.close)
            return Assignment(self.pool, pipeline, self._split if is_split else None)

    def _publish(self, is_split: bool, threads: int, is_optional: bool) -> Any:
        """Returns the pipeline where workers can get it. It is put there again only if it has changed."""
        maker = self._maker
        version, digest, published = self._published.get(is_split, (None, b"", None))
        if version == maker.sampler.version and not self.has_users_objects:
            return published
        graph, settings = maker.graph, maker.backend.settings._replace(device="cpu")
        if is_split and self._split:
            graph = self._split.head
            settings = settings._replace(channels_last=False, output_dtype=DType.FLOAT32)
        version = maker.sampler.version
        spare_bytes = machine.available_memory() / 2 / machine.local_rank_count() if is_optional else math.inf
        pickled = PickledPipeline.of(graph, maker.source, maker.sampler, settings, spare_bytes / 4)
        batch_bytes = settings.batch_size * maker.costs.output_bytes
        if threads * (_WORKER_BYTES + 4 * len(pickled.data) + 3 * batch_bytes) > spare_bytes:
            raise WorkerError(f"{threads} workers would take over half of the free memory")
        self._transport = self._transport or self._new_transport()
        if pickled.digest != digest:
            published = self._transport.publish(pickled)
        self._published[is_split] = version, pickled.digest, published
        return published

    def _new_transport(self) -> Transport:
        if self._on_ray:
            from rocal_py.engine.executors.ray import RayTransport

            return RayTransport()
        fetcher = self._maker.backend.fetcher
        return ProcessTransport(SharedCaches.of(fetcher.open_caches("rgb"), len(fetcher.reader.source)))

    def _count(self, threads: int) -> int:
        """Returns how many workers to start."""
        if not self._on_ray:
            return threads
        from rocal_py.engine.executors.ray import RayTransport

        share = RayTransport.cores() // self._maker.sampler.shard[1]
        return self._maker.backend.settings.num_workers or min(max(share, 1), _MAX_DEFAULT_ACTORS)
