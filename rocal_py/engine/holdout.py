"""Keeps the `train` and `val` readers of one data set from sharing samples."""

import gc
import weakref
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rocal_py.engine.sampler import Sampler
from rocal_py.engine.sampler.splits import Hashes, key_hashes
from rocal_py.errors import GraphError
from rocal_py.ops.sampling import SPLIT_ARGUMENTS
from rocal_py.sources.base import Source
from rocal_py.sources.mixed import MixedSource

_latest: weakref.WeakValueDictionary[tuple[str, str], "Holdout"] = weakref.WeakValueDictionary()
"""By data set and split. Only the latest reader counts, since a notebook keeps earlier ones alive."""
_training_folds: defaultdict[str, set[int | None]] = defaultdict(set)
"""By data set: the `fold` of every `train` reader so far. Cross-validation makes them in any order."""


class Holdout:
    """One reader's side of a `split`. It checks that the reader of the other side divides the data alike."""

    def __init__(self, source: Source, sampler: Sampler) -> None:
        self._source = source
        self._sampler = sampler
        self._is_resumed = False
        self._hashes: dict[str, Hashes] = {}
        split = sampler.sampling.split
        assert split
        self._other_split = "train" if split == "val" else "val"
        self._parts = {source.location: range(len(source))}
        """The ids of each data set that the source reads, by its location."""
        if isinstance(source, MixedSource):
            spans = map(range, source.first_ids, source.first_ids[1:])
            self._parts = {part.location: span for part, span in zip(source.parts, spans, strict=True)}
        if split == "val":  # `train` is usually built first, when the `val` in sight may be about to go
            self.check(reading=False)
        for location in self._parts:
            _latest[location, split] = self
            if split == "train":
                _training_folds[location].add(sampler.sampling.fold)

    def resume_by_position(self) -> None:
        """Splits by position from now on, as a saved run did. The reader of the other side follows."""
        self._sampler.resplit(self._source, self._sampler.sampling._replace(split_by="position"))
        self._is_resumed = True
        for _, other in self._others():
            if not other._is_resumed:
                other.resume_by_position()

    def check(self, reading: bool = True) -> None:
        """Raises if a living reader of the other side divides the data set in another way.

        Until this reader is `reading`, the `train` reader of its fold may be yet to come.
        """
        if self._conflict(reading):
            gc.collect()  # it may be garbage
            if conflict := self._conflict(reading):
                raise GraphError(
                    f"{conflict}, so a sample could be in both splits or in neither; give them the same"
                )

    def _others(self) -> Iterator[tuple[str, "Holdout"]]:
        for location in self._parts:
            if other := _latest.get((location, self._other_split)):
                yield location, other

    def _conflict(self, reading: bool) -> str:
        """Returns how a reader of the other side differs from this one, or "" if none does."""
        where = f"in the `{self._other_split}` reader of this data set"
        for location, other in self._others():
            if other._is_resumed and not self._is_resumed:
                self.resume_by_position()
            own, theirs = self._sampler.sampling, other._sampler.sampling
            lacks_training = reading and own.split == "val" and own.fold not in _training_folds[location]
            for name in (*SPLIT_ARGUMENTS, *["fold"] * lacks_training):
                if getattr(own, name) != getattr(theirs, name):
                    return f"`{name}` is {getattr(own, name)}, but {getattr(theirs, name)} {where}"
            may_overlap = own.is_balanced_split and own.fold == theirs.fold
            if may_overlap and np.isin(self._hashes_in(location), other._hashes_in(location)).any():
                return f"the files, labels or groups that this split balances are not those {where}"
        return ""

    def _hashes_in(self, location: str) -> Hashes:
        """Returns the hashed keys of this reader's samples from one data set."""
        if location not in self._hashes:
            pool, span = self._sampler.pool, self._parts[location]
            ids = pool[(span.start <= pool) & (pool < span.stop)]
            self._hashes[location] = key_hashes(self._source, ids, self._sampler.sampling)
        return self._hashes[location]
