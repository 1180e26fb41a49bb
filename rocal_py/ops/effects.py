"""Ops that add noise, weather and compression artefacts.

Each sample's pattern follows from the pipeline's seed. Noise takes any number of bands, and the other ops
grey, RGB or RGBA. A normalised image is an error, so put them before the normalising.
"""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Float, Fraction, Int, NonNegative, Random, Within
from rocal_py.errors import GraphError
from rocal_py.formulas import noise, weather
from rocal_py.lowering.color import (
    add_noise,
    color_channels,
    noise_key,
    per_channel,
    per_pixel,
    swap_red_and_blue,
    tonal_channels,
)
from rocal_py.lowering.image import Image
from rocal_py.lowering.units import Units, are_drawn, level_is_stored, statistics_are_stored
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import stack
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import stencils


@op
def gaussian_noise(
    image: Image,
    *,
    random: Stream,
    stddev: Annotated[NonNegative, Random(5, 25)] = 10.0,
    mean: Float = 0.0,
    per_channel: bool = True,
    units: Units | None = None,
) -> Image:
    """Adds normally distributed noise, whose `mean` and standard deviation `stddev` are in 0–255 units.

    If `per_channel` is off, a pixel's colours all get the same noise.

    For a 16-bit image the `units` are as in `normalize`. An int16 or unbounded image takes its stored units,
    and so does a normalised one if `units` is `stored`. On all of these, random arguments need `units`.
    """
    format = image.format
    if format.max_value is None and units != "stored" and (format.is_normalized or are_drawn([mean, stddev])):
        raise GraphError(
            f"its input is {format}, where 0–255 means nothing; give a `stddev` in the image's own numbers, "
            "with `units: stored`"
        )
    unit = 1 if statistics_are_stored(format, [mean, stddev], units) else format.unit
    params = mean * unit, stddev * unit, per_channel
    return add_noise(image, noise.gaussian, random, *params, shared=not per_channel)


@op
def shot_noise(
    image: Image,
    *,
    random: Stream,
    factor: Annotated[Float, Within(0.001), Random(1, 20)] = 20.0,
    units: Units | None = None,
) -> Image:
    """Adds the noise of a sensor in low light: `factor * Poisson(x / factor)`.

    `factor` is how many of the 255 levels one photon is worth, so a larger one gives more noise. Its `units`
    are as in `brightness`.
    """
    tonal_channels(image)
    photon = factor * (1 if level_is_stored(image.format, factor, units) else image.format.unit)
    return add_noise(image, noise.shot, random, photon, 1 / photon)


@op
def snp_noise(
    image: Image,
    *,
    random: Stream,
    p_noise: Annotated[Fraction, Random(0.1, 1)] = 0.0,
    p_salt: Annotated[Fraction, Random(0.1, 1)] = 0.5,
    noise_val: Annotated[Fraction, Random(0.1, 1)] = 1.0,
    salt_val: Annotated[Fraction, Random(0, 0.5)] = 0.0,
) -> Image:
    """Adds salt-and-pepper noise: each pixel is replaced with the probability `p_noise`.

    A replaced pixel becomes salt, `255 * noise_val`, with the probability `p_salt`. Otherwise it becomes
    `255 * salt_val`: despite its name, that is the pepper.
    """
    white = 255 * image.format.unit
    params = p_noise, p_salt, noise_val * white, salt_val * white
    return per_channel(image, noise.salt_and_pepper, *noise_key(random), *params)


@op
def snow(image: Image, *, random: Stream, snow: Annotated[Fraction, Random(0.1, 0.8)] = 0.5) -> Image:
    """Adds soft white snowflakes, 3 and 5 pixels across: `3 * snow` of them for each 100 pixels."""
    return per_pixel(image, weather.snow, *noise_key(random), snow, image.format.max_value)


@op
def rain(
    image: Image,
    *,
    random: Stream,
    rain: Annotated[Float, Within(0, 100), Random(1, 5)] = 3.0,
    rain_width: Annotated[Int, Within(0, 2**24)] = 0,
    rain_height: Annotated[Int, Within(0, 2**24)] = 0,
    rain_slant_angle: Annotated[Float, Within(-80, 80)] = 0.0,
    rain_transparency: Annotated[Fraction, Random(0.2, 0.3)] = 0.25,
) -> Image:
    """Dims the image and adds streaks of rain: `4 * rain` of them for each 1000 pixels.

    A streak is `rain_width` by `rain_height` pixels; a width of 0 means 1, and a height of 0 means 12.
    `rain_slant_angle` is in degrees from the vertical, and a positive one falls to the right.

    A larger `rain_transparency` gives a stronger effect: the result is `x + rain_transparency * (L - x)`,
    where L is 200 on a streak and 0 elsewhere.
    """
    rain_width, rain_height = rain_width + (rain_width == 0), rain_height + 12 * (rain_height == 0)
    share = 0.004 * rain * rain_width * rain_height
    slope = np.tan(np.radians(rain_slant_angle))
    params = share, 1 / rain_width, 1 / rain_height, slope, rain_transparency, 200 * image.format.unit
    return per_pixel(image, weather.rain, *noise_key(random), *params)


@op(needs_rgb=True)
def fog(
    image: Image,
    *,
    random: Stream,
    intensity_factor: Annotated[Fraction, Random(0.1, 0.5)] = 0.0,
    gray_factor: Annotated[Fraction, Random(0.2, 0.8)] = 0.0,
) -> Image:
    """Adds fog: fades the colours towards grey, and then lays pale banks of fog over them.

    `gray_factor` is how far the colours move towards their luma. The fog's opacity is `intensity_factor`,
    plus up to 0.5 in the thick of a bank.
    """
    banks = 3 / np.maximum(image.height, image.width)
    params = banks, intensity_factor, gray_factor, image.format.max_value
    return per_pixel(image, weather.fog, *noise_key(random), *params)


@op(needs_rgb=True)
def jpeg_compression(
    image: Image, *, quality: Annotated[Int, Within(1, 100), Random(30, 95)] = 75, as_bgr: bool = False
) -> Image:
    """Adds the artefacts of saving the image as a JPEG, as Pillow and OpenCV save it, with 4:2:0 chroma.

    `quality` runs from 1, the worst, to 100. `as_bgr` encodes red as blue and blue as red, as Albumentations
    does with an RGB image.
    """
    if color_channels(image) == 3 and as_bgr:
        return swap_red_and_blue(jpeg_compression(swap_red_and_blue(image), quality=quality))
    percent = np.where(quality < 50, 5000 // quality, 200 - 2 * quality)
    return image.then(
        stencils.jpeg_round_trip,
        params=stack(percent, image.format.unit),
        margin_x=EVERYWHERE,
        margin_y=EVERYWHERE,
    )
