"""Keeps the `train` and `val` readers of one data set from sharing samples."""

import gc
import weakref

from rocal_py.engine.sampler import Sampler
from rocal_py.errors import GraphError
from rocal_py.sources.base import Source

_latest: weakref.WeakValueDictionary[tuple[str, str], "Holdout"] = weakref.WeakValueDictionary()
"""By data set and split. Only the latest reader counts, since a notebook keeps earlier ones alive."""


class Holdout:
    """One reader's side of a `split`. It checks that the reader of the other side divides the data alike."""

    def __init__(self, source: Source, sampler: Sampler) -> None:
        self._source = source
        self._sampler = sampler
        self._is_resumed = False
        split = sampler.sampling.split
        assert split
        self._other_key = source.location, "train" if split == "val" else "val"
        if split == "val":  # `train` is usually built first, when the `val` in sight may be about to go
            self.check()
        _latest[source.location, split] = self

    def resume_by_position(self) -> None:
        """Splits by position from now on, as a saved run did. The reader of the other side follows."""
        self._sampler.resplit(self._source, self._sampler.sampling._replace(split_by="position"))
        self._is_resumed = True
        if (other := _latest.get(self._other_key)) and not other._is_resumed:
            other.resume_by_position()

    def check(self) -> None:
        """Raises if a living reader of the other side divides the data set in another way."""
        if self._conflict():
            gc.collect()  # it may be garbage
            if conflict := self._conflict():
                raise GraphError(
                    f"{conflict}, so a sample could be in both splits or in neither; give them the same"
                )

    def _conflict(self) -> str:
        """Returns how the other side's reader differs from this one, or "" if it does not."""
        if (other := _latest.get(self._other_key)) is None:
            return ""
        if other._is_resumed and not self._is_resumed:
            self.resume_by_position()
        for name in "val_fraction", "split_by":
            own, theirs = (getattr(one._sampler.sampling, name) for one in (self, other))
            if own != theirs:
                return (
                    f"`{name}` is {own}, but {theirs} in the `{self._other_key[1]}` reader of this data set"
                )
        return ""
