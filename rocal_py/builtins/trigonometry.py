"""Sines, cosines and arctangents without a branch or a table in memory, so that they vectorise."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, mad, min, rint, select
from rocal_py.builtins.floats import bits_of, fma, nearest_whole, polynomial, times_sign
from rocal_py.builtins.value import Value

_TWO_OVER_PI = Fraction(0xA2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163AB, 2**224)
_WINDOWS = (48, 68, 88, 108)  # the exponents from which a float32 needs later digits of 2/π


def sincos32(x: Value) -> tuple[Any, Any]:
    """Payne and Hanek's reduction, right for every float32, with the digits of 2/π chosen by `select`."""
    size = abs(x)
    head, tail = _two_doubles(_TWO_OVER_PI)
    for exponent in _WINDOWS:
        # A float32 this large is a multiple of 2**(exponent - 23): earlier digits add only whole turns.
        later_head, later_tail = _two_doubles(_TWO_OVER_PI % Fraction(4, 2 ** (exponent - 23)))
        large = size >= 2.0**exponent
        head, tail = select(large, later_head, head), select(large, later_tail, tail)
    wide = size.convert(np.float64)
    whole, quadrant = nearest_whole(wide, head)
    rest = mad(wide, tail, fma(wide, head, -whole))
    sine, cosine = _in_quadrant((rest * (math.pi / 2)).convert(np.float32), quadrant.convert(np.int32))
    return times_sign(sine, x), cosine


def sincos_of_half_turns(x: Value) -> tuple[Any, Any]:
    size = abs(x)
    within_turn = mad(rint(size * 0.5), -2.0, size)  # exact, as is the rest below
    whole, quadrant = nearest_whole(within_turn, 2.0)
    sine, cosine = _in_quadrant(mad(whole, -0.5, within_turn) * math.pi, quadrant)
    return times_sign(sine + 0.0, x), cosine + 0.0  # adding turns -0 into the +0 that IEEE 754 asks for


def quick_sin(x: Value) -> Any:
    turns = _fraction_of_turn(x)
    return times_sign(_sine_of_turns(min(abs(turns), 0.5 - abs(turns))), turns)


def quick_cos(x: Value) -> Any:
    return _sine_of_turns(0.25 - abs(_fraction_of_turn(x)))


def atan2_32(y: Value, x: Value) -> Any:
    across, up = abs(x), abs(y)
    steep = up > across
    slope = select(steep, across, up) / select(steep, up, across)
    slope = select(across == up, select(up == 0, up, 1.0), slope)  # 0/0 and ∞/∞
    upper = slope > math.tan(math.pi / 8)
    slope = select(upper, (slope - 1.0) / (slope + 1.0), slope)
    angle = _odd_series(slope, [(-1) ** k / (2 * k + 1) for k in range(1, 9)])
    angle = select(upper, angle + math.pi / 4, angle)
    angle = select(steep, math.pi / 2 - angle, angle)
    return times_sign(select(bits_of(x) < 0, math.pi - angle, angle), y)


def _two_doubles(number: Fraction) -> tuple[Any, Any]:
    return float(number), float(number - Fraction(float(number)))


def _in_quadrant(angle: Value, quadrant: Value) -> tuple[Any, Any]:
    """The sine and cosine of `quadrant` right angles plus an `angle` of about π/4 at most."""
    terms = 5 if angle.bits == 32 else 9
    sine = _odd_series(angle, [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, terms)])
    cosine = polynomial(angle * angle, [(-1) ** k / math.factorial(2 * k) for k in range(terms + 1)])
    odd, to_sign = (quadrant & 1) != 0, angle.bits - 2
    return (
        times_sign(select(odd, cosine, sine), quadrant << to_sign),
        times_sign(select(odd, sine, cosine), (quadrant + 1) << to_sign),
    )


def _odd_series(x: Value, coefficients: list[float]) -> Any:
    """x, plus the coefficients times x³, x⁵ and so on."""
    square = x * x
    return mad(x * square, polynomial(square, coefficients), x)


def _fraction_of_turn(x: Value) -> Any:
    turns = x * (1 / math.tau)
    return turns - rint(turns)


def _sine_of_turns(turns: Value) -> Any:
    """For a quarter turn at most."""
    coefficients = [(-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(6)]
    return turns * polynomial(turns * turns, coefficients)
