"""Blurring and sharpening. Unless an op says otherwise, the image is mirrored about its edge pixels."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from rocal_py.arguments import Float, Int, NonNegative, Random, Within
from rocal_py.lowering.blur_filters import airy_blur, largest, window_radius
from rocal_py.lowering.geometry import resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.stencil import average, column, sharpen, smooth, stencil
from rocal_py.ops.declare import op
from rocal_py.primitives import stencils
from rocal_py.types import Interpolation

WindowSide = Annotated[Int, Within(1, 1023)]


@op
def blur(image: Image, *, window_size: WindowSide | None = None) -> Image:
    """Blurs the image by giving each pixel the mean of the square window around it.

    `window_size` is the window's side in pixels: by default 3. An even side is an error.
    """
    radius = window_radius(3 if window_size is None else window_size, "window_size")
    return smooth(image, radius, np.ones(largest(radius) + 1))


@op
def gaussian_blur(
    image: Image,
    *,
    sigma: Annotated[Float, Within(0, 128), Random(0.1, 2)] = None,
    kernel_size: WindowSide | None = None,
) -> Image:
    """Blurs the image with a Gaussian filter, as torchvision's `GaussianBlur`.

    `sigma` is the standard deviation in pixels, by default drawn from 0.1 to 2. The filter reaches 4 `sigma`
    each way, or less if it would not fit in a window of `kernel_size` pixels a side. An even `kernel_size` is
    an error.
    """
    radius = np.floor(4 * sigma + 0.5).astype(np.int64)
    if kernel_size is not None:
        radius = np.minimum(radius, window_radius(kernel_size, "kernel_size"))
    distances = np.arange(largest(radius) + 1) / column(np.maximum(sigma, 1e-3))
    return smooth(image, radius, np.exp(-0.5 * distances**2))


@op
def motion_blur(
    image: Image,
    *,
    kernel_size: Annotated[WindowSide, Random(3, 7)] = None,
    angle: Annotated[Float, Random(0, 180)] = None,
) -> Image:
    """Smears the image along a line, as a moving camera does.

    Each pixel becomes the mean of a line of `kernel_size` pixels, `angle` degrees anticlockwise from the
    horizontal. Each argument is random unless it is given: 3 to 7 pixels, at any angle.
    """
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    offsets = np.arange(largest(kernel_size) or 1) - column(kernel_size // 2)
    along = offsets / column(np.maximum(abs(cos), abs(sin)))
    x, y = np.rint(along * column(cos)), np.rint(along * column(-sin))
    return average(image, kernel_size // 2, kernel_size, x, y, np.ones(x.shape[-1]))


@op
def defocus_blur(image: Image, *, radius: Annotated[Float, Within(0, 16), Random(1, 4)] = 0.0) -> Image:
    """Blurs the image as a lens that is out of focus does.

    The filter is the Airy pattern of a round aperture. Its first dark ring is `radius` pixels from the
    centre, and it ends at the second.
    """
    return airy_blur(image, radius)


@op
def median_blur(image: Image, *, kernel_size: Annotated[Int, Within(1, 11)] = 3) -> Image:
    """Removes specks by giving each pixel the median of the square window around it.

    `kernel_size` is the window's side in pixels; an even side is an error. Beyond the image, its edge pixels
    repeat.
    """
    radii = window_radius(kernel_size, "kernel_size")
    result = image
    for radius in sorted(set(np.ravel(radii).tolist()) - {0}):
        median = stencils.median(radius, image.format.dtype)
        result = stencil(image, median, radius, exact=True).where(radii == radius, result)
    return result


@op
def sharpness(image: Image, *, factor: Annotated[NonNegative, Random(0.1, 1.9)] = 1.0) -> Image:
    """Sharpens or softens the image, as Pillow's `ImageEnhance.Sharpness`.

    A `factor` of 0 smooths, 1 changes nothing, and more sharpens.
    """
    return sharpen(image, factor)


@op
def pixelate(image: Image, *, pixelate_percent: Annotated[Float, Within(0, 100)] = 50.0) -> Image:
    """Makes the image blocky, and keeps its size.

    It shrinks each side by `pixelate_percent` per cent, with no antialiasing, and repeats pixels to regain
    the size. So 50 gives blocks of 2 × 2 pixels, and 75 blocks of 4 × 4.
    """
    sides = image.height, image.width
    height, width = (np.maximum(side * (100 - pixelate_percent) // 100, 1).astype(np.int64) for side in sides)
    small = resample(replace(image, annotations={}), height, width, antialias=False)
    return replace(image, steps=resample(small, *sides, Interpolation.NEAREST).steps)
