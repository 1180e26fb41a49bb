"""Files that hold one array each, whose values are kept as they are: .npy, and TIFF of any depth."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.tiff import read_bands
from rocal_py.errors import DecodeError, blaming
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.items import Item, ItemOptions, ItemSource


class ArrayFiles(ItemSource):
    def __init__(
        self, files: EncodedSource, parse: Callable[[bytes], NDArray[Any]], options: ItemOptions
    ) -> None:
        super().__init__(options)
        self._files, self._parse = files, parse
        self.labels, self.labelled, self.classes = files.labels, files.labelled, files.classes
        self._inspect()

    def item(self, sample: int, epoch: int | None) -> Item:
        with blaming(sample, self.name):
            return Item(self._parse(self._files.read(sample)), self.labels[sample])

    def pixels_of(self, file: bytes) -> NDArray[Any]:
        """Another file of the same kind, as (height, width, channels)."""
        return np.asarray(self._open(self._parse(file)))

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
    """Gives all of a TIFF file's bands, or the chosen ones, as (height, width, bands)."""

    def __init__(self, bands: Sequence[int] | None) -> None:
        self._bands = bands

    def __call__(self, data: bytes) -> NDArray[Any]:
        pixels = read_bands(data)
        pixels = pixels.astype(np.int16) if pixels.dtype == np.int8 else pixels
        if self._bands and max(self._bands) >= pixels.shape[2]:
            raise DecodeError(f"it has no band {max(self._bands)}, but 0 to {pixels.shape[2] - 1}")
        return pixels[:, :, self._bands] if self._bands else pixels
