"""How each policy turns a level from 0 to 1 into the amount of an option."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.autoaugment.transforms import Transform
from rocal_py.lowering.image import Image


class Scale(NamedTuple):
    """The amount is `start + span * level`, held between `lowest` and `highest`."""

    start: float = 0
    span: float = 0
    signed: bool = False
    """Whether a coin decides the sign of the span."""
    rounds_up_from: float = math.nan
    """Makes `span * level` whole: 0.5 rounds it to the nearest, and 1 towards zero."""
    of_side: bool = False
    """Whether the span is a share of the image's width or height."""
    lowest: float = -math.inf
    highest: float = math.inf


class Scales:
    """A policy's options."""

    def __init__(self, scales: dict[Transform, Scale]) -> None:
        self.options = np.array(list(scales))
        self._table = np.array([scales.get(option, Scale()) for option in Transform])

    def pick(self, uniform: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.options[(uniform * len(self.options)).astype(np.intp)])

    def amounts(self, image: Image, picks: NDArray[Any], level: Any, coin: NDArray[Any]) -> NDArray[Any]:
        start, span, signed, rounds_up_from, of_side, lowest, highest = self._table[picks].T
        side = np.where(picks == Transform.TRANSLATE_X, image.width, image.height)
        reach = np.abs(span) * level * np.where(of_side, side, 1)
        reach = np.where(rounds_up_from > 0, np.floor(reach + (1 + 1e-9) - rounds_up_from), reach)
        amounts = start + np.copysign(reach, np.where(signed, coin - 0.5, span))
        return np.asarray(np.minimum(np.maximum(amounts, lowest), highest))


def _common(shear: float, translate: Scale, degrees: float, factor: Scale) -> dict[Transform, Scale]:
    return {
        **dict.fromkeys((Transform.SHEAR_X, Transform.SHEAR_Y), Scale(0, shear, signed=True)),
        **dict.fromkeys((Transform.TRANSLATE_X, Transform.TRANSLATE_Y), translate),
        Transform.ROTATE: Scale(0, degrees, signed=True),
        **dict.fromkeys(
            (Transform.BRIGHTNESS, Transform.COLOR, Transform.CONTRAST, Transform.SHARPNESS), factor
        ),
        **dict.fromkeys((Transform.AUTOCONTRAST, Transform.EQUALIZE), Scale()),
    }


def _torchvision(shear: float, translate: Scale, degrees: float, factor: float, bits: int) -> Scales:
    scales = _common(shear, translate, degrees, Scale(1, factor, signed=True))
    scales[Transform.POSTERIZE] = Scale(8, -bits, rounds_up_from=0.5)
    return Scales({Transform.IDENTITY: Scale(), Transform.SOLARIZE: Scale(255, -255), **scales})


def _timm(factor: Scale, posterize: Scale, solarize: Scale) -> Scales:
    scales = _common(0.3, Scale(0, 0.45, signed=True, of_side=True), 30, factor)
    scales[Transform.POSTERIZE] = posterize._replace(rounds_up_from=1, lowest=0, highest=8)
    scales[Transform.SOLARIZE] = solarize._replace(rounds_up_from=1)
    scales[Transform.SOLARIZE_ADD] = Scale(0, 110, rounds_up_from=1, highest=128)
    return Scales({Transform.INVERT: Scale(), **scales})


TORCHVISION = _torchvision(0.3, Scale(0, 150 / 331, signed=True, rounds_up_from=1, of_side=True), 30, 0.9, 4)
WIDE = _torchvision(0.99, Scale(0, 32, signed=True, rounds_up_from=1), 135, 0.99, 6)
TIMM = _timm(Scale(0.1, 1.8), Scale(0, 4), Scale(0, 256))
TIMM_INCREASING = _timm(Scale(1, 0.9, signed=True, lowest=0.1), Scale(4, -4), Scale(256, -256))
