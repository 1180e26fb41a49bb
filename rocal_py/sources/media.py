"""Opens a data set of recordings, such as videos, from a folder, a list, a manifest or WebDataset shards."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError, SourceError
from rocal_py.sources.class_folders import find_classes, find_split_folder
from rocal_py.sources.classes import class_names
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.files import FileSource, ListedSource
from rocal_py.sources.listing import Listing, Medium
from rocal_py.sources.manifest import ManifestSource
from rocal_py.sources.range_list import parse_range, read_range_list
from rocal_py.sources.records.source import RecordSource
from rocal_py.sources.records.webdataset import WebDataset
from rocal_py.sources.splits import ALL
from rocal_py.sources.storage import existing_folder, is_file, locate
from rocal_py.sources.targets import LabelOptions
from rocal_py.sources.training_split import training_classes

_LIST_SUFFIXES = ".txt", ".lst", ".csv", ".tsv"
_MAX_NUMBERED_CLASSES = 100_000


class Recordings(NamedTuple):
    """Some files, and the part of each that is a sample."""

    files: EncodedSource
    ranges: NDArray[np.float64] | None = None
    """The start and the end of each. An end of 0 is the file's own. None means that all files are whole."""


class Location(NamedTuple):
    """A reader's arguments that say where its recordings are. `readers.video` explains each."""

    file_root: str = ""
    file_list: str | None = None
    manifest: str | None = None
    shards: Sequence[str] | None = None
    classes: Sequence[str] | None = None
    subset: str | None = None
    file_column: str | None = None
    label_column: str | None = None
    range_columns: tuple[str, str] | None = None

    def open(self, medium: Medium) -> Recordings:
        """Lists the recordings.

        Raises:
            GraphError: The arguments contradict each other.
            SourceError: There are none, or their list is malformed.
        """
        if sum(map(bool, (self.file_list, self.manifest, self.shards))) > 1:
            raise GraphError("give only one of `file_list`, `manifest` and `shards`")
        if (self.file_column or self.range_columns) and not self.manifest:
            raise GraphError("`file_column` and `range_columns` are those of a `manifest`")
        if self.manifest:
            return self._open_manifest(self.manifest, medium)
        if self.shards:
            format = WebDataset(label_key=self.label_column, medium=medium)
            return Recordings(RecordSource(self.shards, format, self.classes, self.subset))
        if self.file_list:
            return self._open_list(locate(self.file_list), self.file_root, medium)
        if not self.file_root:
            raise SourceError(f"`file_root` is empty; give the folder that holds the {medium.noun}s")
        if not is_file(path := locate(self.file_root)):
            return Recordings(self._open_folder(medium))
        if path.lower().endswith(_LIST_SUFFIXES):
            return self._open_list(path, "", medium)
        return Recordings(ListedSource(os.path.dirname(path), Listing.unlabelled([os.path.basename(path)])))

    def _open_folder(self, medium: Medium) -> EncodedSource:
        classes = self.classes
        if not classes:
            root = find_split_folder(existing_folder(self.file_root, "file_root"), self.subset, ())
            classes = numbered_classes(root, medium.patterns)
        return FileSource(self.file_root, classes=classes, subset=self.subset, medium=medium)

    def _open_list(self, path: str, root: str, medium: Medium) -> Recordings:
        if self.subset not in (None, "", ALL):
            raise SourceError("a `file_list` has no `subset`; give a table of splits as `manifest`")
        listing, ranges = read_range_list(path, medium)
        folder = existing_folder(root or os.path.dirname(path), "file_root")
        files = ListedSource(folder, listing, class_names(self.classes))
        files.spot_check_list(path, "give the folder that they are relative to as `file_root`")
        return Recordings(files, ranges if ranges.any() else None)

    def _open_manifest(self, path: str, medium: Medium) -> Recordings:
        columns = None if self.label_column is None else (self.label_column,)
        labels = LabelOptions.of(columns, None, None, None)
        files = ManifestSource(
            path, self.file_root, self.file_column, labels, self.classes, subset=self.subset, medium=medium
        )
        if not self.range_columns:
            return Recordings(files)
        cells = enumerate(zip(*map(files.cells, self.range_columns), strict=True))
        ranges = [parse_range(pair, f"{path}, the row of {files.key(row)}") for row, pair in cells]
        return Recordings(files, np.array(ranges))


def numbered_classes(root: str, patterns: Sequence[str] | None) -> tuple[str, ...]:
    """Returns the classes that give each class folder its name as its label, as in rocAL.

    There are none unless all the folders are named by numbers, and those of a training split beside it too.
    """
    folders = {*find_classes(root, patterns)}
    if not folders or not all(map(str.isdecimal, folders)):
        return ()
    folders.update(training_folders(root, patterns))
    names = {int(name): name for name in folders if name.isdecimal()}
    if len(names) < len(folders) or max(names) >= _MAX_NUMBERED_CLASSES:
        return ()
    return tuple(names.get(number, str(number)) for number in range(max(names) + 1))


def training_folders(root: str, patterns: Sequence[str] | None) -> tuple[str, ...]:
    """Returns the class folders of the training split beside a held-out one, if there is one."""
    return training_classes(root, lambda paths: find_classes(paths[0], patterns), is_folder=True)
