"""Works out the type of a data set's pixels: their channels, their dtype and the value of white."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DataError, SourceError

Result = TypeVar("Result")

IMAGE_DTYPES = ("uint8", "uint16", "int16", "float16", "float32")
LARGEST_EXACT = 2**24
"""The largest whole number that a pixel may hold. Kernels use float32, which is exact up to this."""

_MAX_VALUES = {"uint8": 255, "uint16": 65535}
_OVERSHOOT = 0.02
"""How far outside 0 to 1 rounding and resampling may leave a pixel. A value further out is an outlier."""
_OUTLIER_SHARE = 0.01
"""The share of the non-zero values that outliers must exceed for floats to count as unbounded."""
_NORMALIZED_ADVICE = (
    "say `normalized: true` if they have no bounds, or `normalized: false` if they are pixels"
)
_VALUES_AT_ONCE = 2**22
_PROBES = 16
_GOLDEN_RATIO = 0.6180339887  # its multiples spread evenly, and match no repeating pattern in the listing


class PixelType(NamedTuple):
    """The channel count, dtype and range that all images of a data set share."""

    channels: int
    dtype: str
    max_value: float | None
    """The value of white, or None if the values have no bounds."""

    @classmethod
    def of(
        cls,
        images: Sequence[NDArray[Any]] | NDArray[Any],
        normalized: bool | None,
        whole_data_set: bool = False,
    ) -> Self:
        """Returns the pixel type of a data set, judged by some or all of its images.

        The first image gives the channels and the dtype. Floats are pixels from 0 to 1, unless most of the
        images have values outside that range.

        Args:
            images: Arrays of (height, width, channels).
            normalized: Whether floats have no bounds, if the user has said so. None lets the values decide.
            whole_data_set: Whether these are all of the images. If not, an odd image with outliers is left
                for `check` to refuse.

        Raises:
            SourceError: The floats have outliers, but too few to show that they have no bounds.
        """
        first = images[0]
        if first.dtype.kind != "f":
            return cls(first.shape[2], first.dtype.name, _MAX_VALUES.get(first.dtype.name))
        if normalized is None:
            per_part = max(_VALUES_AT_ONCE // first.size, 1)
            parts = (images[start : start + per_part] for start in range(0, len(images), per_part))
            batches = parts if isinstance(images, np.ndarray) else (image[None] for image in images)
            outliers, nonzero = np.hstack([*map(_count_outliers, batches)])
            most_have_outliers = 2 * np.count_nonzero(outliers) > np.count_nonzero(nonzero)
            normalized = bool(most_have_outliers and outliers.sum() > _OUTLIER_SHARE * nonzero.sum())
            if outliers.any() and not normalized and (most_have_outliers or whole_data_set):
                raise SourceError(
                    f"its floats are from 0 to 1, except for {outliers.sum():,} of them; {_NORMALIZED_ADVICE}"
                )
        return cls(first.shape[2], first.dtype.name, None if normalized else 1)

    def check(self, image: NDArray[Any], normalized: bool | None) -> None:
        """Checks that an image has this pixel type.

        Args:
            image: An array of (height, width, channels).
            normalized: As in `of`. If the user said that floats are pixels, a few outliers are allowed.

        Raises:
            SourceError: The channels or the dtype differ, or floats that should be from 0 to 1 are not.
        """
        if image.shape[2] != self.channels or image.dtype != np.dtype(self.dtype):
            raise SourceError(
                f"it has {image.shape[2]} channel(s) of {image.dtype}, "
                f"but the first item has {self.channels} of {self.dtype}"
            )
        if self.max_value == 1:
            outliers, nonzero = _count_outliers(image[None])[:, 0]
            if outliers > (0 if normalized is None else _OUTLIER_SHARE * nonzero):
                advice = _NORMALIZED_ADVICE if normalized is None else "clip or scale them first"
                raise SourceError(f"{outliers:,} of its values are not from 0 to 1; {advice}")


class FloatRange:
    """Whether the floats that a transform is given have bounds. Its first call decides for all later ones."""

    def __init__(self) -> None:
        self.is_unbounded: bool | None = None

    def learn(self, pixel_type: PixelType, images: Iterable[NDArray[Any]]) -> None:
        """Takes the type that some images seem to have. Raises `SourceError` if that is in doubt."""
        is_unbounded = pixel_type.max_value is None
        if is_unbounded and (self.is_unbounded is False or all(map(_may_be_bright_pixels, images))):
            raise SourceError(f"only some of the floats are from 0 to 1; on the reader, {_NORMALIZED_ADVICE}")
        self.is_unbounded = is_unbounded


def probe_ids(count: int, most: int = _PROBES) -> Sequence[int]:
    """Returns the ids of up to `most` samples from all over a data set of `count`, starting with 0."""
    return range(count) if count <= most else [int(k * _GOLDEN_RATIO % 1 * count) for k in range(most)]


def probe_images(read: Callable[[int], NDArray[Any]], count: int) -> list[NDArray[Any]]:
    """Returns the images from which to judge a data set's `PixelType`.

    It tries the samples that `probe_ids` picks, and stops at the first good image unless that holds floats.

    Args:
        read: Returns a sample's image.
        count: The number of samples.

    Raises:
        DataError: None of the samples that were tried can be read.
    """
    images: list[NDArray[Any]] = []
    errors = []
    for sample in probe_ids(count):
        try:
            images.append(read(sample))
        except DataError as error:  # a bad file is reported when a batch needs it
            errors.append(error)
        if images and images[0].dtype.kind != "f":
            break
    if not images:
        raise errors[0]
    return images


def first_readable(read: Callable[[int], Result], count: int) -> Result:
    """Returns what `read` gives for the first good sample of `probe_ids`, or raises its first error."""
    errors = []
    for sample in probe_ids(count):
        try:
            return read(sample)
        except DataError as error:  # a bad file is reported when a batch needs it
            errors.append(error)
    raise errors[0]


@functools.lru_cache
def image_dtype(stored: np.dtype[Any]) -> np.dtype[Any]:
    """Returns the dtype in which kernels read an array: in native byte order, and float32 for float64.

    Raises:
        SourceError: The result would not be one of `IMAGE_DTYPES`.
    """
    dtype = np.dtype(np.float32 if stored.str[1:] == "f8" else stored.newbyteorder("="))
    if dtype.name not in IMAGE_DTYPES:
        raise SourceError(f"images must be {', '.join(IMAGE_DTYPES)}, not {stored}")
    return dtype


def to_kernel_dtype(values: NDArray[Any]) -> NDArray[Any]:
    """Returns a file's stored numbers in the nearest dtype that kernels read.

    Raises:
        SourceError: The values are not real numbers, or an integer's magnitude is above `LARGEST_EXACT`.
    """
    if values.dtype.kind not in "biuf":
        raise SourceError(f"its values are {values.dtype}, which no image holds")
    if values.dtype.kind == "f" or values.dtype.name in IMAGE_DTYPES:
        return values.astype(image_dtype(values.dtype), copy=False)
    if values.itemsize == 1:
        return values.astype(np.uint8 if values.dtype == bool else np.int16)
    if (largest := max(int(values.max()), -int(values.min()))) > LARGEST_EXACT:
        raise SourceError(f"it has the value {largest:,}; the limit is {LARGEST_EXACT:,}")
    return values.astype(np.int32, copy=False)


def _may_be_bright_pixels(image: NDArray[Any]) -> bool:
    """Whether floats may be pixels with highlights above 1, as reflectance has on clouds."""
    return not ((image < -_OVERSHOOT) | (image > 2)).any()


def _count_outliers(images: Any) -> NDArray[np.int64]:
    """Counts each image's outliers (row 0 of the result) and non-zero values (row 1). NaN is no outlier."""
    outside = (images < -_OVERSHOOT) | (images > 1 + _OVERSHOOT)
    return np.array([[np.count_nonzero(image) for image in flags] for flags in (outside, images != 0)])
