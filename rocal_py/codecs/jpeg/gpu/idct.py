"""The GPU decoder's second stage: it dequantises coefficients and turns them into levels of Y, Cb and Cr."""

import operator
from typing import Any

import triton
import triton.language as tl

from rocal_py.builtins.common import select
from rocal_py.codecs.jpeg.gpu.jobs import (
    ACROSS,
    CHROMA_BITS,
    DOWN,
    FILE_START,
    FIRST_BLOCK,
    JOB_WORDS,
    LUMA_BITS,
    MCU_BLOCKS,
    QUANTIZATION,
    field,
    job_of,
)
from rocal_py.formulas import jpeg
from rocal_py.kernels.gpu.codegen import Formula
from rocal_py.kernels.gpu.generated import triton_function


def _transform(second_axis: bool, reduces: bool) -> Any:
    """Returns the inverse DCT along one axis, as a Triton function of eight tensors.

    If it `reduces`, a ninth has the logarithm of each block's side, and only so many results mean anything.
    """

    def formula(*arguments: Any) -> tuple[Any, ...]:
        def weighted_sum(frequencies: Any, weights: Any) -> Any:
            return sum(map(operator.mul, (arguments[frequency] for frequency in frequencies), weights))

        results = jpeg.inverse_dct(weighted_sum, 8, second_axis)
        for side_bits in range(3 if reduces else 0):
            for at, reduced in enumerate(jpeg.inverse_dct(weighted_sum, 1 << side_bits, second_axis)):
                results[at] = select(arguments[8] == side_bits, reduced, results[at])
        return tuple(results)

    return triton_function(Formula(formula, ("int32",) * (8 + reduces)))


_along_columns = _transform(second_axis=False, reduces=False)
_along_rows = _transform(second_axis=True, reduces=False)
_reduce_columns = _transform(second_axis=False, reduces=True)
_reduce_rows = _transform(second_axis=True, reduces=True)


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


@triton.jit
def _transposed(rows: tl.tuple) -> tl.tuple:
    """Returns the eight columns of blocks that are given as eight rows."""
    return _unstack(tl.permute(_stack(rows), (0, 2, 1)))


@triton.jit(do_not_specialize=["job_count"])
def inverse_dct(
    data: tl.tensor,
    jobs: tl.tensor,
    job_count: tl.tensor,
    coefficients: tl.tensor,
    levels: tl.tensor,
    program_blocks: tl.constexpr,
    reduces: tl.constexpr,
) -> None:
    """Turns each block of coefficients into 8 rows of 8 levels.

    A program does `program_blocks` blocks. Each job's blocks are padded to a multiple of that, so these all
    belong to one job. `reduces` must be set if any job has smaller blocks, which fill the top left corners.
    """
    first = tl.program_id(0).to(tl.int64) * program_blocks
    job = jobs + job_of(first, jobs, job_count, FIRST_BLOCK) * JOB_WORDS
    block = (first - tl.load(job + FIRST_BLOCK)).to(tl.int32) + tl.arange(0, program_blocks)[:, None, None]
    chroma = block % field(job, MCU_BLOCKS) - field(job, ACROSS) * field(job, DOWN)
    file = data + tl.load(job + FILE_START)
    quantizers = tl.where(chroma == 0, _quantization_table(file, job, 1), _quantization_table(file, job, 2))
    quantizers = tl.where(chroma < 0, _quantization_table(file, job, 0), quantizers)

    flat = tl.arange(0, program_blocks * 64)  # so that neighbouring threads read the same block
    quantized = tl.load(coefficients + first * 64 + (flat // 64 * 64 + _zigzag(flat % 64)))
    rows = _unstack(tl.reshape(quantized, (program_blocks, 8, 8)).to(tl.int32) * quantizers)
    if reduces:
        side_bits = tl.where(chroma < 0, field(job, LUMA_BITS), field(job, CHROMA_BITS))
        side_bits = tl.broadcast_to(tl.reshape(side_bits, (program_blocks, 1)), (program_blocks, 8))
        columns = _transposed(_reduce_columns(*rows, side_bits))
        result = _stack(_reduce_rows(*columns, side_bits))
    else:
        columns = _transposed(_along_columns(*rows))
        result = _stack(_along_rows(*columns))
    result = tl.minimum(tl.maximum(result, 0), 255)
    tl.store(levels + first * 64 + flat, tl.reshape(result, (program_blocks * 64,)))
