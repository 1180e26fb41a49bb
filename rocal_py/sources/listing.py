"""Millions of file names and labels, with no Python object for each."""

import fnmatch
import os
import re
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError

IMAGE_EXTENSIONS = (
    *("jpg", "jpeg", "png", "jpe", "jfif", "mpo", "webp", "avif", "jp2", "j2k"),
    *("gif", "qoi", "bmp", "tif", "tiff", "ppm", "pgm", "pbm", "pnm"),
)

IMAGE_SUFFIXES = tuple(f".{extension}" for extension in IMAGE_EXTENSIONS)

NameFilter = Callable[[str], object]


def name_filter(patterns: Sequence[str]) -> NameFilter:
    """Whether a file's own name matches one of the glob patterns, in any letter case."""
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE).match


class Listing:
    """Names and labels in packed arrays: 17 bytes a sample beyond its name."""

    def __init__(self) -> None:
        self._names = bytearray()  # each ends with a NUL, which no path can contain
        self._starts = array("q", [0])
        self.labels = array("q")
        self.labelled = True
        """If not, `labels` are zeros, which only the digest sees."""

    @classmethod
    def unlabelled(cls, names: Sequence[str]) -> "Listing":
        listing = cls()
        listing.extend(names, [0] * len(names))
        listing.labelled = False
        return listing

    def __len__(self) -> int:
        return len(self.labels)

    def extend(self, names: Sequence[str], labels: Iterable[int]) -> None:
        if names:
            packed = os.fsencode("\0".join(names) + "\0")
            ends = np.flatnonzero(np.frombuffer(packed, np.uint8) == 0) + (len(self._names) + 1)
            if len(ends) != len(names):
                raise SourceError(f"{next(name for name in names if chr(0) in name)!r} is no file's name")
            self._starts.frombytes(ends.astype(np.int64).tobytes())
            self._names += packed
            self.labels.extend(labels)

    def name(self, sample: int) -> str:
        if not 0 <= sample < len(self.labels):
            raise IndexError(f"there is no sample {sample} among {len(self.labels)}")
        return os.fsdecode(bytes(self._names[self._starts[sample] : self._starts[sample + 1] - 1]))

    def arrays(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """The names, and where each starts."""
        return np.frombuffer(self._names, np.uint8), np.frombuffer(self._starts, np.int64)[:-1]

    def digest(self) -> str:
        digest = xxhash.xxh3_128(self._names)
        digest.update(self.labels.tobytes())
        return digest.hexdigest()
