"""Separable resampling, sixteen output rows at a time.

Summing rows vectorises by itself, but summing columns does not. So the summed rows are transposed: each
column becomes one vector, and the horizontal pass is again a sum of whole vectors. Transposing back
then gives planes, for any number of channels.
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
from rocal_py.kernels.cpu.resample_rows import FAR, fits_registers, resample_rows, takes_rows
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, plane, round_and_clamp, step_of

_WIDE = 4 * LANES  # independent sums, to hide the latency of each
_SEGMENT = 4 * _WIDE  # the part of each row that is summed before transposing
_STAGE = LANES * (_SEGMENT + LANES)


def resample_scratch(channels: int, input_width: Any, taps: Any, outputs: Any) -> Any:
    """In floats, for `taps` weights in all, over `outputs` rows and columns."""
    return LANES * (channels * input_width + _WIDE) + 2 * (taps + outputs) + _STAGE + 128


def resample_height(dtype: str, channels: int, scale: Any, margin: Any) -> Any:
    """The rows that it computes at once, for a scale and a margin along x."""
    by_rows = takes_rows(dtype) and channels == 3 and fits_registers(scale, 2 * margin + 1, FAR)
    return LANES - (LANES - 1) * by_rows


@functools.cache
def resampler(dtype: str) -> CpuKernel:
    """Applies the taps that its setup has left in the scratch memory. The input's pixels are packed."""
    element, half = storage_type(dtype), HALVES.get(dtype, 0)
    by_rows = takes_rows(dtype)

    def resample(args: Record) -> None:
        tensor, space, step = args.input, args.output.held, step_of(args)
        across, down = axis_taps(args, 0), axis_taps(args, 1)
        if by_rows:  # noqa: SIM102 (Numba drops a branch only if its whole condition is a constant)
            if tensor.channels == 3 and fits_registers(step.xx, across.count, FAR):
                resample_rows(args)
                return
        starts, weights = pointer(down.starts, np.int32), pointer(down.weights, np.float32)
        stage, columns = pointer(down.after, np.float32), pointer(down.after + 4 * _STAGE, np.float32)
        source, stride, count = pointer(tensor.address, element), tensor.stride_y, down.count
        length = (across.end - across.first) * tensor.channels
        segment = min(length, _SEGMENT)
        for strip in range(0, space.height, LANES):
            top = space.y + strip - step.top
            for begin in range(0, length, segment):
                begin = min(begin, max(length - _WIDE, 0))
                span = min(segment, length - begin)
                for row in range(min(LANES, space.height - strip)):
                    at = element_index(tensor, 0, across.first, starts[top + row]) + begin
                    taps, to = (top + row) * count, row * (_SEGMENT + LANES)
                    if span < _WIDE:
                        for x in range(span):
                            total = np.float32(0)
                            for k in range(count):
                                total = mad(
                                    widen(source[at + k * stride + x], half), weights[taps + k], total
                                )
                            stage[to + x] = total
                        continue
                    for block in range(block_count(span, _WIDE)):
                        x = block_start(block, span, _WIDE)
                        a = b = c = d = splat(LANES, np.float32(0))
                        for k in range(count):
                            i, weight = at + k * stride + x, weights[taps + k]
                            a = mad(widen(vload(LANES, source, i), half), weight, a)
                            b = mad(widen(vload(LANES, source, i + LANES), half), weight, b)
                            c = mad(widen(vload(LANES, source, i + 2 * LANES), half), weight, c)
                            d = mad(widen(vload(LANES, source, i + 3 * LANES), half), weight, d)
                        vstore_rows((a, b, c, d), stage, to + x, LANES)
                for x in range(0, span, LANES):
                    square = transpose(vload_rows(LANES, stage, x, _SEGMENT + LANES))
                    vstore_rows(square, columns, (begin + x) * LANES, LANES)
            _sum_columns(args.output, step, strip, across, columns, stage)

    return CpuKernel(resample, dtype, rows=LANES, clamps_itself=True)


@inline
def _sum_columns(tile: Record, step: Record, strip: int, across: Record, columns: Any, stage: Any) -> None:
    """Three channels at a time, which share their weights. Sums past the last channel are dropped."""
    starts, weights = pointer(across.starts, np.int32), pointer(across.weights, np.float32)
    width, count, pitch = tile.held.width, across.count, tile.channels * LANES
    limits = step.lowest, step.highest, step.rounds
    for block in range(block_count(width, LANES)):
        left = max(block_start(block, width, LANES), 0)
        for channel in range(0, tile.channels, 3):
            for x in range(left, min(left + LANES, width)):
                at = (starts[x] - across.first) * pitch + channel * LANES
                a = b = c = splat(LANES, np.float32(0))
                for k in range(count):
                    i, weight = at + k * pitch, weights[x * count + k]
                    a = mad(vload(LANES, columns, i), weight, a)
                    b = mad(vload(LANES, columns, i + LANES), weight, b)
                    c = mad(vload(LANES, columns, i + 2 * LANES), weight, c)
                sums = round_and_clamp(a, *limits), round_and_clamp(b, *limits), round_and_clamp(c, *limits)
                vstore_rows(sums, stage, (x - left) * LANES, LANES * LANES)
            for offset in range(min(3, tile.channels - channel)):
                square = transpose(vload_rows(LANES, stage, offset * LANES * LANES, LANES))
                # In a narrow tile each row runs into the next, which is written after it.
                vstore_rows(square, plane(tile, channel + offset), strip * width + left, width)
