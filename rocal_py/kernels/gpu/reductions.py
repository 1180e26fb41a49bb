"""Reductions. One program reads a whole image, in a fixed order, and writes the step's numbers itself."""

import triton
import triton.language as tl

from rocal_py.kernels.gpu.gathers import load
from rocal_py.kernels.gpu.rows import (
    ADDRESS,
    HEIGHT,
    INPUT,
    PARAMS,
    STRIDE_C,
    WIDTH,
    Block,
    Constant,
    follow,
    offset_of,
)
from rocal_py.kernels.gpu.stencils import mirrored


@triton.jit
def _sides(step: Block) -> tuple[Block, Block]:
    image = follow(step + INPUT, tl.int32)
    return tl.load(image + WIDTH), tl.load(image + HEIGHT)


@triton.jit
def _numbers(step: Block, channel: Block, x: Block, y: Block, element: Constant) -> Block:
    image = follow(step + INPUT, tl.int32)
    return tl.load(
        follow(image + ADDRESS, element) + channel * tl.load(image + STRIDE_C) + offset_of(image, x, y)
    )


@triton.jit
def _set_params(step: Block, channel: Block, gain: Block, offset: Block) -> None:
    params = follow(step + ADDRESS, tl.float32) + 2 * channel
    tl.store(params, gain)
    tl.store(params + 1, offset)


@triton.jit
def contrast_params(
    step: Block, size: Constant, element: Constant, channels: Constant, luma: Constant
) -> None:
    width, height = _sides(step)
    flat = tl.arange(0, size)
    totals, done = tl.full((size,), 0, tl.float64), 0 * width
    while done < width * height:
        r, g, b, _ = load(step, (done + flat) % width, (done + flat) // width, element, channels)
        totals += tl.where(done + flat < width * height, luma(r, g, b) if channels >= 3 else r, 0.0)
        done += size
    gain, mean = tl.load(follow(step + PARAMS, tl.float32)), tl.sum(totals) / (width * height)
    for channel in tl.static_range(channels):
        _set_params(step, channel, gain if channel < 3 else 1.0, mean * (1 - gain) if channel < 3 else 0.0)


@triton.jit
def stretch_params(step: Block, size: Constant, element: Constant, channels: Constant) -> None:
    width, height = _sides(step)
    for channel in tl.static_range(channels):
        flat = tl.arange(0, size)
        lows, highs = tl.full((size,), float("inf"), tl.float32), tl.full((size,), float("-inf"), tl.float32)
        done = 0 * width
        while done < width * height:  # past the end, the last row is read again
            values = _numbers(step, channel, (done + flat) % width, (done + flat) // width, element).to(
                tl.float32
            )
            lows, highs = tl.minimum(lows, values), tl.maximum(highs, values)
            done += size
        low, high = tl.min(lows), tl.max(highs)
        spread = (high > low) & (channel < 3)
        gain = tl.div_rn(tl.load(follow(step + PARAMS, tl.float32)), tl.where(spread, high - low, 1.0))
        _set_params(step, channel, tl.where(spread, gain, 1.0), tl.where(spread, -low * gain, 0.0))


@triton.jit
def standard_params(step: Block, size: Constant, element: Constant, channels: Constant) -> None:
    width, height = _sides(step)
    params, flat, first = follow(step + PARAMS, tl.float32), tl.arange(0, size), 0 * width
    pooled, pixels = tl.where(tl.load(params) != 0, channels, 1), width * height
    while first < channels:
        origin = _numbers(step, first, 0 * width, 0 * width, element).to(tl.float32).to(tl.float64)
        totals, squares, done = tl.full((size,), 0, tl.float64), tl.full((size,), 0, tl.float64), 0 * width
        while done < pooled * pixels:
            at = tl.minimum(done + flat, pooled * pixels - 1)
            values = _numbers(step, first + at // pixels, at % width, at % pixels // width, element)
            # Sums of differences do not cancel.
            differences = tl.where(at == done + flat, values.to(tl.float32).to(tl.float64) - origin, 0.0)
            totals, squares = totals + differences, squares + differences * differences
            done += size
        mean = tl.sum(totals) / (pooled * pixels)
        variance = tl.sum(squares) / (pooled * pixels) - mean * mean
        gain = tl.where(
            variance > 0, tl.load(params + 1) / tl.sqrt(tl.where(variance > 0, variance, 1.0)), 0.0
        )
        end = first + pooled
        while first < end:
            _set_params(step, first, gain, tl.load(params + 2) - (origin + mean) * gain)
            first += 1


@triton.jit
def _histogram(
    step: Block, channel: Block, left: Block, top: Block, columns: Block, rows: Block, size: Constant
) -> Block:
    """Of a window of uint8 pixels, which are mirrored past the image's edges."""
    width, height = _sides(step)
    counts, done = tl.full((256,), 0, tl.int32), 0 * columns
    while done < columns * rows:
        flat = done + tl.arange(0, size)
        x = mirrored(left + flat % columns, width, left + columns - width)
        y = mirrored(top + flat // columns, height, top + rows - height)
        values = _numbers(step, channel, x, y, tl.uint8).to(tl.int32)
        counts += tl.histogram(tl.where(flat < columns * rows, values, 0), 256).to(tl.int32)
        done += size
    return counts - tl.where(tl.arange(0, 256) == 0, done - columns * rows, 0)


@triton.jit
def equalizing_tables(step: Block, size: Constant, element: Constant, channels: Constant) -> None:
    width, height = _sides(step)
    levels, channel = tl.arange(0, 256), 0 * width
    while 256 * channel < tl.load(step + WIDTH):
        counts = _histogram(step, channel, 0 * width, 0 * width, width, height, size)
        brightest = tl.max(tl.where(counts > 0, levels, 0))
        band = tl.sum(tl.where(levels < brightest, counts, 0)) // 255
        table = tl.minimum((band // 2 + tl.cumsum(counts) - counts) // tl.maximum(band, 1), 255)
        tl.store(follow(step + ADDRESS, tl.uint8) + 256 * channel + levels, tl.where(band > 0, table, levels))
        channel += 1


@triton.jit
def clahe_tables(step: Block, size: Constant, element: Constant, channels: Constant, rint: Constant) -> None:
    params, levels = follow(step + PARAMS, tl.float32), tl.arange(0, 256)
    columns, highest = tl.load(params + 1).to(tl.int32), tl.load(params + 4).to(tl.int32)
    height, width = tl.load(params + 2).to(tl.int32), tl.load(params + 3).to(tl.int32)
    scale, cell = tl.div_rn(255.0, (height * width).to(tl.float32)), 0 * columns
    while 256 * cell < tl.load(step + WIDTH):
        counts = _histogram(step, 0, cell % columns * width, cell // columns * height, width, height, size)
        excess = tl.sum(tl.maximum(counts - highest, 0))
        plane_stride = 256 // tl.maximum(excess % 256, 1)
        extra = (levels % plane_stride == 0) & (levels // plane_stride < excess % 256)
        below = tl.cumsum(tl.minimum(counts, highest) + excess // 256 + extra.to(tl.int32))
        tl.store(follow(step + ADDRESS, tl.uint8) + 256 * cell + levels, rint(below.to(tl.float32) * scale))
        cell += 1
