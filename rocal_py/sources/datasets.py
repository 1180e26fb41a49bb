"""The source behind `readers.dataset`: any map-style torch data set, or any sequence of items."""

import contextlib
import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError, blaming, suggest
from rocal_py.sources.arrays import as_labels
from rocal_py.sources.classes import class_names, labels_of, remap_labels
from rocal_py.sources.items import Item, ItemOptions, ItemSource

_SPATIAL_KEY = re.compile(r"mask|box|keypoint|landmark|polygon|segmentation", re.IGNORECASE)
"""Words in a label's key which suggest that the label is tied to places in the image."""


def own_copy(value: Any) -> Any:
    """Returns a copy of an array, tensor or buffer, whose owner may use its memory again for the next item.

    A tensor is copied to the CPU. Any other value is returned as it is.
    """
    if hasattr(value, "requires_grad"):
        return value.detach().to("cpu", copy=True)
    if isinstance(value, memoryview):
        return bytes(value)
    return copy.copy(value) if isinstance(value, np.ndarray | bytearray) else value


class DatasetSource(ItemSource):
    """A source that takes its items from the user's own data set, by index.

    Args:
        dataset: Anything with a length and items by index. An item is an image, a pair of an image and a
            label, or a mapping.
        options: How to read the images.
        keys: The keys of the image, and then of any label, in an item that is a mapping. By default they are
            "image" and "label".
        classes: The name of each label. If the data set has its own `classes` and shares a name with these,
            its labels are renumbered to match.
        thread_safe: Whether several threads may index the data set at once.
    """

    is_mutable = True

    def __init__(
        self,
        dataset: Any,
        options: ItemOptions,
        keys: Sequence[str] | None,
        classes: Sequence[str],
        thread_safe: bool,
    ) -> None:
        indexable = hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")
        if not indexable or isinstance(dataset, str | bytes):
            raise SourceError(
                f"`dataset` needs a length and items by index, which {type(dataset).__name__} lacks"
            )
        if keys is not None and len(keys) not in (1, 2):
            raise SourceError(f"`keys` names the image, and then the label if there is one, not {list(keys)}")
        super().__init__(options)
        self._dataset = dataset
        self._keys = keys
        self._thread_safe = thread_safe
        self.labels = cast(NDArray[np.int64], _LabelsOnDemand(self, len(dataset)))
        self.labelled = False  # until an item has a label
        self._own_classes = tuple(map(str, getattr(dataset, "classes", None) or ()))
        self.classes = class_names(classes) or self._own_classes
        shares_names = not {*self.classes}.isdisjoint(self._own_classes)
        self._renumbers = shares_names and self.classes != self._own_classes
        self._infer_format()

    def item(self, sample: int, epoch: int | None) -> Item:
        # Data sets are written for worker processes, and often share one open file, so threads take turns.
        with blaming(sample, self.name), contextlib.nullcontext() if self._thread_safe else self._lock:
            try:
                given = self._dataset[sample]
            except Exception as error:
                raise SourceError(f"{type(error).__name__}: {error}") from error
            image, *label = map(own_copy, self._image_and_label(given))
            return Item(image, *map(self._label_of, label))

    def name(self, sample: int) -> str:
        return f"item {sample}"

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(f"{type(self._dataset).__qualname__} {len(self)}".encode())

    def _image_and_label(self, given: Any) -> Sequence[Any]:
        """Returns an item's image, followed by its label if it has one. It may set `spatial_label_hint`."""
        if isinstance(given, Mapping):
            keys = self._keys or (("image",) if [*given] == ["image"] else ("image", "label"))
            for key in (key for key in keys if key not in given):
                raise SourceError(f"it has no '{key}', which `keys` names{suggest(key, map(str, given))}")
            if len(keys) == 2 and _SPATIAL_KEY.search(keys[1]):
                self.spatial_label_hint = f"'{keys[1]}'"
            return [given[key] for key in keys]
        parts = given if isinstance(given, tuple | list) else [given]
        if len(parts) not in (1, 2):
            raise SourceError(f"it has {len(parts)} parts; an item is an image, alone or with a label")
        if len(parts) == 2 and not self.labelled and _may_be_box(parts[1]):
            self.spatial_label_hint = "of four numbers"
        return parts

    def _label_of(self, given: Any) -> Any:
        """Returns an item's label, after looking up a name or one of the data set's classes in `classes`."""
        self.labelled = True
        if isinstance(given, str) and self.classes:
            return labels_of([given], self.classes, "its label")[0]
        if self._renumbers:
            if (own := as_labels([given])).shape != (1,) or own.dtype.kind != "i":
                raise SourceError("its label is no class number, so `classes` cannot reorder it")
            return remap_labels(own, self._own_classes, self.classes, "its label")[0]
        return given


def _may_be_box(label: Any) -> bool:
    """Whether a label is four numbers that could be a box, and are not class flags or probabilities.

    The box may be two corners, or a corner and a size.
    """
    if not hasattr(label, "__len__") or isinstance(label, str | Mapping) or np.shape(label) != (4,):
        return False
    values = as_labels([own_copy(label)])[0]
    are_classes = np.isin(values, (0, 1)).all() or np.isclose(values.sum(), 1)
    return bool(values.min() >= 0 and values[2:].all() and not are_classes)


class _LabelsOnDemand:
    """A stand-in for `Source.labels` that reads items only when their labels are asked for.

    Batches get their labels with their images. Only `weights: balanced` needs the labels ahead of that.
    """

    def __init__(self, source: DatasetSource, count: int) -> None:
        self._source = source
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, ids: NDArray[np.int64]) -> NDArray[Any]:
        return as_labels([self._source.item(sample, None).label for sample in ids.tolist()])
