"""A rank's samples in one epoch, cut into batches."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rocal_py.parameters.stream import Ids, Samples

Flags = NDArray[np.bool_]

_FIRST_PADDING_OCCURRENCE = 2**30
"""Above any real occurrence, so that a sample repeated as padding gets draws of its own."""


class Order(Protocol):
    """What an iterator asks of an epoch, whose end need not be known when it starts."""

    @property
    def ids(self) -> Ids:
        """The samples among which the share of bad files is counted."""

    def batch_count(self, reached: int) -> int:
        """Returns how many batches there are, as far as is known once batch number `reached` is next."""

    def batch(self, index: int) -> tuple[Samples, Flags]:
        """Returns the samples of a batch, and which of them are padding."""

    def samples_from(self, index: int) -> int:
        """Returns how many samples are known to be in this batch and in later ones."""


class Rows(NamedTuple):
    """Some batches, end to end."""

    ids: Ids
    occurrences: Ids
    padded: Flags
    """Repeats that only even out the shards, or fill a batch."""
    starts: Ids
    """The first row of each batch, and then the number of rows."""
    buckets: Ids | None = None
    """The height and width of each batch, if the reader has `buckets`."""


@dataclass(frozen=True)
class Epoch:
    """An `Order` that is known in full."""

    rows: Rows
    number: int
    first_training_step: int
    seed: int

    @property
    def ids(self) -> Ids:
        """The samples of all batches, in order."""
        return self.rows.ids

    @property
    def padded(self) -> Flags:
        """Which of the `ids` are padding."""
        return self.rows.padded

    def batch_count(self, reached: int = 0) -> int:
        """Returns how many batches there are."""
        return len(self.rows.starts) - 1

    def batch(self, index: int) -> tuple[Samples, Flags]:
        """Returns the samples of a batch, and which of them are padding."""
        rows = self.rows
        part = slice(*rows.starts[index : index + 2])
        ids, occurrences = rows.ids[part], rows.occurrences[part]
        first = int(ids[0]), int(occurrences[0])
        bucket = None if rows.buckets is None else tuple(rows.buckets[index].tolist())
        step = self.first_training_step + index
        return Samples(self.seed, ids, occurrences, self.number, step, first, bucket), rows.padded[part]

    def samples_from(self, index: int) -> int:
        """Returns how many samples are in this batch and in later ones."""
        return len(self.ids) - int(self.rows.starts[index])

    def first(self, count: int) -> Samples:
        """Returns the first samples as one batch. With `buckets`, they all come from the first batch."""
        samples, _ = self.batch(0)
        if samples.bucket:
            return samples[:count]
        return replace(samples, ids=self.ids[:count], occurrences=self.rows.occurrences[:count])

    def place_of(self, sample: int, occurrence: int | None) -> tuple[int, int] | None:
        """Returns the batch and row where a sample first comes, or has this occurrence; None if nowhere."""
        order, ids = self._by_id
        places = order[slice(*ids.searchsorted([sample, sample + 1]))]
        places = places if occurrence is None else places[self.rows.occurrences[places] == occurrence]
        if not len(places):
            return None
        index = int(self.rows.starts.searchsorted(places[0], "right")) - 1
        return index, int(places[0] - self.rows.starts[index])

    @functools.cached_property
    def _by_id(self) -> tuple[Ids, Ids]:
        order = self.ids.argsort(kind="stable")
        return order, self.ids[order]


def even_starts(count: int, batch_size: int) -> Ids:
    """Returns the `Rows.starts` of so many samples in batches of one size, of which the last may be short."""
    return np.append(np.arange(0, count, batch_size), count)


def occurrences_in(ids: Ids) -> Ids:
    """Returns how often each id has come up before."""
    by_id = ids.argsort(kind="stable")
    counts = np.empty_like(ids)
    counts[by_id] = np.arange(len(ids)) - ids[by_id].searchsorted(ids[by_id])
    return counts


def padding_occurrences(count: int, rank: int, world: int) -> Ids:
    """Returns the occurrences of a rank's padding, which no other sample of any rank has."""
    return _FIRST_PADDING_OCCURRENCE + rank + world * np.arange(count)


def generator(*key: int) -> np.random.RandomState:
    """Returns a seeded generator whose numbers NumPy never changes, so saved state outlives an upgrade."""
    return np.random.RandomState([len(key), *key])
