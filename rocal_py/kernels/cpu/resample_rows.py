"""Resampling RGB bytes a row at a time, where the CPU can pick floats out of registers.

Unless the image shrinks much, all that sixteen neighbouring outputs read of a row fits a few registers, so
nothing is transposed. The sums, and their order, are those of `resample`.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.permute import cpu_has_avx512, permute
from rocal_py.builtins.shuffle import vload_planes, vstore_rows
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import splat, vload
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, part, plane, round_and_clamp, step_of

_NEAR, FAR = 2 * LANES, 4 * LANES


def takes_rows(dtype: str) -> bool:
    return dtype == "uint8" and cpu_has_avx512()


@inline
def fits_registers(scale: Any, taps: Any, floats: int) -> Any:
    """Whether a vector of outputs, at this scale along x, reads no more than so many floats of a row."""
    return (LANES - 1) * scale + 1 + taps <= floats


@inline
def resample_rows(args: Record) -> None:
    tensor, tile, step = args.input, args.output, step_of(args)
    across, down = axis_taps(args, 0), axis_taps(args, 1)
    width, length, first = tile.held.width, across.end - across.first, tile.held.y - step.top
    rows, weights = pointer(down.starts, np.int32), pointer(down.weights, np.float32)
    pitch = (length + FAR + LANES - 1) & -LANES
    sums = pointer(down.after, np.float32)
    picks = pointer(down.after + 4 * 3 * pitch, np.int32)
    shares = part(sums, 3 * pitch + LANES * block_count(width, LANES))
    if first == 0:
        _lay_by_lane(across, width, picks, shares)
    for y in range(tile.held.height):
        source = tensor.address + element_index(tensor, 0, across.first, rows[first + y])
        taps = part(weights, (first + y) * down.count)
        _sum_rows(source, tensor.stride_y, length, taps, down.count, sums, pitch)
        target = part(plane(tile, 0), y * width)
        if fits_registers(step.xx, across.count, _NEAR):
            _sum_across(False, across, width, picks, shares, sums, pitch, target, tile.stride_c)
        else:
            _sum_across(True, across, width, picks, shares, sums, pitch, target, tile.stride_c)


@inline
def _lay_by_lane(across: Record, width: int, picks: Any, shares: Any) -> None:
    """For each vector of outputs: where each lane starts after the first, and a vector for each tap."""
    starts, weights = pointer(across.starts, np.int32), pointer(across.weights, np.float32)
    count = across.count
    for x in range(LANES * block_count(width, LANES)):
        left, own = x & -LANES, min(x, width - 1)
        picks[x] = starts[own] - starts[left]
        for k in range(count):
            shares[left * count + k * LANES + x - left] = weights[own * count + k]


@inline
def _sum_rows(address: int, stride: int, length: int, taps: Any, count: int, sums: Any, pitch: int) -> None:
    source = pointer(address, np.uint8)
    if length < LANES:
        for i in range(3 * length):
            total = np.float32(0)
            for k in range(count):
                total = mad(np.float32(source[k * stride + i]), taps[k], total)
            sums[i % 3 * pitch + i // 3] = total
        return
    for block in range(block_count(length, LANES)):
        x = block_start(block, length, LANES)
        r = g = b = splat(LANES, np.float32(0))
        for k in range(count):
            prefetch(address + (k + 2 * count) * stride + 3 * x)
            red, green, blue = vload_planes(3, LANES, source, k * stride + 3 * x)
            r = mad(convert(red, np.float32), taps[k], r)
            g = mad(convert(green, np.float32), taps[k], g)
            b = mad(convert(blue, np.float32), taps[k], b)
        vstore_rows((r, g, b), sums, x, pitch)


@inline
def _sum_across(
    far: bool,
    taps: Record,
    width: int,
    picks: Any,
    shares: Any,
    sums: Any,
    pitch: int,
    to: Any,
    plane_stride: int,
) -> None:
    """`far` must be a constant. A row runs into the next, which is written after it."""
    starts, first, count = pointer(taps.starts, np.int32), taps.first, taps.count
    for x in range(0, width, LANES):
        at, places = starts[x] - first, vload(LANES, picks, x)
        reds, greens, blues = _four(sums, at), _four(sums, at + pitch), _four(sums, at + 2 * pitch)
        r = g = b = splat(LANES, np.float32(0))
        for k in range(count):
            share = vload(LANES, shares, x * count + k * LANES)
            r = mad(_picked(far, reds, places), share, r)
            g = mad(_picked(far, greens, places), share, g)
            b = mad(_picked(far, blues, places), share, b)
            places += 1
        vstore_rows((_byte(r), _byte(g), _byte(b)), to, x, plane_stride)


@inline
def _four(values: Any, at: int) -> Any:
    """The compiler drops the vectors that are not used."""
    near = vload(LANES, values, at), vload(LANES, values, at + LANES)
    return near, (vload(LANES, values, at + _NEAR), vload(LANES, values, at + _NEAR + LANES))


@inline
def _picked(far: bool, vectors: Any, places: Any) -> Any:
    near = permute(vectors[0][0], vectors[0][1], places)
    return select(places < _NEAR, near, permute(vectors[1][0], vectors[1][1], places)) if far else near


@inline
def _byte(values: Any) -> Any:
    return round_and_clamp(values, 0.0, 255.0, True)
