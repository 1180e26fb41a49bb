"""Vectors read from places of their own, and from tensors."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocal_py.builtins import as_tensor, gather, read_vector, vload, vstore, write_vector
from rocal_py.builtins.byte_table import look_up_bytes


@pytest.mark.parametrize(("look_up", "dtype"), [(gather, "f4"), (gather, "i2"), (look_up_bytes, "u1")])
def test_each_lane_gets_its_own_element(look_up, dtype):
    @numba.njit
    def take(table, indices, results):
        for i in range(0, len(indices), 16):
            vstore(look_up(table, vload(16, indices, i)), results, i)

    table, indices = (np.random.default_rng(seed).permutation(256) for seed in range(2))
    results = np.empty(256, dtype if look_up is gather else "i4")
    take(table.astype(dtype), indices.astype("i4"), results)
    assert_array_equal(results, table[indices])


@numba.njit
def shift(source, output, by):
    for x in range(-5, 50, 16):
        write_vector(output, (0, x, 0, 0, 0), read_vector(source, (0, x - by, 0, 0, 0), np.int16), np.int16)


@pytest.mark.parametrize("channels", [1, 2])
def test_vectors_get_the_pad_value_and_write_nothing_outside(channels):
    source, memory = np.arange(40 * channels, dtype="i2").reshape(40, -1), np.full((60, channels), -1, "i2")
    shift(as_tensor(source, pad=99), as_tensor(memory[10:50]), 3)
    assert_array_equal(memory[:, 0], [-1] * 10 + [99] * 3 + source[:37, 0].tolist() + [-1] * 10)
    assert (memory[:, 1:] == -1).all()
