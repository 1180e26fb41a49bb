"""From coefficients to samples, with the integer arithmetic of libjpeg's accurate ("islow") transform."""

import triton
import triton.language as tl

from rocal_py.codecs.jpeg.gpu.jobs import (
    ACROSS,
    COLUMNS,
    DOWN,
    FILE_START,
    FIRST_BLOCK,
    MCU_BLOCKS,
    QUANTIZATION,
    field,
    job_of,
)

_CONSTANT_BITS = tl.constexpr(13)
_KEPT_BITS = tl.constexpr(2)
"""Of fraction, between the two passes."""


@triton.jit
def _zigzag(place: tl.tensor) -> tl.tensor:
    """From column * 8 + row to the place in the scan, which walks the diagonals to and fro."""
    mirrored = place // 8 + place % 8 > 7
    place = tl.where(mirrored, 63 - place, place)
    column, row = place // 8, place % 8
    diagonal = column + row
    place = diagonal * (diagonal + 1) // 2 + tl.where(diagonal % 2 == 1, row, column)
    return tl.where(mirrored, 63 - place, place)


@triton.jit
def _steps(file: tl.tensor, job: tl.tensor, component: tl.constexpr) -> tl.tensor:
    steps = tl.load(file + tl.load(job + QUANTIZATION + component) + _zigzag(tl.arange(0, 64)))
    return tl.reshape(steps.to(tl.int32), (1, 8, 8))


@triton.jit
def _transform(x: tl.tuple, shift: tl.constexpr) -> tl.tuple:
    """The 8-point inverse DCT of Loeffler, Ligtenberg and Moschytz, rounded after `shift` bits."""
    half = tl.full((), 1, tl.int32) << shift - 1
    total, difference = (x[0] + x[4] << _CONSTANT_BITS) + half, (x[0] - x[4] << _CONSTANT_BITS) + half
    turned = (x[2] + x[6]) * 4433
    outer, inner = turned + x[2] * 6270, turned - x[6] * 15137
    even0, even1, even2, even3 = total + outer, difference + inner, difference - inner, total - outer

    shared = (x[1] + x[3] + x[5] + x[7]) * 9633
    of17, of35 = (x[1] + x[7]) * -7373, (x[3] + x[5]) * -20995
    of37, of15 = shared - (x[3] + x[7]) * 16069, shared - (x[1] + x[5]) * 3196
    odd0, odd1 = x[1] * 12299 + of17 + of15, x[3] * 25172 + of35 + of37
    odd2, odd3 = x[5] * 16819 + of35 + of15, x[7] * 2446 + of17 + of37
    return (
        even0 + odd0 >> shift,
        even1 + odd1 >> shift,
        even2 + odd2 >> shift,
        even3 + odd3 >> shift,
        even3 - odd3 >> shift,
        even2 - odd2 >> shift,
        even1 - odd1 >> shift,
        even0 - odd0 >> shift,
    )


@triton.jit
def _stack(x: tl.tuple) -> tl.tensor:
    """Eight tensors of (blocks, 8), along a new last axis."""
    even = tl.join(tl.join(x[0], x[4]), tl.join(x[2], x[6]))
    odd = tl.join(tl.join(x[1], x[5]), tl.join(x[3], x[7]))
    return tl.reshape(tl.join(even, odd), (x[0].shape[0], 8, 8))


@triton.jit
def _unstack(stacked: tl.tensor) -> tl.tuple:
    even, odd = tl.split(tl.reshape(stacked, (stacked.shape[0], 8, 2, 2, 2)))
    x04, x26 = tl.split(even)
    x15, x37 = tl.split(odd)
    x0, x4 = tl.split(x04)
    x2, x6 = tl.split(x26)
    x1, x5 = tl.split(x15)
    x3, x7 = tl.split(x37)
    return x0, x1, x2, x3, x4, x5, x6, x7


@triton.jit(do_not_specialize=["job_count"])
def invert_blocks(
    data: tl.tensor,
    jobs: tl.tensor,
    job_count: tl.tensor,
    coefficients: tl.tensor,
    samples: tl.tensor,
    group: tl.constexpr,
) -> None:
    """Turns each block into 8 rows of 8 samples. A job's blocks are padded to whole groups."""
    first = tl.program_id(0).to(tl.int64) * group
    job = jobs + job_of(first, jobs, job_count, FIRST_BLOCK) * COLUMNS
    block = (first - tl.load(job + FIRST_BLOCK)).to(tl.int32) + tl.arange(0, group)[:, None, None]
    chroma = block % field(job, MCU_BLOCKS) - field(job, ACROSS) * field(job, DOWN)
    file = data + tl.load(job + FILE_START)
    steps = tl.where(chroma == 0, _steps(file, job, 1), _steps(file, job, 2))
    steps = tl.where(chroma < 0, _steps(file, job, 0), steps)

    flat = tl.arange(0, group * 64)  # so that neighbouring threads read the same block
    levels = tl.load(coefficients + first * 64 + (flat // 64 * 64 + _zigzag(flat % 64)))
    rows = _unstack(tl.reshape(levels, (group, 8, 8)).to(tl.int32) * steps)
    between = _stack(_transform(rows, _CONSTANT_BITS - _KEPT_BITS))
    columns = _unstack(tl.permute(between, (0, 2, 1)))
    result = _stack(_transform(columns, _CONSTANT_BITS + _KEPT_BITS + 3))
    result = tl.minimum(tl.maximum(result + 128, 0), 255)
    tl.store(samples + first * 64 + flat, tl.reshape(result, (group * 64,)))
