"""Ops that add noise, weather, light and compression artefacts.

Each sample's pattern follows from the pipeline's seed. Noise takes any number of bands, and the other ops
grey, RGB or RGBA. A normalised image is an error, so put them before the normalising.
"""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Float, Fraction, Int, NonNegative, Random, ScalarOrList, Within
from rocal_py.errors import GraphError
from rocal_py.formulas import noise, weather
from rocal_py.lowering.color import (
    add_noise,
    channel_uniforms,
    color_channels,
    for_each_channel,
    noise_key,
    per_channel,
    per_pixel,
    scale_each,
    swap_red_and_blue,
    tonal_channels,
)
from rocal_py.lowering.image import Image
from rocal_py.lowering.lighting import add_flare, shade_polygon, whole_between
from rocal_py.lowering.reductions import add_iso_noise
from rocal_py.lowering.units import Units, are_drawn, level_is_stored, statistics_are_stored
from rocal_py.ops.color import Color
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample, stack
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import stencils

Region = tuple[Fraction, Fraction, Fraction, Fraction]
"""The left, top, right and bottom of a part of the image, as shares of its sides."""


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
    gamma: Annotated[Float, Within(0.25, 4)] | None = None,
    units: Units | None = None,
) -> Image:
    """Adds the noise of a sensor in low light: `factor * Poisson(x / factor)`.

    `factor` is how many of the 255 levels one photon is worth, so a larger one gives more noise. Its `units`
    are as in `brightness`. With a `gamma`, photons are counted in the light `255 * (x / 255) ** gamma`:
    Albumentations' `ShotNoise` takes 2.2.
    """
    tonal_channels(image)
    photon = factor * (1 if level_is_stored(image.format, factor, units) else image.format.unit)
    if gamma is not None:
        white = 255 * image.format.unit
        params = photon / white, white / photon, white, 1 / white, gamma, 1 / gamma
        return add_noise(image, noise.shot_in_light, random, *params)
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
def multiplicative_noise(
    image: Image,
    *,
    random: Stream,
    multiplier: tuple[NonNegative, NonNegative] = (0.9, 1.1),
    per_channel: bool = False,
    per_pixel: bool = False,
) -> Image:
    """Multiplies the image by random factors, as Albumentations' `MultiplicativeNoise`.

    They are uniform over the range `multiplier`. One serves the whole image, unless `per_channel` or
    `per_pixel` gives each of those its own.
    """
    tonal_channels(image)
    low, high = _in_order("multiplier", *multiplier)
    if per_pixel:
        params = low, high - low, per_channel
        return add_noise(image, noise.multiplicative, random, *params, shared=not per_channel)
    gains = low + (high - low) * channel_uniforms(image, random, per_channel)
    return scale_each(image, [*gains], [0] * len(gains))


def _in_order(name: str, low: PerSample, high: PerSample) -> tuple[PerSample, PerSample]:
    """Returns the ends of a range, or raises a `GraphError` about the argument `name` if they are swapped."""
    if np.any(low > high):
        raise GraphError(f"in `{name}`, the lower end of a range comes first")
    return low, high


@op(needs_rgb=True)
def iso_noise(
    image: Image,
    *,
    random: Stream,
    color_shift: Annotated[NonNegative, Random(0.01, 0.05)] = 0.03,
    intensity: Annotated[NonNegative, Random(0.1, 0.5)] = 0.3,
) -> Image:
    """Adds the bright specks of a sensor at a high ISO setting, as Albumentations' `ISONoise`.

    A pixel's HLS lightness moves `intensity` of the way to white for each of a Poisson number of hits. Their
    mean is `intensity` times the standard deviation of the image's lightness, from 0 to 1. The hue gets
    normal noise with a deviation of `color_shift * intensity` degrees.
    """
    return add_iso_noise(image, noise_key(random), color_shift * intensity, intensity)


@op
def pixel_dropout(
    image: Image,
    *,
    random: Stream,
    share: Fraction = 0.01,
    per_channel: bool = False,
    fill_value: Color = (0.0,),
) -> Image:
    """Replaces each pixel by `fill_value` with the probability `share`, as Albumentations' `PixelDropout`.

    With `per_channel`, each of a pixel's channels draws for itself. Annotations stay as they are.
    """
    fills = [fill * image.format.unit for fill in for_each_channel(image, fill_value, "fill_value")]
    return add_noise(
        image, noise.dropout, random, share, per_channel, shared=not per_channel, by_channel=fills
    )


@op
def shadow(
    image: Image,
    *,
    random: Stream,
    count: Annotated[Int, Within(0, 64), Random(1, 2)] = 1,
    intensity: tuple[Fraction, Fraction] = (0.5, 0.5),
    region: Region = (0.0, 0.5, 1.0, 1.0),
    vertices: Annotated[int, Within(3, 64)] = 5,
) -> Image:
    """Darkens `count` random polygons, as Albumentations' `RandomShadow`.

    Each joins `vertices` random points of the `region`: its left, top, right and bottom, as shares of the
    image's sides. Each takes away a share of the light that it draws from the range `intensity`.
    """
    weakest, strongest = _in_order("intensity", *intensity)
    spans = [(np.floor(start), np.floor(end)) for start, end in _spans(image, region)]
    for number in range(int(np.max(count, initial=1))):
        draws = random.child(number).uniforms(2 * vertices + 1).T
        x, y = (
            whole_between(start, np.maximum(end - 1, start), draws[axis:-1:2])
            for axis, (start, end) in enumerate(spans)
        )
        gain = 1 - weakest - draws[-1] * (strongest - weakest)
        image = shade_polygon(image, x, y, gain).where(number < count, image)
    return image


def _spans(image: Image, region: Region) -> list[tuple[PerSample, PerSample]]:
    """Returns where a region starts and ends, in pixels: along x, and then along y."""
    spans = (_in_order("region", *region[axis::2]) for axis in range(2))
    return [
        (side * start, side * end)
        for side, (start, end) in zip((image.width, image.height), spans, strict=True)
    ]


@op(needs_rgb=True)
def sun_flare(
    image: Image,
    *,
    random: Stream,
    region: Region = (0.0, 0.0, 1.0, 0.5),
    radius: Annotated[int, Within(1, 4096)] = 400,
    color: Annotated[tuple[Annotated[float, Within(0, 255)], ...], ScalarOrList] = (255.0,),
    angle: Annotated[Float, Random(0, 360)] = None,
    circles: Annotated[Int, Within(1, 64), Random(6, 10)] = None,
) -> Image:
    """Adds a glowing sun and a line of pale circles, as the overlay of Albumentations' `RandomSunFlare`.

    The sun has this `color`, in 0–255 units, and lies at a random point of the `region`, which is as in
    `shadow`. Its glow fades out at `radius` pixels. The `circles` lie on a line through it, `angle` degrees
    anticlockwise from the horizontal. These two are random unless they are given.
    """
    draws = random.child("center").uniforms(2).T
    x, y = (
        np.floor(start + draw * (end - start))
        for (start, end), draw in zip(_spans(image, region), draws, strict=True)
    )
    return add_flare(image, random.child("discs"), (x, y), -angle, circles, radius, color)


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
