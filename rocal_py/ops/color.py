"""rocAL's adjustments of colour and tone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Float, Fraction, Int, NonNegative, Positive, Random, Spread, Within
from rocal_py.errors import GraphError
from rocal_py.formulas import color as formulas
from rocal_py.lowering.annotations.history import history_of
from rocal_py.lowering.color import (
    color_channels,
    in_random_order,
    keep_bits,
    luma_channel,
    mix_channels,
    mix_with_luma,
    per_pixel,
    per_value,
    scale_colors,
    solarize_from,
    tone,
)
from rocal_py.lowering.image import Image
from rocal_py.lowering.reductions import equalize_cells, equalize_whole, scale_about_mean, stretch
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample, stack
from rocal_py.primitives import pointwise


@op
def brightness(
    image: Image,
    *,
    brightness: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    brightness_shift: Annotated[Float, Random(0, 25)] = 0.0,
) -> Image:
    """`brightness * x + brightness_shift`."""
    return scale_colors(image, brightness, brightness_shift)


@op
def brightness_fixed(image: Image, *, brightness: NonNegative = 1.0, brightness_shift: Float = 0.0) -> Image:
    """`brightness`, but with no arguments it changes nothing."""
    return scale_colors(image, brightness, brightness_shift)


@op
def contrast(
    image: Image,
    *,
    contrast: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    contrast_center: Annotated[Float, Random(60, 90)] = 128.0,
) -> Image:
    """`(x - contrast_center) * contrast + contrast_center`."""
    return scale_colors(image, contrast, contrast_center * (1 - contrast))


@op
def exposure(image: Image, *, exposure: Annotated[Float, Within(-64, 64), Random(0.15, 0.95)] = 0.0) -> Image:
    """`x * 2 ** exposure`."""
    return scale_colors(image, 2.0**exposure, 0)


@op
def gamma_correction(image: Image, *, gamma: Annotated[Positive, Random(0.3, 7)] = 1.0) -> Image:
    """`255 * (x / 255) ** gamma`; integer pixels are rounded down."""
    color_channels(image)
    params = gamma, image.format.max_value, image.format.integer
    if image.format.dtype != "uint8":
        return per_pixel(image, formulas.gamma, *params)
    return per_value(image, pointwise.tabulated(formulas.gamma), params=stack(*params), exact=True)


@op(needs_rgb=True)
def hue(image: Image, *, hue: Annotated[Float, Random(-359, 359)] = 0.0) -> Image:
    """Turns the HSV hue by `hue` degrees."""
    return per_pixel(image, formulas.turn_hue, formulas.sixths(hue))


@op(needs_rgb=True)
def saturation(image: Image, *, saturation: Annotated[Float, Random(-0.5, 0.5, bare=False)] = 1.0) -> Image:
    """Multiplies the HSV saturation, which stays between 0 and 1. A factor of 0 or less gives grey."""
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
    """Turns the hue by whole degrees and multiplies the saturation; then `x * brightness + contrast`.

    Note that `contrast` is an offset. `color_jitter` has these words in torchvision's sense.
    """
    turn = formulas.sixths(np.trunc(hue))
    return per_pixel(image, formulas.twist, turn, saturation, brightness, contrast * image.format.unit)


@op(needs_rgb=True)
def color_temp(image: Image, *, adjustment_value: Annotated[Int, Random(-99, 99)] = 0) -> Image:
    """Adds `adjustment_value` to red and takes it from blue. A grey image stays as it is."""
    shift = adjustment_value * image.format.unit
    return tone(image, formulas.warm, shift) if color_channels(image) == 3 else image


@op
def vignette(image: Image, *, vignette: Annotated[NonNegative, Random(40, 60, bare=False)] = 0.5) -> Image:
    """`x * exp(-vignette * (d / L) ** 2)`, d being the distance from the centre and L the longer side."""
    radius = np.maximum(np.maximum(image.height, image.width) // 2, 1)
    falloff = -vignette / (2.0 * radius) ** 2
    return per_pixel(image, formulas.vignette, image.width // 2, image.height // 2, falloff)


@op
def blend(image: Image, other: Image, *, ratio: Annotated[Fraction, Random(0.1, 0.9)] = 1.0) -> Image:
    """`ratio * image + (1 - ratio) * other`, in every channel. Labels and boxes are the first image's."""
    if replace(other.format, layout=image.format.layout) != image.format:
        raise GraphError(f"it cannot mix {image.format} with {other.format}")
    if np.any(image.height != other.height) or np.any(image.width != other.width):
        raise GraphError("the two images differ in size; resize or crop them to one size first")
    if len({history_of(image), history_of(other)} - {None}) > 1:
        raise GraphError("the two images were moved differently, so no boxes or masks would fit the blend")
    return image.then(pointwise.blend, params=stack(ratio), other=other.steps)


@op
def log1p(image: Image) -> Image:
    """`ln(1 + x)` of every number as it is stored, as float32. The result counts as normalised."""
    shown = 255 / np.log1p(image.format.max_value or 255)
    format = replace(image.format, dtype="float32", max_value=None, mean=(0.0,), std=(float(shown),))
    return image.then(pointwise.log1p, format)


Factors = Annotated[tuple[NonNegative, ...], Spread]
Turns = Annotated[tuple[Annotated[Float, Within(-0.5, 0.5)], ...], Spread]
Cells = Annotated[int, Within(1, 64)]


@op(needs_rgb=True)
def color_jitter(
    image: Image,
    *,
    random: Stream,
    brightness: Factors | None = None,
    contrast: Factors | None = None,
    saturation: Factors | None = None,
    hue: Turns | None = None,
) -> Image:
    """torchvision's `ColorJitter`: up to four adjustments, each by a random factor, in a random order.

    One number `a` draws the factor from `max(1 - a, 0)` to `1 + a`, and for `hue` from `-a` to `a` of a
    full turn. A pair gives the range itself. With no arguments they are 0.4, 0.4, 0.4 and 0.1.
    """
    color_channels(image)
    spans = [brightness, contrast, saturation, hue]
    if spans == [None] * 4:
        spans = [(0.4,), (0.4,), (0.4,), (0.1,)]
    changes = [
        partial(_ADJUSTMENTS[name], factor=_factor(name, span, draw))
        for name, span, draw in zip(_ADJUSTMENTS, spans, random.child("factors").uniforms(4).T, strict=True)
        if span is not None and not (len(span) == 1 and np.array_equal(span[0], 0))
    ]
    return in_random_order(image, changes, random.child("order"))


_ADJUSTMENTS: dict[str, Callable[..., Image]] = {
    "brightness": lambda image, factor: scale_colors(image, factor, 0),
    "contrast": lambda image, factor: scale_about_mean(image, factor),
    "saturation": lambda image, factor: mix_with_luma(image, factor),
    "hue": lambda image, factor: per_pixel(image, formulas.turn_hue, formulas.sixths(360 * factor)),
}


def _factor(name: str, span: tuple[PerSample, ...], draw: PerSample) -> PerSample:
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
    """Multiplies hue, saturation and value, as YOLO's training does; the random ranges are YOLOv5's.

    Hue then moves by `hue_shift` degrees and wraps round. The other two stop at their limits.
    """
    turn = formulas.sixths(hue_shift)
    return per_pixel(image, formulas.scale_hsv, hue, saturation, value, turn, image.format.max_value)


@op(needs_rgb=True)
def grayscale(image: Image, *, channels: Literal[1, 3] | None = None) -> Image:
    """The luma, `0.299 R + 0.587 G + 0.114 B`, in every colour channel, or in as many as `channels` says."""
    if channels in (None, image.format.channels):
        return mix_with_luma(image, 0)
    grey = luma_channel(image)
    return grey if channels == 1 else mix_channels(grey, [(1, 0)] * 3)


@op
def channel_shuffle(image: Image, *, random: Stream) -> Image:
    """Red, green and blue in a random order, which may be their own."""
    colors, channels = color_channels(image), image.format.channels
    sources = [*random.uniforms(colors).argsort(axis=1).T, *range(colors, channels)]
    return mix_channels(image, [[source == k for k in range(channels + 1)] for source in sources])


@op
def invert(image: Image) -> Image:
    """`255 - x`."""
    return scale_colors(image, -1, 255)


@op
def solarize(image: Image, *, threshold: Annotated[Float, Within(0, 256)] = 128.0) -> Image:
    """`255 - x` where x is at least `threshold`."""
    return solarize_from(image, threshold)


@op
def posterize(image: Image, *, bits: Annotated[Int, Within(0, 8)] = 4) -> Image:
    """Keeps the highest `bits` of the 8 in each colour."""
    return keep_bits(image, bits)


@op
def autocontrast(image: Image) -> Image:
    """Stretches each colour so that its lowest value is 0 and its highest 255. A flat one stays."""
    return stretch(image)


@op
def equalize(image: Image) -> Image:
    """Flattens each colour's histogram of 256 levels, as Pillow does."""
    return equalize_whole(image)


@op(needs_rgb=True)
def clahe(
    image: Image,
    *,
    clip_limit: Annotated[Positive, Random(1, 4)] = 4.0,
    grid: Annotated[tuple[Cells, Cells], Spread] = (8, 8),
) -> Image:
    """Contrast-limited adaptive histogram equalisation: OpenCV's, on the luma. Chroma stays.

    `grid` is the rows and columns of cells. No level counts more than `clip_limit` times the average.
    """
    return equalize_cells(image, *grid, clip_limit)
