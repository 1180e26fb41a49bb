"""Finds the training split beside a validation or test split, so that both number their classes alike."""

import os
import re
from collections.abc import Callable, Iterator, Sequence

from rocal_py.errors import SourceError, StorageError
from rocal_py.sources.splits import SPLIT_WORD, name_without_split, split_words
from rocal_py.sources.storage import entries, is_file, is_url

_SEARCH_DEPTH = 3
"""How many names from the end of a path are searched for its split, as in `valid/images/labels.json`."""
_TRAINING_WORDS = ("train", "trainval", "minitrain")


def training_classes(
    path: str, read: Callable[[list[str]], Sequence[str]], is_folder: bool = False
) -> tuple[str, ...]:
    """Returns the classes of the training split beside a held-out split.

    Args:
        path: The held-out split's file or folder.
        read: Returns the classes, given the training split's paths with the likeliest first. Only record
            files need more than the first path.
        is_folder: Whether `path` is a folder.

    Returns:
        The class names. Empty if `path` names no held-out split, or no training split lies beside it.
    """
    path = path if is_url(path) else os.path.normpath(path)
    names = re.findall(r"[^/\\]*[/\\]+|[^/\\]+", path)
    for start in range(len(names) - 1, max(len(names) - 1 - _SEARCH_DEPTH, 0), -1):
        words = split_words(names[start])
        if any("train" in word for word in words):
            break
        if words and (
            training_paths := [*_find_training_paths("".join(names[:start]), names[start:], is_folder)]
        ):
            try:
                return tuple(read(training_paths))
            except SourceError as error:
                advice = f"{path} is numbered as that training split is, unless `classes` is given"
                raise type(error)(f"{error}. {advice}") from error
    return ()


def _find_training_paths(folder: str, names: list[str], ends_in_folder: bool) -> Iterator[str]:
    """Yields the training split's counterparts of a held-out path, the likeliest first.

    `val2017` gives `train2017`, `Test/test.csv` gives `Train/train.csv`, and `test/0.tar` gives
    `train/*.tar`.

    Args:
        folder: The start of the path, which ends with a separator.
        names: The remaining parts of the held-out path.
        ends_in_folder: Whether the last part is a folder.
    """
    name = names[0].rstrip("/\\")
    is_folder = len(names) > 1 or ends_in_folder
    candidates = _list_candidates(folder, name, is_folder)
    similar = [other for other in candidates if name_without_split(other) == name_without_split(name)]
    if split_words(name):
        groups = ([other for other in similar if {*split_words(other)} == {word}] for word in _TRAINING_WORDS)
        similar = next(filter(None, groups), [])
    elif is_folder:
        similar = [name] if name in candidates else []
    # Names with the same numbers go first, so that `val2017` prefers `train2017` to `train2014`.
    similar.sort(key=lambda other: re.findall(r"\d+", other) != re.findall(r"\d+", name))
    if len(names) == 1:
        yield from (folder + other for other in similar)
    elif similar:
        yield from _find_training_paths(f"{folder}{similar[0]}/", names[1:], ends_in_folder)


def _list_candidates(folder: str, name: str, are_folders: bool) -> list[str]:
    """Returns the subfolders or the files of a folder; none if the folder is missing or forbidden.

    A web server cannot list a folder, so there the one candidate is `name` with "train" for its split.
    """
    guess = SPLIT_WORD.sub("train", name)
    try:
        if not folder.startswith(("http://", "https://")):
            folders, files = entries(folder)
            return folders if are_folders else files
        return [guess] if are_folders or is_file(folder + guess) else []
    except StorageError:
        raise
    except SourceError:
        return []
