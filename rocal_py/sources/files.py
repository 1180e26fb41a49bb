"""Data sets with one file for each image: class folders, a flat folder, or a list of names and labels."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO

import numpy as np
import xxhash

from rocal_py.errors import SourceError, without_secrets
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.class_folders import find_classes, find_split_folder, list_folder
from rocal_py.sources.classes import check_labels_have_names, class_names
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.file_list import read_file_list
from rocal_py.sources.listing import IMAGES, Listing, Medium
from rocal_py.sources.local_files import LocalFiles
from rocal_py.sources.splits import ALL
from rocal_py.sources.storage import (
    PathLike,
    entries,
    existing_folder,
    is_file,
    is_url,
    join,
    locate,
    open_file,
    read_error,
    read_file,
    read_image_file,
    stamp_file,
    without_signature,
)
from rocal_py.sources.training_split import training_classes

_SPOT_CHECKS = 32
"""About how many of a list's files are looked for before the list is rejected."""

_LOCAL_BUFFER, _REMOTE_BUFFER = 2**16, 2**21  # bytes, for a file that is read in parts


class ListedSource(EncodedSource):
    """A source of image files that are already listed, with names relative to `root`."""

    def __init__(self, root: str, listing: Listing, classes: tuple[str, ...] = ()) -> None:
        self._root = root
        self._listing = listing
        self.labels = np.frombuffer(listing.labels, np.int64)
        self.classes = classes
        if not listing.labelled:
            self._set_unlabelled(len(listing))

    def path(self, sample: int) -> str:
        """Returns the path or URL of a sample's file. A URL keeps its secrets, so messages use `name`."""
        return join(self._root, self._listing.name(sample))

    def name(self, sample: int) -> str:
        return without_secrets(self.path(sample))

    def key(self, sample: int) -> str:
        return without_signature(self._listing.name(sample)).replace("\\", "/")

    @property
    def location(self) -> str:
        return without_signature(self._root) if is_url(self._root) else os.path.realpath(self._root)

    def read(self, sample: int) -> bytes:
        return read_image_file(self.path(sample))

    def open(self, sample: int) -> AbstractContextManager[BinaryIO]:
        path = self.path(sample)
        if not is_url(path) and os.path.exists(path) and not is_file(path):  # opening a pipe may never return
            raise SourceError(f"{path} is no regular file")
        return open_file(path, _REMOTE_BUFFER if is_url(path) else _LOCAL_BUFFER)

    def read_raw(self, sample: int, size: int) -> bytes:
        return read_file(self.path(sample), 0, size + 1)

    def local_files(self) -> LocalFiles | None:
        return None if is_url(self._root) else LocalFiles(self._root, *self._listing.arrays())

    def stamp(self, sample: int) -> bytes | None:
        return stamp_file(self.path(sample))

    def digest(self) -> str:
        """Returns a hash of the listing and of any annotations.

        It covers the listing's own labels, so renumbering them like the training split does not change it.
        """
        return self._digest_with(self.annotations) if self.annotations else self._listing.digest()

    def _digest_with(self, annotations: Annotations) -> str:
        return xxhash.xxh3_128_hexdigest((self._listing.digest() + annotations.digest()).encode())

    def spot_check_list(self, path: str, advice: str) -> None:
        """Raises `SourceError` if the list at `path` belongs to another root folder or to other classes.

        Only a few of the files are looked for. `advice` ends the message if none of them exists.
        """
        checked_samples = range(0, len(self), max(1, len(self) // _SPOT_CHECKS))
        if not any(is_file(self.path(sample)) for sample in checked_samples):
            raise SourceError(f"{path} names files that do not exist, such as {self.name(0)}; {advice}")
        check_labels_have_names(self.labels, self.classes, lambda sample: f"{path}: {self.name(sample)}")


class FileSource(ListedSource):
    """The source of `readers.file`: the images under a folder, or the images that a file list names.

    Args:
        file_root: A folder of class folders, a flat folder, or the folder that `file_list` is relative to.
        file_list: A text file of `name label` lines.
        classes: The class names in label order, which fix the label of each class folder.
        file_filters: Glob patterns for the file names to keep.
        subset: The split to read, where there are folders such as `train` and `val`.
        medium: The kind of file that a folder is searched for.
    """

    def __init__(
        self,
        file_root: PathLike,
        file_list: PathLike | None = None,
        classes: Sequence[str] | None = None,
        file_filters: str | Sequence[str] | None = None,
        subset: str | None = None,
        medium: Medium = IMAGES,
    ) -> None:
        if not file_root and not file_list:
            raise SourceError("`file_root` is empty; give the folder that holds the images")
        root = existing_folder(file_root, "file_root")
        names = class_names(classes)
        patterns = [file_filters] if isinstance(file_filters, str) else file_filters
        patterns = patterns or (None if medium is IMAGES else medium.patterns)

        def read_training_classes(training_paths: list[str]) -> tuple[str, ...]:
            return find_classes(training_paths[0], patterns, known={*entries(root)[0]})

        if file_list:
            if subset and subset != ALL:
                raise SourceError(
                    "a `file_list` has no `subset`; give a table of splits to `readers.manifest`"
                )
            path = locate(file_list)
            super().__init__(root, read_file_list(path, root, patterns, may_mix_splits=bool(subset)), names)
            self.spot_check_list(
                path, "each line should be `name label`, with the name relative to `file_root`"
            )
            return
        try:
            root = find_split_folder(root, subset, names)
            training = () if names else training_classes(root, read_training_classes, is_folder=True)
            super().__init__(root, *list_folder(root, names, patterns, subset, training, medium))
        except OSError as error:
            raise read_error(error.filename or root, error) from error
        self._renumber_like_training(training)
