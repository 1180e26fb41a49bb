"""Data sets whose readers give pixels and need no decoder, and the addresses of images in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import check_pixels
from rocal_py.sources.base import Source
from rocal_py.sources.fields import Field
from rocal_py.sources.pixel_types import PixelType
from rocal_py.types import Layout


class PixelAddresses(NamedTuple):
    """The addresses, sizes and strides of some images in memory, by which kernels read them.

    Each field but `owner` has a value for each image, or is one number that the whole data set shares.
    Strides are in elements.
    """

    address: Any
    height: Any
    width: Any
    stride_y: Any
    stride_x: Any
    stride_c: Any
    owner: object
    """The object that keeps the memory alive."""

    @classmethod
    def of(
        cls,
        images: Sequence[NDArray[Any]],
        channels: int,
        dtype: str,
        size: tuple[Any, Any] | None = None,
        planar: bool = False,
    ) -> Self:
        """Returns where some arrays are in memory, after copying any that is not contiguous and aligned.

        Args:
            images: Arrays of (height, width, channels).
            channels: The number of channels that the plan expects.
            dtype: The type that the plan expects.
            size: The height and width that the plan expects, for all images or for each. None allows any.
            planar: Whether they are to lie in memory a channel after another, and not packed.

        Raises:
            DecodeError: An array is not what the plan expects.
        """
        if planar:
            planes = (np.require(image.transpose(2, 0, 1), requirements=("C", "A")) for image in images)
            owner = [image.transpose(1, 2, 0) for image in planes]
        else:
            owner = [np.require(image, requirements=("C", "A")) for image in images]
        rows = np.array([(image.ctypes.data, *image.shape[:2]) for image in owner], np.int64)
        address, height, width = rows.reshape(-1, 3).T
        sides: tuple[Any, Any] = size or (height, width)
        for image, fits in zip(owner, (height == sides[0]) & (width == sides[1]), strict=True):
            check_pixels(image, dtype, channels, fits)
        if planar:
            return cls(address, *sides, sides[1], 1, sides[0] * sides[1], owner)
        return cls(address, *sides, sides[1] * channels, channels, 1, owner)


class PixelSource(Source):
    """A source whose reader gives images, with no decoder op after it."""

    pixel_type: PixelType
    layout = Layout.NHWC
    """The layout that the images have at the start of the graph, however they lie in memory."""
    holds_bands = False
    """Whether a fourth channel is always a band, and never alpha."""


@dataclass(frozen=True, eq=False)
class PixelField(Field):
    """An image for each sample, which is read where it lies in memory."""

    pixel_type: PixelType
    layout: Layout
    locate: Callable[[NDArray[np.int64]], PixelAddresses]
    """Returns where the images of these samples are."""
