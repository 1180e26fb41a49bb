"""A graph joined to its data set: passes over it, single samples from it, and its saved state."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.engine.batch import Batch, joined
from rocal_py.engine.buffers import Allocate
from rocal_py.engine.cursor import Cursor
from rocal_py.engine.faults import Faults
from rocal_py.engine.holdout import Holdout
from rocal_py.engine.machine import agreed
from rocal_py.engine.order import Order
from rocal_py.engine.runner import Runner
from rocal_py.engine.state import StateFormat
from rocal_py.engine.timeline import Progress, Timeline, counted
from rocal_py.errors import GraphError, located
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.parameters.guards import Guards
from rocal_py.parameters.stream import Samples
from rocal_py.sources.base import Source


class Session:
    """`seed_is_chosen` is false for a seed that came from the operating system."""

    def __init__(self, graph: Graph, source: Source, settings: Settings, seed_is_chosen: bool) -> None:
        self.graph, self.source, self.settings = graph, source, settings
        job = (settings.rank or 0, settings.world_size) if settings.world_size else None
        with located(graph.reader.where):
            self.order = Order(source, graph.sampling, settings.batch_size, settings.last_batch_policy, job)
            if settings.on_error == "replace" and not graph.sampling.random_shuffle:
                raise GraphError("`on_error: replace` needs a shuffled reader, or a sample would count twice")
            self._holdout = Holdout(source, self.order) if graph.sampling.split else None
        self.timeline = Timeline()
        self.states = StateFormat(graph, source, self.order, settings.batch_size)
        self.runner = self._new_runner()
        self._seed, self._seed_is_chosen = settings.seed or 0, seed_is_chosen
        self._seed_is_settled = seed_is_chosen
        self.guards = Guards()
        graph.guard_parameters()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "runner"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.graph.guard_parameters()
        self.runner = self._new_runner()

    def _new_runner(self) -> Runner:
        if self.settings.device == "cpu":
            return Runner(self.source, self.settings, self.order.draw_ids)
        from rocal_py.engine.gpu.runner import GpuRunner

        return GpuRunner(self.graph, self.source, self.settings, self.order.draw_ids)

    @property
    def seed(self) -> int:
        """Ranks that were given none share one, so that any rank's state can restore them all."""
        if not self._seed_is_settled and (shared := agreed("seed", self._seed)) is not None:
            self._seed, self._seed_is_settled = shared, True
        return self._seed

    def __len__(self) -> int:
        return self.order.batch_count(self.timeline.position[0])

    def begin(self, allocate: Allocate | None = None) -> Cursor:
        """The next pass."""
        self._check_split()
        return self.open(self.timeline.begin(self.seed), allocate)

    def open(self, progress: Progress, allocate: Allocate | None = None, stride: int = 1) -> Cursor:
        """A pass that the timeline need not know of."""
        self._check_split()
        return Cursor(self.graph, self.runner, self.order, progress, allocate, stride)

    def upcoming(self, count: int) -> Samples:
        """The first samples of the coming epoch."""
        epoch = self.order.epoch(self.timeline.upcoming[0], self.seed)
        if not len(epoch.ids):  # an empty shard, or one batch that is dropped
            epoch = replace(epoch, ids=self.order.pool, occurrences=np.zeros_like(self.order.pool))
        return epoch.samples(0, count)

    def make(self, samples: Samples, graph: Graph | None = None) -> Batch:
        """A batch of any samples. Bad ones get the stand-ins that they have in the coming epoch."""
        ids = self.order.epoch(self.timeline.upcoming[0], self.seed).ids
        faults = Faults(self.settings, ids if len(ids) else self.order.pool, self.runner.bad_files)
        return self.runner.make(graph or self.graph, samples, faults)

    def peek(self, count: int) -> Batch:
        """The first samples that the next pass gives, each made in the batch that it has there."""
        (number, first), size, graph = self.timeline.upcoming, self.settings.batch_size, self.graph
        epoch, batches, found = self.order.epoch(number, self.seed), [], 0
        needs_all = graph.pairs or graph.whole_batch or self.settings.on_error == "skip"
        for index in range(first, self.order.batch_count(number)):
            samples = epoch.samples(index, size)[: size if needs_all else count - found]
            faults = Faults(self.settings, epoch.ids, self.runner.bad_files)
            batches.append(
                self.runner.make(graph, samples, faults, epoch.padded[index * size :][: len(samples)])
            )
            if (found := found + len(batches[-1].info.ids)) >= count:
                break
        return joined(batches, graph.outputs, count) if batches else self.make(self.upcoming(count))

    def replay(self, sample: int, epoch: int, occurrence: int | None) -> tuple[Batch, int]:
        """A batch that holds a sample as it was in an epoch, and the sample's row.

        Finding the sample's place takes a shuffle of the epoch, so that is done only where it matters.
        """
        sample, epoch = counted(sample, "a sample's id"), counted(epoch, "an epoch")
        if sample >= len(self.source):
            raise GraphError(f"there is no sample {sample}; ids run from 0 to {len(self.source) - 1}")
        order, size, seed = self.order, self.settings.batch_size, self.seed
        alone = Samples.single(seed, sample, epoch, occurrence or 0, epoch * order.steps)

        def place() -> int | None:
            return order.epoch(epoch, seed).place_of(sample, occurrence)

        ranks_share_repeats = occurrence is None and order.repeats_samples and order.shard[1] > 1
        if not (self.graph.follows_batch or ranks_share_repeats) or (found := place()) is None:
            batch = self.runner.make(self.graph, alone)  # it may be another rank's, or left out of this epoch
            batch.info.find_step = lambda: alone.step + (place() or 0) // size
            return batch, 0
        index, row = divmod(found, size)
        samples = order.epoch(epoch, seed).samples(index, size)
        if self.graph.pairs or self.graph.whole_batch:
            return self.runner.make(self.graph, samples), row
        return self.runner.make(self.graph, samples[row : row + 1]), 0

    def state(self) -> dict[str, Any]:
        self.guards.check({})
        return self.states.write(self.seed, *self.timeline.position)

    def restore(self, state: Mapping[str, Any]) -> None:
        """Changes nothing unless the whole state fits."""
        self.guards.check({})
        saved = self.states.read(state)
        for parameter, distribution in saved.parameters.items():
            parameter.update(distribution)
        if saved.splits_by_position and self._holdout:
            self._holdout.resume_by_position()
        self.adopt_seed(saved.seed, saved.is_own_rank)
        self.order.resumed_epoch = (saved.epoch, saved.gatherable) if saved.batch else None
        complete = 0 < self.order.batch_count(saved.epoch) <= saved.batch
        self.timeline.restore(saved.epoch, saved.batch, complete)

    def default_seed_to(self, seed: int) -> None:
        """In place of one from the operating system, if nothing has depended on that yet."""
        if not self._seed_is_settled and self.timeline.position == (0, 0):
            self._seed = seed

    def adopt_seed(self, seed: int, is_own_rank: bool = True) -> None:
        """Takes a saved seed, unless it is another rank's and the ranks may have seeds of their own."""
        if is_own_rank or not self._seed_is_chosen:
            self._seed, self._seed_is_settled = seed, True

    def _check_split(self) -> None:
        if self._holdout:
            with located(self.graph.reader.where):
                self._holdout.check()
