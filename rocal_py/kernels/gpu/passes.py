"""The loop that runs a pass on the GPU.

For each tile, the pass's first step (its head) gathers the pixels, the pointwise steps work on them in
registers, and the last step stores them.
"""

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
    read,
    store_pixels_any,
)


@triton.jit
def run_pass(
    head: Block,
    program: Block,
    programs: Block,
    size: Constant,
    gather: Constant,
    pointwise: Constant,
    max_channels: Constant,
    types: Constant,
) -> None:
    """Runs one program's share of a pass. The programs of a pass take its tiles in turn.

    Args:
        head: The row of the pass's first step.
        program: This program's number among those of the pass.
        programs: How many programs share the pass.
        size: The pixels in a tile, which are consecutive in row-major order.
        gather: `(step, x, y) -> tile`, which computes the head's pixels.
        pointwise: `(step, x, y, r, g, b, a) -> tile`, which applies a step's pointwise primitive, if any.
        max_channels: The most channels that any stored image has.
        types: The element types of the stored images. See `kernel.STORED_TYPES`.
    """
    width, height = tl.load(head + COLUMNS), tl.load(head + ROWS)
    start = program * size
    while start < width * height:
        unclamped = start + tl.arange(0, size)
        flat = tl.minimum(unclamped, width * height - 1)
        row = flat // width
        column = flat - row * width
        r, g, b, a = gather(head, column + tl.load(head + LEFT), row + tl.load(head + TOP))
        # The loop carries an integer, because AMD's compiler fails on a pointer that is loaded in a loop.
        address = head.to(tl.int64)
        more = start >= 0
        while more:
            step = address.to(tl.pointer_type(tl.int32))
            # Every step of a pass has a window of one size, so a flip only changes the coordinates.
            if tl.load(step + FLIPS_X) != 0:
                column = width - 1 - column
            if tl.load(step + FLIPS_Y) != 0:
                row = height - 1 - row
            r, g, b, a = pointwise(step, column + tl.load(step + LEFT), row + tl.load(step + TOP), r, g, b, a)
            r, g, b, a = _round_and_clamp_tile(step, r, g, b, a)
            more = tl.load(step + LAST) == 0
            if more:
                address = read(step + NEXT, tl.int64)
        last = address.to(tl.pointer_type(tl.int32))
        offset = row * tl.load(last + STRIDE_Y) + column * tl.load(last + STRIDE_X)
        store_pixels_any(last, offset, unclamped == flat, (r, g, b, a), max_channels, types)
        start += programs * size


@triton.jit
def _round_and_clamp_tile(step: Block, r: Block, g: Block, b: Block, a: Block) -> Pixels:
    """Returns what storing and loading a tile would give. As on the CPU, NaN clamps to the lowest value."""
    low, high = read(step + LOWEST, tl.float32), read(step + HIGHEST, tl.float32)
    if low != high:
        r, g = tl.minimum(tl.where(r > low, r, low), high), tl.minimum(tl.where(g > low, g, low), high)
        b, a = tl.minimum(tl.where(b > low, b, low), high), tl.minimum(tl.where(a > low, a, low), high)
    if tl.load(step + ROUNDS) != 0:
        r, g, b, a = tl.floor(r + 0.5), tl.floor(g + 0.5), tl.floor(b + 0.5), tl.floor(a + 0.5)
    return r, g, b, a
