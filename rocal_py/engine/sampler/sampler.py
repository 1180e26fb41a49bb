"""The sampler: which samples a rank gets in each epoch, and in what order."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import xxhash

from rocal_py.engine.sampler.checks import check_sampling, ordering_arguments
from rocal_py.engine.sampler.class_batches import ClassBatches
from rocal_py.engine.sampler.epoch import (
    Epoch,
    Rows,
    even_starts,
    generator,
    occurrences_in,
    padding_occurrences,
)
from rocal_py.engine.sampler.pool import chances_of, mix_weights, pool_of, shuffled
from rocal_py.engine.sampler.shapes import ShapeBatches, groups_of
from rocal_py.errors import GraphError
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Ids, Stream
from rocal_py.sources.base import Source
from rocal_py.system.machine import job_rank
from rocal_py.types import LastBatchPolicy

GIVEN_ORDER = "sampler"
"""The `Sampler.order` of a loader that has a sampler of the user's."""


class Sampler:
    """Shuffles and shards a data set. An epoch depends only on its number, the seed and the shard.

    Args:
        source: The data set.
        sampling: The reader's arguments.
        batch_size: The setting of that name.
        policy: The setting `last_batch_policy`.
        rank_and_world: A rank and a world size to use in place of those of the distributed job.
        sizes_of: Returns the (height, width) of some samples' images. Only grouping by shape needs it.
    """

    def __init__(
        self,
        source: Source,
        sampling: Sampling,
        batch_size: int,
        policy: LastBatchPolicy | None,
        rank_and_world: tuple[int, int] | None = None,
        sizes_of: Callable[[Ids], Ids] | None = None,
    ) -> None:
        check_sampling(source, sampling, policy, bool(rank_and_world))
        self.policy = next(
            p for p in (policy, sampling.last_batch_policy, LastBatchPolicy.PARTIAL) if p is not None
        )
        self.gatherable = False
        """Whether ranks' batches suit `all_gather`: all of one size, with any padding last once joined."""
        self.resumed_epoch: tuple[int, bool] | None = None
        """An epoch that was begun before, and whether it was `gatherable` then."""
        self._batch_size = batch_size
        self._sizes_of = sizes_of
        self._given_shard = rank_and_world
        self._job_shard = 0, 1
        self._sequential = source.sequential
        self.resplit(source, sampling._replace(shard=False) if source.sequential else sampling)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}

    def resplit(self, source: Source, sampling: Sampling) -> None:
        """Takes the samples that these arguments give: at first, and again for another `split_by`."""
        self.sampling = sampling
        self.pool = pool = pool_of(source, sampling)
        """The ids in use, of all ranks."""
        self._chances = chances_of(source, sampling.weights, pool)
        self._latest: tuple[object, Epoch] | None = None
        self._batcher: ShapeBatches | ClassBatches | None = None
        facts: list[object] = [mix_weights(source)]
        if sampling.groups_by_shape:
            assert self._sizes_of
            groups = groups_of(self._sizes_of(pool), sampling)
            self._batcher = ShapeBatches(pool, groups, self._chances, sampling, self._batch_size, self.policy)
            facts += [sampling.buckets, xxhash.xxh3_64_hexdigest(groups.tobytes())]
        elif sampling.classes_per_batch or sampling.samples_per_class:
            self._batcher = ClassBatches(source, pool, sampling, self._batch_size, self.policy)
            facts += [sampling.samples_per_class or self._batch_size // (sampling.classes_per_batch or 1)]
        self.order = xxhash.xxh3_64_hexdigest(repr(facts).encode()) if any(facts) else ""
        """For saved state: a digest of how batches are grouped or readers mixed, if they are."""

    def overruled(self, source: Source) -> "Sampler":
        """Returns a copy for a loader whose order is the user's. Only its pool and its rank count.

        Raises:
            GraphError: The reader, or its source, has an order of its own.
        """
        if source.sequential:
            raise GraphError("it is read in its own order, so the loader can take no sampler")
        for name in ordering_arguments(source, self.sampling):
            raise GraphError(f"its `{name}` and the loader's sampler would both decide the order; give one")
        other = copy.copy(self)
        other.sampling = self.sampling._replace(shard=self.sampling.shard is not False)
        other.policy = LastBatchPolicy.PARTIAL
        other.order = GIVEN_ORDER
        return other

    @property
    def cuts_evenly(self) -> bool:
        """Whether an epoch is the pool in some order, cut into batches that are full but for the last."""
        return not self._batcher and self.order != GIVEN_ORDER

    def bucket_of(self, sample: int) -> tuple[int, int] | None:
        """Returns the height and width of a sample's batches; None if the reader has no `buckets`."""
        if not (self.sampling.buckets and self._sizes_of):
            return None
        return self.sampling.buckets[groups_of(self._sizes_of(np.array([sample])), self.sampling)[0]]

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
            or self._chances is not None
            or isinstance(self._batcher, ClassBatches)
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
        return wanted and self.shard[1] > 1 and self.cuts_evenly

    def sample_count(self, epoch: int) -> int:
        """Returns this rank's samples in an epoch, before the last batch is dropped or filled."""
        if self._batcher:
            return self._batcher.sample_count(*self.shard)
        start, end = self._span(epoch)
        return self._longest if self.sampling.random_shuffle or self.is_gatherable(epoch) else end - start

    def batch_count(self, epoch: int) -> int:
        """Returns this rank's batches in an epoch."""
        partial = self.policy is LastBatchPolicy.PARTIAL and not self._batcher
        return self._batches(self.sample_count(epoch)) if partial else self.steps

    @property
    def steps(self) -> int:
        """The training steps in an epoch, alike for all ranks: the longest shard's, or what all can fill."""
        if self._batcher:
            return self._batcher.steps(self.shard[1])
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
        rank, world = self.shard
        own = generator(epoch, seed)
        if self._batcher:  # ranks may have seeds of their own, and must still agree on who gets what
            rows = self._batcher.rows(rank, world, generator(epoch) if world > 1 else own, own)
        else:
            rows = self._even_rows(epoch, own)
        return Epoch(rows, epoch, epoch * self.steps, seed)

    def _even_rows(self, epoch: int, shuffler: np.random.RandomState) -> Rows:
        """Returns this rank's share of an epoch, cut or padded to the length that its batches need."""
        rank, world = self.shard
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
            ids = np.concatenate([ids, padding])
            occurrences = np.concatenate([occurrences, padding_occurrences(extra, rank, world)])
        return Rows(ids[:length], occurrences[:length], padded, even_starts(length, self._batch_size))

    def _share(self, epoch: int, shuffler: np.random.RandomState) -> tuple[Ids, Ids]:
        """Returns this rank's ids, and their occurrences."""
        sampling = self.sampling
        rank, world = self.shard
        if sampling.random_shuffle and (not sampling.num_shards or self._chances is not None):
            # Ranks may have seeds of their own, and must still agree on who gets what.
            ids, occurrences = self._shuffle(self.pool, generator(epoch) if world > 1 else shuffler)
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
            ids, occurrences = self._shuffle(self.pool, generator(epoch))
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
        ids = self.pool if stream.samples.candidates is None else stream.samples.candidates
        return ids[(stream.uniform() * len(ids)).astype(np.int64)]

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

    def _shuffle(self, ids: Ids, random: np.random.RandomState) -> tuple[Ids, Ids]:
        """Shuffles ids, or draws as many of the pool by weight, and repeats them. Returns occurrences too."""
        among = ids if self._chances is None else self.pool
        order = shuffled(among, len(ids), self._chances, self.sampling.repeats, random)
        return order, self._occurrences(order)

    def _occurrences(self, ids: Ids) -> Ids:
        return occurrences_in(ids) if self.repeats_samples else np.broadcast_to(np.int64(0), ids.shape)
