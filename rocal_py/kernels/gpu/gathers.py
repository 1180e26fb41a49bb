"""The GPU's gathers for geometry: load, pad, transpose, resample and warp.

A gather starts a pass, by computing a tile from an image in memory. Each takes its step's row, the x and y of
the pixels wanted, and its input's element type and number of channels, and returns the tile.
"""

import triton
import triton.language as tl

from rocal_py.formulas.maps import FOLD_PARAMS
from rocal_py.kernels.gpu.pointwise import select_pixels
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
    in_window,
    load_pixels,
    offset_of,
    pad_of,
    pointer_at,
    read,
)

_FAR = tl.constexpr(2.0**30)  # outside every image, and still an int32
_FOLD_PARAMS = tl.constexpr(FOLD_PARAMS)


@triton.jit
def load(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Returns the input's pixels unchanged. It starts every pass that has no gather of its own."""
    image = pointer_at(step + INPUT, tl.int32)
    return load_pixels(
        pointer_at(image + ADDRESS, element) + offset_of(image, x, y), tl.load(image + STRIDE_C), channels
    )


@triton.jit
def pad(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Returns the input's pixels at a whole-number offset, and the pad value outside the input."""
    x += read(step + X0, tl.float64).to(tl.int32)
    y += read(step + Y0, tl.float64).to(tl.int32)
    return select_pixels(
        in_window(pointer_at(step + INPUT, tl.int32), x, y), load(step, x, y, element, channels), pad_of(step)
    )


@triton.jit
def extend(step: Block, x: Block, y: Block, element: Constant, channels: Constant, fold: Constant) -> Pixels:
    """Returns the input's pixels at a whole-number offset, folded back into the input by `fold`."""
    u = x.to(tl.float32) + (read(step + X0, tl.float64).to(tl.float32) + 0.5)
    v = y.to(tl.float32) + (read(step + Y0, tl.float64).to(tl.float32) + 0.5)
    u, v = fold(u, v, pointer_at(step + PARAMS, tl.float32))
    return load(step, u.to(tl.int32), v.to(tl.int32), element, channels)


@triton.jit
def shuffle_cells(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Returns the input's pixels at the offset of the cell that each lies in."""
    params = pointer_at(step + PARAMS, tl.float32)
    u, v = x, y
    remaining = tl.load(params).to(tl.int32)
    while remaining > 0:
        remaining -= 1
        cell = params + 1 + 6 * remaining
        inside = _in_edges(cell, x, y)
        u = tl.where(inside, x + tl.load(cell + 4).to(tl.int32), u)
        v = tl.where(inside, y + tl.load(cell + 5).to(tl.int32), v)
    return load(step, u, v, element, channels)


@triton.jit
def fill_holes(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    """Fills several rectangles with the step's pad value. It is pointwise, and no gather."""
    params = pointer_at(step + PARAMS, tl.float32)
    covered = x < 0
    remaining = tl.load(params).to(tl.int32)
    while remaining > 0:
        remaining -= 1
        covered |= _in_edges(params + 1 + 4 * remaining, x, y)
    return select_pixels(covered, pad_of(step), tile)


@triton.jit
def _in_edges(edges: Block, x: Block, y: Block) -> Block:
    """Whether each pixel is in the rectangle whose left, top, right and bottom are stored at `edges`."""
    across = (x >= tl.load(edges).to(tl.int32)) & (x < tl.load(edges + 2).to(tl.int32))
    return across & (y >= tl.load(edges + 1).to(tl.int32)) & (y < tl.load(edges + 3).to(tl.int32))


@triton.jit
def transpose(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Returns the input's pixels with x and y swapped."""
    return load(step, y, x, element, channels)


@triton.jit
def accumulate(totals: Pixels, pixels: Pixels, weight: Block) -> Pixels:
    """Returns `totals + weight * pixels`, for each channel."""
    return (
        tl.fma(pixels[0], weight, totals[0]),
        tl.fma(pixels[1], weight, totals[1]),
        tl.fma(pixels[2], weight, totals[2]),
        tl.fma(pixels[3], weight, totals[3]),
    )


@triton.jit
def zero_tile(x: Block) -> Pixels:
    """Returns a tile of zeros with the shape of `x`."""
    zero = tl.full(x.shape, 0, tl.float32)
    return zero, zero, zero, zero


@triton.jit
def resample(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Resizes the input, with the filter taps that `taps` has written to the step's scratch memory.

    In order, that memory holds:

    - the number of taps across and the number down;
    - the first input pixel of each output column, and then of each output row;
    - a row of weights for each tap across, and then for each tap down.
    """
    image = pointer_at(step + INPUT, tl.int32)
    taps = pointer_at(step + SCRATCH, tl.int32)
    columns, rows = tl.load(step + COLUMNS), tl.load(step + ROWS)
    across, down = tl.load(taps), tl.load(taps + 1)
    column, row = x - tl.load(step + LEFT), y - tl.load(step + TOP)
    left, top = tl.load(taps + 2 + column), tl.load(taps + 2 + columns + row)
    weights = (taps + 2 + columns + rows).to(tl.pointer_type(tl.float32))
    pixels = pointer_at(image + ADDRESS, element)
    stride_c = tl.load(image + STRIDE_C)
    stride_x, stride_y = tl.load(image + STRIDE_X), tl.load(image + STRIDE_Y)
    totals = zero_tile(x)
    i = 0 * across
    while i < across:
        sums = zero_tile(x)
        j = 0 * down
        offset = (left + i) * stride_x + top * stride_y
        while j < down:
            weight = tl.load(weights + (across * columns + j * rows + row))
            sums = accumulate(sums, load_pixels(pixels + (offset + j * stride_y), stride_c, channels), weight)
            j += 1
        totals = accumulate(totals, sums, tl.load(weights + (i * columns + column)))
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
    by_area: Constant,
) -> None:
    """Computes Pillow's filter taps, as `cpu/taps.py` does. It is the setup of `resample`.

    Args:
        step: The resampling step's row.
        size: How many output columns or rows to handle at a time.
        element: Unused, but every setup takes it.
        channels: Unused too.
        weight: The filter, as a function of distance, or None for Pillow's nearest neighbour.
        support: How far the filter reaches, in input pixels, at a scale of 1.
        antialias: Whether the filter widens when the image shrinks.
        by_area: Whether to cut the filter, a triangle, to the overlap of an input and an output pixel.
    """
    image = pointer_at(step + INPUT, tl.int32)
    table = pointer_at(step + SCRATCH, tl.int32)
    starts = table + 2
    weights = (starts + tl.load(step + COLUMNS) + tl.load(step + ROWS)).to(tl.pointer_type(tl.float32))
    for axis in tl.static_range(2):
        origin = tl.load(step + LEFT + axis)
        output_length = tl.load(step + COLUMNS + axis)
        first = tl.load(image + LEFT + axis)
        input_length = tl.load(image + COLUMNS + axis)
        scale = read(step + XX + axis * (YY - XX), tl.float64)
        offset = read(step + X0 + axis * (Y0 - X0), tl.float64)
        stretch = tl.maximum(scale, 1.0) if antialias else 0 * scale + 1
        highest = 0 * scale + _FAR
        if by_area:
            stretch = (scale + 1) / 2
            highest = tl.minimum(scale, 1.0) / stretch
        radius = support * stretch
        count = tl.minimum(tl.ceil(2 * radius).to(tl.int32), input_length)
        done = 0 * output_length
        while done < output_length:
            i = done + tl.arange(0, size)
            if weight is None:
                low = _repeated_sum(
                    offset + scale / 2, scale, origin + i, origin + tl.minimum(done + size, output_length)
                )
                start = tl.minimum(tl.maximum(low.to(tl.int32), first), first + input_length - 1)
                tl.store(weights + i, 1.0, i < output_length)
            else:
                center = ((origin + i).to(tl.float64) + 0.5) * scale + offset
                low = tl.maximum((center - radius + 0.5).to(tl.int32), 0)
                high = tl.minimum((center + radius + 0.5).to(tl.int32), tl.load(image + WIDTH + axis))
                # Equal counts keep the threads from diverging. The spare taps have a weight of 0.
                start = tl.maximum(tl.minimum(low, first + input_length - count), first)
                total = tl.full((size,), 0, tl.float64)
                k = 0 * count
                while k < count:
                    total += tl.minimum(_tap_weight(start + k, center, stretch, low, high, weight), highest)
                    k += 1
                while k > 0:
                    k -= 1
                    share = _tap_weight(start + k, center, stretch, low, high, weight)
                    share32 = tl.minimum(share, highest).to(tl.float32)
                    tl.store(
                        weights + k * output_length + i,
                        (share32 * (1 / total)).to(tl.float32),
                        i < output_length,
                    )
            tl.store(starts + i, start - first, i < output_length)
            done += size
        tl.store(table + axis, count)
        starts = starts + output_length
        weights = weights + count * output_length


@triton.jit
def _tap_weight(at: Block, center: Block, stretch: Block, low: Block, high: Block, weight: Constant) -> Block:
    """Returns the weight of the input pixel `at` before it is normalised, or 0 outside `low` to `high`."""
    return tl.where(
        (low <= at) & (at < high), weight(tl.abs(at.to(tl.float64) + 0.5 - center) / stretch), 0.0
    )


@triton.jit
def _repeated_sum(first: Block, increment: Block, counts: Block, limit: Block) -> Block:
    """Returns `first + counts * increment`, with the rounding errors of adding one increment at a time.

    All of the `counts` that matter must be below `limit`.
    """
    results = tl.broadcast_to(first, counts.shape)
    done = 0 * limit
    while done < limit:
        results = tl.where(counts == done, first, results)
        first += increment
        done += 1
    return results


@triton.jit
def warp(
    step: Block,
    x: Block,
    y: Block,
    element: Constant,
    channels: Constant,
    locate: Constant,
    weight: Constant,
    count: Constant,
    fold: Constant,
) -> Pixels:
    """Warps the input: it interpolates each pixel at the point that a coordinate map gives.

    `locate` is that map, `weight` is the filter, and `count` is the number of taps along each axis. Taps
    outside the input read the pad value. If `fold` is given, it first moves the points into the input.
    """
    image = pointer_at(step + INPUT, tl.int32)
    fill = pad_of(step)
    params = pointer_at(step + PARAMS, tl.float32)
    if fold is None:
        u, v = locate(x.to(tl.float32) + 0.5, y.to(tl.float32) + 0.5, params)
    else:
        u, v = locate(x.to(tl.float32) + 0.5, y.to(tl.float32) + 0.5, params + _FOLD_PARAMS)
        u, v = fold(u, v, params)
    u = tl.minimum(tl.where(u > -_FAR, u, -_FAR), _FAR)  # NaN too is outside
    v = tl.minimum(tl.where(v > -_FAR, v, -_FAR), _FAR)
    left, top = tl.floor(u - (count - 1) / 2), tl.floor(v - (count - 1) / 2)
    u, v = u - (left + 0.5), v - (top + 0.5)
    x, y = left.to(tl.int32), top.to(tl.int32)
    pixels = pointer_at(image + ADDRESS, element)
    stride_c = tl.load(image + STRIDE_C)
    totals = zero_tile(x)
    j = tl.program_id(0) * 0
    while j < count:
        for i in tl.static_range(count):
            tap = load_pixels(pixels + offset_of(image, x + i, y + j), stride_c, channels)
            tap = select_pixels(in_window(image, x + i, y + j), tap, fill)
            if count == 1:
                totals = tap
            else:
                share = weight(tl.abs(v - j)) * weight(tl.abs(u - i))
                if element.is_floating():  # so that a NaN does not spread through a weight of 0
                    tap = select_pixels(share == 0, zero_tile(x), tap)
                totals = accumulate(totals, tap, share)
        j += 1
    return totals
