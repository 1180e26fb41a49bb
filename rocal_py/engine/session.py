"""A graph joined to its data set: passes over it, single samples from it, and its saved state."""

import functools
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from rocal_py.engine.batch import Batch
from rocal_py.engine.buffers import Allocate
from rocal_py.engine.cursor import Cursor
from rocal_py.engine.faults import Faults
from rocal_py.engine.machine import agreed
from rocal_py.engine.order import Order
from rocal_py.engine.runner import Runner
from rocal_py.engine.timeline import Progress, Timeline, counted
from rocal_py.errors import GraphError, RocalError, StateError, located
from rocal_py.graph.document import parse_document
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.graph.to_yaml import digest, write_line
from rocal_py.parameters.guards import Guards
from rocal_py.parameters.notation import parse_distribution, write_distribution
from rocal_py.parameters.stream import Samples
from rocal_py.sources.base import Source

STATE_VERSION = 1

_MISMATCHES = {
    "data": "another data set: its files, their labels or the samples in use differ",
    "graph": "another graph: its nodes, their arguments or its outputs differ",
}


class Session:
    """`seed_is_chosen` is false for a seed that came from the operating system."""

    def __init__(self, graph: Graph, source: Source, settings: Settings, seed_is_chosen: bool) -> None:
        self.graph, self.source, self.settings = graph, source, settings
        with located(graph.reader.where):
            self.order = Order(source, graph.sampling, settings.batch_size, settings.last_batch_policy)
            if settings.on_error == "replace" and not graph.sampling.random_shuffle:
                raise GraphError("`on_error: replace` needs a shuffled reader, or a sample would count twice")
        self.timeline = Timeline()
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
        return self.open(self.timeline.begin(self.seed), allocate)

    def open(
        self, progress: Progress, allocate: Allocate | None = None, share: tuple[int, int] = (0, 1)
    ) -> Cursor:
        """A pass that the timeline need not know of."""
        return Cursor(self.graph, self.runner, self.order, progress, allocate, share)

    def upcoming(self, count: int) -> Samples:
        """The first samples of the coming epoch."""
        epoch = self.order.epoch(self.timeline.upcoming[0], self.seed)
        if not len(epoch.ids):  # an empty shard, or one batch that is dropped
            epoch = epoch._replace(ids=self.order.pool, occurrences=np.zeros_like(self.order.pool))
        return epoch.samples(0, count)

    def make(self, samples: Samples, graph: Graph | None = None) -> Batch:
        """A batch of any samples. No epoch advances."""
        faults = Faults(self.settings, self.order.pool, self.runner.bad_files)
        return self.runner.make(graph or self.graph, samples, faults)

    def replay(self, sample: int, epoch: int, occurrence: int | None) -> tuple[Batch, int]:
        """A batch that holds a sample as it was in an epoch, and the sample's row."""
        sample, epoch = counted(sample, "a sample's id"), counted(epoch, "an epoch")
        if sample >= len(self.source):
            raise GraphError(f"there is no sample {sample}; ids run from 0 to {len(self.source) - 1}")
        order, size = self.order.epoch(epoch, self.seed), self.settings.batch_size
        same_occurrence = occurrence is None or order.occurrences == occurrence
        places = np.flatnonzero((order.ids == sample) & same_occurrence)
        if not len(places):  # another rank's, or left out of this epoch
            alone = Samples.single(self.seed, sample, epoch, occurrence or 0, order.first_step)
            return self.runner.make(self.graph, alone), 0
        index, row = divmod(int(places[0]), size)
        samples = order.samples(index, size)
        if self.graph.pairs:
            return self.runner.make(self.graph, samples), row
        return self.runner.make(self.graph, samples[row : row + 1]), 0

    def state(self) -> dict[str, Any]:
        self.guards.check({})
        epoch, batch = self.timeline.position
        parameters = {
            name: write_line(write_distribution(p.distribution)) for name, p in self.graph.parameters.items()
        }
        place = {"seed": self.seed, "epoch": epoch, "batch": batch}
        return {"version": STATE_VERSION, **place, **self._identity(), "parameters": parameters}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Changes nothing unless the whole state fits."""
        own = self.state()
        self._check_state(state, own)
        try:
            distributions = {
                parameter: parse_distribution(parse_document(f"[{state['parameters'][name]}]", name)[0])
                for name, parameter in self.graph.parameters.items()
            }
            self.graph.check(distributions)
        except (RocalError, KeyError, IndexError) as error:
            raise StateError(f"the state's parameters do not fit this pipeline: {error}") from error
        epoch, batch = state["epoch"], state["batch"]
        changed = [name for name in ("world_size", "batch_size", "batches") if state[name] != own[name]]
        if changed and batch:
            epoch, batch = epoch + (batch >= state["batches"]), 0
            logging.getLogger("rocal_py").warning(
                "rocal_py: the state was saved with %s %s, not %s; resuming at the start of epoch %s",
                *(changed[0], state[changed[0]], own[changed[0]], epoch),
            )
        for parameter, distribution in distributions.items():
            parameter.update(distribution)
        # Other ranks may have seeds of their own.
        if state["rank"] == own["rank"] or not self._seed_is_chosen:
            self._seed, self._seed_is_settled = state["seed"], True
        self.timeline.restore(epoch, batch, complete=0 < self.order.batch_count(epoch) <= batch)

    @functools.cached_property
    def _digests(self) -> dict[str, str]:
        """Worked out once: the data's takes a pass over every name, and some loops save at every step."""
        return {"data": self.order.digest(self.source), "graph": digest(self.graph)}

    def _identity(self) -> dict[str, Any]:
        """What decides the batches, beside the seed and the parameters."""
        rank, world = self.order.shard
        return {
            **self._digests,
            "batch_size": self.settings.batch_size,
            "batches": self.order.steps,
            "world_size": world,
            "rank": rank,
        }

    @staticmethod
    def _check_state(state: Mapping[str, Any], own: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping) or "version" not in state:
            raise StateError("this is not what a rocal_py loader's state_dict() gives")
        if state["version"] != STATE_VERSION:
            raise StateError(
                f"the state is of version {state['version']}, and this rocal_py reads {STATE_VERSION}"
            )
        for name, value in own.items():
            found: Any = state.get(name)
            if type(found) is not type(value) or (isinstance(found, int) and not 0 <= found < 2**32):
                raise StateError(f"the state is damaged: its '{name}' is {found!r}")
        for name, reason in _MISMATCHES.items():
            if state[name] != own[name]:
                raise StateError(f"the state is from {reason}")
