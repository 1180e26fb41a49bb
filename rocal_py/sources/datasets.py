"""The source behind `readers.dataset`: any map-style torch data set, or any sequence of items."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import DataError, SourceError, blaming, suggest
from rocal_py.sources import hugging_face
from rocal_py.sources.arrays import as_labels
from rocal_py.sources.classes import LABEL_HEADING, class_names, labels_of, remap_labels
from rocal_py.sources.fields import look_up
from rocal_py.sources.item_kinds import (
    SPATIAL_NAME,
    Kinds,
    guessed_kinds,
    has_typed_annotations,
    leaves,
    looks_spatial,
)
from rocal_py.sources.item_objects import class_field
from rocal_py.sources.item_values import is_stored_image
from rocal_py.sources.items import MAX_TRIES, Item, ItemOptions, ItemSource


class ItemLayout(NamedTuple):
    """Which of an item's fields are its image and its label, and the kinds of the others."""

    image: str
    label: str | None
    others: Kinds

    @classmethod
    def of(cls, kinds: Kinds) -> "ItemLayout":
        """Returns the layout of these fields. With boxes, the labels are the boxes', and not the image's."""
        images = [name for name, kind in kinds.items() if kind == "image"]
        if not images or kinds.get("image", "image") != "image":
            raise SourceError(f"one of the fields must be of the kind `image`, but they are {kinds}")
        image = "image" if "image" in images else images[0]
        others = {name: kind for name, kind in kinds.items() if name != image}
        if {"boxes", "instance_masks"} & {*kinds.values()}:
            return cls(image, None, others)
        label = next((name for name, kind in kinds.items() if kind == "labels"), None)
        others = {
            name: "data" if kind == "labels" else kind for name, kind in others.items() if name != label
        }
        return cls(image, label, others)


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
        dataset: Anything with a length and items by index.
        options: How to read the items.
        kinds: The kind of each field of an item. By default torchvision's `tv_tensors` tell those, or else an
            item is an image, a pair of an image and a label, or a mapping whose other values are data.
        keys: The keys of the image, and then of any label, in such a mapping. By default they are "image"
            and "label".
        classes: The name of each label. If the data set has its own classes and shares a name with these,
            its labels are renumbered to match.
        thread_safe: Whether several threads may index the data set at once.
    """

    is_mutable = True

    def __init__(
        self,
        dataset: Any,
        options: ItemOptions,
        kinds: Kinds | None = None,
        keys: Sequence[str] | None = None,
        classes: Sequence[str] = (),
        thread_safe: bool = False,
    ) -> None:
        indexable = hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")
        if not indexable or isinstance(dataset, str | bytes):
            raise SourceError(
                f"`dataset` needs a length and items by index, which {type(dataset).__name__} lacks"
            )
        if keys is not None and len(keys) not in (1, 2):
            raise SourceError(f"`keys` names the image, and then the label if there is one, not {list(keys)}")
        if keys and kinds:
            raise SourceError("give `fields` or `keys`, but not both")
        super().__init__(options)
        features = hugging_face.features_of(dataset)
        as_data = [name for name, kind in (kinds or {}).items() if kind == "data"]
        self._dataset = hugging_face.without_decoding(dataset, as_data)
        self._keys = keys or _keys_in(features)
        self._thread_safe = thread_safe
        self._first_items: dict[int, Any] = {}
        self.labels = cast(NDArray[np.int64], LabelsOnDemand(self, len(dataset)))
        self.labelled = False  # until an item has a label
        self.item_layout = ItemLayout.of(kinds | self._image_id(kinds)) if kinds else self._layout_by_types()
        """None unless the kinds are given or typed."""
        if self.item_layout:
            self.kinds = self.item_layout.others
            self._class_field = self.item_layout.label or class_field(self.kinds)
        else:
            self._class_field = (self._keys or ("image", "label"))[-1]
        own_classes = hugging_face.class_names_of(features, self._class_field or "")
        self._own_classes = own_classes or tuple(map(str, getattr(dataset, "classes", None) or ()))
        self.classes = class_names(classes) or self._own_classes
        shares_names = not {*self.classes}.isdisjoint(self._own_classes)
        self._renumbers = shares_names and self.classes != self._own_classes
        self._infer_format()
        self._first_items = {}

    def item(self, sample: int, epoch: int | None) -> Item:
        # Data sets are written for worker processes, and often share one open file, so threads take turns.
        with blaming(sample, self.name), contextlib.nullcontext() if self._thread_safe else self._lock:
            given = self._first_items[sample] if sample in self._first_items else self._fetch(sample)
            if self.item_layout:
                return self._item_of(given, self.item_layout)
            image, *label = map(own_copy, self._image_and_label(given))
            extra = {name: own_copy(given[name]) for name in self.kinds if name in given}
            return Item(image, *map(self._label_of, label))._replace(others=extra)

    def name(self, sample: int) -> str:
        return f"item {sample}"

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(f"{type(self._dataset).__qualname__} {len(self)}".encode())

    def _owned(self, value: Any) -> Any:
        return own_copy(value)

    def _fetch(self, sample: int) -> Any:
        try:
            return self._dataset[sample]
        except Exception as error:
            raise SourceError(f"{type(error).__name__}: {error}") from error

    def _layout_by_types(self) -> ItemLayout | None:
        """Returns the layout that the first item's `tv_tensors` show. Without any, it sets plain `kinds`."""
        given = self._first_item()
        if not self._keys and has_typed_annotations(given):
            return ItemLayout.of(guessed_kinds(given, {}))
        if isinstance(given, Mapping) and not is_stored_image(given):
            taken = "image", "labels", *(self._keys or ("label",))
            names = (name for name in given if isinstance(name, str) and name not in taken)
            still = (name for name in names if not SPATIAL_NAME.search(name))
            self.kinds = {name: "data" for name in still if not looks_spatial(name, given[name])}
        return None

    def _image_id(self, kinds: Kinds) -> Kinds:
        """Returns the field that evaluation knows an image by, if items have one that `kinds` leaves out."""
        names = (name for name, _ in leaves(self._first_item(), kinds) if name not in kinds)
        return {name: "data" for name in names if name.rpartition(".")[2] == "image_id"}

    def _first_item(self) -> Any:
        """Returns the first item that can be fetched, and keeps it for `_infer_format`."""
        for sample in range(min(len(self), MAX_TRIES)):
            with contextlib.suppress(DataError):  # `_infer_format` reports it, if all are bad
                self._first_items = {sample: self._fetch(sample)}
                return self._first_items[sample]
        return None

    def _item_of(self, given: Any, layout: ItemLayout) -> Item:
        others = {name: self._owned(look_up(given, name)) for name in layout.others}
        if self._renumbers and (name := self._class_field) in others:
            others[name] = remap_labels(
                as_labels(others[name]).astype(int), self._own_classes, self.classes, name
            )
        label = [self._label_of(self._owned(look_up(given, layout.label)))] if layout.label else []
        return Item(self._owned(look_up(given, layout.image)), *label)._replace(others=others)

    def _image_and_label(self, given: Any) -> Sequence[Any]:
        """Returns an item's image, followed by its label if it has one. It may set `spatial_label_hint`."""
        if isinstance(given, Mapping) and not is_stored_image(given):
            keys = self._keys or (("image",) if [*given] == ["image"] else ("image", "label"))
            for key in (key for key in keys if key not in given):
                raise SourceError(f"it has no '{key}', so give `fields`{suggest(key, map(str, given))}")
            if len(keys) == 2 and SPATIAL_NAME.search(keys[1]):
                self.spatial_label_hint = f"'{keys[1]}'"
            return [given[key] for key in keys]
        parts = given if isinstance(given, tuple | list) else [given]
        if len(parts) not in (1, 2):
            raise SourceError(f"it has {len(parts)} parts; give their kinds as `fields`")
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


def _keys_in(features: Mapping[str, Any]) -> tuple[str, ...] | None:
    """Returns the columns of the image and of any label, where a Hugging Face data set leaves no doubt."""
    images = hugging_face.columns_of(features, "Image")
    labels = hugging_face.columns_of(features, "ClassLabel") or [
        name for name in features if LABEL_HEADING.search(name)
    ]
    return (*images, *labels) if len(images) == 1 and len(labels) < 2 else None


def _may_be_box(label: Any) -> bool:
    """Whether a label is four numbers that could be a box, and are not class flags or probabilities.

    The box may be two corners, or a corner and a size.
    """
    if not hasattr(label, "__len__") or isinstance(label, str | Mapping) or np.shape(label) != (4,):
        return False
    values = as_labels([own_copy(label)])[0]
    are_classes = np.isin(values, (0, 1)).all() or np.isclose(values.sum(), 1)
    return bool(values.min() >= 0 and values[2:].all() and not are_classes)


class LabelsOnDemand:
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
