"""Batches of samples that have about one shape: aspect-ratio groups, size buckets and length buckets."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rocal_py.engine.sampler.epoch import Rows, occurrences_in, padding_occurrences
from rocal_py.engine.sampler.pool import Chances, shuffled
from rocal_py.ops.sampling import Sampling, nearest_buckets
from rocal_py.parameters.stream import Ids
from rocal_py.sources.annotations import offsets_of
from rocal_py.types import LastBatchPolicy


class _Cuts(NamedTuple):
    """The batches of all ranks, group after group. There are as many for each rank."""

    groups: Ids
    sizes: Ids
    """Before any padding."""


@dataclass
class ShapeBatches:
    """Cuts each group into batches, and deals those out to the ranks."""

    pool: Ids
    groups: Ids
    """The group of each sample in the pool."""
    chances: Chances | None
    sampling: Sampling
    batch_size: int
    policy: LastBatchPolicy
    _cuts: dict[int, _Cuts] = field(default_factory=dict)
    """By world size."""

    def steps(self, world: int) -> int:
        """Returns the batches of each rank, which are as many in every epoch."""
        return len(self._cut(world).sizes) // world

    def sample_count(self, rank: int, world: int) -> int:
        """Returns a rank's samples in an epoch, with any padding."""
        return int(self._lengths(self._cut(world).sizes[: self.steps(world) * world][rank::world]).sum())

    def rows(self, rank: int, world: int, shared: np.random.RandomState, own: np.random.RandomState) -> Rows:
        """Returns a rank's batches. `shared` is the same on all ranks, and `own` need not be."""
        shuffles = self.sampling.random_shuffle
        counts = self._counts()
        ids = np.concatenate([self._order(group, count, shared) for group, count in enumerate(counts)])
        groups, sizes = self._cut(world)
        group_starts, before = offsets_of(counts), offsets_of(sizes)
        starts = group_starts[groups] + before[:-1] - before[groups.searchsorted(groups)]

        # Neighbouring batches make up a step, so at most steps all ranks have the same group.
        steps = self.steps(world)
        batches = np.arange(len(sizes))
        if shuffles and len(sizes) > steps * world:  # `drop` loses other batches in each epoch
            batches = np.sort(shared.permutation(batches)[: steps * world])
        batches = batches[rank + world * (own.permutation(steps) if shuffles else np.arange(steps))]

        lengths = self._lengths(sizes[batches])
        offsets = offsets_of(lengths)
        batch = np.repeat(batches, lengths)
        within = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
        group, padded = groups[batch], within >= sizes[batch]
        first = group_starts[group]
        places = first + (starts[batch] - first + within) % counts[group]  # padding goes round the group
        if shuffles and world > 1 and self.sampling.repeats == 1:  # lets the seed say who shares a batch
            real = np.flatnonzero(~padded)
            mixed = real[np.lexsort((own.random_sample(len(real)), group[real]))]
            places[real[group[real].argsort(kind="stable")]] = places[mixed]
        occurrences = occurrences_in(ids)[places]
        occurrences[padded] = padding_occurrences(int(padded.sum()), rank, world)
        buckets = np.array(self.sampling.buckets)[groups[batches]] if self.sampling.buckets else None
        return Rows(ids[places], occurrences, padded, offsets, buckets)

    def _counts(self) -> Ids:
        """Returns each group's samples in an epoch. With weights, a group has its share of the epoch."""
        if self.chances is None:
            return np.bincount(self.groups)
        shares = np.bincount(self.groups, self.chances)
        return np.asarray(np.maximum(np.rint(shares * len(self.pool)), shares > 0), np.int64)

    def _order(self, group: int, count: int, random: np.random.RandomState) -> Ids:
        members = np.flatnonzero(self.groups == group)
        if not (count and self.sampling.random_shuffle):
            return self.pool[members][:count]
        chances = None if self.chances is None else self.chances[members] / self.chances[members].sum()
        return shuffled(self.pool[members], count, chances, self.sampling.repeats, random)

    def _cut(self, world: int) -> _Cuts:
        """Cuts the groups into batches, and halves some until the ranks can share them out evenly."""
        if world not in self._cuts:
            size, drops = self.batch_size, self.policy is LastBatchPolicy.DROP
            counts = self._counts()
            groups = np.repeat(np.arange(len(counts)), counts // size if drops else -(-counts // size))
            sizes = np.minimum(counts[groups] - size * occurrences_in(groups), size)
            for _ in range(0 if drops else -len(sizes) % world):
                largest = len(sizes) - 1 - sizes[::-1].argmax()
                half = sizes[largest] // 2
                sizes[largest] -= half
                sizes = np.insert(sizes, largest + 1, half)
                groups = np.insert(groups, largest + 1, groups[largest])
            self._cuts[world] = _Cuts(groups, sizes)
        return self._cuts[world]

    def _lengths(self, sizes: Ids) -> Ids:
        """Returns the sizes of batches with their padding. Half of a batch of one is all padding."""
        return np.maximum(sizes, self.batch_size if self.policy is LastBatchPolicy.FILL else 1)


def groups_of(sizes: Ids, sampling: Sampling) -> Ids:
    """Returns the bucket, or else the aspect-ratio group, of each (height, width)."""
    heights, widths = sizes.T
    if sampling.length_buckets > 1:
        return np.asarray(widths.argsort(kind="stable").argsort() * sampling.length_buckets // len(widths))
    if sampling.buckets:
        return nearest_buckets(heights, widths, sampling.buckets)
    return np.asarray(np.digitize(widths / heights, sorted(sampling.aspect_ratio_bounds)))
