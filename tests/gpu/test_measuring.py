"""The GPU's reduction to moments, and its product with a matrix, in formats that the ops' cases leave out."""

import numpy as np
import pytest

from rocal_py import fn
from tests.gpu.comparing import compare
from tests.ops.harness import pictures


@pytest.mark.parametrize("format", [(1, "uint8"), (4, "float32")], ids=str)
def test_moments(format):
    def graph(image):
        return fn.fancy_pca(image, stddev=20), fn.iso_noise(image, intensity=1)

    compare(pictures(9, 13, *format, count=2), graph)


@pytest.mark.parametrize("channels", [1, 3])
def test_samples_share_one_matrix(channels):
    images = pictures(3, 4, channels, count=3)
    matrix = np.random.default_rng(0).normal(size=(images[0].size,) * 2)
    mean = np.arange(len(matrix))
    compare(images, lambda x: fn.crop(fn.linear_transformation(x, matrix=matrix, mean=mean), crop=(2, 3)))
