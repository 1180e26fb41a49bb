"""Users' functions and the built-ins, traced into Triton."""

import math

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import builtins, fn
from rocal_py.errors import OpError
from tests.gpu.comparing import compare, needs_gpu
from tests.ops.harness import pictures, pipeline

GAINS = (0.5, 1.25)


def _banded(value, step):
    return value // step * step if value > 40 else value % 7


@rp.custom_op("pixel")
def gpu_branches(r, g, b, *, x, y, width, step: int = 16, dark: bool = True):
    if (x - 3) // 2 % 3 == 0 and dark:
        return r * GAINS[0], min(g, b, 100), round(abs(b - 99.3))
    if y**2 > width or not r:
        return _banded(r, step), int(g / 3), math.ceil(b / 5)
    return 255 * (r / 255) ** 1.7, np.clip(g, 30, 90), 120 + 99 * math.sin(b) * math.exp(-x / width)


@rp.custom_op("pixel")
def gpu_bits(value):
    byte = builtins.convert(value, np.uint8)
    wide = builtins.convert(value - 128, np.int8)
    first = builtins.rotate(builtins.add_sat(byte, builtins.convert(value / 2, np.uint8)), byte)
    second = builtins.sub_sat(builtins.add_sat(wide, wide), builtins.convert(value / 3, np.int8))
    third = builtins.sub_sat(first, builtins.convert_sat(value * 2 - 300, np.uint8))
    return float(third) / 2 + float(second) / 2 + 64 + builtins.modf(value / 7)[0]


@rp.custom_op("pixel")
def gpu_library(r, g, b):
    bits = builtins.convert(b, np.uint8)
    counts = 10 * float(builtins.popcount(bits)) + 20 * float(builtins.clz(bits))
    return 80 * builtins.acos(r / 255), 100 + 100 * builtins.j0(g / 20) + builtins.lgamma(g / 20 + 1), counts


@rp.custom_op("map")
def gpu_swirl(x, y, *, width, height, amount=1.5):
    if math.hypot(x - width / 2, y - height / 2) > height / 2:
        return x, y
    return x + amount * math.sin(y / 2), y + math.atan2(x, y)


@rp.custom_op("pixel")
def gpu_fussy(value, *, limit=300.0):
    if value >= limit:
        raise ValueError
    return 255 - value


@pytest.mark.parametrize(
    "op", ["gpu_branches", "gpu_bits", "gpu_swirl", pytest.param("gpu_library", marks=needs_gpu)]
)
def test_plain_functions_run_on_the_gpu(op):
    compare(pictures(17, 31, count=1), getattr(fn, op))


def test_a_function_that_can_raise_stays_on_the_cpu_and_raises():
    images = pictures(9, 21)
    pipe = compare(images, fn.gpu_fussy, falls_back=True, worst=0)
    assert "gpu_fussy" in pipe.stats()["gpu"]["on_cpu"][0]
    with pytest.raises(OpError, match="gpu_fussy"):
        next(pipeline(images, lambda image: fn.gpu_fussy(image, limit=9), device="cuda").batches())


def test_python_on_pixels_leaves_the_rest_on_the_gpu():
    def graph(image):
        return fn.flip(
            fn.python_function(fn.brightness(image, brightness=0.8), function=np.invert), vertical=1
        )

    stats = compare(pictures(9, 21), graph, falls_back=True, worst=0).stats()["gpu"]
    assert "in Python" in stats["on_cpu"][0]
    assert not stats["cpu_batches"]
