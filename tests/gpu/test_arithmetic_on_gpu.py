"""Arithmetic on the GPU, against the CPU's."""

import numpy as np
import pytest

from rocal_py import fn
from tests.gpu.comparing import assert_all_on_gpu
from tests.ops.harness import pictures, pipeline


@pytest.mark.parametrize("format", [(3, "uint8"), (1, "float32")], ids=str)
def test_each_operator_stays_on_the_gpu(format):
    def graph(x):
        other, grey = fn.flip(x, vertical=1) + 1, fn.grayscale(x, channels=1) + 1
        return x + other, x - other, grey - x, x * grey, x / other, grey / other, 2 / other, -x / 255

    images = pictures(7, 9, *format, count=1)
    pipe = pipeline(images, graph, device="cuda")
    for ours, cpus in zip(next(pipe.batches()), next(pipeline(images, graph).batches()), strict=True):
        np.testing.assert_allclose(ours, cpus, rtol=1e-6, atol=1e-7)
    assert_all_on_gpu(pipe)
