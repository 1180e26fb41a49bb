"""Images that are files: class folders, a flat folder, or a list of names and labels."""

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np
import xxhash

from rocal_py.errors import SourceError
from rocal_py.sources.base import Source
from rocal_py.sources.class_folders import list_folder
from rocal_py.sources.file_list import list_file

# Without O_NONBLOCK, opening a pipe that is named like an image would wait for ever.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_SPOT_CHECKS = 32


def read_file(path: str) -> bytes:
    """A whole file in four system calls, since each one hands the GIL over; `open().read()` takes more."""
    try:
        descriptor = os.open(path, _READ_FLAGS)
        try:
            size = os.fstat(descriptor).st_size
            data = os.read(descriptor, size)
            while len(data) < size and (rest := os.read(descriptor, size - len(data))):
                data += rest
            return data
        finally:
            os.close(descriptor)
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from error


def stamp_file(path: str) -> bytes | None:
    """See `Source.stamp`. None if the file is out of reach, which reading it then reports."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    facts = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return xxhash.xxh3_128_digest(ascii(facts).encode())


class FileSource(Source):
    """The images under `file_root`, or those that `file_list` names relative to it.

    `classes` fixes the label of each class folder. `file_filters` are glob patterns for file names.
    """

    def __init__(
        self,
        file_root: str | os.PathLike[str],
        file_list: str | os.PathLike[str] | None = None,
        classes: Sequence[str] | None = None,
        file_filters: str | Sequence[str] | None = None,
    ) -> None:
        if not file_root and not file_list:
            raise SourceError("`file_root` is empty; give the folder that holds the images")
        self._root = os.path.join(os.getcwd(), os.path.expanduser(file_root))
        if not os.path.isdir(self._root):
            problem = "is not a folder" if os.path.exists(self._root) else "does not exist"
            raise SourceError(f"`file_root` {self._root} {problem}")
        names = None if classes is None else _class_names(classes)
        patterns = [file_filters] if isinstance(file_filters, str) else file_filters
        try:
            if file_list:
                self._listing = list_file(os.path.expanduser(file_list), self._root, patterns)
                self.classes = names or ()
            else:
                self._listing, self.classes = list_folder(self._root, names, patterns)
        except OSError as error:
            raise SourceError(f"cannot read {error.filename or self._root}: {error.strerror}") from error
        self.labels = np.frombuffer(self._listing.labels, np.int64)
        if file_list:
            self._check_list(os.fspath(file_list))

    def name(self, sample: int) -> str:
        return os.path.join(self._root, self._listing.name(sample))

    def read(self, sample: int) -> bytes:
        return read_file(self.name(sample))

    def stamp(self, sample: int) -> bytes | None:
        return stamp_file(self.name(sample))

    def digest(self) -> str:
        return self._listing.digest()

    def _check_list(self, file_list: str) -> None:
        """Catches a list that belongs to another root or other classes, without visiting every file."""
        spots = range(0, len(self), max(1, len(self) // _SPOT_CHECKS))
        if not any(os.path.exists(self.name(sample)) for sample in spots):
            raise SourceError(
                f"{file_list} names files that do not exist, such as {self.name(0)}; each line should be "
                "`name label`, with the name relative to `file_root`"
            )
        if self.classes and len(beyond := np.flatnonzero(self.labels >= len(self.classes))):
            raise SourceError(
                f"{file_list}: {self.name(int(beyond[0]))} has label {self.labels[beyond[0]]}, "
                f"but `classes` names only {len(self.classes)}"
            )


def _class_names(classes: Sequence[str]) -> tuple[str, ...]:
    if isinstance(classes, str | set | dict):
        raise SourceError("`classes` should be a list of names, in the order of their labels")
    names = tuple(map(str, classes))  # YAML reads a folder called 10 as a number
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise SourceError(f"`classes` names '{repeated[0]}' more than once")
    return names
