"""The primitives that move pixels: views, padding, resampling and warps. One more hides them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rocal_py.formulas import filters, maps
from rocal_py.kernels import gpu
from rocal_py.kernels.cpu import flip_pad, rearranging, rectangles
from rocal_py.kernels.cpu import warp as warp_kernels
from rocal_py.kernels.cpu.implementation import CpuImplementation, StepFields
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.nearest import nearest_bytes
from rocal_py.kernels.cpu.resample import resample_row_multiple, resample_scratch, resampler
from rocal_py.kernels.cpu.taps import filter_of, filter_taps, nearest_taps
from rocal_py.kernels.cpu.tile import LANES
from rocal_py.kernels.cpu.transpose import transpose_scratch, transposed
from rocal_py.kernels.gpu.codegen import Formula
from rocal_py.kernels.gpu.kernel import POINT, TAPS, VALUE, Call, GpuKernel
from rocal_py.plan.primitive import Operand, Primitive
from rocal_py.plan.step import GATHER, POINTWISE, VIEW
from rocal_py.types import Interpolation

_TAP_WEIGHTS = {1: None, 2: Formula(filters.triangle, VALUE), 4: Formula(filters.cubic, VALUE)}
_FOLD = Formula(maps.fold, POINT)

view = Primitive("view", VIEW, cpu=CpuImplementation(), gpu=GpuKernel)
"""A crop, or a transpose that is read through strides."""

flip = Primitive("flip", VIEW, cpu=CpuImplementation(flip_pad.mirror), gpu=GpuKernel)
"""Mirrors the axes that the step's map reverses."""

pad = Primitive(
    "pad",
    GATHER,
    cpu=CpuImplementation(flip_pad.pad, pads=True),
    gpu=lambda: GpuKernel(gather=Call(gpu.gathers.pad)),
    scale_free=True,
)
"""A window that may reach outside its input, where the step's pad value shows."""


def _row_scratch(input: Operand, step: StepFields) -> StepFields:
    pixel_bytes = input.format.channels * np.dtype(input.format.dtype).itemsize
    return {"scratch": rearranging.row_scratch(step["width"], pixel_bytes)}


extend = Primitive(
    "extend",
    GATHER,
    cpu=CpuImplementation(
        rearranging.extend,
        rearranging.border_offsets,
        reads_packed=True,
        calls_loader=True,
        sized=_row_scratch,
    ),
    gpu=lambda: GpuKernel(gather=Call(gpu.gathers.extend, (_FOLD,))),
)
"""A window that may reach outside its input, where the input repeats. The params are `maps.fold`'s."""

shuffle_cells = Primitive(
    "shuffle_cells",
    GATHER,
    cpu=CpuImplementation(
        rearranging.shuffle_cells, reads_packed=True, calls_loader=True, sized=_row_scratch
    ),
    gpu=lambda: GpuKernel(gather=Call(gpu.gathers.shuffle_cells)),
)
"""Covers the result with cells of the input.

The params are the number of cells, and then for each its left, top, right and bottom in the result, and the
x and y to add for the input.
"""

fill_holes = Primitive(
    "fill_holes",
    POINTWISE,
    cpu=CpuImplementation(rectangles.fill_holes, sized=lambda input, _: {"scratch": input.width + LANES}),
    gpu=lambda: GpuKernel(pointwise=Call(gpu.gathers.fill_holes)),
)
"""Fills rectangles with the step's pad value. The params are their number, and then the edges of each."""

transpose = Primitive(
    "transpose",
    GATHER,
    cpu=CpuImplementation(
        transposed, sized=lambda input, _: {"scratch": transpose_scratch(input.format.channels)}
    ),
    gpu=lambda: GpuKernel(gather=Call(gpu.gathers.transpose)),
)
"""Turns rows into columns, faster than a view is read."""


def filter_support(interpolation: Interpolation) -> float:
    """Returns how far a resampling filter reaches, in input pixels, at a scale of 1."""
    return 1.0 if interpolation is Interpolation.NEAREST else filter_of(interpolation).support


@functools.cache
def resample(interpolation: Interpolation, antialias: bool, dtype: str, channels: int) -> Primitive:
    """Returns the primitive that resizes such images as Pillow does."""
    nearest = interpolation is Interpolation.NEAREST
    support = filter_support(interpolation)

    def sized(input: Operand, step: StepFields) -> StepFields:
        fields = {"scratch": resample_scratch(channels, input.width, step)}
        if not nearest:
            fields["rows"] = resample_row_multiple(dtype, channels, step["xx"])
        return fields

    taps: tuple[Any, ...]
    if nearest:
        kernel = nearest_bytes if warp_kernels.samples_bytes(dtype, channels) else resampler(dtype)
        setup = nearest_taps
        taps = None, 0.5, False, False
    else:
        kernel = resampler(dtype)
        setup = filter_taps(interpolation, antialias)
        weight = Formula(filter_of(interpolation).weight, ("float64",))
        taps = weight, support, antialias, interpolation is Interpolation.AREA
    return Primitive(
        f"resample_{interpolation.name.lower()}_{antialias}_{dtype}_{channels}",
        GATHER,
        cpu=CpuImplementation(kernel, setup, reads_packed=True, sized=sized),
        gpu=lambda: GpuKernel(
            gather=Call(gpu.gathers.resample), setup=Call(gpu.gathers.taps, taps), scratch=TAPS
        ),
    )


class CoordinateMap(NamedTuple):
    """The part of a warp that says which point of the input shows at each pixel."""

    formula: Callable[..., Any]
    """`(x, y, params) -> (u, v)`. It also takes NumPy arrays, for boxes and keypoints."""
    cpu_kernel: CpuKernel
    gpu_formula: Callable[[], Callable[..., Any]]


@functools.cache
def coordinate_map(formula: Callable[..., Any]) -> CoordinateMap:
    """Returns the map for a function of `formulas.maps`."""
    return CoordinateMap(formula, warp_kernels.coordinate_map(formula), lambda: formula)


@functools.cache
def _folding_kernel(formula: maps.Map) -> CpuKernel:
    return warp_kernels.coordinate_map(formula, folds=True)


@functools.cache
def warp(map: CoordinateMap, taps: int, dtype: str, channels: int, folds: bool = False) -> Primitive:
    """Returns the primitive that samples such images where a map says, with 1, 2 or 4 `taps` a side.

    With `folds`, the map's points pass through `maps.fold`, whose params then come first.
    """
    constants = _TAP_WEIGHTS[taps], taps, _FOLD if folds else None
    return Primitive(
        f"warp_{map.formula.__name__}_{taps}_{dtype}_{channels}" + "_folded" * folds,
        GATHER,
        cpu=CpuImplementation(
            warp_kernels.sampler(dtype, channels, taps),
            _folding_kernel(map.formula) if folds else map.cpu_kernel,
            setup_per_tile=True,
            reads_packed=True,
            sized=lambda input, step: {"scratch": warp_kernels.warp_scratch(step["width"], input.height)},
        ),
        gpu=lambda: GpuKernel(gather=Call(gpu.gathers.warp, (Formula(map.gpu_formula(), POINT), *constants))),
    )
