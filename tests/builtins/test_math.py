"""The floating-point built-ins against mpmath, and against C99 and IEEE 754 at zero, infinity and NaN."""

import ctypes
import ctypes.util
import functools
import itertools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import mpmath
import numpy as np
import pytest
from numpy import inf, nan

from rocal_py.builtins.declare import FLOATS
from tests.builtins.forms import arity, call_text, compiled, in_every_form

COUNT = 120
# Very near to multiples of π/2, where a careless reduction loses every digit.
HARD_ANGLES = [float.fromhex("0x1.f37c8ap95"), float.fromhex("0x1.47d0fep34"), float.fromhex("0x1.f9cbe2p7")]


def envelope(x):
    """The height of the Bessel functions' waves, far out; 1 before that."""
    return abs(x) ** -0.5 if abs(x) > 1024 else 1


class Spec(NamedTuple):
    reference: Any
    ulps: float
    usual: tuple[float, float]
    """Half of the arguments come from this range, and half are of any size."""
    special: dict[float, Any] | None = None
    """The results at zero, infinity and poles, unless C has the function."""
    floor: Any = None
    """Where the function is smaller than this, the error is in units of this."""


def odd(table):
    return table | {f"-{x}": -y for x, y in table.items()}


def even(table):
    return table | {f"-{x}": y for x, y in table.items()}


def real(function, *poles):
    return lambda x: nan if any(pole(x) for pole in poles) else function(x)


def is_pole(x):
    return x <= 0 and x == int(x)


SINPI = odd({"0": 0.0, "1": 0.0, "2": 0.0, "3": 0.0, "0.5": 1.0, "1e30": 0.0, "inf": nan})
COSPI = even({"0": 1.0, "0.5": 0.0, "1": -1.0, "1.5": 0.0, "1e30": 1.0, "inf": nan})
SPECS = {
    "sqrt": Spec(mpmath.sqrt, 0.5, (0, 4)),
    "rcp": Spec(lambda x: 1 / x, 0.5, (-4, 4), odd({"0": inf, "inf": 0.0})),
    "exp": Spec(mpmath.exp, 3, (-110, 95)),
    "log": Spec(mpmath.log, 3, (0.5, 2)),
    "pow": Spec(mpmath.power, 16, (0, 30)),
    "sin": Spec(mpmath.sin, 4, (-10, 10)),
    "cos": Spec(mpmath.cos, 4, (-10, 10)),
    "tan": Spec(mpmath.tan, 5, (-10, 10)),
    "sinpi": Spec(mpmath.sinpi, 4, (-4, 4), SINPI),
    "cospi": Spec(mpmath.cospi, 4, (-4, 4), COSPI),
    "atan2": Spec(mpmath.atan2, 6, (-2, 2)),
    "acos": Spec(mpmath.acos, 4, (-1, 1)),
    "acosh": Spec(mpmath.acosh, 4, (1, 4)),
    "i0": Spec(lambda x: mpmath.besseli(0, x), 16, (-30, 30), even({"0": 1.0, "inf": inf})),
    "i1": Spec(lambda x: mpmath.besseli(1, x), 16, (-30, 30), odd({"0": 0.0, "inf": inf})),
    "j0": Spec(mpmath.j0, 16, (-40, 40), even({"0": 1.0, "inf": 0.0}), envelope),
    "j1": Spec(mpmath.j1, 16, (-40, 40), odd({"0": 0.0, "inf": 0.0}), envelope),
    "y0": Spec(real(lambda x: mpmath.bessely(0, x), lambda x: x < 0), 16, (0, 40), floor=envelope),
    "y1": Spec(real(lambda x: mpmath.bessely(1, x), lambda x: x < 0), 16, (0, 40), floor=envelope),
    "lgamma": Spec(
        lambda x: inf if is_pole(x) else mpmath.loggamma(x).real, 16, (-20, 40), floor=lambda x: 1
    ),
    "tgamma": Spec(real(mpmath.gamma, is_pole), 16, (-40, 175)),
}
PAIRS = {"sincos": ("sin", "cos"), "sincospi": ("sinpi", "cospi")}
EXACT = ("frexp", "modf", "remquo", "floor", "rint", "abs")
NATIVE = {"native_sin": np.sin, "native_cos": np.cos}
ENDS = [0.0, -0.0, inf, -inf, nan]


def special_arguments(name):
    if arity(name) == 2:
        values = [*ENDS, 1, -1, 2, -2, 3, -3, 0.5, -0.5]
        return [pair for pair in itertools.product(values, repeat=2) if any(x in ENDS for x in pair)]
    table = name in SPECS and SPECS[name].special
    return [(float(x),) for x in ([*table, nan] if table else ENDS)]


@functools.cache
def ordinary_arguments(name, dtype):
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    shape, usual = (COUNT, arity(name)), SPECS[name].usual if name in SPECS else (-300, 300)
    powers = random.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, shape)
    powers[::2] = random.uniform(-8, 40, powers[::2].shape)
    edges = [1, -1, 1 + limits.eps, 2, -2.5, 3, -3, 1.5, 88.7, 91.5, 709.5, 713, -103, 1000, limits.max]
    edges += [limits.smallest_subnormal, *HARD_ANGLES]
    parts = [random.uniform(*usual, shape), random.choice([-1, 1], shape) * 2**powers]
    return np.vstack([*parts, list(itertools.product(edges, repeat=arity(name)))]).astype(dtype)


@functools.cache
def results_of(dtype):
    def arguments(name):
        source = PAIRS.get(name, [name])[0]
        return np.vstack([ordinary_arguments(source, dtype), special_arguments(source)]).astype(dtype).T

    cases = {call_text(name): arguments(name) for name in (*SPECS, *PAIRS, *EXACT, *NATIVE)}
    results = in_every_form(cases, lanes=16 if dtype == "float32" else 2)
    return {text.partition("(")[0]: (cases[text], results[text]) for text in cases}


def exact_value(reference, arguments):
    with mpmath.workprec(90):
        value = mpmath.mpmathify(reference(*map(mpmath.mpf, arguments)))
    return mpmath.mpf(nan) if value.imag else value.real


def error_in_ulps(result, exact, floor):
    limits = np.finfo(result.dtype)
    if mpmath.isnan(exact) or abs(exact) > float(limits.max):
        return 0 if str(result) == str(float(exact * inf)) else inf
    exponent = mpmath.frexp(max(abs(exact), floor, float(limits.smallest_normal)))[1]
    return abs(mpmath.ldexp(float(result) - exact, limits.nmant + 1 - exponent))


def special_value(name, arguments):
    if table := SPECS[name].special:
        return {repr(float(x)): y for x, y in table.items()}.get(repr(arguments[0]), nan)
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
    function.restype = ctypes.c_double
    return function(*map(ctypes.c_double, arguments))


def spelled(numbers):
    """Text tells -0 from 0, and finds NaN equal to NaN."""
    return [repr(float(x)) for x in numbers]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", SPECS)
def test_error_is_within_the_limit(name, dtype):
    spec, rows = SPECS[name], ordinary_arguments(name, dtype).tolist()
    exact = [exact_value(spec.reference, row) for row in rows]
    for form, (results,) in results_of(dtype)[name][1].items():
        assert results.dtype == dtype
        for row, result, value in zip(rows, results, exact, strict=False):
            error = error_in_ulps(result, value, spec.floor(*row) if spec.floor else 0)
            assert error <= spec.ulps, f"{form} {name}{tuple(row)} = {result}, off by {float(error):.1f}"


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", SPECS)
def test_zeros_infinities_and_nan(name, dtype):
    rows = special_arguments(name)
    expected = spelled(np.array([special_value(name, row) for row in rows], dtype))
    for form, (results,) in results_of(dtype)[name][1].items():
        assert list(zip(rows, spelled(results[-len(rows) :]), strict=True)) == list(
            zip(rows, expected, strict=True)
        ), form


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", PAIRS)
def test_pairs_equal_their_parts(name, dtype):
    ordinary = len(ordinary_arguments(PAIRS[name][0], dtype))
    for form, (sines, cosines) in results_of(dtype)[name][1].items():
        (sine,), (cosine,) = (results_of(dtype)[part][1][form] for part in PAIRS[name])
        assert spelled(sines) == spelled(sine)
        assert spelled(cosines[:ordinary]) == spelled(cosine[:ordinary])


def exact_remquo(x, y):
    if not math.isfinite(x) or not y or not math.isfinite(y):
        return x if math.isfinite(x) and math.isinf(y) else nan, 0
    quotient = round(Fraction(x) / Fraction(y))
    return math.remainder(x, y), abs(quotient) % 128 * (-1 if quotient < 0 else 1)


def whole(function):
    return lambda x: [math.copysign(function(x), x) if math.isfinite(x) else x]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(name, dtype):
    references = [math.frexp, math.modf, exact_remquo, whole(math.floor), whole(round), lambda x: [abs(x)]]
    arguments, forms = results_of(dtype)[name]
    expected = zip(*map(references[EXACT.index(name)], *arguments.tolist()), strict=True)
    expected = [spelled(part) for part in expected]
    for form, results in forms.items():
        assert [spelled(part) for part in results] == expected, form
        assert [part.dtype for part in results] == [dtype, dtype if name == "modf" else "int32"][
            : len(results)
        ]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", NATIVE)
def test_native_error_is_as_stated(name, dtype):
    (x,), forms = results_of(dtype)[name]
    finite = np.isfinite(x)
    wide = x[finite].astype(np.float64)
    for (results,) in forms.values():
        assert (abs(results[finite] - NATIVE[name](wide)) <= (1 + abs(wide)) / 2**22).all()
        assert (abs(results[finite]) <= 1).all()
        assert np.isnan(results[~finite]).all()


def test_per_pixel_functions_vectorise_in_a_plain_loop():
    names = ["exp", "log", "pow", "sqrt", "sin", "cos", "sinpi", "cospi", "atan2", *NATIVE]
    total = " + ".join(map(call_text, names))
    kernel = compiled(f"def f(x, y):\n for i in range(len(x)): a = x[i]; b = y[i]; x[i] = {total}")
    kernel(np.ones(1, np.float32), np.ones(1, np.float32))
    assert " x float> @llvm.sqrt" in kernel.inspect_llvm(kernel.signatures[0])
