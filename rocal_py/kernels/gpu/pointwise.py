"""Pointwise primitives. Each takes its step, the pixels' columns and rows, and a tile, and gives a tile.

The CPU's primitive of the same name says what the params are.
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
    fetch_any,
    follow,
    pad_of,
)


@triton.jit
def each_pixel(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant) -> Pixels:
    r, g, b, a = tile
    colored = tl.load(step + CHANNELS) >= 3
    params = follow(step + MEASURED, tl.float32)
    red, green, blue = formula(r, tl.where(colored, g, r), tl.where(colored, b, r), x, y, params)
    return red, tl.where(colored, green, g), blue, a


@triton.jit
def tabulate(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant) -> Pixels:
    """Here the formula costs less than its table would."""
    r, g, b, a = each_pixel(step, x, y, tile, formula)
    return tl.floor(r), tl.floor(g), tl.floor(b), a


@triton.jit
def linear(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    params, last = follow(step + MEASURED, tl.float32), 2 * (tl.load(step + CHANNELS) - 1)
    second, third = params + tl.minimum(last, 2), params + tl.minimum(last, 4)
    return (
        tl.fma(tile[0], tl.load(params), tl.load(params + 1)),
        tl.fma(tile[1], tl.load(second), tl.load(second + 1)),
        tl.fma(tile[2], tl.load(third), tl.load(third + 1)),
        tl.fma(tile[3], tl.load(params + last), tl.load(params + last + 1)),
    )


@triton.jit
def matrix(step: Block, x: Block, y: Block, tile: Pixels, inputs: Constant, outputs: tl.constexpr) -> Pixels:
    params = follow(step + PARAMS, tl.float32)
    return (
        _weighed(tile, params, inputs),
        _weighed(tile, params + (inputs + 1) * (1 % outputs), inputs),
        _weighed(tile, params + (inputs + 1) * (2 % outputs), inputs),
        _weighed(tile, params + (inputs + 1) * (3 % outputs), inputs),
    )


@triton.jit
def _weighed(tile: Pixels, weights: Block, inputs: Constant) -> Block:
    total = tl.load(weights + inputs)
    for channel in tl.static_range(inputs):
        total = tl.fma(tile[channel], tl.load(weights + channel), total)
    return total


@triton.jit
def each_number(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant) -> Pixels:
    return formula(tile[0]), formula(tile[1]), formula(tile[2]), formula(tile[3])


@triton.jit
def blend(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    share = tl.load(follow(step + PARAMS, tl.float32))
    r, g, b, a = fetch_any(follow(step + OTHER, tl.int32), x, y)
    return (
        tl.fma(tile[0] - r, share, r),
        tl.fma(tile[1] - g, share, g),
        tl.fma(tile[2] - b, share, b),
        tl.fma(tile[3] - a, share, a),
    )


@triton.jit
def fill(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    return choose(_in_rectangle(step, x, y)[0], pad_of(step), tile)


@triton.jit
def fill_with_noise(step: Block, x: Block, y: Block, tile: Pixels, noise: Constant) -> Pixels:
    drawn = noise(tile[0], x, y, follow(step + PARAMS, tl.float32) + 4)
    return choose(_in_rectangle(step, x, y)[0], drawn, tile)


@triton.jit
def keep_where(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    kept = fetch_any(follow(step + OTHER, tl.int32), x, y)[0] == tl.load(follow(step + PARAMS, tl.float32))
    return choose(kept, tile, (0.0, 0.0, 0.0, 0.0))


@triton.jit
def add_other(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    r, g, b, a = fetch_any(follow(step + OTHER, tl.int32), x, y)
    return tile[0] + r, tile[1] + g, tile[2] + b, tile[3] + a


@triton.jit
def paste(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    inside, column, row = _in_rectangle(step, x, y)
    return choose(inside, fetch_any(follow(step + OTHER, tl.int32), column, row), tile)


@triton.jit
def _in_rectangle(step: Block, x: Block, y: Block) -> tuple[Block, Block, Block]:
    """Whether a pixel is, and its place from the rectangle's corner."""
    edges = follow(step + PARAMS, tl.float32)
    column, row = x - tl.load(edges).to(tl.int32), y - tl.load(edges + 1).to(tl.int32)
    right, bottom = tl.load(edges + 2).to(tl.int32), tl.load(edges + 3).to(tl.int32)
    return (column >= 0) & (row >= 0) & (x < right) & (y < bottom), column, row


@triton.jit
def choose(chosen: Block, first: Pixels, second: Pixels) -> Pixels:
    return (
        tl.where(chosen, first[0], second[0]),
        tl.where(chosen, first[1], second[1]),
        tl.where(chosen, first[2], second[2]),
        tl.where(chosen, first[3], second[3]),
    )


@triton.jit
def lookup(step: Block, x: Block, y: Block, tile: Pixels) -> Pixels:
    unit, tables = tl.load(follow(step + PARAMS, tl.float32)), follow(step + MEASURED, tl.uint8)
    plane_stride = tl.where(tl.load(step + CHANNELS) >= 3, 256, 0)
    return (
        tl.load(tables + _level(tile[0], unit)).to(tl.float32) * unit,
        tl.load(tables + plane_stride + _level(tile[1], unit)).to(tl.float32) * unit,
        tl.load(tables + 2 * plane_stride + _level(tile[2], unit)).to(tl.float32) * unit,
        tile[3],
    )


@triton.jit
def _level(values: Block, unit: Block) -> Block:
    level = tl.fma(values, tl.div_rn(1.0, unit), 0.5)
    return tl.minimum(tl.where(level > 0, level, 0.0), 255.0).to(tl.int32)


@triton.jit
def clahe(step: Block, x: Block, y: Block, tile: Pixels, luma: Constant) -> Pixels:
    r, g, b, a = tile
    params, colored = follow(step + PARAMS, tl.float32), tl.load(step + CHANNELS) >= 3
    rows, columns, unit = tl.load(params).to(tl.int32), tl.load(params + 1).to(tl.int32), tl.load(params + 4)
    above, below, downward = _cells(y, tl.load(params + 2), rows)
    left, right, rightward = _cells(x, tl.load(params + 3), columns)
    level = _level(luma(r, tl.where(colored, g, r), tl.where(colored, b, r)), unit)
    tables = follow(step + MEASURED, tl.uint8) + level
    upper = _between(tables + 256 * columns * above, left, right, rightward)
    lower = _between(tables + 256 * columns * below, left, right, rightward)
    change = (tl.fma(lower - upper, downward, upper) - level) * unit
    return r + change, g + change, b + change, a


@triton.jit
def _cells(at: Block, size: Block, count: Block) -> tuple[Block, Block, Block]:
    """The two cells whose centres a pixel lies between, and the share of the second."""
    place = tl.div_rn(at.to(tl.float32), size) + 0.5
    cell = place.to(tl.int32)
    return tl.minimum(tl.maximum(cell - 1, 0), count - 1), tl.minimum(cell, count - 1), place - cell


@triton.jit
def _between(tables: Block, left: Block, right: Block, share: Block) -> Block:
    first = tl.load(tables + 256 * left).to(tl.float32)
    return tl.fma(tl.load(tables + 256 * right).to(tl.float32) - first, share, first)
