"""The GPU decoder's last stage: it upsamples the chroma, converts the colours and writes each window.

It follows libjpeg-turbo's "fancy" upsampling and its rounding.
"""

import triton
import triton.language as tl

from rocal_py.codecs.jpeg.gpu.jobs import (
    ACROSS,
    CHROMA_BITS,
    CUT_COLUMNS,
    CUT_LEFT,
    CUT_TOP,
    DOWN,
    FIRST_BLOCK,
    FIRST_BYTE,
    FIRST_TILE,
    GRAY,
    HEIGHT,
    JOB_WORDS,
    LEFT,
    LUMA_BITS,
    MCU_BLOCKS,
    SHIFT_X,
    SHIFT_Y,
    SMOOTH_X,
    SMOOTH_Y,
    SPACE,
    TOP,
    WIDTH,
    WINDOW_HEIGHT,
    WINDOW_WIDTH,
    YCBCR,
    field,
    job_of,
)
from rocal_py.formulas import jpeg
from rocal_py.kernels.gpu.codegen import Formula
from rocal_py.kernels.gpu.generated import triton_function

_upsample = triton_function(Formula(jpeg.upsample, ("int32",) * 5))
_to_rgb = triton_function(Formula(jpeg.to_rgb, ("int32",) * 3))
_to_gray = triton_function(Formula(jpeg.to_gray, ("int32",) * 3))


@triton.jit
def _offset(
    at: tl.tensor, side_bits: tl.tensor, first_mcu: tl.tensor, mcu_stride: tl.tensor, stride: tl.tensor
) -> tl.tensor:
    """Returns one axis's part of a chroma level's offset in the cut's blocks."""
    return ((at >> side_bits) - first_mcu) * mcu_stride + (at & (1 << side_bits) - 1) * stride


@triton.jit
def _neighbor(at: tl.tensor, size: tl.tensor) -> tl.tensor:
    """Along a halved axis, returns a pixel's second nearest chroma level. At the edges it is the nearest."""
    return tl.minimum(tl.maximum((at >> 1) + (at & 1) * 2 - 1, 0), (size - 1) >> 1)


@triton.jit
def _blend(
    levels: tl.tensor, x: tl.tensor, far_x: tl.tensor, y: tl.tensor, far_y: tl.tensor, bias: tl.tensor
) -> tl.tensor:
    """Loads the four chroma levels around a pixel, and interpolates them."""
    nearest, beside = tl.load(levels + (y + x)).to(tl.int32), tl.load(levels + (y + far_x)).to(tl.int32)
    above, diagonal = (
        tl.load(levels + (far_y + x)).to(tl.int32),
        tl.load(levels + (far_y + far_x)).to(tl.int32),
    )
    return _upsample(nearest, beside, above, diagonal, bias)


@triton.jit
def _clamped(level: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(level, 0), 255)


@triton.jit(do_not_specialize=["job_count"])
def write_pixels(
    jobs: tl.tensor,
    job_count: tl.tensor,
    levels: tl.tensor,
    pixels: tl.tensor,
    channels: tl.constexpr,
    tile_width: tl.constexpr,
    tile_height: tl.constexpr,
) -> None:
    """Writes each window's packed RGB or grey pixels, from the blocks of levels. A program does one tile."""
    job = jobs + job_of(tl.program_id(0), jobs, job_count, FIRST_TILE) * JOB_WORDS
    window_width, window_height = field(job, WINDOW_WIDTH), field(job, WINDOW_HEIGHT)
    tile = tl.program_id(0) - field(job, FIRST_TILE)
    row_tiles = tl.cdiv(window_width, tile_width)
    flat = tl.arange(0, tile_width * tile_height)  # so that neighbouring threads take neighbouring pixels
    column = tile % row_tiles * tile_width + flat % tile_width
    row = tile // row_tiles * tile_height + flat // tile_width
    x = field(job, LEFT) + tl.minimum(column, window_width - 1)
    y = field(job, TOP) + tl.minimum(row, window_height - 1)

    levels += tl.load(job + FIRST_BLOCK) * 64
    across, down = field(job, ACROSS), field(job, DOWN)
    space = field(job, SPACE)
    cut_left, cut_top = field(job, CUT_LEFT), field(job, CUT_TOP)
    mcu_size = 64 * field(job, MCU_BLOCKS)
    row_size = mcu_size * field(job, CUT_COLUMNS)
    side_bits = field(job, LUMA_BITS)
    block_x, block_y, last = x >> side_bits, y >> side_bits, (1 << side_bits) - 1
    x_shift, y_shift = across >> 1, down >> 1  # the logarithms of 1, 2 and 4
    luma_x = ((block_x >> x_shift) - cut_left) * mcu_size + (block_x & across - 1) * 64 + (x & last)
    luma_y = ((block_y >> y_shift) - cut_top) * row_size + (block_y & down - 1) * 64 * across + (y & last) * 8
    first = tl.load(levels + (luma_y + luma_x)).to(tl.int32)

    second, third = first, first
    if space != GRAY:
        chroma = levels + 64 * across * down
        chroma_bits = field(job, CHROMA_BITS)
        near_x = _offset(x >> field(job, SHIFT_X), chroma_bits, cut_left, mcu_size, 1)
        near_y = _offset(y >> field(job, SHIFT_Y), chroma_bits, cut_top, row_size, 8)
        smooth_x, smooth_y = field(job, SMOOTH_X) != 0, field(job, SMOOTH_Y) != 0
        if smooth_x | smooth_y:
            far_x = _offset(_neighbor(x, field(job, WIDTH)), chroma_bits, cut_left, mcu_size, 1)
            far_y = _offset(_neighbor(y, field(job, HEIGHT)), chroma_bits, cut_top, row_size, 8)
            far_x, far_y = tl.where(smooth_x, far_x, near_x), tl.where(smooth_y, far_y, near_y)
            bias = tl.where(smooth_x & smooth_y, 8 - (x & 1), 4 + 4 * tl.where(smooth_x, x & 1, y & 1))
            second = _blend(chroma, near_x, far_x, near_y, far_y, bias)
            third = _blend(chroma + 64, near_x, far_x, near_y, far_y, bias)
        else:
            second = tl.load(chroma + (near_y + near_x)).to(tl.int32)
            third = tl.load(chroma + 64 + (near_y + near_x)).to(tl.int32)

    red, green, blue = first, second, third
    if space == YCBCR:
        red, green, blue = _to_rgb(first, second, third)
        red, green, blue = _clamped(red), _clamped(green), _clamped(blue)

    pixels += tl.load(job + FIRST_BYTE) + (row * window_width + column) * channels
    inside = (column < window_width) & (row < window_height)
    if channels == 1:
        tl.store(pixels, _to_gray(red, green, blue), inside)
    else:
        tl.store(pixels, red, inside)
        tl.store(pixels + 1, green, inside)
        tl.store(pixels + 2, blue, inside)
