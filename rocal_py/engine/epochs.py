"""Tracks the position of a run: which epoch comes next, and how far the latest iterator has got."""

import operator
from dataclasses import dataclass
from typing import Any

from rocal_py.errors import GraphError


def checked_uint32(number: Any, what: str) -> int:
    """Returns a whole number, also NumPy's or torch's, as a plain int. `what` names it in the error."""
    try:
        if 0 <= (whole := operator.index(number)) < 2**32:
            return whole
    except TypeError:
        pass
    raise GraphError(f"{what} is a whole number from 0 to 2**32 - 1, not {number!r}")


@dataclass
class Progress:
    """How far one iterator has got. The iterator updates it, and `EpochTracker` reads it."""

    seed: int
    epoch: int
    batch: int
    """The number of the next batch."""
    delivered: int = 0
    finished: bool = False
    dropped: bool = False
    skips: bool = False
    """Whether it skips batches that an earlier run has had. It is then no peek."""
    epoch_changed: bool = False
    """Whether `set_epoch` has moved it to another epoch, before its first batch."""

    def drop(self) -> None:
        """Notes that the iterator has been garbage-collected."""
        self.dropped = True


class EpochTracker:
    """Decides where each new iterator starts, so that epochs advance as they do in torch.

    Each iterator takes the next epoch, even after a `break`. The exception is a peek: the run's first
    iterator, if it is dropped after one batch.
    """

    def __init__(self) -> None:
        self.restore(0, 0)

    def restore(self, epoch: int, batch: int, complete: bool = False) -> None:
        """Moves to a batch of an epoch. `complete` says that `batch` is past the epoch's last."""
        self._start = epoch, batch
        self._complete = complete
        self._latest: Progress | None = None
        self._may_peek = True

    @property
    def upcoming(self) -> tuple[int, int]:
        """The epoch and the batch that a new iterator starts at."""
        if self._latest and not self._was_peek():
            return self._latest.epoch + 1, 0
        return (self._start[0] + 1, 0) if self._complete else self._start

    @property
    def position(self) -> tuple[int, int]:
        """The epoch and the batch that come after the last one delivered."""
        if not (latest := self._latest):
            return self._start
        return (latest.epoch + 1, 0) if latest.finished else (latest.epoch, latest.batch)

    def begin(self, seed: int) -> Progress:
        """Returns the progress of a new iterator, which starts at `upcoming`."""
        start = self.upcoming
        if self._latest and (self._latest.delivered or not self._was_peek()):
            self._may_peek = False
        self._start = start
        self._complete = False
        self._latest = Progress(seed, *start)
        return self._latest

    def set_epoch(self, epoch: int) -> None:
        """Names the next epoch. Naming the one that restored state is in keeps the place within it."""
        epoch = checked_uint32(epoch, "an epoch")
        latest = self._latest
        if latest and not (latest.delivered or latest.finished or latest.dropped or latest.skips):
            if latest.epoch != epoch:  # Lightning names the epoch after it has made the iterator
                self._start = latest.epoch, latest.batch = epoch, 0
                latest.epoch_changed = True
            return
        untouched = not self._latest or self._was_peek()
        self._start = self._start if untouched and epoch == self._start[0] else (epoch, 0)
        self._complete = False
        self._latest = None

    def _was_peek(self) -> bool:
        """Whether the latest iterator does not count: it gave nothing, or was the first and gave one."""
        latest = self._latest
        if not latest or latest.finished or latest.skips:
            return False
        if latest.dropped:
            return latest.delivered <= self._may_peek
        return latest.epoch_changed and not latest.delivered
