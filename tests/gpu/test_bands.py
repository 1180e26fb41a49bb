"""Deep and many-band images under `device: cuda`."""

import pytest

from rocal_py import fn
from tests.gpu.comparing import compare
from tests.ops.harness import pictures


@pytest.mark.parametrize(("bands", "on_cpu"), [(1, False), (2, True), (4, True), (13, True)])
def test_bands_come_out_as_on_the_cpu(bands, on_cpu):
    def graph(image):
        image = fn.pad(image, padding=2, fill_value=[300 + 900 * band for band in range(bands)])
        image = fn.gaussian_noise(fn.color_jitter(image, brightness=0.3, contrast=0.3), stddev=2000)
        image = fn.gamma_correction(fn.rescale(image, high=60000), gamma=0.8)
        return fn.sharpness(fn.brightness(fn.autocontrast(image), brightness=0.7), factor=2)

    compare(pictures(12, 20, bands, "uint16", count=2), graph, falls_back=on_cpu)
