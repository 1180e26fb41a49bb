"""The GPU's code for the pointwise primitives.

Each takes its step's row, the pixels' x and y, and a tile, and returns a new tile. The declarations in
`primitives/pointwise.py` say what the params are.
"""

import triton
import triton.language as tl

from rocal_py.kernels.gpu.rows import (
    CHANNELS,
    MEASURED,
    OTHER,
    PARAMS,
    Block,
    Constant,
    Pixels,
    load_pixels_any,
    pad_of,
    pointer_at,
)


@triton.jit
def each_pixel(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant) -> Pixels:
    """Applies a formula to each pixel's colours. Grey is passed as three equal colours, and alpha is kept."""
    r, g, b, a = tile
    colored = tl.load(step + CHANNELS) >= 3
    params = pointer_at(step + MEASURED, tl.float32)
    red, green, blue = formula(r, tl.where(colored, g, r), tl.where(colored, b, r), x, y, params)
    return red, tl.where(colored, green, g), blue, a


@triton.jit
def tabulate(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant) -> Pixels:
    """Applies a formula and rounds down. The CPU uses a table, but here the formula costs less than that."""
    r, g, b, a = each_pixel(step, x, y, tile, formula)
    return tl.floor(r), tl.floor(g), tl.floor(b), a


@triton.jit
def linear(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    """Returns `gain * value + offset`, with a gain and an offset for each channel."""
    params = pointer_at(step + MEASURED, tl.float32)
    last = 2 * (tl.load(step + CHANNELS) - 1)
    second, third = params + tl.minimum(last, 2), params + tl.minimum(last, 4)
    return (
        tl.fma(tile[0], tl.load(params), tl.load(params + 1)),
        tl.fma(tile[1], tl.load(second), tl.load(second + 1)),
        tl.fma(tile[2], tl.load(third), tl.load(third + 1)),
        tl.fma(tile[3], tl.load(params + last), tl.load(params + last + 1)),
    )


@triton.jit
def matrix(step: Block, x: Block, y: Block, tile: Pixels, inputs: Constant, outputs: tl.constexpr) -> Pixels:
    """Mixes `inputs` channels into `outputs` channels. Each output has its weights and then an offset."""
    params = pointer_at(step + PARAMS, tl.float32)
    return (
        _weighted_sum(tile, params, inputs),
        _weighted_sum(tile, params + (inputs + 1) * (1 % outputs), inputs),
        _weighted_sum(tile, params + (inputs + 1) * (2 % outputs), inputs),
        _weighted_sum(tile, params + (inputs + 1) * (3 % outputs), inputs),
    )


@triton.jit
def _weighted_sum(tile: Pixels, weights: Block, inputs: Constant) -> Block:
    """Returns the weighted sum of the first `inputs` channels, plus the offset that follows the weights."""
    total = tl.load(weights + inputs)
    for channel in tl.static_range(inputs):
        total = tl.fma(tile[channel], tl.load(weights + channel), total)
    return total


@triton.jit
def each_value(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant) -> Pixels:
    """Applies a formula of one value to every channel, alpha included."""
    return formula(tile[0]), formula(tile[1]), formula(tile[2]), formula(tile[3])


@triton.jit
def _load_other(step: Block, x: Block, y: Block, types: Constant) -> Pixels:
    """Loads a tile of the step's `other` image."""
    return load_pixels_any(pointer_at(step + OTHER, tl.int32), x, y, types)


@triton.jit
def blend(step: Block, x: Block, y: Block, tile: Pixels, types: Constant) -> Pixels:
    """Mixes the tile with the step's `other` image. The param is the tile's share."""
    share = tl.load(pointer_at(step + PARAMS, tl.float32))
    r, g, b, a = _load_other(step, x, y, types)
    return (
        tl.fma(tile[0] - r, share, r),
        tl.fma(tile[1] - g, share, g),
        tl.fma(tile[2] - b, share, b),
        tl.fma(tile[3] - a, share, a),
    )


@triton.jit
def fill(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    """Fills a rectangle with the step's pad value."""
    return select_pixels(_in_rectangle(step, x, y)[0], pad_of(step), tile)


@triton.jit
def fill_with_noise(step: Block, x: Block, y: Block, tile: Pixels, noise: Constant) -> Pixels:
    """Fills a rectangle with the formula `noise`, whose params follow the rectangle's four edges."""
    r, g, b, a = tile
    inside = _in_rectangle(step, x, y)[0]
    # One channel at a time. All at once would double the registers of every kernel that has this case.
    channel = tl.load(step + CHANNELS)
    while channel > 0:
        channel -= 1
        drawn = noise(r, x, y, channel, pointer_at(step + PARAMS, tl.float32) + 4)
        filled = tl.where(inside, channel, -1)
        r, g = tl.where(filled == 0, drawn, r), tl.where(filled == 1, drawn, g)
        b, a = tl.where(filled == 2, drawn, b), tl.where(filled == 3, drawn, a)
    return r, g, b, a


@triton.jit
def keep_where(step: Block, x: Block, y: Block, tile: Pixels, types: Constant) -> Pixels:
    """Zeroes the pixels at which the mask `other` does not equal the param."""
    kept = _load_other(step, x, y, types)[0] == tl.load(pointer_at(step + PARAMS, tl.float32))
    return select_pixels(kept, tile, (0.0, 0.0, 0.0, 0.0))


@triton.jit
def add_other(step: Block, x: Block, y: Block, tile: Pixels, types: Constant) -> Pixels:
    """Adds the step's `other` image."""
    r, g, b, a = _load_other(step, x, y, types)
    return tile[0] + r, tile[1] + g, tile[2] + b, tile[3] + a


@triton.jit
def each_pair(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant, types: Constant) -> Pixels:
    """Applies a formula to each value and its counterpart in the step's `other` image."""
    r, g, b, a = _load_other(step, x, y, types)
    params = pointer_at(step + PARAMS, tl.float32)
    return (
        formula(tile[0], r, params),
        formula(tile[1], g, params),
        formula(tile[2], b, params),
        formula(tile[3], a, params),
    )


@triton.jit
def paste(step: Block, x: Block, y: Block, tile: Pixels, types: Constant) -> Pixels:
    """Fills a rectangle with the step's `other` image."""
    inside, column, row = _in_rectangle(step, x, y)
    return select_pixels(inside, _load_other(step, column, row, types), tile)


@triton.jit
def _in_rectangle(step: Block, x: Block, y: Block) -> tuple[Block, Block, Block]:
    """Returns whether each pixel is in the params' rectangle, and its x and y from the top left corner."""
    edges = pointer_at(step + PARAMS, tl.float32)
    column, row = x - tl.load(edges).to(tl.int32), y - tl.load(edges + 1).to(tl.int32)
    right, bottom = tl.load(edges + 2).to(tl.int32), tl.load(edges + 3).to(tl.int32)
    return (column >= 0) & (row >= 0) & (x < right) & (y < bottom), column, row


@triton.jit
def select_pixels(chosen: Block, first: Pixels, second: Pixels) -> Pixels:
    """Returns the pixels of `first` where `chosen` is true, and those of `second` elsewhere."""
    return (
        tl.where(chosen, first[0], second[0]),
        tl.where(chosen, first[1], second[1]),
        tl.where(chosen, first[2], second[2]),
        tl.where(chosen, first[3], second[3]),
    )


@triton.jit
def lookup(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    """Maps each colour through its table of 256 levels, which a reduction has made. Alpha is kept."""
    unit = tl.load(pointer_at(step + PARAMS, tl.float32))
    tables = pointer_at(step + MEASURED, tl.uint8)
    table_stride = tl.where(tl.load(step + CHANNELS) >= 3, 256, 0)
    return (
        tl.load(tables + _level(tile[0], unit)).to(tl.float32) * unit,
        tl.load(tables + table_stride + _level(tile[1], unit)).to(tl.float32) * unit,
        tl.load(tables + 2 * table_stride + _level(tile[2], unit)).to(tl.float32) * unit,
        tile[3],
    )


@triton.jit
def _level(values: Block, unit: Block) -> Block:
    """Returns the nearest grey level from 0 to 255, where `unit` is the value of one level."""
    level = tl.fma(values, tl.div_rn(1.0, unit), 0.5)
    return tl.minimum(tl.where(level > 0, level, 0.0), 255.0).to(tl.int32)


@triton.jit
def clahe(step: Block, x: Block, y: Block, tile: Pixels, luma: Constant) -> Pixels:
    """Maps luma through the tables of the four nearest cells, and adds the difference to each colour."""
    r, g, b, a = tile
    params = pointer_at(step + PARAMS, tl.float32)
    colored = tl.load(step + CHANNELS) >= 3
    rows, columns = tl.load(params).to(tl.int32), tl.load(params + 1).to(tl.int32)
    unit = tl.load(params + 4)
    above, below, downward = _nearest_cells(y, tl.load(params + 2), rows)
    left, right, rightward = _nearest_cells(x, tl.load(params + 3), columns)
    level = _level(luma(r, tl.where(colored, g, r), tl.where(colored, b, r)), unit)
    tables = pointer_at(step + MEASURED, tl.uint8) + level
    upper = _interpolate(tables + 256 * columns * above, left, right, rightward)
    lower = _interpolate(tables + 256 * columns * below, left, right, rightward)
    difference = (tl.fma(lower - upper, downward, upper) - level) * unit
    return r + difference, g + difference, b + difference, a


@triton.jit
def _nearest_cells(at: Block, size: Block, count: Block) -> tuple[Block, Block, Block]:
    """Along one axis, returns the two cells whose centres a pixel lies between, and the second's share."""
    place = tl.div_rn(at.to(tl.float32), size) + 0.5
    cell = place.to(tl.int32)
    return tl.minimum(tl.maximum(cell - 1, 0), count - 1), tl.minimum(cell, count - 1), place - cell


@triton.jit
def _interpolate(tables: Block, left: Block, right: Block, share: Block) -> Block:
    """Interpolates between the table entries of two neighbouring cells. `share` is that of the right one."""
    first = tl.load(tables + 256 * left).to(tl.float32)
    return tl.fma(tl.load(tables + 256 * right).to(tl.float32) - first, share, first)
