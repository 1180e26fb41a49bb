"""A session joins a graph to its data set. It starts epochs, makes single batches, and saves its state."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rocal_py.engine.backend import Backend
from rocal_py.engine.batch import Batch, joined, on_host
from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.cpu_backend import CpuBackend, fetcher_for
from rocal_py.engine.epochs import EpochTracker, Progress, checked_uint32
from rocal_py.engine.executors.auto import AutoExecutor, Choice
from rocal_py.engine.executors.base import Executor
from rocal_py.engine.executors.remote import RemoteExecutor
from rocal_py.engine.executors.threads import ThreadExecutor
from rocal_py.engine.executors.workers import Workers
from rocal_py.engine.holdout import Holdout
from rocal_py.engine.iterator import EpochIterator
from rocal_py.engine.sampler import Sampler
from rocal_py.engine.sampler.epoch import Order, Rows
from rocal_py.engine.sizes import input_sizes
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.state import Saved, StateFormat
from rocal_py.engine.stats import Stats
from rocal_py.errors import GraphError, located
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import OnError, Settings
from rocal_py.parameters.guards import Guards
from rocal_py.parameters.stream import Samples
from rocal_py.sources.base import Source
from rocal_py.system.buffers import Allocate
from rocal_py.system.child_process import CAN_START
from rocal_py.system.machine import agree_across_ranks, in_loader_worker, loader_workers, rank_cores

_PER_PROCESS = "stats", "maker", "workers", "_choice", "_cpu"


@dataclass
class _Seed:
    """The seed of a run, which all the sessions of a pipeline share."""

    value: int
    is_chosen: bool
    """False if it came from the operating system, so that another may replace it."""
    is_settled: bool


class Session:
    """The running state of a built pipeline.

    Args:
        graph: The nodes.
        source: The data set that the graph's reader has opened.
        settings: The pipeline's.
        seed_is_chosen: False if the seed came from the operating system, so that another may replace it.
    """

    def __init__(self, graph: Graph, source: Source, settings: Settings, seed_is_chosen: bool) -> None:
        self.graph = graph
        self.source = source
        self.settings = settings
        job = (settings.rank or 0, settings.world_size) if settings.world_size else None
        with located(graph.reader.where):
            sizes_of = functools.partial(input_sizes, graph, source)
            self.sampler = Sampler(
                source, graph.sampling, settings.batch_size, settings.last_batch_policy, job, sizes_of
            )
            if settings.on_error == "replace" and not graph.sampling.random_shuffle:
                raise GraphError("`on_error: replace` needs a shuffled reader, or a sample would count twice")
            self._holdout = Holdout(source, self.sampler) if graph.sampling.split else None
        self.epochs = EpochTracker()
        self.states = StateFormat(graph, source, self.sampler, settings.batch_size)
        self.guards = Guards()
        self._seed = _Seed(settings.seed or 0, seed_is_chosen, is_settled=seed_is_chosen)
        self._attach_to_process()

    def __getstate__(self) -> dict[str, Any]:
        """Caches, devices, workers and statistics stay behind."""
        return {name: value for name, value in vars(self).items() if name not in _PER_PROCESS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach_to_process()

    def _attach_to_process(self) -> None:
        """Makes the parts that each process has for itself."""
        self.graph.guard_parameters()
        self.stats = Stats()
        fetcher = fetcher_for(self.source, self.settings, is_audio=self.graph.is_audio)
        self._cpu = CpuBackend(fetcher, self.settings, self.stats)
        backend: Backend = self._cpu
        if self.settings.device != "cpu":
            from rocal_py.engine.gpu.backend import gpu_backend

            backend = gpu_backend(self.graph, self.source, self._cpu)
        self._attach_to_backend(backend)

    def _attach_to_backend(self, backend: Backend) -> None:
        self.maker = BatchMaker(self.graph, self.source, self.sampler, backend)
        self.workers = Workers(self.maker)
        self._choice = Choice(self.maker, self.workers)

    def for_given_order(self) -> "Session":
        """Returns a session for a loader that has a sampler of the user's.

        It has a position of its own, and shares this one's seed, caches and statistics.
        """
        other = object.__new__(Session)
        vars(other).update(vars(self))
        with located(self.graph.reader.where):
            other.sampler = self.sampler.overruled(self.source)
        other.epochs = EpochTracker()
        other.states = StateFormat(self.graph, self.source, other.sampler, self.settings.batch_size)
        other._attach_to_backend(self.maker.backend)
        return other

    def for_preview(self, graph: Graph) -> "Session":
        """Returns a session that runs other nodes on the CPU, and shares all else with this one."""
        other = object.__new__(Session)
        vars(other).update(vars(self), graph=graph)
        other._attach_to_backend(self._cpu)
        return other

    @property
    def seed(self) -> int:
        """The run's seed. Ranks that were given none share one, so any rank's state can restore them all."""
        seed = self._seed
        if not seed.is_settled and (shared := agree_across_ranks("seed", seed.value)) is not None:
            seed.value, seed.is_settled = shared, True
        return seed.value

    def __len__(self) -> int:
        return self.sampler.batch_count(self.epochs.position[0])

    def begin(self, allocate: Allocate | None = None) -> EpochIterator:
        """Returns an iterator over the next epoch. `allocate` gives the memory of its batches."""
        self._check_split()
        return self.open(self.epochs.begin(self.seed), allocate)

    def open(
        self,
        progress: Progress,
        allocate: Allocate | None = None,
        stride: int = 1,
        order: Order | None = None,
    ) -> EpochIterator:
        """Returns an iterator from a position that `epochs` need not know of. `order` beats the sampler's."""
        self._check_split()
        order_of = (lambda *_: order) if order else self.sampler.epoch
        new_executor = functools.partial(self._new_executor, allocate)
        return EpochIterator(
            self.graph, self.source, order_of, self.settings, self.stats, new_executor, progress, stride
        )

    def upcoming(self, count: int) -> Samples:
        """Returns the first samples of the coming epoch."""
        epoch = self.sampler.epoch(self.epochs.upcoming[0], self.seed)
        if not len(epoch.ids):  # an empty shard, or one batch that is dropped
            ids = self.sampler.pool[:count]
            rows = Rows(ids, np.zeros_like(ids), np.zeros(len(ids), bool), np.array([0, len(ids)]))
            return replace(replace(epoch, rows=rows).first(count), bucket=self.sampler.bucket_of(ids[0]))
        return epoch.first(count)

    def spec_of(self, samples: Samples, on_error: OnError | None = None) -> BatchSpec:
        """Returns the spec of any samples under the current parameters. None of them counts as padding."""
        padded = np.zeros(len(samples), bool)
        return BatchSpec(samples, padded, self.graph.snapshot(), on_error or self.settings.on_error)

    def make_batch(self, spec: BatchSpec, graph: Graph | None = None) -> Batch:
        """Makes one batch now, as NumPy arrays. Another `graph`, such as a preview's, runs on the CPU."""
        maker = BatchMaker(graph, self.source, self.sampler, self._cpu) if graph else self.maker
        result = maker.make_batch(spec)
        self.stats.note_bad_files(result.bad_files)
        return result.batch if maker.backend is self._cpu else on_host(result.batch)

    def peek(self, count: int) -> Batch:
        """Returns the first samples that the next iterator gives, each made in the batch that holds it."""
        number, first = self.epochs.upcoming
        epoch = self.sampler.epoch(number, self.seed)
        needs_whole = self.graph.pairs or self.graph.whole_batch or self.settings.on_error == "skip"
        batches = []
        found = 0
        for index in range(first, self.sampler.batch_count(number)):
            samples, padded = epoch.batch(index)
            rows = slice(None if needs_whole else count - found)
            batches.append(self.make_batch(replace(self.spec_of(samples[rows]), padded=padded[rows])))
            if (found := found + len(batches[-1].info.ids)) >= count:
                break
        if not batches:
            return self.make_batch(self.spec_of(self.upcoming(count)))
        return joined(batches, self.graph.outputs, count)

    def replay(self, sample: int, epoch: int, occurrence: int | None) -> tuple[Batch, int]:
        """Returns a batch that holds a sample as it was in an epoch, and the sample's row.

        Finding the sample's place takes a shuffle of the epoch, so that is done only where it matters.
        """
        sample = checked_uint32(sample, "a sample's id")
        epoch = checked_uint32(epoch, "an epoch")
        if sample >= len(self.source):
            raise GraphError(f"there is no sample {sample}; ids run from 0 to {len(self.source) - 1}")
        sampler = self.sampler
        ranks_share_repeats = occurrence is None and sampler.repeats_samples and sampler.shard[1] > 1
        place = None  # it stays so if the sample is another rank's, or is left out of this epoch
        if self.graph.depends_on_batch(self.graph.snapshot()) or ranks_share_repeats:
            place = sampler.epoch(epoch, self.seed).place_of(sample, occurrence)
        if place is None:
            samples = Samples.single(self.seed, sample, epoch, occurrence or 0, epoch * sampler.steps)
            samples, row = replace(samples, bucket=sampler.bucket_of(sample)), 0
        else:
            index, row = place
            samples, _ = sampler.epoch(epoch, self.seed).batch(index)
            if not (self.graph.pairs or self.graph.whole_batch):
                samples = samples[row : row + 1]
                row = 0
        batch = self.make_batch(self.spec_of(samples, "raise"))
        batch.info.knows_step = place is not None
        return batch, row

    def report(self) -> dict[str, Any]:
        """See `Pipeline.stats`."""
        name = self.settings.executor
        executor = {
            "executor": ("processes" if self._choice.uses_processes else "threads")
            if name == "auto"
            else name
        }
        return self.stats.report(self.source) | self.maker.backend.report() | executor

    def state(self) -> dict[str, Any]:
        """Returns the state to save: the position after the last batch that was delivered."""
        self.guards.check({})
        return self.states.write(self.seed, *self.epochs.position)

    def restore(self, state: Mapping[str, Any]) -> None:
        """Moves to a saved state. Raises `StateError`, and changes nothing, unless all of it fits."""
        self.guards.check({})
        saved = self.states.read(state)
        for name, distribution in saved.parameters.items():
            self.graph.parameters[name].update(distribution)
        if saved.splits_by_position and self._holdout:
            self._holdout.resume_by_position()
        self.adopt_seed(self.seed_after(saved))
        self.sampler.resumed_epoch = (saved.epoch, saved.gatherable) if saved.batch else None
        complete = 0 < self.sampler.batch_count(saved.epoch) <= saved.batch
        self.epochs.restore(saved.epoch, saved.batch, complete)

    def default_seed_to(self, seed: int) -> None:
        """Replaces a seed from the operating system, if nothing has depended on that yet."""
        if not self._seed.is_settled and self.epochs.position == (0, 0):
            self._seed.value = seed

    def seed_after(self, saved: Saved) -> int:
        """Returns a saved seed, unless it is another rank's and the ranks may have seeds of their own."""
        return saved.seed if saved.is_own_rank or not self._seed.is_chosen else self._seed.value

    def adopt_seed(self, seed: int) -> None:
        """Goes on with the seed of a saved run."""
        self._seed.value, self._seed.is_settled = seed, True

    def _new_executor(self, allocate: Allocate | None) -> Executor:
        settings = self.settings
        threads = settings.num_threads or max(rank_cores() // loader_workers(), 1)
        if settings.executor in ("processes", "ray"):
            return RemoteExecutor(
                self.maker, self.workers.assignment(threads, allocate is not None), threads, allocate
            )
        may_start_processes = CAN_START and not (self.source.sequential or in_loader_worker())
        if settings.executor == "auto" and may_start_processes and threads > 1 and settings.device == "cpu":
            return AutoExecutor(self._choice, threads, allocate)
        return ThreadExecutor(self.maker, threads, allocate)

    def _check_split(self) -> None:
        if self._holdout:
            with located(self.graph.reader.where):
                self._holdout.check()
