"""An epoch whose batches a user's sampler gives."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xxhash

from rocal_py.engine.sampler.epoch import Epoch, Flags, Rows, occurrences_in, padding_occurrences
from rocal_py.errors import GraphError
from rocal_py.parameters.stream import Ids, Samples

_MIN_BLOCK = 4096  # samples
_MAX_CANDIDATES = 4096  # they travel with each batch's spec


@dataclass(frozen=True)
class Sharding:
    """What is known of how a sampler shares out the samples."""

    rank: int
    world: int
    own_samples: int | None = None
    """If no two ranks get the same sample: how many this rank has, after which it is given padding."""


class _Block(NamedTuple):
    """Some batches that were read together."""

    batches: Epoch
    first: int
    end: int
    """The numbers of its first batch and of the one after its last."""
    digest: str
    """Of the order up to its end."""


class GivenEpoch:
    """An `Order` that is read from a batch sampler, which may have no length and no end.

    It reads in blocks of a little more than the data set, so most samplers are read whole at the start.

    Args:
        batches: Yields the indices of each batch.
        pool: The id that each index stands for.
        start: Has the seed, the epoch and the training step of the first batch.
        sharding: Decides the samples' occurrences.
        fill_to: The size to which a short batch is padded.
        draws_others: Whether batches need `Samples.candidates`.
    """

    def __init__(
        self,
        batches: Iterable[Iterable[int]],
        pool: Ids,
        start: Samples,
        sharding: Sharding,
        fill_to: int,
        draws_others: bool,
    ) -> None:
        self._unread = iter(batches)
        self._pool = pool
        self._start = start
        self._sharding = sharding
        self._fill_to = fill_to
        self._draws_others = draws_others
        self._seen = np.zeros(pool.max() + 1, np.int64)
        self._digest = xxhash.xxh3_64()
        self._blocks: list[_Block] = []
        self._known = 0
        self.is_exhausted = False
        """Whether the sampler has ended, so that `batch_count` is final."""
        self._read_block()

    @property
    def ids(self) -> Ids:
        """The samples of the earliest block that is kept. It is the only one that may be short."""
        return self._blocks[0].batches.ids

    def batch_count(self, reached: int) -> int:
        """Reads one block past the one that holds batch `reached`, and returns the batches read so far."""
        while not self.is_exhausted and self._blocks[-1].first <= reached:
            self._read_block()
        return self._known

    def batch(self, index: int) -> tuple[Samples, Flags]:
        """Returns the samples of a batch, and which of them are padding."""
        block = self._block_of(index)
        samples, padded = block.batches.batch(index - block.first)
        if self._draws_others:
            ids = block.batches.ids
            stride = -(-len(ids) // _MAX_CANDIDATES)
            samples = replace(samples, candidates=ids[index % stride :: stride])
        return samples, padded

    def samples_from(self, index: int) -> int:
        """Returns how many samples are known to be in this batch and in later ones."""
        later = (block for block in self._blocks if index < block.end)
        return sum(block.batches.samples_from(max(index - block.first, 0)) for block in later)

    def digest(self, delivered: int) -> str:
        """Returns a hash of the order, as far as the end of the block that has the last batch delivered."""
        return self._block_of(delivered - 1).digest if 0 < delivered <= self.batch_count(delivered) else ""

    def _block_of(self, index: int) -> _Block:
        return next(block for block in self._blocks if index < block.end)

    def _read_block(self) -> None:
        indices, starts = array("q"), array("q", [0])
        for batch in self._unread:
            number = self._known + len(starts) - 1
            try:
                indices.extend(iter(batch))
            except (TypeError, OverflowError):
                raise GraphError(
                    f"batch {number} of the sampler is {batch!r:.80}; a `sampler` gives whole numbers, "
                    "and a `batch_sampler` lists of them"
                ) from None
            if len(indices) == starts[-1]:
                raise GraphError(f"batch {number} of the sampler is empty")
            starts.append(len(indices))
            if len(indices) > max(len(self._pool), _MIN_BLOCK):
                break
        else:
            self.is_exhausted = True
        if not indices:
            return
        rows = self._rows(np.array(indices), np.array(starts))
        self._digest.update(rows.ids.tobytes() + rows.starts.tobytes())
        start, first = self._start, self._known
        self._known += len(starts) - 1
        epoch = Epoch(rows, start.epoch, start.step + first, start.seed)
        self._blocks = [*self._blocks[-2:], _Block(epoch, first, self._known, self._digest.hexdigest())]

    def _rows(self, indices: Ids, starts: Ids) -> Rows:
        size, sharding = len(self._pool), self._sharding
        for index in indices[(indices < -size) | (indices >= size)][:1]:
            raise GraphError(f"the sampler gives the index {index}, but the data set has {size:,} samples")
        real = len(indices)
        if sharding.own_samples is not None:
            real = min(real, sharding.own_samples - int(self._seen.sum()))
        starts[-1] = max(starts[-1], starts[-2] + self._fill_to)
        ids = np.resize(self._pool[indices], starts[-1])
        padded = np.arange(len(ids)) >= real
        occurrences = self._seen[ids] + occurrences_in(ids)
        self._seen += np.bincount(ids[:real], minlength=len(self._seen))
        if sharding.own_samples is None:  # another rank may draw the same sample
            occurrences = occurrences * sharding.world + sharding.rank
        occurrences[padded] = padding_occurrences(len(ids) - real, sharding.rank, sharding.world)
        return Rows(ids, occurrences, padded, starts)
