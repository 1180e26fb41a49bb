"""Floating-point functions, for float32 and float64. docs/builtins.md states the error of each.

In float32, those that ops call per pixel are formulas that vectorise. The rest call the C library in
kernels, and NumPy or SciPy from Python.
"""

import math
from typing import Any

import numpy as np

from rocal_py.builtins.arrays import run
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
    """The square root."""
    return x.intrinsic("sqrt")


@elementwise(FLOATS, np.reciprocal)
def rcp(x: Value) -> Value:
    """1 / x."""
    return 1.0 / x


@elementwise(FLOATS, np.exp)
def exp(x: Value) -> Any:
    """e to the power x."""
    return exp32(x) if x.bits == 32 else libm("exp", x)


def _log_of_array(x: Any) -> Any:
    """NumPy's float32 logarithm is off by up to 3.8 units in the last place, and OpenCL allows 3."""
    return run(log, x) if x.dtype == np.float32 else np.log(x)


@elementwise(FLOATS, _log_of_array)
def log(x: Value) -> Any:
    """The natural logarithm."""
    return log32(x) if x.bits == 32 else libm("log", x)


@elementwise(FLOATS, np.power)
def pow(x: Value, y: Value) -> Any:
    """x to the power y."""
    return pow32(x, y) if x.bits == 32 else libm("pow", x, y)


@elementwise(FLOATS, np.sin)
def sin(x: Value) -> Any:
    """The sine of x radians."""
    return sincos32(x)[0] if x.bits == 32 else libm("sin", x)


@elementwise(FLOATS, np.cos)
def cos(x: Value) -> Any:
    """The cosine of x radians."""
    return sincos32(x)[1] if x.bits == 32 else libm("cos", x)


@elementwise(FLOATS, lambda x: (np.sin(x), np.cos(x)))
def sincos(x: Value) -> Any:
    """(sin(x), cos(x))."""
    return sincos32(x) if x.bits == 32 else (sin(x), cos(x))


@elementwise(FLOATS, np.tan)
def tan(x: Value) -> Any:
    """The tangent of x radians."""
    if x.bits == 64:
        return libm("tan", x)
    sine, cosine = sincos32(x)
    return sine / cosine


@elementwise(FLOATS)
def sinpi(x: Value) -> Any:
    """sin(πx), exactly 0 at whole numbers."""
    return sincos_of_half_turns(x)[0]


@elementwise(FLOATS)
def cospi(x: Value) -> Any:
    """cos(πx), exactly 0 halfway between whole numbers."""
    return sincos_of_half_turns(x)[1]


@elementwise(FLOATS)
def sincospi(x: Value) -> Any:
    """(sinpi(x), cospi(x))."""
    return sincos_of_half_turns(x)


@elementwise(FLOATS)
def native_sin(x: Value) -> Any:
    """A quicker sine, with an absolute error of up to (1 + |x|) / 2**22."""
    return quick_sin(x)


@elementwise(FLOATS)
def native_cos(x: Value) -> Any:
    """A quicker cosine, with an absolute error of up to (1 + |x|) / 2**22."""
    return quick_cos(x)


@elementwise(FLOATS, np.arctan2)
def atan2(y: Value, x: Value) -> Any:
    """The angle of the point (x, y), from -π to π."""
    return atan2_32(y, x) if x.bits == 32 else libm("atan2", y, x)


@elementwise(FLOATS, np.arccos)
def acos(x: Value) -> Value:
    """The inverse cosine, from 0 to π."""
    return libm("acos", x)


@elementwise(FLOATS, np.arccosh)
def acosh(x: Value) -> Value:
    """The inverse hyperbolic cosine."""
    return libm("acosh", x)


@elementwise(FLOATS, np.frexp)
def frexp(x: Value) -> Any:
    """(m, e) with x = m * 2**e, 0.5 <= |m| < 1 and e an int32; (x, 0) for zero, infinity and NaN."""
    places, bias = fraction_bits(x), np.finfo(x.dtype.name).maxexp - 1
    subnormal = abs(x) < 2.0 ** (1 - bias)
    bits = bits_of(select(subnormal, x * 2.0**places, x))
    twos = ((bits >> places) & (2 * bias + 1)) - (bias - 1)
    fraction = (bits - (twos << places)).view(x.dtype)
    ordinary = (x != 0) & (abs(x) < math.inf)
    twos = select(subnormal, twos - places, twos).convert(np.int32)
    return select(ordinary, fraction, x), select(ordinary, twos, 0)


@elementwise(FLOATS, np.modf)
def modf(x: Value) -> Any:
    """(the fractional part, the whole part), both with the sign of x."""
    whole = x.intrinsic("trunc")
    return select(whole == x, 0.0, x - whole).intrinsic("copysign", x), whole


@elementwise(FLOATS)
def remquo(x: Value, y: Value) -> Any:
    """(x - n * y, the sign and low seven bits of n as an int32), where n is x / y rounded, ties to even."""
    divisor = abs(y)
    dividend = libm("fmod", abs(x), divisor * 128.0)  # C's own remquo promises only three bits
    remainder = libm("remainder", dividend, divisor)
    quotient = min(rint(dividend / divisor - remainder / divisor), 128.0).convert(np.int32) & 127
    return times_sign(remainder, x), select((bits_of(x) ^ bits_of(y)) < 0, -quotient, quotient)


def _scipy(name: str, low: float, high: float) -> Builtin:
    """Declares a function that SciPy gets right from `low` to `high`. Other elements take the formula."""

    def declare(formula: Builtin) -> Builtin:
        def host(x: Any) -> Any:
            from scipy import special  # a quarter of a second that kernels never need

            result = np.asarray(getattr(special, name)(x))
            if x.size and not low <= float(x.min()) <= float(x.max()) <= high:
                outside = (x < low) | (x > high)
                result[outside] = run(builtin, x[outside])
            return result

        builtin = elementwise(FLOATS, host)(formula)
        return builtin

    return declare


@elementwise(FLOATS)
def i0(x: Value) -> Any:
    """The modified Bessel function of the first kind, of order 0."""
    return _bessel_i(0, abs(x))


@elementwise(FLOATS)
def i1(x: Value) -> Any:
    """The modified Bessel function of the first kind, of order 1."""
    return times_sign(_bessel_i(1, abs(x)), x)


def _bessel_i(order: int, x: Value) -> Any:
    """The power series up to where the asymptotic one reaches the type's precision."""
    border, near_terms, far_terms = (9.0, 17, 12) if x.bits == 32 else (20.0, 36, 24)
    powers = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(near_terms)]
    near = polynomial(x * x * 0.25, powers) * (x * 0.5 if order else 1.0)
    inverse_powers = [math.tau**-0.5]
    for k in range(1, far_terms):
        inverse_powers.append(inverse_powers[-1] * ((2 * k - 1) ** 2 - 4 * order) / (8 * k))
    root = exp(x * 0.5)  # exp(x) would overflow before the result does
    far = polynomial(1.0 / x, inverse_powers) / sqrt(x) * root * root
    return select(x < border, near, select(x == math.inf, x, far))


@_scipy("j0", -1024, 1024)  # further out, its waves lose their phase
def j0(x: Value) -> Value:
    """The Bessel function of the first kind, of order 0."""
    return libm("j0", x)


@_scipy("j1", -1024, 1024)
def j1(x: Value) -> Value:
    """The Bessel function of the first kind, of order 1."""
    return libm("j1", x)


@_scipy("y0", 0, 1024)
def y0(x: Value) -> Value:
    """The Bessel function of the second kind, of order 0."""
    return libm("y0", x)


@_scipy("y1", 0, 1024)
def y1(x: Value) -> Value:
    """The Bessel function of the second kind, of order 1."""
    return libm("y1", x)


@_scipy("gammaln", 1e-30, 1e30)
def lgamma(x: Value) -> Value:
    """The logarithm of |Γ(x)|."""
    return libm("lgamma", x)


@_scipy("gamma", -33, 171)
def tgamma(x: Value) -> Value:
    """The gamma function Γ(x)."""
    return libm("tgamma", x)
