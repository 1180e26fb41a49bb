"""Emitters of sines, cosines and arctangents that have no branch or table, so that they vectorise."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, mad, min, rint, select
from rocal_py.builtins.floats import bits_of, fma, nearest_whole, polynomial, times_sign
from rocal_py.builtins.value import Value

_TWO_OVER_PI = Fraction(0xA2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163AB, 2**224)
_LARGE_EXPONENTS = (48, 68, 88, 108)  # the exponents from which a float32 needs later digits of 2/π


def sincos32(x: Value) -> tuple[Any, Any]:
    """Returns the sine and the cosine of a float32 `x`, in radians.

    It uses Payne and Hanek's range reduction, which is right for every float32, and chooses the digits of 2/π
    with `select`.
    """
    magnitude = abs(x)
    head, tail = _two_doubles(_TWO_OVER_PI)
    for exponent in _LARGE_EXPONENTS:
        # A float32 this large is a multiple of 2**(exponent - 23): earlier digits add only whole turns.
        later_head, later_tail = _two_doubles(_TWO_OVER_PI % Fraction(4, 2 ** (exponent - 23)))
        large = magnitude >= 2.0**exponent
        head, tail = select(large, later_head, head), select(large, later_tail, tail)
    wide = magnitude.convert(np.float64)
    whole, quadrant = nearest_whole(wide, head)
    remainder = mad(wide, tail, fma(wide, head, -whole))
    sine, cosine = _in_quadrant((remainder * (math.pi / 2)).convert(np.float32), quadrant.convert(np.int32))
    return times_sign(sine, x), cosine


def sincos_of_half_turns(x: Value) -> tuple[Any, Any]:
    """Returns sin(πx) and cos(πx), for float32 or float64."""
    magnitude = abs(x)
    within_turn = mad(rint(magnitude * 0.5), -2.0, magnitude)  # exact, as is the subtraction below
    whole, quadrant = nearest_whole(within_turn, 2.0)
    sine, cosine = _in_quadrant(mad(whole, -0.5, within_turn) * math.pi, quadrant)
    return times_sign(sine + 0.0, x), cosine + 0.0  # adding turns -0 into the +0 that IEEE 754 asks for


def quick_sin(x: Value) -> Any:
    """Returns the sine of `x` radians with a cheap range reduction, whose error grows with |x|."""
    turns = _fraction_of_turn(x)
    return times_sign(_sine_of_turns(min(abs(turns), 0.5 - abs(turns))), turns)


def quick_cos(x: Value) -> Any:
    """Returns the cosine of `x` radians with a cheap range reduction, whose error grows with |x|."""
    return _sine_of_turns(0.25 - abs(_fraction_of_turn(x)))


def atan2_32(y: Value, x: Value) -> Any:
    """Returns the angle of the float32 point (x, y), from -π to π."""
    abs_x, abs_y = abs(x), abs(y)
    steep = abs_y > abs_x
    slope = select(steep, abs_x, abs_y) / select(steep, abs_y, abs_x)
    slope = select(abs_x == abs_y, select(abs_y == 0, abs_y, 1.0), slope)  # 0/0 and ∞/∞
    upper = slope > math.tan(math.pi / 8)
    slope = select(upper, (slope - 1.0) / (slope + 1.0), slope)
    angle = _odd_series(slope, [(-1) ** k / (2 * k + 1) for k in range(1, 9)])
    angle = select(upper, angle + math.pi / 4, angle)
    angle = select(steep, math.pi / 2 - angle, angle)
    return times_sign(select(bits_of(x) < 0, math.pi - angle, angle), y)


def _two_doubles(number: Fraction) -> tuple[Any, Any]:
    """Returns the float64 nearest to `number`, and the float64 nearest to what that leaves."""
    return float(number), float(number - Fraction(float(number)))


def _in_quadrant(angle: Value, quadrant: Value) -> tuple[Any, Any]:
    """Returns the sine and cosine of `quadrant` right angles plus an `angle` of about π/4 at most."""
    terms = 5 if angle.bits == 32 else 9
    sine = _odd_series(angle, [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, terms)])
    cosine = polynomial(angle * angle, [(-1) ** k / math.factorial(2 * k) for k in range(terms + 1)])
    odd = (quadrant & 1) != 0
    to_sign = angle.bits - 2
    return (
        times_sign(select(odd, cosine, sine), quadrant << to_sign),
        times_sign(select(odd, sine, cosine), (quadrant + 1) << to_sign),
    )


def _odd_series(x: Value, coefficients: list[float]) -> Any:
    """Returns x, plus the coefficients times x³, x⁵ and so on."""
    square = x * x
    return mad(x * square, polynomial(square, coefficients), x)


def _fraction_of_turn(x: Value) -> Any:
    """Returns `x` radians in turns, less the nearest whole number of turns: from -0.5 to 0.5."""
    turns = x * (1 / math.tau)
    return turns - rint(turns)


def _sine_of_turns(turns: Value) -> Any:
    """Returns the sine of an angle that is given in turns, and is a quarter turn at most."""
    coefficients = [(-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(6)]
    return turns * polynomial(turns * turns, coefficients)
