"""Helpers that the floating-point built-ins share: polynomials, signs and the bits of a float."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rocal_py.builtins.common import mad
from rocal_py.builtins.value import Operand, Value, promote


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """Returns `a * b + c`. Unlike `mad`, it rounds only once on every CPU."""
    first, *others = promote(a, b, c)
    return first.intrinsic("fma", *others)


def polynomial(x: Value, coefficients: Sequence[Operand]) -> Any:
    """Evaluates a polynomial at `x` by Horner's rule. The constant term is the first coefficient."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = mad(total, x, coefficient)
    return total


def fraction_bits(x: Value) -> int:
    """Returns the number of stored fraction bits in the type of `x`: 23 for float32, 52 for float64."""
    return int(np.finfo(x.dtype.name).nmant)


def bits_of(x: Value) -> Value:
    """Returns the bits of `x` as a signed integer, which is negative where the sign bit is set."""
    return x.view(f"int{x.bits}")


def times_sign(x: Value, sign: Value) -> Value:
    """Returns `x`, negated where the top bit of `sign` is set. `sign` is a float or an integer as wide."""
    return (bits_of(x) ^ (bits_of(sign) & -(1 << x.bits - 1))).view(x.dtype)


def nearest_whole(x: Value, factor: Operand, bias: int = 0) -> tuple[Value, Value]:
    """Rounds `x * factor` to a whole number. Unlike a conversion, this is defined for NaN.

    The product must be under a quarter of 1 / epsilon, and `bias` must be even.

    Returns:
        The whole number as a float, and an integer whose low bits are those of that number plus `bias`.
    """
    shift = 1.5 * 2.0 ** fraction_bits(x) + bias  # floats of this size are 1 apart
    shifted = mad(x, factor, shift)
    return shifted - shift, bits_of(shifted)
