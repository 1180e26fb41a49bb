"""Data sets whose samples are pixels already."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import check_planned
from rocal_py.sources.base import Source
from rocal_py.sources.fields import Field
from rocal_py.sources.pixel_types import PixelType
from rocal_py.types import Layout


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
    def of(
        cls, images: Sequence[NDArray[Any]], channels: int, dtype: str, size: tuple[Any, Any] | None = None
    ) -> Self:
        """From arrays of (height, width, channels). `size` is what was planned: for all, or for each."""
        owner = [np.require(image, requirements=("C", "A")) for image in images]
        facts = np.array([(image.ctypes.data, *image.shape[:2]) for image in owner], np.int64)
        address, height, width = facts.reshape(-1, 3).T
        sides: tuple[Any, Any] = size or (height, width)
        for image, fits in zip(owner, (height == sides[0]) & (width == sides[1]), strict=True):
            check_planned(image, dtype, channels, fits)
        return cls(address, *sides, sides[1] * channels, channels, 1, owner)


class PixelSource(Source):
    """Its reader gives images, with no decoder after it."""

    pixel_type: PixelType
    layout = Layout.NHWC
    """That its images start with, however they lie in memory."""


@dataclass(frozen=True, eq=False)
class PixelField(Field):
    """An image for each sample, which is read where it lies in memory."""

    pixel_type: PixelType
    layout: Layout
    locate: Callable[[NDArray[np.int64]], Pixels]
    """Returns where the images of these samples are."""
