"""Heads that make each pixel from the square around it."""

import triton
import triton.language as tl

from rocal_py.kernels.gpu.gathers import add, load, nothing
from rocal_py.kernels.gpu.rows import (
    ADDRESS,
    COLUMNS,
    HEIGHT,
    INPUT,
    LEFT,
    PARAMS,
    ROUNDS,
    ROWS,
    SCRATCH,
    STRIDE_C,
    STRIDE_X,
    STRIDE_Y,
    TOP,
    WIDTH,
    Block,
    Constant,
    Pixels,
    fetch,
    follow,
    offset_of,
)


@triton.jit
def mirrored(index: Block, size: Block, reach: Block) -> Block:
    """Mirrors about the edge pixel an index that is at most `reach` outside."""
    index = tl.abs(index)
    if reach >= size:
        index %= tl.maximum(2 * size - 2, 1)
    return tl.minimum(index, 2 * size - 2 - index)


@triton.jit
def smooth_rows(
    step: Block, program: Block, programs: Block, size: Constant, element: Constant, channels: Constant
) -> None:
    """The setup of `separable`: it filters the input's rows into planes in the scratch memory."""
    image, params = follow(step + INPUT, tl.int32), follow(step + PARAMS, tl.float32)
    radius, columns, width = tl.load(params).to(tl.int32), tl.load(step + COLUMNS), tl.load(step + WIDTH)
    count, stride_x, stride_c = (
        columns * tl.load(image + ROWS),
        tl.load(image + STRIDE_X),
        tl.load(image + STRIDE_C),
    )
    pixels, left = follow(image + ADDRESS, element), tl.load(image + LEFT)
    start = program * size
    while start < count:
        places = start + tl.arange(0, size)
        flat = tl.minimum(places, count - 1)
        row = flat // columns
        x, line = flat - row * columns + tl.load(step + LEFT), row * tl.load(image + STRIDE_Y)
        totals, k = nothing(x), -radius
        while k <= radius:
            at = line + (mirrored(x + k, width, radius) - left) * stride_x
            totals = add(totals, fetch(pixels + at, stride_c, channels), tl.load(params + 1 + tl.abs(k)))
            k += 1
        for channel in tl.static_range(channels):
            tl.store(
                follow(step + SCRATCH, tl.float32) + channel * count + flat, totals[channel], places == flat
            )
        start += programs * size


@triton.jit
def separable(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    image, params = follow(step + INPUT, tl.int32), follow(step + PARAMS, tl.float32)
    radius, columns, height = tl.load(params).to(tl.int32), tl.load(step + COLUMNS), tl.load(step + HEIGHT)
    planes, plane_stride = follow(step + SCRATCH, tl.float32), columns * tl.load(image + ROWS)
    corner = x - tl.load(step + LEFT) - tl.load(image + TOP) * columns
    totals, k = nothing(x), -radius
    while k <= radius:
        found = fetch(planes + (corner + mirrored(y + k, height, radius) * columns), plane_stride, channels)
        totals = add(totals, found, tl.load(params + 1 + tl.abs(k)))
        k += 1
    return totals


@triton.jit
def correlate(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    params, width, height = follow(step + PARAMS, tl.float32), tl.load(step + WIDTH), tl.load(step + HEIGHT)
    radius, count, listed = (
        tl.load(params).to(tl.int32),
        tl.load(params + 1),
        tl.load(params + 2).to(tl.int32),
    )
    totals, k = nothing(x), 0 * radius
    while k < count:
        column = mirrored(x + tl.load(params + 3 + k).to(tl.int32), width, radius)
        row = mirrored(y + tl.load(params + 3 + listed + k).to(tl.int32), height, radius)
        totals = add(totals, load(step, column, row, element, channels), tl.load(params + 3 + 2 * listed + k))
        k += 1
    return totals


@triton.jit
def sharpen(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    image, params = follow(step + INPUT, tl.int32), follow(step + PARAMS, tl.float32)
    pixels, stride_c = follow(image + ADDRESS, element), tl.load(image + STRIDE_C)
    centre = fetch(pixels + offset_of(image, x, y), stride_c, channels)
    sums, k = add(nothing(x), centre, 4.0), 0 * stride_c
    while k < 9:
        sums = add(
            sums, fetch(pixels + offset_of(image, x + k % 3 - 1, y + k // 3 - 1), stride_c, channels), 1.0
        )
        k += 1
    inner = (x > 0) & (y > 0) & (x < tl.load(step + WIDTH) - 1) & (y < tl.load(step + HEIGHT) - 1)
    gain, changed, rounds = (
        tl.where(inner, tl.load(params + 1) - 1, 0.0),
        tl.load(params + 2),
        tl.load(step + ROUNDS) != 0,
    )
    return (
        _sharpened(centre[0], sums[0], gain, rounds),
        _sharpened(centre[1], sums[1], gain * (changed > 1), rounds),
        _sharpened(centre[2], sums[2], gain * (changed > 2), rounds),
        _sharpened(centre[3], sums[3], gain * (changed > 3), rounds),
    )


@triton.jit
def _sharpened(centre: Block, total: Block, gain: Block, rounds: Block) -> Block:
    smooth = total * (1 / 13)
    return tl.fma(centre - tl.where(rounds, tl.floor(smooth + 0.5), smooth), gain, centre)


@triton.jit
def medians(
    step: Block, x: Block, y: Block, element: Constant, channels: Constant, radius: Constant
) -> Pixels:
    image = follow(step + INPUT, tl.int32)
    pixels, plane_stride = follow(image + ADDRESS, element), tl.load(image + STRIDE_C)
    r = _median(image, pixels, x, y, radius)
    g, b, a = r, r, r
    if channels > 1:
        g = _median(image, pixels + plane_stride, x, y, radius)
    if channels > 2:
        b = _median(image, pixels + 2 * plane_stride, x, y, radius)
    if channels > 3:
        a = _median(image, pixels + 3 * plane_stride, x, y, radius)
    return r, g, b, a


@triton.jit
def _median(image: Block, plane: Block, x: Block, y: Block, radius: Constant) -> Block:
    """Halves the range that it lies in. Each half shrinks to the values in it, so that it ends on one."""
    side: tl.constexpr = 2 * radius + 1
    low, high = tl.full(x.shape, -3e38, tl.float32), tl.full(x.shape, 3e38, tl.float32)
    while tl.max((low < high).to(tl.int32)) > 0:
        middle = 0.5 * low + 0.5 * high
        middle = tl.where(middle < high, middle, low)
        under, over, count, k = low, high, 0 * x, 0 * tl.program_id(0)
        while k < side * side:
            value = tl.load(plane + offset_of(image, x + k % side - radius, y + k // side - radius)).to(
                tl.float32
            )
            count += value <= middle
            under = tl.where((value <= middle) & (value > under), value, under)
            over = tl.where((value > middle) & (value < over), value, over)
            k += 1
        lower = 2 * count > side * side
        low, high = tl.where(lower, low, over), tl.where(lower, under, high)
    return low
