"""Lowers changes that depend on statistics of the whole image, such as contrast and equalisation.

Each takes two steps: a reduction that computes params or lookup tables, and a step that applies them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rocal_py.formulas import lab, moments, noise
from rocal_py.formulas.color import LEVELS, LUMA, rgb_matrix
from rocal_py.lowering.color import (
    cast,
    color_channels,
    luma_channel,
    mix_channels,
    per_value,
    rounded_to,
    tonal_channels,
    unrounded,
)
from rocal_py.lowering.image import Image
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample, Steps, stack
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import pointwise, reductions
from rocal_py.types import DType

# What a reduction gives: params for `pointwise.linear`, or lookup tables of bytes.
_PARAMS = Format(1, "float32", max_value=None)
_TABLES = Format(1)


def reduce(image: Image, primitive: Primitive, format: Format, count: int, **step: Any) -> Steps:
    """Adds a reduction that gives a row of `count` numbers, which a later step reads as its `other`."""
    step |= {"margin_x": EVERYWHERE, "margin_y": EVERYWHERE, "height": 1, "width": count}
    return image.plan.add(primitive, format, image, exact=True, **step)


def _scale_as_measured(image: Image, primitive: Primitive, format: Format, *params: PerSample) -> Image:
    """Applies to each channel the gain and the offset that the reduction `primitive` computes."""
    channels = image.format.channels
    measured = reduce(image, primitive, _PARAMS, 2 * channels, params=stack(*params))
    return per_value(image, pointwise.linear, format, other=measured)


def standardize(image: Image, format: Format, pooled: bool, scale: float, shift: float) -> Image:
    """Returns `scale * (x - mean) / deviation + shift`, by each image's own mean and standard deviation.

    These are measured for each channel, or over all channels if `pooled`.
    """
    return _scale_as_measured(image, reductions.standardize, format, pooled, scale, shift)


def scale_about_mean(image: Image, gain: PerSample) -> Image:
    """Scales the colours about the image's mean luma, which is contrast as in Pillow and torchvision.

    Bands have no luma, so each is scaled about its own mean.
    """
    tonal_channels(image)
    primitive = reductions.band_contrast if image.format.is_multiband else reductions.contrast
    return _scale_as_measured(image, primitive, image.format, gain)


def stretch(image: Image) -> Image:
    """Applies autocontrast: stretches each colour or band to span the range from black to white."""
    primitive = reductions.band_stretch if image.format.is_multiband else reductions.stretch
    return _scale_as_measured(image, primitive, image.format, image.format.max_value, tonal_channels(image))


def _measure(image: Image, measure: moments.Measure, *params: PerSample) -> Steps:
    """Adds the reduction that makes a later step's params from the moments of the image's colours."""
    return reduce(image, reductions.from_moments(measure), _PARAMS, measure.results, params=stack(*params))


def shift_along_components(image: Image, weights: Sequence[PerSample]) -> Image:
    """Moves the colours along their three principal components, as Albumentations' `FancyPCA` does."""
    colors = color_channels(image)
    white = 255 * image.format.unit
    if colors == 1:
        return per_value(image, pointwise.linear, other=_measure(image, moments.GRAY_PCA, weights[0] / white))
    matrix = _measure(image, moments.PCA, *(weight / white**2 for weight in weights))
    return image.then(pointwise.each_pixel(rgb_matrix), other=matrix)


def add_iso_noise(image: Image, key: Sequence[PerSample], degrees: PerSample, intensity: PerSample) -> Image:
    """Applies `noise.iso`. `degrees` is the hue's deviation, and `intensity` one step towards white."""
    color_channels(image)
    params = _measure(image, moments.ISO_NOISE, *key, degrees / 60, intensity, image.format.max_value)
    return image.then(pointwise.each_pixel(noise.iso), other=params)


def equalize_histogram(image: Image) -> Image:
    """Equalises the histogram of each colour channel over the whole image, as Pillow does."""
    count = LEVELS * color_channels(image)
    tables = reduce(cast(image, DType.UINT8), reductions.equalizing_tables, _TABLES, count)
    exact = image.format.integer
    return per_value(image, pointwise.look_up, params=stack(image.format.unit), other=tables, exact=exact)


def apply_clahe(image: Image, rows: int, columns: int, clip_limit: PerSample) -> Image:
    """Applies CLAHE as OpenCV does: equalises the luma in each cell of a grid of `rows` by `columns`.

    `clip_limit` caps each bin of a cell's histogram, as a multiple of the mean bin.
    """
    return _clahe(image, cast(luma_channel(image), DType.UINT8), rows, columns, clip_limit)


def apply_clahe_in_lab(image: Image, rows: int, columns: int, clip_limit: PerSample) -> Image:
    """Applies CLAHE as `apply_clahe` does, but to CIELAB's lightness. A grey image has only its luma."""
    if color_channels(image) == 1:
        return apply_clahe(image, rows, columns, clip_limit)
    white = 255 * image.format.unit
    converted = image.then(
        pointwise.each_pixel(lab.from_rgb), unrounded(image.format), params=stack(1 / white)
    )
    weights = *LUMA, *[0] * (image.format.channels - 2)
    lightness = rounded_to(mix_channels(converted, [weights]), Format(1))
    equalized = _clahe(converted, lightness, rows, columns, clip_limit)
    return rounded_to(equalized.then(pointwise.each_pixel(lab.to_rgb), params=stack(white)), image.format)


def _clahe(image: Image, luma_bytes: Image, rows: int, columns: int, clip_limit: PerSample) -> Image:
    # OpenCV makes the cells larger along both axes unless both divide evenly.
    uneven = (image.height % rows + image.width % columns) > 0
    height, width = image.height // rows + uneven, image.width // columns + uneven
    grid = rows, columns, height, width
    max_bin_count = np.clip(np.floor(clip_limit * height * width / LEVELS), 1, height * width)
    tables = reduce(
        luma_bytes,
        reductions.clahe_tables,
        _TABLES,
        rows * columns * LEVELS,
        params=stack(*grid, max_bin_count),
    )
    return image.then(pointwise.clahe, params=stack(*grid, image.format.unit), other=tables)
