"""Stores millions of file names and labels compactly, with no Python object for each."""

import fnmatch
import os
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError

IMAGE_EXTENSIONS = (
    *("jpg", "jpeg", "png", "jpe", "jfif", "mpo", "webp", "avif", "jp2", "j2k"),
    *("gif", "qoi", "bmp", "tif", "tiff", "ppm", "pgm", "pbm", "pnm"),
)

IMAGE_SUFFIXES = tuple(f".{extension}" for extension in IMAGE_EXTENSIONS)


class Medium(NamedTuple):
    """A kind of file that a data set may consist of."""

    noun: str
    extensions: tuple[str, ...]

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The extensions, each after its dot."""
        return tuple(f".{extension}" for extension in self.extensions)

    @property
    def patterns(self) -> tuple[str, ...]:
        """A glob pattern for each extension."""
        return tuple(f"*{suffix}" for suffix in self.suffixes)


IMAGES = Medium("image", IMAGE_EXTENSIONS)
VIDEOS = Medium(
    "video",
    (
        *("mp4", "m4v", "mov", "3gp", "mkv", "webm", "avi", "ivf"),
        *("mpg", "mpeg", "ts", "mts", "m2ts", "flv", "ogv", "wmv"),
    ),
)
AUDIO = Medium("recording", ("wav", "flac", "mp3", "ogg", "oga", "opus", "aif", "aiff", "m4a", "aac"))
"""The last two cannot be decoded. They are listed, so that they give an error and are not left out unseen."""

NameFilter = Callable[[str], object]


def name_filter(patterns: Sequence[str]) -> NameFilter:
    """Returns a test of whether a file's base name matches one of the glob patterns, in any letter case."""
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE).match


class Listing:
    """A list of file names and labels in packed arrays. A sample takes 17 bytes beyond its name."""

    def __init__(self) -> None:
        self._names = bytearray()  # each ends with a NUL, which no path can contain
        self._starts = array("q", [0])
        self.labels = array("q")
        self.labelled = True
        """Whether the samples have labels. If not, `labels` holds zeros, which only the digest uses."""

    @classmethod
    def unlabelled(cls, names: Sequence[str]) -> "Listing":
        """Returns a listing of files that have no labels."""
        listing = cls()
        listing.extend(names, [0] * len(names))
        listing.labelled = False
        return listing

    def __len__(self) -> int:
        return len(self.labels)

    def extend(self, names: Sequence[str], labels: Iterable[int]) -> None:
        """Appends samples, given a label for each name."""
        if names:
            packed = os.fsencode("\0".join(names) + "\0")
            ends = np.flatnonzero(np.frombuffer(packed, np.uint8) == 0) + (len(self._names) + 1)
            if len(ends) != len(names):
                bad_name = next(name for name in names if "\0" in name)
                raise SourceError(f"{bad_name!r} is not a file name: it contains a NUL character")
            self._starts.frombytes(ends.astype(np.int64).tobytes())
            self._names += packed
            self.labels.extend(labels)

    def name(self, sample: int) -> str:
        """Returns a sample's file name, as it was listed."""
        if not 0 <= sample < len(self.labels):
            raise IndexError(f"there is no sample {sample} among {len(self.labels)}")
        return os.fsdecode(bytes(self._names[self._starts[sample] : self._starts[sample + 1] - 1]))

    def arrays(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Returns the bytes of all names, each ended by a NUL, and the offset at which each name starts."""
        return np.frombuffer(self._names, np.uint8), np.frombuffer(self._starts, np.int64)[:-1]

    def digest(self) -> str:
        """Returns a hash of the names, their order and their labels."""
        digest = xxhash.xxh3_128(self._names)
        digest.update(self.labels.tobytes())
        return digest.hexdigest()
