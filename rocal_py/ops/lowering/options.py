"""The changes that policies pick from. Those that share a primitive share one step of the plan."""

import enum
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.kernels import color as maths
from rocal_py.ops.arguments import Fill
from rocal_py.ops.blurs import sharpness
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import keep_bits, per_pixel, solarize_from, tone
from rocal_py.ops.lowering.statistics import equalize_whole, scale_about_mean, stretch
from rocal_py.ops.lowering.warp import project
from rocal_py.types import Interpolation


class Option(enum.IntEnum):
    """Beside each, what its amount is."""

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


_WARPS = Option.SHEAR_X, Option.SHEAR_Y, Option.TRANSLATE_X, Option.TRANSLATE_Y, Option.ROTATE
_MIXES = Option.BRIGHTNESS, Option.COLOR, Option.INVERT


def apply_options(
    image: Image, picks: NDArray[Any], amounts: NDArray[Any], interpolation: Interpolation, fill: Fill
) -> Image:
    """Each sample gets the option that it picked, by its own amount."""
    taken = picks == np.arange(len(Option))[:, None]
    given = taken * amounts  # a row for each option, which is 0 for the samples that picked another
    steps: dict[tuple[Option, ...], Callable[[], Image]] = {
        _WARPS: lambda: _warp(image, given, interpolation, fill),
        _MIXES: lambda: _mix(image, taken, given),
        (Option.CONTRAST,): lambda: scale_about_mean(image, given[Option.CONTRAST]),
        (Option.SHARPNESS,): lambda: sharpness(image, factor=given[Option.SHARPNESS]),
        (Option.POSTERIZE,): lambda: keep_bits(image, given[Option.POSTERIZE]),
        (Option.SOLARIZE,): lambda: solarize_from(image, given[Option.SOLARIZE]),
        (Option.SOLARIZE_ADD,): lambda: _lift_shadows(image, given[Option.SOLARIZE_ADD]),
        (Option.AUTOCONTRAST,): lambda: stretch(image),
        (Option.EQUALIZE,): lambda: equalize_whole(image),
    }
    result, drawn = image, set(picks.tolist() or Option)  # a chunk of no samples checks them all
    for options, step in steps.items():
        if not drawn.isdisjoint(options):
            result = step().where(taken[list(options)].any(axis=0), result)
    return result


def _warp(image: Image, given: NDArray[Any], interpolation: Interpolation, fill: Fill) -> Image:
    shear_x, shear_y, right, down, degrees = given[list(_WARPS)]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y = image.width / 2, image.height / 2
    x0, y0 = x - cos * x + sin * y - right, y - sin * x - cos * y - down
    return project(image, (cos, shear_x - sin, x0, shear_y + sin, cos, y0), interpolation, fill)


def _mix(image: Image, taken: NDArray[Any], given: NDArray[Any]) -> Image:
    brightness, color, inverts = given[Option.BRIGHTNESS], given[Option.COLOR], taken[Option.INVERT]
    weights = brightness + color - inverts, taken[Option.COLOR] - color
    return per_pixel(image, maths.mix_with_luma, *weights, inverts * (255 * image.format.unit))


def _lift_shadows(image: Image, amount: NDArray[Any]) -> Image:
    unit = image.format.unit
    return tone(image, maths.solarize, 127.5 * unit, 1, 0, amount * unit)
