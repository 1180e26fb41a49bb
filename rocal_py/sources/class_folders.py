"""Lists a folder of class folders as torchvision's ImageFolder does, or a flat folder."""

import logging
import os
from collections.abc import Iterator, Sequence
from itertools import repeat

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.listing import IMAGE_SUFFIXES, Listing, NameFilter, name_filter
from rocal_py.sources.storage import entries, is_url, join, reading

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}
_UNDECODABLE_SUFFIXES = (".heic", ".heif", ".jxl")

Ancestors = frozenset[tuple[int, int]]


def list_folder(
    root: str, classes: Sequence[str] | None, patterns: Sequence[str] | None
) -> tuple[Listing, tuple[str, ...]]:
    """The samples under `root`, and the name of each label."""
    walker = _Walker(root, patterns)
    folders, loose, ancestors = walker.scan("", frozenset())
    label_of = {name: label for label, name in enumerate(folders if classes is None else classes)}
    listing = Listing()
    empty = []
    for folder in sorted(folders):
        before = len(listing)
        for parent, files in sorted(walker.walk(folder, ancestors)):
            if folder not in label_of:
                raise SourceError(
                    f"{root}: the folder '{folder}' is not in `classes`{suggest(folder, label_of)}"
                )
            prefix = parent.replace(os.sep, "/") + "/"
            listing.extend([prefix + file for file in files], repeat(label_of[folder], len(files)))
        if len(listing) == before:
            empty.append(folder)
    walker.report_undecodable()

    if loose and listing:
        raise SourceError(
            f"{root}: {len(loose)} image(s), such as '{loose[0]}', lie beside the class folders and so have "
            "no label; move them into a class folder or out of this one, or give a `file_list`"
        )
    if loose and classes is not None:
        raise SourceError(f"{root}: `classes` was given, but the images are not in class folders")
    if loose:
        listing.extend(loose, repeat(0, len(loose)))
        return listing, ()
    if not listing:
        raise SourceError(f"{root} holds no images (looked for {', '.join(patterns or IMAGE_SUFFIXES)})")
    if empty and classes is None:
        raise SourceError(
            f"{root}: the folder '{empty[0]}' holds no images, and whether it is a class changes the labels "
            "after it; remove it, or name the classes in `classes`"
        )
    return listing, tuple(label_of)


def list_tree(root: str, patterns: Sequence[str] | None = None) -> list[str]:
    """The images, or the files that match, at any depth: sorted, relative, and with forward slashes."""
    walker = _Walker(root, patterns)
    with reading(root):
        found = list(walker.walk("", frozenset()))
    walker.report_undecodable()
    return sorted(
        os.path.join(parent, file).replace(os.sep, "/") for parent, files in found for file in files
    )


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


class _Walker:
    """Follows links, and raises where `os.walk` would pass over a folder that it cannot read."""

    def __init__(self, root: str, patterns: Sequence[str] | None) -> None:
        self._root = root
        self._wanted: NameFilter = name_filter(patterns) if patterns else _is_image
        self._undecodable: list[str] = []

    def walk(self, top: str, ancestors: Ancestors) -> Iterator[tuple[str, list[str]]]:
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
        left_out = (name for name in files if not self._wanted(name))
        self._undecodable += [
            join(url, name) for name in left_out if name.lower().endswith(_UNDECODABLE_SUFFIXES)
        ]
        return folders, list(filter(self._wanted, files))

    def report_undecodable(self) -> None:
        if self._undecodable:
            logging.getLogger("rocal_py").warning(
                "rocal_py: left out %d image(s) in a format that it cannot decode, such as %s",
                len(self._undecodable),
                min(self._undecodable),
            )
