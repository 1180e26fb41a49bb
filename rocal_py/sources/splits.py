"""Recognises a data set's own splits by their names, to keep them apart."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest

ALL = "all"
"""The `subset` that reads all splits as one."""

_WORDS = "trainval|valminusminival|minitrain|minival|train|val|testdev|test|dev|eval|holdout|heldout"
SPLIT_WORD = re.compile(
    rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:({_WORDS})(?:ing|idation|id|uation)?(?:set|data|images)?)"
    r"(?:(?<=[a-z])(?![a-z])|(?![A-Za-z]))"
)
_FILLER = re.compile(r"(?<![a-z])([0-9a-f]{8,}|v|of|data|(data)?set|split|im(age|g)s?)(?![a-z])|[\W\d_]")
_HEADINGS = (
    re.compile(r"(data[ _]?)?(split|partition)([ _]?(name|type))?", re.IGNORECASE),
    _FLAG := re.compile(r"is[ _]?(train|val|test)(ing|id|idation)?", re.IGNORECASE),
    re.compile(r"(data[ _]?)?(sub)?set|usage|phase|stage|fold|train[ _]?test", re.IGNORECASE),
)
"""Of a table's column of splits, the likeliest first. The last may also head other things."""


def split_of(name: str) -> tuple[str, ...]:
    """The words in a name that tell a split, such as ("val",) for `coco_Validation2017`."""
    return tuple(word.lower() for word in SPLIT_WORD.findall(name))


def family_of(name: str) -> str:
    """What a name says beside its split and its numbers, such as "cars" for `cars_train_v2`."""
    return _FILLER.sub("", SPLIT_WORD.sub(" ", name).lower())


def rivals_among(names: Iterable[str]) -> list[str]:
    """The names that differ from another only in their split, as `cars_train` does from `cars_test`.

    Classes such as `bullet_train` and `test_tube` do not.
    """
    alike = defaultdict(list)
    for name in filter(SPLIT_WORD.search, sorted(names)):
        alike[family_of(name)].append(name)
    return [name for group in alike.values() if len({*map(split_of, group)}) > 1 for name in group]


def tells(name: str, subset: str) -> bool:
    """Whether a name is of this split, which may also be one such as `extra`."""
    if words := split_of(subset):
        return {*split_of(name)} == {*words}
    return re.search(rf"(?<![^\W_]){re.escape(subset)}(?![^\W\d_])", name, re.IGNORECASE) is not None


def named_by(subset: str, names: Collection[str]) -> set[str]:
    """Those of these names that `subset` means. With `train2017` there, `train` is not `train_extra`."""
    if subset in names:
        return {subset}
    found = {name for name in names if tells(name, subset)}
    return found.intersection(rivals_among(names)) or found


def several_splits(where: str, names: Iterable[str], advice: str = "") -> SourceError:
    one, *others = names
    other = next((name for name in others if split_of(name) != split_of(one)), others[0])
    return SourceError(
        f"{where} holds several splits, such as '{one}' and '{other}'; {advice}name one as `subset`, "
        f"or give `subset: {ALL}` to mix them"
    )


def no_such_split(where: str, subset: str, names: Iterable[str]) -> SourceError:
    return SourceError(f"{where} has no split '{subset}'{suggest(subset, {*names})}")


def folders_in_subset(
    folders: Sequence[str], subset: str | None, where: str, classes: Collection[str] = ()
) -> NDArray[np.bool_]:
    """Which of these folders, such as `train/cat`, are of the chosen split. With none, several are an error.

    `where` is the path that they are under. No name in `classes` is a split beside others.
    """
    paths = [tuple(folder.split("/")) for folder in folders]
    children = _children(paths) if subset != ALL else {}
    rivals = {
        parent: found for parent, names in children.items() if (found := rivals_among(names - {*classes}))
    }
    if rivals and not subset:
        parent = min(rivals, key=len)
        raise several_splits("/".join([where, *parent]), rivals[parent])
    if not subset or subset == ALL or (not rivals and _is_named(where, subset)):
        return np.ones(len(paths), bool)
    wanted = {parent: named_by(subset, names) for parent, names in children.items()}

    def is_chosen(path: tuple[str, ...]) -> bool:
        """The first folder on its way that has splits, or has this one, decides."""
        for depth, name in enumerate(path):
            parent = path[:depth]
            if parent in rivals or (wanted[parent] and not rivals):
                return name in wanted[parent]
        return False

    if not (chosen := np.array([*map(is_chosen, paths)], bool)).any():
        raise no_such_split(where, subset, (name for path in paths for name in path if split_of(name)))
    return chosen


def without_splits(folders: Sequence[str], classes: Collection[str]) -> list[tuple[str, list[str]]]:
    """For each folder, the name on its way that tells its split, if any does, and the other names."""
    paths = [tuple(filter(None, folder.split("/"))) for folder in folders]
    rivals = {parent: rivals_among(names - {*classes}) for parent, names in _children(paths).items()}
    depths = (
        next((k for k, name in enumerate(path) if name in rivals[path[:k]]), len(path)) for path in paths
    )
    return [
        ("".join(path[k : k + 1]), [*path[:k], *path[k + 1 :]]) for path, k in zip(paths, depths, strict=True)
    ]


def split_heading(headings: Collection[str]) -> str | None:
    """The one that stands above a table's splits, if any may."""
    return next((heading for form in _HEADINGS for heading in headings if form.fullmatch(heading)), None)


def split_cell(heading: str, cell: object) -> str:
    """The name of the split that a cell of that column tells."""
    text = "" if cell is None else str(cell)
    if flag := _FLAG.fullmatch(heading):
        own = flag[1].lower()
        return own if text.lower() in ("true", "1", "yes") else "val" if own == "train" else "train"
    return "" if text.isdecimal() and not _HEADINGS[0].fullmatch(heading) else text


def cells_in_subset(cells: Sequence[str], subset: str | None, where: str) -> NDArray[np.bool_]:
    """Which of these distinct `split_cell`s are of the chosen split. With none, several are an error."""
    names = [*filter(None, cells)]
    if not subset and len(names) > 1 and (any(map(split_of, names)) or "".join(names).isdecimal()):
        raise several_splits(where, names)
    wanted = named_by(subset, names) if subset and subset != ALL else {*cells}
    if subset and not wanted and (any(map(split_of, names)) or not _is_named(where, subset)):
        raise no_such_split(where, subset, names)
    return np.isin(cells, [*(wanted or cells)])


def _children(paths: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], set[str]]:
    children = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            children[path[:depth]].add(name)
    return children


def _is_named(path: str, subset: str) -> bool:
    """Whether a path is that of the split itself, as `valid/images` is."""
    return any(tells(name, subset) for name in re.findall(r"[^/\\]+", path)[-2:])
