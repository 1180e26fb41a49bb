"""Images that are files: class folders, a flat folder, or a list of names and labels."""

from collections.abc import Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.base import Source
from rocal_py.sources.class_folders import list_folder
from rocal_py.sources.file_list import list_file
from rocal_py.sources.listing import Listing, class_names
from rocal_py.sources.storage import (
    PathLike,
    is_file,
    is_url,
    join,
    locate,
    locate_folder,
    read_file,
    stamp_file,
    unreadable,
)

_SPOT_CHECKS = 32


class ListedSource(Source):
    """Files whose names, relative to `root`, are already known."""

    def __init__(self, root: str, listing: Listing, classes: tuple[str, ...] = ()) -> None:
        self._root = root
        self._listing = listing
        self.labels = np.frombuffer(listing.labels, np.int64)
        self.classes = classes

    def name(self, sample: int) -> str:
        return join(self._root, self._listing.name(sample))

    def key(self, sample: int) -> str:
        return self._listing.name(sample).replace("\\", "/")

    def read(self, sample: int) -> bytes:
        return read_file(self.name(sample))

    def local_files(self) -> tuple[str, NDArray[np.uint8], NDArray[np.int64]] | None:
        return None if is_url(self._root) else (self._root, *self._listing.arrays())

    def stamp(self, sample: int) -> bytes | None:
        return stamp_file(self.name(sample))

    def digest(self) -> str:
        names = self._listing.digest()
        if not self.annotations:
            return names
        return xxhash.xxh3_128_hexdigest((names + self.annotations.digest()).encode())

    def _check_list(self, path: str, advice: str) -> None:
        """Catches a list that belongs to another root or other classes, without visiting every file."""
        spots = range(0, len(self), max(1, len(self) // _SPOT_CHECKS))
        if not any(is_file(self.name(sample)) for sample in spots):
            raise SourceError(f"{path} names files that do not exist, such as {self.name(0)}; {advice}")
        if self.classes and len(beyond := np.flatnonzero(self.labels >= len(self.classes))):
            raise SourceError(
                f"{path}: {self.name(int(beyond[0]))} has label {self.labels[beyond[0]]}, "
                f"but `classes` names only {len(self.classes)}"
            )


class FileSource(ListedSource):
    """The images under `file_root`, or those that `file_list` names relative to it.

    `classes` fixes the label of each class folder. `file_filters` are glob patterns for file names.
    """

    def __init__(
        self,
        file_root: PathLike,
        file_list: PathLike | None = None,
        classes: Sequence[str] | None = None,
        file_filters: str | Sequence[str] | None = None,
    ) -> None:
        if not file_root and not file_list:
            raise SourceError("`file_root` is empty; give the folder that holds the images")
        root = locate_folder(file_root, "file_root")
        names = None if classes is None else class_names(classes)
        patterns = [file_filters] if isinstance(file_filters, str) else file_filters
        if file_list:
            path = locate(file_list)
            super().__init__(root, list_file(path, root, patterns), names or ())
            self._check_list(path, "each line should be `name label`, with the name relative to `file_root`")
            return
        try:
            super().__init__(root, *list_folder(root, names, patterns))
        except OSError as error:
            raise unreadable(error.filename or root, error) from error
