"""The table that the kernels work from: a row of 64-bit integers for each window."""

import numpy as np
import triton
import triton.language as tl

from rocal_py.codecs.jpeg import gpu_support

(
    # In the batch's bytes
    FILE_START,
    FILE_SIZE,
    FIRST_ENTRY,
    # The image
    WIDTH,
    HEIGHT,
    SPACE,
    ACROSS,
    DOWN,
    MCU_BLOCKS,
    MCU_COLUMNS,
    SPAN,
    RESTART,
    # The window, in pixels
    LEFT,
    TOP,
    WINDOW_WIDTH,
    WINDOW_HEIGHT,
    # The cut: the MCUs that the window needs
    CUT_LEFT,
    CUT_TOP,
    CUT_COLUMNS,
    ROW_LANES,
    # Where its share of each stage starts
    FIRST_LANE,
    FIRST_BLOCK,
    FIRST_TILE,
    FIRST_BYTE,
    # In the file: four Huffman tables, and three of quantization steps
    HUFFMAN,
) = map(tl.constexpr, range(25))
QUANTIZATION = tl.constexpr(HUFFMAN.value + 4)
COLUMNS = tl.constexpr(QUANTIZATION.value + 3)

_COLUMNS = {
    name.lower(): column.value for name, column in globals().items() if isinstance(column, tl.constexpr)
}
JOB = np.dtype(
    [(name, np.int64) for name in sorted(_COLUMNS, key=_COLUMNS.__getitem__)[: HUFFMAN.value]]
    + [("huffman", np.int64, 4), ("quantization", np.int64, 3)]
)
"""The same row, as the host writes it."""

GRAY, YCBCR, RGB = map(tl.constexpr, (gpu_support.GRAY, gpu_support.YCBCR, gpu_support.RGB))


@triton.jit
def field(job: tl.tensor, column: tl.constexpr) -> tl.tensor:
    """For all but offsets into the whole batch, 32 bits are enough."""
    return tl.load(job + column).to(tl.int32)


@triton.jit
def job_of(item: tl.tensor, jobs: tl.tensor, count: tl.tensor, firsts: tl.constexpr) -> tl.tensor:
    """The row that a lane, block or tile belongs to, by bisecting the column of each row's first one."""
    row = (item * 0).to(tl.int32)
    while count > 1:
        half = count // 2
        row = tl.where(tl.load(jobs + (row + half) * COLUMNS + firsts) <= item, row + half, row)
        count -= half
    return row
