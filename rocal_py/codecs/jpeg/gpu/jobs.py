"""The table of jobs that the GPU decoder's kernels work from.

A job is one window to decode or one file to index, and is a row of 64-bit integers. The constants here number
its columns.
"""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from rocal_py.builtins.compiler import inline
from rocal_py.codecs import record
from rocal_py.codecs.jpeg.segments import mcu_blocks

(
    # In the batch's bytes
    FILE_START,
    FILE_SIZE,
    FIRST_POINT,  # of the seek index; for the indexer, in the words of its results
    # The image
    SCAN_START,
    SPACE,  # GRAY, YCBCR or RGB
    ACROSS,  # an MCU's width, in luma blocks
    DOWN,  # and its height
    MCU_BLOCKS,  # of all components
    MCU_COLUMNS,
    MCU_ROWS,
    SPAN,  # MCUs from one point of the index to the next
    RESTART,  # MCUs from one restart marker to the next, or 0
    # The image at the size that it is decoded to
    WIDTH,
    HEIGHT,
    LUMA_BITS,  # the logarithm of a decoded block's side
    CHROMA_BITS,
    SHIFT_X,  # these four are as in `Upsampling`
    SHIFT_Y,
    SMOOTH_X,
    SMOOTH_Y,
    # The window, in pixels
    LEFT,
    TOP,
    WINDOW_WIDTH,
    WINDOW_HEIGHT,
    # The cut: the MCUs that the window needs
    CUT_LEFT,
    CUT_TOP,
    CUT_COLUMNS,
    ROW_LANES,  # the lanes that decode each row of the cut
    # Where the job's share of the batch's lanes, blocks, tiles and output starts
    FIRST_LANE,
    FIRST_BLOCK,
    FIRST_TILE,
    FIRST_BYTE,
    # Where in the file the four Huffman tables are, and then the three quantisation tables
    HUFFMAN,
) = map(tl.constexpr, range(33))
QUANTIZATION = tl.constexpr(HUFFMAN.value + 4)
JOB_WORDS = tl.constexpr(QUANTIZATION.value + 3)

_COLUMNS = {
    name.lower(): column.value for name, column in globals().items() if isinstance(column, tl.constexpr)
}
JOB = np.dtype(
    [(name, np.int64) for name in sorted(_COLUMNS, key=_COLUMNS.__getitem__)[: HUFFMAN.value]]
    + [("huffman", np.int64, 4), ("quantization", np.int64, 3)]
)
"""The same row, as the host writes it."""

GRAY, YCBCR, RGB = map(tl.constexpr, (record.GRAY, record.YCBCR, record.RGB))


@inline
def fill_job(job: Any, image: Any) -> None:
    """Copies what all kernels need of an image record to a job."""
    job.file_start = image["start"]
    job.file_size = image["size"]
    job.scan_start = image["scan_start"]
    job.span = image["span"]
    job.restart = image["restart"]
    job.space = image["color_space"]
    job.across, job.down = image["across"][0], image["down"][0]
    job.mcu_blocks = mcu_blocks(image)
    job.mcu_columns, job.mcu_rows = image["mcu_columns"], image["mcu_rows"]
    for table in range(4):
        job.huffman[table] = image["huffman"][table]
    for table in range(3):
        job.quantization[table] = image["quantization"][table]


@inline
def ceil_div(number: int, divisor: int) -> int:
    """Returns the quotient, rounded up."""
    return (number + divisor - 1) // divisor


@triton.jit
def field(job: tl.tensor, column: tl.constexpr) -> tl.tensor:
    """Returns a job's column as int32, which is enough for all but offsets into the whole batch."""
    return tl.load(job + column).to(tl.int32)


@triton.jit
def job_of(item: tl.tensor, jobs: tl.tensor, count: tl.tensor, firsts: tl.constexpr) -> tl.tensor:
    """Returns the number of the job that a lane, block or tile belongs to.

    It bisects the column `firsts`, which holds the first such item of each of the `count` jobs.
    """
    row = (item * 0).to(tl.int32)
    while count > 1:
        half = count // 2
        row = tl.where(tl.load(jobs + (row + half) * JOB_WORDS + firsts) <= item, row + half, row)
        count -= half
    return row
