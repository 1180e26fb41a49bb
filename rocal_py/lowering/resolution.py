"""Lowers a resize that samples the points which OpenCV's does."""

import numpy as np

from rocal_py.lowering.image import Image
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import geometry as primitives
from rocal_py.types import Interpolation

_NUDGE = 1e-7
"""Keeps a point on the border of two pixels in the second, whatever the rounding errors."""


def resample_as_opencv(
    image: Image,
    height: PerSample,
    width: PerSample,
    step_y: PerSample,
    step_x: PerSample,
    interpolation: Interpolation,
) -> Image:
    """Resizes an image that has no annotations. Only the filters that always antialias do so.

    `step_y` and `step_x` are how many input pixels apart the result's pixels are. Nearest takes the input's
    pixel at each one's top left corner, and not at its centre.
    """
    nearest = interpolation is Interpolation.NEAREST
    antialias = interpolation in (Interpolation.TRIANGULAR, Interpolation.AREA)
    support = primitives.filter_support(interpolation)
    return image.moved(
        primitives.resample(interpolation, antialias, image.format.dtype, image.format.channels),
        height,
        width,
        xx=step_x,
        yy=step_y,
        x0=nearest * (_NUDGE - step_x / 2),
        y0=nearest * (_NUDGE - step_y / 2),
        margin_x=support * (np.maximum(step_x, 1) if antialias else 1),
        margin_y=support * (np.maximum(step_y, 1) if antialias else 1),
        exact=nearest,
    )
