"""Data sets of files that hold one array each, whose values are kept: .npy, and TIFF of any depth."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.tiff import read_bands
from rocal_py.errors import DecodeError, blaming
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.items import Item, ItemOptions, ItemSource


class ArrayFileSource(ItemSource):
    """A source that parses each file of another source into an array of pixels.

    Args:
        files: The files, which also give the names, labels and classes.
        parse: Returns the array in a file's bytes.
        options: How to read the arrays as images.
    """

    def __init__(
        self, files: EncodedSource, parse: Callable[[bytes], NDArray[Any]], options: ItemOptions
    ) -> None:
        super().__init__(options)
        self._files = files
        self._parse = parse
        self.labels = files.labels
        self.labelled = files.labelled
        self.classes = files.classes
        self._infer_format()

    def item(self, sample: int, epoch: int | None) -> Item:
        with blaming(sample, self.name):
            return Item(self._parse(self._files.read(sample)), self.labels[sample])

    def pixels_of(self, file: bytes) -> NDArray[Any]:
        """Reads a file from outside the data set in the same way, and returns (height, width, channels)."""
        return np.asarray(self.open(self._parse(file)))

    def name(self, sample: int) -> str:
        return self._files.name(sample)

    def key(self, sample: int) -> str:
        return self._files.key(sample)

    @property
    def location(self) -> str:
        return self._files.location

    def digest(self) -> str:
        return self._files.digest()


class TiffParser:
    """A callable that returns the bands in a TIFF file's bytes, as (height, width, bands).

    Args:
        bands: The bands to keep, in order and counted from 0, or None to keep all.
    """

    def __init__(self, bands: Sequence[int] | None) -> None:
        self._bands = bands

    def __call__(self, data: bytes) -> NDArray[Any]:
        pixels = read_bands(data)
        pixels = pixels.astype(np.int16) if pixels.dtype == np.int8 else pixels
        if self._bands and max(self._bands) >= pixels.shape[2]:
            raise DecodeError(f"it has no band {max(self._bands)}; its bands are 0 to {pixels.shape[2] - 1}")
        return pixels[:, :, self._bands] if self._bands else pixels
