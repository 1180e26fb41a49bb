"""Turns what records say of their classes, as numbers, names or folders, into labels."""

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
    check_named,
    read_labels,
    relabelled,
)
from rocal_py.sources.records.index import ABSENT, Index, RecordFormat
from rocal_py.sources.splits import without_splits

_FEW_CLASSES = 20


class Texts:
    """A column of codes from several indexes, as `codes` into one list of `texts`; -1 where there is none."""

    def __init__(self, indexes: Sequence[Index], column: str) -> None:
        places: dict[str, int] = {}
        parts = []
        for index in indexes:
            own, codes = json.loads(index["texts"].tobytes()), np.maximum(index[column], -1)
            table = np.full(len(own) + 1, -1)
            for code in np.unique(codes[codes >= 0]).tolist():
                table[code] = places.setdefault(own[code], len(places))
            parts.append(table[codes])
        self.texts = [*places]
        self.codes: Integers = np.concatenate(parts)

    def rename(self, texts: Sequence[str | None]) -> None:
        """Puts these in place of the texts, one for one. None means no text."""
        places: dict[str, int] = {}
        table = [-1 if text is None else places.setdefault(text, len(places)) for text in texts]
        self.texts, self.codes = [*places], np.array([*table, -1])[self.codes]

    def fill_with(self, numbers: Integers) -> None:
        """A column of names may have some that are numbers."""
        rows = np.flatnonzero((self.codes < 0) & (numbers != ABSENT))
        distinct, codes = np.unique(numbers[rows], return_inverse=True)
        self.codes[rows] = len(self.texts) + codes
        self.rename([*self.texts, *map(str, distinct.tolist())])

    def labels(self, classes: tuple[str, ...], name: Namer) -> tuple[Integers, tuple[str, ...]]:
        """Each row's label, and the classes. `name` describes a row."""
        labels, classes = read_labels(
            self.texts, classes, lambda code: name(int((self.codes == code).argmax()))
        )
        return np.append(labels, NO_LABEL)[self.codes], classes


class RecordLabels:
    """The `labels` and `classes` of a set of record files. `labels` is None if no record in use has one."""

    def __init__(
        self,
        indexes: Sequence[Index],
        format: RecordFormat,
        classes: tuple[str, ...],
        in_use: NDArray[np.bool_],
        name: Namer,
    ) -> None:
        self.labels: Integers | None = None
        self.classes = classes or tuple(indexes[0]["classes"].tolist())
        self.are_sorted_names = False
        """Whether the labels only count the names that happen to occur."""
        numbers, names = np.concatenate([index["labels"] for index in indexes]), Texts(indexes, "names")
        given = classes
        if format.reads_class_folders and not names.texts and (numbers == ABSENT).all():
            names = _class_folders(indexes, classes, name)
            classes = classes or tuple(sorted(names.texts))  # even a number is a folder's name
        names.rename(
            [None if text in MISSING_CELLS and text not in classes else text for text in names.texts]
        )
        present = (numbers != ABSENT) | (names.codes >= 0)
        if not present[in_use].any():
            return
        if format.default_label == ABSENT and (missing := in_use & ~present).any():
            raise SourceError(f"{name(int(missing.argmax()))} has no label, though other records do")
        has_numbers = (numbers != ABSENT)[present].all()
        if has_numbers and set(classes).isdisjoint(names.texts):
            numbers[~present] = max(format.default_label, NO_LABEL)
            self.labels = _from_numbers(numbers, tuple(indexes[0]["classes"].tolist()), classes, name)
            return
        names.fill_with(numbers)
        guessed = str(indexes[0]["guessed"])
        if guessed and not classes and not 1 < len(names.texts) <= max(len(numbers) // 2, _FEW_CLASSES):
            raise SourceError(
                f"{name(0)}: '{guessed}' may hold no classes; give `label_column`, or '' for no labels"
            )
        self.labels, self.classes = names.labels(classes, name)
        self.are_sorted_names = bool(self.classes and not given)


def _from_numbers(numbers: Integers, own: tuple[str, ...], classes: tuple[str, ...], name: Namer) -> Any:
    if own and classes:
        return relabelled(numbers, own, classes, name(0))
    check_named(numbers, classes, name)
    return numbers


def _class_folders(indexes: Sequence[Index], classes: tuple[str, ...], name: Namer) -> Texts:
    """The first folder in which the records' paths differ, as in a folder of class folders."""
    folders = Texts(indexes, "groups")
    paths = without_splits(folders.texts, classes)
    depths = {}
    for split in {split for split, _ in paths}:  # by split, since `train/cat/images` may have `val/images`
        own = [path for its_split, path in paths if its_split == split]
        depths[split] = len(os.path.commonprefix(own))  # noqa: RUF071 (these are lists of names)
    differing = ["".join(path[depths[split] :][:1]) for split, path in paths]
    known = {*classes, *filter(None, differing)}
    folders.rename(
        [
            own or next((part for part in path if part in known), None)
            for own, (_, path) in zip(differing, paths, strict=True)
        ]
    )
    if not classes:
        check_class_folders(folders.texts, name(0))
    one_a_file = len(indexes) == len(folders.texts) > 1 and all(len({*one["groups"]}) == 1 for one in indexes)
    if not classes and one_a_file and len({re.sub(r"\d+", "", text) for text in folders.texts}) == 1:
        raise SourceError(
            f"{name(0)}: each file has one folder, which may be a class or only the shard's number; "
            "list the folders in `classes`, or give `label_key: ''` for no labels"
        )
    return folders
