"""The GPU's reductions, which compute a later step's params or tables from a whole image.

One program reads the whole image, or one channel of it, `size` pixels at a time and in a fixed order, and
writes the results to the step's address. `primitives/reductions.py` says what the params are.
"""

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
    offset_of,
    pointer_at,
)
from rocal_py.kernels.gpu.stencils import mirrored


@triton.jit
def _input_size(step: Block) -> tuple[Block, Block]:
    """Returns the width and height of the step's input."""
    image = pointer_at(step + INPUT, tl.int32)
    return tl.load(image + WIDTH), tl.load(image + HEIGHT)


@triton.jit
def _load_channel(step: Block, channel: Block, x: Block, y: Block, element: Constant) -> Block:
    """Returns one channel of the input's pixels, in the input's own type."""
    image = pointer_at(step + INPUT, tl.int32)
    return tl.load(
        pointer_at(image + ADDRESS, element) + channel * tl.load(image + STRIDE_C) + offset_of(image, x, y)
    )


@triton.jit
def _set_params(step: Block, channel: Block, gain: Block, offset: Block) -> None:
    """Writes one channel's params for `pointwise.linear`."""
    params = pointer_at(step + ADDRESS, tl.float32) + 2 * channel
    tl.store(params, gain)
    tl.store(params + 1, offset)


@triton.jit
def contrast_params(
    step: Block, size: Constant, element: Constant, channels: Constant, luma: Constant
) -> None:
    """Writes the gains and offsets that scale the colours about their mean luma."""
    width, height = _input_size(step)
    flat = tl.arange(0, size)
    totals = tl.full((size,), 0, tl.float64)
    done = 0 * width
    while done < width * height:
        r, g, b, _ = load(step, (done + flat) % width, (done + flat) // width, element, channels)
        totals += tl.where(done + flat < width * height, luma(r, g, b) if channels >= 3 else r, 0.0)
        done += size
    gain = tl.load(pointer_at(step + PARAMS, tl.float32))
    mean = tl.sum(totals) / (width * height)
    for channel in tl.static_range(channels):
        _set_params(step, channel, gain if channel < 3 else 1.0, mean * (1 - gain) if channel < 3 else 0.0)


@triton.jit
def stretch_params(
    step: Block, program: Block, programs: Block, size: Constant, element: Constant, channels: Constant
) -> None:
    """Writes the gains and offsets that take each colour's lowest value to 0 and its highest to white."""
    width, height = _input_size(step)
    flat = tl.arange(0, size)
    channel = program
    while channel < channels:
        lows, highs = tl.full((size,), float("inf"), tl.float32), tl.full((size,), float("-inf"), tl.float32)
        done = 0 * width
        while done < width * height:  # past the end, the last row is read again
            values = _load_channel(step, channel, (done + flat) % width, (done + flat) // width, element).to(
                tl.float32
            )
            lows, highs = tl.minimum(lows, values), tl.maximum(highs, values)
            done += size
        low, high = tl.min(lows), tl.max(highs)
        stretches = (high > low) & (channel < 3)
        gain = tl.div_rn(tl.load(pointer_at(step + PARAMS, tl.float32)), tl.where(stretches, high - low, 1.0))
        _set_params(step, channel, tl.where(stretches, gain, 1.0), tl.where(stretches, -low * gain, 0.0))
        channel += programs


@triton.jit
def standardize_params(step: Block, size: Constant, element: Constant, channels: Constant) -> None:
    """Writes the gains and offsets that give each channel, or all together, a deviation and a mean."""
    width, height = _input_size(step)
    params = pointer_at(step + PARAMS, tl.float32)
    flat = tl.arange(0, size)
    first = 0 * width
    pooled_channels = tl.where(tl.load(params) != 0, channels, 1)
    pixels = width * height
    while first < channels:
        origin = _load_channel(step, first, 0 * width, 0 * width, element).to(tl.float32).to(tl.float64)
        totals = tl.full((size,), 0, tl.float64)
        squares = tl.full((size,), 0, tl.float64)
        done = 0 * width
        while done < pooled_channels * pixels:
            at = tl.minimum(done + flat, pooled_channels * pixels - 1)
            values = _load_channel(step, first + at // pixels, at % width, at % pixels // width, element)
            # Differences from the first value keep the variance from losing digits to cancellation.
            differences = tl.where(at == done + flat, values.to(tl.float32).to(tl.float64) - origin, 0.0)
            totals = totals + differences
            squares = squares + differences * differences
            done += size
        mean = tl.sum(totals) / (pooled_channels * pixels)
        variance = tl.sum(squares) / (pooled_channels * pixels) - mean * mean
        gain = tl.where(
            variance > 0, tl.load(params + 1) / tl.sqrt(tl.where(variance > 0, variance, 1.0)), 0.0
        )
        end = first + pooled_channels
        while first < end:
            _set_params(step, first, gain, tl.load(params + 2) - (origin + mean) * gain)
            first += 1


@triton.jit
def moment_params(
    step: Block,
    size: Constant,
    element: Constant,
    channels: Constant,
    colors: Constant,
    formula: Constant,
    count: Constant,
) -> None:
    """Writes the `count` params that a formula makes of the moments of the colours."""
    width, height = _input_size(step)
    pixels = width * height
    flat = tl.arange(0, size)
    zeros = tl.full((size,), 0, tl.float64)
    rs, gs, bs, rr, gg, bb, rg, gb, br = zeros, zeros, zeros, zeros, zeros, zeros, zeros, zeros, zeros
    done = 0 * width
    while done < pixels:
        red, green, blue, _ = load(step, (done + flat) % width, (done + flat) // width, element, channels)
        red, green, blue = colors(red, green if channels >= 3 else red, blue if channels >= 3 else red)
        r = tl.where(done + flat < pixels, red, 0.0).to(tl.float64)
        g = tl.where(done + flat < pixels, green, 0.0).to(tl.float64)
        b = tl.where(done + flat < pixels, blue, 0.0).to(tl.float64)
        rs, gs, bs = rs + r, gs + g, bs + b
        rr, gg, bb = rr + r * r, gg + g * g, bb + b * b
        rg, gb, br = rg + r * g, gb + g * b, br + b * r
        done += size
    mean_r, mean_g, mean_b = tl.sum(rs) / pixels, tl.sum(gs) / pixels, tl.sum(bs) / pixels
    results = formula(
        _as_block(mean_r),
        _as_block(mean_g),
        _as_block(mean_b),
        _as_block(tl.sum(rr) / pixels - mean_r * mean_r),
        _as_block(tl.sum(gg) / pixels - mean_g * mean_g),
        _as_block(tl.sum(bb) / pixels - mean_b * mean_b),
        _as_block(tl.sum(rg) / pixels - mean_r * mean_g),
        _as_block(tl.sum(gb) / pixels - mean_g * mean_b),
        _as_block(tl.sum(br) / pixels - mean_b * mean_r),
        pointer_at(step + PARAMS, tl.float32),
    )
    for k in tl.static_range(count):
        tl.store(pointer_at(step + ADDRESS, tl.float32) + k + tl.arange(0, 1), results[k])


@triton.jit
def _as_block(number: Block) -> Block:
    """Returns a block of one float32, which a formula can take."""
    return tl.full((1,), 0, tl.float32) + number.to(tl.float32)


@triton.jit
def _histogram(
    step: Block, channel: Block, left: Block, top: Block, columns: Block, rows: Block, size: Constant
) -> Block:
    """Returns the histogram of a window of one uint8 channel. The image is mirrored past its edges."""
    width, height = _input_size(step)
    counts = tl.full((256,), 0, tl.int32)
    done = 0 * columns
    while done < columns * rows:
        flat = done + tl.arange(0, size)
        x = mirrored(left + flat % columns, width, left + columns - width)
        y = mirrored(top + flat // columns, height, top + rows - height)
        values = _load_channel(step, channel, x, y, tl.uint8).to(tl.int32)
        counts += tl.histogram(tl.where(flat < columns * rows, values, 0), 256).to(tl.int32)
        done += size
    # The lanes past the window's end were counted as level 0.
    return counts - tl.where(tl.arange(0, 256) == 0, done - columns * rows, 0)


@triton.jit
def equalizing_tables(
    step: Block, program: Block, programs: Block, size: Constant, element: Constant, channels: Constant
) -> None:
    """Writes a table for each colour of a uint8 image, which equalises its histogram as Pillow does."""
    width, height = _input_size(step)
    levels = tl.arange(0, 256)
    channel = program
    while 256 * channel < tl.load(step + WIDTH):
        counts = _histogram(step, channel, 0 * width, 0 * width, width, height, size)
        brightest = tl.max(tl.where(counts > 0, levels, 0))
        pixels_per_level = tl.sum(tl.where(levels < brightest, counts, 0)) // 255
        table = tl.minimum(
            (pixels_per_level // 2 + tl.cumsum(counts) - counts) // tl.maximum(pixels_per_level, 1), 255
        )
        tl.store(
            pointer_at(step + ADDRESS, tl.uint8) + 256 * channel + levels,
            tl.where(pixels_per_level > 0, table, levels),
        )
        channel += programs


@triton.jit
def clahe_tables(step: Block, size: Constant, element: Constant, channels: Constant, rint: Constant) -> None:
    """Writes a table for each cell of a uint8 luma image, as OpenCV's CLAHE does."""
    params = pointer_at(step + PARAMS, tl.float32)
    levels = tl.arange(0, 256)
    columns = tl.load(params + 1).to(tl.int32)
    clip_limit = tl.load(params + 4).to(tl.int32)
    height, width = tl.load(params + 2).to(tl.int32), tl.load(params + 3).to(tl.int32)
    scale = tl.div_rn(255.0, (height * width).to(tl.float32))
    cell = 0 * columns
    while 256 * cell < tl.load(step + WIDTH):
        counts = _histogram(step, 0, cell % columns * width, cell // columns * height, width, height, size)
        excess = tl.sum(tl.maximum(counts - clip_limit, 0))
        spacing = 256 // tl.maximum(excess % 256, 1)
        extra = (levels % spacing == 0) & (levels // spacing < excess % 256)
        cumulative = tl.cumsum(tl.minimum(counts, clip_limit) + excess // 256 + extra.to(tl.int32))
        tl.store(
            pointer_at(step + ADDRESS, tl.uint8) + 256 * cell + levels,
            rint(cumulative.to(tl.float32) * scale),
        )
        cell += 1
