"""Defines which transforms each policy picks from, and how it turns a level from 0 to 1 into an amount."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.autoaugment.transforms import Transform
from rocal_py.lowering.image import Image


class Scale(NamedTuple):
    """A rule for one transform's amount: `start + span * level`, clamped to `lowest` and `highest`."""

    start: float = 0
    span: float = 0
    signed: bool = False
    """Whether the sign of the span is drawn at random."""
    rounds_up_from: float = math.nan
    """How to make `span * level` whole: 0.5 rounds it to the nearest, 1 towards zero, and NaN not at all."""
    of_side: bool = False
    """Whether the span is a share of the image's width or height."""
    lowest: float = -math.inf
    highest: float = math.inf


class AugmentationSpace:
    """The transforms that a policy picks from, each with its `Scale`. Their order decides what is picked."""

    def __init__(self, scales: dict[Transform, Scale]) -> None:
        self._transforms = np.array(list(scales))
        self._table = np.array([scales.get(transform, Scale()) for transform in Transform])

    def pick(self, uniform: NDArray[Any]) -> NDArray[Any]:
        """Returns the `Transform` that each uniform draw picks. All are equally likely."""
        return np.asarray(self._transforms[(uniform * len(self._transforms)).astype(np.intp)])

    def amounts(self, image: Image, picks: NDArray[Any], level: Any, coin: NDArray[Any]) -> NDArray[Any]:
        """Returns the amount of each sample's transform.

        Args:
            image: The images, whose sizes scale a translation.
            picks: Each sample's `Transform`.
            level: The magnitude, from 0 to 1: one number, or one for each sample.
            coin: A uniform draw for each sample. Below 0.5, a signed span is negative.
        """
        start, span, signed, rounds_up_from, of_side, lowest, highest = self._table[picks].T
        side = np.where(picks == Transform.TRANSLATE_X, image.width, image.height)
        change = np.abs(span) * level * np.where(of_side, side, 1)
        change = np.where(rounds_up_from > 0, np.floor(change + (1 + 1e-9) - rounds_up_from), change)
        amounts = start + np.copysign(change, np.where(signed, coin - 0.5, span))
        return np.asarray(np.minimum(np.maximum(amounts, lowest), highest))


def _common_scales(shear: float, translate: Scale, degrees: float, factor: Scale) -> dict[Transform, Scale]:
    """Returns the scales of the transforms that torchvision and timm both have in the same form."""
    return {
        **dict.fromkeys((Transform.SHEAR_X, Transform.SHEAR_Y), Scale(0, shear, signed=True)),
        **dict.fromkeys((Transform.TRANSLATE_X, Transform.TRANSLATE_Y), translate),
        Transform.ROTATE: Scale(0, degrees, signed=True),
        **dict.fromkeys(
            (Transform.BRIGHTNESS, Transform.COLOR, Transform.CONTRAST, Transform.SHARPNESS), factor
        ),
        **dict.fromkeys((Transform.AUTOCONTRAST, Transform.EQUALIZE), Scale()),
    }


def _torchvision(
    shear: float, translate: Scale, degrees: float, factor: float, bits: int
) -> AugmentationSpace:
    scales = _common_scales(shear, translate, degrees, Scale(1, factor, signed=True))
    scales[Transform.POSTERIZE] = Scale(8, -bits, rounds_up_from=0.5)
    return AugmentationSpace({Transform.IDENTITY: Scale(), Transform.SOLARIZE: Scale(255, -255), **scales})


def _timm(factor: Scale, posterize: Scale, solarize: Scale) -> AugmentationSpace:
    scales = _common_scales(0.3, Scale(0, 0.45, signed=True, of_side=True), 30, factor)
    scales[Transform.POSTERIZE] = posterize._replace(rounds_up_from=1, lowest=0, highest=8)
    scales[Transform.SOLARIZE] = solarize._replace(rounds_up_from=1)
    scales[Transform.SOLARIZE_ADD] = Scale(0, 110, rounds_up_from=1, highest=128)
    return AugmentationSpace({Transform.INVERT: Scale(), **scales})


TORCHVISION = _torchvision(0.3, Scale(0, 150 / 331, signed=True, rounds_up_from=1, of_side=True), 30, 0.9, 4)
WIDE = _torchvision(0.99, Scale(0, 32, signed=True, rounds_up_from=1), 135, 0.99, 6)
"""TrivialAugment's wider ranges."""
TIMM = _timm(Scale(0.1, 1.8), Scale(0, 4), Scale(0, 256))
TIMM_INCREASING = _timm(Scale(1, 0.9, signed=True, lowest=0.1), Scale(4, -4), Scale(256, -256))
"""timm's `inc1`, in which every transform grows stronger with the level."""
