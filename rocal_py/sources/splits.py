"""Recognises a data set's own splits by their names, to keep them apart and to label them alike."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, StorageError, suggest

ALL = "all"
"""The `subset` that reads all splits as one."""
SPLIT_HEADING = re.compile(r"(data ?)?(split|subset|set|partition|usage|phase)", re.IGNORECASE)

_WORDS = "trainval|valminusminival|minitrain|minival|train|val|testdev|test|dev|eval|holdout|heldout"
_SPLIT = re.compile(
    rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:({_WORDS})(?:ing|idation|id|uation|set)?)"
    r"(?:(?<=[a-z])(?![a-z])|(?![A-Za-z]))"
)
_NEAREST_NAMES = 3
"""How many names from the end of a path may tell its split, as in `valid/images/labels.json`."""


def split_of(name: str) -> tuple[str, ...]:
    """The words in a name that tell a split, such as ("val",) for `coco_Validation2017`."""
    return tuple(word.lower() for word in _SPLIT.findall(name))


def rival_folders(names: Collection[str]) -> list[str]:
    """The names that differ from another only in their split, as `cars_train` does from `cars_test`.

    Classes such as `bullet_train` and `test_tube` do not.
    """
    alike: dict[str, list[str]] = {}
    for name in filter(_SPLIT.search, sorted(names)):
        alike.setdefault(re.sub(r"[\W\d_]+", "", _SPLIT.sub("", name).lower()), []).append(name)
    return [name for group in alike.values() if len({*map(split_of, group)}) > 1 for name in group]


def left_out(rivals: Sequence[str], subset: str | None, where: str, advice: str = "") -> set[str]:
    """Those of these names that are of another split than `subset`. With none, several are an error."""
    splits = {split_of(name): name for name in rivals}
    if subset == ALL or not splits or (not subset and len(splits) < 2):
        return set()
    if not subset:
        one, other, *_ = splits.values()
        raise SourceError(
            f"{where} holds several splits, such as '{one}' and '{other}'; {advice}name one as `subset`, "
            f"or give `subset: {ALL}` to mix them"
        )
    wanted = {subset} if subset in rivals else {name for name in rivals if split_of(name) == split_of(subset)}
    if not wanted:
        raise SourceError(f"{where} has no split '{subset}'{suggest(subset, splits.values())}")
    return {*rivals} - wanted


def in_subset(groups: Sequence[str], subset: str | None, where: str) -> NDArray[np.bool_]:
    """Which of these cells of a `split` column, or folders in an archive, belong to the chosen split."""
    names = {name for group in groups for name in group.split("/")}
    if subset and subset != ALL:
        wanted = {subset} & names or {name for name in names if split_of(name) == (split_of(subset) or None)}
        if not wanted:
            raise SourceError(f"{where} has no split '{subset}'{suggest(subset, filter(split_of, names))}")
        wanted = wanted & {*rival_folders(names)} or wanted
        return np.array([not wanted.isdisjoint(group.split("/")) for group in groups])
    left_out(rival_folders(names), subset, where)
    return np.ones(len(groups), bool)


def training_classes(path: str, read: Callable[[str], Sequence[str]]) -> tuple[str, ...]:
    """The classes of the training split beside a held-out one; none if the path names no such split.

    `read` gives the classes at a path, and raises `SourceError` if there is no data set.
    """
    for twin in _training_twins(path):
        try:
            if classes := read(twin):
                return tuple(classes)
        except StorageError:
            raise
        except SourceError:
            continue
    return ()


def _training_twins(path: str) -> Iterator[str]:
    """`data/val2017` gives `data/train2017`, and `Test/test.csv` also `Train/train.csv`."""
    tried = set()
    for count in range(1, _NEAREST_NAMES + 1):
        tail = "".join(re.findall(r"[^/\\]+[/\\]*", path)[-count:])
        if any("train" in word for word in split_of(tail)):
            return
        for word in ("train", "training", "trainval", "trainset") if split_of(tail) else ():
            twin = path.removesuffix(tail) + _renamed(tail, word)
            if twin not in tried:
                tried.add(twin)
                yield twin


def _renamed(text: str, word: str) -> str:
    def in_its_case(found: re.Match[str]) -> str:
        return word.upper() if found[0].isupper() else word.title() if found[0][0].isupper() else word

    return _SPLIT.sub(in_its_case, text)
