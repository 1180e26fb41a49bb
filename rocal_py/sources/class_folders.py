"""Lists a folder of class folders as torchvision's ImageFolder does, or a flat folder."""

import json
import logging
import os
import posixpath
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, repeat

import numpy as np

from rocal_py.errors import SourceError, suggest, without_secrets
from rocal_py.sources.classes import check_class_folders, relabelled
from rocal_py.sources.listing import IMAGE_SUFFIXES, Listing, NameFilter, name_filter
from rocal_py.sources.splits import (
    ALL,
    folders_in_subset,
    named_by,
    no_such_split,
    rivals_among,
    several_splits,
    split_of,
)
from rocal_py.sources.storage import entries, is_file, is_url, join, read_file, reading

CLASSES_FILE = ".classes.json"
"""`export` writes it beside its class folders, whose names alone cannot say every class and its label."""

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
_UNDECODABLE_SUFFIXES = (".heic", ".heif", ".jxl")
_FEW = 10

Ancestors = frozenset[tuple[int, int]]
Found = tuple[str, list[str]]
"""A folder, and the names of the samples in it."""


def split_folder(root: str, subset: str | None, classes: Sequence[str]) -> str:
    """The folder of the chosen split, if `root` holds one for each; else `root`."""
    folders, files = entries(root)
    folders = [name for name in folders if not _is_hidden(name) and name not in classes]
    if subset == ALL or CLASSES_FILE in files:
        return root
    rivals = rivals_among(folders)
    if not subset:
        if rivals:
            raise several_splits(root, rivals, "give the folder of one, ")
        if len(folders) == 1 and split_of(folders[0]) and classes_in(inner := join(root, folders[0]))[1:]:
            raise SourceError(f"{root} would have the one class '{folders[0]}'; give {inner}, or `classes`")
        return root
    chosen = sorted(named_by(subset, folders)) if rivals or len(folders) == 1 else []
    if len(chosen) > 1:
        raise SourceError(f"{root}: `subset` could be any of {', '.join(chosen)}; give one of those")
    if rivals and not chosen:
        raise no_such_split(root, subset, rivals)
    return split_folder(join(root, chosen[0]), subset, classes) if chosen else root  # some nest it twice


def classes_in(
    root: str, patterns: Sequence[str] | None = None, known: Collection[str] = ()
) -> tuple[str, ...]:
    """The classes of a folder of class folders. Those that are not `known` must be seen to hold a sample."""
    folders, files = entries(root)
    if CLASSES_FILE in files:
        return _stated_labels(root, ())[1]
    walker, names = _Walker(root, patterns), (name for name in folders if not _is_hidden(name))
    with reading(root):
        return tuple(name for name in names if name in known or any(walker.walk(name, frozenset())))


def list_folder(
    root: str,
    classes: tuple[str, ...],
    patterns: Sequence[str] | None,
    subset: str | None,
    training: Sequence[str],
) -> tuple[Listing, tuple[str, ...]]:
    """The samples under `root`, and the name of each label. A class of `training` may have no images."""
    stated = _stated_labels(root, classes) if is_file(join(root, CLASSES_FILE)) else None
    walker = _Walker(root, patterns)
    folders, loose, ancestors = walker.scan("", frozenset())
    names = classes or tuple(folders)
    label_of, names = stated or ({name: label for label, name in enumerate(names)}, names)
    found = [pair for folder in folders for pair in sorted(walker.walk(folder, ancestors))]
    listing, empty = Listing(), {*folders} - {*training}
    for parent, files in _in_subset(found, subset, root, [*label_of] if stated else classes):
        folder = parent.partition("/")[0]
        if folder not in label_of:
            raise SourceError(f"{root}: the folder '{folder}' is not in `classes`{suggest(folder, label_of)}")
        listing.extend([f"{parent}/{file}" for file in files], repeat(label_of[folder], len(files)))
        empty.discard(folder)
    walker.report_undecodable(len(listing) + len(loose))

    if loose and listing:
        raise SourceError(
            f"{root}: {len(loose)} image(s), such as '{loose[0]}', lie beside the class folders and so have "
            "no label; move them into a class folder or out of this one, or give a `file_list`"
        )
    if loose and classes:
        raise SourceError(f"{root}: `classes` was given, but the images are not in class folders")
    if loose:
        return Listing.unlabelled(loose), ()
    if not listing:
        raise SourceError(f"{root} holds no images (looked for {', '.join(patterns or IMAGE_SUFFIXES)})")
    if empty and not classes:
        raise SourceError(
            f"{root}: the folder '{min(empty)}' holds no images, and whether it is a class changes the "
            "labels after it; remove it, or name the classes in `classes`"
        )
    if not classes and not stated:
        check_class_folders(folders, root)
    if len(folders) == 1 < len(training) and folders[0] not in training:  # as in `test/images`
        listing.labelled, names = False, ()
    return listing, names


def _in_subset(found: list[Found], subset: str | None, root: str, classes: Sequence[str]) -> Iterator[Found]:
    """The folders of the chosen split, with forward slashes."""
    found = [(parent.replace(os.sep, "/"), files) for parent, files in found]
    return compress(found, folders_in_subset([parent for parent, _ in found] or [""], subset, root, classes))


def _stated_labels(root: str, classes: tuple[str, ...]) -> tuple[dict[str, int], tuple[str, ...]]:
    """The label of each class folder, and the classes, from `CLASSES_FILE`."""
    path = join(root, CLASSES_FILE)
    try:
        stated = json.loads(read_file(path))
        label_of = {name: int(label) for name, label in stated["folders"].items()}
        names = tuple(stated["classes"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SourceError(f"{path} is damaged: {error!r}") from error
    if classes and names:
        labels = relabelled(np.array([*label_of.values()]), names, classes, root)
        label_of = dict(zip(label_of, labels.tolist(), strict=True))
    return label_of, classes or names


def list_tree(root: str, patterns: Sequence[str] | None = None, subset: str | None = None) -> list[str]:
    """The images, or the files that match, at any depth: sorted, relative, and with forward slashes."""
    walker = _Walker(root, patterns)
    with reading(root):
        found = list(walker.walk("", frozenset()))
    walker.report_undecodable(sum(len(files) for _, files in found))
    chosen = _in_subset(found, subset, root, ())
    return sorted(posixpath.join(parent, file) for parent, files in chosen for file in files)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


class _Walker:
    """Follows links, and raises where `os.walk` would pass over a folder that it cannot read."""

    def __init__(self, root: str, patterns: Sequence[str] | None) -> None:
        self._root = root
        self._wanted: NameFilter = name_filter(patterns) if patterns else _is_image
        self._is_filtered = bool(patterns)
        self._undecodable: list[str] = []

    def walk(self, top: str, ancestors: Ancestors) -> Iterator[Found]:
        """Each folder from `top` down that holds samples, with their names."""
        pending = [(top, ancestors)]
        while pending:
            folder, ancestors = pending.pop()
            folders, files, ancestors = self.scan(folder, ancestors)
            pending += [(os.path.join(folder, name), ancestors) for name in folders]
            if files:
                yield folder, files

    def scan(self, folder: str, ancestors: Ancestors) -> tuple[list[str], list[str], Ancestors]:
        """The sorted folders and samples in one folder, and the ancestors of those folders."""
        if is_url(self._root):
            return *self._scan_remote(join(self._root, folder.replace(os.sep, "/"))), ancestors
        path = os.path.join(self._root, folder)
        status = os.stat(path)
        identity = (status.st_dev, status.st_ino)
        if identity in ancestors and status.st_ino:  # some file systems number nothing
            raise SourceError(f"{path} leads back to a folder that contains it; remove the link")
        folders, files = [], []
        with os.scandir(path) as found:
            for entry in found:
                name = entry.name
                if _is_hidden(name):
                    continue
                if entry.is_dir():
                    folders.append(name)
                elif self._wanted(name):
                    files.append(name)
                elif name.lower().endswith(_UNDECODABLE_SUFFIXES):
                    self._undecodable.append(entry.path)
                elif entry.is_symlink() and not _is_image(name) and not os.path.exists(entry):
                    raise SourceError(f"{entry.path} is a broken link, perhaps to a folder of images")
        return sorted(folders), sorted(files), ancestors | {identity}

    def _scan_remote(self, url: str) -> tuple[list[str], list[str]]:
        folders, files = ([name for name in names if not _is_hidden(name)] for names in entries(url))
        unwanted = (name for name in files if not self._wanted(name))
        self._undecodable += [
            join(url, name) for name in unwanted if name.lower().endswith(_UNDECODABLE_SUFFIXES)
        ]
        return folders, list(filter(self._wanted, files))

    def report_undecodable(self, kept: int) -> None:
        """Leaving out more than a few would change the data set, unless the user has chosen its files."""
        if not (count := len(self._undecodable)):
            return
        example = without_secrets(min(self._undecodable))
        what = f"{count:,} image(s) in a format that it cannot decode, such as {example}"
        if not self._is_filtered and count > min(max(_FEW, kept // 20), kept):
            raise SourceError(
                f"rocal_py found {what}; convert them, or choose the others with `file_filters`"
            )
        logging.getLogger("rocal_py").warning("rocal_py: left out %s", what)
