"""Calls from Python: broadcasting, dtypes, and what they cost to start."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocal_py import builtins
from rocal_py.builtins import MAT_EYE, add_sat, clamp, exp, i0, mad, mix, sincospi, sinpi, upsample, vec4


def test_arrays_broadcast_in_any_layout():
    image = np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8)
    for a, b in [
        (image, image[0, 0]),
        (image.T, image.T[::-1]),
        (image[::2, ::-3], 200),
        (image[:0], image[0]),
    ]:
        expected = np.minimum(a.astype(int) + b, 255).astype(np.uint8)
        assert_array_equal(add_sat(a, b), expected, strict=True)


def test_byte_order_does_not_matter():
    assert_array_equal(sinpi(np.array([0.5, 1.5], ">f4")), np.float32([1, -1]), strict=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_python_numbers_do_not_widen_floats(dtype):
    x = np.array([1, 2], dtype)
    assert_array_equal(mad(x, 0.5, 1), np.array([1.5, 2], dtype), strict=True)
    assert [result.dtype for result in (exp(x), i0(x), *sincospi(x))] == [dtype] * 4


def test_numbers_give_numbers():
    assert repr(sinpi(0.5)) == "np.float64(1.0)"
    assert repr(exp(0)) == "np.float64(1.0)"
    assert repr(i0(np.inf)) == "np.float64(inf)"
    assert repr(add_sat(np.uint8(200), 100)) == "np.uint8(255)"
    assert repr(upsample(np.int8(-1), 2)) == "np.int16(-254)"


def test_clamp_makes_nan_the_lower_bound():
    assert clamp([np.nan, 7], 1, 5).tolist() == [1, 5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: add_sat(np.uint8(1), np.int8(1)), "add_sat needs arguments of one type"),
        (lambda: add_sat(1.0, 2.0), "add_sat takes int8, .* not float64"),
        (lambda: add_sat(np.uint8(1), 300), "300 out of bounds for uint8"),
        (lambda: builtins.mul24(np.int8(1), 1), "mul24 takes int32, uint32, not int8"),
        (lambda: upsample(np.int64(1), 1), "up to 32 bits"),
        (lambda: exp(1j), "exp takes float32, float64, not complex128"),
        (lambda: exp(np.ones(2), np.ones(2)), "exp takes 1 argument"),
        (lambda: builtins.vload(4, np.zeros(4), 0), "only be called inside a kernel"),
    ],
)
def test_a_wrong_call_is_explained(call, message):
    with pytest.raises((TypeError, OverflowError), match=message):
        call()


def test_importing_compiles_nothing_and_a_loop_compiles_once(tmp_path):
    script = """if True:
        import sys
        from numba.core import event
        with event.install_recorder("numba:compile") as importing:
            from rocal_py.builtins import *
        with event.install_recorder("numba:compile") as calling:
            results = [float(x) for x in (sinpi(0.5), remquo(7.0, 2.0)[0], convert_sat(300, "uint8"))]
        print(len(importing.buffer), "scipy.special" in sys.modules, bool(calling.buffer), results)
    """
    command, environment = [sys.executable, "-c", script], {**os.environ, "ROCAL_PY_CACHE": str(tmp_path)}
    for compiles in (True, False):
        output = subprocess.check_output(command, env=environment, text=True)
        assert output.strip() == f"0 False {compiles} [1.0, -1.0, 255.0]"


def test_a_vector_keeps_its_lanes_through_a_call_from_python():
    pixel = clamp(mix(MAT_EYE @ vec4(55, 5, 600, 0), vec4(255), 0.5), 0, 255)
    assert (pixel.x, pixel.y, pixel.z) == (155, 130, 255)
