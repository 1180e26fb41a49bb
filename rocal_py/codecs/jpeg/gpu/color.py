"""The GPU decoder's last stage: it upsamples the chroma, converts the colours and writes each window.

It follows libjpeg-turbo's "fancy" upsampling and its rounding.
"""

import triton
import triton.language as tl

from rocal_py.codecs.jpeg.gpu.jobs import (
    ACROSS,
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
    MCU_BLOCKS,
    SPACE,
    TOP,
    WIDTH,
    WINDOW_HEIGHT,
    WINDOW_WIDTH,
    YCBCR,
    field,
    job_of,
)


@triton.jit
def _offset(at: tl.tensor, first_mcu: tl.tensor, mcu_stride: tl.tensor, stride: tl.tensor) -> tl.tensor:
    """Returns one axis's part of a chroma sample's offset in the cut's blocks."""
    return ((at >> 3) - first_mcu) * mcu_stride + (at & 7) * stride


@triton.jit
def _neighbor(at: tl.tensor, size: tl.tensor) -> tl.tensor:
    """Along a halved axis, returns a pixel's second nearest chroma sample. At the edges it is the nearest."""
    return tl.minimum(tl.maximum((at >> 1) + (at & 1) * 2 - 1, 0), (size - 1) >> 1)


@triton.jit
def _blend(
    samples: tl.tensor, x: tl.tensor, far_x: tl.tensor, y: tl.tensor, far_y: tl.tensor, bias: tl.tensor
) -> tl.tensor:
    """Interpolates four chroma samples, with weights of 3 to 1 for the nearer along each axis."""
    near = 3 * tl.load(samples + (y + x)).to(tl.int32) + tl.load(samples + (y + far_x)).to(tl.int32)
    far = 3 * tl.load(samples + (far_y + x)).to(tl.int32) + tl.load(samples + (far_y + far_x)).to(tl.int32)
    return 3 * near + far + bias >> 4


@triton.jit
def _add_clamped(luma: tl.tensor, fixed_point: tl.tensor) -> tl.tensor:
    """Returns luma plus a number with 16 bits of fraction, rounded and clamped to a byte."""
    return tl.minimum(tl.maximum(luma + (fixed_point + 32768 >> 16), 0), 255)


@triton.jit(do_not_specialize=["job_count"])
def write_pixels(
    jobs: tl.tensor,
    job_count: tl.tensor,
    samples: tl.tensor,
    pixels: tl.tensor,
    channels: tl.constexpr,
    tile_width: tl.constexpr,
    tile_height: tl.constexpr,
) -> None:
    """Writes each window's packed RGB or grey pixels, from the blocks of samples. A program does one tile."""
    job = jobs + job_of(tl.program_id(0), jobs, job_count, FIRST_TILE) * JOB_WORDS
    window_width, window_height = field(job, WINDOW_WIDTH), field(job, WINDOW_HEIGHT)
    tile = tl.program_id(0) - field(job, FIRST_TILE)
    row_tiles = tl.cdiv(window_width, tile_width)
    flat = tl.arange(0, tile_width * tile_height)  # so that neighbouring threads take neighbouring pixels
    column = tile % row_tiles * tile_width + flat % tile_width
    row = tile // row_tiles * tile_height + flat // tile_width
    x = field(job, LEFT) + tl.minimum(column, window_width - 1)
    y = field(job, TOP) + tl.minimum(row, window_height - 1)

    samples += tl.load(job + FIRST_BLOCK) * 64
    across, down = field(job, ACROSS), field(job, DOWN)
    space = field(job, SPACE)
    cut_left, cut_top = field(job, CUT_LEFT), field(job, CUT_TOP)
    mcu_size = 64 * field(job, MCU_BLOCKS)
    row_size = mcu_size * field(job, CUT_COLUMNS)
    x_shift, y_shift = across >> 1, down >> 1  # the logarithms of 1, 2 and 4
    luma_x = ((x >> 3 + x_shift) - cut_left) * mcu_size + (x >> 3 & across - 1) * 64 + (x & 7)
    luma_y = ((y >> 3 + y_shift) - cut_top) * row_size + (y >> 3 & down - 1) * 64 * across + (y & 7) * 8
    first = tl.load(samples + (luma_y + luma_x)).to(tl.int32)

    second, third = first, first
    if space != GRAY:
        chroma = samples + 64 * across * down
        near_x = _offset(x >> x_shift, cut_left, mcu_size, 1)
        near_y = _offset(y >> y_shift, cut_top, row_size, 8)
        # Only halved axes are interpolated, and neither if that leaves a row of two samples or fewer.
        smooth_x = (across == 2) & (field(job, WIDTH) > 4)
        smooth_y = (down == 2) & (smooth_x | (across == 1))
        if smooth_x | smooth_y:
            far_x = _offset(_neighbor(x, field(job, WIDTH)), cut_left, mcu_size, 1)
            far_y = _offset(_neighbor(y, field(job, HEIGHT)), cut_top, row_size, 8)
            far_x, far_y = tl.where(smooth_x, far_x, near_x), tl.where(smooth_y, far_y, near_y)
            bias = tl.where(smooth_x & smooth_y, 8 - (x & 1), 4 + 4 * tl.where(smooth_x, x & 1, y & 1))
            second = _blend(chroma, near_x, far_x, near_y, far_y, bias)
            third = _blend(chroma + 64, near_x, far_x, near_y, far_y, bias)
        else:
            second = tl.load(chroma + (near_y + near_x)).to(tl.int32)
            third = tl.load(chroma + 64 + (near_y + near_x)).to(tl.int32)

    red, green, blue = first, second, third
    if space == YCBCR:
        red = _add_clamped(first, 91881 * (third - 128))
        green = _add_clamped(first, -22554 * (second - 128) - 46802 * (third - 128))
        blue = _add_clamped(first, 116130 * (second - 128))

    pixels += tl.load(job + FIRST_BYTE) + (row * window_width + column) * channels
    inside = (column < window_width) & (row < window_height)
    if channels == 1:
        tl.store(pixels, 19595 * red + 38470 * green + 7471 * blue + 32768 >> 16, inside)  # as in Pillow
    else:
        tl.store(pixels, red, inside)
        tl.store(pixels + 1, green, inside)
        tl.store(pixels + 2, blue, inside)
