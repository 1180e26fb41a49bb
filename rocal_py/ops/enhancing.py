"""Adjustments of colour and tone as torchvision, Albumentations and YOLO mean them."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.kernels import color as maths
from rocal_py.kernels.plan import PerSample
from rocal_py.ops.arguments import Float, Int, NonNegative, Positive, Random, Spread, Within
from rocal_py.ops.declare import op
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import (
    color_channels,
    in_random_order,
    keep_bits,
    luma_channel,
    mix_channels,
    mix_with_luma,
    per_pixel,
    scale_colors,
    solarize_from,
)
from rocal_py.ops.lowering.statistics import equalize_cells, equalize_whole, scale_about_mean, stretch
from rocal_py.parameters.stream import Stream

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
    "hue": lambda image, factor: per_pixel(image, maths.turn_hue, maths.sixths(360 * factor)),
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
    turn = maths.sixths(hue_shift)
    return per_pixel(image, maths.scale_hsv, hue, saturation, value, turn, image.format.peak)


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
