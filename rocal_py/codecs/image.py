"""What every codec offers: a picture whose header is read and whose pixels are not yet."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_PIXELS, MAX_SIDE

Bytes = NDArray[np.uint8]
Color = Literal["rgb", "gray"]
Window = tuple[int, int, int, int]
"""x0, y0, x1, y1, with the ends excluded."""


class Patch(NamedTuple):
    """Pixels that cover at least a window. Those outside the window may hold anything."""

    pixels: Bytes
    """(height, width, channels). Rows may be strided; the pixels within a row are packed."""
    x: int
    y: int


class EncodedImage(ABC):
    """A picture as it is stored, before its EXIF orientation is applied."""

    width: int
    height: int
    orientation = 1
    max_reduction = 1
    indexable = False

    def build_index(self) -> Bytes | None:
        """A flat blob that lets `decode` skip what lies outside its window, if the file allows one."""
        return None

    @abstractmethod
    def decode(
        self, window: Window | None, color: Color, reduction: int = 1, index: Bytes | None = None
    ) -> Patch:
        """Decodes a window, or everything, of the picture at 1 / `reduction` of its size, rounded up."""

    def _checked(self, window: Window | None, reduction: int) -> Window:
        """The window in plain integers. One that the picture does not have is the caller's bug."""
        if reduction not in (1, 2, 4, 8) or reduction > self.max_reduction:
            raise ValueError(f"this picture cannot be decoded at 1/{reduction} of its size")
        width, height = -(-self.width // reduction), -(-self.height // reduction)
        if window is None:
            return 0, 0, width, height
        x0, y0, x1, y1 = window
        if not (0 <= x0 <= x1 <= width and 0 <= y0 <= y1 <= height):
            raise ValueError(f"the window {window} is not within {width} × {height}")
        return int(x0), int(y0), int(x1), int(y1)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise DecodeError(f"the picture is {width} × {height}; it must have 1 to {MAX_PIXELS:,} pixels")
    if max(width, height) > MAX_SIDE:
        raise DecodeError(f"the picture is {width} × {height}; the limit for a side is {MAX_SIDE:,} pixels")
