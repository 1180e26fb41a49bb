"""One array that holds a whole data set, in memory or memory-mapped."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.classes import check_named
from rocal_py.sources.fields import Field
from rocal_py.sources.pixel_types import PixelType, image_dtype
from rocal_py.sources.pixels import PixelField, Pixels, PixelSource


def as_array(given: Any) -> NDArray[Any]:
    """A path is a .npy file, which is memory-mapped."""
    if not isinstance(given, str | os.PathLike):
        return np.asarray(given)
    try:
        return np.lib.format.open_memmap(os.path.expanduser(given), "r")
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot read {given} as a .npy file: {error}") from error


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
    """`images` is (count, height, width, channels), with any strides. It is never changed."""

    def __init__(
        self,
        images: NDArray[Any],
        labels: Any = None,
        classes: Sequence[str] = (),
        normalized: bool | None = None,
    ) -> None:
        if images.ndim != 4 or not images.size:
            raise SourceError(f"images must be (count, height, width, channels), not {images.shape}")
        self._images = images.view()  # its shape stays, whatever the caller does to theirs
        dtype = image_dtype(images.dtype)
        self.pixel_type = PixelType.of(images, normalized, are_all=True)._replace(dtype=dtype.name)
        self.classes = tuple(classes)
        if labels is None:
            self._go_unlabelled(len(images))
        else:
            self.labels = as_labels(labels)
        if len(self.labels) != len(images):
            raise SourceError(f"{len(images):,} images have {len(self.labels):,} labels")
        if self.labels.ndim == 1 and self.labels.dtype.kind == "i":
            check_named(self.labels, self.classes, self.name)

    def _own_fields(self) -> dict[str, Field]:
        return {"image": PixelField("image", self.pixel_type, self.layout, self._locate)}

    def _locate(self, ids: NDArray[np.int64]) -> Pixels:
        images, dtype = self._images, np.dtype(self.pixel_type.dtype)
        if images.dtype != dtype or not images.flags.aligned:  # kernels step from one whole value to the next
            images, ids = images[ids].astype(dtype, order="C"), np.arange(len(ids))
        _, height, width, _ = images.shape
        down, across, channel = (stride // images.itemsize for stride in images.strides[1:])
        return Pixels(
            images.ctypes.data + ids * images.strides[0], height, width, down, across, channel, images
        )

    def name(self, sample: int) -> str:
        return f"image {sample}"

    def digest(self) -> str:
        labels = self.labels if self.labelled else np.zeros(len(self), np.int64)
        return xxhash.xxh3_128_hexdigest(repr(self._images.shape).encode() + labels.tobytes())
