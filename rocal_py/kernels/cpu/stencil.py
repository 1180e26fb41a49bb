"""Stencils that are weighted sums. The first param is always the radius.

A sum whose weights are positive needs no clamping, so these round it themselves if the step `rounds`.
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
from rocal_py.kernels.cpu.copying import AHEAD
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.line_buffer import lay_ring, new_rows, read_row, slot_below, slot_of, tile_row
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, params_of, part, step_of


@inline
def _rounded(values: Any, rounds: bool) -> Any:
    return floor(values + 0.5) if rounds else values


@llvm_builtin
def _shifts(first: Value, second: Value) -> tuple[Value, ...]:
    """Every run of neighbouring lanes. The compiler drops those that are not used."""
    return tuple(first.shuffle(range(start, start + LANES), second) for start in range(LANES + 1))


@inline
def _weigh(target: Any, count: int, source: Any, offsets: Any, weights: Any, taps: int, rounds: bool) -> None:
    """Weighted sums of shifted copies of the source. It may write up to a vector past `count`."""
    done = 0
    while count - done > 3 * LANES:
        at, weight = done + offsets[0], weights[0]
        a, b = vload(LANES, source, at) * weight, vload(LANES, source, at + LANES) * weight
        c, d = vload(LANES, source, at + 2 * LANES) * weight, vload(LANES, source, at + 3 * LANES) * weight
        for k in range(1, taps):
            at, weight = done + offsets[k], weights[k]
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
def _held(values: Memory) -> tuple[Value, ...]:
    """A window's worth, in registers: for all the compiler knows, any store could change them in memory."""
    return tuple(load(1, values, k)[0] for k in range(LANES + 1))


@inline
def _column_sums(radius: int, rows: Any, down: Any, weights: Any, i: int) -> Any:
    total = vload(LANES, rows, down[radius] + i) * weights[0]
    for k in range(1, radius + 1):
        pair = vload(LANES, rows, down[radius - k] + i) + vload(LANES, rows, down[radius + k] + i)
        total = mad(pair, weights[k], total)
    return total


@inline
def _slide(radius: int, target: Any, count: int, rows: Any, offsets: Any, half: Any, rounds: bool) -> None:
    """Both passes in registers. The radius must be a constant, and at most half a vector."""
    weights, down = _held(half), _held(offsets)
    following = _column_sums(radius, rows, down, weights, 0)
    for i in range(0, count, LANES):
        current, following = following, _column_sums(radius, rows, down, weights, i + LANES)
        shifted = _shifts(current, following)
        total = shifted[radius] * weights[0]
        for k in range(1, radius + 1):
            total = mad(shifted[radius - k] + shifted[radius + k], weights[k], total)
        vstore(_rounded(total, rounds), target, i)


@CpuKernel
def smooth_rgb(args: Record) -> None:
    """The shortcut of `separable` at a radius of 1. It sums the channels where they lie."""
    tensor, batch, params = args.input, args.output, params_of(args)
    length, last, centre, side = 3 * batch.width, batch.height - 1, params[1], params[2]
    source, stride = pointer(tensor.address, np.uint8), tensor.stride_y
    sums = pointer(args.scratch + 4 * LANES, np.float32)
    for y in range(batch.height):
        above, below = min(abs(y - 1), last) * stride, max(last - abs(last - y - 1), 0) * stride
        target = batch.address + y * length
        for block in range(block_count(length, LANES)):
            i = block_start(block, length, LANES)
            prefetch(tensor.address + below + i + AHEAD)
            pair = _integers(source, above + i) + _integers(source, below + i)
            own = convert(_integers(source, y * stride + i), np.float32)
            vstore(mad(convert(pair, np.float32), side, own * centre), sums, i)
        for i in range(3):
            sums[i - 3], sums[length + i] = sums[i + 3], sums[length - 6 + i]
        for block in range(block_count(length, LANES)):
            i = block_start(block, length, LANES)
            prefetch(target + i + AHEAD)
            sides = vload(LANES, sums, i - 3) + vload(LANES, sums, i + 3)
            total = mad(sides, side, vload(LANES, sums, i) * centre)
            vstore(convert(total + 0.5, np.uint8), pointer(target, np.uint8), i)


@inline
def _integers(source: Any, index: int) -> Any:
    return convert(vload(LANES, source, index), np.int32)


@CpuKernel
def separable(args: Record) -> None:
    """One symmetric filter along both axes. After the radius come its weights, from the centre out."""
    tile, params, rounds = args.output, params_of(args), step_of(args).rounds
    radius, width = int(params[0]), tile.held.width
    taps = 2 * radius + 1
    down, ring, pitch, length = lay_ring(args, radius, 3 * taps + 4)
    across = pointer(args.scratch + 8 * taps, np.int64)
    weights = pointer(args.scratch + 16 * taps, np.float32)
    for k in range(taps):
        across[k], weights[k] = k, params[1 + abs(k - radius)]
    half, sums = part(weights, radius), part(ring, taps * length)
    first, end = new_rows(args, radius)
    for y in range(first, end):
        slot = slot_of(y, radius)
        read_row(args, y, radius, True, part(ring, slot * length), pitch)
        if y - radius < tile.held.y:
            continue
        for k in range(taps):
            down[k] = slot_below(slot, k + 1, radius) * length
        for channel in range(tile.channels):
            target, rows = tile_row(tile, channel, y - radius), part(ring, channel * pitch)
            if radius == 1:  # `_slide` needs each as a constant
                _slide(1, target, width, rows, down, half, rounds)
            elif radius == 2:
                _slide(2, target, width, rows, down, half, rounds)
            elif radius == 3:
                _slide(3, target, width, rows, down, half, rounds)
            elif radius == 4:
                _slide(4, target, width, rows, down, half, rounds)
            elif radius == 5:
                _slide(5, target, width, rows, down, half, rounds)
            elif radius == 6:
                _slide(6, target, width, rows, down, half, rounds)
            elif radius == 7:
                _slide(7, target, width, rows, down, half, rounds)
            elif radius == 8:
                _slide(8, target, width, rows, down, half, rounds)
            else:
                _weigh(sums, width + 2 * radius, rows, down, weights, taps, False)
                _weigh(target, width, sums, across, weights, taps, rounds)


@CpuKernel
def correlate(args: Record) -> None:
    """Any taps. After the radius come their count, the length of a list, and lists of x, y and weight."""
    tile, params, rounds = args.output, params_of(args), step_of(args).rounds
    radius, taps, listed = int(params[0]), int(params[1]), int(params[2])
    across, down, weights = part(params, 3), part(params, 3 + listed), part(params, 3 + 2 * listed)
    offsets, ring, pitch, length = lay_ring(args, radius, taps)
    first, end = new_rows(args, radius)
    for y in range(first, end):
        slot = slot_of(y, radius)
        read_row(args, y, radius, True, part(ring, slot * length), pitch)
        if y - radius >= tile.held.y:
            for k in range(taps):
                row = slot_below(slot, int(down[k]) + radius + 1, radius)
                offsets[k] = row * length + int(across[k]) + radius
            for channel in range(tile.channels):
                target = tile_row(tile, channel, y - radius)
                _weigh(target, tile.held.width, part(ring, channel * pitch), offsets, weights, taps, rounds)


@CpuKernel
def sharpen(args: Record) -> None:
    """Pillow's blend with a smoothed copy, which leaves the image's outermost pixels alone.

    After the radius, 1, come the factor and how many channels to change.
    """
    tile, tensor, params = args.output, args.input, params_of(args)
    left, width, factor, rounds = tile.held.x, tile.held.width, params[1], step_of(args).rounds
    _, ring, pitch, length = lay_ring(args, 1, 0)
    first, end = new_rows(args, 1)
    for y in range(first, end):
        slot = slot_of(y, 1)
        read_row(args, y, 1, False, part(ring, slot * length), pitch)
        for channel in range(tile.channels if y > tile.held.y else 0):
            above = part(ring, slot_below(slot, 1, 1) * length + channel * pitch)
            middle = part(ring, slot_below(slot, 2, 1) * length + channel * pitch)
            below, target = part(ring, slot * length + channel * pitch), tile_row(tile, channel, y - 1)
            gain = factor - np.float32(1) if 1 < y < tensor.height and channel < params[2] else np.float32(0)
            for i in range(0, width, LANES):
                centre = vload(LANES, middle, i + 1)
                smooth = mad(centre, 4.0, _three(above, i) + _three(middle, i) + _three(below, i)) * (1 / 13)
                vstore(mad(centre - _rounded(smooth, rounds), gain, centre), target, i)
            if left == 0:
                target[0] = middle[1]
            if left + width == tensor.width:
                target[width - 1] = middle[width]


@inline
def _three(row: Any, i: int) -> Any:
    return vload(LANES, row, i) + vload(LANES, row, i + 1) + vload(LANES, row, i + 2)
