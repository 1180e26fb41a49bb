"""The GPU's stencils: gathers that compute each pixel from the square around it.

`gathers` says what a gather takes, and `primitives/stencils.py` what the params are.
"""

import triton
import triton.language as tl

from rocal_py.kernels.gpu.gathers import accumulate, load, zero_tile
from rocal_py.kernels.gpu.rows import (
    ADDRESS,
    COLUMNS,
    HEIGHT,
    INPUT,
    LEFT,
    MEASURED,
    OTHER,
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
    load_pixels,
    offset_of,
    pointer_at,
)


@triton.jit
def mirrored(index: Block, size: Block, reach: Block) -> Block:
    """Returns an index, which is at most `reach` outside an axis, mirrored about the edge pixels."""
    index = tl.abs(index)
    if reach >= size:
        index %= tl.maximum(2 * size - 2, 1)
    return tl.minimum(index, 2 * size - 2 - index)


@triton.jit
def smooth_rows(
    step: Block, program: Block, programs: Block, size: Constant, element: Constant, channels: Constant
) -> None:
    """Filters the input's rows into planes in the scratch memory. It is the setup of `separable`."""
    image = pointer_at(step + INPUT, tl.int32)
    params = pointer_at(step + PARAMS, tl.float32)
    radius = tl.load(params).to(tl.int32)
    columns = tl.load(step + COLUMNS)
    width = tl.load(step + WIDTH)
    count = columns * tl.load(image + ROWS)
    stride_x = tl.load(image + STRIDE_X)
    stride_c = tl.load(image + STRIDE_C)
    pixels = pointer_at(image + ADDRESS, element)
    left = tl.load(image + LEFT)
    start = program * size
    while start < count:
        unclamped = start + tl.arange(0, size)
        flat = tl.minimum(unclamped, count - 1)
        row = flat // columns
        x = flat - row * columns + tl.load(step + LEFT)
        row_offset = row * tl.load(image + STRIDE_Y)
        totals = zero_tile(x)
        k = -radius
        while k <= radius:
            offset = row_offset + (mirrored(x + k, width, radius) - left) * stride_x
            totals = accumulate(
                totals, load_pixels(pixels + offset, stride_c, channels), tl.load(params + 1 + tl.abs(k))
            )
            k += 1
        for channel in tl.static_range(channels):
            tl.store(
                pointer_at(step + SCRATCH, tl.float32) + channel * count + flat,
                totals[channel],
                unclamped == flat,
            )
        start += programs * size


@triton.jit
def separable(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Finishes a separable filter, by filtering the columns of the planes that `smooth_rows` has written."""
    image = pointer_at(step + INPUT, tl.int32)
    params = pointer_at(step + PARAMS, tl.float32)
    radius = tl.load(params).to(tl.int32)
    columns = tl.load(step + COLUMNS)
    height = tl.load(step + HEIGHT)
    planes = pointer_at(step + SCRATCH, tl.float32)
    plane_stride = columns * tl.load(image + ROWS)
    corner = x - tl.load(step + LEFT) - tl.load(image + TOP) * columns
    totals = zero_tile(x)
    k = -radius
    while k <= radius:
        tap = load_pixels(
            planes + (corner + mirrored(y + k, height, radius) * columns), plane_stride, channels
        )
        totals = accumulate(totals, tap, tl.load(params + 1 + tl.abs(k)))
        k += 1
    return totals


@triton.jit
def correlate(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Returns a weighted sum of the input at any listed offsets. The input is mirrored past its edges."""
    params = pointer_at(step + PARAMS, tl.float32)
    width, height = tl.load(step + WIDTH), tl.load(step + HEIGHT)
    radius = tl.load(params).to(tl.int32)
    count = tl.load(params + 1)
    list_length = tl.load(params + 2).to(tl.int32)
    totals = zero_tile(x)
    k = 0 * radius
    while k < count:
        column = mirrored(x + tl.load(params + 3 + k).to(tl.int32), width, radius)
        row = mirrored(y + tl.load(params + 3 + list_length + k).to(tl.int32), height, radius)
        totals = accumulate(
            totals, load(step, column, row, element, channels), tl.load(params + 3 + 2 * list_length + k)
        )
        k += 1
    return totals


@triton.jit
def sharpen(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Applies Pillow's sharpness, which leaves alpha and the outermost pixels as they are."""
    image = pointer_at(step + INPUT, tl.int32)
    params = pointer_at(step + PARAMS, tl.float32)
    pixels = pointer_at(image + ADDRESS, element)
    stride_c = tl.load(image + STRIDE_C)
    center = load_pixels(pixels + offset_of(image, x, y), stride_c, channels)
    sums = accumulate(zero_tile(x), center, 4.0)
    k = 0 * stride_c
    while k < 9:
        sums = accumulate(
            sums,
            load_pixels(pixels + offset_of(image, x + k % 3 - 1, y + k // 3 - 1), stride_c, channels),
            1.0,
        )
        k += 1
    inner = (x > 0) & (y > 0) & (x < tl.load(step + WIDTH) - 1) & (y < tl.load(step + HEIGHT) - 1)
    gain = tl.where(inner, tl.load(params + 1) - 1, 0.0)
    color_channels = tl.load(params + 2)
    rounds = tl.load(step + ROUNDS) != 0
    return (
        _sharpened(center[0], sums[0], gain, rounds),
        _sharpened(center[1], sums[1], gain * (color_channels > 1), rounds),
        _sharpened(center[2], sums[2], gain * (color_channels > 2), rounds),
        _sharpened(center[3], sums[3], gain * (color_channels > 3), rounds),
    )


@triton.jit
def _sharpened(center: Block, total: Block, gain: Block, rounds: Block) -> Block:
    """Returns a value moved away from its smoothed value, which is `total / 13`, by `gain` times the gap."""
    smooth = total * (1 / 13)
    return tl.fma(center - tl.where(rounds, tl.floor(smooth + 0.5), smooth), gain, center)


@triton.jit
def medians(
    step: Block, x: Block, y: Block, element: Constant, channels: Constant, radius: Constant
) -> Pixels:
    """Returns each channel's median over the square around each pixel. Edge pixels are repeated."""
    image = pointer_at(step + INPUT, tl.int32)
    pixels = pointer_at(image + ADDRESS, element)
    plane_stride = tl.load(image + STRIDE_C)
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
    """Returns the medians of one channel, by bisecting the range of values that each can lie in.

    The half that is kept shrinks to the values that it contains, so the search ends exactly on one of them.
    """
    side: tl.constexpr = 2 * radius + 1
    low, high = tl.full(x.shape, -3e38, tl.float32), tl.full(x.shape, 3e38, tl.float32)
    while tl.max((low < high).to(tl.int32)) > 0:
        middle = 0.5 * low + 0.5 * high
        middle = tl.where(middle < high, middle, low)
        under, over = low, high
        count = 0 * x
        k = 0 * tl.program_id(0)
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


@triton.jit
def dense(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Returns pixels of the product of the flattened input, less the params, and the matrix `other`."""
    image = pointer_at(step + INPUT, tl.int32)
    width = tl.load(step + WIDTH)
    pixels = width * tl.load(step + HEIGHT)
    row_length = tl.load(pointer_at(step + OTHER, tl.int32) + WIDTH)
    totals = zero_tile(x)
    k = 0 * width
    while k < channels * pixels:
        at = k // pixels * tl.load(image + STRIDE_C) + offset_of(image, k % width, k % pixels // width)
        value = tl.load(pointer_at(image + ADDRESS, element) + at).to(tl.float32)
        value -= tl.load(pointer_at(step + PARAMS, tl.float32) + k)
        weights = pointer_at(step + MEASURED, tl.float32) + (k * row_length + y * width + x)
        totals = accumulate(totals, load_pixels(weights, pixels, channels), value)
        k += 1
    return totals
