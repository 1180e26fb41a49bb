"""The kernel that resizes an image with a separable filter, sixteen output rows at a time.

Summing rows vectorises by itself, but summing columns does not. So the summed rows are transposed: each
column becomes one vector, and the horizontal filter is again a sum of whole vectors. Transposing back then
gives planes, for any number of channels.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.common import mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import transpose, vload_rows, vstore_rows
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import splat, vload
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.load_store import HALVES, storage_type, widen
from rocal_py.kernels.cpu.resample_rows import MAX_SPAN, can_resample_rows, fits_registers, resample_rows
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, plane, round_and_clamp, step_of

_UNROLLED = 4 * LANES  # values summed at once: four independent vectors hide each other's latency
_SEGMENT = 4 * _UNROLLED  # the part of each row that is summed before transposing
_STAGING_SIZE = LANES * (_SEGMENT + LANES)  # floats, for a segment of each of `LANES` rows


def resample_scratch(channels: int, input_width: Any, taps: Any, outputs: Any) -> Any:
    """Returns the floats of scratch memory that a resample needs.

    Args:
        channels: The image's channels.
        input_width: The width of the input.
        taps: The number of weights, over both axes.
        outputs: The number of output rows plus the number of output columns.
    """
    return LANES * (channels * input_width + _UNROLLED) + 2 * (taps + outputs) + _STAGING_SIZE + 128


def resample_row_multiple(dtype: str, channels: int, scale: Any, margin: Any) -> Any:
    """Returns how many rows the kernel computes at once: 1 if it uses `resample_rows`, else `LANES`.

    `scale` and `margin` are the step's, along x. Each may be an array with a value for each sample.
    """
    by_rows = can_resample_rows(dtype) and channels == 3 and fits_registers(scale, 2 * margin + 1, MAX_SPAN)
    return LANES - (LANES - 1) * by_rows


@functools.cache
def resampler(dtype: str) -> CpuKernel:
    """Returns the kernel that resamples packed pixels of this dtype.

    The kernel applies the taps that its setup, one of those in `taps`, has left in the scratch memory.
    """
    element = storage_type(dtype)
    half = HALVES.get(dtype, 0)
    by_rows = can_resample_rows(dtype)

    def resample(args: Record) -> None:
        tensor = args.input
        window = args.output.held
        step = step_of(args)
        x_taps, y_taps = axis_taps(args, 0), axis_taps(args, 1)
        if by_rows:  # noqa: SIM102 (Numba drops a branch only if its whole condition is a constant)
            if tensor.channels == 3 and fits_registers(step.xx, x_taps.count, MAX_SPAN):
                resample_rows(args)
                return
        starts = pointer(y_taps.starts, np.int32)
        weights = pointer(y_taps.weights, np.float32)
        staging = pointer(y_taps.after, np.float32)
        columns = pointer(y_taps.after + 4 * _STAGING_SIZE, np.float32)
        source = pointer(tensor.address, element)
        stride = tensor.stride_y
        tap_count = y_taps.count
        length = (x_taps.end - x_taps.first) * tensor.channels
        segment = min(length, _SEGMENT)
        for strip in range(0, window.height, LANES):
            top = window.y + strip - step.top
            for begin in range(0, length, segment):
                begin = min(begin, max(length - _UNROLLED, 0))
                span = min(segment, length - begin)
                for row in range(min(LANES, window.height - strip)):
                    at = element_index(tensor, 0, x_taps.first, starts[top + row]) + begin
                    first_weight = (top + row) * tap_count
                    to = row * (_SEGMENT + LANES)
                    if span < _UNROLLED:
                        for x in range(span):
                            total = np.float32(0)
                            for k in range(tap_count):
                                value = widen(source[at + k * stride + x], half)
                                total = mad(value, weights[first_weight + k], total)
                            staging[to + x] = total
                        continue
                    for block in range(block_count(span, _UNROLLED)):
                        x = block_start(block, span, _UNROLLED)
                        a = b = c = d = splat(LANES, np.float32(0))
                        for k in range(tap_count):
                            i = at + k * stride + x
                            weight = weights[first_weight + k]
                            a = mad(widen(vload(LANES, source, i), half), weight, a)
                            b = mad(widen(vload(LANES, source, i + LANES), half), weight, b)
                            c = mad(widen(vload(LANES, source, i + 2 * LANES), half), weight, c)
                            d = mad(widen(vload(LANES, source, i + 3 * LANES), half), weight, d)
                        vstore_rows((a, b, c, d), staging, to + x, LANES)
                for x in range(0, span, LANES):
                    square = transpose(vload_rows(LANES, staging, x, _SEGMENT + LANES))
                    vstore_rows(square, columns, (begin + x) * LANES, LANES)
            _sum_columns(args.output, step, strip, x_taps, columns, staging)

    return CpuKernel(resample, dtype, rows=LANES, clamps_itself=True)


@inline
def _sum_columns(tile: Record, step: Record, strip: int, x_taps: Record, columns: Any, staging: Any) -> None:
    """Filters the transposed `columns` horizontally, into the tile's rows from row `strip` on.

    It takes three channels at a time, which share their weights. Sums past the last channel are dropped.
    """
    starts = pointer(x_taps.starts, np.int32)
    weights = pointer(x_taps.weights, np.float32)
    width = tile.held.width
    tap_count = x_taps.count
    pitch = tile.channels * LANES
    limits = step.lowest, step.highest, step.rounds
    for block in range(block_count(width, LANES)):
        left = max(block_start(block, width, LANES), 0)
        for channel in range(0, tile.channels, 3):
            for x in range(left, min(left + LANES, width)):
                at = (starts[x] - x_taps.first) * pitch + channel * LANES
                a = b = c = splat(LANES, np.float32(0))
                for k in range(tap_count):
                    i = at + k * pitch
                    weight = weights[x * tap_count + k]
                    a = mad(vload(LANES, columns, i), weight, a)
                    b = mad(vload(LANES, columns, i + LANES), weight, b)
                    c = mad(vload(LANES, columns, i + 2 * LANES), weight, c)
                sums = round_and_clamp(a, *limits), round_and_clamp(b, *limits), round_and_clamp(c, *limits)
                vstore_rows(sums, staging, (x - left) * LANES, LANES * LANES)
            for offset in range(min(3, tile.channels - channel)):
                square = transpose(vload_rows(LANES, staging, offset * LANES * LANES, LANES))
                # In a narrow tile each row runs into the next, which is written after it.
                vstore_rows(square, plane(tile, channel + offset), strip * width + left, width)
