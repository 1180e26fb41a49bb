"""Reads NumPy's .npy files, as arrays or as images."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import Color, EncodedImage, Patch, Window, check_size
from rocal_py.errors import DecodeError

SIGNATURE = np.lib.format.MAGIC_PREFIX


def parse_npy(data: bytes) -> NDArray[Any]:
    """Returns the array in a .npy file, as a view of the file's bytes.

    `np.load` is avoided because it would first allocate whatever size the header claims.

    Raises:
        DecodeError: The file is damaged, or is not a .npy file of numbers.
    """
    npy = np.lib.format
    stream = io.BytesIO(data)
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(stream)
        values = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
        return values.reshape(shape, order="F" if fortran else "C")
    except Exception as error:  # the header is parsed as a Python literal, which can fail in many ways
        raise DecodeError(f"the file is damaged, or no .npy file of numbers: {error}") from error


class NpyImage(EncodedImage):
    """A .npy file of shape (height, width) or (height, width, channels). It has only stored values."""

    def __init__(self, data: bytes) -> None:
        self._values = np.atleast_3d(parse_npy(data))
        if self._values.ndim > 3:
            raise DecodeError(f"an image has two or three axes, but this has the shape {self._values.shape}")
        self.height, self.width, channels = self._values.shape
        check_size(self.width, self.height * bool(channels))
        self.white = 65535 if self._values.dtype == np.uint16 and channels <= 4 else 255

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        raise DecodeError(
            "a .npy array cannot be converted to 8-bit RGB or grey; give `output_type: unchanged`"
        )

    def stored_values(self) -> NDArray[Any]:
        return self._values
