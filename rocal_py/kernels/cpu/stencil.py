"""The kernels that compute each pixel as a weighted sum of its neighbours: blurs, filters and sharpening.

The first param is always the radius. A sum whose weights are positive needs no clamping, so these kernels
round their sums themselves if the step `rounds`.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, floor, mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.value import Value
from rocal_py.builtins.vector import load, vload, vstore
from rocal_py.kernels.cpu.copying import PREFETCH_BYTES
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.line_buffer import lay_out_ring, new_rows, read_row, slot_after, slot_of, tile_row
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, floats_from, params_of, step_of


@inline
def _rounded(values: Any, rounds: bool) -> Any:
    return floor(values + 0.5) if rounds else values


@llvm_builtin
def _shifted_vectors(first: Value, second: Value) -> tuple[Value, ...]:
    """Returns every run of `LANES` neighbouring lanes in two consecutive vectors, by its first lane.

    The compiler drops the runs that are not used.
    """
    return tuple(first.shuffle(range(start, start + LANES), second) for start in range(LANES + 1))


@inline
def _weighted_sums(
    target: Any, count: int, source: Any, offsets: Any, weights: Any, taps: int, rounds: bool
) -> None:
    """Sets `target[i]` to the sum of `weights[k] * source[i + offsets[k]]` over the taps.

    It may write up to a vector past `count`.
    """
    done = 0
    while count - done > 3 * LANES:
        at = done + offsets[0]
        weight = weights[0]
        a, b = vload(LANES, source, at) * weight, vload(LANES, source, at + LANES) * weight
        c, d = vload(LANES, source, at + 2 * LANES) * weight, vload(LANES, source, at + 3 * LANES) * weight
        for k in range(1, taps):
            at = done + offsets[k]
            weight = weights[k]
            a = mad(vload(LANES, source, at), weight, a)
            b = mad(vload(LANES, source, at + LANES), weight, b)
            c = mad(vload(LANES, source, at + 2 * LANES), weight, c)
            d = mad(vload(LANES, source, at + 3 * LANES), weight, d)
        vstore(_rounded(a, rounds), target, done)
        vstore(_rounded(b, rounds), target, done + LANES)
        vstore(_rounded(c, rounds), target, done + 2 * LANES)
        vstore(_rounded(d, rounds), target, done + 3 * LANES)
        done += 4 * LANES
    for i in range(done, count, LANES):
        a = vload(LANES, source, i + offsets[0]) * weights[0]
        for k in range(1, taps):
            a = mad(vload(LANES, source, i + offsets[k]), weights[k], a)
        vstore(_rounded(a, rounds), target, i)


@llvm_builtin
def _in_registers(values: Memory) -> tuple[Value, ...]:
    """Returns the first `LANES + 1` values as a tuple, which can stay in registers.

    Left in memory they would be read again and again: for all the compiler knows, any store could change
    them.
    """
    return tuple(load(1, values, k)[0] for k in range(LANES + 1))


@inline
def _column_sums(radius: int, rows: Any, row_offsets: Any, weights: Any, i: int) -> Any:
    """Returns one vector of the vertical sums of a symmetric filter, from column `i` on."""
    total = vload(LANES, rows, row_offsets[radius] + i) * weights[0]
    for k in range(1, radius + 1):
        above = vload(LANES, rows, row_offsets[radius - k] + i)
        below = vload(LANES, rows, row_offsets[radius + k] + i)
        pair = above + below
        total = mad(pair, weights[k], total)
    return total


@inline
def _filter_row(
    radius: int, target: Any, count: int, rows: Any, offsets: Any, half_weights: Any, rounds: bool
) -> None:
    """Computes one row of a separable filter, with both the vertical and horizontal sums in registers.

    The radius must be a constant, and at most half a vector. `offsets` says where each input row starts in
    `rows`, and `half_weights` are the weights from the centre out.
    """
    weights = _in_registers(half_weights)
    row_offsets = _in_registers(offsets)
    following = _column_sums(radius, rows, row_offsets, weights, 0)
    for i in range(0, count, LANES):
        current, following = following, _column_sums(radius, rows, row_offsets, weights, i + LANES)
        shifted = _shifted_vectors(current, following)
        total = shifted[radius] * weights[0]
        for k in range(1, radius + 1):
            total = mad(shifted[radius - k] + shifted[radius + k], weights[k], total)
        vstore(_rounded(total, rounds), target, i)


@CpuKernel
def smooth_rgb(args: Record) -> None:
    """Filters RGB bytes without separating the channels. It is the shortcut of `separable` at radius 1."""
    tensor = args.input
    batch = args.output
    params = params_of(args)
    length = 3 * batch.width
    last = batch.height - 1
    center_weight = params[1]
    side_weight = params[2]
    source = pointer(tensor.address, np.uint8)
    stride = tensor.stride_y
    sums = pointer(args.scratch + 4 * LANES, np.float32)
    for y in range(batch.height):
        above, below = min(abs(y - 1), last) * stride, max(last - abs(last - y - 1), 0) * stride
        target = batch.address + y * length
        for block in range(block_count(length, LANES)):
            i = block_start(block, length, LANES)
            prefetch(tensor.address + below + i + PREFETCH_BYTES)
            pair = _load_int32(source, above + i) + _load_int32(source, below + i)
            own = convert(_load_int32(source, y * stride + i), np.float32)
            vstore(mad(convert(pair, np.float32), side_weight, own * center_weight), sums, i)
        for i in range(3):  # mirrors one pixel past each end
            sums[i - 3] = sums[i + 3]
            sums[length + i] = sums[length - 6 + i]
        for block in range(block_count(length, LANES)):
            i = block_start(block, length, LANES)
            prefetch(target + i + PREFETCH_BYTES)
            sides = vload(LANES, sums, i - 3) + vload(LANES, sums, i + 3)
            total = mad(sides, side_weight, vload(LANES, sums, i) * center_weight)
            vstore(convert(total + 0.5, np.uint8), pointer(target, np.uint8), i)


@inline
def _load_int32(source: Any, index: int) -> Any:
    return convert(vload(LANES, source, index), np.int32)


@CpuKernel
def separable(args: Record) -> None:
    """Applies one symmetric filter along both axes. The image is mirrored past its edges.

    The params are the radius, then the weights from the centre out.
    """
    tile = args.output
    params = params_of(args)
    rounds = step_of(args).rounds
    radius = int(params[0])
    width = tile.held.width
    taps = 2 * radius + 1
    row_offsets, ring, pitch, row_size = lay_out_ring(args, radius, 3 * taps + 4)
    column_offsets = pointer(args.scratch + 8 * taps, np.int64)
    weights = pointer(args.scratch + 16 * taps, np.float32)
    for k in range(taps):
        column_offsets[k] = k
        weights[k] = params[1 + abs(k - radius)]
    half_weights = floats_from(weights, radius)
    sums = floats_from(ring, taps * row_size)
    first, end = new_rows(args, radius)
    for y in range(first, end):
        slot = slot_of(y, radius)
        read_row(args, y, radius, True, floats_from(ring, slot * row_size), pitch)
        if y - radius < tile.held.y:
            continue
        for k in range(taps):
            row_offsets[k] = slot_after(slot, k + 1, radius) * row_size
        for channel in range(tile.channels):
            target = tile_row(tile, channel, y - radius)
            rows = floats_from(ring, channel * pitch)
            if radius == 1:  # `_filter_row` needs the radius as a constant
                _filter_row(1, target, width, rows, row_offsets, half_weights, rounds)
            elif radius == 2:
                _filter_row(2, target, width, rows, row_offsets, half_weights, rounds)
            elif radius == 3:
                _filter_row(3, target, width, rows, row_offsets, half_weights, rounds)
            elif radius == 4:
                _filter_row(4, target, width, rows, row_offsets, half_weights, rounds)
            elif radius == 5:
                _filter_row(5, target, width, rows, row_offsets, half_weights, rounds)
            elif radius == 6:
                _filter_row(6, target, width, rows, row_offsets, half_weights, rounds)
            elif radius == 7:
                _filter_row(7, target, width, rows, row_offsets, half_weights, rounds)
            elif radius == 8:
                _filter_row(8, target, width, rows, row_offsets, half_weights, rounds)
            else:
                _weighted_sums(sums, width + 2 * radius, rows, row_offsets, weights, taps, False)
                _weighted_sums(target, width, sums, column_offsets, weights, taps, rounds)


@CpuKernel
def correlate(args: Record) -> None:
    """Applies a filter with any taps. The image is mirrored past its edges.

    The params are the radius, the number of taps, the length of each list, and then three lists: the taps' x
    offsets, y offsets and weights.
    """
    tile = args.output
    params = params_of(args)
    rounds = step_of(args).rounds
    radius = int(params[0])
    taps = int(params[1])
    list_length = int(params[2])
    tap_x = floats_from(params, 3)
    tap_y = floats_from(params, 3 + list_length)
    weights = floats_from(params, 3 + 2 * list_length)
    offsets, ring, pitch, row_size = lay_out_ring(args, radius, taps)
    first, end = new_rows(args, radius)
    for y in range(first, end):
        slot = slot_of(y, radius)
        read_row(args, y, radius, True, floats_from(ring, slot * row_size), pitch)
        if y - radius >= tile.held.y:
            for k in range(taps):
                row = slot_after(slot, int(tap_y[k]) + radius + 1, radius)
                offsets[k] = row * row_size + int(tap_x[k]) + radius
            for channel in range(tile.channels):
                target = tile_row(tile, channel, y - radius)
                rows = floats_from(ring, channel * pitch)
                _weighted_sums(target, tile.held.width, rows, offsets, weights, taps, rounds)


@CpuKernel
def sharpen(args: Record) -> None:
    """Blends the image with a smoothed copy, as Pillow's sharpness does. The outermost pixels are unchanged.

    The params are the radius, which is 1, the factor, and how many channels to change.
    """
    tile = args.output
    tensor = args.input
    params = params_of(args)
    left = tile.held.x
    width = tile.held.width
    factor = params[1]
    rounds = step_of(args).rounds
    _, ring, pitch, row_size = lay_out_ring(args, 1, 0)
    first, end = new_rows(args, 1)
    for y in range(first, end):
        slot = slot_of(y, 1)
        read_row(args, y, 1, False, floats_from(ring, slot * row_size), pitch)
        for channel in range(tile.channels if y > tile.held.y else 0):
            above = floats_from(ring, slot_after(slot, 1, 1) * row_size + channel * pitch)
            middle = floats_from(ring, slot_after(slot, 2, 1) * row_size + channel * pitch)
            below = floats_from(ring, slot * row_size + channel * pitch)
            target = tile_row(tile, channel, y - 1)
            changes = 1 < y < tensor.height and channel < params[2]
            gain = factor - np.float32(1) if changes else np.float32(0)
            for i in range(0, width, LANES):
                center = vload(LANES, middle, i + 1)
                box_sum = _sum_of_three(above, i) + _sum_of_three(middle, i) + _sum_of_three(below, i)
                smooth = mad(center, 4.0, box_sum) * (1 / 13)
                vstore(mad(center - _rounded(smooth, rounds), gain, center), target, i)
            if left == 0:
                target[0] = middle[1]
            if left + width == tensor.width:
                target[width - 1] = middle[width]


@inline
def _sum_of_three(row: Any, i: int) -> Any:
    """Returns the sums of three neighbouring values, for a vector of columns from `i` on."""
    return vload(LANES, row, i) + vload(LANES, row, i + 1) + vload(LANES, row, i + 2)
