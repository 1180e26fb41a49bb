"""Makes a CPU kernel from a formula, by putting a loop over the pixels around it."""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.index_space import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import vload_planes, vstore_planes
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.color import PixelFormula
from rocal_py.kernels.cpu.copying import PREFETCH_BYTES
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import (
    LANES,
    block_count,
    block_start,
    clamp_to_limits,
    floats_from,
    params_of,
    pixel_count,
    plane,
    round_and_clamp,
    step_of,
)
from rocal_py.plan.step import NONE


@functools.cache
def pointwise(formula: PixelFormula, cache: bool = True) -> CpuKernel:
    """Returns the kernel that applies a formula to each pixel of a tile.

    Args:
        formula: `(r, g, b, x, y, params) -> (r, g, b)`. A grey image gives its one channel as all three, and
            keeps the red result.
        cache: Whether to keep the compiled code on disk. Pass False for a function from outside this package,
            whose edits the disk cache would miss. Such a kernel gets no shortcut.
    """

    apply = _on_three_planes(formula)

    def each_pixel(args: Record) -> None:
        plane_stride = args.output.stride_c if args.output.channels >= 3 else 0
        apply(args, plane(args.output, 0), plane_stride, 2 * plane_stride, effective_params(args))

    shortcut = rgb_shortcut(formula, 3) if cache else None
    return CpuKernel(
        each_pixel, formula.__name__, formula=formula, clamps_itself=True, shortcut=shortcut, cache=cache
    )


@functools.cache
def bandwise(formula: PixelFormula, own_params: int, cache: bool = True) -> CpuKernel:
    """Returns the kernel that applies a formula to all channels of a tile, three at a time.

    Args:
        formula: As in `pointwise`. It must treat each of its three colours alone.
        own_params: How many params each group of three has for itself, or 0 if all share theirs.
        cache: As in `pointwise`.
    """
    apply = _on_three_planes(formula)

    def each_band(args: Record) -> None:
        tile = args.output
        for first in range(0, tile.channels, 3):
            second = tile.stride_c if first + 1 < tile.channels else 0
            third = 2 * tile.stride_c if first + 2 < tile.channels else 0
            params = floats_from(params_of(args), first // 3 * own_params)
            apply(args, plane(tile, first), second, third, params)

    return CpuKernel(
        each_band, formula.__name__, own_params, formula=formula, clamps_itself=True, cache=cache
    )


def _on_three_planes(formula: PixelFormula) -> Any:
    """Returns the loop that applies a formula to a plane, and to those `second` and `third` floats after it.

    An offset of 0 stands for a plane that the tile lacks. Its result is overwritten by the first plane's.
    """

    @inline
    def apply(args: Record, values: Any, second: int, third: int, params: Any) -> None:
        tile = args.output
        step = step_of(args)
        limits = step.lowest, step.highest, step.rounds
        # A vector may span rows, so each lane tracks its own x and y.
        # The compiler drops that work if the formula does not use them.
        start = get_index_space_offset(tile)
        width = get_index_space_size(tile).x
        y = convert((convert(iota(LANES), np.float32) + 0.5) / width, np.int32)
        x, y = iota(LANES) - y * width + start.x, y + start.y
        for i in range(0, pixel_count(tile), LANES):
            r, g = vload(LANES, values, i), vload(LANES, values, i + second)
            red, green, blue = formula(r, g, vload(LANES, values, i + third), x, y, params)
            vstore(round_and_clamp(blue, *limits), values, i + third)
            vstore(round_and_clamp(green, *limits), values, i + second)
            vstore(round_and_clamp(red, *limits), values, i)
            x, y = x + LANES % width, y + LANES // width
            wraps = x >= start.x + width
            x, y = select(wraps, x - width, x), select(wraps, y + 1, y)

    return apply


def rgb_shortcut(formula: PixelFormula, outputs: int) -> CpuKernel:
    """Returns a shortcut kernel that applies a formula to packed RGB bytes, straight into the batch.

    It writes the first `outputs` of the formula's three colours.
    """

    def each_rgb(args: Record) -> None:
        tensor = args.input
        batch = args.output
        params = effective_params(args)
        step = step_of(args)
        limits = (step.lowest, step.highest)
        width = batch.width
        for row in range(batch.height):
            source = tensor.address + element_index(tensor, 0, 0, row)
            target = batch.address + row * width * outputs
            y = splat(LANES, np.int32(row))
            for block in range(block_count(width, LANES)):
                x = block_start(block, width, LANES)
                prefetch(source + 3 * x + PREFETCH_BYTES)
                prefetch(target + outputs * x + PREFETCH_BYTES)
                r, g, b = vload_planes(3, LANES, pointer(source, np.uint8), 3 * x)
                columns = iota(LANES) + x
                red, green, blue = formula(_to_float(r), _to_float(g), _to_float(b), columns, y, params)
                pixels = _to_byte(red, limits), _to_byte(green, limits), _to_byte(blue, limits)
                vstore_planes(pixels[:outputs], pointer(target, np.uint8), outputs * x)

    return CpuKernel(each_rgb, formula.__name__, outputs, formula=formula)


@inline
def _to_float(values: Any) -> Any:
    return convert(values, np.float32)


@inline
def _to_byte(values: Any, limits: Any) -> Any:
    """Rounds and clamps values to bytes. Converting drops the fraction, so no `floor` is needed."""
    lowest, highest = limits
    return convert(values if lowest == highest else clamp_to_limits(values, lowest, highest) + 0.5, np.uint8)


@inline
def effective_params(args: Record) -> Any:
    """Returns a pointer to a step's params, or to the results of its `other` if it has that reduction."""
    address = args.params if step_of(args).other == NONE else args.other.address
    return pointer(address, np.float32)
