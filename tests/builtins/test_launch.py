"""Each test runs as plain Python and as a kernel."""

import gc
import itertools
import weakref

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from rocal_py.builtins import (
    as_tensor,
    get_dim_size,
    get_dim_stride,
    get_index_space_offset,
    get_index_space_size,
    int5,
    read_tensor,
    set_dim_stride,
    write_tensor,
)
from tests.builtins.forms import compiled

PAD_TYPES = {
    "float": "f4",
    "int": "i4",
    "uint": "u4",
    "short": "i2",
    "ushort": "u2",
    "char": "i1",
    "uchar": "u1",
}


@pytest.fixture(params=["python", "kernel"])
def form(request):
    return (lambda kernel: kernel.py_func) if request.param == "python" else (lambda kernel: kernel)


@numba.njit
def add_neighbours(source, output):
    start = get_index_space_offset(output)
    end = start + get_index_space_size(output)
    for y in range(start.y, end.y):
        for x in range(start.x, end.x):
            for c in range(start.c, end.c):
                left = read_tensor(source, int5(c, x - 1, y, 0, 0), np.uint8)
                below = read_tensor(source, int5(c, x, y + 1, 0, 0), np.uint8)
                write_tensor(output, int5(c, x, y, 0, 0), np.int64(left) + below, np.uint8)


@numba.njit
def swap(tensor, at, value):
    before = read_tensor(tensor, at, np.float32)
    write_tensor(tensor, at, value, np.float32)
    return before


@numba.njit
def restride(tensor, dim, stride):
    before = get_dim_size(tensor, dim), get_dim_stride(tensor, dim)
    set_dim_stride(tensor, dim, stride)
    return before


def test_launches_cover_their_own_part_and_borders_read_the_pad_value(form):
    image = np.random.default_rng(0).integers(256, size=(6, 7, 2), dtype=np.uint8)[::-1]
    weights = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])[..., None]
    expected = ndimage.correlate(image.astype(int), weights, mode="constant", cval=9).clip(max=255)
    output = np.zeros_like(image)
    form(add_neighbours)(as_tensor(image, pad=9), as_tensor(output, size=(2, 7, 4, 1, 1)))
    assert_array_equal(output[:4], expected[:4])
    assert not output[4:].any()
    form(add_neighbours)(as_tensor(image, pad=9), as_tensor(output, offset=(0, 0, 4, 0, 0)))
    assert_array_equal(output, expected)


def test_every_dimension_is_bounds_checked(form):
    whole = np.arange(4**5, dtype=np.float32).reshape((4,) * 5)
    expected, inner = whole.copy(), (slice(1, 3),) * 5
    tensor = as_tensor(whole[inner], pad=-1.5)
    for at in itertools.product((-1, 1, 2), (-1, 0, 2), (-(2**62), 1, 2), (-1, 0, 2), (-1, 1, 2**62)):
        inside = all(0 <= i < 2 for i in at)
        assert form(swap)(tensor, at, 0.25) == (expected[inner][at[::-1]] if inside else -1.5)
    expected[inner][1, 0, 1, 0, 1] = 0.25
    assert_array_equal(whole, expected)


def test_each_channel_has_its_pad_value(form):
    tensor = as_tensor(np.zeros((1, 1, 6), np.float32), pad=(1, 2, 3, 4))
    assert [form(swap)(tensor, (c, 5, 0, 0, 0), 0.0) for c in range(-1, 6)] == [1, 1, 2, 3, 4, 4, 4]


def test_sizes_and_strides_are_in_elements(form):
    array = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    tensor = as_tensor(array[:, ::-1, ::2])
    assert [form(restride)(tensor, dim, 10 + dim) for dim in range(3)] == [(2, 2), (3, -4), (2, 12)]
    assert [form(restride)(tensor, dim, 10 + dim)[0] for dim in (3, 4)] == [1, 1]
    assert [form(restride)(tensor, dim, 1)[1] for dim in range(5)] == [10, 11, 12, 13, 14]
    assert form(swap)(tensor, (1, 1, 0, 0, 0), 0.0) == 8 + 1 + 1
    with pytest.raises(IndexError):
        form(restride)(tensor, 5, 1)


ROUND_TRIPS = compiled(
    "def f(t, value):\n"
    + "".join(f" set_pad_value_{name}(t, value); {name}_ = get_pad_value_{name}(t)\n" for name in PAD_TYPES)
    + f" return {'_, '.join(PAD_TYPES)}_"
)


@pytest.mark.parametrize("value", [7.75, -200.0, 1e12])
def test_pad_values_are_held_to_their_type(form, value):
    tensor = as_tensor(np.zeros(1, np.float32))
    limits = [np.iinfo(dtype) for dtype in list(PAD_TYPES.values())[1:]]
    expected = [np.float32(value), *(int(np.clip(value, x.min, x.max)) for x in limits)]
    assert list(form(ROUND_TRIPS)(tensor, value)) == expected
    assert form(swap)(tensor, (3, 0, 0, 0, 0), 0.0) == expected[-1]


def test_a_tensor_keeps_its_array_alive():
    array = np.ones(3, np.float32)
    tensor, alive = as_tensor(array), weakref.ref(array)
    del array
    gc.collect()
    assert alive() is not None
    del tensor
    assert alive() is None


def test_python_cannot_reach_past_the_array():
    tensor = as_tensor(np.zeros(4, np.uint8))
    with pytest.raises(TypeError, match="holds uint8, not float32"):
        read_tensor(tensor, int5(0), np.float32)
    set_dim_stride(tensor, 0, 2)
    with pytest.raises(IndexError, match="outside its array"):
        write_tensor(tensor, (2, 0, 0, 0, 0), 1, np.uint8)


@pytest.mark.parametrize(
    ("array", "part", "message"),
    [
        ([1, 2], {}, "made from a NumPy array"),
        (np.zeros(2, np.float16), {}, "made from a NumPy array of int8"),
        (np.zeros((1,) * 6), {}, "at most 5 dimensions"),
        (np.frombuffer(b"read only", np.uint8), {}, "writable"),
        (np.zeros(4), {"offset": (2, 0, 0, 0, 0), "size": (3, 1, 1, 1, 1)}, "lies outside"),
        (np.zeros(4), {"offset": -1}, "lies outside"),
    ],
)
def test_what_cannot_be_a_tensor_is_refused(array, part, message):
    with pytest.raises((TypeError, ValueError), match=message):
        as_tensor(array, **part)
