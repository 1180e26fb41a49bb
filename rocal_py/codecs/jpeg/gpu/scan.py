"""The kernels that read whole scans, to check them and to write their seek indexes.

A scan is cut into segments of equal size, with a lane for each. Only the first lane knows where a code
starts, but a lane that starts at a guess soon falls into step with the real codes.

1. `survey_segments` runs several times. A lane starts in the state in which the lane before it ended, and
   notes its own end and its sums: the markers, the MCUs and the DC differences that it has passed.
2. `add_up_sums` gives the totals at the end of each segment.
3. `write_points` reads each segment once more, knowing those totals. It finds fault with a file unless every
   lane started where the one before it ended, which proves them all right.

A state is one word, with a code's bit offset in the file, its `in_mcu` and its `in_block`. 0 is no state.
"""

import triton
import triton.language as tl

from rocal_py.codecs.jpeg import huffman, stuffing
from rocal_py.codecs.jpeg.gpu.huffman import (
    LOOKUP_SIZE,
    TABLES,
    add_to_dc,
    append_byte,
    new_point,
    read_code,
    step_past,
)
from rocal_py.codecs.jpeg.gpu.jobs import (
    ACROSS,
    DOWN,
    FILE_SIZE,
    FILE_START,
    FIRST_LANE,
    FIRST_POINT,
    JOB_WORDS,
    MCU_BLOCKS,
    MCU_COLUMNS,
    MCU_ROWS,
    RESTART,
    SCAN_START,
    SPAN,
    field,
    job_of,
)

# A lane's row of sums, or of totals. Its three DC sums count from its latest marker.
_MARKERS, _MCUS, _DC, SUMS = map(tl.constexpr, (0, 1, 2, 5))

# A job's results: a flag for a scan that has come to its end marker, a flag for a fault, and the points.
ENDED, FAULTY, POINTS = map(tl.constexpr, range(3))

_RST0, _EOI = tl.constexpr(stuffing.RST0), tl.constexpr(stuffing.EOI)
_MAX_VALUE_BITS = tl.constexpr(huffman.MAX_CODE_BITS - 16)


@triton.jit(do_not_specialize=["job_count", "lane_count"])
def survey_segments(
    data: tl.tensor,
    jobs: tl.tensor,
    job_count: tl.tensor,
    lane_count: tl.tensor,
    lookups: tl.tensor,
    states: tl.tensor,
    sums: tl.tensor,
    lanes: tl.constexpr,
    unroll: tl.constexpr,
    segment_bytes: tl.constexpr,
) -> None:
    """Reads each segment that has not yet been read from the state in which the one before it ends.

    `states` has each lane's start and end, and must begin as zeros. A lane may see the end that its neighbour
    had before this launch or the one that it has after it. Either will do.
    """
    lane, exists, row, first_bit, stop = _locate(jobs, job_count, lane_count, lanes, segment_bytes)
    job = jobs + row * JOB_WORDS
    start = tl.load(states + 2 * lane - 1, lane > field(job, FIRST_LANE), 0)
    start = tl.where(start == 0, first_bit.to(tl.int64), start)
    stale = exists & (start != tl.load(states + 2 * lane))

    zero = lane * 0
    lookups += row * (TABLES * LOOKUP_SIZE)
    end, passed = _read(data, job, lookups, start, stop, (zero, zero, zero, zero, zero), stale, None, unroll)
    tl.store(states + 2 * lane, start, stale)
    tl.store(states + 2 * lane + 1, end, stale)
    for column in tl.static_range(SUMS):
        tl.store(sums + lane * SUMS + column, passed[column], stale)


@triton.jit
def _join(
    resets: tl.tensor, total: tl.tensor, later_resets: tl.tensor, later_total: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Adds the sums of two runs of segments, unless the later one has started again from 0."""
    return resets + later_resets, tl.where(later_resets > 0, later_total, total + later_total)


@triton.jit
def add_up_sums(
    jobs: tl.tensor, sums: tl.tensor, totals: tl.tensor, chunk: tl.constexpr, segment_bytes: tl.constexpr
) -> None:
    """Writes the running totals of each job's sums. A program does one column of one job."""
    job = jobs + tl.program_id(0) // SUMS * JOB_WORDS
    column = tl.program_id(0) % SUMS
    first = field(job, FIRST_LANE)
    stop = first + tl.cdiv(field(job, FILE_SIZE) - field(job, SCAN_START), segment_bytes)
    carried = first * 0
    while first < stop:
        lane = first + tl.arange(0, chunk)
        resets = tl.load(sums + lane * SUMS + _MARKERS, (lane < stop) & (column >= _DC), 0)
        total = tl.load(sums + lane * SUMS + column, lane < stop, 0)
        resets, total = tl.associative_scan((resets, total), 0, _join)
        total += tl.where(resets > 0, 0, carried)
        tl.store(totals + lane * SUMS + column, total, lane < stop)
        first += chunk
        carried = tl.sum(tl.where(lane == first - 1, total, 0), 0)


@triton.jit(do_not_specialize=["job_count", "lane_count"])
def write_points(
    data: tl.tensor,
    jobs: tl.tensor,
    job_count: tl.tensor,
    lane_count: tl.tensor,
    lookups: tl.tensor,
    states: tl.tensor,
    totals: tl.tensor,
    results: tl.tensor,
    lanes: tl.constexpr,
    unroll: tl.constexpr,
    segment_bytes: tl.constexpr,
) -> None:
    """Writes each job's flags and all its points but the first to `results`, which must begin as zeros."""
    lane, exists, row, _, stop = _locate(jobs, job_count, lane_count, lanes, segment_bytes)
    job = jobs + row * JOB_WORDS
    follows = lane > field(job, FIRST_LANE)
    totals += (lane - 1) * SUMS
    passed = (
        tl.load(totals + _MARKERS, follows, 0),
        tl.load(totals + _MCUS, follows, 0),
        tl.load(totals + _DC, follows, 0),
        tl.load(totals + _DC + 1, follows, 0),
        tl.load(totals + _DC + 2, follows, 0),
    )
    _, _, last_marker = _intervals(job)
    in_scan = exists & (passed[0] <= last_marker)  # a file may hold anything after its end marker

    results += tl.load(job + FIRST_POINT) - POINTS
    start = tl.load(states + 2 * lane)
    out_of_step = follows & (start != tl.load(states + 2 * lane - 1, follows, 0))
    tl.store(results + FAULTY, 1, in_scan & out_of_step)
    lookups += row * (TABLES * LOOKUP_SIZE)
    _read(data, job, lookups, start, stop, passed, in_scan, results, unroll)


@triton.jit
def _locate(
    jobs: tl.tensor,
    job_count: tl.tensor,
    lane_count: tl.tensor,
    lanes: tl.constexpr,
    segment_bytes: tl.constexpr,
) -> tuple[tl.tensor, ...]:
    """Returns a program's lanes, which of them exist, their jobs, and their segments' ends in bits."""
    number = tl.program_id(0) * lanes + tl.arange(0, lanes)
    lane = tl.minimum(number, lane_count - 1)
    row = job_of(lane, jobs, job_count, FIRST_LANE)
    job = jobs + row * JOB_WORDS
    first = field(job, SCAN_START) + (lane - field(job, FIRST_LANE)) * segment_bytes
    stop = tl.minimum(first + segment_bytes, field(job, FILE_SIZE))
    return lane, number < lane_count, row, 8 * first, 8 * stop


@triton.jit
def _intervals(job: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Returns a scan's MCUs, the MCUs from one marker to the next, and the number of its end marker."""
    mcus = field(job, MCU_COLUMNS) * field(job, MCU_ROWS)
    interval = tl.where(field(job, RESTART) > 0, field(job, RESTART), mcus)
    return mcus, interval, (mcus - 1) // interval


@triton.jit
def _zeros_ahead(zeros: tl.tensor, bit_count: tl.tensor) -> tl.tensor:
    """Returns how many stuffed zeros were dropped from a lane's unread bits.

    `zeros` has four bits for each of the lane's bytes, which are 1 if such a zero came after that byte.
    """
    unread = zeros << (28 - (bit_count - 1 >> 1 & 28))
    return unread * 0x11111111 >> 28 & 15


@triton.jit
def _read(
    data: tl.tensor,
    job: tl.tensor,
    lookups: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    passed: tl.tuple,
    live: tl.tensor,
    results: tl.tensor,
    unroll: tl.constexpr,
) -> tuple[tl.tensor, tl.tuple]:
    """Has the `live` lanes read codes from the state `start` until they are at or past the bit `stop`.

    Unless `results` is None, it also checks the codes and the markers, and writes the points. Whatever the
    bytes hold, each turn moves a lane on, and a lane reads only its file and writes only its job's results.

    Returns:
        The state in which each lane ends, and the sums `passed` with those of the segment added.
    """
    file, file_size = data + tl.load(job + FILE_START), field(job, FILE_SIZE)
    mcu_blocks = field(job, MCU_BLOCKS)
    luma_blocks = field(job, ACROSS) * field(job, DOWN)
    markers, mcu, dc0, dc1, dc2 = passed
    offset = start.to(tl.int32)
    in_mcu, in_block = (start >> 40).to(tl.int32), (start >> 32).to(tl.int32) & 0xFF
    live = live & (offset < stop)

    byte_at = offset >> 3
    bits = start * 0
    bit_count = -(offset & 7)
    zeros = offset * 0
    previous_byte = offset * 0
    at_marker = offset < 0  # whether the bits end with a marker, whose second byte is `previous_byte`
    if results is not None:
        mcus, interval, last_marker = _intervals(job)
        span = field(job, SPAN)
        point_number = mcu // span + 1

    # Each turn reads one code, if the lane holds enough bits for any, and takes in a byte, if it has room.
    while tl.max(live.to(tl.int32), 0) > 0:
        for _ in tl.static_range(unroll):
            wanted = live & (bit_count <= 56) & ~at_marker
            byte = tl.load(file + byte_at, wanted & (byte_at < file_size), 0xFF).to(tl.int32)
            byte = tl.where(wanted, byte, 0)

            ready = live & ((bit_count >= 40) | at_marker)  # the last 8 bits may be half of a marker
            ahead = (bits << (64 - bit_count & 63) >> 32).to(tl.uint32)
            is_dc = in_block == 0
            is_last = in_mcu == mcu_blocks - 1
            used, size, run, value = read_code(lookups, ahead, in_mcu < luma_blocks, is_dc, ready)

            # A lane may not know when a marker is due. But the padding before one is ones, which no code is.
            jumps = ready & at_marker & (used > bit_count - 16)
            decodes = ready & ~jumps
            if results is not None:
                is_end = markers == last_marker
                is_due = (mcu == tl.minimum((markers + 1) * interval, mcus)) & is_dc & (in_mcu == 0)
                is_right = previous_byte == tl.where(is_end, _EOI, (markers & 7) + _RST0)
                faulty = jumps & ~(is_due & is_right & (bit_count < 24))
                faulty |= decodes & ((size > _MAX_VALUE_BITS) | (in_block + run > 63))
                tl.store(results + ENDED, 1, jumps & is_end)
                live = live & ~(jumps & is_end)

            dc0, dc1, dc2 = add_to_dc(dc0, dc1, dc2, value, is_dc, in_mcu - luma_blocks)
            in_mcu, in_block, ends_block = step_past(in_mcu, in_block, is_last, size, run, decodes)
            mcu += (ends_block & is_last).to(tl.int32)
            bit_count = tl.where(jumps, 0, bit_count - used)
            dropped = tl.where(jumps, 0, _zeros_ahead(zeros, bit_count))
            offset = tl.where(ready, 8 * (byte_at - dropped) - bit_count, offset)
            if results is not None:
                at_point = decodes & (mcu == point_number * span) & (mcu < mcus)
                point, fits = new_point(offset, dc0, dc1, dc2)
                tl.store(results + POINTS + point_number, point, at_point)
                tl.store(results + FAULTY, 1, faulty | (at_point & ~fits))
                point_number += at_point.to(tl.int32)

            markers += jumps.to(tl.int32)
            in_mcu, in_block = tl.where(jumps, 0, in_mcu), tl.where(jumps, 0, in_block)
            dc0, dc1, dc2 = tl.where(jumps, 0, dc0), tl.where(jumps, 0, dc1), tl.where(jumps, 0, dc2)

            escaped = wanted & (previous_byte == 0xFF)
            at_marker = (at_marker & ~jumps) | (escaped & (byte != 0))
            zeros = tl.where(escaped & (byte == 0), zeros | 1, tl.where(wanted, zeros << 4, zeros))
            bits, bit_count = append_byte(bits, bit_count, byte, previous_byte, wanted)
            previous_byte = tl.where(wanted | jumps, byte, previous_byte)
            byte_at += wanted.to(tl.int32)
            live = live & (offset < stop)

    end = (in_mcu << 8 | in_block).to(tl.int64) << 32 | offset.to(tl.int64)
    return end, (markers, mcu, dc0, dc1, dc2)
