"""The primitives that take pixels from memory, change their dtype, and write them to the batch."""

import functools

import numpy as np

from rocal_py.codecs.jpeg.decoder import decode_window
from rocal_py.kernels import gpu
from rocal_py.kernels.cpu import load_store
from rocal_py.kernels.cpu.implementation import CpuImplementation
from rocal_py.kernels.gpu.codegen import Formula
from rocal_py.kernels.gpu.kernel import VALUE, Call, GpuKernel
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import OUTPUT, POINTWISE, SOURCE

HALVES = tuple(load_store.HALVES)
"""The 16-bit floats. Tiles hold float32, so an image of these is rounded after each step."""

source = Primitive("source", SOURCE, cpu=CpuImplementation(), gpu=GpuKernel)
"""Pixels that are at the step's address."""

decode = Primitive("decode", SOURCE, cpu=CpuImplementation(decode_window), gpu=GpuKernel)
"""The pixels of a file. The back end decodes the step's window, or has the step decode it: see `encoded`."""

output = Primitive("output", OUTPUT, cpu=CpuImplementation(), gpu=GpuKernel)
"""Writes its input to the step's address."""

convert = Primitive("convert", POINTWISE, cpu=CpuImplementation(), gpu=GpuKernel, scale_free=True)
"""The same values in another dtype."""


@functools.cache
def round_to_half(dtype: str) -> Primitive:
    """Returns the primitive that rounds values as storing them as float16 or bfloat16 would."""
    half = load_store.HALVES[dtype]
    formula = Formula(lambda value: load_store.widen(load_store.narrow(value, np.uint16, half), half), VALUE)
    return Primitive(
        f"round_to_{dtype}",
        POINTWISE,
        cpu=CpuImplementation(load_store.rounder(dtype)),
        gpu=lambda: GpuKernel(pointwise=Call(gpu.pointwise.each_value, (formula,))),
        scale_free=True,
    )
