"""Lowers the transforms that policies pick from. Transforms that share a primitive share one step."""

import enum
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Fill
from rocal_py.formulas import color as formulas
from rocal_py.lowering.color import per_pixel, posterize_to, solarize_from, tone
from rocal_py.lowering.image import Image
from rocal_py.lowering.reductions import equalize_histogram, scale_about_mean, stretch
from rocal_py.lowering.stencil import sharpen
from rocal_py.lowering.warp import project
from rocal_py.types import Interpolation


class Transform(enum.IntEnum):
    """A transform that a policy can pick. The comments say what each amount means."""

    IDENTITY = 0
    SHEAR_X = enum.auto()  # a slope, about the top left corner
    SHEAR_Y = enum.auto()
    TRANSLATE_X = enum.auto()  # pixels
    TRANSLATE_Y = enum.auto()
    ROTATE = enum.auto()  # degrees
    BRIGHTNESS = enum.auto()  # a factor
    COLOR = enum.auto()
    CONTRAST = enum.auto()
    SHARPNESS = enum.auto()
    POSTERIZE = enum.auto()  # bits
    SOLARIZE = enum.auto()  # the threshold
    SOLARIZE_ADD = enum.auto()  # what is added to values below 128
    AUTOCONTRAST = enum.auto()  # none
    EQUALIZE = enum.auto()
    INVERT = enum.auto()


_WARPS = Transform.SHEAR_X, Transform.SHEAR_Y, Transform.TRANSLATE_X, Transform.TRANSLATE_Y, Transform.ROTATE
_LUMA_MIXES = Transform.BRIGHTNESS, Transform.COLOR, Transform.INVERT


def apply_transforms(
    image: Image, picks: NDArray[Any], amounts: NDArray[Any], interpolation: Interpolation, fill: Fill
) -> Image:
    """Applies to each sample the `Transform` in `picks`, by its amount in `amounts`.

    `interpolation` and `fill` are for the transforms that warp.
    """
    picked = picks == np.arange(len(Transform))[:, None]
    given = picked * amounts  # a row for each transform, with 0 for the samples that picked another
    lowerings: dict[tuple[Transform, ...], Callable[[], Image]] = {
        _WARPS: lambda: _warp(image, given, interpolation, fill),
        _LUMA_MIXES: lambda: _mix_with_luma(image, picked, given),
        (Transform.CONTRAST,): lambda: scale_about_mean(image, given[Transform.CONTRAST]),
        (Transform.SHARPNESS,): lambda: sharpen(image, given[Transform.SHARPNESS]),
        (Transform.POSTERIZE,): lambda: posterize_to(image, given[Transform.POSTERIZE]),
        (Transform.SOLARIZE,): lambda: solarize_from(image, given[Transform.SOLARIZE]),
        (Transform.SOLARIZE_ADD,): lambda: _solarize_add(image, given[Transform.SOLARIZE_ADD]),
        (Transform.AUTOCONTRAST,): lambda: stretch(image),
        (Transform.EQUALIZE,): lambda: equalize_histogram(image),
    }
    drawn = set(picks.tolist() or Transform)  # a chunk of no samples checks every transform
    result = image
    for transforms, lower in lowerings.items():
        if not drawn.isdisjoint(transforms):
            result = lower().where(picked[list(transforms)].any(axis=0), result)
    return result


def _warp(image: Image, given: NDArray[Any], interpolation: Interpolation, fill: Fill) -> Image:
    """Lowers shear, translation and rotation as one affine warp. Each sample uses at most one of them."""
    shear_x, shear_y, right, down, degrees = given[list(_WARPS)]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y = image.width / 2, image.height / 2
    x0, y0 = x - cos * x + sin * y - right, y - sin * x - cos * y - down
    return project(image, (cos, shear_x - sin, x0, shear_y + sin, cos, y0), interpolation, fill)


def _mix_with_luma(image: Image, picked: NDArray[Any], given: NDArray[Any]) -> Image:
    """Lowers brightness, colour and inversion as one step: a weighted sum of colour, luma and an offset."""
    brightness = given[Transform.BRIGHTNESS]
    color = given[Transform.COLOR]
    inverts = picked[Transform.INVERT]
    color_weight = brightness + color - inverts
    luma_weight = picked[Transform.COLOR] - color
    offset = inverts * (255 * image.format.unit)
    return per_pixel(image, formulas.mix_with_luma, color_weight, luma_weight, offset)


def _solarize_add(image: Image, amount: NDArray[Any]) -> Image:
    """Adds `amount` to the values below 128. Both are in 0–255 units."""
    unit = image.format.unit
    return tone(image, formulas.solarize, 127.5 * unit, 1, 0, amount * unit)
