"""Vector and matrix types. Each expression must give its value both in a kernel and in plain Python."""

import functools

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy import float32, inf, int32, int64, uint32
from numpy.testing import assert_array_equal

from rocal_py.builtins import VEC_ONE, vec3, vec4, vload
from tests.builtins.forms import LANGUAGE, compiled

M = np.arange(16, dtype=float32).reshape(4, 4) ** 2
V = float32([1, 2, 3, 4])
SETUP = "v = vec4(one, 2, 3, 4); k = ivec4(v); m = matrix" + str(tuple(M.ravel().tolist()))
EXPRESSIONS = {
    "VEC_ZERO": float32([0, 0, 0, 0]),
    "VEC_ONE": float32([1, 1, 1, 0]),
    "VEC_ALL_ONE": float32([1, 1, 1, 1]),
    "VEC_INFINITY": float32([inf, inf, inf, 0]),
    "VEC_ALL_INFINITY": float32([inf] * 4),
    "VEC_NEG_INFINITY": float32([-inf, -inf, -inf, 0]),
    "VEC_ALL_NEG_INFINITY": float32([-inf] * 4),
    "MAT_ZERO": np.zeros((4, 4), float32),
    "MAT_EYE": np.eye(4, dtype=float32),
    "vec2(0.5, one)": float32([0.5, 1]),
    "vec3(7)": float32([7, 7, 7]),
    "vec(vec2(1, 2), 3, 4)": V,
    "ivec2(-1.9, 2)": int32([-1, 2]),
    "ivec3(one)": int32([1, 1, 1]),
    "ivec(v)": int32(V),
    "uivec2(-1, one)": uint32([2**32 - 1, 1]),
    "uivec3(uivec2(1, 2), 3)": uint32([1, 2, 3]),
    "uivec(uivec4(k))": uint32(V),
    "int5(1, 2, 3, 4, 5) + int5(one)": int64([2, 3, 4, 5, 6]),
    "int5(k, 5).x + 10 * int5(k, 5).n": int64(52),
    "vec4(v.w, v.z, v.y, v.x)": V[::-1],
    "vec4(v[0], v[-1], v[one], v[-one])": float32([1, 4, 2, 4]),
    "-(v * 0.5 + 1) / 2 - v * VEC_ONE": -(V / 2 + 1) / 2 - float32([1, 2, 3, 0]),
    "(~k << 2 | 1) ^ (k >> 1 & 1)": (~int32(V) << 2 | 1) ^ (int32(V) >> 1 & 1),
    "select((v > 1) & (v != 3), v, 0)": float32([0, 2, 0, 4]),
    "select(one == 1, k, -k)": int32(V),
    "clamp(v, 1.5, 3)": float32([1.5, 2, 3, 3]),
    "min(v, 2.5) + max(v, 2.5)": V + 2.5,
    "mad(v, v, 1)": V * V + 1,
    "mix(v, 8, 0.25)": V + (8 - V) / 4,
    "sqrt(vec3(4, 9, 16))": float32([2, 3, 4]),
    "dot(v, v)": float32(30),
    "dot(vec3(1, 2, 3), vec3(4, 5, 6))": float32(32),
    "dot(k, 2)": int32(20),
    "dot(v.y, v.z)": float32(6),
    "reverse(v)": V[::-1],
    "matrix(v, VEC_ZERO, v, 1)": float32([V, 0 * V, V, V / V]),
    "m @ v": M @ V,
    "v @ m": V @ M,
    "m @ transpose(m) @ MAT_EYE": M @ M.T,
    "-(m + MAT_EYE) * 2 - m / 4 + v * m": -(M + np.eye(4, dtype=float32)) * 2 - M / 4 + V * M,
    "m[1]": M[1],
    "m[2, 3] + m[3][-1]": M[2, 3] + M[3, 3],
}


@functools.cache
def results():
    kernel = compiled(f"def f(one):\n {SETUP}\n return {', '.join(EXPRESSIONS)}")
    return dict(zip(EXPRESSIONS, zip(kernel(1), kernel.py_func(1), strict=True), strict=True))


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expression(text):
    for result in results()[text]:
        assert_array_equal(result, EXPRESSIONS[text], strict=np.ndim(result) > 0)


def test_a_vector_from_python_is_a_constant_as_a_global_and_an_array_as_an_argument():
    luma = vec3(0.25, 0.5, 0.25) * 2
    kernel = numba.njit(lambda pixel: luma * vload(3, pixel, 0))
    assert_array_equal(kernel(vec3(2, 4, 6)), float32([1, 4, 3]), strict=True)


def test_constants_are_read_only_and_do_not_spread_their_class():
    with pytest.raises(ValueError, match="read-only"):
        VEC_ONE[0] = 2
    assert type(VEC_ONE.sum()) is float32
    assert type(np.ones((5, 4)) * VEC_ONE) is np.ndarray


def test_a_wrong_number_of_lanes_is_refused():
    with pytest.raises(TypeError, match="vec4 takes 1 or 4 numbers, not 3"):
        vec4(1, 2, 3)


def test_loads_stores_and_shuffles():
    source = np.arange(256, dtype=float32)
    square, planes, pixels, counted = np.zeros((4, 256), float32)
    compiled(
        "def f(source, square, planes, pixels, counted):\n"
        " vstore_rows(transpose(vload_rows(16, source, 0, 16)), square, 0, 16)\n"
        " r, g, b = vload_planes(3, 8, source, 6)\n"
        " vstore_rows((r, g, b), planes, 0, 8)\n"
        " vstore_planes((b, g, r), pixels, 0)\n"
        " vstore(convert(iota(8), np.float32) + splat(8, source[5]), counted, 1)"
    )(source, square, planes, pixels, counted)
    assert_array_equal(square, source.reshape(16, 16).T.ravel())
    assert_array_equal(planes[:24], source[6:30].reshape(8, 3).T.ravel())
    assert_array_equal(pixels[:24], source[6:30].reshape(8, 3)[:, ::-1].ravel())
    assert_array_equal(counted[:10], [0, *range(5, 13), 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vec4(1, 2, 3)", "vec4 takes 1 or 4 numbers, not 3"),
        ("vec4(1) + vec3(1)", "do not mix"),
        ("ivec4(1) * 0.5", "a float does not mix with a vector of int32"),
        ("uivec4(1) + 2**40", "out of range"),
        ("vec3(1)[3]", "has no lane 3"),
        ("vec3(1).w", "Unknown attribute 'w'"),
        ("sin(ivec4(1))", "sin takes float32, float64, not int32"),
        ("MAT_EYE @ vec3(1)", "a matrix multiplies a matrix or a vec4"),
        ("MAT_EYE[len(x)]", "indexed by one or two constants"),
        ("add_sat(x[0], len(x))", "add_sat needs arguments of one type"),
        ("upsample(x[0], np.int8(1))", "an unsigned one as wide"),
        ("bitcast(x[0], np.float32)", "of one size"),
        ("vload(5, x, 0)", "the number of lanes must be a constant"),
        ("vstore(vec4(1), x, 0)", "cannot store float32 lanes as uint8"),
    ],
)
def test_a_mistake_in_a_kernel_is_explained(text, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(eval(f"lambda x: {text}", LANGUAGE))(np.zeros(16, np.uint8))
