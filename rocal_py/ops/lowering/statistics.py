"""Changes that depend on the whole image: a reduction works out the terms, and a second step applies them."""

from typing import Any

import numpy as np

from rocal_py.kernels.cpu import statistics, tables
from rocal_py.kernels.cpu.color import linear
from rocal_py.kernels.cpu.curves import LEVELS
from rocal_py.kernels.format import Format
from rocal_py.kernels.plan import PerSample, Steps, stack
from rocal_py.kernels.primitive import Primitive
from rocal_py.kernels.step import EVERYWHERE, REDUCE
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import cast, color_channels, luma_channel, per_value
from rocal_py.types import DType

_TERMS, _TABLES = Format(1, "float32", peak=None), Format(1)


def reduce(image: Image, kernel: Primitive, format: Format, count: int, **step: Any) -> Steps:
    """A row of `count` numbers, which a later step reads as its `other`."""
    step |= {"margin_x": EVERYWHERE, "margin_y": EVERYWHERE, "height": 1, "width": count}
    return image.plan.add(REDUCE, format, kernel=kernel, input=image.steps, exact=True, **step)


def _scale_as_measured(image: Image, kernel: Primitive, format: Format, *terms: PerSample) -> Image:
    channels = image.format.channels
    scratch = statistics.band_scratch(channels, image.width)
    measured = reduce(image, kernel, _TERMS, 2 * channels, coefficients=stack(*terms), scratch=scratch)
    return per_value(image, linear, format, other=measured)


def standardize(image: Image, format: Format, pooled: bool, scale: float, shift: float) -> Image:
    """`scale * (x - mean) / deviation + shift`, over each channel or over all of them `pooled`."""
    return _scale_as_measured(image, statistics.standard_terms, format, pooled, scale, shift)


def scale_about_mean(image: Image, gain: PerSample) -> Image:
    """Contrast as Pillow and torchvision mean it: about the image's mean luma."""
    color_channels(image)
    return _scale_as_measured(image, statistics.contrast_terms, image.format, gain)


def stretch(image: Image) -> Image:
    """Each colour from black to white."""
    color_channels(image)
    return _scale_as_measured(image, statistics.stretch_terms, image.format, image.format.peak)


def equalize_whole(image: Image) -> Image:
    count, scratch = LEVELS * color_channels(image), tables.HISTOGRAM_SCRATCH
    measured = reduce(cast(image, DType.UINT8), tables.equalizing_tables, _TABLES, count, scratch=scratch)
    exact = image.format.integer
    return per_value(image, tables.lookup, coefficients=stack(image.format.unit), other=measured, exact=exact)


def equalize_cells(image: Image, rows: int, columns: int, clip_limit: PerSample) -> Image:
    # OpenCV makes the cells larger along both axes unless both divide evenly.
    uneven = (image.height % rows + image.width % columns) > 0
    height, width = image.height // rows + uneven, image.width // columns + uneven
    grid = rows, columns, height, width
    highest = np.clip(np.floor(clip_limit * height * width / LEVELS), 1, height * width)
    measured = reduce(
        cast(luma_channel(image), DType.UINT8),
        tables.clahe_tables,
        _TABLES,
        rows * columns * LEVELS,
        coefficients=stack(*grid, highest),
        scratch=tables.HISTOGRAM_SCRATCH,
    )
    return image.pointwise(tables.clahe, coefficients=stack(*grid, image.format.unit), other=measured)
