"""What the floating-point formulas share: polynomials, signs and the bits of a float."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rocal_py.builtins.common import mad
from rocal_py.builtins.value import Operand, Value, promote


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """Unlike `mad`, rounded once on every CPU."""
    first, *others = promote(a, b, c)
    return first.intrinsic("fma", *others)


def polynomial(x: Value, coefficients: Sequence[Operand]) -> Any:
    """Horner's rule; the constant term comes first."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = mad(total, x, coefficient)
    return total


def fraction_bits(x: Value) -> int:
    return int(np.finfo(x.dtype.name).nmant)


def bits_of(x: Value) -> Value:
    """As a signed integer, which is negative where the sign is set."""
    return x.view(f"int{x.bits}")


def times_sign(x: Value, sign: Value) -> Value:
    """Negates x where the top bit of `sign`, a float or an integer as wide, is set."""
    return (bits_of(x) ^ (bits_of(sign) & -(1 << x.bits - 1))).view(x.dtype)


def nearest_whole(x: Value, factor: Operand, bias: int = 0) -> tuple[Value, Value]:
    """x * factor rounded, and an integer that ends in the bits of that plus an even `bias`.

    Unlike a conversion, this is defined for NaN. The product must be under a quarter of 1 / epsilon.
    """
    shift = 1.5 * 2.0 ** fraction_bits(x) + bias  # floats of this size are 1 apart
    shifted = mad(x, factor, shift)
    return shifted - shift, bits_of(shifted)
