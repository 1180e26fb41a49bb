"""Checks class names, and converts between those names and integer labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest

NO_LABEL = -1
"""The label of a sample that has none. It is negative so that no loss function accepts it by accident."""

WHOLE_NUMBER = r"([+-]?[0-9]{1,18})(?:\.00?)?"
"""Matches "1", "1.0" and "1.00", but not "1.000", which in a spreadsheet may mean a thousand."""
LABEL_CELL = re.compile(WHOLE_NUMBER)
LABEL_HEADING = re.compile(r"(label|class|target|category)([ _]?(id|idx|index))?", re.IGNORECASE)
NON_LABEL_HEADING = re.compile(
    r"(?<![a-z])(caption|(con|alt)?text|transcript(ion)?|sentence|duration|"
    r"prompt|description|title|question|answer|truth|ur[li]|(file|image)?path|"
    r"file(name)?|hash|sha|md5|status|message|exif|licen[sc]e|author|source|date|time(stamp)?|lang(uage)?|"
    r"u*id|key)s?(?![a-z])|^((image|img)_?)?(name|width|height)$",
    re.IGNORECASE,
)
"""Matches the names of columns that do not hold labels."""
_MISSING = "NA", "N/A", "#N/A", "#NA", "<NA>", "NaN", "NULL"
MISSING_CELLS = {"", "?", "None", "\\N", *_MISSING, *map(str.lower, _MISSING), *map(str.upper, _MISSING)}
"""How pandas, R, spreadsheets and databases write a cell with no value."""

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_NON_CLASS_FOLDER = re.compile(r"(jpeg)?images|imgs|masks|labels|annotations|gt", re.IGNORECASE)
_BACKGROUND = re.compile(r"[\W_]*(background|bg|unlabell?ed|n/a|)[\W_]*", re.IGNORECASE)


def class_names(classes: Sequence[str] | None, may_repeat: bool = False) -> tuple[str, ...]:
    """Checks a reader's `classes` argument and returns it as a tuple, which is empty if none was given.

    An empty name marks an unused label. Any other name may occur only once, unless `may_repeat` is set.
    """
    if isinstance(classes, str | set | dict):
        raise SourceError("`classes` should be a list of names, in the order of their labels")
    names = tuple(map(str, classes or ()))  # YAML reads a folder called 10 as a number
    repeated = [name for name, count in Counter(names).items() if count > 1 and name]
    if repeated and not may_repeat:
        raise SourceError(f"`classes` names '{repeated[0]}' more than once")
    return names


def check_class_folders(names: Sequence[str], where: str) -> None:
    """Raises `SourceError` for folders such as `images` and `masks`, which are unlikely to be classes."""
    if len(names) > 1 and all(map(_NON_CLASS_FOLDER.fullmatch, names)):
        raise SourceError(
            f"{where}: the folders {', '.join(names)} seem to be no classes; give the folder of the images, "
            "or use `readers.paired`. If they are classes, list them in `classes`"
        )


def starts_with_background(classes: Sequence[str]) -> bool:
    """Whether the first class has a name for the background, such as "background", "bg" or ""."""
    return bool(classes and _BACKGROUND.fullmatch(classes[0]))


def align_with_training(own: Sequence[str], training: Sequence[str]) -> tuple[str, ...]:
    """Returns the classes of a held-out split: the training split's, followed by any that only it has.

    The split keeps its `own` classes if it shares none with training, as in face recognition, or if the
    two lists are the same apart from letter case.

    Raises:
        SourceError: The lists differ, and a class matches a training class only if case is ignored.
    """
    known = set(training)
    spellings = {name.casefold(): name for name in training}
    if [*map(str.casefold, own)] == [*map(str.casefold, training)]:
        return tuple(own)
    for name in own:
        if name not in known and name.casefold() in spellings:
            raise SourceError(
                f"the class '{name}' looks like the training split's '{spellings[name.casefold()]}'; "
                "spell them alike, or give `classes`"
            )
    if known.isdisjoint(own):
        return tuple(own)
    return (*training, *(name for name in own if name not in known))


def labels_of(names: Iterable[str], classes: Sequence[str], where: str) -> NDArray[np.int64]:
    """Returns the index of each name in `classes`. The error for an unknown name starts with `where`."""
    label_of = {name: label for label, name in enumerate(classes)}
    try:
        return np.array([label_of[name] for name in names], np.int64)
    except KeyError as error:
        raise SourceError(
            f"{where}: the class {error} is not in `classes`{suggest(error.args[0], classes)}"
        ) from None


def remap_labels(
    labels: NDArray[np.int64], own: Sequence[str], classes: Sequence[str], where: str
) -> NDArray[np.int64]:
    """Converts labels that index the names in `own` to labels that index the same names in `classes`.

    A class with no sample need not be in `classes`. Negative labels become `NO_LABEL`.
    """
    used = np.unique(labels[labels >= 0])
    check_labels_have_names(used, own, lambda _: where)
    table = np.full(len(own) + 1, NO_LABEL)  # the extra entry maps -1 to itself
    table[used] = labels_of((own[label] for label in used), classes, where)
    return table[np.maximum(labels, NO_LABEL)]


def check_labels_have_names(
    labels: NDArray[np.int64], classes: Sequence[str], where: Callable[[int], str]
) -> None:
    """Raises `SourceError` if a label is past the end of `classes`, unless `classes` is empty.

    `where` describes a row of `labels` for the message.
    """
    if classes and len(unnamed := np.flatnonzero(labels >= len(classes))):
        row = int(unnamed[0])
        raise SourceError(f"{where(row)} has label {labels[row]}, but `classes` names only {len(classes)}")


def read_labels(
    texts: Sequence[str], classes: tuple[str, ...], where: Callable[[int], str]
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Converts the texts of a label column to integer labels.

    Whole numbers are the labels themselves, unless `classes` has them as names. Names are numbered as in
    `classes`, or else in their order as text.

    Args:
        texts: The column's distinct values.
        classes: The class names that the user gave, or an empty tuple.
        where: Says where a text first occurs, given its index in `texts`. Used in messages.

    Returns:
        The label of each text, and the class names.

    Raises:
        SourceError: A text marks a missing value or is not in `classes`. Without `classes`, also if
            numbers are fractional or mixed with names, or if two names look like spellings of one.
    """

    def label_error(text: str, problem: str) -> SourceError:
        return SourceError(f"{where(texts.index(text))}: the label '{text}' {problem}")

    given_classes = set(classes)
    for text in texts:
        if text in MISSING_CELLS and text not in given_classes:
            raise label_error(
                text, "marks a missing value; label the sample, remove it, or list that in `classes`"
            )
    numbers = [int(number[1]) for text in texts if (number := LABEL_CELL.fullmatch(text))]
    if len(numbers) == len(texts) and given_classes.isdisjoint(texts):
        labels = np.array(numbers, np.int64)
        check_labels_have_names(labels, classes, where)
        return labels, classes
    if not classes:
        if any(map(_NUMBER.fullmatch, texts)):
            non_integer = next(text for text in texts if not LABEL_CELL.fullmatch(text))
            raise label_error(
                non_integer, "is no whole number; if these labels are names, list them in `classes`"
            )
        spellings: dict[str, str] = {}
        for text in texts:  # a typo would add a class, and shift the labels after it
            normalized = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".\0").split())
            if (first := spellings.setdefault(normalized, text)) != text:
                raise label_error(text, f"looks like '{first}'; spell them alike, or list both in `classes`")
        classes = tuple(sorted(texts))
    for text in texts:
        if given_classes and text not in given_classes:
            raise label_error(text, f"is not in `classes`{suggest(text, classes)}")
    return labels_of(texts, classes, ""), classes
