"""One array that holds a whole data set, in memory or memory-mapped."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.pixels import Pixels, PixelSource

_PEAKS = {"uint8": 255, "uint16": 65535, "int16": None, "float16": 1, "float32": 1}


def as_array(given: Any) -> NDArray[Any]:
    """A path is a .npy file, which is memory-mapped."""
    if not isinstance(given, str | os.PathLike):
        return np.asarray(given)
    try:
        return np.lib.format.open_memmap(os.path.expanduser(given), "r")
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot read {given} as a .npy file: {error}") from error


def peak_of(images: NDArray[Any]) -> float | None:
    """Floats from 0 to 1 are pixels; other floats count as normalised."""
    if images.dtype.name not in _PEAKS or not images.dtype.isnative:
        raise SourceError(f"images must be {', '.join(_PEAKS)}, not {images.dtype}")
    peak = _PEAKS[images.dtype.name]
    return None if peak == 1 and not 0 <= images.min() <= images.max() <= 1 else peak


def as_labels(given: Any) -> NDArray[Any]:
    """A row for each image. Whole numbers become int64, which torch's losses take."""
    try:
        labels = np.asarray(given)
    except ValueError as error:
        raise SourceError(f"labels must be an array of numbers: {error}") from error
    if labels.dtype.kind not in "biuf" or not labels.ndim:
        raise SourceError(f"labels must be an array of numbers, not {labels.dtype} {labels.shape}")
    return labels.astype(np.int64, copy=False) if labels.dtype.kind in "iu" else labels


class ArraySource(PixelSource):
    """`images` is (count, height, width, channels), with any strides. It is never copied or changed."""

    def __init__(self, images: NDArray[Any], labels: Any = None, classes: Sequence[str] = ()) -> None:
        if images.ndim != 4 or not images.size:
            raise SourceError(f"images must be (count, height, width, channels), not {images.shape}")
        self._images = images
        self.channels, self.dtype, self.peak = images.shape[3], images.dtype.name, peak_of(images)
        self.labels = np.zeros(len(images), np.int64) if labels is None else as_labels(labels)
        self.classes = tuple(classes)
        if len(self.labels) != len(images):
            raise SourceError(f"{len(images):,} images have {len(self.labels):,} labels")

    def locate(self, ids: NDArray[np.int64]) -> Pixels:
        images = self._images
        _, height, width, _ = images.shape
        down, across, channel = (stride // images.itemsize for stride in images.strides[1:])
        return Pixels(
            images.ctypes.data + ids * images.strides[0], height, width, down, across, channel, images
        )

    def name(self, sample: int) -> str:
        return f"image {sample}"

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(repr(self._images.shape).encode() + self.labels.tobytes())
