"""The source behind `readers.dota`: images that each have a text file with a line for each rotated box.

A line holds four corners in pixels, a class name, and perhaps a flag for a difficult object.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.annotations import Annotations, ObjectsBuilder
from rocal_py.sources.classes import align_with_training, class_names, starts_with_background
from rocal_py.sources.files import ListedSource
from rocal_py.sources.label_files import beside_images, cells_of, list_label_files
from rocal_py.sources.paired import FilesByStem
from rocal_py.sources.splits import ALL
from rocal_py.sources.storage import PathLike, decode_text, existing_folder, read_files
from rocal_py.sources.training_split import training_classes

CLASSES = (
    *("plane", "baseball-diamond", "bridge", "ground-track-field", "small-vehicle", "large-vehicle", "ship"),
    *("tennis-court", "basketball-court", "storage-tank", "soccer-ball-field", "roundabout", "harbor"),
    *("swimming-pool", "helicopter", "container-crane", "airport", "helipad"),
)
"""Those of DOTA 2.0, in its development kit's order. Version 1.0 has the first 15, and 1.5 the first 16."""
_VERSION_SIZES = 15, 16, 18
_HEADER = re.compile(r"\W*(imagesource|gsd|acquisition dates)\s*:", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?")


class _Line(NamedTuple):
    """One object."""

    number: int
    """That of the line in its file."""
    corners: list[float]
    name: str
    difficult: bool


class DotaSource(ListedSource):
    """A data set in DOTA's format. An image with no text file has no objects.

    Args:
        file_root: The folder of the images.
        label_root: The folder of the text files. By default `labelTxt` takes the place of the last `images`.
        classes: The name of each label. By default they are DOTA's, or else the files' names in order.
        subset: Chooses among folders of splits.
        strict: Whether an unusable text file is an error now. If not, its image is a bad sample.
    """

    def __init__(
        self,
        file_root: PathLike,
        label_root: PathLike | None,
        classes: Sequence[str] | None,
        subset: str | None,
        strict: bool,
    ) -> None:
        images = FilesByStem(existing_folder(file_root, "file_root"), "image", subset=subset)
        root = existing_folder(label_root or beside_images(images.root, "labelTxt"), "label_root")
        label_files = list_label_files(root, images, subset)
        paths = [label_files.path(stem) if stem in label_files.names else "" for stem in images.names]
        files = list(_parsed(paths))
        super().__init__(
            images.root, images.listing(images.names), class_names(classes) or _classes(root, files)
        )
        # The exact spelling comes last, so that it wins where two classes differ only in case.
        label_of = {
            spell(name): label for spell in (str.lower, str) for label, name in enumerate(self.classes)
        }
        builder = ObjectsBuilder()
        faults = {}
        for sample, lines in enumerate(files):
            if isinstance(lines, str):
                faults[sample], lines = lines, []
            for number, corners, name, difficult in lines:
                if (label := label_of.get(name, label_of.get(name.lower()))) is None:
                    advice = suggest(name, self.classes)
                    faults[sample] = f"{paths[sample]}, line {number}: '{name}' is not in `classes`{advice}"
                    break
                builder.add_rotated(corners, label, difficult)
            builder.end_sample()
        objects = builder.build(rotated=True)
        if len(objects.boxes) and np.abs(objects.boxes).max() <= 1.01:
            raise SourceError(
                f"the corners in {root} seem to be in fractions of the image, but DOTA's are pixels"
            )
        annotations = Annotations(
            np.arange(len(self)),
            objects,
            background_shift=int(not starts_with_background(self.classes)),
            box_format="xyxyxyxy",
            faults=objects.faults(paths.__getitem__) | faults,
        )
        self._set_annotations(annotations, strict)


def _classes(root: str, files: Sequence[list[_Line] | str]) -> tuple[str, ...]:
    """Returns DOTA's classes if the files have no others, and else theirs, numbered as in training."""

    def names_in(files: Sequence[list[_Line] | str]) -> list[str]:
        names = sorted({line.name for lines in files if not isinstance(lines, str) for line in lines})
        return sorted({name.lower(): name for name in names}.values())

    def read(folders: list[str]) -> list[str]:
        listed = FilesByStem(folders[0], "label file", patterns=["*.txt"], subset=ALL)
        return names_in(list(_parsed([*map(listed.path, listed.names)])))

    own = names_in(files)
    for size in _VERSION_SIZES:
        if {*map(str.lower, own)} <= {*CLASSES[:size]}:
            return CLASSES[:size]
    return align_with_training(own, training_classes(root, read, is_folder=True))


def _parsed(paths: Sequence[str]) -> Iterator[list[_Line] | str]:
    """Yields each file's objects, or a message that says why it is unusable. A path of "" has no objects."""
    files = read_files([*filter(None, paths)])
    for path in paths:
        data = next(files) if path else b""
        try:
            yield list(_lines(path, decode_text(data, path)))
        except SourceError as error:
            yield str(error)


def _lines(path: str, text: str) -> Iterator[_Line]:
    for number, line in enumerate(text.splitlines(), start=1):
        if not (cells := cells_of(line)) or _HEADER.match(line):
            continue
        corners, words = cells[:8], cells[8:]
        flag = words.pop() if len(words) > 1 and _NUMBER.fullmatch(words[-1]) else "0"
        try:
            if not words or (len(words) > 1 and _NUMBER.fullmatch(words[0])):
                raise ValueError("expected eight numbers, a class, and perhaps a flag for a difficult object")
            yield _Line(number, [*map(float, corners)], " ".join(words), float(flag) > 0)
        except ValueError as error:
            raise SourceError(f"{path}, line {number}: {error}; found {line[:80]!r}") from error
