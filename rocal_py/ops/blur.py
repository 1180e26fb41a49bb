"""Blurring and sharpening. Unless an op says otherwise, the image is mirrored about its edge pixels."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from rocal_py.arguments import Float, Fraction, Int, NonNegative, Random, Within
from rocal_py.formulas import noise, pairs
from rocal_py.lowering.blur_filters import (
    airy_blur,
    gaussian_profile,
    largest,
    mix_with_filtered,
    opencv_profile,
    soft_disc_blur,
    window_radius,
)
from rocal_py.lowering.color import noise_key, rounded_to, tonal_channels, unrounded
from rocal_py.lowering.geometry import resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.resolution import resample_as_opencv
from rocal_py.lowering.stencil import average, column, sharpen, smooth, stencil
from rocal_py.lowering.warp import jitter_pixels
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import stack
from rocal_py.primitives import pointwise, stencils
from rocal_py.primitives.geometry import coordinate_map
from rocal_py.types import Interpolation

WindowSide = Annotated[Int, Within(1, 1023)]
Sigma = Annotated[Float, Within(0, 128)]
Alpha = Annotated[Fraction, Random(0.2, 0.5)]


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
    return smooth(image, radius, gaussian_profile(radius, sigma))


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
def streak_blur(
    image: Image,
    *,
    random: Stream,
    kernel_size: WindowSide = 7,
    angle: Annotated[Float, Random(0, 360)] = None,
    direction: Annotated[Float, Within(-1, 1), Random(-1, 1)] = 0.0,
    shifted: bool = False,
) -> Image:
    """Smears the image along a line that need not be centred on the pixel, as Albumentations' `MotionBlur`.

    The line spans the circle within a window of `kernel_size` pixels a side, which is odd. Its `angle` is as
    in `motion_blur`. A `direction` of 1 leaves only its forward half, and -1 only its backward half. With
    `shifted` it moves at random, by up to a quarter of the window along each axis.
    """
    radius = window_radius(kernel_size, "kernel_size")
    start, end = (
        column(radius * share) for share in (np.maximum(direction, 0) - 1, np.minimum(direction, 0) + 1)
    )
    along = start + (end - start) * np.arange(2 * largest(radius) + 1) / column(np.maximum(2 * radius, 1))
    shifts = (random.uniforms(2).T - 0.5) * radius * shifted
    axes = np.cos(np.radians(angle)), -np.sin(np.radians(angle))
    center = column(radius)
    x, y = (
        np.rint(center + column(axis) * along + column(shift)).clip(0, 2 * center) - center
        for axis, shift in zip(axes, shifts, strict=True)
    )
    is_new = (np.diff(x, prepend=np.inf) != 0) | (np.diff(y, prepend=np.inf) != 0)
    is_new &= np.arange(x.shape[-1]) < column(kernel_size)
    x, y = (np.take_along_axis(offsets, (~is_new).argsort(kind="stable"), axis=1) for offsets in (x, y))
    return average(image, radius, is_new.sum(axis=1), x, y, np.ones(x.shape[-1]))


@op
def defocus_blur(image: Image, *, radius: Annotated[Float, Within(0, 16), Random(1, 4)] = 0.0) -> Image:
    """Blurs the image as a lens that is out of focus does.

    The filter is the Airy pattern of a round aperture. Its first dark ring is `radius` pixels from the
    centre, and it ends at the second.
    """
    return airy_blur(image, radius)


@op
def disc_blur(
    image: Image,
    *,
    radius: Annotated[Int, Within(0, 64), Random(3, 10)] = 3,
    sigma: Annotated[Sigma, Random(0.1, 0.5)] = 0.3,
) -> Image:
    """Blurs the image with a disc of `radius` pixels, as Albumentations' `Defocus` and ImageNet-C do.

    A Gaussian of deviation `sigma` softens the disc's edge, by one pixel, or two above a radius of 8. As in
    those, a radius of 8 or more then brightens the image a little: by up to 2% at a `sigma` of 0.5.
    """
    return soft_disc_blur(image, radius, sigma)


@op
def glass_blur(
    image: Image,
    *,
    random: Stream,
    sigma: Sigma = 0.7,
    max_delta: Annotated[Int, Within(1, 256)] = 4,
    iterations: Annotated[int, Within(1, 32)] = 2,
) -> Image:
    """Shows the image as through frosted glass, as the fast mode of Albumentations' `GlassBlur`.

    Between two Gaussian blurs of deviation `sigma`, pixels swap with random ones up to `max_delta` away,
    `iterations` times over. Each pixel draws for itself which one lands on it, with the chances that the
    swaps would give. Annotations stay as they are.
    """
    radius = np.rint(6 * sigma + 1).astype(np.int64) // 2
    profile = gaussian_profile(radius, sigma)
    last_inner = image.width - max_delta, image.height - max_delta
    params = max_delta, *last_inner, 1 / np.log1p(-1 / (2 * max_delta) ** 2)
    image = smooth(image, radius, profile)
    for number in range(iterations):
        key = noise_key(random.child(number))
        image = jitter_pixels(image, coordinate_map(noise.glass), stack(*key, *params), max_delta)
    return smooth(image, radius, profile)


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
def sharpen_filter(
    image: Image, *, alpha: Alpha = 0.35, lightness: Annotated[NonNegative, Random(0.5, 1)] = 1.0
) -> Image:
    """Sharpens the image with a 3 × 3 filter, as Albumentations' `Sharpen`.

    The filter gives `8 + lightness` times a value, less its eight neighbours, so a `lightness` below 1
    darkens. `alpha` is the filtered image's share of the result.
    """
    tonal_channels(image)
    window = {(x, y): -1 for y in (-1, 0, 1) for x in (-1, 0, 1)}
    return mix_with_filtered(image, alpha, window | {(0, 0): 8 + lightness})


@op
def emboss_filter(
    image: Image, *, alpha: Alpha = 0.35, strength: Annotated[NonNegative, Random(0.2, 0.7)] = 0.45
) -> Image:
    """Makes edges stand out as in a relief, with the 3 × 3 filter of Albumentations' `Emboss`.

    The filter adds the differences across a pixel: `1 + strength` times that from its top left to its bottom
    right, and `strength` times those along x and y. `alpha` is the filtered image's share of the result.
    """
    tonal_channels(image)
    after = {(1, 0): strength, (0, 1): strength, (1, 1): 1 + strength}
    before = {(-x, -y): -weight for (x, y), weight in after.items()}
    return mix_with_filtered(image, alpha, {**before, (0, 0): 1, **after})


@op
def unsharp_mask(
    image: Image,
    *,
    kernel_size: WindowSide = 5,
    sigma: Sigma = 0.0,
    alpha: Annotated[NonNegative, Random(0.2, 0.5)] = 0.35,
    threshold: NonNegative = 10.0,
) -> Image:
    """Sharpens edges and leaves smooth areas alone, as Albumentations' `UnsharpMask`.

    It adds `alpha` times the difference between the image and a Gaussian blur of it. That happens where the
    difference is above `threshold`, in 0–255 units, through a mask that is blurred in the same way. The
    blur's window is `kernel_size` pixels a side, which is odd. A `sigma` of 0 picks one for that size.
    """
    tonal_channels(image)
    format = image.format
    radius = window_radius(kernel_size, "kernel_size")
    profile = opencv_profile(radius, sigma)
    blurred = smooth(image, radius, profile, rounded=False)
    edges, change = (
        image.then(pointwise.each_pair(formula), unrounded(format), params=params, other=blurred.steps)
        for formula, params in (
            (pairs.differs, stack(threshold * format.unit)),
            (pairs.sharpening, stack(alpha, format.max_value)),
        )
    )
    masked = smooth(edges, radius, profile).then(pointwise.each_pair(pairs.product), other=change.steps)
    return rounded_to(masked.then(pointwise.add, other=image.steps), format)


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


@op
def low_resolution(
    image: Image,
    *,
    scale: Annotated[Float, Within(0, 1, open=True)] = 0.25,
    shrink_with: Interpolation = Interpolation.NEAREST,
    enlarge_with: Interpolation = Interpolation.NEAREST,
) -> Image:
    """Loses detail by shrinking each side to `scale` of it and enlarging it again, as `Downscale`.

    As in Albumentations, it samples as OpenCV does: `nearest` takes the pixel at the top left, and only
    `area` and `triangular` antialias. Annotations stay as they are.
    """
    sides = image.height, image.width
    height, width = (np.maximum(np.rint(side * scale), 1).astype(np.int64) for side in sides)
    bare = replace(image, annotations={})
    step_y, step_x = (np.minimum(1 / scale, 2 * side) for side in sides)  # a lone pixel's centre stays inside
    small = resample_as_opencv(bare, height, width, step_y, step_x, shrink_with)
    step_y, step_x = height / image.height, width / image.width
    large = resample_as_opencv(small, *sides, step_y, step_x, enlarge_with)
    return replace(image, steps=large.steps)
