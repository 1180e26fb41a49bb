"""`EncodedImage`, the interface that every codec implements, and the types and checks that codecs share."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_PIXELS, MAX_SIDE

Bytes = NDArray[np.uint8]
Color = Literal["rgb", "gray"]
CHANNELS: dict[Color, int] = {"rgb": 3, "gray": 1}
Window = tuple[int, int, int, int]
"""A rectangle of an image: x0, y0, x1, y1, with the ends excluded."""

ORIENTATIONS = np.array([(n >= 5, n in (2, 3, 6, 7), n in (3, 4, 7, 8)) for n in range(9)])
"""By EXIF orientation: whether to transpose the stored pixels, and then to flip them along x and along y."""


class Patch(NamedTuple):
    """Decoded pixels that cover at least a window. Pixels outside that window may hold anything."""

    pixels: Bytes
    """(height, width, channels). Rows may be strided; the pixels within a row are packed."""
    x: int
    y: int
    """Where the first pixel lies in the image, after any downscale."""


class EncodedImage(ABC):
    """An image file whose header has been read, and whose pixels are decoded on request.

    Its size, windows and pixels are as stored: the EXIF orientation is not applied.
    """

    width: int
    height: int
    orientation = 1
    """The EXIF orientation, from 1 to 8."""
    max_downscale = 1
    """The largest factor by which `decode` can shrink the image."""
    indexable = False
    """Whether it is a JPEG that the compiled decoder takes, and so can have a seek index."""
    lossy = False
    """Whether its compression may have changed its values."""
    bands_lack_alpha = False
    """Whether the last of two or four stored bands is something other than alpha."""
    white = 255
    """The stored value of white, if the image has more than 8 bits."""

    @abstractmethod
    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        """Decodes a window of the image to 8-bit RGB or grey.

        Args:
            window: The pixels wanted, in the reduced image, or None for all of them.
            color: "rgb" or "gray".
            downscale: 1, 2, 4 or 8, up to `max_downscale`. The image's sides are divided by it and rounded
                up.

        Raises:
            DecodeError: The file is damaged, or its values cannot be converted to `color`.
            ValueError: The image has no such window or downscale.
        """

    @abstractmethod
    def stored_values(self) -> NDArray[Any]:
        """Returns the numbers that the file holds, as (height, width, bands), at their own depth.

        No palette, inversion or scaling is applied, and alpha is a band like any other.
        """

    def decode_deep(self, color: Color) -> NDArray[np.uint16]:
        """Decodes the whole image to 16-bit RGB or grey, with white at 65535 and none of its levels lost."""
        if self.white == 255:
            return self.decode(None, color).pixels.astype(np.uint16) * np.uint16(257)
        values = self._deep_colors() * (65535 / self.white)
        if color == "gray" and values.shape[2] == 3:
            values = values @ np.array([[0.299], [0.587], [0.114]])
        shape = *values.shape[:2], 3 if color == "rgb" else 1
        return np.broadcast_to(np.rint(values).clip(0, 65535), shape).astype(np.uint16)

    def _deep_colors(self) -> NDArray[Any]:
        """Returns the stored grey or RGB values, without alpha."""
        values = self.stored_values()
        return values[..., : 3 if values.shape[2] >= 3 else 1]

    def _checked_window(self, window: Window | None, downscale: int) -> Window:
        """Returns the window as plain integers. A bad request is the caller's bug, so a `ValueError`."""
        if downscale not in (1, 2, 4, 8) or downscale > self.max_downscale:
            raise ValueError(f"this image cannot be decoded at 1/{downscale} of its size")
        width, height = -(-self.width // downscale), -(-self.height // downscale)
        if window is None:
            return 0, 0, width, height
        x0, y0, x1, y1 = window
        if not (0 <= x0 <= x1 <= width and 0 <= y0 <= y1 <= height):
            raise ValueError(f"the window {window} is not within {width} × {height}")
        return int(x0), int(y0), int(x1), int(y1)


def check_size(width: int, height: int) -> None:
    """Raises `DecodeError` if an image of this size is empty or over the limits."""
    if not 0 < width * height <= MAX_PIXELS:
        raise DecodeError(f"the image is {width} × {height}; it must have 1 to {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_SIDE:
        raise DecodeError(f"the image is {width} × {height}; the limit for a side is {MAX_SIDE:,} pixels")


def upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Returns a view of stored pixels with their EXIF orientation applied."""
    transposes, flips_x, flips_y = ORIENTATIONS[orientation]
    turned = pixels.swapaxes(0, 1) if transposes else pixels
    return turned[:: -1 if flips_y else 1, :: -1 if flips_x else 1]


def check_pixels(pixels: NDArray[Any], dtype: DTypeLike, channels: int, fits: bool) -> None:
    """Raises `DecodeError` unless decoded pixels have the type, channels and size that the plan expects.

    Kernels read pixels by their address and check nothing, so all pixels must come through here first. `fits`
    is the caller's verdict on their size.
    """
    if not fits or pixels.shape[2:] != (channels,) or pixels.dtype != dtype:
        raise DecodeError(
            f"its pixels are {pixels.dtype} of shape {pixels.shape}, which is not what its header promised"
        )
