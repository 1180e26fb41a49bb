"""The primitives that change each pixel where it is: colour, noise, erasing and compositing."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, mad, select
from rocal_py.builtins.math import log
from rocal_py.formulas.color import LEVELS, SMOOTH, PixelFormula, luma
from rocal_py.formulas.noise import normal, uniforms
from rocal_py.formulas.pairs import PairFormula
from rocal_py.kernels import gpu
from rocal_py.kernels.cpu import color, lookup_tables, masking, rectangles
from rocal_py.kernels.cpu.implementation import CpuImplementation
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.pointwise import bandwise, pointwise
from rocal_py.kernels.cpu.reductions import band_scratch
from rocal_py.kernels.cpu.tile import LANES
from rocal_py.kernels.gpu.codegen import PARAMS, Formula
from rocal_py.kernels.gpu.kernel import PIXEL, STORED_TYPES, VALUE, Call, GpuKernel
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import POINTWISE


def _declare(
    name: str, cpu: CpuImplementation, call: Callable[[], Call], scale_free: bool = False
) -> Primitive:
    return Primitive(name, POINTWISE, cpu=cpu, gpu=lambda: GpuKernel(pointwise=call()), scale_free=scale_free)


def _with_band(kernel: CpuKernel) -> CpuImplementation:
    """For a kernel that loads its second input a band of rows at a time, into its scratch memory."""
    return CpuImplementation(
        kernel, sized=lambda input, _: {"scratch": band_scratch(input.format.channels, input.width)}
    )


def _log1p(value: Any) -> Any:
    return log(value + 1)


def _normal_noise(like: Any, x: Any, y: Any, channel: Any, params: Any) -> Any:
    """Returns noise for one of four channels. The params are a key, the mean and the deviation."""
    first, second, third = uniforms(x, y, params, convert(channel == 3, np.uint32))
    draw = select(channel == 1, second, select(channel == 2, third, first))
    return mad(normal(draw), params[3], params[2])


_NORMAL_NOISE = Formula(_normal_noise, ("float32", "int32", "int32", "int32", PARAMS))

linear = _declare(
    "linear", CpuImplementation(color.linear), lambda: Call(gpu.pointwise.linear), scale_free=True
)
"""`gain * x + offset`. The params, or the results of the reduction `other`, are a pair for each channel."""

blend = _declare("blend", _with_band(color.blend), lambda: Call(gpu.pointwise.blend, (STORED_TYPES,)))
"""Mixes in `other`. The param is the input's share."""

log1p = _declare(
    "log1p",
    CpuImplementation(color.log1p),
    lambda: Call(gpu.pointwise.each_value, (Formula(_log1p, VALUE),)),
)
"""`log(1 + x)`."""

look_up = _declare("look_up", CpuImplementation(lookup_tables.lookup), lambda: Call(gpu.pointwise.lookup))
"""Maps each colour through its table in the reduction `other`. The param is one grey level."""

clahe = _declare(
    "clahe",
    CpuImplementation(lookup_tables.clahe),
    lambda: Call(gpu.pointwise.clahe, (Formula(luma, VALUE * 3),)),
)
"""Maps luma through the tables that `reductions.clahe_tables` has made for the nearest cells."""

fill = _declare(
    "fill",
    CpuImplementation(rectangles.fill, sized=lambda input, _: {"scratch": input.width + LANES}),
    lambda: Call(gpu.pointwise.fill),
)
"""Fills a rectangle with the step's pad value. The params are its left, top, right and bottom."""

fill_with_noise = _declare(
    "fill_with_noise",
    CpuImplementation(rectangles.fill_with_noise),
    lambda: Call(gpu.pointwise.fill_with_noise, (_NORMAL_NOISE,)),
)
"""Fills a rectangle with normal noise. After its edges come a key, the mean and the deviation."""

paste = _declare(
    "paste", CpuImplementation(rectangles.paste), lambda: Call(gpu.pointwise.paste, (STORED_TYPES,))
)
"""Fills a rectangle with `other`, which is as large."""

keep_where = _declare(
    "keep_where", _with_band(masking.keep_where), lambda: Call(gpu.pointwise.keep_where, (STORED_TYPES,))
)
"""Zeroes the pixels at which the mask `other` does not equal the param."""

add = _declare("add", _with_band(masking.add_other), lambda: Call(gpu.pointwise.add_other, (STORED_TYPES,)))
"""Adds `other`."""


@functools.cache
def color_matrix(inputs: int, outputs: int) -> Primitive:
    """Returns the primitive that mixes channels. Each output has a weight for each input, then an offset."""
    return _declare(
        f"color_matrix_{inputs}_{outputs}",
        CpuImplementation(color.color_matrix(inputs, outputs)),
        lambda: Call(gpu.pointwise.matrix, (inputs, outputs)),
        scale_free=True,
    )


@functools.cache
def each_pixel(formula: PixelFormula) -> Primitive:
    """Returns the primitive that runs a formula on each pixel's colours."""
    return _declare(
        f"each_pixel_{formula.__name__}",
        CpuImplementation(pointwise(formula)),
        lambda: Call(gpu.pointwise.each_pixel, (Formula(formula, PIXEL),)),
        scale_free=formula in SMOOTH,
    )


@functools.cache
def each_pair(formula: PairFormula) -> Primitive:
    """Returns the primitive that runs a formula on each value and its counterpart in `other`."""
    return _declare(
        f"each_pair_{formula.__name__}",
        _with_band(masking.pairwise(formula)),
        lambda: Call(gpu.pointwise.each_pair, (Formula(formula, (*VALUE * 2, PARAMS)), STORED_TYPES)),
    )


@functools.cache
def each_band(formula: PixelFormula, own_params: int = 0) -> Primitive:
    """Returns the primitive that runs a formula on all channels, three at a time. See `bandwise`."""
    cpu = CpuImplementation(bandwise(formula, own_params))
    return Primitive(f"each_band_{formula.__name__}_{own_params}", POINTWISE, cpu=cpu, gpu=None)


@functools.cache
def tabulated(formula: PixelFormula) -> Primitive:
    """Returns the primitive for a costly formula of one uint8 colour, which runs once for each grey level."""
    return _declare(
        f"tabulated_{formula.__name__}",
        CpuImplementation(
            lookup_tables.lookup, lookup_tables.tabulated(formula), sized=lambda *_: {"scratch": LEVELS // 4}
        ),
        lambda: Call(gpu.pointwise.tabulate, (Formula(formula, PIXEL),)),
        scale_free=formula in SMOOTH,
    )
