"""Defines which transforms each policy picks from, and how it turns a level from 0 to 1 into an amount."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.autoaugment.transforms import Transform
from rocal_py.lowering.image import Image


class AmountRule(NamedTuple):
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
    """The transforms that a policy picks from, each with its `AmountRule`. Picks depend on their order."""

    def __init__(self, rules: dict[Transform, AmountRule]) -> None:
        self._transforms = np.array(list(rules))
        self._table = np.array([rules.get(transform, AmountRule()) for transform in Transform])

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
        # The 1e-9 keeps a product such as 2.9999999999999996 from rounding towards zero as 2.
        whole = np.floor(change + (1 + 1e-9) - rounds_up_from)
        change = np.where(np.isnan(rounds_up_from), change, whole)
        amounts = start + np.copysign(change, np.where(signed, coin - 0.5, span))
        return np.asarray(np.minimum(np.maximum(amounts, lowest), highest))


def _common_rules(
    shear: float, translate: AmountRule, degrees: float, factor: AmountRule | None
) -> dict[Transform, AmountRule]:
    """Returns the rules of the transforms that all policies have in one form. Four need a `factor`."""
    enhancements = Transform.BRIGHTNESS, Transform.COLOR, Transform.CONTRAST, Transform.SHARPNESS
    return {
        **dict.fromkeys((Transform.SHEAR_X, Transform.SHEAR_Y), AmountRule(0, shear, signed=True)),
        **dict.fromkeys((Transform.TRANSLATE_X, Transform.TRANSLATE_Y), translate),
        Transform.ROTATE: AmountRule(0, degrees, signed=True),
        **(dict.fromkeys(enhancements, factor) if factor else {}),
        **dict.fromkeys((Transform.AUTOCONTRAST, Transform.EQUALIZE), AmountRule()),
    }


def _torchvision(
    shear: float, translate: AmountRule, degrees: float, factor: float, bits: int
) -> AugmentationSpace:
    rules = _common_rules(shear, translate, degrees, AmountRule(1, factor, signed=True))
    rules[Transform.POSTERIZE] = AmountRule(8, -bits, rounds_up_from=0.5)
    return AugmentationSpace(
        {Transform.IDENTITY: AmountRule(), Transform.SOLARIZE: AmountRule(255, -255), **rules}
    )


def _timm(factor: AmountRule, posterize: AmountRule, solarize: AmountRule) -> AugmentationSpace:
    rules = _common_rules(0.3, AmountRule(0, 0.45, signed=True, of_side=True), 30, factor)
    rules[Transform.POSTERIZE] = posterize._replace(rounds_up_from=1, lowest=0, highest=8)
    rules[Transform.SOLARIZE] = solarize._replace(rounds_up_from=1)
    rules[Transform.SOLARIZE_ADD] = AmountRule(0, 110, rounds_up_from=1, highest=128)
    return AugmentationSpace({Transform.INVERT: AmountRule(), **rules})


TORCHVISION = _torchvision(
    0.3, AmountRule(0, 150 / 331, signed=True, rounds_up_from=1, of_side=True), 30, 0.9, 4
)
WIDE = _torchvision(0.99, AmountRule(0, 32, signed=True, rounds_up_from=1), 135, 0.99, 6)
"""TrivialAugment's wider ranges."""
TIMM = _timm(AmountRule(0.1, 1.8), AmountRule(0, 4), AmountRule(0, 256))
TIMM_INCREASING = _timm(AmountRule(1, 0.9, signed=True, lowest=0.1), AmountRule(4, -4), AmountRule(256, -256))
"""timm's `inc1`, in which every transform grows stronger with the level."""


def _augmix(colors: bool) -> AugmentationSpace:
    third = AmountRule(0, 1 / 3, signed=True, rounds_up_from=1, of_side=True)
    rules = _common_rules(0.3, third, 30, AmountRule(1, 0.9, signed=True) if colors else None)
    rules[Transform.POSTERIZE] = AmountRule(4, -4, rounds_up_from=0.5)
    return AugmentationSpace({Transform.SOLARIZE: AmountRule(255, -255), **rules})


AUGMIX = {all_ops: _augmix(all_ops) for all_ops in (False, True)}
"""By whether it has brightness, colour, contrast and sharpness, which ImageNet-C's corruptions resemble."""
