"""The GPU decoder's first stage: it decodes a scan's Huffman codes to coefficients.

The seek index makes that parallel: each lane (one element of a Triton block) decodes one span of MCUs.
The functions that read one code serve `scan` too. A lane's `in_mcu` is the number of the block that it is in,
and its `in_block` that of the next coefficient.
"""

import torch
import triton
import triton.language as tl

from rocal_py.codecs.jpeg import index, segments
from rocal_py.codecs.jpeg.gpu.jobs import (
    ACROSS,
    CUT_COLUMNS,
    CUT_LEFT,
    CUT_TOP,
    DOWN,
    FILE_SIZE,
    FILE_START,
    FIRST_BLOCK,
    FIRST_LANE,
    FIRST_POINT,
    HUFFMAN,
    JOB_WORDS,
    MCU_BLOCKS,
    MCU_COLUMNS,
    RESTART,
    ROW_LANES,
    SPAN,
    field,
    job_of,
)
from rocal_py.codecs.jpeg.stuffing import RST0
from rocal_py.kernels.gpu.launcher import Launcher

# `segments` explains the look-up table. An entry is symbol << 8 | bits of the code and its value.
_SHORT_BITS = tl.constexpr(segments.GPU_SHORT_CODE_BITS)
_FIRST_LONG_CODE = tl.constexpr(segments.GPU_FIRST_LONG_CODE)
_DROPPED_BITS = tl.constexpr(16 - _SHORT_BITS.value)
_LONG_SHIFT = tl.constexpr(_FIRST_LONG_CODE.value - (_FIRST_LONG_CODE.value >> _DROPPED_BITS.value))
LOOKUP_SIZE = tl.constexpr(4096)
TABLES = tl.constexpr(4)

_OFFSET_BITS = tl.constexpr(index.OFFSET_BITS)
_DC_BITS = tl.constexpr(index.DC_BITS)
_OFFSET_MASK = tl.constexpr((1 << index.OFFSET_BITS) - 1)
_DC_BIAS = tl.constexpr(1 << index.DC_BITS - 1)
_FIRST_MARKER = tl.constexpr(0xFF00 | RST0)
_NEVER = tl.constexpr(2**30)


@triton.jit
def _build_lookups(data: tl.tensor, jobs: tl.tensor, lookups: tl.tensor) -> None:
    """Expands each job's four Huffman tables into look-up tables. A program does one table."""
    job = jobs + tl.program_id(0) // TABLES * JOB_WORDS
    file = data + tl.load(job + FILE_START)
    last = field(job, FILE_SIZE) - 1
    lookup_index = tl.arange(0, LOOKUP_SIZE)
    counts = field(job + tl.program_id(0) % TABLES, HUFFMAN)
    ahead = tl.minimum(lookup_index << _DROPPED_BITS, lookup_index + _LONG_SHIFT)

    # Bits that are no code get the longest length, so that even they move a lane on. Their symbol is the
    # file's first byte, 0xFF, which stands for a longer value than any real code has.
    lengths = tl.full((LOOKUP_SIZE,), 16, tl.int32)
    symbol_at = tl.zeros((LOOKUP_SIZE,), tl.int32)
    first_code = counts * 0
    first_symbol = counts + 16
    for length in range(1, 17):
        count = tl.load(file + counts + (length - 1)).to(tl.int32)
        rank = (ahead - first_code) >> (16 - length)
        found = (rank >= 0) & (rank < count)
        lengths = tl.where(found, length, lengths)
        symbol_at = tl.where(found, first_symbol + rank, symbol_at)
        first_code += count << (16 - length)
        first_symbol += count
    symbol = tl.load(file + tl.minimum(symbol_at, last)).to(tl.int32)
    targets = lookups + tl.program_id(0) * LOOKUP_SIZE + lookup_index
    tl.store(targets, symbol << 8 | lengths + (symbol & 15))


launch_build = Launcher(_build_lookups, num_warps=8)


def new_lookups(data: torch.Tensor, jobs: torch.Tensor, job_count: int) -> torch.Tensor:
    """Launches the building of every job's look-up tables, and returns the tensor that they will be in."""
    lookups = data.new_empty(job_count * TABLES.value * LOOKUP_SIZE.value, dtype=torch.int16)
    launch_build(job_count * TABLES.value, (data, jobs, lookups))
    return lookups


@triton.jit
def append_byte(
    bits: tl.tensor, bit_count: tl.tensor, byte: tl.tensor, previous_byte: tl.tensor, wanted: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Returns a lane's bits and their count with a byte added at the low end, unless it is a stuffed zero."""
    added = tl.where(wanted & ((previous_byte != 0xFF) | (byte != 0)), 8, 0)
    return bits << added | byte, bit_count + added


@triton.jit
def read_code(
    lookups: tl.tensor, ahead: tl.tensor, is_luma: tl.tensor, is_dc: tl.tensor, wanted: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """Reads the code at the high end of `ahead`, which is uint32.

    Returns:
        The bits that the code and its value take, the bits of the value alone, the run of zeros before the
        value, and the value. All are 0 for a lane that is not `wanted`.
    """
    top = (ahead >> 16).to(tl.int32)
    table = tl.where(is_luma, 0, 2 * LOOKUP_SIZE) + tl.where(is_dc, 0, LOOKUP_SIZE)
    lookup_index = table + tl.maximum(top >> _DROPPED_BITS, top - _LONG_SHIFT)
    code = tl.load(lookups + lookup_index, wanted, 0).to(tl.int32)
    used = code & 31
    size = code >> 8 & 15
    ones = (1 << size) - 1
    value = (ahead >> (32 - used & 31).to(tl.uint32)).to(tl.int32) & ones
    return used, size, code >> 12 & 15, tl.where(value > ones >> 1, value, value - ones)


@triton.jit
def add_to_dc(
    dc0: tl.tensor, dc1: tl.tensor, dc2: tl.tensor, value: tl.tensor, is_dc: tl.tensor, chroma: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Returns the three DC values after a code. `chroma` is 0 for Cb, 1 for Cr and negative for luma."""
    return (
        dc0 + tl.where(is_dc & (chroma < 0), value, 0),
        dc1 + tl.where(is_dc & (chroma == 0), value, 0),
        dc2 + tl.where(is_dc & (chroma > 0), value, 0),
    )


@triton.jit
def step_past(
    in_mcu: tl.tensor,
    in_block: tl.tensor,
    is_last: tl.tensor,
    size: tl.tensor,
    run: tl.tensor,
    decodes: tl.tensor,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Returns `in_mcu` and `in_block` after a code, and whether that code ends its block.

    `is_last` is whether the block is the last of its MCU.
    """
    ends_block = decodes & ((in_block + run >= 63) | ((in_block != 0) & (size == 0) & (run != 15)))
    in_block = tl.where(ends_block, 0, in_block + run + decodes.to(tl.int32))
    return tl.where(ends_block, tl.where(is_last, 0, in_mcu + 1), in_mcu), in_block, ends_block


@triton.jit
def new_point(
    offset: tl.tensor, dc0: tl.tensor, dc1: tl.tensor, dc2: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Returns a point of the seek index, and whether the DC values fit in it."""
    dc0, dc1, dc2 = dc0 + _DC_BIAS, dc1 + _DC_BIAS, dc2 + _DC_BIAS
    values = (dc0 | dc1 << _DC_BITS).to(tl.int64) | dc2.to(tl.int64) << 2 * _DC_BITS
    return offset.to(tl.int64) | values << _OFFSET_BITS, (dc0 | dc1 | dc2) >> _DC_BITS == 0


@triton.jit
def _dc_of(point: tl.tensor, component: tl.constexpr) -> tl.tensor:
    """Returns a component's DC value from a point of the seek index."""
    biased = (point >> (_OFFSET_BITS + _DC_BITS * component)).to(tl.int32) & _DC_BIAS * 2 - 1
    return biased - _DC_BIAS


@triton.jit(do_not_specialize=["job_count", "lane_count"])
def decode_spans(
    data: tl.tensor,
    jobs: tl.tensor,
    job_count: tl.tensor,
    lane_count: tl.tensor,
    lookups: tl.tensor,
    coefficients: tl.tensor,
    lanes: tl.constexpr,
    unroll: tl.constexpr,
) -> None:
    """Decodes the blocks of every job's cut, and writes their non-zero coefficients in zigzag order.

    `coefficients` must start as zeros. Whatever the bytes and the index hold, a lane reads only its own
    file and writes only its own blocks.
    """
    lane = tl.minimum(tl.program_id(0) * lanes + tl.arange(0, lanes), lane_count - 1)
    row = job_of(lane, jobs, job_count, FIRST_LANE)
    job = jobs + row * JOB_WORDS
    lookups += row * (TABLES * LOOKUP_SIZE)
    span = field(job, SPAN)
    mcu_blocks = field(job, MCU_BLOCKS)
    cut_columns = field(job, CUT_COLUMNS)
    luma_blocks = field(job, ACROSS) * field(job, DOWN)

    # Each row of the cut has a lane for every span that may reach into it.
    lane -= field(job, FIRST_LANE)
    cut_row = lane // field(job, ROW_LANES)
    row_lane = lane % field(job, ROW_LANES)
    row_start = (field(job, CUT_TOP) + cut_row) * field(job, MCU_COLUMNS) + field(job, CUT_LEFT)
    span_number = row_start // span + row_lane
    mcu = span_number * span
    coefficients += (tl.load(job + FIRST_BLOCK) + cut_row * cut_columns * mcu_blocks) * 64
    block = (mcu - row_start) * mcu_blocks  # negative to the left of the cut
    stop = tl.minimum(mcu + span - row_start, cut_columns) * mcu_blocks
    live = (block < stop) & (tl.program_id(0) * lanes + tl.arange(0, lanes) < lane_count)

    points = (data + tl.load(job + FIRST_POINT)).to(tl.pointer_type(tl.int64))
    point = tl.load(points + span_number, live, 0)
    offset = (point & _OFFSET_MASK).to(tl.int32)
    dc0, dc1, dc2 = _dc_of(point, 0), _dc_of(point, 1), _dc_of(point, 2)

    restart = field(job, RESTART)
    intervals = tl.maximum(tl.cdiv(mcu, tl.maximum(restart, 1)), 1)
    until_marker = tl.where(restart > 0, intervals * restart - mcu, _NEVER)
    marker = intervals - 1

    pairs = (data + tl.load(job + FILE_START)).to(tl.pointer_type(tl.uint16))
    pair_at = offset >> 4
    pair_count = (field(job, FILE_SIZE) + 1) >> 1
    bits = tl.zeros((lanes,), tl.int64)
    bit_count = -(offset & 15)
    previous_byte = lane * 0
    in_mcu = lane * 0
    in_block = lane * 0

    # Each turn reads one code, if the lane holds enough bits for any, and takes in two bytes, if it has room.
    while tl.max(live.to(tl.int32), 0) > 0:
        for _ in tl.static_range(unroll):
            wanted = live & (bit_count <= 48)
            pair = tl.load(pairs + pair_at, wanted & (pair_at < pair_count), 0).to(tl.int32)

            ready = live & (bit_count >= 32)
            ahead = (bits >> (bit_count - 32 & 63)).to(tl.uint32)
            top = (ahead >> 16).to(tl.int32)
            decodes = ready & (until_marker != 0)
            seeks = ready & (until_marker == 0)
            is_dc = in_block == 0
            is_luma = in_mcu < luma_blocks
            is_last = in_mcu == mcu_blocks - 1
            used, size, run, value = read_code(lookups, ahead, is_luma, is_dc, decodes)

            dc0, dc1, dc2 = add_to_dc(dc0, dc1, dc2, value, is_dc, in_mcu - luma_blocks)
            value = tl.where(is_dc, tl.where(is_luma, dc0, tl.where(is_last, dc2, dc1)), value)
            writes = decodes & (value != 0) & (block >= 0) & (in_block + run < 64)
            tl.store(coefficients + (block * 64 + (in_block + run)), value, writes)

            in_mcu, in_block, ends_block = step_past(in_mcu, in_block, is_last, size, run, decodes)
            block += ends_block.to(tl.int32)
            until_marker -= (ends_block & is_last).to(tl.int32)

            # Before a restart marker come padding bits, and perhaps stray bytes.
            padding = bit_count & 7
            found = seeks & (padding == 0) & (top == (marker & 7) + _FIRST_MARKER)
            bit_count -= tl.where(seeks, tl.where(found, 16, tl.where(padding == 0, 8, padding)), used)
            until_marker = tl.where(found, restart, until_marker)
            marker += found.to(tl.int32)
            dc0, dc1, dc2 = tl.where(found, 0, dc0), tl.where(found, 0, dc1), tl.where(found, 0, dc2)

            bits, bit_count = append_byte(bits, bit_count, pair & 0xFF, previous_byte, wanted)
            bits, bit_count = append_byte(bits, bit_count, pair >> 8, pair & 0xFF, wanted)
            previous_byte = tl.where(wanted, pair >> 8, previous_byte)
            pair_at += wanted.to(tl.int32)
            live = live & (block < stop) & (pair_at < pair_count + 8)
