"""Class names, and the labels that stand for them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest

NO_LABEL = -1
"""The label of a sample that has none. No loss takes it by accident."""

WHOLE_NUMBER = r"([+-]?[0-9]{1,18})(?:\.00?)?"  # a spreadsheet's "1.000" may be a thousand
LABEL_CELL = re.compile(WHOLE_NUMBER)
LABEL_HEADING = re.compile(r"(label|class|target|category)([ _]?(id|idx|index))?", re.IGNORECASE)
_MISSING = "NA", "N/A", "#N/A", "#NA", "<NA>", "NaN", "NULL"
MISSING_CELLS = {"", "?", "None", "\\N", *_MISSING, *map(str.lower, _MISSING), *map(str.upper, _MISSING)}
"""How pandas, R, spreadsheets and databases write a cell with no value."""

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_KIND_OF_FILE = re.compile(r"(jpeg)?images|imgs|masks|labels|annotations|gt", re.IGNORECASE)
_BACKGROUND = re.compile(r"[\W_]*(background|bg|unlabell?ed|n/a|)[\W_]*", re.IGNORECASE)


def class_names(classes: Sequence[str] | None, may_repeat: bool = False) -> tuple[str, ...]:
    """A reader's `classes`, checked; empty if none are given. An empty name marks a label that is unused."""
    if isinstance(classes, str | set | dict):
        raise SourceError("`classes` should be a list of names, in the order of their labels")
    names = tuple(map(str, classes or ()))  # YAML reads a folder called 10 as a number
    repeated = [name for name, count in Counter(names).items() if count > 1 and name]
    if repeated and not may_repeat:
        raise SourceError(f"`classes` names '{repeated[0]}' more than once")
    return names


def check_class_folders(names: Sequence[str], where: str) -> None:
    """Refuses folders such as `images` and `masks`, which would be read as two classes."""
    if len(names) > 1 and all(map(_KIND_OF_FILE.fullmatch, names)):
        raise SourceError(
            f"{where}: the folders {', '.join(names)} seem to be no classes; give the folder of the images, "
            "or use `readers.paired`. If they are classes, list them in `classes`"
        )


def starts_with_background(classes: Sequence[str]) -> bool:
    return bool(classes and _BACKGROUND.fullmatch(classes[0]))


def like_training(own: Sequence[str], training: Sequence[str]) -> tuple[str, ...]:
    """The classes of a held-out split: those of the training split, and then any that only it has.

    Splits that share no class, as in face recognition, are numbered apart.
    """
    known, spellings = set(training), {name.casefold(): name for name in training}
    if [*map(str.casefold, own)] == [*map(str.casefold, training)]:
        return tuple(own)
    for name in (name for name in own if name not in known and name.casefold() in spellings):
        raise SourceError(
            f"the class '{name}' looks like the training split's '{spellings[name.casefold()]}'; "
            "spell them alike, or give `classes`"
        )
    if known.isdisjoint(own):
        return tuple(own)
    return (*training, *(name for name in own if name not in known))


def labels_of(names: Iterable[str], classes: Sequence[str], where: str) -> NDArray[np.int64]:
    """The label that each name has in `classes`."""
    label_of = {name: label for label, name in enumerate(classes)}
    try:
        return np.array([label_of[name] for name in names], np.int64)
    except KeyError as error:
        raise SourceError(
            f"{where}: the class {error} is not in `classes`{suggest(error.args[0], classes)}"
        ) from None


def relabelled(
    labels: NDArray[np.int64], own: Sequence[str], classes: Sequence[str], where: str
) -> NDArray[np.int64]:
    """Labels that count in `own`, as they count in `classes`. A class with no sample need not be there."""
    used = np.unique(labels[labels >= 0])
    check_named(used, own, lambda _: where)
    table = np.full(len(own) + 1, NO_LABEL)
    table[used] = labels_of((own[label] for label in used), classes, where)
    return table[np.maximum(labels, NO_LABEL)]


def check_named(labels: NDArray[np.int64], classes: Sequence[str], where: Callable[[int], str]) -> None:
    """Refuses a label that has no name, if there are names. `where` describes a row of `labels`."""
    if classes and len(beyond := np.flatnonzero(labels >= len(classes))):
        row = int(beyond[0])
        raise SourceError(f"{where(row)} has label {labels[row]}, but `classes` names only {len(classes)}")


def read_labels(
    texts: Sequence[str], classes: tuple[str, ...], where: Callable[[int], str]
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """The label of each of the distinct texts of a column, and the classes.

    Whole numbers are labels themselves, unless `classes` has them as names. Names are numbered as in
    `classes`, or else in their order as text. `where` says where a text first occurs, by its position.
    """

    def refusal(text: str, problem: str) -> SourceError:
        return SourceError(f"{where(texts.index(text))}: the label '{text}' {problem}")

    named = set(classes)
    for text in (text for text in texts if text in MISSING_CELLS and text not in named):
        raise refusal(text, "marks a missing value; label the sample, remove it, or list that in `classes`")
    numbers = [int(number[1]) for text in texts if (number := LABEL_CELL.fullmatch(text))]
    if len(numbers) == len(texts) and named.isdisjoint(texts):
        labels = np.array(numbers, np.int64)
        check_named(labels, classes, where)
        return labels, classes
    if not classes:
        if any(map(_NUMBER.fullmatch, texts)):
            odd = next(text for text in texts if not LABEL_CELL.fullmatch(text))
            raise refusal(odd, "is no whole number; if these labels are names, list them in `classes`")
        spellings: dict[str, str] = {}
        for text in texts:  # a slip of the keyboard would add a class, and shift the labels after it
            plain = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".\0").split())
            if (first := spellings.setdefault(plain, text)) != text:
                raise refusal(text, f"looks like '{first}'; spell them alike, or list both in `classes`")
        classes = tuple(sorted(texts))
    for text in (text for text in texts if named and text not in named):
        raise refusal(text, f"is not in `classes`{suggest(text, classes)}")
    return labels_of(texts, classes, ""), classes
