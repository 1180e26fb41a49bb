"""Lowers a resize that samples the points which OpenCV's does."""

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
    """Resizes an image that has no annotations, with no antialiasing.

    `step_y` and `step_x` are how many input pixels apart the result's pixels are. Nearest takes the input's
    pixel at each one's top left corner, and not at its centre.
    """
    nearest = interpolation is Interpolation.NEAREST
    support = primitives.filter_support(interpolation)
    return image.moved(
        primitives.resample(interpolation, False, image.format.dtype, image.format.channels),
        height,
        width,
        xx=step_x,
        yy=step_y,
        x0=nearest * (_NUDGE - step_x / 2),
        y0=nearest * (_NUDGE - step_y / 2),
        margin_x=support,
        margin_y=support,
        exact=nearest,
    )
