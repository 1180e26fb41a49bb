"""Tables of 256 grey levels: how they are made, from a formula or from histograms, and applied."""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.byte_table import look_up_bytes
from rocal_py.builtins.common import clamp, convert, mad, mix, rint, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.color import LEVELS, PixelFormula, luma
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, params_of, pixel_count, plane, step_of
from rocal_py.plan.step import NONE

HISTOGRAM_SCRATCH = 3 * LEVELS


@functools.cache
def tabulated(formula: PixelFormula) -> CpuKernel:
    """The setup for `lookup`, from a function of uint8 pixels that treats each colour alike and alone."""

    def tabulate(args: Record) -> None:
        for start in range(0, LEVELS, LANES):
            levels = iota(LANES) + start
            grey = convert(levels, np.float32)
            results = formula(grey, grey, grey, levels, levels, params_of(args))[0]
            vstore(convert(results, np.uint8), pointer(args.scratch, np.uint8), start)

    return CpuKernel(tabulate, formula.__name__, formula=formula)


@CpuKernel
def lookup(args: Record) -> None:
    """Maps the colours through the table that the setup made, or each through its own in `other`."""
    tile, step = args.output, step_of(args)
    unit = np.float32(1) if step.other == NONE else params_of(args)[0]
    for channel in range(min(tile.channels, 3)):
        table = args.scratch if step.other == NONE else args.other.address + channel * LEVELS
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(_found(table, _level(vload(LANES, values, i), 1 / unit)) * unit, values, i)


@inline
def _level(values: Any, scale: Any) -> Any:
    return convert(clamp(mad(values, scale, 0.5), 0.0, LEVELS - 1.0), np.int32)


@inline
def _found(table: int, levels: Any) -> Any:
    return convert(look_up_bytes(pointer(table, np.uint8), levels), np.float32)


@inline
def _between(first: int, second: int, levels: Any, share: Any) -> Any:
    """What two tables give, mixed."""
    return mix(_found(first, levels), _found(second, levels), share)


@inline
def _cleared(address: int, histograms: int) -> Any:
    counts = pointer(address, np.int32)
    for i in range(0, histograms * LEVELS, LANES):
        vstore(splat(LANES, np.int32(0)), counts, i)
    return counts


@CpuKernel
def equalizing_tables(args: Record) -> None:
    """Reduces uint8 pixels to a table for each colour, by the rule of Pillow's `ImageOps.equalize`."""
    tensor, counts = args.input, _cleared(args.scratch, 3)
    width, across, plane_stride = tensor.width, tensor.stride_x, tensor.stride_c
    for y in range(tensor.height):
        row = pointer(tensor.address + y * tensor.stride_y, np.uint8)
        if tensor.channels < 3:
            for x in range(width):
                counts[row[x * across]] += 1
            continue
        for x in range(width):
            r, g, b = row[x * across], row[x * across + plane_stride], row[x * across + 2 * plane_stride]
            counts[r] += 1
            counts[LEVELS + g] += 1
            counts[2 * LEVELS + b] += 1
    tables = plane(args.output, 0)
    for start in range(0, args.output.width, LEVELS):
        brightest = start + LEVELS - 1
        while counts[brightest] == 0:
            brightest -= 1
        band = (width * tensor.height - counts[brightest]) // (LEVELS - 1)
        below = band // 2
        for level in range(LEVELS):
            tables[start + level] = min(int(below / band), LEVELS - 1) if band else level
            below += counts[start + level]


@CpuKernel
def clahe_tables(args: Record) -> None:
    """Reduces uint8 luma to a table for each cell, as OpenCV's CLAHE does. Past its edges it is mirrored.

    The params are the grid's rows and columns, a cell's height and width, and the highest count.
    """
    tensor, params, tables = args.input, params_of(args), plane(args.output, 0)
    rows, columns, height, width = int(params[0]), int(params[1]), int(params[2]), int(params[3])
    across, scale = tensor.stride_x, np.float32(LEVELS - 1) / np.float32(height * width)
    for cell in range(rows * columns):
        top, left, counts = cell // columns * height, cell % columns * width, _cleared(args.scratch, 1)
        inside = max(min(left + width, tensor.width), left)
        for y in range(top, top + height):
            row = pointer(tensor.address + _mirrored(y, tensor.height) * tensor.stride_y, np.uint8)
            for x in range(left, inside):
                counts[row[x * across]] += 1
            for x in range(inside, left + width):
                counts[row[_mirrored(x, tensor.width) * across]] += 1
        _limit(counts, int(params[4]))
        below = 0
        for level in range(LEVELS):
            below += counts[level]
            counts[level] = below
        for i in range(0, LEVELS, LANES):
            vstore(rint(convert(vload(LANES, counts, i), np.float32) * scale), tables, cell * LEVELS + i)


@inline
def _mirrored(index: int, size: int) -> int:
    if index < size:
        return index
    index %= max(2 * size - 2, 1)
    return min(index, 2 * size - 2 - index)


@inline
def _limit(counts: Any, highest: int) -> None:
    """Cuts off the peaks of a histogram, and spreads what they held evenly."""
    excess = 0
    for level in range(LEVELS):
        excess += max(counts[level] - highest, 0)
    for level in range(LEVELS):
        counts[level] = min(counts[level], highest) + excess // LEVELS
    rest = excess % LEVELS
    plane_stride = LEVELS // max(rest, 1)
    for k in range(rest):
        counts[k * plane_stride] += 1


@CpuKernel
def clahe(args: Record) -> None:
    """Moves each pixel's luma to where the tables of the four nearest cells put it, and keeps its chroma.

    The params are the first four of `clahe_tables`, then one grey level.
    """
    tile, window, params = args.output, args.output.held, params_of(args)
    rows, columns, height, width, unit = int(params[0]), int(params[1]), params[2], int(params[3]), params[4]
    values, plane_stride = plane(tile, 0), tile.stride_c if tile.channels >= 3 else 0
    for column in range(-1, columns):  # between the centres of this column of cells and the next
        start = max(((2 * column + 1) * width + 1) // 2, window.x)
        end = min(((2 * column + 3) * width + 1) // 2, window.x + window.width)
        left = args.other.address + max(column, 0) * LEVELS
        right = args.other.address + min(column + 1, columns - 1) * LEVELS
        for x in range(start, end, LANES):
            rightward = convert(iota(LANES) + x, np.float32) / width - (column + 0.5)
            within = iota(LANES) < end - x
            for y in range(window.height):
                place = (window.y + y) / height + 0.5
                above, below = max(int(place) - 1, 0) * columns, min(int(place), rows - 1) * columns
                i = y * window.width + x - window.x
                r, g = vload(LANES, values, i), vload(LANES, values, i + plane_stride)
                b = vload(LANES, values, i + 2 * plane_stride)
                level = _level(luma(r, g, b), 1 / unit)
                upper = _between(left + above * LEVELS, right + above * LEVELS, level, rightward)
                lower = _between(left + below * LEVELS, right + below * LEVELS, level, rightward)
                change = (mix(upper, lower, place - int(place)) - convert(level, np.float32)) * unit
                vstore(select(within, b + change, b), values, i + 2 * plane_stride)
                vstore(select(within, g + change, g), values, i + plane_stride)
                vstore(select(within, r + change, r), values, i)
