"""YOLO's text files: for each image, a line for each object, in fractions of the picture."""

import re
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import yaml

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_KEYPOINTS, MAX_YAML_BYTES
from rocal_py.sources.annotations import Annotations, Namer, Objects, ObjectsBuilder, Size
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import class_names
from rocal_py.sources.outlines import Outlines, polygon_runs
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
    """An image with no text file has no objects. Labels are the files' own, from 0."""

    def __init__(
        self,
        file_root: PathLike,
        label_root: PathLike | None = None,
        dataset_file: PathLike | None = None,
        classes: Sequence[str] | None = None,
        masks: bool = False,
    ) -> None:
        images = Stems(locate_folder(file_root, "file_root"), "image")
        label_root = label_root or _LAST_IMAGES_FOLDER.sub(r"\1labels", images.root, count=1)
        texts = Stems(locate_folder(label_root, "label_root"), "label file", patterns=["*.txt"])
        images.require(texts, (stem for stem in texts.names if stem.rpartition("/")[2] not in _NOT_LABELS))
        labelled = [texts.path(stem) for stem in images.names if stem in texts.names]
        if not labelled:
            raise SourceError(f"{texts.root} holds no label files; give their folder as `label_root`")
        dataset = _read_dataset(locate(dataset_file)) if dataset_file else _Dataset()
        if classes is not None:
            dataset = dataset._replace(classes=class_names(classes))
        super().__init__(images.root, images.listing(images.names), dataset.classes)

        parser = _Parser(dataset, masks, may_be_polygons=masks or bool(dataset_file))
        files = read_files(labelled)
        for stem in images.names:
            if stem in texts.names:
                parser.parse(texts.path(stem), next(files))
            parser.objects.end_sample()
        objects = parser.objects.build(fractional=True, points=dataset.points)
        objects.check(lambda sample: texts.path(list(images.names)[sample]))
        drawn = _Polygons(objects, self.name, parser) if masks else None
        label_count = len(self.classes) or int(objects.labels.max(initial=0)) + 1
        flips = np.broadcast_to(dataset.flips, (label_count, dataset.points)) if dataset.flips else None
        self.annotations = Annotations(
            image_ids=np.arange(len(self)),
            objects=objects,
            background_shift=1,
            keypoint_flips=flips,
            semantic_mask=drawn.semantic if drawn else None,
            instance_masks=drawn.instances if drawn else None,
        )


class _Parser:
    def __init__(self, dataset: _Dataset, masks: bool, may_be_polygons: bool) -> None:
        self.objects = ObjectsBuilder()
        self.corners = array("d")
        self.corner_starts = array("q", [0])
        self._dataset = dataset
        self._masks = masks
        self._may_be_polygons = may_be_polygons and not dataset.points

    def parse(self, path: str, data: bytes) -> None:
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
        if len(numbers) == expected and not self._masks:
            x, y, width, height = numbers[:4]
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            self.objects.add(box, int(label), keypoints=self._keypoints(numbers[4:]))
        elif self._may_be_polygons and len(numbers) >= 6 and len(numbers) % 2 == 0:
            xs, ys = numbers[::2], numbers[1::2]
            self.objects.add((min(xs), min(ys), max(xs), max(ys)), int(label))
            if self._masks:
                self.corners.extend(numbers)
                self.corner_starts.append(len(self.corners))
        elif self._masks:
            raise ValueError("masks need a class and a polygon of three or more corners")
        else:
            # The numbers alone cannot tell a polygon from a box with keypoints.
            hint = " (polygons and keypoints need `dataset_file`)" * (len(numbers) > expected == 4)
            raise ValueError(f"expected a class and {expected} numbers, not {len(numbers)}{hint}")

    def _keypoints(self, numbers: Sequence[float]) -> Iterator[float]:
        step = self._dataset.point_columns
        for at in range(0, len(numbers), step):
            x, y, *stated = numbers[at : at + step]
            yield from (x, y, stated[0] if stated else _VISIBLE * (min(x, y) >= 0 and max(x, y) > 0))


class _Polygons(Outlines):
    first_class = 1

    def __init__(self, objects: Objects, name: Namer, parser: _Parser) -> None:
        super().__init__(objects, name)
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
