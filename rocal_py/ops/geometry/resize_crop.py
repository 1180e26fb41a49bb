"""rocAL's further ways to pick a window, and its combinations of cropping, resizing and mirroring.

An op that resizes a window needs `resize_width`, `resize_height` or both, which are as in `resize`. `mirror`
flips left to right, and takes 0, 1, a coin, or None for a fair coin.
"""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Area, Attempts, Fraction, Int, PerChannel, Positive, Random, Size, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.geometry import crop_to, flip_axes
from rocal_py.lowering.image import Image
from rocal_py.lowering.normalization import Stats, normalize_with
from rocal_py.lowering.sizes import given_or
from rocal_py.lowering.units import Units
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.ops.geometry.resize import MaxSize, OptionalSide, resize
from rocal_py.ops.normalize import Deviations, Mirror
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation, ScalingMode

Placement = Annotated[Fraction, Random(0.01, 0.99)]
"""Where a window lies, from 0 at the left or top to 1 at the right or bottom."""
Offset = Annotated[Int, Within(0)]


@op
def random_crop(
    image: Image,
    *,
    random: Stream,
    crop_area_factor: Area | None = None,
    crop_aspect_ratio: Positive | None = None,
    crop_pox_x: Placement = None,
    crop_pox_y: Placement = None,
    num_attempts: Attempts = 5,
) -> Image:
    """Cuts out a window of random size, shape and place, and does not resize it.

    `crop_area_factor` is its share of the area, and `crop_aspect_ratio` its width over its height. Unless
    they are given, each of `num_attempts` attempts draws them from 0.08 to 0.99 and from 0.75 to 1.333. If no
    attempt fits, it takes the largest central window of the last ratio.

    `crop_pox_x` and `crop_pox_y` (rocAL's spelling) place it, from 0 at the left or top to 1 at the right or
    bottom, and are random unless they are given.
    """
    draws = random.uniforms(2 * num_attempts).T
    share = 0.08 + 0.91 * draws[::2] if crop_area_factor is None else crop_area_factor
    ratio = 0.75 + 0.583 * draws[1::2] if crop_aspect_ratio is None else crop_aspect_ratio
    area, ratio, _ = np.broadcast_arrays(share * (image.height * image.width), ratio, draws[::2])
    heights, widths = np.rint(np.sqrt(area / ratio)), np.rint(np.sqrt(area * ratio))
    fits = (heights <= image.height) & (widths <= image.width)
    first = fits.argmax(axis=0), np.arange(fits.shape[1])
    found = fits[first]
    height = np.clip(np.where(found, heights[first], np.rint(image.width / ratio[-1])), 1, image.height)
    width = np.clip(np.where(found, widths[first], np.rint(image.height * ratio[-1])), 1, image.width)
    size = height.astype(np.int64), width.astype(np.int64)
    return place_window(image, size, np.where(found, crop_pox_x, 0.5), np.where(found, crop_pox_y, 0.5))


@op
def resize_crop(
    image: Image,
    *,
    random: Stream,
    resize_width: OptionalSide = 0,
    resize_height: OptionalSide = 0,
    crop_area_factor: Area | None = None,
    crop_aspect_ratio: Positive | None = None,
    x_drift: Placement = None,
    y_drift: Placement = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
) -> Image:
    """Cuts out a window as `random_crop` does, and resizes it to `resize_width` by `resize_height`.

    `x_drift` and `y_drift` place the window, from 0 at the left or top to 1 at the right or bottom, and are
    random unless they are given.
    """
    window = random_crop(
        image,
        random=random,
        crop_area_factor=crop_area_factor,
        crop_aspect_ratio=crop_aspect_ratio,
        crop_pox_x=x_drift,
        crop_pox_y=y_drift,
    )
    return _resized(window, resize_height, resize_width, interpolation_type)


@op
def resize_crop_mirror(
    image: Image,
    *,
    resize_width: OptionalSide = 0,
    resize_height: OptionalSide = 0,
    crop_w: OptionalSide = 0,
    crop_h: OptionalSide = 0,
    mirror: Mirror = 0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
) -> Image:
    """Cuts out the top left `crop_w` by `crop_h` pixels, resizes them, and mirrors them if `mirror` is 1.

    A `crop_w` or `crop_h` of 0 keeps the whole side.
    """
    window = _crop_region(image, 0, 0, crop_h, crop_w)
    return flip_axes(_resized(window, resize_height, resize_width, interpolation_type), mirror)


@op
def roi_resize(
    image: Image,
    *,
    resize_width: OptionalSide = 0,
    resize_height: OptionalSide = 0,
    roi_w: OptionalSide = 0,
    roi_h: OptionalSide = 0,
    roi_pos_x: Offset = 0,
    roi_pos_y: Offset = 0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
) -> Image:
    """Cuts out a region of interest, and resizes it to `resize_width` by `resize_height`.

    The region's top left corner is at `roi_pos_x` and `roi_pos_y`, and it is `roi_w` by `roi_h`, all in
    pixels. It ends at the image's edge if a side is 0 or too long. A corner outside the image is an error.
    """
    window = _crop_region(image, roi_pos_x, roi_pos_y, roi_h, roi_w)
    return _resized(window, resize_height, resize_width, interpolation_type)


@op
def resize_mirror_normalize(
    image: Image,
    *,
    size: Size | None = None,
    resize_width: OptionalSide = 0,
    resize_height: OptionalSide = 0,
    resize_shorter: OptionalSide = 0,
    resize_longer: OptionalSide = 0,
    max_size: MaxSize = (),
    scaling_mode: ScalingMode = ScalingMode.DEFAULT,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    mirror: Mirror = 0,
    mean: PerChannel | None = None,
    std: Deviations | None = None,
    stats: Stats | None = None,
    units: Units | None = None,
) -> Image:
    """Resizes the image, mirrors it if `mirror` is 1, and normalises it.

    It is `resize`, and then `crop_mirror_normalize` with no crop, and takes their arguments.
    """
    resized = resize(
        image,
        size=size,
        resize_width=resize_width,
        resize_height=resize_height,
        resize_shorter=resize_shorter,
        resize_longer=resize_longer,
        max_size=max_size,
        scaling_mode=scaling_mode,
        interpolation_type=interpolation_type,
    )
    return normalize_with(flip_axes(resized, mirror), mean, std, stats, units)


def _crop_region(image: Image, left: PerSample, top: PerSample, height: PerSample, width: PerSample) -> Image:
    """Crops to a window that ends at the image's edge if a side is 0 or too long."""
    below, beside = image.height - top, image.width - left
    if np.any(below < 1) or np.any(beside < 1):
        raise GraphError("the region starts outside the image")
    height, width = np.minimum(given_or(height, below), below), np.minimum(given_or(width, beside), beside)
    return crop_to(image, left, top, height, width)


def _resized(image: Image, height: PerSample, width: PerSample, interpolation: Interpolation) -> Image:
    if not any(np.ndim(side) or side for side in (height, width)):
        raise GraphError("give `resize_width`, `resize_height` or both")
    return resize(image, resize_height=height, resize_width=width, interpolation_type=interpolation)
