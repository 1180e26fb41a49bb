"""Lists the images in a folder of class folders, as torchvision's `ImageFolder` does, or in a flat folder."""

import json
import logging
import os
import posixpath
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, repeat

import numpy as np

from rocal_py.errors import SourceError, suggest, without_secrets
from rocal_py.sources.classes import check_class_folders, remap_labels
from rocal_py.sources.listing import IMAGE_SUFFIXES, IMAGES, Listing, Medium, NameFilter, name_filter
from rocal_py.sources.splits import (
    ALL,
    folders_in_subset,
    names_in_subset,
    no_such_split_error,
    several_splits_error,
    sibling_splits,
    split_words,
)
from rocal_py.sources.storage import entries, is_file, is_url, join, read_file, wrap_read_errors

CLASSES_FILE = ".classes.json"
"""The file in which `export` stores the classes and labels, which its folders' names cannot always give."""

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
_UNDECODABLE_SUFFIXES = (".heic", ".heif", ".jxl")
_TOLERATED_UNDECODABLE = 10
"""How many undecodable images a small data set may have before they are an error."""

Ancestors = frozenset[tuple[int, int]]
"""The (device, inode) of each folder above the current one, to detect a loop of links."""
FolderFiles = tuple[str, list[str]]
"""A folder, and the names of the samples in it."""


def find_split_folder(root: str, subset: str | None, classes: Sequence[str]) -> str:
    """Returns the folder of the split that `subset` names, or `root` itself if it has no split folders.

    `subset: all` gives `root` too. A folder that is named in `classes` is never taken for a split.

    Raises:
        SourceError: `root` has split folders, and `subset` does not choose exactly one of them.
    """
    folders, files = entries(root)
    folders = [name for name in folders if not _is_hidden(name) and name not in classes]
    if subset == ALL or CLASSES_FILE in files:
        return root
    splits = sibling_splits(folders)
    if not subset:
        if splits:
            raise several_splits_error(root, splits, "give the folder of one, ")
        if len(folders) == 1 and split_words(name := folders[0]):
            inner = join(root, name)
            if len(find_classes(inner)) > 1:
                raise SourceError(f"{root} would have the one class '{name}'; give {inner}, or `classes`")
        return root
    chosen = sorted(names_in_subset(subset, folders)) if splits or len(folders) == 1 else []
    if len(chosen) > 1:
        raise SourceError(f"{root}: `subset` could be any of {', '.join(chosen)}; give one of those")
    if splits and not chosen:
        raise no_such_split_error(root, subset, splits)
    # Some data sets nest the split twice, as in `train/train`.
    return find_split_folder(join(root, chosen[0]), subset, classes) if chosen else root


def find_classes(
    root: str, patterns: Sequence[str] | None = None, known: Collection[str] = ()
) -> tuple[str, ...]:
    """Returns the class names of a folder of class folders, without listing all of its samples.

    Args:
        root: The folder that holds the class folders.
        patterns: Glob patterns for the samples' file names. By default every image is a sample.
        known: Folders that count as classes unchecked. Any other counts only if it holds a sample.
    """
    folders, files = entries(root)
    if CLASSES_FILE in files:
        return _read_classes_file(root, ())[1]
    walker = _Walker(root, patterns)
    names = (name for name in folders if not _is_hidden(name))
    with wrap_read_errors(root):
        return tuple(name for name in names if name in known or any(walker.walk(name, frozenset())))


def list_folder(
    root: str,
    classes: tuple[str, ...],
    patterns: Sequence[str] | None,
    subset: str | None,
    training: Sequence[str],
    medium: Medium = IMAGES,
) -> tuple[Listing, tuple[str, ...]]:
    """Lists and labels the samples in a folder of class folders. A flat folder's samples get no labels.

    Args:
        root: The folder.
        classes: The class names in label order. If empty, `CLASSES_FILE` or the sorted folders give them.
        patterns: Glob patterns for the samples' file names. By default every image is a sample.
        subset: The split to keep, if there are split folders further down.
        training: The classes of the training split beside this one. Their folders may be empty here.
        medium: What messages call the samples.

    Returns:
        The samples, and the name of each label.

    Raises:
        SourceError: There are no samples, or the layout leaves their labels in doubt.
    """
    stored = _read_classes_file(root, classes) if is_file(join(root, CLASSES_FILE)) else None
    walker = _Walker(root, patterns)
    folders, top_files, ancestors = walker.scan("", frozenset())
    names = classes or tuple(folders)
    label_of, names = stored or ({name: label for label, name in enumerate(names)}, names)
    found = [pair for folder in folders for pair in sorted(walker.walk(folder, ancestors))]
    listing = Listing()
    empty_folders = {*folders} - {*training}
    for parent, files in _select_subset(found, subset, root, [*label_of] if stored else classes):
        folder = parent.partition("/")[0]
        if folder not in label_of:
            raise SourceError(f"{root}: the folder '{folder}' is not in `classes`{suggest(folder, label_of)}")
        listing.extend([f"{parent}/{file}" for file in files], repeat(label_of[folder], len(files)))
        empty_folders.discard(folder)
    walker.report_undecodable(len(listing) + len(top_files))

    noun = medium.noun
    if top_files and listing:
        raise SourceError(
            f"{root}: {len(top_files)} {noun}(s), such as '{top_files[0]}', lie beside the class folders and "
            "so have no label; move them into a class folder or out of this one, or give a `file_list`"
        )
    if top_files and classes:
        raise SourceError(f"{root}: `classes` was given, but the {noun}s are not in class folders")
    if top_files:
        return Listing.unlabelled(top_files), ()
    if not listing:
        raise SourceError(f"{root} holds no {noun}s (looked for {', '.join(patterns or IMAGE_SUFFIXES)})")
    if empty_folders and not classes:
        raise SourceError(
            f"{root}: the folder '{min(empty_folders)}' holds no {noun}s, and whether it is a class changes "
            "the labels after it; remove it, or name the classes in `classes`"
        )
    if not classes and not stored:
        check_class_folders(folders, root)
    # A held-out split's only folder is not a class if the training split lacks it, as in `test/images`.
    if len(folders) == 1 and len(training) > 1 and folders[0] not in training:
        listing.labelled = False
        names = ()
    return listing, names


def _select_subset(
    found: list[FolderFiles], subset: str | None, root: str, classes: Sequence[str]
) -> Iterator[FolderFiles]:
    """Returns the folders that belong to the chosen split, with forward slashes in their paths."""
    found = [(parent.replace(os.sep, "/"), files) for parent, files in found]
    return compress(found, folders_in_subset([parent for parent, _ in found] or [""], subset, root, classes))


def _read_classes_file(root: str, classes: tuple[str, ...]) -> tuple[dict[str, int], tuple[str, ...]]:
    """Returns each class folder's label, and the class names, from the `CLASSES_FILE` in `root`.

    If `classes` is given and the file names its classes, the labels are renumbered to match `classes`.
    """
    path = join(root, CLASSES_FILE)
    try:
        stored = json.loads(read_file(path))
        label_of = {name: int(label) for name, label in stored["folders"].items()}
        names = tuple(stored["classes"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SourceError(f"{path} is damaged: {error!r}") from error
    if classes and names:
        labels = remap_labels(np.array([*label_of.values()]), names, classes, root)
        label_of = dict(zip(label_of, labels.tolist(), strict=True))
    return label_of, classes or names


def list_tree(root: str, patterns: Sequence[str] | None = None, subset: str | None = None) -> list[str]:
    """Returns the images, or the files that match `patterns`, at any depth below `root`.

    The paths are sorted, are relative to `root` and have forward slashes.
    """
    walker = _Walker(root, patterns)
    with wrap_read_errors(root):
        found = list(walker.walk("", frozenset()))
    walker.report_undecodable(sum(len(files) for _, files in found))
    chosen = _select_subset(found, subset, root, ())
    return sorted(posixpath.join(parent, file) for parent, files in chosen for file in files)


def holds(root: str, medium: Medium) -> bool:
    """Whether there is a file of this kind at any depth below `root`."""
    with wrap_read_errors(root):
        return any(_Walker(root, medium.patterns).walk("", frozenset()))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


class _Walker:
    """A walker that finds the samples below a local or remote folder, and skips hidden names.

    Unlike `os.walk`, it follows links and raises on a folder that it cannot read.
    """

    def __init__(self, root: str, patterns: Sequence[str] | None) -> None:
        self._root = root
        self._is_sample: NameFilter = name_filter(patterns) if patterns else _is_image
        self._has_patterns = bool(patterns)
        self._undecodable: list[str] = []

    def walk(self, top: str, ancestors: Ancestors) -> Iterator[FolderFiles]:
        """Yields each folder from `top` down that holds samples, with the samples' names."""
        pending = [(top, ancestors)]
        while pending:
            folder, ancestors = pending.pop()
            folders, files, ancestors = self.scan(folder, ancestors)
            pending += [(os.path.join(folder, name), ancestors) for name in folders]
            if files:
                yield folder, files

    def scan(self, folder: str, ancestors: Ancestors) -> tuple[list[str], list[str], Ancestors]:
        """Lists one folder, whose path is relative to the root.

        Returns:
            The sorted subfolders, the sorted samples, and the subfolders' ancestors.

        Raises:
            SourceError: A link forms a loop, or is broken and may have led to a folder.
        """
        if is_url(self._root):
            return *self._scan_remote(join(self._root, folder.replace(os.sep, "/"))), ancestors
        path = os.path.join(self._root, folder)
        status = os.stat(path)
        identity = (status.st_dev, status.st_ino)
        if identity in ancestors and status.st_ino:  # some file systems have no inode numbers
            raise SourceError(f"{path} leads back to a folder that contains it; remove the link")
        folders, files = [], []
        with os.scandir(path) as found:
            for entry in found:
                name = entry.name
                if _is_hidden(name):
                    continue
                if entry.is_dir():
                    folders.append(name)
                elif self._is_sample(name):
                    files.append(name)
                elif name.lower().endswith(_UNDECODABLE_SUFFIXES):
                    self._undecodable.append(entry.path)
                elif entry.is_symlink() and not _is_image(name) and not os.path.exists(entry):
                    raise SourceError(f"{entry.path} is a broken link, perhaps to a folder of images")
        return sorted(folders), sorted(files), ancestors | {identity}

    def _scan_remote(self, url: str) -> tuple[list[str], list[str]]:
        """Returns the sorted subfolders and samples of a remote folder."""
        folders, files = ([name for name in names if not _is_hidden(name)] for names in entries(url))
        unwanted = (name for name in files if not self._is_sample(name))
        self._undecodable += [
            join(url, name) for name in unwanted if name.lower().endswith(_UNDECODABLE_SUFFIXES)
        ]
        return folders, list(filter(self._is_sample, files))

    def report_undecodable(self, kept: int) -> None:
        """Warns about the HEIC and JPEG XL files that were left out, given how many samples were `kept`.

        Raises:
            SourceError: So many were left out that the data set would change, and the user did not choose
                the files with patterns.
        """
        if not (count := len(self._undecodable)):
            return
        example = without_secrets(min(self._undecodable))
        what = f"{count:,} image(s) in a format that it cannot decode, such as {example}"
        if not self._has_patterns and count > min(max(_TOLERATED_UNDECODABLE, kept // 20), kept):
            raise SourceError(
                f"rocal_py found {what}; convert them, or choose the others with `file_filters`"
            )
        logging.getLogger("rocal_py").warning("rocal_py: left out %s", what)
