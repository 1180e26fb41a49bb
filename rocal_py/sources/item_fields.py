"""Reads what items have besides an image and its label, and gives that as the fields of one chunk."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import EncodedImage
from rocal_py.codecs.array import ArrayImage
from rocal_py.codecs.plain_png import stored_planes
from rocal_py.errors import DataError, SourceError
from rocal_py.sources.annotations import IGNORED, Integers, Size, check_size
from rocal_py.sources.fields import DataField, Field, Kind, MaskField, PointField
from rocal_py.sources.item_kinds import Kinds
from rocal_py.sources.item_objects import Blame, ItemObjects, ObjectOptions, Values, point_shape
from rocal_py.sources.item_values import (
    channels_last,
    is_planar,
    is_tensor,
    mask_of,
    numbers_of,
    opened,
    read_paths,
)
from rocal_py.sources.layers import LAYER_KINDS, LayerField, LayerForm
from rocal_py.sources.masks import names_png, padding_for, prefix_errors
from rocal_py.types import Layout

_MAY_REPEAT = "image", "mask", "depth", "flow", "labels", "data"


class SizedValues(NamedTuple):
    """An item's further fields, and the height and width of its image."""

    values: Values
    size: Size


class FieldOptions(NamedTuple):
    """What a reader says of the fields of its items."""

    objects: ObjectOptions = ObjectOptions()
    mask_padding: int | None = None
    """The id for a mask's pixels outside the image. By default the masks decide; see `padding_for`."""
    layout: Layout | None = None
    normalized: bool | None = None
    """With `layout`: as for the main image."""
    classes: Sequence[str] = ()


class ItemFields:
    """The reader of a data set's further fields.

    Args:
        kinds: The kind of each.
        options: How the items give them.
        probe: Yields a few good items from all over the data set, which show the form that all have.

    Raises:
        SourceError: A kind comes more often than it may, or no item shows a field's form.
    """

    def __init__(
        self, kinds: Kinds, options: FieldOptions, probe: Callable[[], Iterator[SizedValues]]
    ) -> None:
        listed = [*kinds.values()]
        for kind in (kind for kind in listed if kind not in _MAY_REPEAT and listed.count(kind) > 1):
            raise SourceError(f"a sample may have one field of {kind}, not {listed.count(kind)}")
        self.kinds = kinds
        self._options = options
        self._probe = probe
        self._objects = self._object_reader()
        self._paddings: dict[str, int] = {}
        self._mask_forms = {name: self._first(name, _mask_form) for name in self._named("mask")}
        self.layer_forms: dict[str, LayerForm] = {
            name: self._first(name, functools.partial(self._layer_form, kinds[name]))
            for name in self._named(*LAYER_KINDS)
        }

    def read(self, items: Sequence[SizedValues], blame: Blame) -> dict[str, Field]:
        """Returns the fields of a chunk's items, with a row for each item. Pixels are read only on demand.

        Raises:
            SourceError: An item's boxes or keypoints are unusable.
        """
        for name, (position, (values, size)) in itertools.product(self._named("boxes"), enumerate(items)):
            if canvas := getattr(values[name], "canvas_size", None):  # of `tv_tensors`
                with blame(position):
                    check_size("its image", size, f"its field '{name}'", canvas)
        fields = self._objects.fields([item.values for item in items], blame) if self._objects else {}
        for name, kind in self.kinds.items():
            if kind == "mask":
                fields[name] = self._masks(name, items)
            elif kind in LAYER_KINDS:
                fields[name] = self._layers(name, items)
            elif kind == "keypoints" and name not in fields:
                fields[name] = self._points(name, items, blame)
            elif name not in fields:
                fields[name] = DataField("data", functools.partial(_plain_values, name, items, blame))
        return fields

    def _named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def _object_reader(self) -> ItemObjects | None:
        if not (names := self._named("boxes", "instance_masks")):
            return None
        probes = [item.values for item in self._probe()]
        names += self._named("labels")
        names += [name for name in self._named("keypoints") if len(point_shape(name, probes)) == 3]
        options = self._options
        return ItemObjects(
            {name: self.kinds[name] for name in names}, options.objects, options.classes, probes
        )

    def _first(self, name: str, form_of: Callable[[Any, Size], Any]) -> Any:
        """Returns the form of a field in the first item where it is usable."""
        errors = []
        for values, size in self._probe():
            try:
                with prefix_errors(f"the field '{name}'"):
                    return form_of(values[name], size)
            except DataError as error:  # a bad item is reported when a batch needs it
                errors.append(error)
        raise errors[0]

    def _masks(self, name: str, items: Sequence[SizedValues]) -> MaskField:
        form = self._mask_forms[name]

        def read(row: int, size: Size) -> NDArray[Any]:
            with prefix_errors(f"its field '{name}'"):
                mask = mask_of(items[row].values[name], size)
                if (found := (mask.shape[2], mask.dtype.kind == "f")) != form:
                    raise SourceError(
                        f"it is {_describe(*found)}, but the first item's is {_describe(*form)}"
                    )
            check_size("its image", size, f"its field '{name}'", mask.shape[:2])
            return mask

        def read_in_bulk(rows: Integers, sizes: Sequence[Size]) -> Sequence[NDArray[Any] | None]:
            values = [items[row].values[name] for row in rows.tolist()]
            return stored_planes(read_paths(values), sizes) if names_png(values[0]) else [None] * len(rows)

        padding = functools.partial(self._padding, name)
        return MaskField(
            "mask", read, padding, form[0], form[1], read_in_bulk if form == (1, False) else None
        )

    def _padding(self, name: str) -> int:
        if (given := self._options.mask_padding) is not None:
            return given
        if self._mask_forms[name] != (1, False):
            return 0
        if name not in self._paddings:
            self._paddings[name] = IGNORED if len(self._options.classes) > 2 else padding_for(self._ids(name))
        return self._paddings[name]

    def _ids(self, name: str) -> Iterator[NDArray[Any]]:
        for values, size in self._probe():
            with contextlib.suppress(DataError):
                yield mask_of(values[name], size)

    def _layers(self, name: str, items: Sequence[SizedValues]) -> LayerField:
        kind = self.kinds[name]
        return LayerField(
            kind,
            self.layer_forms[name],
            lambda row: self._open_layer(kind, items[row].values[name], items[row].size),
            lambda _: f"its field '{name}'",
        )

    def _layer_form(self, kind: Kind, value: Any, size: Size) -> LayerForm:
        return LayerForm.of(kind, self._open_layer(kind, value, size), size, self._options.normalized)

    def _open_layer(self, kind: Kind, value: Any, size: Size) -> EncodedImage:
        layer = opened(value)
        if isinstance(layer, EncodedImage):
            return layer
        if kind == "image":
            return ArrayImage(channels_last(layer, self._options.layout, is_tensor(value)))
        return ArrayImage(channels_last(layer, None, is_planar(value, layer.shape, size)))

    def _points(self, name: str, items: Sequence[SizedValues], blame: Blame) -> PointField:
        points = []
        for position, item in enumerate(items):
            with blame(position), prefix_errors(f"its field '{name}'"):
                array = numbers_of(item.values[name]).astype(np.float64)
                array = array.reshape(0, 2) if array.shape == (0,) else array
                if array.ndim not in (2, 3) or array.shape[-1] not in (2, 3):
                    raise SourceError(f"it has the shape {array.shape}, not (points, 2) or (points, 3)")
                points.append(array)
        return PointField("keypoints", points, self._options.objects.flip_pairs)


def _mask_form(value: Any, size: Size) -> tuple[int, bool]:
    """Returns a mask's channels, and whether it holds floats."""
    mask = mask_of(value, size)
    return mask.shape[2], mask.dtype.kind == "f"


def _describe(channels: int, holds_floats: bool) -> str:
    return f"{channels} channel(s) of {'floats' if holds_floats else 'integers'}"


def _plain_values(name: str, items: Sequence[SizedValues], blame: Blame, rows: Integers) -> list[Any]:
    for row in (row for row in rows.tolist() if name not in items[row].values):
        with blame(row):
            raise SourceError(f"it has no field '{name}'")
    return [items[row].values[name] for row in rows.tolist()]
