"""rocAL's external source: an iterator of batches, which can only be read in order."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xxhash

from rocal_py.errors import SourceError
from rocal_py.sources.classes import NO_LABEL, class_names
from rocal_py.sources.datasets import detached
from rocal_py.sources.items import Item, ItemOptions, ItemSource
from rocal_py.types import ExternalSourceMode


class ExternalSource(ItemSource):
    """Sample i of an epoch is the i-th item of a new `iter(batches)`. It is held until it is delivered."""

    sequential = True
    _first: int
    """The oldest sample that may still be asked for."""
    _held: dict[int, Item]
    _taken: int
    _begun: bool

    def __init__(
        self, batches: Any, mode: ExternalSourceMode, options: ItemOptions, classes: Sequence[str] = ()
    ) -> None:
        if not hasattr(batches, "__iter__"):
            raise SourceError(f"`source` must be iterable, which {type(batches).__name__} is not")
        super().__init__(options)
        self._batches, self._mode, self._epoch = batches, mode, 0
        self._rewind()
        count = getattr(self._iterator, "n", getattr(batches, "n", None))
        if not isinstance(count, int | np.integer):
            raise SourceError("`source` needs an attribute `n`, the number of samples in an epoch")
        self._go_unlabelled(int(count))  # until a batch has labels
        self.classes = class_names(classes)
        self._spare = self.item(self._inspect(), 0)

    def item(self, sample: int, epoch: int | None) -> Item:
        if epoch is None:
            return self._spare
        with self._lock:
            self._move_to(epoch)
            if epoch < self._epoch or sample < self._first:
                raise SourceError(
                    f"an external source cannot go back to sample {sample} of epoch {epoch}; "
                    "`readers.dataset` can give any sample at any time"
                )
            while sample >= self._taken:
                for item in self._next_batch():
                    if self._taken >= self._first:
                        self._held[self._taken] = item
                    self._taken += 1
            return self._held[sample]

    def release(self, epoch: int, before: int) -> None:
        with self._lock:
            self._move_to(epoch)
            if epoch == self._epoch:
                self._first, self._begun = max(before, self._first), True
                self._held = {sample: item for sample, item in self._held.items() if sample >= before}

    def name(self, sample: int) -> str:
        return f"item {sample}"

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(f"{type(self._batches).__qualname__} {len(self)}".encode())

    def _move_to(self, epoch: int) -> None:
        """What was read to inspect the source serves the first epoch, whichever that is."""
        if epoch > self._epoch:
            if self._begun:
                self._rewind()
            self._epoch = epoch

    def _rewind(self) -> None:
        self._iterator: Iterator[Any] = iter(self._batches)
        self._held = {}
        self._first, self._taken, self._begun = 0, 0, False

    def _next_batch(self) -> list[Item]:
        batch = next(self._iterator, None)
        if batch is None:
            raise SourceError(
                f"in epoch {self._epoch}, `source` ended after {self._taken:,} of its `n` samples"
            )
        if not isinstance(batch, tuple | list) or not batch or not _is_column(batch[0]):
            raise SourceError("`source` must yield a list of items and their labels, as `(items, labels)`")
        items, labels, sizes = batch[0], batch[1] if len(batch) > 1 else None, batch[2:]
        sizes = sizes[: int(self._mode)]  # none for names, a length for files, two sides for pixels
        self.labelled |= labels is not None
        columns = [items, [NO_LABEL] * len(items) if labels is None else labels, *sizes]
        if not all(_is_column(column) and len(column) == len(items) for column in columns):
            raise SourceError(f"`source` gave {len(items)} items, but not as many labels or sizes")
        return [
            Item(detached(_trimmed(item, size)), detached(label))
            for item, label, *size in zip(*columns, strict=True)
        ]


def _is_column(values: Any) -> bool:
    return hasattr(values, "__len__") and not isinstance(values, str | bytes) and len(values) > 0


def _trimmed(item: Any, size: Sequence[int]) -> Any:
    """An item may lie at the start of a larger buffer."""
    if len(size) == 2:
        return np.asarray(item)[: size[0], : size[1]]
    return item[: size[0]] if size else item
