"""Adds the steps that run a user's compiled function, for each kind of `custom_op`.

The keyword-only parameters of a `lower_*` function become arguments of every op of its kind.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Fill
from rocal_py.errors import GraphError
from rocal_py.lowering.color import color_channels, per_value, scale_channels, tonal_channels
from rocal_py.lowering.geometry import BLACK, pad_value
from rocal_py.lowering.image import Image
from rocal_py.lowering.warp import warp
from rocal_py.plan.format import Format
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import memory
from rocal_py.primitives.custom import PixelPrimitives
from rocal_py.primitives.geometry import CoordinateMap
from rocal_py.types import Interpolation

Params = NDArray[np.float32]


def in_byte_units(image: Image, apply: Callable[[Image], Image]) -> Image:
    """Returns `apply(image)`, scaled before and after so that `apply` sees 0 to 255 whatever white is."""

    def scaled(image: Image, gain: float, format: Format) -> Image:
        return scale_channels(image, [gain] * format.channels, [0] * format.channels, format)

    format = image.format
    if format.unit == 1:
        result = apply(image)
    else:
        levels = scaled(image, 1 / format.unit, replace(format, dtype="float32", max_value=255))
        result = scaled(apply(levels), format.unit, format)
    if format.dtype in memory.HALVES:
        return result.then(memory.round_to_half(format.dtype), exact=True)
    return result


def lower_pixel(image: Image, primitives: PixelPrimitives, params: Params) -> Image:
    """Applies a pixel function that takes all three colours, or the pixel's coordinates."""
    return image.then(_fitting(primitives, image), params=params)


def lower_tone_curve(image: Image, primitives: PixelPrimitives, params: Params) -> Image:
    """Applies a pixel function that depends on one value alone, and so is a tone curve."""
    return per_value(image, _fitting(primitives, image), params=params)


def _fitting(primitives: PixelPrimitives, image: Image) -> Primitive:
    """Returns the primitive for this image's channels, or raises `GraphError` if there is none."""
    if image.format.is_multiband and primitives.on_bands:
        tonal_channels(image)
        return primitives.on_bands
    color_channels(image)
    return primitives.on_colors


def lower_map(
    image: Image,
    map: CoordinateMap,
    params: Params,
    *,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Warps the image by a user's coordinate map."""
    return warp(image, map, params, interpolation_type, fill_value)


def lower_kernel(image: Image, primitive: Primitive, params: Params, *, fill_value: Fill = BLACK) -> Image:
    """Runs a user's kernel, which may read any part of the image, and reads `fill_value` outside it."""
    if len(pad := pad_value(image, fill_value)) > 4:
        raise GraphError("on more than four channels, a kernel's `fill_value` is one number")
    return image.then(primitive, params=params, pad=pad, margin_x=EVERYWHERE, margin_y=EVERYWHERE)
