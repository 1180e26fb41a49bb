"""A data set that is one array of images, in memory or memory-mapped."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.classes import check_labels_have_names
from rocal_py.sources.fields import Field
from rocal_py.sources.pixel_types import PixelType, image_dtype
from rocal_py.sources.pixels import PixelAddresses, PixelField, PixelSource


def as_array(given: Any) -> NDArray[Any]:
    """Returns an array-like value as an array, or memory-maps the .npy file at a path.

    Raises:
        SourceError: The file cannot be read as a .npy file.
    """
    if not isinstance(given, str | os.PathLike):
        return np.asarray(given)
    try:
        return np.lib.format.open_memmap(os.path.expanduser(given), "r")
    except (OSError, ValueError) as error:
        raise SourceError(f"cannot read {given} as a .npy file: {error}") from error


def as_labels(given: Any) -> NDArray[Any]:
    """Returns labels as an array with a row for each image.

    Integers become int64, which torch's losses take.

    Raises:
        SourceError: The labels are not a regular array of numbers with at least one axis.
    """
    try:
        labels = np.asarray(given)
    except ValueError as error:
        raise SourceError(f"labels must be an array of numbers: {error}") from error
    if labels.dtype.kind not in "biuf" or not labels.ndim:
        raise SourceError(f"labels must be an array of numbers, not {labels.dtype} {labels.shape}")
    return labels.astype(np.int64, copy=False) if labels.dtype.kind in "iu" else labels


class ArraySource(PixelSource):
    """A source whose images are the rows of one array, which is never changed.

    Args:
        images: An array of (count, height, width, channels), with any strides.
        labels: A row for each image, or None if the images have no labels.
        classes: The name of each label.
        normalized: Whether floats have no bounds; see `PixelType.of`.
    """

    is_mutable = True

    def __init__(
        self,
        images: NDArray[Any],
        labels: Any = None,
        classes: Sequence[str] = (),
        normalized: bool | None = None,
    ) -> None:
        if images.ndim != 4 or not images.size:
            raise SourceError(f"images must be (count, height, width, channels), not {images.shape}")
        self._images = images.view()  # a view keeps its shape if the caller changes the array's
        dtype = image_dtype(images.dtype)
        self.pixel_type = PixelType.of(images, normalized, whole_data_set=True)._replace(dtype=dtype.name)
        self.classes = tuple(classes)
        if labels is None:
            self._set_unlabelled(len(images))
        else:
            self.labels = as_labels(labels)
        if len(self.labels) != len(images):
            raise SourceError(f"{len(images):,} images have {len(self.labels):,} labels")
        if self.labels.ndim == 1 and self.labels.dtype.kind == "i":
            check_labels_have_names(self.labels, self.classes, self.name)

    def _own_fields(self) -> dict[str, Field]:
        return {"image": PixelField("image", self.pixel_type, self.layout, self._locate)}

    def _locate(self, ids: NDArray[np.int64]) -> PixelAddresses:
        """Returns where these images are in memory. If kernels cannot read the array, they are copied."""
        images = self._images
        dtype = np.dtype(self.pixel_type.dtype)
        if images.dtype != dtype or not images.flags.aligned:  # kernels take strides in whole values
            images = images[ids].astype(dtype, order="C")
            ids = np.arange(len(ids))
        _, height, width, _ = images.shape
        stride_y, stride_x, stride_c = (stride // images.itemsize for stride in images.strides[1:])
        addresses = images.ctypes.data + ids * images.strides[0]
        return PixelAddresses(addresses, height, width, stride_y, stride_x, stride_c, images)

    def name(self, sample: int) -> str:
        return f"image {sample}"

    def digest(self) -> str:
        labels = self.labels if self.labelled else np.zeros(len(self), np.int64)
        return xxhash.xxh3_128_hexdigest(repr(self._images.shape).encode() + labels.tobytes())
