"""YOLO's text files: for each image, a line for each object, in fractions of the image."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import yaml

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_KEYPOINTS, MAX_YAML_BYTES
from rocal_py.sources.annotations import Annotations, Namer, Objects, ObjectsBuilder, Size
from rocal_py.sources.classes import class_names, relabelled
from rocal_py.sources.files import ListedSource
from rocal_py.sources.keypoints import stated_order
from rocal_py.sources.outlines import Outlines, corners_of, polygon_runs
from rocal_py.sources.paired import Stems
from rocal_py.sources.storage import PathLike, decode_text, locate, locate_folder, read_file, read_files

_LAST_IMAGES_FOLDER = re.compile(r"(.*[/\\])images(?=[/\\]|$)", re.IGNORECASE)
_NOT_LABELS = ("classes", "labels", "notes", "train", "val", "test")
"""Text files that labelling tools leave among the labels."""
_VISIBLE = 2.0


class _Dataset(NamedTuple):
    """What Ultralytics' data.yaml says of the labels."""

    classes: tuple[str, ...] = ()
    points: int = 0
    point_columns: int = 3
    flips: tuple[int, ...] = ()


class YoloSource(ListedSource):
    """An image with no text file has no objects. Labels are the files' own, from 0.

    Unless `strict`, an unusable text file makes a bad sample, and not an error now.
    """

    def __init__(
        self,
        file_root: PathLike,
        label_root: PathLike | None = None,
        dataset_file: PathLike | None = None,
        classes: Sequence[str] | None = None,
        masks: bool = False,
        *,
        flip_pairs: Any = None,
        subset: str | None = None,
        strict: bool = True,
    ) -> None:
        images = Stems(locate_folder(file_root, "file_root"), "image", subset=subset)
        label_root = label_root or _LAST_IMAGES_FOLDER.sub(r"\1labels", images.root, count=1)
        texts = _label_files(locate_folder(label_root, "label_root"), images, subset)
        dataset = _read_dataset(locate(dataset_file)) if dataset_file else _Dataset()
        names = class_names(classes)
        if names and set(names).isdisjoint(dataset.classes):  # other words for the file's classes
            dataset = dataset._replace(classes=names)
        super().__init__(images.root, images.listing(images.names), names or dataset.classes)

        parser = _Parser(dataset, masks, may_be_polygons=masks or bool(dataset_file))
        paths = [texts.path(stem) if stem in texts.names else "" for stem in images.names]
        objects, faults = parser.read(paths)
        self._as_stored = Annotations(np.arange(len(self)), objects)
        if self.classes != dataset.classes:
            objects = replace(objects, labels=relabelled(objects.labels, dataset.classes, names, texts.root))
        if masks and len(objects.labels) and not parser.polygon_lengths:
            raise SourceError(f"masks need polygons, but the files in {texts.root} hold only boxes")
        drawn = _Polygons(objects, self.name, parser) if masks else None
        order = dataset.flips if flip_pairs is None else stated_order(flip_pairs, (), dataset.points)
        label_count = len(self.classes) or int(objects.labels.max(initial=0)) + 1
        annotations = Annotations(
            image_ids=self._as_stored.image_ids,
            objects=objects,
            background_shift=1,
            keypoint_flips=np.broadcast_to(order, (label_count, dataset.points)) if order else None,
            semantic_mask=drawn.semantic if drawn else None,
            cutouts=drawn.cutouts if drawn else None,
            faults=faults,
        )
        self._annotate(annotations, strict)

    def released_digests(self) -> Iterator[str]:
        yield self._digest_with(self._as_stored)


def _label_files(root: str, images: Stems, subset: str | None) -> Stems:
    texts = Stems(root, "label file", patterns=["*.txt"], subset=subset)
    images.require(texts, (stem for stem in texts.names if stem.rpartition("/")[2] not in _NOT_LABELS))
    lacking = [stem for stem in images.names if stem not in texts.names]
    if len(lacking) == len(images.names):
        raise SourceError(f"{root} holds no label files; give their folder as `label_root`")
    if 2 * len(lacking) > len(images.names):
        raise SourceError(
            f"{len(lacking):,} of {len(images.names):,} images, such as {images.path(lacking[0])}, have no "
            f"label file in {root}; if they have no objects, give each an empty one"
        )
    return texts


class _Parser:
    def __init__(self, dataset: _Dataset, masks: bool, may_be_polygons: bool) -> None:
        self.objects = ObjectsBuilder()
        self.corners = array("d")
        self.corner_starts = array("q", [0])
        self._dataset = dataset
        self._masks = masks
        self._may_be_polygons = may_be_polygons and not dataset.points
        self.polygon_lengths: set[int] = set()
        self._may_be_poses = not masks
        """Whether each polygon so far could also be a box and keypoints within it."""

    def read(self, paths: list[str]) -> tuple[Objects, dict[int, str]]:
        """The objects and the faults of the samples whose text files these are. "" stands for no file."""
        files, faults = read_files([*filter(None, paths)]), {}
        for sample, path in enumerate(paths):
            data, polygons = next(files) if path else b"", len(self.corner_starts)
            try:
                self._parse(path, data)
            except SourceError as error:
                faults[sample] = str(error)
                self.objects.discard_sample()
                del self.corner_starts[polygons:], self.corners[self.corner_starts[-1] :]
            self.objects.end_sample()
        if self._may_be_poses and len(self.polygon_lengths) == 1:
            raise SourceError(
                f"the lines of {next(filter(None, paths))} and the others may be polygons, or boxes with "
                "keypoints; give `masks: true`, or `kpt_shape` in the `dataset_file`"
            )
        objects = self.objects.build(fractional=True, points=self._dataset.points)
        return objects, faults | objects.faults(paths.__getitem__)

    def _parse(self, path: str, data: bytes) -> None:
        for number, line in enumerate(decode_text(data, path).splitlines(), start=1):
            try:
                if cells := _cells(line):
                    self._add(*map(float, cells))
            except ValueError as error:
                raise SourceError(f"{path}, line {number}: {error}; found {line[:80]!r}") from error

    def _add(self, label: float, *numbers: float) -> None:
        classes = len(self._dataset.classes)
        if not label.is_integer() or not 0 <= label < (classes or 2**31):
            raise ValueError(
                "the class should be a whole number from 0" + f" to {classes - 1}" * bool(classes)
            )
        expected = 4 + self._dataset.points * self._dataset.point_columns
        if len(numbers) == expected and (expected == 4 or not self._masks):
            x, y, width, height = numbers[:4]
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            self.objects.add(box, int(label), keypoints=self._keypoints(numbers[4:]))
            self._add_corners(corners_of(*box))
        elif self._may_be_polygons and len(numbers) >= 6 and len(numbers) % 2 == 0:
            xs, ys = numbers[::2], numbers[1::2]
            if len(numbers) % 3 == 1 and {*numbers[6::3]} <= {0, 1, _VISIBLE} and _VISIBLE in numbers[6::3]:
                raise ValueError("this is a box with keypoints; give their `kpt_shape` in the `dataset_file`")
            self.objects.add((min(xs), min(ys), max(xs), max(ys)), int(label))
            self._add_corners(numbers)
            self.polygon_lengths.add(len(numbers))
            self._may_be_poses = self._may_be_poses and _lie_in_box(numbers[4:], *numbers[:4])
        elif self._masks:
            raise ValueError("masks need a class and a polygon of three or more corners")
        else:
            # The numbers alone cannot tell a polygon from a box with keypoints.
            hint = " (polygons and keypoints need `dataset_file`)" * (len(numbers) > expected == 4)
            raise ValueError(f"expected a class and {expected} numbers, not {len(numbers)}{hint}")

    def _add_corners(self, numbers: Sequence[float]) -> None:
        if self._masks:
            self.corners.extend(numbers)
            self.corner_starts.append(len(self.corners))

    def _keypoints(self, numbers: Sequence[float]) -> Iterator[float]:
        step = self._dataset.point_columns
        for at in range(0, len(numbers), step):
            x, y, *stated = numbers[at : at + step]
            yield from (x, y, stated[0] if stated else _VISIBLE * (min(x, y) >= 0 and max(x, y) > 0))


def _lie_in_box(points: Sequence[float], x: float, y: float, width: float, height: float) -> bool:
    """Whether these x, y, x, y... are in a box that lies in the image. 0, 0 is an unlabelled keypoint."""
    places = ((u, v) for u, v in zip(points[::2], points[1::2], strict=True) if u or v)
    fits = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) < 0.51
    return (
        len(points) > 2
        and fits
        and all(abs(u - x) <= width / 2 and abs(v - y) <= height / 2 for u, v in places)
    )


class _Polygons(Outlines):
    def __init__(self, objects: Objects, name: Namer, parser: _Parser) -> None:
        super().__init__(objects, name, background_shift=1)
        self._corners = np.array(parser.corners).reshape(-1, 2)
        self._starts = np.array(parser.corner_starts) // 2

    def _parts(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        rows = self._objects.rows(sample)
        for row in range(rows.start, rows.stop):
            polygon = self._corners[self._starts[row] : self._starts[row + 1]] * size[::-1]
            yield polygon_runs([polygon.ravel().tolist()], size)


def _cells(line: str) -> list[str]:
    """Commas separate the numbers only where nothing else does; otherwise they are decimal commas."""
    line = line.partition("#")[0].replace('"', "").replace(", ", " ").strip(", \t")
    cells = line.replace(";", " ").replace("|", " ").split()
    return cells[0].split(",") if len(cells) == 1 else [cell.replace(",", ".") for cell in cells]


def _read_dataset(path: str) -> _Dataset:
    data = read_file(path)
    if len(data) > MAX_YAML_BYTES:
        raise SourceError(f"{path} has more than {MAX_YAML_BYTES:,} bytes")
    try:
        # BaseLoader keeps every value as text, so the classes `no` and `007` stay as written.
        return _dataset_of(yaml.load(decode_text(data, path), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, TypeError, ValueError) as error:
        raise SourceError(f"{path}: {error}") from error


def _dataset_of(document: Any) -> _Dataset:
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
    return _Dataset(tuple(names), points, int(shape[1]), flips)
