"""What a data set's pixels are: their channels, their type, and whether their values have a white."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DataError, SourceError

IMAGE_DTYPES = ("uint8", "uint16", "int16", "float16", "float32")
LARGEST_EXACT = 2**24
"""Kernels hold pixels as float32, which has every whole number up to this."""

_WHITES = {"uint8": 255, "uint16": 65535}
_OVERSHOOT = 0.02
"""Rounding and resampling leave values of a 0–1 image this far outside."""
_STRAY_SHARE = 0.01
"""Values further outside make floats unbounded if they are more than this share of those that are not 0."""
_SAY_WHICH = "say `normalized: true` if they have no bounds, or `normalized: false` if they are pixels"
_VALUES_AT_ONCE = 2**22
_PROBES = 16
_GOLDEN_RATIO = 0.6180339887  # its multiples spread evenly, and fall in step with no pattern in the listing


class PixelType(NamedTuple):
    channels: int
    dtype: str
    max_value: float | None
    """White; None if the values have no bounds."""

    @classmethod
    def of(
        cls, images: Sequence[NDArray[Any]] | NDArray[Any], normalized: bool | None, are_all: bool = False
    ) -> Self:
        """From a data set's images. `normalized` is what the user says of floats, if anything.

        Floats go by most of the images. Unless these `are_all`, an odd one is left for `check` to refuse.
        """
        first = images[0]
        if first.dtype.kind != "f":
            return cls(first.shape[2], first.dtype.name, _WHITES.get(first.dtype.name))
        if normalized is None:
            step = max(_VALUES_AT_ONCE // first.size, 1)
            parts = (images[at : at + step] for at in range(0, len(images), step))
            batches = parts if isinstance(images, np.ndarray) else (image[None] for image in images)
            strays, counts = np.hstack([*map(_strays, batches)])
            most_stray = 2 * np.count_nonzero(strays) > np.count_nonzero(counts)
            normalized = bool(most_stray and strays.sum() > _STRAY_SHARE * counts.sum())
            if strays.any() and not normalized and (most_stray or are_all):
                raise SourceError(
                    f"its floats are from 0 to 1, but for {strays.sum():,} of them; {_SAY_WHICH}"
                )
        return cls(first.shape[2], first.dtype.name, None if normalized else 1)

    def check(self, image: NDArray[Any], normalized: bool | None) -> None:
        """Refuses an image that is unlike the others."""
        if image.shape[2] != self.channels or image.dtype != np.dtype(self.dtype):
            raise SourceError(
                f"it has {image.shape[2]} channel(s) of {image.dtype}, "
                f"but the first item has {self.channels} of {self.dtype}"
            )
        if self.max_value == 1:
            strays, count = _strays(image[None])[:, 0]
            if strays > (0 if normalized is None else _STRAY_SHARE * count):
                raise SourceError(f"{strays:,} of its values are not from 0 to 1; {_SAY_WHICH}")


def spread(count: int, most: int = _PROBES) -> Sequence[int]:
    """A few samples from all over a data set, starting with its first."""
    return range(count) if count <= most else [int(k * _GOLDEN_RATIO % 1 * count) for k in range(most)]


def first_readable(read: Callable[[int], NDArray[Any]], count: int) -> list[NDArray[Any]]:
    """The images that show a data set's `PixelType`: its first good one, and for floats some more."""
    images: list[NDArray[Any]] = []
    errors = []
    for sample in spread(count):
        try:
            images.append(read(sample))
        except DataError as error:  # a bad file is reported when its turn comes
            errors.append(error)
        if images and images[0].dtype.kind != "f":
            break
    if not images:
        raise errors[0]
    return images


def image_dtype(stored: np.dtype[Any]) -> np.dtype[Any]:
    """The type that kernels read an array of images as."""
    dtype = np.dtype(np.float32 if stored.str[1:] == "f8" else stored.newbyteorder("="))
    if dtype.name not in IMAGE_DTYPES:
        raise SourceError(f"images must be {', '.join(IMAGE_DTYPES)}, not {stored}")
    return dtype


def computable(values: NDArray[Any]) -> NDArray[Any]:
    """A file's stored numbers, in the nearest type that kernels read."""
    if values.dtype.kind not in "biuf":
        raise SourceError(f"its values are {values.dtype}, which no image holds")
    if values.dtype.kind == "f" or values.dtype.name in IMAGE_DTYPES:
        return values.astype(image_dtype(values.dtype), copy=False)
    if values.itemsize == 1:
        return values.astype(np.uint8 if values.dtype == bool else np.int16)
    if (largest := max(int(values.max()), -int(values.min()))) > LARGEST_EXACT:
        raise SourceError(f"it has the value {largest:,}; the limit is {LARGEST_EXACT:,}")
    return values.astype(np.int32, copy=False)


def _strays(images: Any) -> NDArray[np.int64]:
    """For each image, how many values are well outside 0 to 1, and how many are not 0. NaN is not outside."""
    outside = (images < -_OVERSHOOT) | (images > 1 + _OVERSHOOT)
    return np.array([[np.count_nonzero(image) for image in flags] for flags in (outside, images != 0)])
