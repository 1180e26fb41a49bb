"""A pass: its head fills a tile, the steps after it change that in registers, and the last stores it."""

import triton
import triton.language as tl

from rocal_py.kernels.gpu.rows import (
    COLUMNS,
    FLIPS_X,
    FLIPS_Y,
    HIGHEST,
    LAST,
    LEFT,
    LOWEST,
    NEXT,
    ROUNDS,
    ROWS,
    STRIDE_X,
    STRIDE_Y,
    TOP,
    Block,
    Constant,
    Pixels,
    follow,
    read,
    store,
)


@triton.jit
def run_pass(
    head: Block,
    program: Block,
    programs: Block,
    size: Constant,
    gather: Constant,
    change: Constant,
    most: Constant,
) -> None:
    """The `programs` of one pass take turns at its tiles, of `size` pixels in reading order."""
    width, height = tl.load(head + COLUMNS), tl.load(head + ROWS)
    start = program * size
    while start < width * height:
        places = start + tl.arange(0, size)
        flat = tl.minimum(places, width * height - 1)
        row = flat // width
        column = flat - row * width
        r, g, b, a = gather(head, column + tl.load(head + LEFT), row + tl.load(head + TOP))
        step, more = head, start >= 0
        while more:
            # Every step of a pass has a window of one size, so a flip only renames the pixels.
            if tl.load(step + FLIPS_X) != 0:
                column = width - 1 - column
            if tl.load(step + FLIPS_Y) != 0:
                row = height - 1 - row
            r, g, b, a = change(step, column + tl.load(step + LEFT), row + tl.load(step + TOP), r, g, b, a)
            r, g, b, a = _round_and_clamp_tile(step, r, g, b, a)
            more = tl.load(step + LAST) == 0
            if more:
                step = follow(step + NEXT, tl.int32)
        at = row * tl.load(step + STRIDE_Y) + column * tl.load(step + STRIDE_X)
        store(step, at, places == flat, (r, g, b, a), most)
        start += programs * size


@triton.jit
def _round_and_clamp_tile(step: Block, r: Block, g: Block, b: Block, a: Block) -> Pixels:
    """Leaves the values that storing and loading would. As on the CPU, NaN becomes the lowest."""
    low, high = read(step + LOWEST, tl.float32), read(step + HIGHEST, tl.float32)
    if low != high:
        r, g = tl.minimum(tl.where(r > low, r, low), high), tl.minimum(tl.where(g > low, g, low), high)
        b, a = tl.minimum(tl.where(b > low, b, low), high), tl.minimum(tl.where(a > low, a, low), high)
    if tl.load(step + ROUNDS) != 0:
        r, g, b, a = tl.floor(r + 0.5), tl.floor(g + 0.5), tl.floor(b + 0.5), tl.floor(a + 0.5)
    return r, g, b, a
