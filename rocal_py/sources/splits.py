"""Recognises a data set's splits, such as `train` and `val`, by their names, so that they are not mixed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest

ALL = "all"
"""The `subset` that reads all splits as one."""

_SPLIT_WORDS = "trainval|valminusminival|minitrain|minival|train|val|testdev|test|dev|eval|holdout|heldout"
SPLIT_WORD = re.compile(
    rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:({_SPLIT_WORDS})(?:ing|idation|id|uation)?(?:set|data|images)?)"
    r"(?:(?<=[a-z])(?![a-z])|(?![A-Za-z]))"
)
"""A split's word within a name, set off by non-letters or by camel case. The group captures its stem."""
_FILLER = re.compile(r"(?<![a-z])([0-9a-f]{8,}|v|of|data|(data)?set|split|im(age|g)s?)(?![a-z])|[\W\d_]")
"""What does not tell data sets apart: hashes, numbers, punctuation and words such as "images"."""
_FLAG_HEADING = re.compile(r"is[ _]?(train|val|test)(ing|id|idation)?", re.IGNORECASE)
_HEADINGS = (
    re.compile(r"(data[ _]?)?(split|partition)([ _]?(name|type))?", re.IGNORECASE),
    _FLAG_HEADING,
    re.compile(r"(data[ _]?)?(sub)?set|usage|phase|stage|fold|train[ _]?test", re.IGNORECASE),
)
"""The headings of a table's split column, the likeliest first. The last may also head other columns."""


def split_words(name: str) -> tuple[str, ...]:
    """Returns the words in a name that denote a split, such as ("val",) for `coco_Validation2017`."""
    return tuple(word.lower() for word in SPLIT_WORD.findall(name))


def name_without_split(name: str) -> str:
    """Returns a name without its split words, numbers and filler, such as "cars" for `cars_train_v2`."""
    return _FILLER.sub("", SPLIT_WORD.sub(" ", name).lower())


def sibling_splits(names: Iterable[str]) -> list[str]:
    """Returns the names that differ from another only in their split, as `cars_train` and `cars_test` do.

    Classes such as `bullet_train` and `test_tube` differ in more than that, and so are not returned.
    """
    groups = defaultdict(list)
    for name in filter(SPLIT_WORD.search, sorted(names)):
        groups[name_without_split(name)].append(name)
    return [name for group in groups.values() if len({*map(split_words, group)}) > 1 for name in group]


def matches_split(name: str, subset: str) -> bool:
    """Whether a name belongs to the split `subset`, which may also be an unusual word such as `extra`."""
    if words := split_words(subset):
        return {*split_words(name)} == {*words}
    return re.search(rf"(?<![^\W_]){re.escape(subset)}(?![^\W\d_])", name, re.IGNORECASE) is not None


def names_in_subset(subset: str, names: Collection[str]) -> set[str]:
    """Returns the names that `subset` selects.

    An exact match wins, and then the names that have sibling splits. So among `train2017`, `val2017` and
    `train_extra`, `train` selects only `train2017`.
    """
    if subset in names:
        return {subset}
    found = {name for name in names if matches_split(name, subset)}
    return found.intersection(sibling_splits(names)) or found


def several_splits_error(where: str, names: Iterable[str], advice: str = "") -> SourceError:
    """Returns the error for a path that holds several splits. `advice` goes before the standard fixes."""
    first, *others = names
    other = next((name for name in others if split_words(name) != split_words(first)), others[0])
    return SourceError(
        f"{where} holds several splits, such as '{first}' and '{other}'; {advice}name one as `subset`, "
        f"or give `subset: {ALL}` to mix them"
    )


def no_such_split_error(where: str, subset: str, names: Iterable[str]) -> SourceError:
    """Returns the error for a `subset` that is not among the splits in `names`."""
    return SourceError(f"{where} has no split '{subset}'{suggest(subset, {*names})}")


def folders_in_subset(
    folders: Sequence[str], subset: str | None, where: str, classes: Collection[str] = ()
) -> NDArray[np.bool_]:
    """Returns whether each folder belongs to the chosen split.

    Args:
        folders: Relative paths with forward slashes, such as `train/cat`.
        subset: The split's name, `ALL`, or None.
        where: The path that the folders are under.
        classes: Class names, which are never taken for sibling splits.

    Raises:
        SourceError: There are several splits and no `subset`, or `subset` names none of them.
    """
    paths = [tuple(folder.split("/")) for folder in folders]
    children = _children_by_parent(paths) if subset != ALL else {}
    splits = {
        parent: found for parent, names in children.items() if (found := sibling_splits(names - {*classes}))
    }
    if splits and not subset:
        parent = min(splits, key=len)
        raise several_splits_error("/".join([where, *parent]), splits[parent])
    if not subset or subset == ALL or (not splits and _is_split_path(where, subset)):
        return np.ones(len(paths), bool)
    wanted = {parent: names_in_subset(subset, names) for parent, names in children.items()}

    def is_chosen(path: tuple[str, ...]) -> bool:
        """Decides at the first level of the path that has sibling splits, or else has the chosen split."""
        for depth, name in enumerate(path):
            parent = path[:depth]
            if parent in splits or (wanted[parent] and not splits):
                return name in wanted[parent]
        return False

    if not (chosen := np.array([*map(is_chosen, paths)], bool)).any():
        raise no_such_split_error(
            where, subset, (name for path in paths for name in path if split_words(name))
        )
    return chosen


def separate_splits(folders: Sequence[str], classes: Collection[str]) -> list[tuple[str, list[str]]]:
    """Returns each folder's split and the rest of its path, such as ("train", ["cat"]) for `train/cat`.

    The split is the first name in the path that has sibling splits, or "" if none has. No name in
    `classes` counts as a split.
    """
    paths = [tuple(filter(None, folder.split("/"))) for folder in folders]
    splits = {
        parent: sibling_splits(names - {*classes}) for parent, names in _children_by_parent(paths).items()
    }

    def separate(path: tuple[str, ...]) -> tuple[str, list[str]]:
        for depth, name in enumerate(path):
            if name in splits[path[:depth]]:
                return name, [*path[:depth], *path[depth + 1 :]]
        return "", [*path]

    return [separate(path) for path in paths]


def find_split_heading(headings: Collection[str]) -> str | None:
    """Returns the heading that is likeliest to be a table's split column, or None if none could be."""
    return next(
        (heading for pattern in _HEADINGS for heading in headings if pattern.fullmatch(heading)), None
    )


def split_from_cell(heading: str, cell: object) -> str:
    """Returns the name of the split that a cell of the split column gives, or "" if it gives none.

    A column such as `is_train` holds flags. A number names a split only under a heading such as `split`
    or `partition`, and not under one such as `fold`.
    """
    text = "" if cell is None else str(cell)
    if flag := _FLAG_HEADING.fullmatch(heading):
        flagged_split = flag[1].lower()
        if text.lower() in ("true", "1", "yes"):
            return flagged_split
        return "val" if flagged_split == "train" else "train"
    return "" if text.isdecimal() and not _HEADINGS[0].fullmatch(heading) else text


def cells_in_subset(cells: Sequence[str], subset: str | None, where: str) -> NDArray[np.bool_]:
    """Returns whether each value of a table's split column belongs to the chosen split.

    Args:
        cells: The column's distinct values, from `split_from_cell`.
        subset: The split's name, `ALL`, or None.
        where: The table's path.

    Raises:
        SourceError: There are several splits and no `subset`, or `subset` names none of them.
    """
    names = [*filter(None, cells)]
    if not subset and len(names) > 1 and (any(map(split_words, names)) or "".join(names).isdecimal()):
        raise several_splits_error(where, names)
    wanted = names_in_subset(subset, names) if subset and subset != ALL else {*cells}
    if subset and not wanted and (any(map(split_words, names)) or not _is_split_path(where, subset)):
        raise no_such_split_error(where, subset, names)
    return np.isin(cells, [*(wanted or cells)])


def _children_by_parent(paths: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], set[str]]:
    """Maps each folder along these paths to the names directly inside it."""
    children = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            children[path[:depth]].add(name)
    return children


def _is_split_path(path: str, subset: str) -> bool:
    """Whether one of a path's last two names is the split's own, as in `valid/images`."""
    return any(matches_split(name, subset) for name in re.findall(r"[^/\\]+", path)[-2:])
