"""The kernels that make look-up tables of 256 grey levels, from a formula or histograms, and apply them."""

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
"""The floats of scratch memory that hold a histogram for each of three colours."""


@functools.cache
def tabulated(formula: PixelFormula) -> CpuKernel:
    """Returns the setup for `lookup` that evaluates a formula at each grey level.

    The formula must be for uint8 pixels, and treat every colour channel alike and independently.
    """

    def tabulate(args: Record) -> None:
        for start in range(0, LEVELS, LANES):
            levels = iota(LANES) + start
            grey = convert(levels, np.float32)
            results = formula(grey, grey, grey, levels, levels, params_of(args))[0]
            vstore(convert(results, np.uint8), pointer(args.scratch, np.uint8), start)

    return CpuKernel(tabulate, formula.__name__, formula=formula)


@CpuKernel
def lookup(args: Record) -> None:
    """Maps each colour channel through a look-up table.

    If the step has an `other`, that holds a table for each channel, and the param is the size of one grey
    level. Otherwise all channels share the table that the setup has left in the scratch memory.
    """
    tile = args.output
    step = step_of(args)
    unit = np.float32(1) if step.other == NONE else params_of(args)[0]
    for channel in range(min(tile.channels, 3)):
        table = args.scratch if step.other == NONE else args.other.address + channel * LEVELS
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(_look_up(table, _to_levels(vload(LANES, values, i), 1 / unit)) * unit, values, i)


@inline
def _to_levels(values: Any, scale: Any) -> Any:
    """Returns the nearest grey levels to `values * scale`, as int32."""
    return convert(clamp(mad(values, scale, 0.5), 0.0, LEVELS - 1.0), np.int32)


@inline
def _look_up(table: int, levels: Any) -> Any:
    """Returns the entries at `levels` of the table of bytes at an address, as float32."""
    return convert(look_up_bytes(pointer(table, np.uint8), levels), np.float32)


@inline
def _mix_tables(first: int, second: int, levels: Any, weight: Any) -> Any:
    """Looks levels up in two tables and mixes the results. `weight` is that of the second table."""
    return mix(_look_up(first, levels), _look_up(second, levels), weight)


@inline
def _zeroed_histograms(address: int, histograms: int) -> Any:
    """Zeroes a number of int32 histograms at an address, and returns a pointer to them."""
    counts = pointer(address, np.int32)
    for i in range(0, histograms * LEVELS, LANES):
        vstore(splat(LANES, np.int32(0)), counts, i)
    return counts


@CpuKernel
def equalizing_tables(args: Record) -> None:
    """Reduces uint8 pixels to a table for each colour, by the rule of Pillow's `ImageOps.equalize`."""
    tensor = args.input
    counts = _zeroed_histograms(args.scratch, 3)
    width = tensor.width
    stride_x = tensor.stride_x
    plane_stride = tensor.stride_c
    for y in range(tensor.height):
        row = pointer(tensor.address + y * tensor.stride_y, np.uint8)
        if tensor.channels < 3:
            for x in range(width):
                counts[row[x * stride_x]] += 1
            continue
        for x in range(width):
            r = row[x * stride_x]
            g = row[x * stride_x + plane_stride]
            b = row[x * stride_x + 2 * plane_stride]
            counts[r] += 1
            counts[LEVELS + g] += 1
            counts[2 * LEVELS + b] += 1
    tables = plane(args.output, 0)
    for start in range(0, args.output.width, LEVELS):
        brightest = start + LEVELS - 1
        while counts[brightest] == 0:
            brightest -= 1
        pixels_per_level = (width * tensor.height - counts[brightest]) // (LEVELS - 1)
        cumulative = pixels_per_level // 2
        for level in range(LEVELS):
            tables[start + level] = (
                min(int(cumulative / pixels_per_level), LEVELS - 1) if pixels_per_level else level
            )
            cumulative += counts[start + level]


@CpuKernel
def clahe_tables(args: Record) -> None:
    """Reduces uint8 luma to a table for each cell of a grid, as OpenCV's CLAHE does.

    The image is mirrored where a cell reaches past its edges. The params are the grid's rows and columns, a
    cell's height and width, and the count at which histograms are clipped.
    """
    tensor = args.input
    params = params_of(args)
    tables = plane(args.output, 0)
    rows, columns = int(params[0]), int(params[1])
    height, width = int(params[2]), int(params[3])
    stride_x = tensor.stride_x
    scale = np.float32(LEVELS - 1) / np.float32(height * width)
    for cell in range(rows * columns):
        top, left = cell // columns * height, cell % columns * width
        counts = _zeroed_histograms(args.scratch, 1)
        inside_end = max(min(left + width, tensor.width), left)
        for y in range(top, top + height):
            row = pointer(tensor.address + _mirrored(y, tensor.height) * tensor.stride_y, np.uint8)
            for x in range(left, inside_end):
                counts[row[x * stride_x]] += 1
            for x in range(inside_end, left + width):
                counts[row[_mirrored(x, tensor.width) * stride_x]] += 1
        _clip_histogram(counts, int(params[4]))
        cumulative = 0
        for level in range(LEVELS):
            cumulative += counts[level]
            counts[level] = cumulative
        for i in range(0, LEVELS, LANES):
            vstore(rint(convert(vload(LANES, counts, i), np.float32) * scale), tables, cell * LEVELS + i)


@inline
def _mirrored(index: int, size: int) -> int:
    """Mirrors an index that is past the end of an axis back into `range(size)`."""
    if index < size:
        return index
    index %= max(2 * size - 2, 1)
    return min(index, 2 * size - 2 - index)


@inline
def _clip_histogram(counts: Any, highest: int) -> None:
    """Clips a histogram's counts to `highest`, and spreads the excess evenly over the levels."""
    excess = 0
    for level in range(LEVELS):
        excess += max(counts[level] - highest, 0)
    for level in range(LEVELS):
        counts[level] = min(counts[level], highest) + excess // LEVELS
    remainder = excess % LEVELS
    spacing = LEVELS // max(remainder, 1)
    for k in range(remainder):
        counts[k * spacing] += 1


@CpuKernel
def clahe(args: Record) -> None:
    """Maps each pixel's luma through the tables of the four nearest cells, and keeps its chroma.

    The tables are in `other`. The params are the first four of `clahe_tables`, then the size of one grey
    level.
    """
    tile = args.output
    window = args.output.held
    params = params_of(args)
    rows, columns = int(params[0]), int(params[1])
    height, width = params[2], int(params[3])
    unit = params[4]
    values = plane(tile, 0)
    plane_stride = tile.stride_c if tile.channels >= 3 else 0
    for column in range(-1, columns):  # between the centres of this column of cells and the next
        start = max(((2 * column + 1) * width + 1) // 2, window.x)
        end = min(((2 * column + 3) * width + 1) // 2, window.x + window.width)
        left_tables = args.other.address + max(column, 0) * LEVELS
        right_tables = args.other.address + min(column + 1, columns - 1) * LEVELS
        for x in range(start, end, LANES):
            right_weight = convert(iota(LANES) + x, np.float32) / width - (column + 0.5)
            in_range = iota(LANES) < end - x
            for y in range(window.height):
                grid_y = (window.y + y) / height + 0.5
                above, below = max(int(grid_y) - 1, 0) * columns, min(int(grid_y), rows - 1) * columns
                i = y * window.width + x - window.x
                r, g = vload(LANES, values, i), vload(LANES, values, i + plane_stride)
                b = vload(LANES, values, i + 2 * plane_stride)
                level = _to_levels(luma(r, g, b), 1 / unit)
                upper = _mix_tables(
                    left_tables + above * LEVELS, right_tables + above * LEVELS, level, right_weight
                )
                lower = _mix_tables(
                    left_tables + below * LEVELS, right_tables + below * LEVELS, level, right_weight
                )
                change = (mix(upper, lower, grid_y - int(grid_y)) - convert(level, np.float32)) * unit
                vstore(select(in_range, b + change, b), values, i + 2 * plane_stride)
                vstore(select(in_range, g + change, g), values, i + plane_stride)
                vstore(select(in_range, r + change, r), values, i)
