"""Heads that move pixels. Each takes its step, the columns and rows wanted, and its input's type."""

import triton
import triton.language as tl

from rocal_py.kernels.gpu.pointwise import choose
from rocal_py.kernels.gpu.rows import (
    ADDRESS,
    COLUMNS,
    INPUT,
    LEFT,
    PARAMS,
    ROWS,
    SCRATCH,
    STRIDE_C,
    STRIDE_X,
    STRIDE_Y,
    TOP,
    WIDTH,
    X0,
    XX,
    Y0,
    YY,
    Block,
    Constant,
    Pixels,
    fetch,
    follow,
    holds,
    offset_of,
    pad_of,
    read,
)

_FAR = tl.constexpr(2.0**30)  # outside every image, and still an int32


@triton.jit
def load(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    image = follow(step + INPUT, tl.int32)
    return fetch(
        follow(image + ADDRESS, element) + offset_of(image, x, y), tl.load(image + STRIDE_C), channels
    )


@triton.jit
def shift(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    x += read(step + X0, tl.float64).to(tl.int32)
    y += read(step + Y0, tl.float64).to(tl.int32)
    return choose(
        holds(follow(step + INPUT, tl.int32), x, y), load(step, x, y, element, channels), pad_of(step)
    )


@triton.jit
def transposed(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    return load(step, y, x, element, channels)


@triton.jit
def add(totals: Pixels, pixels: Pixels, weight: Block) -> Pixels:
    return (
        tl.fma(pixels[0], weight, totals[0]),
        tl.fma(pixels[1], weight, totals[1]),
        tl.fma(pixels[2], weight, totals[2]),
        tl.fma(pixels[3], weight, totals[3]),
    )


@triton.jit
def nothing(x: Block) -> Pixels:
    zero = tl.full(x.shape, 0, tl.float32)
    return zero, zero, zero, zero


@triton.jit
def resample(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Applies the taps that its setup has left in the scratch memory.

    That holds the count of taps across and down, then each column's and each row's first input, then a
    row of weights for each tap across, and one for each tap down.
    """
    image, taps = follow(step + INPUT, tl.int32), follow(step + SCRATCH, tl.int32)
    columns, rows = tl.load(step + COLUMNS), tl.load(step + ROWS)
    across, down = tl.load(taps), tl.load(taps + 1)
    column, row = x - tl.load(step + LEFT), y - tl.load(step + TOP)
    left, top = tl.load(taps + 2 + column), tl.load(taps + 2 + columns + row)
    weights = (taps + 2 + columns + rows).to(tl.pointer_type(tl.float32))
    pixels, stride_c = follow(image + ADDRESS, element), tl.load(image + STRIDE_C)
    stride_x, stride_y = tl.load(image + STRIDE_X), tl.load(image + STRIDE_Y)
    totals, i = nothing(x), 0 * across
    while i < across:
        sums, j = nothing(x), 0 * down
        at = (left + i) * stride_x + top * stride_y
        while j < down:
            weight = tl.load(weights + (across * columns + j * rows + row))
            sums = add(sums, fetch(pixels + (at + j * stride_y), stride_c, channels), weight)
            j += 1
        totals = add(totals, sums, tl.load(weights + (i * columns + column)))
        i += 1
    return totals


@triton.jit
def taps(
    step: Block,
    size: Constant,
    element: Constant,
    channels: Constant,
    weight: Constant,
    support: Constant,
    antialias: Constant,
) -> None:
    """Pillow's taps, as in `cpu/taps.py`. With no `weight`, its nearest neighbour."""
    image, table = follow(step + INPUT, tl.int32), follow(step + SCRATCH, tl.int32)
    starts = table + 2
    weights = (starts + tl.load(step + COLUMNS) + tl.load(step + ROWS)).to(tl.pointer_type(tl.float32))
    for axis in tl.static_range(2):
        origin, outputs = tl.load(step + LEFT + axis), tl.load(step + COLUMNS + axis)
        first, held = tl.load(image + LEFT + axis), tl.load(image + COLUMNS + axis)
        scale, offset = (
            read(step + XX + axis * (YY - XX), tl.float64),
            read(step + X0 + axis * (Y0 - X0), tl.float64),
        )
        stretch = tl.maximum(scale, 1.0) if antialias else 0 * scale + 1
        radius = support * stretch
        count = tl.minimum(tl.ceil(2 * radius).to(tl.int32), held)
        done = 0 * outputs
        while done < outputs:
            i = done + tl.arange(0, size)
            if weight is None:
                low = _added_up(
                    offset + scale / 2, scale, origin + i, origin + tl.minimum(done + size, outputs)
                )
                start = tl.minimum(tl.maximum(low.to(tl.int32), first), first + held - 1)
                tl.store(weights + i, 1.0, i < outputs)
            else:
                center = ((origin + i).to(tl.float64) + 0.5) * scale + offset
                low = tl.maximum((center - radius + 0.5).to(tl.int32), 0)
                high = tl.minimum((center + radius + 0.5).to(tl.int32), tl.load(image + WIDTH + axis))
                # Equal counts keep threads in step; the spare taps weigh nothing.
                start = tl.maximum(tl.minimum(low, first + held - count), first)
                total, k = tl.full((size,), 0, tl.float64), 0 * count
                while k < count:
                    total += _share(start + k, center, stretch, low, high, weight)
                    k += 1
                while k > 0:
                    k -= 1
                    share = _share(start + k, center, stretch, low, high, weight).to(tl.float32)
                    tl.store(weights + k * outputs + i, (share * (1 / total)).to(tl.float32), i < outputs)
            tl.store(starts + i, start - first, i < outputs)
            done += size
        tl.store(table + axis, count)
        starts, weights = starts + outputs, weights + count * outputs


@triton.jit
def _share(at: Block, center: Block, stretch: Block, low: Block, high: Block, weight: Constant) -> Block:
    return tl.where(
        (low <= at) & (at < high), weight(tl.abs(at.to(tl.float64) + 0.5 - center) / stretch), 0.0
    )


@triton.jit
def _added_up(first: Block, step: Block, counts: Block, most: Block) -> Block:
    """`first + counts * step`, with the rounding errors of adding one step at a time."""
    results, done = tl.broadcast_to(first, counts.shape), 0 * most
    while done < most:
        results = tl.where(counts == done, first, results)
        first += step
        done += 1
    return results


@triton.jit
def sample(
    step: Block,
    x: Block,
    y: Block,
    element: Constant,
    channels: Constant,
    locate: Constant,
    weight: Constant,
    count: Constant,
) -> Pixels:
    """A warp, with `count` taps a side. Those outside the input show the pad value."""
    image, pad = follow(step + INPUT, tl.int32), pad_of(step)
    u, v = locate(x.to(tl.float32) + 0.5, y.to(tl.float32) + 0.5, follow(step + PARAMS, tl.float32))
    u = tl.minimum(tl.where(u > -_FAR, u, -_FAR), _FAR)  # NaN too is outside
    v = tl.minimum(tl.where(v > -_FAR, v, -_FAR), _FAR)
    left, top = tl.floor(u - (count - 1) / 2), tl.floor(v - (count - 1) / 2)
    u, v, x, y = u - (left + 0.5), v - (top + 0.5), left.to(tl.int32), top.to(tl.int32)
    pixels, stride_c = follow(image + ADDRESS, element), tl.load(image + STRIDE_C)
    totals, j = nothing(x), tl.program_id(0) * 0
    while j < count:
        for i in tl.static_range(count):
            found = fetch(pixels + offset_of(image, x + i, y + j), stride_c, channels)
            found = choose(holds(image, x + i, y + j), found, pad)
            if count == 1:
                totals = found
            else:
                share = weight(tl.abs(v - j)) * weight(tl.abs(u - i))
                if element.is_floating():  # a NaN does not spread
                    found = choose(share == 0, nothing(x), found)
                totals = add(totals, found, share)
        j += 1
    return totals
