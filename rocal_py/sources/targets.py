"""Reads labels that are not one class number from a table's columns: several classes, or real numbers."""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.annotations import Integers, Namer, offsets_of
from rocal_py.sources.classes import MISSING_CELLS, align_with_training, read_labels

LabelType = Literal["multi_label", "regression"]
ALL_COLUMNS = "*"
"""The `label_column` that stands for all columns that have no other use."""

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_LARGEST = float(np.finfo(np.float32).max)


class LabelOptions(NamedTuple):
    """A reader's `label_column`, `label_type`, `label_separator` and `label_values`."""

    columns: tuple[str, ...] | None = None
    """With None the column is found automatically, and an empty tuple means that there are no labels."""
    type: LabelType | None = None
    separator: str | None = None
    values: Mapping[str, float] = {}

    @classmethod
    def of(
        cls,
        columns: str | Sequence[str] | None,
        type: LabelType | None,
        separator: str | None,
        values: Mapping[str, float] | None,
    ) -> "LabelOptions":
        """Returns the options for a reader's arguments. Any of them may imply `multi_label`."""
        given = (
            None if columns is None else (*filter(None, [columns] if isinstance(columns, str) else columns),)
        )
        if separator or values or len(given or ()) > 1 or given == (ALL_COLUMNS,):
            type = type or "multi_label"
        return cls(given, type if given != () else None, separator, values or {})


class LabelCells(NamedTuple):
    """The label columns of a table, as text. A cell that holds a list is written as Python writes that."""

    headings: Sequence[str]
    texts: Sequence[str]
    """The distinct texts."""
    codes: Integers
    """Each cell's index in `texts`, as (rows, columns)."""
    name: Namer
    """Describes a row for error messages."""

    def where(self, code: int) -> str:
        """Describes the first cell that has a text."""
        row, column = np.argwhere(self.codes == code)[0].tolist()
        return f"{self.name(row)}, column '{self.headings[column]}'"


class MultiHot:
    """A float32 table with 1 for each class that a sample has. Rows are made when they are indexed.

    Args:
        sets: The distinct sets of class numbers.
        codes: Each sample's index in `sets`.
        width: The number of classes.
    """

    ndim = 2
    dtype = np.dtype(np.float32)

    def __init__(self, sets: Sequence[Sequence[int]], codes: Integers, width: int) -> None:
        self._offsets = offsets_of([*map(len, sets)])
        self._members = np.array([member for members in sets for member in members], np.int64)
        self._codes = codes
        self.shape = len(codes), width

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, ids: Any) -> NDArray[np.float32]:
        codes = self._codes[ids]
        rows = np.zeros((np.size(codes), self.shape[1]), np.float32)
        for row, code in zip(rows, np.ravel(codes).tolist(), strict=True):
            row[self._members[self._offsets[code] : self._offsets[code + 1]]] = 1
        return rows.reshape(*np.shape(codes), self.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def tobytes(self) -> bytes:
        """Returns bytes that differ for any other labels."""
        return self._offsets.tobytes() + self._members.tobytes() + self._codes.tobytes()


class Targets(NamedTuple):
    """Each sample's float32 label, and the name of each of its entries if those are classes."""

    labels: Any
    """An array, or a `MultiHot`."""
    classes: tuple[str, ...] = ()

    def digest(self, samples: str) -> str:
        """Returns a hash of the labels, and of the digest of their samples."""
        return xxhash.xxh3_128_hexdigest(samples.encode() + self.labels.tobytes())


def read_targets(
    cells: LabelCells,
    options: LabelOptions,
    in_use: NDArray[np.bool_],
    classes: tuple[str, ...],
    training_classes: Callable[[], tuple[str, ...]] = tuple,
) -> Targets | None:
    """Returns the labels that some columns hold, or None if they are empty in all the rows in use.

    Args:
        cells: The columns.
        options: Says what they hold.
        in_use: Whether each row belongs to the chosen split.
        classes: The class names that the user gave, or an empty tuple.
        training_classes: Returns the classes of a training split beside this one, if there is one.

    Raises:
        SourceError: A cell is empty or holds something else than `options` says.
    """
    used = np.unique(cells.codes[in_use]).tolist()
    if all(cells.texts[code] in MISSING_CELLS for code in used):
        return None
    has_lists = any(text.startswith("[") for text in cells.texts)
    if not (options.separator or has_lists):
        return _from_columns(cells, options, used, classes)
    if len(cells.headings) > 1:
        raise SourceError(f"{cells.name(0)}: lists of labels must be in one `label_column`")
    lists = [_items(cells, code, options.separator) for code in range(len(cells.texts))]
    lengths = {len(lists[code]) for code in used}
    are_flags = len(lengths) == 1 and {item for code in used for item in lists[code]} <= {
        "0",
        "1",
        "0.0",
        "1.0",
    }
    if options.type == "regression" or (are_flags and max(lengths) > 1):
        return _from_vectors(cells, lists, options, used, classes)
    if has_lists and (empty := [code for code in used if cells.texts[code] in MISSING_CELLS]):
        raise SourceError(f"{cells.where(empty[0])} is empty; a sample of no class has the list []")
    return _from_names(cells, lists, used, classes, training_classes)


def has_decimal_commas(texts: Sequence[str]) -> bool:
    """Whether some number has a comma that cannot separate thousands, and none has a decimal point."""
    has_points = any("." in text and "," not in text for text in texts)
    return not has_points and any(
        _DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS.fullmatch(text) for text in texts
    )


def _from_columns(
    cells: LabelCells, options: LabelOptions, used: list[int], classes: tuple[str, ...]
) -> Targets:
    """Reads a number from each column."""
    table = np.full(len(cells.texts), np.nan, np.float32)
    table[used] = _numbers([cells.texts[code] for code in used], options, lambda k: cells.where(used[k]))
    labels = table[cells.codes]
    if options.type == "regression":
        return Targets(labels if len(cells.headings) > 1 else labels[:, 0])
    if not classes:
        return Targets(labels, tuple(cells.headings))
    columns = {heading.casefold(): column for column, heading in enumerate(cells.headings)}
    for name in classes:
        if name.casefold() not in columns:
            raise SourceError(
                f"`classes` has '{name}', which is no label column{suggest(name, cells.headings)}"
            )
    return Targets(labels[:, [columns[name.casefold()] for name in classes]], classes)


def _from_vectors(
    cells: LabelCells,
    lists: list[list[str]],
    options: LabelOptions,
    used: list[int],
    classes: tuple[str, ...],
) -> Targets:
    """Reads a list of numbers from each cell. All have one length."""
    width = len(classes or lists[used[0]])
    for code in used:
        if len(lists[code]) != width:
            raise SourceError(f"{cells.where(code)} has {len(lists[code])} numbers, not {width}")
    table = np.full((len(lists), width), np.nan, np.float32)
    items = [item for code in used for item in lists[code]]
    table[used] = np.reshape(_numbers(items, options, lambda k: cells.where(used[k // width])), (-1, width))
    return Targets(table[cells.codes[:, 0]], classes)


def _from_names(
    cells: LabelCells,
    lists: list[list[str]],
    used: list[int],
    classes: tuple[str, ...],
    training_classes: Callable[[], tuple[str, ...]],
) -> Targets:
    """Reads a list of classes from each cell."""
    # Without `classes`, the other splits' rows count too, so that all splits get the same numbering.
    others = [code for code, text in enumerate(cells.texts) if not classes and text not in MISSING_CELLS]
    code_of = {item: code for code in reversed([*used, *others]) for item in lists[code]}
    names = [*code_of]
    labels, found = read_labels(names, classes, lambda k: cells.where(code_of[names[k]]))
    if not found or labels.min(initial=0) < 0:
        raise SourceError(
            f"{cells.where(used[0])}: numbers from 0 do not tell how many classes there are; give `classes`, "
            "as in `range(28)`"
        )
    if not classes:
        found = align_with_training(found, training_classes())
        labels, _ = read_labels(names, found, str)
    label_of = dict(zip(names, labels.tolist(), strict=True))
    sets = [[label_of[item] for item in items if item in label_of] for items in lists]
    return Targets(MultiHot(sets, cells.codes[:, 0], len(found)), found)


def _items(cells: LabelCells, code: int, separator: str | None) -> list[str]:
    """Returns the items of a cell such as `cat|dog` or `['cat', 'dog']`."""
    text = cells.texts[code]
    if not text.startswith("["):
        return [*filter(None, map(str.strip, text.split(separator) if separator else [text]))]
    try:
        return [str(item + 0 if isinstance(item, bool) else item) for item in ast.literal_eval(text)]
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise SourceError(f"{cells.where(code)}: {text[:40]} is no list of names or numbers") from None


def _numbers(texts: Sequence[str], options: LabelOptions, where: Namer) -> list[float]:
    """Converts cells to numbers. Unless they are for regression, each must be a flag or a probability."""
    commas = has_decimal_commas(texts)
    keys = [_key(text.replace(",", ".") if commas else text) for text in texts]
    given = {_key(text): value for text, value in options.values.items()}
    is_flags = options.type != "regression"
    if is_flags and {*keys} <= {
        -1,
        1,
    }:  # as in CelebA. Beside 0 or empty cells, as in CheXpert, it is "unsure"
        given.setdefault(-1, 0)
    low, high = (0, 1) if is_flags else (-_LARGEST, _LARGEST)
    for position, key in enumerate(keys):
        if key not in given and (isinstance(key, str) or not low <= key <= high):
            text = texts[position]
            problem = f"holds '{text}', which is {'not from 0 to 1' if is_flags else 'no number'}"
            others = "; or give a `label_separator`, or `label_type: regression`" * (is_flags and key != "")
            raise SourceError(
                f"{where(position)} {problem if key != '' else 'is empty'}; say what that stands for, as in "
                f"`label_values: {{'{text}': 0}}`{others}"
            )
    return [given[key] if key in given else float(key) for key in keys]


def _key(text: str) -> float | str:
    """Returns the same for all spellings of a cell: its number, "" if it is missing, or else its text."""
    if text in MISSING_CELLS:
        return ""
    try:
        return number if math.isfinite(number := float(text.replace("−", "-"))) else text
    except ValueError:
        return _WORDS.get(text.casefold(), text.casefold())
