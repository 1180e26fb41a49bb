"""The GPU decoder's second stage: it dequantises coefficients and turns them into samples.

The inverse DCT has the integer arithmetic of libjpeg's accurate ("islow") transform.
"""

import triton
import triton.language as tl

from rocal_py.codecs.jpeg.gpu.jobs import (
    ACROSS,
    DOWN,
    FILE_START,
    FIRST_BLOCK,
    JOB_WORDS,
    MCU_BLOCKS,
    QUANTIZATION,
    field,
    job_of,
)

_CONSTANT_BITS = tl.constexpr(13)
_KEPT_BITS = tl.constexpr(2)
"""The bits of fraction that are kept between the transform along one axis and that along the other."""


@triton.jit
def _zigzag(index: tl.tensor) -> tl.tensor:
    """Returns the place of coefficient `column * 8 + row` in the scan's zigzag order."""
    mirrored = index // 8 + index % 8 > 7
    index = tl.where(mirrored, 63 - index, index)
    column, row = index // 8, index % 8
    diagonal = column + row
    index = diagonal * (diagonal + 1) // 2 + tl.where(diagonal % 2 == 1, row, column)
    return tl.where(mirrored, 63 - index, index)


@triton.jit
def _quantization_table(file: tl.tensor, job: tl.tensor, component: tl.constexpr) -> tl.tensor:
    """Returns a component's quantisation table, in the shape (1, columns, rows)."""
    quantizers = tl.load(file + tl.load(job + QUANTIZATION + component) + _zigzag(tl.arange(0, 64)))
    return tl.reshape(quantizers.to(tl.int32), (1, 8, 8))


@triton.jit
def _transform(x: tl.tuple, shift: tl.constexpr) -> tl.tuple:
    """Applies the 8-point inverse DCT of Loeffler, Ligtenberg and Moschytz, and rounds off `shift` bits."""
    half = tl.full((), 1, tl.int32) << shift - 1
    total, difference = (x[0] + x[4] << _CONSTANT_BITS) + half, (x[0] - x[4] << _CONSTANT_BITS) + half
    rotated = (x[2] + x[6]) * 4433
    outer, inner = rotated + x[2] * 6270, rotated - x[6] * 15137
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
    """Stacks eight tensors of shape (blocks, 8) along a new last axis."""
    even = tl.join(tl.join(x[0], x[4]), tl.join(x[2], x[6]))
    odd = tl.join(tl.join(x[1], x[5]), tl.join(x[3], x[7]))
    return tl.reshape(tl.join(even, odd), (x[0].shape[0], 8, 8))


@triton.jit
def _unstack(stacked: tl.tensor) -> tl.tuple:
    """Splits a tensor of shape (blocks, 8, 8) along its last axis, which undoes `_stack`."""
    even, odd = tl.split(tl.reshape(stacked, (stacked.shape[0], 8, 2, 2, 2)))
    x04, x26 = tl.split(even)
    x15, x37 = tl.split(odd)
    x0, x4 = tl.split(x04)
    x2, x6 = tl.split(x26)
    x1, x5 = tl.split(x15)
    x3, x7 = tl.split(x37)
    return x0, x1, x2, x3, x4, x5, x6, x7


@triton.jit(do_not_specialize=["job_count"])
def inverse_dct(
    data: tl.tensor,
    jobs: tl.tensor,
    job_count: tl.tensor,
    coefficients: tl.tensor,
    samples: tl.tensor,
    group: tl.constexpr,
) -> None:
    """Turns each block of coefficients into 8 rows of 8 samples.

    A program does `group` blocks. Each job's blocks are padded to whole groups, so these all belong to one
    job.
    """
    first = tl.program_id(0).to(tl.int64) * group
    job = jobs + job_of(first, jobs, job_count, FIRST_BLOCK) * JOB_WORDS
    block = (first - tl.load(job + FIRST_BLOCK)).to(tl.int32) + tl.arange(0, group)[:, None, None]
    chroma = block % field(job, MCU_BLOCKS) - field(job, ACROSS) * field(job, DOWN)
    file = data + tl.load(job + FILE_START)
    quantizers = tl.where(chroma == 0, _quantization_table(file, job, 1), _quantization_table(file, job, 2))
    quantizers = tl.where(chroma < 0, _quantization_table(file, job, 0), quantizers)

    flat = tl.arange(0, group * 64)  # so that neighbouring threads read the same block
    quantized = tl.load(coefficients + first * 64 + (flat // 64 * 64 + _zigzag(flat % 64)))
    rows = _unstack(tl.reshape(quantized, (group, 8, 8)).to(tl.int32) * quantizers)
    between = _stack(_transform(rows, _CONSTANT_BITS - _KEPT_BITS))
    columns = _unstack(tl.permute(between, (0, 2, 1)))
    result = _stack(_transform(columns, _CONSTANT_BITS + _KEPT_BITS + 3))
    result = tl.minimum(tl.maximum(result + 128, 0), 255)
    tl.store(samples + first * 64 + flat, tl.reshape(result, (group * 64,)))
