"""Millions of file names and labels, with no Python object for each."""

import fnmatch
import os
import re
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import xxhash

IMAGE_EXTENSIONS = (
    *("jpg", "jpeg", "png", "jpe", "jfif", "mpo", "webp", "avif", "jp2", "j2k"),
    *("gif", "qoi", "bmp", "tif", "tiff", "ppm", "pgm", "pbm", "pnm"),
)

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

    def __len__(self) -> int:
        return len(self.labels)

    def extend(self, names: Sequence[str], labels: Iterable[int]) -> None:
        if names:
            packed = os.fsencode("\0".join(names) + "\0")
            ends = np.flatnonzero(np.frombuffer(packed, np.uint8) == 0) + (len(self._names) + 1)
            self._starts.frombytes(ends.astype(np.int64).tobytes())
            self._names += packed
            self.labels.extend(labels)

    def name(self, sample: int) -> str:
        if not 0 <= sample < len(self.labels):
            raise IndexError(f"there is no sample {sample} among {len(self.labels)}")
        return os.fsdecode(bytes(self._names[self._starts[sample] : self._starts[sample + 1] - 1]))

    def digest(self) -> str:
        digest = xxhash.xxh3_128(self._names)
        digest.update(self.labels.tobytes())
        return digest.hexdigest()
