"""Ops that adjust colour and tone. In their formulas, x is the value of one colour, from 0 to 255.

Those that treat each channel alone take any number of bands; the others take grey, RGB or RGBA. Alpha is left
alone. Apart from `blend` and `log1p`, a normalised image is an error, so put them before the normalising, or
after `rescale`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from scipy.special import ndtri

from rocal_py.arguments import Float, Fraction, Int, NonNegative, Positive, Random, ScalarOrList, Within
from rocal_py.errors import GraphError
from rocal_py.formulas import color as formulas
from rocal_py.lowering.annotations.history import history_of
from rocal_py.lowering.color import (
    channel_uniforms,
    color_channels,
    for_each_channel,
    from_channel,
    in_random_order,
    in_threes,
    luma_channel,
    mix_channels,
    mix_with_luma,
    per_channel,
    per_pixel,
    per_value,
    posterize_to,
    scale_colors,
    scale_each,
    solarize_from,
    tonal_channels,
)
from rocal_py.lowering.image import Image
from rocal_py.lowering.reductions import (
    apply_clahe,
    apply_clahe_in_lab,
    equalize_histogram,
    scale_about_mean,
    shift_along_components,
    stretch,
)
from rocal_py.lowering.units import Units, level_is_stored
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample, stack
from rocal_py.primitives import pointwise

Factors = Annotated[tuple[NonNegative, ...], ScalarOrList]
HueShifts = Annotated[tuple[Annotated[Float, Within(-0.5, 0.5)], ...], ScalarOrList]
Cells = Annotated[int, Within(1, 64)]
Shift = Annotated[Float, Random(-20, 20)]
Color = Annotated[tuple[Annotated[Float, Within(0, 255)], ...], ScalarOrList]
"""A level for each channel but alpha, or one for all of them, in 0–255 units."""

_SEPIA = (0.393, 0.769, 0.189), (0.349, 0.686, 0.168), (0.272, 0.534, 0.131)


@op
def brightness(
    image: Image,
    *,
    brightness: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    brightness_shift: Annotated[Float, Random(0, 25)] = 0.0,
    units: Units | None = None,
) -> Image:
    """Brightens or darkens the image by a factor and an offset: `brightness * x + brightness_shift`.

    The offset is in 0–255 units, unless `units` is `stored`, or it is above 255 on a 16-bit image.
    """
    return brightness_fixed(image, brightness=brightness, brightness_shift=brightness_shift, units=units)


@op
def brightness_fixed(
    image: Image, *, brightness: NonNegative = 1.0, brightness_shift: Float = 0.0, units: Units | None = None
) -> Image:
    """Brightens or darkens the image as `brightness` does, but with no arguments it changes nothing."""
    stored = level_is_stored(image.format, brightness_shift, units)
    return scale_colors(image, brightness, brightness_shift, stored)


@op
def contrast(
    image: Image,
    *,
    contrast: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    contrast_center: Annotated[Float, Random(60, 90)] = 128.0,
    units: Units | None = None,
) -> Image:
    """Raises or lowers the contrast, by scaling each value's distance from the level `contrast_center`.

    The result is `(x - contrast_center) * contrast + contrast_center`, so a `contrast` of 1 changes nothing.
    The centre's `units` are as in `brightness`.
    """
    stored = level_is_stored(image.format, contrast_center, units)
    return scale_colors(image, contrast, contrast_center * (1 - contrast), stored)


@op
def exposure(image: Image, *, exposure: Annotated[Float, Within(-64, 64), Random(0.15, 0.95)] = 0.0) -> Image:
    """Brightens the image by `exposure` stops, or darkens it if that is negative: `x * 2 ** exposure`."""
    return scale_colors(image, 2.0**exposure, 0)


@op
def gamma_correction(image: Image, *, gamma: Annotated[Positive, Random(0.3, 7)] = 1.0) -> Image:
    """Darkens the mid-tones if `gamma` is above 1, and brightens them if it is below 1.

    The result is `255 * (x / 255) ** gamma`. Integer pixels are rounded down.
    """
    params = gamma, image.format.max_value, image.format.integer
    if image.format.dtype != "uint8" or image.format.is_multiband:
        return per_channel(image, formulas.gamma, *params)
    return per_value(image, pointwise.tabulated(formulas.gamma), params=stack(*params), exact=True)


@op(needs_rgb=True)
def hue(image: Image, *, hue: Annotated[Float, Random(-359, 359)] = 0.0) -> Image:
    """Shifts every colour round the colour wheel, by turning its HSV hue by `hue` degrees."""
    return per_pixel(image, formulas.turn_hue, formulas.sixths(hue))


@op(needs_rgb=True)
def saturation(image: Image, *, saturation: Annotated[Float, Random(-0.5, 0.5, bare=False)] = 1.0) -> Image:
    """Makes colours stronger or paler, by multiplying their HSV saturation by `saturation`.

    The product stays between 0 and 1. A factor of 0 or less gives grey.
    """
    return per_pixel(image, formulas.saturate, np.maximum(saturation, 0))


@op(needs_rgb=True)
def color_twist(
    image: Image,
    *,
    brightness: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    contrast: Annotated[Float, Random(0.1, 25)] = 0.0,
    hue: Annotated[Float, Random(5, 170)] = 0.0,
    saturation: Annotated[NonNegative, Random(0.1, 0.4)] = 1.0,
) -> Image:
    """Changes the hue, the saturation and the brightness in one op.

    It turns the hue by `hue` degrees, cut to a whole number, multiplies the saturation by `saturation`, and
    then gives `x * brightness + contrast`. Note that `contrast` is an offset. `color_jitter` has these words
    in torchvision's sense.
    """
    turn = formulas.sixths(np.trunc(hue))
    return per_pixel(image, formulas.twist, turn, saturation, brightness, contrast * image.format.unit)


@op(needs_rgb=True)
def color_temp(image: Image, *, adjustment_value: Annotated[Int, Random(-99, 99)] = 0) -> Image:
    """Makes the colours warmer, by adding `adjustment_value` to red and taking it from blue.

    A negative value makes them cooler. A grey image stays as it is.
    """
    shift = adjustment_value * image.format.unit
    if color_channels(image) == 1:
        return image
    return per_value(image, pointwise.each_pixel(formulas.warm), params=stack(shift))


@op
def vignette(image: Image, *, vignette: Annotated[NonNegative, Random(40, 60, bare=False)] = 0.5) -> Image:
    """Darkens the image towards its edges: the larger `vignette` is, the more.

    The result is `x * exp(-vignette * (d / L) ** 2)`, where d is the distance from the centre and L the
    longer side.
    """
    radius = np.maximum(np.maximum(image.height, image.width) // 2, 1)
    falloff = -vignette / (2.0 * radius) ** 2
    return per_channel(image, formulas.vignette, image.width // 2, image.height // 2, falloff)


@op
def blend(image: Image, other: Image, *, ratio: Annotated[Fraction, Random(0.1, 0.9)] = 1.0) -> Image:
    """Mixes two images: `ratio * image + (1 - ratio) * other`, in every channel.

    Labels and boxes are the first image's. It is an error if the images differ in size, channels or type, or
    if they carry boxes or masks and were moved differently.
    """
    if replace(other.format, layout=image.format.layout) != image.format:
        raise GraphError(f"it cannot mix {image.format} with {other.format}")
    if np.any(image.height != other.height) or np.any(image.width != other.width):
        raise GraphError("the two images differ in size; resize or crop them to one size first")
    if len({history_of(image), history_of(other)} - {None}) > 1:
        raise GraphError("the two images were moved differently, so no boxes or masks would fit the blend")
    return image.then(pointwise.blend, params=stack(ratio), other=other.steps)


@op
def as_bands(image: Image) -> Image:
    """Says that a fourth channel is a band, such as near infrared, so that no op takes it for alpha.

    Only an 8-bit or 0–1 image needs this, and not one from `readers.tiff` or `readers.tiles`.
    """
    return replace(image, format=replace(image.format, fourth_is_band=image.format.channels == 4))


@op
def log1p(image: Image) -> Image:
    """Compresses a wide range of values, by taking `ln(1 + x)` of every number as it is stored.

    The result is float32, and counts as normalised.
    """
    display_gain = 255 / np.log1p(image.format.max_value or 255)
    format = replace(image.format, dtype="float32", max_value=None, mean=(0.0,), std=(float(display_gain),))
    return image.then(pointwise.log1p, format)


@op(needs_rgb=True)
def color_jitter(
    image: Image,
    *,
    random: Stream,
    brightness: Factors | None = None,
    contrast: Factors | None = None,
    saturation: Factors | None = None,
    hue: HueShifts | None = None,
) -> Image:
    """Changes brightness, contrast, saturation and hue at random, as torchvision's `ColorJitter`.

    Each of the four that is given is applied by a random factor, in a random order. One number `a` draws the
    factor from `max(1 - a, 0)` to `1 + a`, and for `hue` a shift from `-a` to `a` of a full turn. A pair
    gives the range itself, with the lower end first. With no arguments they are 0.4, 0.4, 0.4 and 0.1.

    An image of bands takes only `brightness` and `contrast`, which scales each band about its own mean.
    """
    tonal_channels(image)
    spans = [brightness, contrast, saturation, hue]
    if spans == [None] * 4:
        spans = [(0.4,), (0.4,), (0.4,), (0.1,)]
    changes = [
        partial(_JITTER_ADJUSTMENTS[name], factor=_draw_factor(name, span, draw))
        for name, span, draw in zip(
            _JITTER_ADJUSTMENTS, spans, random.child("factors").uniforms(4).T, strict=True
        )
        if span is not None and not (len(span) == 1 and np.array_equal(span[0], 0))
    ]
    return in_random_order(image, changes, random.child("order"))


_JITTER_ADJUSTMENTS: dict[str, Callable[..., Image]] = {
    "brightness": lambda image, factor: scale_colors(image, factor, 0),
    "contrast": lambda image, factor: scale_about_mean(image, factor),
    "saturation": lambda image, factor: mix_with_luma(image, factor),
    "hue": lambda image, factor: per_pixel(image, formulas.turn_hue, formulas.sixths(360 * factor)),
}


def _draw_factor(name: str, span: tuple[PerSample, ...], draw: PerSample) -> PerSample:
    """Returns the factor that a uniform draw gives, within the range that a `color_jitter` argument means."""
    if len(span) == 1:
        span = (-span[0], span[0]) if name == "hue" else (np.maximum(1 - span[0], 0), 1 + span[0])
    if len(span) != 2 or np.any(span[0] > span[1]):
        raise GraphError(f"`{name}` is one number that is not negative, or a pair with the lower one first")
    return span[0] + draw * (span[1] - span[0])


@op(needs_rgb=True)
def hsv_gain(
    image: Image,
    *,
    hue: Annotated[NonNegative, Random(0.985, 1.015)] = 1.0,
    saturation: Annotated[NonNegative, Random(0.3, 1.7)] = 1.0,
    value: Annotated[NonNegative, Random(0.6, 1.4)] = 1.0,
    hue_shift: Float = 0.0,
) -> Image:
    """Multiplies each pixel's HSV hue, saturation and value by a factor each, as YOLO's training does.

    Hue then moves by `hue_shift` degrees and wraps round. The other two stop at their limits. The random
    ranges are YOLOv5's.
    """
    turn = formulas.sixths(hue_shift)
    return per_pixel(image, formulas.scale_hsv, hue, saturation, value, turn, image.format.max_value)


@op(needs_rgb=True)
def hsv_shift(
    image: Image,
    *,
    hue: Annotated[Float, Random(-40, 40)] = 0.0,
    saturation: Annotated[Float, Random(-30, 30)] = 0.0,
    value: Shift = 0.0,
) -> Image:
    """Adds to each pixel's HSV hue, saturation and value, as Albumentations' `HueSaturationValue`.

    `hue` is in degrees, of which OpenCV's unit is two, and wraps round. The other two are in 0–255 units,
    and stop at their limits. A grey pixel stays grey.
    """
    params = formulas.sixths(hue), saturation / 255, value * image.format.unit, image.format.max_value
    return per_pixel(image, formulas.shift_hsv, *params)


@op(needs_rgb=True)
def rgb_shift(image: Image, *, red: Shift = 0.0, green: Shift = 0.0, blue: Shift = 0.0) -> Image:
    """Tints the image by adding to each colour, as Albumentations' `RGBShift`. A grey image takes `red`."""
    shifts = [shift * image.format.unit for shift in (red, green, blue)[: color_channels(image)]]
    return scale_each(image, [1] * len(shifts), shifts)


@op
def tone_curve(
    image: Image,
    *,
    random: Stream,
    low: Fraction = 0.25,
    high: Fraction = 0.75,
    stddev: NonNegative = 0.1,
    per_channel: bool = False,
) -> Image:
    """Changes shadows and highlights by a random smooth curve, as Albumentations' `RandomToneCurve`.

    It is the cubic Bézier curve through black and white whose inner control points are `low` and `high`, as
    shares of white. At 1/3 and 2/3 it changes nothing. Each gets normal noise of deviation `stddev`, and is
    kept from 0 to 1. With `per_channel`, each channel draws its own curve.
    """
    first, second = (
        np.clip(mean + stddev * ndtri(channel_uniforms(image, random.child(name), per_channel)), 0, 1)
        for name, mean in (("shadows", low), ("highlights", high))
    )
    white = 255 * image.format.unit
    curves = [
        *zip(3 * first, (3 * second - 6 * first) / white, (1 + 3 * (first - second)) / white**2, strict=True)
    ]

    def params_from(channel: int) -> list[PerSample]:
        return [weight for curve in from_channel(curves, channel) for weight in curve]

    return in_threes(image, formulas.bezier, params_from, tone_curve=True)


@op(needs_rgb=True)
def fancy_pca(image: Image, *, random: Stream, stddev: NonNegative = 0.1) -> Image:
    """Shifts colours along the principal components of the image's own, as Albumentations' `FancyPCA`.

    With values from 0 to 1, the k-th largest component is scaled by its variance, by a normal draw of
    deviation `stddev`, and by how far the pixel's channel k is from its mean. A grey image is scaled about
    its mean, by such a draw times its standard deviation.
    """
    return shift_along_components(image, [*(stddev * ndtri(random.uniforms(3).T))])


@op(needs_rgb=True)
def to_sepia(image: Image) -> Image:
    """Gives the image the brown tone of an old photograph, as Albumentations' `ToSepia`. Grey stays."""
    if color_channels(image) == 1:
        return image
    return per_pixel(image, formulas.rgb_matrix, *(weight for row in _SEPIA for weight in (*row, 0)))


@op(needs_rgb=True)
def grayscale(image: Image, *, channels: Literal[1, 3] | None = None) -> Image:
    """Turns the image grey, by giving each pixel its luma: `0.299 R + 0.587 G + 0.114 B`.

    The result has as many channels as the input, unless `channels` says 1 or 3.
    """
    if channels in (None, image.format.channels):
        return per_pixel(image, formulas.to_gray)
    gray = luma_channel(image)
    return gray if channels == 1 else mix_channels(gray, [(1, 0)] * 3)


@op
def to_rgb(image: Image) -> Image:
    """Repeats a grey image's channel three times. An image with more channels stays as it is."""
    return mix_channels(image, [(1, 0)] * 3) if image.format.channels == 1 else image


@op
def channel_shuffle(image: Image, *, random: Stream) -> Image:
    """Puts the red, green and blue channels in a random order, which may be the order that they had."""
    colors = color_channels(image)
    channels = image.format.channels
    sources = [*random.uniforms(colors).argsort(axis=1).T, *range(colors, channels)]
    rows = [[source == k for k in range(channels + 1)] for source in sources]
    return mix_channels(image, rows, exact=image.format.integer)


@op
def channel_dropout(
    image: Image, *, random: Stream, count: Annotated[Int, Within(0)] = 1, fill_value: Color = (0.0,)
) -> Image:
    """Replaces `count` random colours or bands by `fill_value`, as Albumentations' `ChannelDropout`.

    It is an error if that would leave none.
    """
    fills = for_each_channel(image, fill_value, "fill_value")
    if np.any(count >= len(fills)):
        raise GraphError(
            f"a `count` of {np.max(count)} would leave none of the image's {len(fills)} channel(s)"
        )
    dropped = channel_uniforms(image, random, per_channel=True).argsort(axis=0) < count
    offsets = [is_dropped * fill * image.format.unit for is_dropped, fill in zip(dropped, fills, strict=True)]
    return scale_each(image, [*~dropped], offsets)


@op
def invert(image: Image) -> Image:
    """Gives the image's negative: `255 - x`."""
    return scale_colors(image, -1, 255)


@op
def solarize(image: Image, *, threshold: Annotated[Float, Within(0, 256)] = 128.0) -> Image:
    """Inverts the bright values: one that is at least `threshold` becomes `255 - x`, and the others stay."""
    return solarize_from(image, threshold)


@op
def posterize(image: Image, *, bits: Annotated[Int, Within(0, 8)] = 4) -> Image:
    """Reduces the number of levels, by keeping only the highest `bits` of the 8 in each colour."""
    return posterize_to(image, bits)


@op
def autocontrast(image: Image) -> Image:
    """Stretches each colour or band so that it runs from 0 to 255. A channel of one value stays."""
    return stretch(image)


@op
def equalize(image: Image) -> Image:
    """Spreads each colour's values evenly, by flattening its histogram of 256 levels as Pillow does."""
    return equalize_histogram(image)


@op(needs_rgb=True)
def clahe(
    image: Image,
    *,
    clip_limit: Annotated[Positive, Random(1, 4)] = 4.0,
    grid: Annotated[tuple[Cells, Cells], ScalarOrList] = (8, 8),
    space: Literal["luma", "lab"] = "luma",
) -> Image:
    """Raises local contrast, by contrast-limited adaptive histogram equalisation (CLAHE) as OpenCV does it.

    It equalises the luma in each cell of a grid, and keeps the chroma. `grid` is the number of rows and
    columns of cells. `clip_limit` caps the effect: in a cell's histogram, no level counts more than that many
    times the average. With `space: lab` it equalises CIELAB's lightness, as Albumentations' `CLAHE`.
    """
    return (apply_clahe_in_lab if space == "lab" else apply_clahe)(image, *grid, clip_limit)
