"""A loader's saved state: its position in the run, and digests that tell its pipeline from any other."""

import contextlib
import functools
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import xxhash

from rocal_py.engine.sampler import Sampler
from rocal_py.engine.sampler.pool import pool_of
from rocal_py.engine.sampler.sampler import GIVEN_ORDER
from rocal_py.errors import GraphError, RocalError, StateError
from rocal_py.graph.document import parse_document
from rocal_py.graph.nodes import Graph, Snapshot
from rocal_py.graph.to_yaml import digest, write_line
from rocal_py.parameters.notation import parse_distribution, write_distribution
from rocal_py.parameters.stream import Ids
from rocal_py.sources.base import Source

STATE_VERSION = 1


class Saved(NamedTuple):
    """The contents of a saved state that has been checked against its pipeline."""

    seed: int
    epoch: int
    batch: int
    restarts: bool
    """Whether it had another batch size, world size or grouping, so that its epoch starts again."""
    is_own_rank: bool
    parameters: Snapshot
    splits_by_position: bool
    """Whether its `split` must be made as release 0.1.0 made that of records."""
    gatherable: bool
    """See `Sampler.gatherable`."""


class StateFormat:
    """Writes and reads the states of one pipeline."""

    def __init__(self, graph: Graph, source: Source, sampler: Sampler, batch_size: int) -> None:
        self._graph = graph
        self._source = source
        self._sampler = sampler
        self._batch_size = batch_size
        self._data_digest: tuple[Ids, str] | None = None

    def write(self, seed: int, epoch: int, batch: int) -> dict[str, Any]:
        """Returns the state of a run whose next batch is number `batch` of an epoch."""
        sampler = self._sampler
        rank, world = sampler.shard
        # The digest reads every name, and some loops save at every step.
        if self._data_digest is None or self._data_digest[0] is not sampler.pool:
            self._data_digest = sampler.pool, _digest_of(self._source.digest(), sampler.pool)
        return {
            "version": STATE_VERSION,
            "seed": seed,
            "epoch": epoch,
            "batch": batch,
            "data": self._data_digest[1],
            "graph": self._graph_digest,
            "batch_size": self._batch_size,
            "batches": sampler.steps,
            "world_size": world,
            "rank": rank,
            "parameters": {
                name: write_line(write_distribution(parameter.distribution))
                for name, parameter in self._graph.parameters.items()
            },
            **({"gatherable": True} if sampler.is_gatherable(epoch) else {}),
            **({"order": sampler.order} if sampler.order else {}),
        }

    def read(self, state: Mapping[str, Any]) -> Saved:
        """Returns a state's contents, and changes nothing. Raises `StateError` unless all of it fits."""
        own = self.write(0, 0, 0)
        own.pop("gatherable", None)
        order = own.pop("order", "")
        _check_form(state, own)
        by_position = state["data"] != own["data"] and self._is_split_by_position(state["data"])
        if state["graph"] != own["graph"] and state["graph"] != digest(self._graph, with_nulls=True):
            raise StateError(
                "the state is from another graph: its nodes, their arguments or its outputs differ"
            )
        parameters = self._parameters(state["parameters"])
        epoch, batch = state["epoch"], state["batch"]
        sizes = "world_size", "batch_size", *["batches"] * (not by_position and order != GIVEN_ORDER)
        changed = [f"{name} {state[name]}, not {own[name]}" for name in sizes if state[name] != own[name]]
        if state.get("order", "") != order:
            changed.append("another sampler, grouping or mix")
        if changed and batch:
            epoch += batch >= state["batches"]
            batch = 0
            logging.getLogger("rocal_py").warning(
                "rocal_py: the state was saved with %s; resuming at the start of epoch %s", changed[0], epoch
            )
        is_own_rank = state["rank"] == own["rank"]
        gatherable = bool(state.get("gatherable"))
        return Saved(
            state["seed"], epoch, batch, bool(changed), is_own_rank, parameters, by_position, gatherable
        )

    @functools.cached_property
    def _graph_digest(self) -> str:
        return digest(self._graph)

    def _is_split_by_position(self, data: str) -> bool:
        """Whether a digest from release 0.1.0 is of a split by position. Raises if it is of other data."""
        sources = [self._source.digest(), *self._source.legacy_digests()]
        sampling = self._sampler.sampling
        if data in (_digest_of(source, self._sampler.pool) for source in sources):
            return False
        if sampling.split:
            with contextlib.suppress(GraphError):  # that split has no samples
                pool = pool_of(self._source, sampling._replace(split_by="position"))
                if data in (_digest_of(source, pool) for source in sources):
                    return True
        raise StateError(
            "the state is from another data set: its files, their labels or the samples in use differ"
        )

    def _parameters(self, written: Mapping[str, str]) -> Snapshot:
        try:
            distributions = {
                name: parse_distribution(parse_document(f"[{written[name]}]", name)[0])
                for name in self._graph.parameters
            }
            self._graph.check({self._graph.parameters[name]: value for name, value in distributions.items()})
        except (RocalError, KeyError, IndexError) as error:
            raise StateError(f"the state's parameters do not fit this pipeline: {error}") from error
        return distributions


def _digest_of(source_digest: str, pool: Ids) -> str:
    return xxhash.xxh3_64_hexdigest(source_digest.encode() + pool.tobytes())


def _check_form(state: Mapping[str, Any], own: Mapping[str, Any]) -> None:
    """Raises `StateError` unless a state has the version, the keys and the types of our own."""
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
