"""Data sets whose samples are pixels already."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.base import Source


class Pixels(NamedTuple):
    """Where some images lie. A field is one number where the whole data set shares it."""

    address: Any
    height: Any
    width: Any
    stride_y: Any
    stride_x: Any
    stride_c: Any
    """Strides are in elements."""
    owner: object

    @classmethod
    def of(cls, images: Sequence[NDArray[Any]], channels: int) -> Self:
        """From arrays of (height, width, channels), or of (height, width)."""
        owner = [np.ascontiguousarray(image) for image in images]
        facts = np.array([(image.ctypes.data, *image.shape[:2]) for image in owner], np.int64)
        address, height, width = facts.reshape(-1, 3).T
        return cls(address, height, width, width * channels, channels, 1, owner)


class PixelSource(Source):
    channels: int
    dtype: str
    peak: float | None
    """White; None if the values have no bounds."""

    @abstractmethod
    def locate(self, ids: NDArray[np.int64]) -> Pixels:
        """Loads the samples if need be. A `DataError` says in its `sample` which one is bad."""

    def read(self, sample: int) -> bytes:
        raise SourceError(f"{self.name(sample)} is pixels, not an encoded image")

    def stamp(self, sample: int) -> None:
        return None
