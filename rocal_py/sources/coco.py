"""A COCO data set. Its JSON is parsed once into flat tables; a segmentation stays text until it is drawn."""

import contextlib
import logging
import math
import os
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, without_secrets
from rocal_py.limits import MAX_KEYPOINTS
from rocal_py.sources import coco_json
from rocal_py.sources.annotations import (
    Annotations,
    Integers,
    Objects,
    Size,
    check_size,
    distinct_ids,
    offsets_of,
)
from rocal_py.sources.classes import class_names, like_training, relabelled, starts_with_background
from rocal_py.sources.coco_json import Category, File, Image, Object, Runs
from rocal_py.sources.files import ListedSource
from rocal_py.sources.keypoints import UNKNOWN, mirror_order, stated_order
from rocal_py.sources.listing import Listing
from rocal_py.sources.outlines import Outlines, corners_of, counted_runs, polygon_runs, runs_box
from rocal_py.sources.splits import split_of
from rocal_py.sources.storage import PathLike, as_path, locate, locate_folder
from rocal_py.sources.training_split import training_classes

_MAX_NAMED_ID = 2**16
_NO_BOX = (0.0, 0.0, 0.0, 0.0)
_COCO_IDS = 80, 90
"""How many categories COCO itself has, and its highest id."""


class CocoSource(ListedSource):
    """Samples are in the order of `images`. Labels count the categories from 1, in the order of their ids.

    `classes`, or else the training file beside a held-out one, numbers them by their names instead.
    Unless `strict`, an unusable object makes its image a bad sample, and not an error now.
    """

    def __init__(
        self,
        annotations_file: PathLike,
        file_root: PathLike,
        *,
        masks: bool = False,
        keypoints: bool = False,
        remap: bool = True,
        skip_empty: bool = False,
        classes: Sequence[str] | None = None,
        flip_pairs: Any = None,
        strict: bool = True,
    ) -> None:
        if not annotations_file or not file_root:
            raise SourceError("give `annotations_file`, and the folder of its images as `file_root`")
        root, path = locate_folder(file_root, "file_root"), locate(annotations_file)
        file, malformed = coco_json.parse_file(path)
        images, entries, counts = _by_image(path, file, skip_empty, malformed)
        categories = _Categories(path, file.categories, remap, class_names(classes, may_repeat=True))
        super().__init__(
            root, Listing.unlabelled([as_path(image.path()) for image in images]), categories.names
        )
        self._path = path
        self._check_list(path, "each `file_name` should be relative to `file_root`")

        tables = _Tables(entries, counts, categories, keypoints)
        objects = replace(tables.objects, labels=categories.renumbered(tables.objects.labels))
        faults = {k: malformed[str(one.id)] for k, one in enumerate(images) if str(one.id) in malformed}
        faults = {k: f"{self.entry_name(k)}: {fault}" for k, fault in (tables.faults | faults).items()}
        sizes = np.array([(image.height or 0, image.width or 0) for image in images], np.int32)
        if len(entries) and 0 < objects.boxes.max() <= 1.001 < sizes.max() / 8:
            raise SourceError(f"{path}: its boxes are in fractions of the image, where COCO has pixels")
        shift = categories.background_shift(objects.labels)
        drawn = _Segmentations(self, objects, entries, sizes, shift) if masks else None
        points, flips = categories.keypoints(tables.point_counts, flip_pairs) if keypoints else ((), None)
        annotations = Annotations(
            image_ids=distinct_ids([image.id for image in images]),
            objects=objects,
            sizes=sizes,
            category_ids=categories.ids,
            keypoint_names=points,
            keypoint_flips=flips,
            semantic_mask=drawn.semantic if drawn else None,
            cutouts=drawn.cutouts if drawn else None,
            background_shift=shift,
            faults=objects.faults(self.entry_name) | faults,
        )
        self._annotate(annotations, strict)
        released = Annotations(_ids_as_released(images), replace(tables.objects, boxes=tables.stated_boxes))
        self._released_digest = self._digest_with(released)

    def entry_name(self, sample: int) -> str:
        return without_secrets(f"{self._path}, image '{self._listing.name(sample)}'")

    def released_digests(self) -> Iterator[str]:
        yield self._released_digest


def _by_image(
    path: str, file: File, skip_empty: bool, malformed: dict[str, str]
) -> tuple[list[Image], list[Object], Integers]:
    """The images, the objects grouped by image, and how many each has. The ids 1 and "1" are the same."""
    ids = [str(image.id) for image in file.images]
    _refuse_repeats(path, "image", ids)
    sample_of: dict[int | str, int] = {id: sample for sample, id in enumerate(ids)}
    if unnamed := [image.id for image in file.images if not image.path()]:
        raise SourceError(f"{path}: the image {unnamed[0]!r} has no `file_name`")
    try:
        owners = [entry.image_id for entry in file.annotations]
        sample_of |= {id: sample_of[str(id)] for id in dict.fromkeys(owners)}
        samples = np.array([sample_of[id] for id in owners], np.int64)
        spoilt = [sample_of[id] for id in malformed]
    except KeyError as error:
        raise SourceError(
            f"{path}: an object belongs to the image {error.args[0]}, which is not in `images`"
        ) from None
    counts = np.bincount(samples, minlength=len(file.images))
    kept = np.union1d(np.flatnonzero(counts >= skip_empty), spoilt).astype(np.int64)
    if not len(kept):
        raise SourceError(f"{path} lists no images{' with objects' * skip_empty}")
    entries = [file.annotations[row] for row in np.argsort(samples, kind="stable").tolist()]
    return [file.images[sample] for sample in kept.tolist()], entries, counts[kept]


def _refuse_repeats(path: str, kind: str, ids: Sequence[object]) -> None:
    if len(set(ids)) < len(ids):
        raise SourceError(f"{path}: more than one {kind} has the id {Counter(ids).most_common(1)[0][0]}")


def _ids_as_released(images: list[Image]) -> Integers:
    with contextlib.suppress(ValueError, OverflowError):
        return np.array([int(image.id) for image in images], np.int64)
    return np.arange(len(images))


class _Categories:
    """`names` and `ids` are by final label. `own_label` has the labels that the file alone would give."""

    def __init__(self, path: str, categories: list[Category], remap: bool, classes: tuple[str, ...]) -> None:
        self._path = path
        self._by_own_label = _by_label(path, categories, remap)
        self.own_label = {category.id: label for label, category in self._by_own_label.items()}
        self._own_names = _names(self._by_own_label)
        self.names = classes or (self._like_training() if remap else self._own_names)
        self._by_label = self._by_own_label
        if self.names != self._own_names:
            label_of = {name: label for label, name in enumerate(self.names)}
            self._by_label = {label_of[str(c.name)]: c for c in categories if str(c.name) in label_of}
        self.ids = np.arange(len(self.names))
        taken = np.isin(self.ids, [*self.own_label]) & (self.ids > 0)
        self.ids[taken] = -1  # it stays so for a class that the file lacks
        for label, category in self._by_label.items():
            self.ids[label] = category.id

    def renumbered(self, own_labels: Integers) -> Integers:
        if self.names == self._own_names:
            return own_labels
        return relabelled(own_labels, self._own_names, self.names, self._path)

    def background_shift(self, labels: Integers) -> int:
        """1 if label 0 is a real class. Roboflow gives the id 0 to a parent of all, which has no objects."""
        parents = {str(other.supercategory) for label, other in self._by_label.items() if label}
        first = self._by_label.get(0)
        is_parent = first and first.name in parents - {str(first.supercategory)} and labels.all()
        return int(not (starts_with_background(self.names) or is_parent))

    def named_points(self, id: int) -> int:
        return len(self._by_own_label[self.own_label[id]].keypoints or ())

    def keypoints(self, counts: dict[int, int], pairs: Any) -> tuple[tuple[str, ...], Integers]:
        """The names of the category that has most, and each label's order of points in a mirror."""
        names = {label: tuple(map(str, each.keypoints or ())) for label, each in self._by_label.items()}
        if not (most := max(counts.values(), default=0)):
            raise SourceError(f"{self._path}: `keypoints` were asked for, but no category or object has any")
        flips = np.tile(np.arange(most), (len(self.names), 1))
        for label, category in self._by_label.items():
            if count := counts.get(category.id, 0):
                order = _mirror_order(category, names[label], count, pairs)
                flips[label, :count] = UNKNOWN if order is None else order
        return max(names.values(), key=len), flips

    def _like_training(self) -> tuple[str, ...]:
        def read(twins: list[str]) -> tuple[str, ...]:
            return _names(_by_label(twins[0], coco_json.parse_categories(twins[0]), remap=True))[1:]

        if training := training_classes(self._path, read):
            return self._own_names[0], *like_training(self._own_names[1:], training)
        ids = sorted(self.own_label)
        has_gaps = ids and ids[-1] > len(ids) and (len(ids), ids[-1]) != _COCO_IDS
        if has_gaps and "train" not in "".join(split_of(os.path.basename(self._path))):
            logging.getLogger("rocal_py").warning(
                "rocal_py: the category ids of %s have gaps, and labels count its categories from 1; to "
                "validate on it, give it the training set's `classes`",
                without_secrets(self._path),
            )
        return self._own_names


def _by_label(path: str, categories: list[Category], remap: bool) -> dict[int, Category]:
    _refuse_repeats(path, "category", [category.id for category in categories])
    ordered = sorted(categories, key=lambda category: category.id)
    if not remap and (odd := [each.id for each in ordered if not 0 <= each.id < _MAX_NAMED_ID]):
        raise SourceError(f"{path}: the category id {odd[0]} cannot be a label; allow class remapping")
    return dict(enumerate(ordered, start=1)) if remap else {each.id: each for each in ordered}


def _names(by_label: dict[int, Category]) -> tuple[str, ...]:
    names = ["background"] + [""] * max(by_label, default=0)
    for label, category in by_label.items():
        names[label] = str(category.name)
    return tuple(names)


def _mirror_order(category: Category, names: tuple[str, ...], count: int, pairs: Any) -> list[int] | None:
    if pairs is not None:
        return stated_order(pairs, names, count)
    if category.flip_idx is not None:
        return category.flip_idx if sorted(category.flip_idx) == list(range(count)) else None
    return mirror_order(names or [""] * count)


class _Tables:
    """The objects, with the file's own labels, and by sample what is wrong with the unusable ones."""

    def __init__(
        self, entries: list[Object], counts: Integers, categories: _Categories, keypoints: bool
    ) -> None:
        self.faults: dict[int, str] = {}
        self.point_counts = {id: categories.named_points(id) for id in categories.own_label}
        """By category id. One that names no keypoints has as many as its first object with any."""
        self._entries = entries
        self._offsets = offsets_of(counts)
        labels = np.array([categories.own_label.get(entry.category_id, -1) for entry in entries], np.int64)
        for row in np.flatnonzero(labels < 0).tolist():
            self._blame(row, f"an object's category, {entries[row].category_id}, is not in `categories`")
        stated = (entry.bbox if entry.bbox and len(entry.bbox) == 4 else _NO_BOX for entry in entries)
        self.stated_boxes = _corners(np.fromiter(stated, (np.float64, 4), len(entries)))
        areas = np.array([e.area if type(e.area) in (int, float) else math.nan for e in entries], np.float64)
        self.objects = Objects(
            self._offsets,
            self._boxes(),
            labels,
            np.array([bool(entry.iscrowd) for entry in entries], np.bool_),
            self._keypoints() if keypoints else None,
            areas=np.where((areas > 0) & (areas < 2**62), areas, math.nan).astype(np.float32),
        )

    def _blame(self, row: int, fault: str) -> None:
        self.faults.setdefault(int(self._offsets.searchsorted(row, "right")) - 1, fault)

    def _boxes(self) -> NDArray[np.float32]:
        """Some tools leave out the box of an object that has an outline, or write zeros for it."""
        boxes = self.stated_boxes.copy()
        for row in np.flatnonzero(~boxes.any(axis=1)).tolist():
            entry = self._entries[row]
            try:
                if entry.bbox and len(entry.bbox) != 4:
                    raise ValueError(f"its `bbox` has {len(entry.bbox)} numbers, not 4")
                if shape := coco_json.parse_segmentation(entry.segmentation):
                    boxes[row] = _box_around(shape)
                elif not entry.bbox:
                    raise ValueError("it has no `bbox` and no `segmentation`")
            except ValueError as error:
                self._blame(row, f"an object is malformed: {error}")
        return boxes

    def _keypoints(self) -> NDArray[np.float32]:
        """A category with fewer points than another is padded with unlabelled ones."""
        counts, table = self.point_counts, np.zeros((len(self._entries), 0), np.float32)
        for row, entry in enumerate(self._entries):
            try:
                values = coco_json.parse_keypoints(entry.keypoints)
                count = counts.get(entry.category_id) or min(len(values) // 3, MAX_KEYPOINTS)
                if values and len(values) != 3 * count:
                    raise ValueError(f"{len(values)} numbers for the category's {count} points")
            except ValueError as error:
                self._blame(row, f"an object has bad keypoints: {error}")
                continue
            counts[entry.category_id] = count
            table = _widened(table, len(values))
            table[row, : len(values)] = values
        most = max(counts.values(), default=0)
        return _widened(table, 3 * most).reshape(len(table), most, 3)


def _widened(table: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    return table if width <= table.shape[1] else np.pad(table, ((0, 0), (0, width - table.shape[1])))


def _corners(boxes: NDArray[Any]) -> NDArray[np.float32]:
    boxes[:, 2:] += boxes[:, :2]
    with np.errstate(over="ignore"):
        return boxes.astype(np.float32)


def _box_around(shape: list[list[float]] | Runs) -> Sequence[float]:
    if isinstance(shape, Runs):
        return runs_box(_compressed(shape), shape.size)
    xs, ys = ([value for polygon in shape for value in polygon[axis::2]] for axis in (0, 1))
    return min(xs), min(ys), max(xs), max(ys)


def _compressed(runs: Runs) -> bytes:
    return runs.counts.encode() if isinstance(runs.counts, str) else counted_runs(runs.counts, runs.size)


class _Segmentations(Outlines):
    """Keeps the JSON's own text, which is no larger than its numbers as float64, and as exact."""

    def __init__(
        self,
        source: CocoSource,
        objects: Objects,
        entries: list[Object],
        sizes: NDArray[np.int32],
        shift: int,
    ) -> None:
        super().__init__(objects, source.entry_name, shift)
        self._source = source
        self._sizes = sizes
        self._starts = array("q", offsets_of([len(entry.segmentation) for entry in entries]).tobytes())
        self._text = b"".join([entry.segmentation for entry in entries])
        self._has_outlines = re.search(rb"\d", self._text) is not None

    def _parts(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        height, width = self._sizes[sample].tolist()
        if height and width:
            check_size(self._source.name(sample), size, "its annotation", (height, width))
        rows = self._objects.rows(sample)
        for row in range(rows.start, rows.stop):
            shape = coco_json.parse_segmentation(self._text[self._starts[row] : self._starts[row + 1]])
            box = self._objects.boxes[row].tolist()
            if not shape and not self._has_outlines:
                raise ValueError("it has no segmentation, nor has any other, though masks were asked for")
            if isinstance(shape, Runs):
                if shape.size != tuple(size):
                    raise ValueError(
                        f"its mask is {shape.size[1]} × {shape.size[0]}, not {size[1]} × {size[0]}"
                    )
                yield [_compressed(shape)]
            elif shape and max(map(max, shape)) <= 1 and max(box) > 2:
                raise ValueError("its polygon is in fractions of the image, where COCO has pixels")
            else:
                yield polygon_runs(shape or [corners_of(*box)], size)
