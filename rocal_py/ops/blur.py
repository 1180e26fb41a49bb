"""Blurring and sharpening. Unless an op says otherwise, the image is mirrored about its edge pixels."""

import functools
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Float, Int, NonNegative, Random, Within
from rocal_py.builtins.math import j1
from rocal_py.errors import GraphError
from rocal_py.lowering.geometry import resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.stencil import average, column, sharpen, smooth, stencil
from rocal_py.ops.declare import op
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import stencils
from rocal_py.types import Interpolation

Window = Annotated[Int, Within(1, 1023)]

_FIRST_DARK_RING, _SECOND_DARK_RING = 3.8317059702, 7.0155866698  # zeros of j1


@op
def blur(image: Image, *, window_size: Window | None = None) -> Image:
    """The mean of a square window, whose side is odd: by default 3."""
    radius = _radius(3 if window_size is None else window_size, "window_size")
    return smooth(image, radius, np.ones(_most(radius) + 1))


@op
def gaussian_blur(
    image: Image,
    *,
    sigma: Annotated[Float, Within(0, 128), Random(0.1, 2)] = None,
    kernel_size: Window | None = None,
) -> Image:
    """A Gaussian of deviation `sigma`, by default from 0.1 to 2, as torchvision's `GaussianBlur`.

    It reaches 4 `sigma`, or as far as an odd `kernel_size` lets it.
    """
    radius = np.floor(4 * sigma + 0.5).astype(np.int64)
    if kernel_size is not None:
        radius = np.minimum(radius, _radius(kernel_size, "kernel_size"))
    distances = np.arange(_most(radius) + 1) / column(np.maximum(sigma, 1e-3))
    return smooth(image, radius, np.exp(-0.5 * distances**2))


@op
def motion_blur(
    image: Image,
    *,
    kernel_size: Annotated[Window, Random(3, 7)] = None,
    angle: Annotated[Float, Random(0, 180)] = None,
) -> Image:
    """The mean of a line of `kernel_size` pixels, `angle` degrees anticlockwise from the horizontal.

    Each is random unless it is given: 3 to 7 pixels, at any angle.
    """
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    offsets = np.arange(_most(kernel_size) or 1) - column(kernel_size // 2)
    along = offsets / column(np.maximum(abs(cos), abs(sin)))
    x, y = np.rint(along * column(cos)), np.rint(along * column(-sin))
    return average(image, kernel_size // 2, kernel_size, x, y, np.ones(x.shape[-1]))


@op
def defocus_blur(image: Image, *, radius: Annotated[Float, Within(0, 16), Random(1, 4)] = 0.0) -> Image:
    """The Airy pattern of a round aperture, whose first dark ring is at `radius`, out to the second."""
    reach = radius * (_SECOND_DARK_RING / _FIRST_DARK_RING)
    whole = np.floor(reach).astype(np.int64)
    x, y, distances, rings = _disc(_most(whole) + 1)
    phases = np.maximum(distances * _FIRST_DARK_RING / column(np.maximum(radius, 1e-3)), 1e-9)
    count = distances[rings].searchsorted(np.maximum(reach, 0.5))
    return average(image, whole, count, x, y, ((j1(phases) / phases) ** 2)[..., rings])


@op
def median_blur(image: Image, *, kernel_size: Annotated[Int, Within(1, 11)] = 3) -> Image:
    """The median of a square window, whose side is odd. Beyond the edge its pixels repeat."""
    radii, result = _radius(kernel_size, "kernel_size"), image
    for radius in sorted(set(np.ravel(radii).tolist()) - {0}):
        median = stencils.median(radius, image.format.dtype)
        result = stencil(image, median, radius, exact=True).where(radii == radius, result)
    return result


@op
def sharpness(image: Image, *, factor: Annotated[NonNegative, Random(0.1, 1.9)] = 1.0) -> Image:
    """As Pillow's `ImageEnhance.Sharpness`: 0 smooths, 1 changes nothing, and more sharpens."""
    return sharpen(image, factor)


@op
def pixelate(image: Image, *, pixelate_percent: Annotated[Float, Within(0, 100)] = 50.0) -> Image:
    """Shrinks each side by this percentage, with no antialiasing, and repeats pixels to regain the size."""
    sides = image.height, image.width
    height, width = (np.maximum(side * (100 - pixelate_percent) // 100, 1).astype(np.int64) for side in sides)
    small = resample(replace(image, annotations={}), height, width, antialias=False)
    return replace(image, steps=resample(small, *sides, Interpolation.NEAREST).steps)


def _radius(size: PerSample, name: str) -> PerSample:
    if np.any(even := size % 2 == 0):
        found = np.extract(even, size)[0]
        raise GraphError(f"`{name}` must be odd, not {found}; to draw it, list sizes: {{values: [3, 5, 7]}}")
    return size // 2


def _most(values: PerSample) -> int:
    return int(np.max(values, initial=0))


@functools.cache
def _disc(radius: int) -> tuple[NDArray[Any], ...]:
    """The offsets x and y within a radius, nearest first; the distances that occur, and which each has."""
    x, y = np.indices((2 * radius + 1,) * 2).reshape(2, -1) - radius
    squares = x * x + y * y
    order = squares.argsort(kind="stable")[: np.count_nonzero(squares <= radius**2)]
    distinct, rings = np.unique(squares[order], return_inverse=True)
    return x[order], y[order], np.sqrt(distinct), rings
