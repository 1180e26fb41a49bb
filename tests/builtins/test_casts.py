import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocal_py.builtins import bitcast, convert_sat
from rocal_py.builtins.declare import INTEGERS, NUMBERS
from tests.builtins.forms import in_every_form

EDGES = [
    sign * 2**bits + step
    for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64)
    for sign in (1, -1)
    for step in (-1, 0, 1)
]


def edges_of(dtype):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([x for x in EDGES if limits.min <= x <= limits.max], dtype)
    values = np.array([*EDGES, 0.5, -0.9, 254.9, -1.5, 1e38, np.inf, -np.inf, np.nan], dtype)
    return np.hstack([values, np.nextafter(values, 0)])


def saturated(x, dtype):
    limits = np.iinfo(dtype)
    return 0 if math.isnan(x) else int(min(max(x, limits.min), limits.max))


@pytest.mark.parametrize("source", NUMBERS)
def test_convert_sat(source):
    values = edges_of(source)
    results = in_every_form({f"convert_sat(a, np.{target})": [values] for target in INTEGERS}, lanes=4)
    for target, forms in zip(INTEGERS, results.values(), strict=True):
        expected = np.array([saturated(x, target) for x in values.tolist()], target)
        for form, (result,) in forms.items():
            assert_array_equal(result, expected, f"{form} to {target}", strict=True)


def test_convert_and_bitcast():
    floats, words = np.float32([1, -2.75, 0, 200.5]), np.uint32([0x3F800000, 0xC0300000, 0, 0x43488000])
    cases = {
        "bitcast(a, np.uint32)": (floats, words),
        "bitcast(a, np.float32)": (words, floats),
        "bitcast(a, np.int8)": (np.uint8([0, 127, 128, 255]), np.int8([0, 127, -128, -1])),
        "bitcast(a, np.int64)": (np.float64([-0.0, 2]), np.int64([-(2**63), 2**62])),
        "convert(a, np.int16)": (floats, np.int16([1, -2, 0, 200])),
        "convert(a, np.uint8)": (np.int32([-1, 256, 300]), np.uint8([255, 0, 44])),
        "convert(a, np.float64)": (np.uint32([2**32 - 1]), np.float64([2**32 - 1])),
        "convert_sat(a, np.float32)": (np.float64([0.5, 1e300]), np.float32([0.5, np.inf])),
    }
    for text, forms in in_every_form({text: case[:1] for text, case in cases.items()}).items():
        for form, (result,) in forms.items():
            assert_array_equal(result, cases[text][1], f"{form} {text}", strict=True)


def test_byte_order_does_not_matter():
    assert bitcast(np.array([1], ">f4"), np.uint32).tolist() == [0x3F800000]
    assert convert_sat(np.array([-1, 3, 300], ">i2"), np.uint8).tolist() == [0, 3, 255]


def test_wrong_types_are_refused():
    with pytest.raises(TypeError, match="one size, not float64 and uint32"):
        bitcast(np.zeros(2), np.uint32)
    with pytest.raises(TypeError, match="not complex128 to uint8"):
        convert_sat(1j, np.uint8)
