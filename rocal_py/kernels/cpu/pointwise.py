"""Makes a primitive from the maths of one pixel."""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, convert, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.index_space import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import vload_planes, vstore_planes
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.color import PixelFormula
from rocal_py.kernels.cpu.copying import AHEAD
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import (
    LANES,
    block_count,
    block_start,
    pixel_count,
    plane,
    round_and_clamp,
    step_of,
)
from rocal_py.plan.step import NONE


@functools.cache
def pointwise(formula: PixelFormula, cache: bool = True) -> CpuKernel:
    """Pass `cache=False` for a function from outside this package, whose edits the disk cache would miss."""

    def each_pixel(args: Record) -> None:
        tile, params, step = args.output, effective_params(args), step_of(args)
        limits = step.lowest, step.highest, step.rounds
        values, plane_stride = plane(tile, 0), tile.stride_c if tile.channels >= 3 else 0
        # Rows follow each other with no gap, so each lane keeps its own place. Unused, all of it drops out.
        start, width = get_index_space_offset(tile), get_index_space_size(tile).x
        y = convert((convert(iota(LANES), np.float32) + 0.5) / width, np.int32)
        x, y = iota(LANES) - y * width + start.x, y + start.y
        for i in range(0, pixel_count(tile), LANES):
            r, g = vload(LANES, values, i), vload(LANES, values, i + plane_stride)
            red, green, blue = formula(r, g, vload(LANES, values, i + 2 * plane_stride), x, y, params)
            vstore(round_and_clamp(blue, *limits), values, i + 2 * plane_stride)
            vstore(round_and_clamp(green, *limits), values, i + plane_stride)
            vstore(round_and_clamp(red, *limits), values, i)
            x, y = x + LANES % width, y + LANES // width
            wraps = x >= start.x + width
            x, y = select(wraps, x - width, x), select(wraps, y + 1, y)

    shortcut = on_rgb_bytes(formula, 3) if cache else None
    return CpuKernel(
        each_pixel, formula.__name__, formula=formula, clamps_itself=True, shortcut=shortcut, cache=cache
    )


def on_rgb_bytes(formula: PixelFormula, outputs: int) -> CpuKernel:
    """A shortcut that keeps the first `outputs` of the function's colours."""

    def each_rgb(args: Record) -> None:
        tensor, batch, params, step = args.input, args.output, effective_params(args), step_of(args)
        limits, width = (step.lowest, step.highest), batch.width
        for row in range(batch.height):
            source = tensor.address + element_index(tensor, 0, 0, row)
            target, y = batch.address + row * width * outputs, splat(LANES, np.int32(row))
            for block in range(block_count(width, LANES)):
                x = block_start(block, width, LANES)
                prefetch(source + 3 * x + AHEAD)
                prefetch(target + outputs * x + AHEAD)
                r, g, b = vload_planes(3, LANES, pointer(source, np.uint8), 3 * x)
                red, green, blue = formula(_float(r), _float(g), _float(b), iota(LANES) + x, y, params)
                pixels = _byte(red, limits), _byte(green, limits), _byte(blue, limits)
                vstore_planes(pixels[:outputs], pointer(target, np.uint8), outputs * x)

    return CpuKernel(each_rgb, formula.__name__, outputs, formula=formula)


@inline
def _float(values: Any) -> Any:
    return convert(values, np.float32)


@inline
def _byte(values: Any, limits: Any) -> Any:
    """Converting drops the fraction, so a round_and_clamp value needs no floor."""
    lowest, highest = limits
    return convert(values if lowest == highest else clamp(values, lowest, highest) + 0.5, np.uint8)


@inline
def effective_params(args: Record) -> Any:
    """A step's params; or if its `other` is a reduction, the ones that this has worked out."""
    address = args.params if step_of(args).other == NONE else args.other.address
    return pointer(address, np.float32)
