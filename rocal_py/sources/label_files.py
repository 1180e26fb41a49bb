"""Finds the text file of objects that each image has in YOLO's and DOTA's formats, and splits its lines."""

import re

from rocal_py.errors import SourceError
from rocal_py.sources.paired import FilesByStem

_LAST_IMAGES_FOLDER = re.compile(r"(.*[/\\])images(?=[/\\]|$)", re.IGNORECASE)
_NOT_LABELS = ("classes", "labels", "notes", "train", "val", "test")
"""Text files that labelling tools leave among the labels."""


def beside_images(root: str, name: str) -> str:
    """Returns the path of a folder of images, with `name` in place of its last `images`."""
    return _LAST_IMAGES_FOLDER.sub(rf"\1{name}", root, count=1)


def list_label_files(root: str, images: FilesByStem, subset: str | None) -> FilesByStem:
    """Lists the text files. Raises `SourceError` if a file has no image, or if most images have no file."""
    label_files = FilesByStem(root, "label file", patterns=["*.txt"], subset=subset)
    images.require(
        label_files, (stem for stem in label_files.names if stem.rpartition("/")[2] not in _NOT_LABELS)
    )
    lacking = [stem for stem in images.names if stem not in label_files.names]
    if len(lacking) == len(images.names):
        raise SourceError(f"{root} holds no label files; give their folder as `label_root`")
    if 2 * len(lacking) > len(images.names):
        raise SourceError(
            f"{len(lacking):,} of {len(images.names):,} images, such as {images.path(lacking[0])}, have no "
            f"label file in {root}; if they have no objects, give each an empty one"
        )
    return label_files


def cells_of(line: str) -> list[str]:
    """Splits a line into its cells, and drops any `#` comment.

    Commas separate the numbers only where nothing else does; otherwise they are decimal commas.
    """
    line = line.partition("#")[0].replace('"', "").replace(", ", " ").strip(", \t")
    cells = line.replace(";", " ").replace("|", " ").split()
    return cells[0].split(",") if len(cells) == 1 else [cell.replace(",", ".") for cell in cells]
