"""Where a run is: which epoch comes next, and how far the latest pass has got."""

import operator
from dataclasses import dataclass
from typing import Any

from rocal_py.errors import GraphError


def checked_uint32(number: Any, what: str) -> int:
    """A plain int, also from NumPy's or torch's."""
    try:
        if 0 <= (whole := operator.index(number)) < 2**32:
            return whole
    except TypeError:
        pass
    raise GraphError(f"{what} is a whole number from 0 to 2**32 - 1, not {number!r}")


@dataclass
class Progress:
    """Of one pass."""

    seed: int
    epoch: int
    batch: int
    """The next one."""
    delivered: int = 0
    finished: bool = False
    dropped: bool = False
    skips: bool = False
    """Whether it passes over batches that an earlier run has had. It is then no peek."""
    renamed: bool = False
    """Whether `set_epoch` has moved it to another epoch, before its first batch."""

    def drop(self) -> None:
        self.dropped = True


class EpochTracker:
    def __init__(self) -> None:
        self.restore(0, 0)

    def restore(self, epoch: int, batch: int, complete: bool = False) -> None:
        """`complete` says that `batch` is past the epoch's last."""
        self._start, self._complete = (epoch, batch), complete
        self._latest: Progress | None = None
        self._may_peek = True

    @property
    def upcoming(self) -> tuple[int, int]:
        """The epoch and the batch that a new pass starts at."""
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
        start = self.upcoming
        if self._latest and (self._latest.delivered or not self._was_peek()):
            self._may_peek = False
        self._start, self._complete = start, False
        self._latest = Progress(seed, *start)
        return self._latest

    def set_epoch(self, epoch: int) -> None:
        """Naming the epoch that restored state is in keeps the place within it."""
        epoch, latest = checked_uint32(epoch, "an epoch"), self._latest
        if latest and not (latest.delivered or latest.finished or latest.dropped or latest.skips):
            if latest.epoch != epoch:  # Lightning names the epoch after it has begun the pass
                self._start = latest.epoch, latest.batch = epoch, 0
                latest.renamed = True
            return
        untouched = not self._latest or self._was_peek()
        self._start = self._start if untouched and epoch == self._start[0] else (epoch, 0)
        self._complete, self._latest = False, None

    def _was_peek(self) -> bool:
        """A pass that gave nothing never counts; nor does the first, if it was dropped after one batch."""
        latest = self._latest
        if not latest or latest.finished or latest.skips:
            return False
        if latest.dropped:
            return latest.delivered <= self._may_peek
        return latest.renamed and not latest.delivered
