"""The source behind `readers.coco`: images with the boxes, masks and keypoints of a COCO file.

The JSON is parsed once into flat tables. A segmentation stays JSON text until its mask is drawn.
"""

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
from rocal_py.sources.classes import align_with_training, class_names, remap_labels, starts_with_background
from rocal_py.sources.coco_json import Category, File, Image, Object, Runs
from rocal_py.sources.files import ListedSource
from rocal_py.sources.keypoints import UNKNOWN, mirror_order, order_from_pairs
from rocal_py.sources.listing import Listing
from rocal_py.sources.outlines import Outlines, box_polygon, compress_runs, polygon_runs, runs_box
from rocal_py.sources.splits import split_words
from rocal_py.sources.storage import PathLike, as_path, existing_folder, locate
from rocal_py.sources.training_split import training_classes

_LABEL_LIMIT = 2**16
"""Category ids that serve as labels must be below this, since `classes` has a name for each lower label."""
_NO_BOX = (0.0, 0.0, 0.0, 0.0)
_COCO_COUNT_AND_LAST_ID = 80, 90
"""How many categories COCO itself has, and its highest id."""


class CocoSource(ListedSource):
    """A data set of the images that a COCO file lists, with their objects in `annotations`.

    Samples are in the order of the file's `images`. By default, labels count the categories from 1 in the
    order of their ids, and 0 is the background. If a held-out file has a training file beside it, its
    categories get the labels that their names have there.

    Args:
        annotations_file: The path or URL of the JSON file.
        file_root: The folder that each image's `file_name` is relative to.
        masks: Whether to keep the segmentations, from which `annotations` then draws masks.
        keypoints: Whether to read the objects' keypoints.
        remap: Whether labels count the categories from 1. If not, the labels are the category ids.
        skip_empty: Whether to leave out the images that have no objects.
        classes: Class names. A category's label is then the index of its name in this list.
        flip_pairs: The pairs of keypoints that swap in a mirror, by name or by number from 0. By default they
            come from a category's `flip_idx`, or else from the keypoints' names.
        strict: Whether an unusable object is an error now. If not, its image is a bad sample for `on_error`.

    Raises:
        SourceError: The file cannot be read or is not valid COCO, its images are not in `file_root`, or it
            does not fit `classes`, `keypoints` or `flip_pairs`. Also if an object is unusable and `strict` is
            set, or if every image has an unusable object.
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
        root = existing_folder(file_root, "file_root")
        path = locate(annotations_file)
        file, malformed = coco_json.parse_file(path)
        images, entries, counts = _group_by_image(path, file, skip_empty, malformed)
        categories = _Categories(path, file.categories, remap, class_names(classes, may_repeat=True))
        super().__init__(
            root, Listing.unlabelled([as_path(image.path()) for image in images]), categories.names
        )
        self._path = path
        self.spot_check_list(path, "each `file_name` should be relative to `file_root`")

        tables = _ObjectTables(entries, counts, categories, keypoints)
        objects = replace(tables.objects, labels=categories.renumbered(tables.objects.labels))
        causes = tables.faults | {
            sample: malformed[str(image.id)]
            for sample, image in enumerate(images)
            if str(image.id) in malformed
        }
        faults = {sample: f"{self.entry_name(sample)}: {cause}" for sample, cause in causes.items()}
        sizes = np.array([(image.height or 0, image.width or 0) for image in images], np.int32)
        # Boxes that all lie in the first pixel, of images over 8 pixels long, can only be fractions.
        if len(entries) and 0 < objects.boxes.max() <= 1.001 < sizes.max() / 8:
            raise SourceError(f"{path}: its boxes are in fractions of the image, where COCO has pixels")
        shift = categories.background_shift(objects.labels)
        outlines = _Segmentations(self, objects, entries, sizes, shift) if masks else None
        points, flips = categories.keypoints(tables.point_counts, flip_pairs) if keypoints else ((), None)
        annotations = Annotations(
            image_ids=distinct_ids([image.id for image in images]),
            objects=objects,
            sizes=sizes,
            category_ids=categories.ids,
            keypoint_names=points,
            keypoint_flips=flips,
            semantic_mask=outlines.semantic if outlines else None,
            cutouts=outlines.cutouts if outlines else None,
            polygons=outlines.polygons if outlines else None,
            background_shift=shift,
            faults=objects.faults(self.entry_name) | faults,
        )
        self._set_annotations(annotations, strict)
        legacy = Annotations(_legacy_image_ids(images), replace(tables.objects, boxes=tables.stated_boxes))
        self._legacy_digest = self._digest_with(legacy)

    def entry_name(self, sample: int) -> str:
        """Returns what messages call a sample's annotations: the COCO file, and the image's name in it.

        Args:
            sample: The sample's id in this source, which is not its `id` in the file.
        """
        return without_secrets(f"{self._path}, image '{self._listing.name(sample)}'")

    def legacy_digests(self) -> Iterator[str]:
        yield self._legacy_digest


def _group_by_image(
    path: str, file: File, skip_empty: bool, malformed: dict[str, str]
) -> tuple[list[Image], list[Object], Integers]:
    """Groups a file's objects by image. The image ids 1 and "1" are the same.

    `skip_empty` keeps an image whose objects are all `malformed`, so that its fault is reported.

    Returns:
        The images that are kept, their objects in the same order, and the number of objects in each image.
    """
    ids = [str(image.id) for image in file.images]
    _check_unique(path, "image", ids)
    sample_of: dict[int | str, int] = {id: sample for sample, id in enumerate(ids)}
    if unnamed := [image.id for image in file.images if not image.path()]:
        raise SourceError(f"{path}: the image {unnamed[0]!r} has no `file_name`")
    try:
        image_ids = [entry.image_id for entry in file.annotations]
        sample_of |= {id: sample_of[str(id)] for id in dict.fromkeys(image_ids)}
        samples = np.array([sample_of[id] for id in image_ids], np.int64)
        with_malformed = [sample_of[id] for id in malformed]
    except KeyError as error:
        raise SourceError(
            f"{path}: an object belongs to the image {error.args[0]}, which is not in `images`"
        ) from None
    counts = np.bincount(samples, minlength=len(file.images))
    kept = np.union1d(np.flatnonzero(counts >= skip_empty), with_malformed).astype(np.int64)
    if not len(kept):
        raise SourceError(f"{path} lists no images{' with objects' * skip_empty}")
    entries = [file.annotations[row] for row in np.argsort(samples, kind="stable").tolist()]
    return [file.images[sample] for sample in kept.tolist()], entries, counts[kept]


def _check_unique(path: str, kind: str, ids: Sequence[object]) -> None:
    if len(set(ids)) < len(ids):
        raise SourceError(f"{path}: more than one {kind} has the id {Counter(ids).most_common(1)[0][0]}")


def _legacy_image_ids(images: list[Image]) -> Integers:
    """Returns the image ids as release 0.1.0 hashed them. Unlike `distinct_ids`, it read "007" as 7."""
    with contextlib.suppress(ValueError, OverflowError):
        return np.array([int(image.id) for image in images], np.int64)
    return np.arange(len(images))


class _Categories:
    """A file's categories, and the labels that they get.

    A category's file label is the one that the file alone would give it. Its final label differs from that if
    `classes`, or a training file, numbers the classes in another way.

    Attributes:
        names: The class name of each final label.
        ids: The category id of each final label. A class that the file lacks has its label as its id, or -1
            if that is above 0 and a category has it.
        file_labels: The file label of each category id.
    """

    def __init__(self, path: str, categories: list[Category], remap: bool, classes: tuple[str, ...]) -> None:
        self._path = path
        self._by_file_label = _by_label(path, categories, remap)
        self.file_labels = {category.id: label for label, category in self._by_file_label.items()}
        self._file_classes = _class_names_of(self._by_file_label)
        self.names = classes or (self._names_like_training() if remap else self._file_classes)
        self._by_label = self._by_file_label
        if self.names != self._file_classes:
            label_of = {name: label for label, name in enumerate(self.names)}
            self._by_label = {
                label_of[str(category.name)]: category
                for category in categories
                if str(category.name) in label_of
            }
        self.ids = np.arange(len(self.names))
        taken = np.isin(self.ids, [*self.file_labels]) & (self.ids > 0)
        self.ids[taken] = -1  # overwritten below, except for a class that the file lacks
        for label, category in self._by_label.items():
            self.ids[label] = category.id

    def renumbered(self, labels: Integers) -> Integers:
        """Returns the final labels for these file labels."""
        if self.names == self._file_classes:
            return labels
        return remap_labels(labels, self._file_classes, self.names, self._path)

    def background_shift(self, labels: Integers) -> int:
        """Returns 1 if label 0 is a real class, or 0 if it can stand for the background.

        Roboflow gives the id 0 to a parent of all categories, which has no objects and so is no real class.

        Args:
            labels: The final labels of all objects.
        """
        parents = {str(other.supercategory) for label, other in self._by_label.items() if label}
        first = self._by_label.get(0)
        is_parent = first and first.name in parents - {str(first.supercategory)} and labels.all()
        return int(not (starts_with_background(self.names) or is_parent))

    def named_point_count(self, id: int) -> int:
        """Returns how many keypoints the category with this id names."""
        return len(self._by_file_label[self.file_labels[id]].keypoints or ())

    def keypoints(self, counts: dict[int, int], pairs: Any) -> tuple[tuple[str, ...], Integers]:
        """Returns the longest list of keypoint names that a category has, and `Annotations.keypoint_flips`.

        Args:
            counts: The number of keypoints of each category, by its id.
            pairs: The reader's `flip_pairs`, or None.
        """
        names = {
            label: tuple(map(str, category.keypoints or ())) for label, category in self._by_label.items()
        }
        if not (max_points := max(counts.values(), default=0)):
            raise SourceError(f"{self._path}: `keypoints` were asked for, but no category or object has any")
        flips = np.tile(np.arange(max_points), (len(self.names), 1))
        for label, category in self._by_label.items():
            if count := counts.get(category.id, 0):
                order = _mirror_order(category, names[label], count, pairs)
                flips[label, :count] = UNKNOWN if order is None else order
        return max(names.values(), key=len), flips

    def _names_like_training(self) -> tuple[str, ...]:
        """Returns the class names, in the order of the training file if one lies beside this held-out file.

        Without a training file, gaps in the category ids get a warning: the file may lack categories that the
        training set has, which would shift its labels.
        """

        def read(training_paths: list[str]) -> tuple[str, ...]:
            return _class_names_of(
                _by_label(training_paths[0], coco_json.parse_categories(training_paths[0]), remap=True)
            )[1:]

        if training := training_classes(self._path, read):
            return self._file_classes[0], *align_with_training(self._file_classes[1:], training)
        ids = sorted(self.file_labels)
        has_gaps = ids and ids[-1] > len(ids) and (len(ids), ids[-1]) != _COCO_COUNT_AND_LAST_ID
        if has_gaps and "train" not in "".join(split_words(os.path.basename(self._path))):
            logging.getLogger("rocal_py").warning(
                "rocal_py: the category ids of %s have gaps, and labels count its categories from 1; to "
                "validate on it, give it the training set's `classes`",
                without_secrets(self._path),
            )
        return self._file_classes


def _by_label(path: str, categories: list[Category], remap: bool) -> dict[int, Category]:
    """Returns the categories by file label, which counts them from 1 if `remap`, and is their id if not."""
    _check_unique(path, "category", [category.id for category in categories])
    ordered = sorted(categories, key=lambda category: category.id)
    if not remap and (
        out_of_range := [category.id for category in ordered if not 0 <= category.id < _LABEL_LIMIT]
    ):
        raise SourceError(
            f"{path}: the category id {out_of_range[0]} cannot be a label; allow class remapping"
        )
    return dict(enumerate(ordered, start=1)) if remap else {category.id: category for category in ordered}


def _class_names_of(by_label: dict[int, Category]) -> tuple[str, ...]:
    """Returns the class name of each label. An unused label has "", or "background" if it is 0."""
    names = ["background"] + [""] * max(by_label, default=0)
    for label, category in by_label.items():
        names[label] = str(category.name)
    return tuple(names)


def _mirror_order(category: Category, names: tuple[str, ...], count: int, pairs: Any) -> list[int] | None:
    """Returns the order of a category's `count` keypoints in a mirror, or None if that is unknown.

    The reader's `flip_pairs` come first, then the category's `flip_idx`, and then the keypoints' names.
    """
    if pairs is not None:
        return order_from_pairs(pairs, names, count)
    if category.flip_idx is not None:
        return category.flip_idx if sorted(category.flip_idx) == list(range(count)) else None
    return mirror_order(names or [""] * count)


class _ObjectTables:
    """A file's objects, converted to arrays.

    Attributes:
        objects: The objects, with their file labels (see `_Categories`).
        stated_boxes: The corners of the boxes as the file has them, with zeros where it has none.
        faults: What is wrong with each sample that has an unusable object, by id.
        point_counts: The number of keypoints of each category, by its id. A category that names no keypoints
            has as many as its first object with any.
    """

    def __init__(
        self, entries: list[Object], counts: Integers, categories: _Categories, keypoints: bool
    ) -> None:
        self.faults: dict[int, str] = {}
        self.point_counts = {id: categories.named_point_count(id) for id in categories.file_labels}
        self._entries = entries
        self._offsets = offsets_of(counts)
        labels = np.array([categories.file_labels.get(entry.category_id, -1) for entry in entries], np.int64)
        for row in np.flatnonzero(labels < 0).tolist():
            self._blame(row, f"an object's category, {entries[row].category_id}, is not in `categories`")
        stated = (entry.bbox if entry.bbox and len(entry.bbox) == 4 else _NO_BOX for entry in entries)
        self.stated_boxes = _corners(np.fromiter(stated, (np.float64, 4), len(entries)))
        areas = np.array(
            [entry.area if type(entry.area) in (int, float) else math.nan for entry in entries], np.float64
        )
        self.objects = Objects(
            self._offsets,
            self._boxes(),
            labels,
            np.array([bool(entry.iscrowd) for entry in entries], np.bool_),
            self._keypoints() if keypoints else None,
            areas=np.where((areas > 0) & (areas < 2**62), areas, math.nan).astype(np.float32),
        )

    def _blame(self, row: int, fault: str) -> None:
        """Records a fault for the sample that has this object, unless the sample has a fault already."""
        self.faults.setdefault(int(self._offsets.searchsorted(row, "right")) - 1, fault)

    def _boxes(self) -> NDArray[np.float32]:
        """Returns each object's corners. A box that is missing or all zeros is taken from the outline.

        Some tools leave out the box of an object that has an outline, or write zeros for it.
        """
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
        """Returns the keypoints as (objects, points, 3), and completes `point_counts`.

        The objects of a category with fewer points than another are padded with unlabelled points.
        """
        counts = self.point_counts
        table = np.zeros((len(self._entries), 0), np.float32)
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
        max_points = max(counts.values(), default=0)
        return _widened(table, 3 * max_points).reshape(len(table), max_points, 3)


def _widened(table: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """Returns the table with at least `width` columns. New columns hold zeros."""
    return table if width <= table.shape[1] else np.pad(table, ((0, 0), (0, width - table.shape[1])))


def _corners(boxes: NDArray[Any]) -> NDArray[np.float32]:
    """Converts rows of x, y, width and height to corners in place, and returns them as float32."""
    boxes[:, 2:] += boxes[:, :2]
    with np.errstate(over="ignore"):
        return boxes.astype(np.float32)


def _box_around(shape: list[list[float]] | Runs) -> Sequence[float]:
    """Returns the corners of the box around polygons or run lengths."""
    if isinstance(shape, Runs):
        return runs_box(_compressed(shape), shape.size)
    xs, ys = ([value for polygon in shape for value in polygon[axis::2]] for axis in (0, 1))
    return min(xs), min(ys), max(xs), max(ys)


def _compressed(runs: Runs) -> bytes:
    """Returns run lengths in COCO's compressed form, whichever form the file has."""
    return runs.counts.encode() if isinstance(runs.counts, str) else compress_runs(runs.counts, runs.size)


class _Segmentations(Outlines):
    """The segmentations of a COCO file, from which masks are drawn on demand.

    They are kept as the JSON's own text, which is no larger than its numbers as float64, and as exact.
    """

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

    def polygons(self, sample: int) -> list[list[list[float]]]:
        """See `Annotations.polygons`."""
        rows = self._objects.rows(sample)
        try:
            shapes = [self._shape(row) for row in range(rows.start, rows.stop)]
        except ValueError as error:
            raise SourceError(f"{self._name(sample)}: {error}") from error
        return [shape if isinstance(shape, list) else [] for shape in shapes]

    def _shape(self, row: int) -> list[list[float]] | Runs | None:
        return coco_json.parse_segmentation(self._text[self._starts[row] : self._starts[row + 1]])

    def _object_runs(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        height, width = self._sizes[sample].tolist()
        if height and width:
            check_size(self._source.name(sample), size, "its annotation", (height, width))
        rows = self._objects.rows(sample)
        for row in range(rows.start, rows.stop):
            shape = self._shape(row)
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
                yield polygon_runs(shape or [box_polygon(*box)], size)
