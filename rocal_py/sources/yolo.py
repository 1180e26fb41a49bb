"""The source behind `readers.yolo`: images that each have a text file with a line for each object.

A line holds a class and then a box, a box with keypoints, a rotated box's corners, or a polygon, all in
fractions of the image.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import yaml

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_KEYPOINTS, MAX_YAML_BYTES
from rocal_py.sources.annotations import Annotations, Namer, Objects, ObjectsBuilder, Size
from rocal_py.sources.classes import class_names, remap_labels
from rocal_py.sources.files import ListedSource
from rocal_py.sources.keypoints import order_from_pairs
from rocal_py.sources.label_files import beside_images, cells_of, list_label_files
from rocal_py.sources.outlines import Outlines, box_polygon, polygon_runs
from rocal_py.sources.paired import FilesByStem
from rocal_py.sources.storage import PathLike, decode_text, existing_folder, locate, read_file, read_files

_VISIBLE = 2.0
"""The visibility flag of a keypoint that can be seen."""


class _DataYaml(NamedTuple):
    """The settings of Ultralytics' data.yaml that describe the label files.

    Attributes:
        classes: The name of each label, from `names`.
        points: The number of keypoints of an object, from `kpt_shape`.
        point_columns: The numbers for each keypoint: 2, or 3 with its visibility.
        flips: The order of the keypoints in a mirror, from `flip_idx`.
    """

    classes: tuple[str, ...] = ()
    points: int = 0
    point_columns: int = 3
    flips: tuple[int, ...] = ()


class YoloSource(ListedSource):
    """A data set in YOLO's format. An image with no text file has no objects.

    Labels are the files' own, from 0, unless `classes` reorders the names of `dataset_file`.

    Args:
        file_root: The folder of the images.
        label_root: The folder of the text files. By default it is `file_root`, with `labels` in place of the
            last `images`.
        dataset_file: Ultralytics' data.yaml, which names the classes and describes the keypoints.
        classes: The name of each label.
        masks: Whether the lines are polygons to draw as masks.
        rotated: Whether the lines are rotated boxes. None is False, unless the lines look like such boxes.
        flip_pairs: The pairs of keypoints that swap in a mirror, in place of data.yaml's `flip_idx`.
        subset: Chooses among folders of splits.
        strict: Whether an unusable text file is an error now. If not, its image is a bad sample.
    """

    def __init__(
        self,
        file_root: PathLike,
        label_root: PathLike | None = None,
        dataset_file: PathLike | None = None,
        classes: Sequence[str] | None = None,
        masks: bool = False,
        *,
        rotated: bool | None = None,
        flip_pairs: Any = None,
        subset: str | None = None,
        strict: bool = True,
    ) -> None:
        images = FilesByStem(existing_folder(file_root, "file_root"), "image", subset=subset)
        label_root = label_root or beside_images(images.root, "labels")
        label_files = list_label_files(existing_folder(label_root, "label_root"), images, subset)
        data_yaml = _read_data_yaml(locate(dataset_file)) if dataset_file else _DataYaml()
        names = class_names(classes)
        if names and set(names).isdisjoint(data_yaml.classes):  # `classes` renames the file's classes
            data_yaml = data_yaml._replace(classes=names)
        super().__init__(images.root, images.listing(images.names), names or data_yaml.classes)

        parser = _Parser(data_yaml, masks, rotated, may_be_polygons=masks or bool(dataset_file))
        paths = [label_files.path(stem) if stem in label_files.names else "" for stem in images.names]
        objects, faults = parser.read(paths)
        self._legacy_annotations = Annotations(np.arange(len(self)), objects)
        if self.classes != data_yaml.classes:
            objects = replace(
                objects, labels=remap_labels(objects.labels, data_yaml.classes, names, label_files.root)
            )
        if masks and len(objects.labels) and not parser.polygon_lengths:
            raise SourceError(f"masks need polygons, but the files in {label_files.root} hold only boxes")
        outlines = _Polygons(objects, self.name, parser) if masks else None
        order = data_yaml.flips if flip_pairs is None else order_from_pairs(flip_pairs, (), data_yaml.points)
        label_count = len(self.classes) or int(objects.labels.max(initial=0)) + 1
        annotations = Annotations(
            image_ids=self._legacy_annotations.image_ids,
            objects=objects,
            background_shift=1,
            keypoint_flips=np.broadcast_to(order, (label_count, data_yaml.points)) if order else None,
            semantic_mask=outlines.semantic if outlines else None,
            cutouts=outlines.cutouts if outlines else None,
            box_format="xyxyxyxy" if rotated else "xyxy",
            faults=faults,
        )
        self._set_annotations(annotations, strict)

    def legacy_digests(self) -> Iterator[str]:
        yield self._digest_with(self._legacy_annotations)


class _Parser:
    """A parser of label files, which collects the objects of a whole data set.

    Attributes:
        objects: The objects so far.
        corners: The x and y of the corners of every object's polygon, if masks are wanted.
        corner_starts: The index in `corners` at which each object starts, and then the length of `corners`.
        polygon_lengths: The different counts of numbers that lines with a polygon have had.
    """

    def __init__(
        self, data_yaml: _DataYaml, masks: bool, rotated: bool | None, may_be_polygons: bool
    ) -> None:
        if rotated and data_yaml.points:
            raise SourceError("rotated boxes have no keypoints, but the `dataset_file` has a `kpt_shape`")
        self.objects = ObjectsBuilder()
        self.corners = array("d")
        self.corner_starts = array("q", [0])
        self._data_yaml = data_yaml
        self._masks = masks
        self._rotated = rotated
        self._may_be_polygons = may_be_polygons and not data_yaml.points
        self.polygon_lengths: set[int] = set()
        self._has_slanted_sides = False
        self._may_be_poses = not (masks or rotated)
        """Whether each polygon so far could also be a box with keypoints inside it."""

    def read(self, paths: list[str]) -> tuple[Objects, dict[int, str]]:
        """Reads and parses each sample's text file.

        Args:
            paths: The path for each sample, or "" if it has no file.

        Returns:
            The objects, and a message for each unusable sample by its id.

        Raises:
            SourceError: A file cannot be read, or the lines could be polygons as well as something else.
        """
        files = read_files([*filter(None, paths)])
        faults = {}
        for sample, path in enumerate(paths):
            data = next(files) if path else b""
            starts_before = len(self.corner_starts)
            try:
                self._parse_file(path, data)
            except SourceError as error:
                faults[sample] = str(error)
                self.objects.discard_sample()
                del self.corner_starts[starts_before:]
                del self.corners[self.corner_starts[-1] :]
            self.objects.end_sample()
        if (
            self._rotated is None
            and not self._masks
            and self.polygon_lengths == {8}
            and self._has_slanted_sides
        ):
            raise SourceError(
                f"the lines of {next(filter(None, paths))} and the others have eight numbers; say "
                "`rotated: true` for rotated boxes, or `rotated: false` for the upright boxes around "
                "polygons. Keypoints need `kpt_shape` in the `dataset_file`"
            )
        if self._may_be_poses and len(self.polygon_lengths) == 1:
            raise SourceError(
                f"the lines of {next(filter(None, paths))} and the others may be polygons, or boxes with "
                "keypoints; give `masks: true`, or `kpt_shape` in the `dataset_file`"
            )
        objects = self.objects.build(
            fractional=True, points=self._data_yaml.points, rotated=bool(self._rotated)
        )
        return objects, faults | objects.faults(paths.__getitem__)

    def _parse_file(self, path: str, data: bytes) -> None:
        """Adds the objects of one file, or raises a `SourceError` that names the bad line."""
        for number, line in enumerate(decode_text(data, path).splitlines(), start=1):
            try:
                if cells := cells_of(line):
                    self._add_line(*map(float, cells))
            except ValueError as error:
                raise SourceError(f"{path}, line {number}: {error}; found {line[:80]!r}") from error

    def _add_line(self, label: float, *numbers: float) -> None:
        """Adds the object of one line, or raises `ValueError` if the numbers fit no form that is allowed."""
        class_count = len(self._data_yaml.classes)
        if not label.is_integer() or not 0 <= label < (class_count or 2**31):
            limit = f" to {class_count - 1}" if class_count else ""
            raise ValueError(f"the class should be a whole number from 0{limit}")
        expected = 4 + self._data_yaml.points * self._data_yaml.point_columns
        if self._rotated:
            if len(numbers) != 8:
                raise ValueError(
                    f"a rotated box is a class and the 8 numbers of its corners, not {len(numbers)}"
                )
            self.objects.add_rotated(numbers, int(label))
            self._add_corners(numbers)
            self.polygon_lengths.add(8)
        elif len(numbers) == expected and (expected == 4 or not self._masks):
            x, y, width, height = numbers[:4]
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            self.objects.add(box, int(label), keypoints=self._keypoints(numbers[4:]))
            self._add_corners(box_polygon(*box))
        elif self._may_be_polygons and len(numbers) >= 6 and len(numbers) % 2 == 0:
            xs, ys = numbers[::2], numbers[1::2]
            # After a box, every third number would be a keypoint's visibility flag.
            if len(numbers) % 3 == 1 and {*numbers[6::3]} <= {0, 1, _VISIBLE} and _VISIBLE in numbers[6::3]:
                raise ValueError("this is a box with keypoints; give their `kpt_shape` in the `dataset_file`")
            self.objects.add((min(xs), min(ys), max(xs), max(ys)), int(label))
            self._add_corners(numbers)
            self.polygon_lengths.add(len(numbers))
            self._has_slanted_sides = self._has_slanted_sides or len({*xs}) > 2 or len({*ys}) > 2
            self._may_be_poses = self._may_be_poses and _could_be_keypoints(numbers[4:], *numbers[:4])
        elif self._masks:
            raise ValueError("masks need a class and a polygon of three or more corners")
        else:
            # The numbers alone cannot tell a polygon from a box with keypoints.
            hint = " (polygons and keypoints need `dataset_file`)" if len(numbers) > expected == 4 else ""
            hint += "; for rotated boxes, say `rotated: true`" * (len(numbers) == 8 and expected == 4)
            raise ValueError(f"expected a class and {expected} numbers, not {len(numbers)}{hint}")

    def _add_corners(self, numbers: Sequence[float]) -> None:
        if self._masks:
            self.corners.extend(numbers)
            self.corner_starts.append(len(self.corners))

    def _keypoints(self, numbers: Sequence[float]) -> Iterator[float]:
        """Yields the x, y and visibility of each keypoint.

        A point without a stated visibility is visible, unless it is at 0, 0 or has a negative coordinate.
        """
        columns = self._data_yaml.point_columns
        for start in range(0, len(numbers), columns):
            x, y, *visibility = numbers[start : start + columns]
            yield from (x, y, visibility[0] if visibility else _VISIBLE * (min(x, y) >= 0 and max(x, y) > 0))


def _could_be_keypoints(points: Sequence[float], x: float, y: float, width: float, height: float) -> bool:
    """Whether `points` could be two or more keypoints in a box that itself lies in the image.

    `points` is x, y, x, y and so on, where 0, 0 is an unlabelled keypoint. The box is a centre and a size.
    """
    labelled = ((u, v) for u, v in zip(points[::2], points[1::2], strict=True) if u or v)
    box_in_image = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) < 0.51
    return (
        len(points) > 2
        and box_in_image
        and all(abs(u - x) <= width / 2 and abs(v - y) <= height / 2 for u, v in labelled)
    )


class _Polygons(Outlines):
    """The polygons of a YOLO data set, which are scaled to the image's size when a mask is drawn."""

    def __init__(self, objects: Objects, name: Namer, parser: _Parser) -> None:
        super().__init__(objects, name, background_shift=1)
        self._corners = np.array(parser.corners).reshape(-1, 2)
        self._starts = np.array(parser.corner_starts) // 2

    def _object_runs(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        rows = self._objects.rows(sample)
        for row in range(rows.start, rows.stop):
            polygon = self._corners[self._starts[row] : self._starts[row + 1]] * size[::-1]
            yield polygon_runs([polygon.ravel().tolist()], size)


def _read_data_yaml(path: str) -> _DataYaml:
    """Reads a data.yaml file, or raises `SourceError`."""
    data = read_file(path)
    if len(data) > MAX_YAML_BYTES:
        raise SourceError(f"{path} has more than {MAX_YAML_BYTES:,} bytes")
    try:
        # BaseLoader keeps every value as text, so the classes `no` and `007` stay as written.
        return _checked_data_yaml(yaml.load(decode_text(data, path), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, TypeError, ValueError) as error:
        raise SourceError(f"{path}: {error}") from error


def _checked_data_yaml(document: Any) -> _DataYaml:
    """Checks a parsed data.yaml, whose values are all text, and returns its settings."""
    fields = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    names = fields.get("names")
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("`names` should list the classes, or number them from 0")
    shape = fields.get("kpt_shape", [0, 3])
    if not isinstance(shape, list) or len(shape) != 2 or int(shape[1]) not in (2, 3):
        raise ValueError("`kpt_shape` should be [points, 2] or [points, 3]")
    if not 0 <= (points := int(shape[0])) <= MAX_KEYPOINTS:
        raise ValueError(f"an object may have up to {MAX_KEYPOINTS:,} keypoints, not {points}")
    flips = tuple(map(int, fields.get("flip_idx", ())))
    if flips and sorted(flips) != list(range(points)):
        raise ValueError(f"`flip_idx` should hold each of the {points} keypoints' numbers once")
    return _DataYaml(tuple(names), points, int(shape[1]), flips)
