"""The kernel that resizes an image with a separable filter, a strip of output rows at a time.

Summing rows vectorises by itself, but summing columns does not. So the summed rows are stored transposed:
each column becomes one vector, and the horizontal filter is again a sum of whole vectors. Storing those sums
transposed too gives planes, for any number of channels.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import load_one, prefetch
from rocal_py.builtins.loops import fold
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import vstore_transposed
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.value import Value, concatenate, constant
from rocal_py.builtins.vector import load
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.load_store import HALVES, storage_type, widen
from rocal_py.kernels.cpu.resample_rows import MAX_SPAN, can_resample_rows, fits_registers, resample_rows
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import (
    REGISTER_LANES,
    block_count,
    block_start,
    plane,
    round_and_clamp,
    step_of,
)

_STRIP = REGISTER_LANES  # rows: one for each lane
# Either pass sums three vectors for each of four outputs at once. The twelve sums hide each other's latency,
# and fit in sixteen registers.
_SPAN = 3 * _STRIP


def resample_scratch(channels: int, input_width: Any, taps: Any, outputs: Any) -> Any:
    """Returns the floats of scratch memory that a resample needs.

    Args:
        channels: The image's channels.
        input_width: The width of the input.
        taps: The number of weights, over both axes.
        outputs: The number of output rows plus the number of output columns.
    """
    return _STRIP * (channels * input_width + _SPAN) + 2 * (taps + outputs) + 128


def resample_row_multiple(dtype: str, channels: int, scale: Any, margin: Any) -> Any:
    """Returns how many rows the kernel computes at once: 1 if it uses `resample_rows`, else `_STRIP`.

    `scale` and `margin` are the step's, along x. Each may be an array with a value for each sample.
    """
    by_rows = can_resample_rows(dtype) and channels == 3 and fits_registers(scale, 2 * margin + 1, MAX_SPAN)
    return _STRIP - (_STRIP - 1) * by_rows


@functools.cache
def resampler(dtype: str) -> CpuKernel:
    """Returns the kernel that resamples packed pixels of this dtype.

    The kernel applies the taps that its setup, one of those in `taps`, has left in the scratch memory.
    """
    element = storage_type(dtype)
    half = HALVES.get(dtype, 0)
    itemsize = np.dtype(element).itemsize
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
        columns = pointer(y_taps.after, np.float32)
        origin = tensor.address + element_index(tensor, 0, x_taps.first, 0) * itemsize
        source = pointer(origin, element)
        stride = tensor.stride_y
        count = y_taps.count
        length = (x_taps.end - x_taps.first) * tensor.channels
        last = step.bottom - step.top - 1
        for strip in range(0, window.height, _STRIP):
            top = window.y + strip - step.top
            if length < _SPAN:
                for i in range(length * _STRIP):
                    y = min(top + i % _STRIP, last)
                    total = np.float32(0)
                    for k in range(count):
                        value = widen(source[(starts[y] + k) * stride + i // _STRIP], half)
                        total = mad(value, weights[y * count + k], total)
                    columns[i] = total
            else:
                # The rows that only the next strip reads. The CPU cannot foresee so many short runs.
                coming = starts[min(top + _STRIP - 1, last)], starts[min(top + 2 * _STRIP - 1, last)]
                for block in range(block_count(length, _SPAN)):
                    x = block_start(block, length, _SPAN)
                    for row in range(coming[0] + count, coming[1] + count):
                        prefetch(origin + (row * stride + x) * itemsize)
                    for row in range(0, _STRIP, 4):
                        a, b, c = _sum_taps(source, x, stride, starts, weights, count, top + row, last, half)
                        vstore_transposed(a, columns, x * _STRIP + row, _STRIP)
                        vstore_transposed(b, columns, (x + _STRIP) * _STRIP + row, _STRIP)
                        vstore_transposed(c, columns, (x + 2 * _STRIP) * _STRIP + row, _STRIP)
            _sum_columns(args.output, step, strip, x_taps, columns)

    return CpuKernel(resample, dtype, rows=_STRIP, clamps_itself=True)


@inline
def _sum_columns(tile: Record, step: Record, strip: int, x_taps: Record, columns: Any) -> None:
    """Filters the transposed `columns` horizontally, into the tile's rows from row `strip` on.

    It takes three channels at a time, which share their weights. Sums past the last channel are dropped.
    """
    starts = pointer(x_taps.starts, np.int32)
    weights = pointer(x_taps.weights, np.float32)
    count = x_taps.count
    width, channels = tile.held.width, tile.channels
    pitch = channels * _STRIP
    plane_stride = tile.stride_c
    limits = step.lowest, step.highest, step.rounds
    for channel in range(0, channels, 3):
        values = plane(tile, channel)
        at = channel * _STRIP - x_taps.first * pitch
        for block in range(block_count(width, 4)):
            x = max(block_start(block, width, 4), 0)
            a, b, c = _sum_taps(columns, at, pitch, starts, weights, count, x, width - 1, 0)
            to = strip * width + x  # in a narrow tile each row runs into the next, which is written after it
            vstore_transposed(round_and_clamp(a, *limits), values, to, width)
            if channel + 1 < channels:
                vstore_transposed(round_and_clamp(b, *limits), values, to + plane_stride, width)
            if channel + 2 < channels:
                vstore_transposed(round_and_clamp(c, *limits), values, to + 2 * plane_stride, width)


@llvm_builtin
def _sum_taps(
    source: Memory,
    at: Value,
    stride: Value,
    starts: Memory,
    weights: Memory,
    count: Value,
    first: Value,
    last: Value,
    half: int,
) -> tuple[Value, ...]:
    """Applies the taps of the four outputs from `first` on. Those past `last` repeat that one.

    Input i is the `_SPAN` values from `source[at + i * stride]` on. Each of the three results is a third of
    that span, for all four outputs, as `vstore_transposed` takes it.
    """
    outputs = [common.min(first + i, last) for i in range(4)]
    inputs = [at + load_one(starts, output) * stride for output in outputs]

    def add_tap(k: Value, sums: Sequence[Value]) -> list[Value]:
        added: list[Value] = []
        for output, start in zip(outputs, inputs, strict=True):
            weight = load_one(weights, output * count + k)
            for x in range(0, _SPAN, _STRIP):
                values = widen(load(_STRIP, source, start + k * stride + x), half)
                added.append(mad(values, weight, sums[len(added)]))
        return added

    sums = fold(count, [constant(0, np.float32).broadcast(_STRIP)] * 12, add_tap)
    return tuple(concatenate(sums[third::3]) for third in range(3))
