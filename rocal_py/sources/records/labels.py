"""Works out the labels of records, which may give their class as a number, a name or a folder."""

import json
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import Integers, Namer
from rocal_py.sources.classes import (
    MISSING_CELLS,
    NO_LABEL,
    check_class_folders,
    check_labels_have_names,
    read_labels,
    remap_labels,
)
from rocal_py.sources.records.index import ABSENT, Index, RecordFormat
from rocal_py.sources.splits import separate_splits
from rocal_py.sources.targets import LabelCells

_PLAUSIBLE_CLASS_COUNT = 20
"""A guessed label column may have this many distinct values, or half as many as there are records."""


class TextColumn:
    """A text column of several indexes, joined and dictionary-encoded.

    Attributes:
        texts: The distinct texts.
        codes: Each row's index in `texts`, or -1 for a row that has no text.
    """

    def __init__(self, indexes: Sequence[Index], column: str) -> None:
        code_of: dict[str, int] = {}
        parts = []
        for index in indexes:
            file_texts = json.loads(index["texts"].tobytes())
            codes = np.maximum(index[column], -1)
            table = np.full(len(file_texts) + 1, -1)
            for code in np.unique(codes[codes >= 0]).tolist():
                table[code] = code_of.setdefault(file_texts[code], len(code_of))
            parts.append(table[codes])
        self.texts = [*code_of]
        self.codes: Integers = np.concatenate(parts)

    def rename(self, texts: Sequence[str | None]) -> None:
        """Replaces each text with the corresponding new one. Equal texts merge, and None removes a text."""
        code_of: dict[str, int] = {}
        table = [-1 if text is None else code_of.setdefault(text, len(code_of)) for text in texts]
        self.texts = [*code_of]
        self.codes = np.array([*table, -1])[self.codes]

    def fill_with(self, numbers: Integers) -> None:
        """Gives each row that has no text its number as text, since some class names may be numbers."""
        rows = np.flatnonzero((self.codes < 0) & (numbers != ABSENT))
        distinct, codes = np.unique(numbers[rows], return_inverse=True)
        self.codes[rows] = len(self.texts) + codes
        self.rename([*self.texts, *map(str, distinct.tolist())])

    def labels(self, classes: tuple[str, ...], name: Namer) -> tuple[Integers, tuple[str, ...]]:
        """Returns each row's label, and the class names. `name` describes a row for error messages."""
        labels, classes = read_labels(
            self.texts, classes, lambda code: name(int((self.codes == code).argmax()))
        )
        return np.append(labels, NO_LABEL)[self.codes], classes


class RecordLabels:
    """The `labels` and `classes` of a set of record files.

    Args:
        indexes: Each file's index.
        format: The files' format.
        classes: The class names that the labels must follow, or an empty tuple.
        in_use: Whether each record belongs to the chosen split.
        name: Describes a record for error messages.

    Raises:
        SourceError: Only some records in use have a label, or the labels are ambiguous or unknown.
    """

    def __init__(
        self,
        indexes: Sequence[Index],
        format: RecordFormat,
        classes: tuple[str, ...],
        in_use: NDArray[np.bool_],
        name: Namer,
    ) -> None:
        self.labels: Integers | None = None
        """Each record's label, or None if no record in use has one."""
        self.classes = classes or tuple(indexes[0]["classes"].tolist())
        self.are_sorted_names = False
        """Whether the classes are just the sorted names that occur, so another split's may differ."""
        numbers = np.concatenate([index["labels"] for index in indexes])
        names = TextColumn(indexes, "names")
        given_classes = classes
        if format.reads_class_folders and not names.texts and (numbers == ABSENT).all():
            names = _class_folders(indexes, classes, name)
            classes = classes or tuple(sorted(names.texts))  # so that a folder called 10 is a name too
        names.rename(
            [None if text in MISSING_CELLS and text not in classes else text for text in names.texts]
        )
        has_label = (numbers != ABSENT) | (names.codes >= 0)
        if not has_label[in_use].any():
            return
        if format.default_label == ABSENT and (missing := in_use & ~has_label).any():
            raise SourceError(f"{name(int(missing.argmax()))} has no label, though other records do")
        has_numbers = (numbers != ABSENT)[has_label].all()
        if has_numbers and set(classes).isdisjoint(names.texts):
            numbers[~has_label] = max(format.default_label, NO_LABEL)
            self.labels = _labels_from_numbers(numbers, tuple(indexes[0]["classes"].tolist()), classes, name)
            return
        names.fill_with(numbers)
        guessed_column = str(indexes[0]["guessed"])
        looks_like_classes = 1 < len(names.texts) <= max(len(numbers) // 2, _PLAUSIBLE_CLASS_COUNT)
        if guessed_column and not classes and not looks_like_classes:
            raise SourceError(
                f"{name(0)}: '{guessed_column}' may hold no classes; give `label_column`, or '' for no labels"
            )
        self.labels, self.classes = names.labels(classes, name)
        self.are_sorted_names = bool(self.classes and not given_classes)


def label_cells(indexes: Sequence[Index], name: Namer) -> LabelCells:
    """Returns the label columns of some indexes. `name` describes a record for error messages."""
    headings = indexes[0]["label_headings"].tolist()
    cells = TextColumn(indexes, "label_cells")
    return LabelCells(headings, cells.texts, cells.codes.reshape(-1, len(headings)), name)


def _labels_from_numbers(
    numbers: Integers, stored_classes: tuple[str, ...], classes: tuple[str, ...], name: Namer
) -> Any:
    """Returns numeric labels, renumbered to match `classes` if the files name their classes too."""
    if stored_classes and classes:
        return remap_labels(numbers, stored_classes, classes, name(0))
    check_labels_have_names(numbers, classes, name)
    return numbers


def _class_folders(indexes: Sequence[Index], classes: tuple[str, ...], name: Namer) -> TextColumn:
    """Returns each record's class folder: the first folder in which the paths of its split differ.

    Where a split's paths do not differ, it is the first folder in the path that is a known class.
    """
    folders = TextColumn(indexes, "groups")
    paths = separate_splits(folders.texts, classes)
    depths = {}
    # Each split has a depth of its own, since `train/cat/images` may lie beside `val/images`.
    for split in {split for split, _ in paths}:
        split_paths = [path for its_split, path in paths if its_split == split]
        depths[split] = len(os.path.commonprefix(split_paths))  # noqa: RUF071 (these are lists of names)
    differing = ["".join(path[depths[split] :][:1]) for split, path in paths]
    known = {*classes, *filter(None, differing)}
    folders.rename(
        [
            folder or next((part for part in path if part in known), None)
            for folder, (_, path) in zip(differing, paths, strict=True)
        ]
    )
    if not classes:
        check_class_folders(folders.texts, name(0))
    one_folder_per_file = len(indexes) == len(folders.texts) > 1 and all(
        len({*index["groups"]}) == 1 for index in indexes
    )
    if not classes and one_folder_per_file and len({re.sub(r"\d+", "", text) for text in folders.texts}) == 1:
        raise SourceError(
            f"{name(0)}: each file has one folder, which may be a class or only the shard's number; "
            "list the folders in `classes`, or give `label_key: ''` for no labels"
        )
    return folders
