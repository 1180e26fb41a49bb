"""The kernel that resizes an image with a separable filter, a strip of output rows at a time.

Summing rows vectorises by itself, but summing columns does not. So the summed rows are stored transposed:
each column becomes one vector, and the horizontal filter is again a sum of whole vectors. Storing those sums
transposed too gives planes, for any number of channels.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import vstore_transposed
from rocal_py.builtins.streaming import LINE
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.value import Value, concatenate
from rocal_py.builtins.vector import load
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.load_store import HALVES, storage_type, widen
from rocal_py.kernels.cpu.resample_rows import MAX_SCALE, can_resample_rows, resample_rows
from rocal_py.kernels.cpu.tap_sums import Taps, sum_one, unpack_taps
from rocal_py.kernels.cpu.taps import axis_taps, taps_scratch
from rocal_py.kernels.cpu.tile import (
    REGISTER_LANES,
    block_count,
    block_start,
    floats_from,
    plane,
    round_and_clamp,
    step_of,
)

_STRIP = REGISTER_LANES  # rows: one for each lane
_SPAN = 6 * _STRIP  # the values of a row that are summed at once


def resample_scratch(channels: int, input_width: Any, step: Mapping[str, Any]) -> Any:
    """Returns the floats of scratch memory that a resample needs, given the fields of its step."""
    x_taps = taps_scratch(step["width"], step["margin_x"])
    y_taps = taps_scratch(step["height"], step["margin_y"])
    # After the taps come a strip of summed rows, or else the one row that `nearest` picks.
    return x_taps + y_taps + _STRIP * (channels * input_width + _SPAN) + step["width"]


def resample_row_multiple(dtype: str, channels: int, scale: Any) -> Any:
    """Returns how many rows the kernel computes at once: 2 if it uses `resample_rows`, else `_STRIP`.

    `scale` is the step's, along x. It may be an array with a value for each sample.
    """
    by_rows = can_resample_rows(dtype) and channels == 3 and scale <= MAX_SCALE
    return _STRIP - (_STRIP - 2) * by_rows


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
            if tensor.channels == 3 and step.xx <= MAX_SCALE:
                resample_rows(args)
                return
        starts, _, _, count = taps = unpack_taps(y_taps)
        columns = pointer(y_taps.after, np.float32)
        origin = tensor.address + element_index(tensor, 0, x_taps.first, 0) * itemsize
        source = pointer(origin, element)
        stride = tensor.stride_y
        length = (x_taps.end - x_taps.first) * tensor.channels
        last = step.bottom - step.top - 1
        for strip in range(0, window.height, _STRIP):
            top = window.y + strip - step.top
            if length < _STRIP:
                for i in range(length * _STRIP):
                    columns[i] = sum_one(source, i // _STRIP, stride, taps, top + i % _STRIP, half)
            else:
                # The rows that only the next strip reads. The CPU cannot foresee so many short runs.
                coming = starts[top + _STRIP - 1], starts[min(top + 2 * _STRIP - 1, last)]
                for x in range(0, length, _SPAN):
                    for row in range(coming[0] + count, coming[1] + count):
                        for at in range(0, _SPAN * itemsize, LINE):
                            prefetch(origin + (row * stride + x) * itemsize + at)
                    for y in range(top, top + _STRIP, 4):
                        lanes = floats_from(columns, y - top)
                        _sum_four_rows(source, stride, length, x, taps, y, lanes, half)
            _sum_columns(args.output, step, strip, x_taps, columns)

    return CpuKernel(resample, dtype, rows=_STRIP, clamps_itself=True)


@inline
def _sum_columns(tile: Record, step: Record, strip: int, x_taps: Record, columns: Any) -> None:
    """Filters the transposed `columns` horizontally, into the tile's rows from row `strip` on.

    It takes three channels at a time, which share their weights. Sums past the last channel are dropped.
    """
    taps = unpack_taps(x_taps)
    width, channels = tile.held.width, tile.channels
    pitch = channels * _STRIP
    plane_stride = tile.stride_c
    limits = step.lowest, step.highest, step.rounds
    for channel in range(0, channels, 3):
        values = plane(tile, channel)
        at = channel * _STRIP - x_taps.first * pitch
        for block in range(block_count(width, 4)):
            x = max(block_start(block, width, 4), 0)
            a, b, c = _sum_four_columns(columns, at, pitch, taps, x)
            to = strip * width + x  # in a narrow tile each row runs into the next, which is written after it
            vstore_transposed(round_and_clamp(a, *limits), values, to, width)
            if channel + 1 < channels:
                vstore_transposed(round_and_clamp(b, *limits), values, to + plane_stride, width)
            if channel + 2 < channels:
                vstore_transposed(round_and_clamp(c, *limits), values, to + 2 * plane_stride, width)


@llvm_builtin
def _sum_four_rows(
    source: Memory, stride: Value, length: Value, x: Value, taps: Any, y: Value, columns: Memory, half: int
) -> None:
    """Sums the `_SPAN` values from `x` on for the four output rows from `y` on, into transposed `columns`."""
    lefts = [common.min(x + i, length - _STRIP) for i in range(0, _SPAN, _STRIP)]

    def read(row: Value) -> Iterator[Value]:
        return (widen(load(_STRIP, source, row * stride + left), half) for left in lefts)

    rows = *Taps(*taps).sum_two(y, read), *Taps(*taps).sum_two(y + 2, read)
    for left, *sums in zip(lefts, *rows, strict=True):
        vstore_transposed(concatenate(sums), columns, left * _STRIP, _STRIP)


@llvm_builtin
def _sum_four_columns(columns: Memory, at: Value, pitch: Value, taps: Any, x: Value) -> tuple[Value, ...]:
    """Returns three channels of the four output columns from `x` on, each as `vstore_transposed` takes it.

    Those channels of input column i are the three vectors from `columns[at + i * pitch]` on.
    """

    def read(column: Value) -> list[Value]:
        return [load(_STRIP, columns, at + column * pitch + channel * _STRIP) for channel in range(3)]

    return tuple(map(concatenate, zip(*Taps(*taps).sum_four(x, read), strict=True)))
