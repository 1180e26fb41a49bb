"""The primitives that compute each pixel from its neighbours. A step's margin is their radius."""

import functools
from typing import Any

from rocal_py.kernels import gpu
from rocal_py.kernels.cpu import dense as dense_kernels
from rocal_py.kernels.cpu import jpeg_artifacts, stencil
from rocal_py.kernels.cpu.implementation import CpuImplementation, StepFields
from rocal_py.kernels.cpu.line_buffer import stencil_scratch
from rocal_py.kernels.cpu.median import median as median_kernel
from rocal_py.kernels.cpu.tile import LANES
from rocal_py.kernels.gpu.kernel import BYTE_PLANES, PER_TILE, PLANES, Call, GpuKernel
from rocal_py.plan.primitive import Operand, Primitive
from rocal_py.plan.step import GATHER


def _line_buffer(input: Operand, step: StepFields, taps: Any = 0) -> StepFields:
    return {"scratch": stencil_scratch(input.format.channels, input.width, step["margin_x"], taps)}


def _separable_fields(input: Operand, step: StepFields) -> StepFields:
    radius = step["margin_x"]
    shortcut = stencil.smooth_rgb.number * (radius == 1) * (input.format.dtype == "uint8")
    return {**_line_buffer(input, step, 2 * (2 * radius + 1)), "shortcut": shortcut}


def _correlate_fields(input: Operand, step: StepFields) -> StepFields:
    return _line_buffer(input, step, step["params"].shape[-1] // 3)


separable = Primitive(
    "separable",
    GATHER,
    cpu=CpuImplementation(stencil.separable, sized=_separable_fields),
    gpu=lambda: GpuKernel(
        gather=Call(gpu.stencils.separable),
        setup=Call(gpu.stencils.smooth_rows),
        setup_programs=PER_TILE,
        scratch=PLANES,
    ),
)
"""One symmetric filter along both axes. The params are the radius, then the weights from the centre out."""

correlate = Primitive(
    "correlate",
    GATHER,
    cpu=CpuImplementation(stencil.correlate, sized=_correlate_fields),
    gpu=lambda: GpuKernel(gather=Call(gpu.stencils.correlate)),
)
"""Any taps. The params are the radius, the taps' count, the lists' length, and lists of x, y and weight."""

sharpen = Primitive(
    "sharpen",
    GATHER,
    cpu=CpuImplementation(stencil.sharpen, sized=_line_buffer),
    gpu=lambda: GpuKernel(gather=Call(gpu.stencils.sharpen)),
)
"""Pillow's sharpness. The params are the radius 1, the factor, and the number of colour channels."""

jpeg_round_trip = Primitive(
    "jpeg_round_trip",
    GATHER,
    cpu=CpuImplementation(
        jpeg_artifacts.decompress,
        jpeg_artifacts.compress,
        sized=lambda input, _: {
            "scratch": jpeg_artifacts.jpeg_scratch(input.format.channels, input.height, input.width)
        },
    ),
    gpu=lambda: GpuKernel(
        gather=Call(gpu.jpeg_artifacts.decompress),
        setup=Call(gpu.jpeg_artifacts.compress),
        setup_programs=PER_TILE,
        scratch=BYTE_PLANES,
    ),
)
"""Compresses the whole image as a JPEG and decodes it. The params are the tables' scale and a grey level."""

DENSE_MULTIPLE = LANES
"""Zeros pad both sides of the matrix of `dense` to a multiple of this."""

dense = Primitive(
    "dense",
    GATHER,
    cpu=CpuImplementation(
        dense_kernels.read_product,
        dense_kernels.multiply,
        sized=lambda input, _: {
            "scratch": dense_kernels.dense_scratch(input.format.channels, input.height * input.width)
        },
    ),
    gpu=lambda: GpuKernel(gather=Call(gpu.stencils.dense)),
)
"""Multiplies the whole image, flattened and less the params, by the matrix `other`."""


@functools.cache
def median(radius: int, dtype: str) -> Primitive:
    """Returns the primitive that takes the median of the square around each pixel."""
    return Primitive(
        f"median_{radius}_{dtype}",
        GATHER,
        cpu=CpuImplementation(median_kernel(radius, dtype == "uint8"), sized=_line_buffer),
        gpu=lambda: GpuKernel(gather=Call(gpu.stencils.medians, (radius,))),
    )
