"""Every float16 there is, against NumPy's float64."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocal_py import builtins
from rocal_py.builtins import common
from tests.builtins.forms import compiled, in_every_form

BITS = np.arange(2**16, dtype=np.uint16)
HALVES = BITS.view(np.float16)
REFERENCES = {"sin": np.sin, "cos": np.cos, "rcp": np.reciprocal}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about NaN and overflow


@functools.cache
def results():
    singles = {f"h{name}(a)": [BITS] for name in REFERENCES}
    return in_every_form(singles | {f"h2{name}(a)": [BITS.view(np.uint32)] for name in REFERENCES})


@pytest.mark.parametrize("name", REFERENCES)
def test_within_one_unit_in_the_last_place(name):
    expected = REFERENCES[name](HALVES.astype(np.float64)).astype(np.float16)
    from_bits = [
        x.view(np.float16) for text in ("h", "h2") for (x,) in results()[f"{text}{name}(a)"].values()
    ]
    numbers = ~np.isnan(expected)
    for result in (*from_bits, getattr(builtins, name)(HALVES), getattr(builtins, f"h{name}")(HALVES)):
        assert result.dtype == np.float16
        assert_array_equal(np.isnan(result), ~numbers)
        apart = result.view(np.uint16).astype(int) - expected.view(np.uint16)
        assert abs(apart[numbers]).max() <= (0 if name == "rcp" else 1)


@pytest.mark.parametrize("by_cpu", [True, False])
def test_conversions_equal_numpy(by_cpu, monkeypatch):
    if not by_cpu:
        monkeypatch.setattr(common, "_cpu_converts_halves", lambda: False)
    exact = HALVES.astype(np.float32)
    ties = (exact[:-1] + exact[1:]) / 2
    floats = np.hstack(
        [exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.float32([65520, 1e9])]
    )
    narrowed, widened = np.empty(len(floats), np.uint16), np.empty_like(exact)
    compiled(
        "def f(floats, narrowed, bits, widened):\n"
        " for i in range(len(floats)): narrowed[i] = to_half_bits(floats[i])\n"
        " for i in range(0, len(bits), 8): vstore(from_half_bits(vload(8, bits, i)), widened, i)"
    )(floats, narrowed, BITS, widened)
    assert_array_equal(narrowed.view(np.float16), floats.astype(np.float16))
    assert_array_equal(widened, exact)


def test_conversions_from_python():
    assert_array_equal(builtins.to_half_bits([1.0, -2.0]), np.uint16([0x3C00, 0xC000]), strict=True)
    assert_array_equal(builtins.from_half_bits(BITS), HALVES.astype(np.float32), strict=True)
