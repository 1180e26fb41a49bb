"""The primitives that reduce a whole image to the params or the tables of a later step."""

import functools
from collections.abc import Callable

from rocal_py.builtins.common import rint
from rocal_py.formulas.color import luma
from rocal_py.formulas.moments import MOMENTS, Measure
from rocal_py.kernels import gpu
from rocal_py.kernels.cpu import lookup_tables, reductions
from rocal_py.kernels.cpu.implementation import CpuImplementation, StepFields
from rocal_py.kernels.gpu.codegen import PARAMS, Formula
from rocal_py.kernels.gpu.kernel import VALUE, Call, GpuKernel
from rocal_py.plan.primitive import Operand, Primitive
from rocal_py.plan.step import REDUCE

_LUMA = Formula(luma, VALUE * 3)
_GPU_BLOCK = 4096
"""The pixels that a GPU's program reads at a time. It waits for memory once for each block."""


def _declare(
    name: str,
    cpu: CpuImplementation,
    call: Callable[[], Call],
    *,
    programs: int = 1,
    block: int = _GPU_BLOCK,
    scale_free: bool = False,
) -> Primitive:
    def gpu_kernel() -> GpuKernel:
        return GpuKernel(setup=call(), setup_programs=programs, setup_size=block)

    return Primitive(name, REDUCE, cpu=cpu, gpu=gpu_kernel, scale_free=scale_free)


def _band(input: Operand, _: StepFields) -> StepFields:
    return {"scratch": reductions.band_scratch(input.format.channels, input.width)}


def _histograms(input: Operand, _: StepFields) -> StepFields:
    return {"scratch": lookup_tables.HISTOGRAM_SCRATCH}


contrast = _declare(
    "contrast",
    CpuImplementation(reductions.contrast_params, sized=_band),
    lambda: Call(gpu.reductions.contrast_params, (_LUMA,)),
    scale_free=True,
)
"""The params of `linear` that scale the colours about their mean luma. The param is the gain."""

stretch = _declare(
    "stretch",
    CpuImplementation(reductions.stretch_params, sized=_band),
    lambda: Call(gpu.reductions.stretch_params),
    programs=3,
)
"""The params of `linear` that stretch each colour from black to white. It takes white, and their number."""

band_contrast = Primitive(
    "band_contrast", REDUCE, cpu=CpuImplementation(reductions.band_contrast_params, sized=_band), gpu=None
)
"""As `contrast`, but about each channel's own mean."""

band_stretch = Primitive(
    "band_stretch", REDUCE, cpu=CpuImplementation(reductions.stretch_params, sized=_band), gpu=None
)
"""As `stretch`, for channels of which the GPU's kernel would leave some out."""

standardize = _declare(
    "standardize",
    CpuImplementation(reductions.standardize_params, sized=_band),
    lambda: Call(gpu.reductions.standardize_params),
)
"""The params of `linear` that give a deviation and a mean. Before those comes whether to pool channels."""

equalizing_tables = _declare(
    "equalizing_tables",
    CpuImplementation(lookup_tables.equalizing_tables, sized=_histograms),
    lambda: Call(gpu.reductions.equalizing_tables),
    programs=3,
)
"""A table for each colour of a uint8 image, which equalises its histogram as Pillow does."""

clahe_tables = _declare(
    "clahe_tables",
    CpuImplementation(lookup_tables.clahe_tables, sized=_histograms),
    lambda: Call(gpu.reductions.clahe_tables, (Formula(rint, VALUE),)),
    block=512,  # a cell is small
)
"""A table for each cell of a uint8 luma image, as OpenCV's CLAHE makes them."""


@functools.cache
def from_moments(measure: Measure) -> Primitive:
    """Returns the primitive that gives the params which a measure makes of the colours' moments."""

    def sized(input: Operand, step: StepFields) -> StepFields:
        return {"scratch": _band(input, step)["scratch"] + 2 * MOMENTS}

    formulas = Formula(measure.colors, VALUE * 3), Formula(measure.formula, (*VALUE * MOMENTS, PARAMS))
    return _declare(
        f"from_moments_{measure.formula.__name__}",
        CpuImplementation(reductions.moment_params(measure), sized=sized),
        lambda: Call(gpu.reductions.moment_params, (*formulas, measure.results)),
        block=1024,  # nine sums in float64 take many registers
    )
