"""The integer built-ins against Python's unbounded integers."""

import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocal_py import builtins
from rocal_py.builtins.declare import INTEGERS
from tests.builtins.forms import arity, call_text, in_every_form


class Width:
    def __init__(self, dtype):
        limits = np.iinfo(dtype)
        self.bits, self.low, self.high = limits.bits, limits.min, limits.max

    def unsigned(self, x):
        return x % 2**self.bits

    def wrap(self, x):
        return self.unsigned(x - self.low) + self.low

    def saturate(self, x):
        return min(max(x, self.low), self.high)

    def rotate(self, x, count):
        digits, count = format(self.unsigned(x), f"0{self.bits}b"), count % self.bits
        return self.wrap(int(digits[count:] + digits[:count], 2))

    def low_24(self, x):
        return (x + 2**23) % 2**24 - 2**23 if self.low else x % 2**24


REFERENCES = {
    "abs": lambda w, x: abs(x),
    "abs_diff": lambda w, x, y: abs(x - y),
    "add_sat": lambda w, x, y: w.saturate(x + y),
    "sub_sat": lambda w, x, y: w.saturate(x - y),
    "hadd": lambda w, x, y: (x + y) >> 1,
    "rhadd": lambda w, x, y: (x + y + 1) >> 1,
    "clz": lambda w, x: w.bits - w.unsigned(x).bit_length(),
    "popcount": lambda w, x: w.unsigned(x).bit_count(),
    "clamp": lambda w, x, low, high: min(max(x, low), high),
    "min": lambda w, x, y: min(x, y),
    "max": lambda w, x, y: max(x, y),
    "mul_hi": lambda w, x, y: x * y >> w.bits,
    "mad_hi": lambda w, a, b, c: w.wrap((a * b >> w.bits) + c),
    "mad_sat": lambda w, a, b, c: w.saturate(a * b + c),
    "rotate": Width.rotate,
    "upsample": lambda w, high, low: high * 2**w.bits + low,
    "mul24": lambda w, x, y: w.wrap(w.low_24(x) * w.low_24(y)),
    "mad24": lambda w, a, b, c: w.wrap(w.low_24(a) * w.low_24(b) + c),
}
WIDTHS = {"upsample": (8, 16, 32), "mul24": (32,), "mad24": (32,)}
CASES = [
    (name, dtype)
    for dtype in INTEGERS
    for name in REFERENCES
    if Width(dtype).bits in WIDTHS.get(name, (8, 16, 32, 64))
]


@functools.cache
def triples(dtype):
    """Every pair of 8-bit values; for wider types, every triple of edges, and random values of all sizes."""
    w, random = Width(dtype), np.random.default_rng(0)
    if w.bits == 8:
        a, b = np.indices((256, 256)).reshape(2, -1).astype(dtype)
        return a, b, random.integers(256, size=len(a)).astype(dtype)
    edges = {
        w.wrap(x + step) for x in (0, 2**23, 2 ** (w.bits // 2), 2 ** (w.bits - 1)) for step in (-1, 0, 1)
    }
    values = random.integers(w.low, w.high, (3, 2000), dtype, endpoint=True)
    values[:, 1000:] >>= random.integers(w.bits, size=(3, 1000)).astype(dtype)
    return tuple(np.hstack([np.array(list(itertools.product(sorted(edges), repeat=3)), dtype).T, values]))


def inputs_of(name, dtype):
    a, b, c = triples(dtype)
    return (a, b.view(f"u{b.itemsize}")) if name == "upsample" else (a, b, c)[: arity(name)]


@functools.cache
def results_of(dtype):
    return in_every_form({call_text(name): inputs_of(name, dtype) for name, of in CASES if of == dtype})


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_equals_big_integer_arithmetic(name, dtype):
    reference = functools.partial(REFERENCES[name], Width(dtype))
    expected = list(map(reference, *(x.tolist() for x in inputs_of(name, dtype))))
    kind, size = np.dtype(dtype).kind, np.dtype(dtype).itemsize
    returned = {"abs": f"u{size}", "abs_diff": f"u{size}", "upsample": f"{kind}{2 * size}"}.get(name, dtype)
    for form, (result,) in results_of(dtype)[call_text(name)].items():
        assert_array_equal(result, np.array(expected, returned), form, strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_every_8_bit_triple(dtype):
    """Sixteen million of them, so int32, which holds any result, stands in for Python's integers."""
    a, b, _ = triples(dtype)
    w, wide_a, wide_b = Width(dtype), a.astype(np.int32), b.astype(np.int32)
    product, larger = wide_a * wide_b, np.maximum(a, b)
    for c in range(w.low, w.high + 1):
        third = np.full_like(a, c)
        assert np.array_equal(builtins.mad_sat(a, b, third), (product + c).clip(w.low, w.high))
        assert np.array_equal(builtins.mad_hi(a, b, third), ((product >> 8) + c).astype(dtype))
        assert np.array_equal(builtins.clamp(a, b, third), np.minimum(larger, c))
