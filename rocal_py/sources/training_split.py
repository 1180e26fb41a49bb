"""Finds the training split beside a held-out one, so that the two can be labelled alike."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from rocal_py.errors import SourceError, StorageError
from rocal_py.sources.splits import SPLIT_WORD, family_of, split_of
from rocal_py.sources.storage import entries, is_file, is_url

_NEAREST_NAMES = 3
"""How many names from the end of a path may tell its split, as in `valid/images/labels.json`."""
_TRAINING = ("train", "trainval", "minitrain")


def training_classes(
    path: str, read: Callable[[list[str]], Sequence[str]], is_folder: bool = False
) -> tuple[str, ...]:
    """The classes of the training split beside a held-out one; none if the path names no such split.

    `read` gives the classes from that split's paths, the likeliest first. Only record files need several.
    """
    path = path if is_url(path) else os.path.normpath(path)
    names = re.findall(r"[^/\\]*[/\\]+|[^/\\]+", path)
    for start in range(len(names) - 1, max(len(names) - 1 - _NEAREST_NAMES, 0), -1):
        words = split_of(names[start])
        if any("train" in word for word in words):
            break
        if words and (twins := [*_twins("".join(names[:start]), names[start:], is_folder)]):
            try:
                return tuple(read(twins))
            except SourceError as error:
                advice = f"{path} is numbered as that training split is, unless `classes` is given"
                raise type(error)(f"{error}. {advice}") from error
    return ()


def _twins(folder: str, names: list[str], ends_in_folder: bool) -> Iterator[str]:
    """`val2017` gives `train2017`, `Test/test.csv` `Train/train.csv`, and `test/0.tar` `train/*.tar`."""
    name, is_folder = names[0].rstrip("/\\"), len(names) > 1 or ends_in_folder
    there = _entries(folder, name, is_folder)
    alike = [other for other in there if family_of(other) == family_of(name)]
    if split_of(name):
        groups = ([other for other in alike if {*split_of(other)} == {word}] for word in _TRAINING)
        alike = next(filter(None, groups), [])
    elif is_folder:
        alike = [name] if name in there else []
    alike.sort(key=lambda other: re.findall(r"\d+", other) != re.findall(r"\d+", name))
    if len(names) == 1:
        yield from (folder + other for other in alike)
    elif alike:
        yield from _twins(f"{folder}{alike[0]}/", names[1:], ends_in_folder)


def _entries(folder: str, name: str, are_folders: bool) -> list[str]:
    """A folder's folders or files. A web server lists none, so there it is a guess from one of them."""
    guess = SPLIT_WORD.sub("train", name)
    try:
        if not folder.startswith(("http://", "https://")):
            return entries(folder)[not are_folders]
        return [guess] if are_folders or is_file(folder + guess) else []
    except StorageError:
        raise
    except SourceError:
        return []
