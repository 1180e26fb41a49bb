"""A faster way to resample RGB bytes, two rows at a time, on CPUs with AVX-512.

Unless the image shrinks much, all that some taps of neighbouring outputs read of a row fits in two registers.
The inputs are then picked out of the registers, and nothing is transposed. The sums, and their order, are the
same as in `resample`.
"""

from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.cpu import cpu_has
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import load_one, prefetch
from rocal_py.builtins.loops import fold
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.permute import permute, vstore_where
from rocal_py.builtins.shuffle import vload_planes, vstore_rows
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.value import Value
from rocal_py.builtins.vector import iota, vload
from rocal_py.kernels.cpu.tap_sums import Taps, Vectors, sum_one, unpack_taps, zeros
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import LANES, block_count, floats_from, plane, round_and_clamp, step_of

MAX_SCALE = 2.5
"""The most that `resample_rows` shrinks along x. Beyond it so many lanes idle that transposing is faster."""

_WINDOW = 2 * LANES  # the floats that one `permute` picks from
_MIN_TAPS = 4  # the fewest taps of each output that are worth loading a window for


def can_resample_rows(dtype: str) -> bool:
    """Whether `resample_rows` can run on this CPU for images of this dtype."""
    return dtype == "uint8" and cpu_has("avx512f")


@inline
def resample_rows(args: Record) -> None:
    """Fills the tile from packed RGB bytes, with the taps that the setup has left in the scratch memory."""
    tensor = args.input
    tile = args.output
    step = step_of(args)
    x_taps, y_taps = axis_taps(args, 0), axis_taps(args, 1)
    width = tile.held.width
    length = x_taps.end - x_taps.first
    source = tensor.address + element_index(tensor, 0, x_taps.first, 0)
    pitch = (length + _WINDOW + LANES - 1) & -LANES
    sums = pointer(y_taps.after, np.float32)
    inputs = floats_from(sums, -x_taps.first)  # indexed by the input's columns
    taps = unpack_taps(x_taps)
    plane_stride = tile.stride_c
    lanes, reach = _share_window(step.xx, width)
    for row in range(0, tile.held.height, 2):
        _sum_rows(source, tensor.stride_y, length, y_taps, tile.held.y - step.top + row, sums, pitch)
        target = floats_from(plane(tile, 0), row * width)
        for x in range(0, width, lanes):
            used = iota(LANES) < min(lanes, width - x)
            totals = _sum_columns(inputs, pitch, taps, reach, x, used)
            for i in range(6):
                levels = round_and_clamp(totals[i], 0.0, 255.0, True)
                vstore_where(used, levels, target, i // 3 * width + i % 3 * plane_stride + x)


@inline
def _share_window(scale: float, width: int) -> tuple[int, int]:
    """Returns how many neighbouring outputs to sum at once, and how many taps of each fit in one window."""
    most = min(int((_WINDOW - _MIN_TAPS - 1) / scale) + 1, LANES)
    lanes = block_count(width, block_count(width, most))  # as few as still take no more vectors
    spread = int((lanes - 1) * scale + 1.001)  # of the outputs' first inputs, with room for rounding errors
    return lanes, _WINDOW - spread


@inline
def _sum_rows(address: int, stride: int, length: int, y_taps: Record, y: int, sums: Any, pitch: int) -> None:
    """Sums rows of `length` RGB pixels for outputs `y` and `y + 1`, into six planes `pitch` floats apart."""
    source = pointer(address, np.uint8)
    taps = unpack_taps(y_taps)
    if length < LANES:
        for row in range(2):
            for i in range(3 * length):
                sums[(3 * row + i % 3) * pitch + i // 3] = sum_one(source, i, stride, taps, y + row, 0)
        return
    ahead = address + 2 * y_taps.count * stride
    for x in range(0, length, 2 * LANES):
        _sum_two_rows(source, ahead, stride, length, x, taps, y, sums, pitch)


@llvm_builtin
def _sum_two_rows(
    source: Memory,
    ahead: Value,
    stride: Value,
    length: Value,
    x: Value,
    taps: Any,
    y: Value,
    sums: Memory,
    pitch: Value,
) -> None:
    """Does the work of `_sum_rows` for two vectors of pixels from `x` on. It prefetches the rows `ahead`."""
    lefts = [common.min(x + i, length - LANES) for i in (0, LANES)]

    def read(row: Value) -> list[Value]:
        starts = [row * stride + 3 * left for left in lefts]
        for start in starts:
            prefetch(ahead + start)
        return [
            values.convert(np.float32) for start in starts for values in vload_planes(3, LANES, source, start)
        ]

    for row, totals in enumerate(Taps(*taps).sum_two(y, read)):
        for left, planes in zip(lefts, (totals[:3], totals[3:]), strict=True):
            vstore_rows(planes, sums, 3 * row * pitch + left, pitch)


@llvm_builtin
def _sum_columns(
    inputs: Memory, pitch: Value, taps: Any, reach: Value, x: Value, used: Value
) -> tuple[Value, ...]:
    """Filters six planes horizontally, and returns a vector of each from output `x` on.

    Only the `used` lanes count. The planes' windows are loaded again after each `reach` taps.
    """
    starts, weights, taps_pitch, count = taps
    start = load_one(starts, x)
    offsets = select(used, vload(LANES, starts, x) - start, 0)

    def add_window(first: Value, sums: Vectors) -> Vectors:
        places = [start + first + i * pitch for i in range(6)]
        windows = [(vload(LANES, inputs, at), vload(LANES, inputs, at + LANES)) for at in places]

        def add_tap(k: Value, state: Vectors) -> Vectors:
            indices, *sums = state
            weight = select(used, vload(LANES, weights, (first + k) * taps_pitch + x), 0)
            picked = (permute(*window, indices) for window in windows)
            return [
                indices + 1,
                *(mad(value, weight, total) for value, total in zip(picked, sums, strict=True)),
            ]

        return fold(common.min(reach, count - first), [offsets, *sums], add_tap)[1:]

    return tuple(fold(count, zeros(6), add_window, reach))
