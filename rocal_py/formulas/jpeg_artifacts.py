"""The lossy stages of saving a JPEG and loading it, in float32, for `jpeg_compression` on both devices.

Values of Y, Cb and Cr are centred on 0.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, floor, mad, rint
from rocal_py.builtins.compiler import inline
from rocal_py.formulas.color import LUMA, luma

QUANTIZATION_TABLES = np.array(  # ITU-T T.81, tables K.1 and K.2, side by side
    [
        [16, 11, 10, 16, 24, 40, 51, 61, 17, 18, 24, 47, 99, 99, 99, 99],
        [12, 12, 14, 19, 26, 58, 60, 55, 18, 21, 26, 66, 99, 99, 99, 99],
        [14, 13, 16, 24, 40, 57, 69, 56, 24, 26, 56, 99, 99, 99, 99, 99],
        [14, 17, 22, 29, 51, 87, 80, 62, 47, 66, 99, 99, 99, 99, 99, 99],
        [18, 22, 37, 56, 68, 109, 103, 77, 99, 99, 99, 99, 99, 99, 99, 99],
        [24, 35, 55, 64, 81, 104, 113, 92, 99, 99, 99, 99, 99, 99, 99, 99],
        [49, 64, 78, 87, 103, 121, 120, 101, 99, 99, 99, 99, 99, 99, 99, 99],
        [72, 92, 95, 98, 112, 100, 103, 99, 99, 99, 99, 99, 99, 99, 99, 99],
    ],
    np.float32,
)
_GAINS = np.sqrt(np.where(np.arange(8) == 0, 1, 2) / 8)[:, None]
DCT = (_GAINS * np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8)).astype(np.float32)
"""The matrix of the discrete cosine transform. Its transpose is its inverse."""
_BLUE_RANGE, _RED_RANGE = 2 * (1 - LUMA[2]), 2 * (1 - LUMA[0])


@inline
def to_ycbcr(r: Any, g: Any, b: Any) -> tuple[Any, Any, Any]:
    """Returns a colour's Y, Cb and Cr, as whole numbers."""
    grey = luma(r, g, b)
    return rint(grey) - 128, rint((b - grey) * (1 / _BLUE_RANGE)), rint((r - grey) * (1 / _RED_RANGE))


@inline
def mean_chroma(total: Any, is_odd: Any) -> Any:
    """Returns the mean of 2×2 values from their total. Halves round up where the column `is_odd`."""
    return floor((total + is_odd + 1) * 0.25)


@inline
def scale_quantum(entry: Any, percent: Any) -> Any:
    """Returns an entry of the `QUANTIZATION_TABLES`, scaled as libjpeg scales it."""
    return clamp(floor(mad(entry, percent, 50.0) / 100), 1.0, 255.0)


@inline
def quantize(coefficient: Any, quantum: Any) -> Any:
    """Rounds a coefficient to a multiple of the quantum."""
    # Scaled up very slightly, so that halves round away from zero as they do in libjpeg.
    return rint(coefficient * (1 + 2.0**-16) / quantum) * quantum


@inline
def to_level(centered: Any) -> Any:
    """Returns a float that truncates to the nearest byte, which is centred on 128."""
    return clamp(centered + 128.5, 0.0, 255.0)


@inline
def to_rgb(grey: Any, cb: Any, cr: Any) -> tuple[Any, Any, Any]:
    """Returns the colour of a grey level from 0 to 255, and Cb and Cr."""
    blue, red = cb * _BLUE_RANGE, cr * _RED_RANGE
    green = mad(blue, -LUMA[2] / LUMA[1], red * (-LUMA[0] / LUMA[1]))
    return grey + red, grey + green, grey + blue
