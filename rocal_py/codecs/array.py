"""An array of pixels behind the interface of an encoded image, for a graph that expects files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import Color, EncodedImage, Patch, Window, check_size
from rocal_py.codecs.pillow import as_pillow, from_pillow
from rocal_py.errors import SourceError


class ArrayImage(EncodedImage):
    """An image whose pixels are in an array of (height, width, channels)."""

    def __init__(self, pixels: NDArray[Any]) -> None:
        self._pixels = pixels
        self.height, self.width, channels = pixels.shape
        check_size(self.width, self.height * bool(channels))
        self.white = 65535 if pixels.dtype == np.uint16 and channels <= 4 else 255

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        pixels = self._pixels
        if pixels.dtype != np.uint8 or pixels.shape[2] > 4:
            raise SourceError(
                "for this pipeline's decoder, an image array must be uint8 with up to 4 channels, "
                f"not {pixels.dtype} {pixels.shape}; give the decoder `output_type: unchanged`"
            )
        return Patch(from_pillow(as_pillow(pixels), color), 0, 0)

    def stored_values(self) -> NDArray[Any]:
        return self._pixels
