"""The source behind rocAL's `external_source`: the user's iterable of batches, which is read in order."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import xxhash

from rocal_py.errors import SourceError
from rocal_py.sources.classes import NO_LABEL, class_names
from rocal_py.sources.datasets import own_copy
from rocal_py.sources.items import Item, ItemOptions, ItemSource
from rocal_py.types import ExternalSourceMode


class ExternalSource(ItemSource):
    """A sequential source whose sample i of an epoch is the i-th item of a new `iter(batches)`.

    Items are held in memory from when they are read until `release` says that they were delivered.

    Args:
        batches: An iterable of `(items, labels)`, which sizes may follow. It or its iterator needs an
            attribute `n`, the number of samples in an epoch.
        mode: Whether the items are paths, files' bytes or pixels, which decides what the sizes mean.
        options: How to read the images.
        classes: The name of each label.
    """

    sequential = True
    _oldest: int
    """The oldest sample that may still be asked for."""
    _held: dict[int, Item]
    """The items that have been read and not yet released, by id."""
    _read_count: int
    """How many items the iterator has given."""
    _iterator_used: bool
    """Whether an epoch has used the iterator, so that the next epoch needs a new one."""

    def __init__(
        self, batches: Any, mode: ExternalSourceMode, options: ItemOptions, classes: Sequence[str] = ()
    ) -> None:
        if not hasattr(batches, "__iter__"):
            raise SourceError(f"`source` must be iterable, which {type(batches).__name__} is not")
        super().__init__(options)
        self._batches = batches
        self._mode = mode
        self._epoch = 0
        self._rewind()
        count = getattr(self._iterator, "n", getattr(batches, "n", None))
        if not isinstance(count, int | np.integer):
            raise SourceError("`source` needs an attribute `n`, the number of samples in an epoch")
        self._set_unlabelled(int(count))  # until a batch has labels
        self.classes = class_names(classes)
        self._stand_in = self.item(self._infer_format(), 0)

    def item(self, sample: int, epoch: int | None) -> Item:
        """Returns a sample, after reading batches up to it. Out of turn, the first good item stands in.

        Raises:
            SourceError: The sample was released or is of an earlier epoch, or the iterator ends early or
                gives a malformed batch.
        """
        if epoch is None:
            return self._stand_in
        with self._lock:
            self._advance_to(epoch)
            if epoch < self._epoch or sample < self._oldest:
                raise SourceError(
                    f"an external source cannot go back to sample {sample} of epoch {epoch}; "
                    "`readers.dataset` can give any sample at any time"
                )
            while sample >= self._read_count:
                for item in self._next_batch():
                    if self._read_count >= self._oldest:
                        self._held[self._read_count] = item
                    self._read_count += 1
            return self._held[sample]

    def release(self, epoch: int, before: int) -> None:
        with self._lock:
            self._advance_to(epoch)
            if epoch == self._epoch:
                self._oldest = max(before, self._oldest)
                self._iterator_used = True
                self._held = {sample: item for sample, item in self._held.items() if sample >= before}

    def name(self, sample: int) -> str:
        return f"item {sample}"

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(f"{type(self._batches).__qualname__} {len(self)}".encode())

    def _advance_to(self, epoch: int) -> None:
        """Moves on to a later epoch, with a new iterator if an epoch has used the current one.

        The items that were read to infer the format thus serve the first epoch, whatever its number is.
        """
        if epoch > self._epoch:
            if self._iterator_used:
                self._rewind()
            self._epoch = epoch

    def _rewind(self) -> None:
        self._iterator: Iterator[Any] = iter(self._batches)
        self._held = {}
        self._oldest = 0
        self._read_count = 0
        self._iterator_used = False

    def _next_batch(self) -> list[Item]:
        """Takes the iterator's next batch, checks it, and returns copies of its items."""
        batch = next(self._iterator, None)
        if batch is None:
            raise SourceError(
                f"in epoch {self._epoch}, `source` ended after {self._read_count:,} of its `n` samples"
            )
        if not isinstance(batch, tuple | list) or not batch or not _is_column(batch[0]):
            raise SourceError("`source` must yield a list of items and their labels, as `(items, labels)`")
        items = batch[0]
        labels = batch[1] if len(batch) > 1 else None
        # The mode's value is the number of sizes: none for paths, a length for bytes, two sides for pixels.
        sizes = batch[2:][: int(self._mode)]
        self.labelled |= labels is not None
        columns = [items, [NO_LABEL] * len(items) if labels is None else labels, *sizes]
        if not all(_is_column(column) and len(column) == len(items) for column in columns):
            raise SourceError(f"`source` gave {len(items)} items, but not as many labels or sizes")
        return [
            Item(own_copy(_trimmed(item, size)), own_copy(label))
            for item, label, *size in zip(*columns, strict=True)
        ]


def _is_column(values: Any) -> bool:
    """Whether `values` is a non-empty list, array or the like, and not a text or bytes."""
    return hasattr(values, "__len__") and not isinstance(values, str | bytes) and len(values) > 0


def _trimmed(item: Any, size: Sequence[int]) -> Any:
    """Returns the start of a buffer that may be larger than its item, by a length or a height and width."""
    if len(size) == 2:
        return np.asarray(item)[: size[0], : size[1]]
    return item[: size[0]] if size else item
