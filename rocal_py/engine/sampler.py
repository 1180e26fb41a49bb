"""The sampler: which samples a rank gets in each epoch, and in what order."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Ids, Samples, Stream
from rocal_py.sources.base import Source
from rocal_py.system.machine import job_rank
from rocal_py.types import LastBatchPolicy

_FIRST_PADDING_OCCURRENCE = 2**30
"""Above any real occurrence, so that a sample repeated as padding gets draws of its own."""


@dataclass(frozen=True)
class Epoch:
    """A rank's samples in one epoch, in order."""

    ids: Ids
    occurrences: Ids
    padded: NDArray[np.bool_]
    """Repeats that only even out the shards, or fill the last batch."""
    number: int
    first_training_step: int
    seed: int

    def samples(self, index: int, size: int) -> Samples:
        """Returns the samples of batch number `index`, for batches of `size`."""
        rows = slice(index * size, (index + 1) * size)
        ids, occurrences = self.ids[rows], self.occurrences[rows]
        batch_first = int(ids[0]), int(occurrences[0])
        return Samples(
            self.seed, ids, occurrences, self.number, self.first_training_step + index, batch_first
        )

    def place_of(self, sample: int, occurrence: int | None) -> int | None:
        """Returns where in the epoch a sample first comes, or comes with this occurrence; None if nowhere."""
        order, ids = self._by_id
        places = order[slice(*ids.searchsorted([sample, sample + 1]))]
        places = places if occurrence is None else places[self.occurrences[places] == occurrence]
        return int(places[0]) if len(places) else None

    @functools.cached_property
    def _by_id(self) -> tuple[Ids, Ids]:
        order = self.ids.argsort(kind="stable")
        return order, self.ids[order]


class Sampler:
    """Shuffles and shards a data set. An epoch depends only on its number, the seed and the shard.

    Args:
        source: The data set.
        sampling: The reader's arguments.
        batch_size: The setting of that name.
        policy: The setting `last_batch_policy`.
        rank_and_world: A rank and a world size to use in place of those of the distributed job.
    """

    def __init__(
        self,
        source: Source,
        sampling: Sampling,
        batch_size: int,
        policy: LastBatchPolicy | None,
        rank_and_world: tuple[int, int] | None = None,
    ) -> None:
        _check(sampling, policy, rank_and_world)
        if source.sequential:
            selects = sampling.indices is not None or sampling.split is not None
            if selects or sampling.random_shuffle or sampling.shard or (sampling.num_shards or 1) > 1:
                raise GraphError("it is read in its own order, so it must shuffle and shard by itself")
            sampling = sampling._replace(shard=False)
        self.sampling = sampling
        self.policy = next(
            p for p in (policy, sampling.last_batch_policy, LastBatchPolicy.PARTIAL) if p is not None
        )
        self.pool = pool_of(source, sampling)
        """The ids in use, of all ranks."""
        self.gatherable = False
        """Whether ranks' batches suit `all_gather`: all of one size, with any padding last once joined."""
        self.resumed_epoch: tuple[int, bool] | None = None
        """An epoch that was begun before, and whether it was `gatherable` then."""
        self._batch_size = batch_size
        self._chances = _chances(source, sampling.weights, self.pool)
        self._given_shard = rank_and_world
        self._job_shard = 0, 1
        self._sequential = source.sequential
        self._latest: tuple[object, Epoch] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}

    def resplit(self, source: Source, sampling: Sampling) -> None:
        """Switches to the samples that another `split_by` gives."""
        self.pool = pool_of(source, sampling)
        self.sampling = sampling
        self._chances = _chances(source, sampling.weights, self.pool)
        self._latest = None

    @property
    def shard(self) -> tuple[int, int]:
        """This rank's number, and how many ranks share the data set."""
        sampling = self.sampling
        if sampling.num_shards:
            return sampling.shard_id or 0, sampling.num_shards
        if sampling.shard is False:
            return 0, 1
        if self._given_shard:
            return self._given_shard
        # The process group may have started, or this be another rank's copy. A spawned worker sees no job.
        if (job := job_rank())[1] > 1:
            if sampling.shard is None and not sampling.random_shuffle:
                raise GraphError(
                    f"this job has {job[1]} ranks, and the reader is not shuffled: give it `shard: true` if "
                    "every rank takes a part of the data, or `shard: false` if this rank reads all of it"
                )
            self._job_shard = job
        return self._job_shard

    @property
    def repeats_samples(self) -> bool:
        """Whether a sample may come up more than once in an epoch, padding aside."""
        return (
            self.sampling.repeats > 1
            or self.sampling.weights is not None
            or self.sampling.indices is not None
        )

    @property
    def version(self) -> object:
        """A value that changes whenever the samples of some epoch do, so that a copy is out of date."""
        return self.shard, self.gatherable, self.resumed_epoch, self.sampling.split_by

    def is_gatherable(self, epoch: int) -> bool:
        """Whether an epoch is `gatherable`. A resumed epoch stays as it was begun."""
        resumed, then = self.resumed_epoch or (None, False)
        wanted = then if epoch == resumed else self.gatherable
        return wanted and self.shard[1] > 1

    def sample_count(self, epoch: int) -> int:
        """Returns this rank's samples in an epoch, before the last batch is dropped or filled."""
        start, end = self._span(epoch)
        return self._longest if self.sampling.random_shuffle or self.is_gatherable(epoch) else end - start

    def batch_count(self, epoch: int) -> int:
        """Returns this rank's batches in an epoch."""
        partial = self.policy is LastBatchPolicy.PARTIAL
        return self._batches(self.sample_count(epoch)) if partial else self.steps

    @property
    def steps(self) -> int:
        """The training steps in an epoch, alike for all ranks: the longest shard's, or what all can fill."""
        uneven = self.policy is LastBatchPolicy.DROP and not self.sampling.random_shuffle
        return self._batches(len(self.pool) // self.shard[1] if uneven else self._longest)

    def epoch(self, epoch: int, seed: int) -> Epoch:
        """Returns this rank's samples in an epoch. The latest is kept, since previews ask for it often."""
        key = epoch, seed, self.shard, self.is_gatherable(epoch)
        latest = self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, self._new_epoch(epoch, seed)
        return latest[1]

    def _new_epoch(self, epoch: int, seed: int) -> Epoch:
        """Returns this rank's share of an epoch, cut or padded to the length that its batches need."""
        rank, world = self.shard
        shuffler = _generator(epoch, seed)
        length = self.batch_count(epoch) * self._batch_size
        if self.policy is LastBatchPolicy.PARTIAL:
            length = self.sample_count(epoch)
        if self.is_gatherable(epoch):
            ids, occurrences = self._gatherable_share(epoch, shuffler, length)
        else:
            ids, occurrences = self._share(epoch, shuffler)
        padded = np.arange(length) >= len(ids)
        if (extra := length - len(ids)) > 0:
            # A rank that has no sample of its own pads with those of others, from a place of its own.
            padding = np.resize(ids if len(ids) else np.roll(self.pool, -rank), extra)
            padding_occurrences = _FIRST_PADDING_OCCURRENCE + rank + world * np.arange(extra)
            ids = np.concatenate([ids, padding])
            occurrences = np.concatenate([occurrences, padding_occurrences])
        return Epoch(ids[:length], occurrences[:length], padded, epoch, epoch * self.steps, seed)

    def _share(self, epoch: int, shuffler: np.random.RandomState) -> tuple[Ids, Ids]:
        """Returns this rank's ids, and their occurrences."""
        sampling = self.sampling
        rank, world = self.shard
        if sampling.random_shuffle and (not sampling.num_shards or self._chances is not None):
            # Ranks may have seeds of their own, and must still agree on who gets what.
            ids, occurrences = self._shuffle(self.pool, _generator(epoch) if world > 1 else shuffler)
            ids, occurrences = ids[rank::world], occurrences[rank::world]
            if world == 1:
                return ids, occurrences
            places = shuffler.permutation(self._longest)  # one length, so that repeats share a step
            places = places[places < len(ids)]
            return ids[places], occurrences[places]
        ids = self.pool[slice(*self._span(epoch))]
        return self._shuffle(ids, shuffler) if sampling.random_shuffle else (ids, self._occurrences(ids))

    def _gatherable_share(self, epoch: int, shuffler: np.random.RandomState, length: int) -> tuple[Ids, Ids]:
        """As `_share`, but the ranks take turns at the batches, and fill the last step from rank 0 on."""
        rank, world = self.shard
        size = self._batch_size
        whole = len(self.pool) // (world * size) * size
        if self.sampling.random_shuffle:
            ids, occurrences = self._shuffle(self.pool, _generator(epoch))
            places = rank + world * shuffler.permutation(whole)
        else:
            ids, occurrences = self.pool, self._occurrences(self.pool)
            places = np.arange(whole * world).reshape(-1, world, size)[:, rank].ravel()
        last = whole * world + rank * (length - whole) + np.arange(length - whole)
        places = np.concatenate([places, last[last < len(ids)]])
        return ids[places], occurrences[places]

    def draw_ids(self, stream: Stream) -> Ids:
        """Returns a random one of the samples in use for each sample of a stream."""
        if self._sequential:
            raise GraphError("it draws other samples, which a source that is read in order cannot give")
        return self.pool[(stream.uniform() * len(self.pool)).astype(np.int64)]

    def _batches(self, samples: int) -> int:
        whole, rest = divmod(samples, self._batch_size)
        return whole + (rest > 0 and self.policy is not LastBatchPolicy.DROP)

    @property
    def _longest(self) -> int:
        return -(-len(self.pool) // self.shard[1])

    def _span(self, epoch: int) -> tuple[int, int]:
        """Returns where this rank's part of the pool starts and ends, if shards are contiguous."""
        rank, world = self.shard
        part = rank if self.sampling.stick_to_shard else (rank + epoch) % world
        return part * len(self.pool) // world, (part + 1) * len(self.pool) // world

    def _shuffle(self, ids: Ids, generator: np.random.RandomState) -> tuple[Ids, Ids]:
        """Shuffles ids, or draws as many by weight, and repeats them if asked. Returns occurrences too."""
        if self._chances is None:
            shuffled = generator.permutation(ids)
        else:
            shuffled = generator.choice(self.pool, len(ids), p=self._chances)
        if (repeats := self.sampling.repeats) > 1:
            shuffled = shuffled[np.arange(len(ids)) // repeats]
        return shuffled, self._occurrences(shuffled)

    def _occurrences(self, ids: Ids) -> Ids:
        """Returns how often each id has come up before."""
        if not self.repeats_samples:
            return np.broadcast_to(np.int64(0), ids.shape)
        by_id = ids.argsort(kind="stable")
        counts = np.empty_like(ids)
        counts[by_id] = np.arange(len(ids)) - ids[by_id].searchsorted(ids[by_id])
        return counts


def _generator(*key: int) -> np.random.RandomState:
    """Returns a seeded generator whose numbers NumPy never changes, so saved state outlives an upgrade."""
    return np.random.RandomState([len(key), *key])


def _check(
    sampling: Sampling, policy: LastBatchPolicy | None, rank_and_world: tuple[int, int] | None
) -> None:
    if rank_and_world and sampling.num_shards:
        raise GraphError("give `num_shards`, or the pipeline a `world_size`, but not both")
    if sampling.shard_id is not None and sampling.shard_id >= (sampling.num_shards or 1):
        raise GraphError(f"`shard_id` {sampling.shard_id} needs a `num_shards` above it")
    if (sampling.num_shards or 1) > 1 and (sampling.shard_id is None or sampling.shard is False):
        raise GraphError("`num_shards` needs a `shard_id`, and cannot go with `shard: false`")
    if (sampling.weights is not None or sampling.repeats > 1) and not sampling.random_shuffle:
        raise GraphError("`weights` and `repeats` need `random_shuffle: true`")
    if sampling.val_fraction != Sampling().val_fraction and not sampling.split:
        raise GraphError("`val_fraction` holds nothing out unless `split` is `train` or `val`")
    if None not in (policy, sampling.last_batch_policy) and policy != sampling.last_batch_policy:
        raise GraphError("`last_batch_policy` differs between the reader and the settings; give it once")


def pool_of(source: Source, sampling: Sampling) -> Ids:
    """Returns the ids that a reader uses, after its `indices`, `subset` and `split`."""
    ids: NDArray[Any] = np.arange(len(source)) if sampling.indices is None else np.asarray(sampling.indices)
    if ids.ndim != 1 or (
        len(ids) and (ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= len(source))
    ):
        raise GraphError(f"`indices` must list whole numbers from 0 to {len(source) - 1:,}")
    if source.selected is not None:
        ids = ids[np.isin(ids, source.selected)]
    if sampling.split:
        key = source.key if sampling.split_by == "key" else str
        shares = np.fromiter((_hash_fraction(key(sample)) for sample in ids.tolist()), np.float64)
        held_out = shares < sampling.val_fraction
        ids = ids[held_out == (sampling.split == "val")]
    if not len(ids):
        raise GraphError(f"`indices`, `subset` or `split` leaves none of the {len(source):,} samples")
    return ids.astype(np.int64, copy=False)


def _hash_fraction(key: str) -> float:
    """Returns a fixed number from 0 to 1 for a sample's key, which decides its split."""
    return xxhash.xxh3_64_intdigest(key.encode(errors="surrogateescape")) / 2**64


def _chances(source: Source, weights: Any, pool: Ids) -> NDArray[np.float64] | None:
    """Returns the probability of drawing each sample of the pool, or None if there are no `weights`."""
    if weights is None:
        return None
    if isinstance(weights, str) and weights == "balanced":
        _, classes, counts = np.unique(source.labels[pool], return_inverse=True, return_counts=True, axis=0)
        return np.asarray(1 / (counts[classes] * len(counts)))
    given = np.asarray(weights)
    if given.shape != (len(source),) or given.dtype.kind not in "iuf":
        raise GraphError(f"`weights` is `balanced`, or a number for each of the {len(source):,} samples")
    chances: NDArray[np.float64] = given[pool].astype(np.float64)
    if not (np.isfinite(chances).all() and chances.min() >= 0 and chances.any()):
        raise GraphError("`weights` must be finite, not negative, and not all zero")
    return chances / float(chances.sum())
