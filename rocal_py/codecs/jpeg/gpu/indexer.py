"""Builds the seek indexes of a batch's JPEGs on the GPU, so that the CPU need not read their scans."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, copy_bytes
from rocal_py.codecs.jpeg.gpu import scan
from rocal_py.codecs.jpeg.gpu.huffman import new_lookups
from rocal_py.codecs.jpeg.gpu.jobs import JOB, ceil_div, fill_job
from rocal_py.codecs.jpeg.index import index_of, new_point
from rocal_py.codecs.record import Records
from rocal_py.kernels.gpu.launcher import Launcher, staging_buffer

_ENDED, _FAULTY, _POINTS, _SUMS = (
    number.value for number in (scan.ENDED, scan.FAULTY, scan.POINTS, scan.SUMS)
)

_survey_segments = Launcher(scan.survey_segments, num_warps=1)
_add_up_sums = Launcher(scan.add_up_sums, num_warps=1)
_write_points = Launcher(scan.write_points, num_warps=1)


class Shapes(NamedTuple):
    """How the work of indexing is cut up.

    In ImageNet's photographs, half of all guesses fall into step within 40 bytes and 99% within 900. The
    worst guess in each of 200 files took 510 bytes at the median, and 4,500 at most.
    """

    segment_bytes: int = 512
    rounds: int = 12
    """The launches of `survey_segments`. Each gives a guess one more segment in which to come right."""
    lanes: int = 32
    """The segments that a program reads side by side."""
    unroll: int = 2
    """The turns of its loop from one check for the end to the next."""
    chunk: int = 128
    """The segments that `add_up_sums` takes at a time."""


_SHAPES = {
    "cuda": Shapes(),
    # Triton's interpreter is faster with few, large programs, and is given tiny files.
    "cpu": Shapes(segment_bytes=32, rounds=16, lanes=2048, unroll=1, chunk=8),
}


def index_on_gpu(data: torch.Tensor, records: Records, device: torch.device) -> None:
    """Writes the seek index of each file that is `on_gpu` and lacks one, and sets its `indexed`.

    An index equals the one that the CPU writes. A file is left as it is if its scan is damaged or has a
    quirk, or if its lanes did not fall into step. The work runs on the current stream, and this waits for it
    without the GIL. Threads may call it at the same time.

    Args:
        data: The bytes that the records describe, in pinned memory.
        records: The files' image records.
        device: The current GPU, or the CPU for Triton's interpreter.

    Raises:
        ValueError: `data` is too short for the records.
    """
    shapes = _SHAPES[device.type]
    table = staging_buffer(JOB.itemsize * len(records)).view(torch.int64)
    jobs = table.numpy().view(JOB)
    count, lanes, words, first_byte, end_byte = _plan(records, shapes.segment_bytes, jobs)
    if not count:
        return
    if end_byte > data.shape[0]:
        raise ValueError("the records describe other bytes than those given")
    files = data[first_byte:end_byte].to(device, non_blocking=True)
    on_device = _launch(files, table.to(device, non_blocking=True), count, lanes, words, shapes)
    results = staging_buffer(8 * words).view(torch.int64).copy_(on_device, non_blocking=True)
    if device.type == "cuda":
        # A stream's own wait would keep a core busy.
        copied = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
        copied.record(torch.cuda.current_stream(device))
        copied.synchronize()
    _hand_out(records, jobs, results.numpy())


def usual_calls() -> list[tuple[Any, ...]]:
    """Returns the launches of `index_on_gpu`, as `compile_together` takes them."""
    shapes = _SHAPES["cuda"]
    batch = torch.uint8, torch.int64, 0, 0, torch.int16, torch.int64, torch.int32
    constants = shapes.lanes, shapes.unroll, shapes.segment_bytes
    return [
        (_survey_segments, batch, *constants),
        (_add_up_sums, (torch.int64, torch.int32, torch.int32), shapes.chunk, shapes.segment_bytes),
        (_write_points, (*batch, torch.int64), *constants),
    ]


def _launch(
    files: torch.Tensor, table: torch.Tensor, count: int, lanes: int, words: int, shapes: Shapes
) -> torch.Tensor:
    """Launches the kernels of `scan`, and returns the tensor of results that they will fill."""
    batch = files, table, count, lanes, new_lookups(files, table, count)
    states = table.new_zeros(2 * lanes)
    sums = table.new_empty(_SUMS * lanes, dtype=torch.int32)
    totals = torch.empty_like(sums)
    results = table.new_zeros(words)
    programs = ceil_div(lanes, shapes.lanes)
    constants = shapes.lanes, shapes.unroll, shapes.segment_bytes
    for _ in range(shapes.rounds):
        _survey_segments(programs, (*batch, states, sums), *constants)
    _add_up_sums(count * _SUMS, (table, sums, totals), shapes.chunk, shapes.segment_bytes)
    _write_points(programs, (*batch, states, totals, results), *constants)
    return results


@inline
def _is_wanted(record: Any) -> bool:
    return bool(record["on_gpu"] and not record["indexed"] and record["scan_start"] < record["size"])


@kernel
def _plan(records: Records, segment_bytes: int, jobs: Any) -> tuple[int, int, int, int, int]:
    """Writes a job for each file that is to be indexed.

    Returns:
        The numbers of jobs, of lanes and of words of results, and the range of the batch's bytes that holds
        those files. The jobs count bytes from the start of that range.
    """
    count = lanes = words = end_byte = 0
    first_byte = 1 << 62
    for record in records:
        if _is_wanted(record):
            job = jobs[count]
            fill_job(job, record)
            job.first_lane = lanes
            job.first_point = words + _POINTS
            count += 1
            lanes += ceil_div(job.file_size - job.scan_start, segment_bytes)
            words += _POINTS + record["points"]
            first_byte = min(first_byte, job.file_start)
            end_byte = max(end_byte, job.file_start + job.file_size)
    for row in range(count):
        jobs[row].file_start -= first_byte
    return count, lanes, words, first_byte, end_byte


@kernel
def _hand_out(records: Records, jobs: Any, results: NDArray[np.int64]) -> None:
    """Copies the index of each file that was found sound to its place, and marks its record."""
    row = 0
    for record in records:
        if _is_wanted(record):
            first = jobs[row].first_point
            row += 1
            if results[first - _POINTS + _ENDED] and not results[first - _POINTS + _FAULTY]:
                copy_bytes(address_of(results) + 8 * first, record["index_address"], 8 * record["points"])
                index_of(record)[0] = new_point(8 * record["scan_start"], (0, 0, 0))[0]
                record["indexed"] = True
