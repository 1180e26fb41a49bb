"""Floating-point built-ins, for float32 and float64. docs/builtins.md states the error of each.

In float32, the functions that ops call per pixel are branch-free code that vectorises. The rest call the C
library in kernels, and NumPy or SciPy from Python. A result has the type of the arguments.
"""

import math
from typing import Any

import numpy as np

from rocal_py.builtins.arrays import run_compiled
from rocal_py.builtins.common import abs, min, rint, select
from rocal_py.builtins.declare import FLOATS, Builtin
from rocal_py.builtins.elementwise import elementwise
from rocal_py.builtins.exponential import exp32, log32, pow32
from rocal_py.builtins.floats import bits_of, fraction_bits, polynomial, times_sign
from rocal_py.builtins.libm import libm
from rocal_py.builtins.trigonometry import atan2_32, quick_cos, quick_sin, sincos32, sincos_of_half_turns
from rocal_py.builtins.value import Value


@elementwise(FLOATS, np.sqrt)
def sqrt(x: Value) -> Value:
    """Returns the square root of the float `x`, correctly rounded."""
    return x.intrinsic("sqrt")


@elementwise(FLOATS, np.reciprocal)
def rcp(x: Value) -> Value:
    """Returns the reciprocal `1 / x` of the float `x`, correctly rounded."""
    return 1.0 / x


@elementwise(FLOATS, np.exp)
def exp(x: Value) -> Any:
    """Returns e to the power of the float `x`."""
    return exp32(x) if x.bits == 32 else libm("exp", x)


def _log_of_array(x: Any) -> Any:
    """Returns `log(x)`. NumPy's float32 one is off by up to 3.8 units in the last place; OpenCL allows 3."""
    return run_compiled(log, x) if x.dtype == np.float32 else np.log(x)


@elementwise(FLOATS, _log_of_array)
def log(x: Value) -> Any:
    """Returns the natural logarithm of the float `x`."""
    return log32(x) if x.bits == 32 else libm("log", x)


@elementwise(FLOATS, np.power)
def pow(x: Value, y: Value) -> Any:
    """Returns the float `x` to the power of the float `y`."""
    return pow32(x, y) if x.bits == 32 else libm("pow", x, y)


@elementwise(FLOATS, np.sin)
def sin(x: Value) -> Any:
    """Returns the sine of `x`, a float in radians."""
    return sincos32(x)[0] if x.bits == 32 else libm("sin", x)


@elementwise(FLOATS, np.cos)
def cos(x: Value) -> Any:
    """Returns the cosine of `x`, a float in radians."""
    return sincos32(x)[1] if x.bits == 32 else libm("cos", x)


@elementwise(FLOATS, lambda x: (np.sin(x), np.cos(x)))
def sincos(x: Value) -> Any:
    """Returns the pair `(sin(x), cos(x))` for `x`, a float in radians."""
    return sincos32(x) if x.bits == 32 else (sin(x), cos(x))


@elementwise(FLOATS, np.tan)
def tan(x: Value) -> Any:
    """Returns the tangent of `x`, a float in radians."""
    if x.bits == 64:
        return libm("tan", x)
    sine, cosine = sincos32(x)
    return sine / cosine


@elementwise(FLOATS)
def sinpi(x: Value) -> Any:
    """Returns sin(πx) for the float `x`. It is exactly 0 at whole numbers."""
    return sincos_of_half_turns(x)[0]


@elementwise(FLOATS)
def cospi(x: Value) -> Any:
    """Returns cos(πx) for the float `x`. It is exactly 0 halfway between whole numbers."""
    return sincos_of_half_turns(x)[1]


@elementwise(FLOATS)
def sincospi(x: Value) -> Any:
    """Returns the pair `(sinpi(x), cospi(x))` for the float `x`."""
    return sincos_of_half_turns(x)


@elementwise(FLOATS)
def native_sin(x: Value) -> Any:
    """Returns a quicker sine of `x` radians, with an absolute error of up to (1 + |x|) / 2**22."""
    return quick_sin(x)


@elementwise(FLOATS)
def native_cos(x: Value) -> Any:
    """Returns a quicker cosine of `x` radians, with an absolute error of up to (1 + |x|) / 2**22."""
    return quick_cos(x)


@elementwise(FLOATS, np.arctan2)
def atan2(y: Value, x: Value) -> Any:
    """Returns the angle of the point (`x`, `y`) in radians, from -π to π. Note that `y` comes first."""
    return atan2_32(y, x) if x.bits == 32 else libm("atan2", y, x)


@elementwise(FLOATS, np.arccos)
def acos(x: Value) -> Value:
    """Returns the inverse cosine of the float `x` in radians, from 0 to π; NaN unless -1 <= x <= 1."""
    return libm("acos", x)


@elementwise(FLOATS, np.arccosh)
def acosh(x: Value) -> Value:
    """Returns the inverse hyperbolic cosine of the float `x`; NaN if `x` is below 1."""
    return libm("acosh", x)


@elementwise(FLOATS, np.frexp)
def frexp(x: Value) -> Any:
    """Splits the float `x` into a fraction and a power of two.

    Returns:
        `(m, e)` with x = m * 2**e, 0.5 <= |m| < 1 and e an int32; `(x, 0)` for zero, infinity and NaN.
    """
    precision = fraction_bits(x)
    bias = np.finfo(x.dtype.name).maxexp - 1
    subnormal = abs(x) < 2.0 ** (1 - bias)
    bits = bits_of(select(subnormal, x * 2.0**precision, x))
    exponent = ((bits >> precision) & (2 * bias + 1)) - (bias - 1)
    fraction = (bits - (exponent << precision)).view(x.dtype)
    ordinary = (x != 0) & (abs(x) < math.inf)
    exponent = select(subnormal, exponent - precision, exponent).convert(np.int32)
    return select(ordinary, fraction, x), select(ordinary, exponent, 0)


@elementwise(FLOATS, np.modf)
def modf(x: Value) -> Any:
    """Returns the float `x` split into `(fractional part, whole part)`, both floats with the sign of `x`."""
    whole = x.intrinsic("trunc")
    return select(whole == x, 0.0, x - whole).intrinsic("copysign", x), whole


@elementwise(FLOATS)
def remquo(x: Value, y: Value) -> Any:
    """Returns the IEEE remainder of the floats `x` and `y`, and the low bits of their quotient.

    Returns:
        `(x - n * y, q)`, where n is x / y rounded to a whole number, ties to even. q is an int32 with the
        sign and the low seven bits of n.
    """
    divisor = abs(y)
    dividend = libm("fmod", abs(x), divisor * 128.0)  # C's own remquo promises only three bits
    remainder = libm("remainder", dividend, divisor)
    quotient = min(rint(dividend / divisor - remainder / divisor), 128.0).convert(np.int32) & 127
    return times_sign(remainder, x), select((bits_of(x) ^ bits_of(y)) < 0, -quotient, quotient)


def _with_scipy(name: str, low: float, high: float) -> Builtin:
    """Returns a decorator for a built-in that Python computes with `scipy.special.<name>`.

    SciPy is accurate from `low` to `high`. Elements outside that range go through the compiled built-in.
    """

    def declare(emitter: Builtin) -> Builtin:
        def python_impl(x: Any) -> Any:
            from scipy import special  # takes a quarter of a second, and kernels never need it

            result = np.asarray(getattr(special, name)(x))
            if x.size and not low <= float(x.min()) <= float(x.max()) <= high:
                outside = (x < low) | (x > high)
                result[outside] = run_compiled(builtin, x[outside])
            return result

        builtin = elementwise(FLOATS, python_impl)(emitter)
        return builtin

    return declare


@elementwise(FLOATS)
def i0(x: Value) -> Any:
    """Returns I₀(x), the modified Bessel function of the first kind and order 0, for the float `x`."""
    return _bessel_i(0, abs(x))


@elementwise(FLOATS)
def i1(x: Value) -> Any:
    """Returns I₁(x), the modified Bessel function of the first kind and order 1, for the float `x`."""
    return times_sign(_bessel_i(1, abs(x)), x)


def _bessel_i(order: int, x: Value) -> Any:
    """Returns the modified Bessel function of the first kind, of order 0 or 1, for x >= 0.

    It sums the power series up to the x from which the asymptotic series reaches the type's precision.
    """
    threshold = 9.0 if x.bits == 32 else 20.0
    near_terms, far_terms = (17, 12) if x.bits == 32 else (36, 24)
    powers = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(near_terms)]
    near = polynomial(x * x * 0.25, powers) * (x * 0.5 if order else 1.0)
    inverse_powers = [math.tau**-0.5]
    for k in range(1, far_terms):
        inverse_powers.append(inverse_powers[-1] * ((2 * k - 1) ** 2 - 4 * order) / (8 * k))
    root = exp(x * 0.5)  # exp(x) would overflow before the result does
    far = polynomial(1.0 / x, inverse_powers) / sqrt(x) * root * root
    return select(x < threshold, near, select(x == math.inf, x, far))


@_with_scipy("j0", -1024, 1024)  # further out, SciPy gets the phase of the oscillation wrong
def j0(x: Value) -> Value:
    """Returns J₀(x), the Bessel function of the first kind and order 0, for the float `x`."""
    return libm("j0", x)


@_with_scipy("j1", -1024, 1024)
def j1(x: Value) -> Value:
    """Returns J₁(x), the Bessel function of the first kind and order 1, for the float `x`."""
    return libm("j1", x)


@_with_scipy("y0", 0, 1024)
def y0(x: Value) -> Value:
    """Returns Y₀(x), the Bessel function of the second kind and order 0, for the float `x`."""
    return libm("y0", x)


@_with_scipy("y1", 0, 1024)
def y1(x: Value) -> Value:
    """Returns Y₁(x), the Bessel function of the second kind and order 1, for the float `x`."""
    return libm("y1", x)


@_with_scipy("gammaln", 1e-30, 1e30)
def lgamma(x: Value) -> Value:
    """Returns the natural logarithm of |Γ(x)| for the float `x`."""
    return libm("lgamma", x)


@_with_scipy("gamma", -33, 171)
def tgamma(x: Value) -> Value:
    """Returns the gamma function Γ(x) for the float `x`."""
    return libm("tgamma", x)
