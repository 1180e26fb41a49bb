"""Makes primitives from users' functions. Each is compiled at once, so that its errors come early."""

from typing import Any, NamedTuple

from rocal_py.kernels import gpu
from rocal_py.kernels.cpu import custom as cpu_kernels
from rocal_py.kernels.cpu.custom import Keywords as Keywords
from rocal_py.kernels.cpu.implementation import CpuImplementation
from rocal_py.kernels.gpu import if_conversion
from rocal_py.kernels.gpu.codegen import Formula
from rocal_py.kernels.gpu.kernel import PIXEL, Call, GpuKernel
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import GATHER, POINTWISE
from rocal_py.primitives.geometry import CoordinateMap


class PixelPrimitives(NamedTuple):
    """The primitives that run a user's pixel function."""

    on_colors: Primitive
    on_bands: Primitive | None
    """None for a function of red, green and blue."""


def pixel_primitives(function: Any, keywords: Keywords) -> PixelPrimitives:
    """Returns the primitives for a function of one colour value, or of three."""
    kernel, band_kernel = cpu_kernels.pixel_kernels(function, keywords)
    kernel.compile()

    def gpu_kernel() -> GpuKernel:
        formula = Formula(if_conversion.pixel_formula(function, tuple(keywords.items())), PIXEL)
        return GpuKernel(pointwise=Call(gpu.pointwise.each_pixel, (formula,)))

    name = f"custom_{function.__name__}"
    return PixelPrimitives(
        Primitive(name, POINTWISE, cpu=CpuImplementation(kernel), gpu=gpu_kernel),
        Primitive(f"{name}_bands", POINTWISE, cpu=CpuImplementation(band_kernel), gpu=None)
        if band_kernel
        else None,
    )


def custom_map(function: Any, keywords: Keywords) -> CoordinateMap:
    """Returns the map for a function that gives the point of the input which shows at (x, y)."""
    kernel = cpu_kernels.map_kernel(function, keywords)
    kernel.compile()
    assert kernel.formula
    return CoordinateMap(
        kernel.formula, kernel, lambda: if_conversion.map_formula(function, tuple(keywords.items()))
    )


def kernel_primitive(function: Any, keywords: Keywords) -> Primitive:
    """Returns the primitive for a function that computes its part of an output tensor from a source.

    It computes the whole image, so that its launches are the same whatever reads the result.
    """
    kernel = cpu_kernels.tensor_kernel(function, keywords)
    kernel.compile()
    cpu = CpuImplementation(
        kernel,
        cpu_kernels.load_framed,
        sized=lambda input, _: {
            "scratch": cpu_kernels.framed_scratch(input.format.channels, input.height, input.width)
        },
    )
    return Primitive(f"custom_{function.__name__}", GATHER, cpu=cpu, gpu=None, computes_whole=True)
