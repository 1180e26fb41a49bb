"""Reads the boxes in items, with the labels, keypoints and instance masks that go with them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DataError, SourceError
from rocal_py.sources.annotations import Annotations, Cutout, Objects, Size, check_size, offsets_of
from rocal_py.sources.classes import NO_LABEL, labels_of, starts_with_background
from rocal_py.sources.fields import DataField, Field, annotation_fields
from rocal_py.sources.item_kinds import Kinds
from rocal_py.sources.item_values import numbers_of
from rocal_py.sources.keypoints import order_from_pairs
from rocal_py.sources.masks import prefix_errors
from rocal_py.sources.rotated_boxes import ROTATED_FORMATS, RotatedFormat, bounds_of, corners_of

BoxFormat = Literal["xyxy", "xywh", "cxcywh", RotatedFormat]
"""Two corners; the top left corner and the size; the centre and the size; or a format of rotated boxes."""
Values = Mapping[str, Any]
"""The fields of one item, by name."""
Blame = Callable[[int], contextlib.AbstractContextManager[None]]
"""Given a position in a chunk, it marks a `DataError` in its block as that sample's fault."""

_CROWD_NAMES = "iscrowd", "crowd", "difficult"
_WITH_ANGLE = "cxcywhr", "xywhr"
_AREA_NAMES = "area", "areas"


class ObjectOptions(NamedTuple):
    """How items give their boxes and keypoints. `readers.dataset` explains each."""

    box_format: BoxFormat | None = None
    normalized_boxes: bool | None = None
    flip_pairs: Any = None


class _Sample(NamedTuple):
    """One item's objects."""

    boxes: NDArray[np.float32]
    """(objects, 4), or if they are rotated, their corners."""
    columns: dict[str, Any]
    """By the name of a field: its value for each object."""
    labels: NDArray[np.int64]


class ItemObjects:
    """The reader of the fields that have a value for each object.

    Args:
        kinds: Those fields: boxes or instance masks, and any labels and keypoints of theirs.
        options: How the items give them.
        classes: The name of each label.
        probes: A few items, which show the form that all have.
    """

    def __init__(
        self, kinds: Kinds, options: ObjectOptions, classes: Sequence[str], probes: Sequence[Values]
    ) -> None:
        self._kinds = kinds
        self._classes = classes
        self._name_of = {kind: name for name, kind in kinds.items() if kind != "labels"}
        by_key = {name.rpartition(".")[2]: name for name, kind in kinds.items() if kind == "labels"}
        self._crowd = next((by_key[key] for key in _CROWD_NAMES if key in by_key), None)
        self._areas = next((by_key[key] for key in _AREA_NAMES if key in by_key), None)
        self._labels = class_field(kinds)
        boxes = self._name_of.get("boxes")
        self._format = (boxes and _own_format(probes[0][boxes])) or options.box_format or "xyxy"
        self._is_rotated = bool(boxes) and self._format in ROTATED_FORMATS
        self._is_fractional = bool(options.normalized_boxes)
        if self._is_fractional and self._format in _WITH_ANGLE:
            raise SourceError(
                "in fractions of an image that is not square, a size and an angle have no one meaning; give "
                "them in pixels, or give the corners as `xyxyxyxy`"
            )
        self._knows_units = not boxes or options.normalized_boxes is not None
        self._check_units(probes)
        keypoints = self._name_of.get("keypoints")
        self._point_count = point_shape(keypoints, probes)[-2] if keypoints else 0
        self._flips = None
        if keypoints and options.flip_pairs is not None:
            self._flips = np.array([order_from_pairs(options.flip_pairs, (), self._point_count)])

    def fields(self, items: Sequence[Values], blame: Blame) -> dict[str, Field]:
        """Returns the fields of a chunk's items, with a row for each item.

        Raises:
            SourceError: An item's values are unusable, or do not match each other.
        """
        self._check_units(items)
        samples = []
        for position, item in enumerate(items):
            with blame(position):
                samples.append(self._read(item))
        objects = self._objects(samples)
        for position, fault in objects.faults(lambda _: f"its field '{self._name_of.get('boxes')}'").items():
            with blame(position):
                raise SourceError(fault + "; is `box_format` right?" * ("negative" in fault))

        def cutouts(row: int, size: Size) -> Iterator[Cutout]:
            for mask in samples[row].columns[name := self._name_of["instance_masks"]]:
                check_size("its image", size, f"its field '{name}'", mask.shape)
                yield Cutout((mask != 0).view(np.uint8), 0, 0)

        def column(name: str) -> Field:
            return DataField("labels", lambda rows: [samples[row].columns[name] for row in rows.tolist()])

        annotations = Annotations(
            np.arange(len(items)),
            objects,
            keypoint_flips=self._flips,
            cutouts=cutouts if "instance_masks" in self._name_of else None,
            background_shift=int(bool(self._classes) and not starts_with_background(self._classes)),
            box_format=self._format,
            normalized_boxes=self._is_fractional,
        )
        usual = annotation_fields(annotations)
        own = {name: column(name) if kind == "labels" else usual[kind] for name, kind in self._kinds.items()}
        return own if "boxes" in self._name_of else {"boxes": usual["boxes"], **own}

    def _check_units(self, items: Sequence[Values]) -> None:
        """Raises `SourceError` if the first boxes, which are taken for pixels, all lie within one pixel."""
        if self._knows_units:
            return
        name = self._name_of["boxes"]
        arrays = _arrays_in(name, items)
        if self._format in _WITH_ANGLE:
            arrays = (np.atleast_1d(array)[..., :4] for array in arrays)  # without the angle
        boxes = [array for array in arrays if array.any()]
        if boxes and all(array.dtype.kind == "f" and array.max() <= 1.01 for array in boxes):
            raise SourceError(
                f"the boxes in '{name}' seem to be in fractions of the image; say `normalized_boxes: true`, "
                "or `false` if they are pixels"
            )
        self._knows_units = bool(boxes)

    def _read(self, item: Values) -> _Sample:
        columns = {}
        for name, kind in self._kinds.items():
            with prefix_errors(f"its field '{name}'"):
                columns[name] = _READERS[kind](self, item[name])
        first = self._name_of.get("boxes") or self._name_of["instance_masks"]
        count = len(columns[first])
        for name in (name for name, column in columns.items() if len(column) != count):
            raise SourceError(f"its field '{name}' has {len(columns[name])} rows, but '{first}' has {count}")
        boxes = columns[first] if "boxes" in self._name_of else _boxes_around(columns[first])
        return _Sample(boxes, columns, self._class_numbers(columns, count))

    def _read_boxes(self, value: Any) -> NDArray[np.float32]:
        format = _own_format(value) or self._format
        boxes = numbers_of(value).astype(np.float32)
        if (format in ROTATED_FORMATS) != self._is_rotated:
            raise SourceError(f"its boxes are {format}, but the first item's are {self._format}")
        columns = 5 if format in _WITH_ANGLE else 8 if self._is_rotated else 4
        boxes = boxes.reshape(-1, 8) if columns == 8 and boxes.shape[1:] == (4, 2) else boxes
        if boxes.size and (boxes.ndim not in (1, 2) or boxes.shape[-1] != columns):
            raise SourceError(
                f"it has the shape {boxes.shape}, but boxes are (objects, {columns}) as {format}; give "
                "labels their own field, and rotated boxes their `box_format`"
            )
        boxes = boxes.reshape(-1, columns)
        if self._is_rotated:
            if columns == 5 and (boxes[:, 2:4] < 0).any():
                raise SourceError("a box has a negative width or height; is `box_format` right?")
            return corners_of(boxes, format).astype(np.float32)
        if format == "cxcywh":
            boxes[:, :2] -= boxes[:, 2:] / 2
        if format != "xyxy":
            boxes[:, 2:] += boxes[:, :2]
        return boxes

    def _read_keypoints(self, value: Any) -> NDArray[np.float32]:
        points = numbers_of(value)
        keypoints = np.full((len(points), self._point_count, 3), 2, np.float32)
        if points.size and points.shape[1:] not in ((self._point_count, 2), (self._point_count, 3)):
            raise SourceError(f"it has the shape {points.shape}, not (objects, {self._point_count}, 2 or 3)")
        if points.size:
            keypoints[..., : points.shape[2]] = points
        return keypoints

    def _read_masks(self, value: Any) -> NDArray[Any]:
        masks = numbers_of(value)
        if len(masks) and masks.ndim != 3:
            raise SourceError(f"it has the shape {masks.shape}, not (objects, height, width)")
        return masks

    def _read_labels(self, value: Any) -> Any:
        if isinstance(value, list | tuple) and not all(map(_is_numeric, value)):
            return [*value]
        labels = np.atleast_1d(numbers_of(value))
        return labels if hasattr(value, "dtype") or labels.size else labels.astype(np.int64)

    def _class_numbers(self, columns: Values, count: int) -> NDArray[np.int64]:
        """Returns the objects' labels. Names that have no `classes` stay a field, and the labels are -1."""
        labels = columns.get(self._labels or "")
        if isinstance(labels, list) and self._classes:
            return labels_of(labels, self._classes, f"its field '{self._labels}'")
        if isinstance(labels, np.ndarray) and labels.ndim == 1 and not (labels % 1).any():
            return labels.astype(np.int64)
        return np.full(count, NO_LABEL)

    def _objects(self, samples: Sequence[_Sample]) -> Objects:
        def joined(rows: Sequence[Any], dtype: type, *shape: int) -> NDArray[Any]:
            return np.concatenate([np.zeros((0, *shape), dtype), *rows], dtype=dtype, casting="unsafe")

        def column(name: str | None, dtype: type, *shape: int) -> Any:
            return joined([sample.columns[name] for sample in samples], dtype, *shape) if name else None

        labels = joined([sample.labels for sample in samples], np.int64)
        boxes = joined(
            [sample.boxes for sample in samples], np.float32, *((4, 2) if self._is_rotated else (4,))
        )
        return Objects(
            offsets_of([len(sample.boxes) for sample in samples]),
            bounds_of(boxes) if self._is_rotated else boxes,
            labels,
            column(self._crowd, bool) if self._crowd else np.zeros(len(labels), bool),
            column(self._name_of.get("keypoints"), np.float32, self._point_count, 3),
            self._is_fractional,
            column(self._areas, np.float32),
            boxes if self._is_rotated else None,
        )


_READERS: dict[str, Callable[[ItemObjects, Any], Any]] = {
    "boxes": ItemObjects._read_boxes,
    "keypoints": ItemObjects._read_keypoints,
    "instance_masks": ItemObjects._read_masks,
    "labels": ItemObjects._read_labels,
}


def class_field(kinds: Kinds) -> str | None:
    """Returns the field of the objects' classes: the first of the kind `labels` that has no other job."""
    names = (name for name, kind in kinds.items() if kind == "labels")
    return next((name for name in names if name.rpartition(".")[2] not in _CROWD_NAMES + _AREA_NAMES), None)


def point_shape(name: str, probes: Sequence[Values]) -> tuple[int, ...]:
    """Returns the shape of the first keypoints that some items have in a field; (0, 2) if they have none."""
    shapes = (array.shape for array in _arrays_in(name, probes) if array.ndim > 1)
    return next(shapes, (0, 2))


def _arrays_in(name: str, probes: Sequence[Values]) -> Iterator[NDArray[Any]]:
    for item in probes:
        with contextlib.suppress(DataError):  # a bad item is reported when a batch needs it
            yield numbers_of(item[name])


def _own_format(boxes: Any) -> str | None:
    """Returns the format that torchvision's `BoundingBoxes` state."""
    return boxes.format.name.lower() if hasattr(boxes, "canvas_size") else None


def _is_numeric(value: Any) -> bool:
    return isinstance(value, int | float | list) or (hasattr(value, "dtype") and not isinstance(value, str))


def _boxes_around(masks: NDArray[Any]) -> NDArray[np.float32]:
    """Returns the box around each mask. That of an empty mask has no area."""
    boxes = np.zeros((len(masks), 4), np.float32)
    for box, mask in zip(boxes, masks, strict=True):
        columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
        if len(rows):
            box[:] = columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
    return boxes
