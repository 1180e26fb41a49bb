"""Plans a batch's windows and launches the kernels that decode them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Color
from rocal_py.codecs.jpeg.gpu import color as coloring
from rocal_py.codecs.jpeg.gpu import huffman, idct, jobs
from rocal_py.codecs.jpeg.index import ENTRIES
from rocal_py.codecs.record import Records
from rocal_py.kernels.gpu.launcher import Launcher, staging_buffer

Integers = NDArray[np.int64]

_ALIGNMENT = 16
_JOB, _GRAY = jobs.JOB, jobs.GRAY.value
_LOOKUP_WORDS = huffman.TABLES.value * huffman.LOOKUP_SIZE.value

_build_lookups = Launcher(huffman.build_lookups, num_warps=16)
_decode_spans = Launcher(huffman.decode_spans, num_warps=1)
_invert_blocks = Launcher(idct.invert_blocks, num_warps=1)
_write_pixels = Launcher(coloring.write_pixels, num_warps=1)


class Shapes(NamedTuple):
    """How much one program of each kernel takes on. On an H100, programs of a single warp are fastest."""

    lanes: int = 32
    unroll: int = 2
    group: int = 16
    tile_width: int = 32
    tile_height: int = 8


_SHAPES = {
    "cuda": Shapes(),
    # The interpreter is paid by the program.
    "cpu": Shapes(lanes=4096, unroll=1, group=256, tile_width=64, tile_height=32),
}


class GpuDecode:
    """The decoding of some windows, planned on the host.

    `windows` is four rows: left, top, right and bottom, as stored. A sample is `taken` if its record is
    `on_gpu` and its window is not empty. Pixel (x, y) of window i will then start at
    `pixels[offsets[i] + y * strides[i] + x * channels]`.
    """

    def __init__(self, records: Records, windows: ArrayLike, color: Color, device: torch.device) -> None:
        self._shapes, self._channels = _SHAPES[device.type], 1 if color == "gray" else 3
        edges = np.ascontiguousarray(windows, np.int64).reshape(4, len(records))
        self.taken, (self.offsets, self.strides) = (
            np.zeros(len(records), bool),
            np.zeros((2, len(records)), np.int64),
        )
        self._table = staging_buffer(_JOB.itemsize * len(records)).view(torch.int64)
        results = self._table.numpy().view(_JOB), self.taken, self.offsets, self.strides
        _, _, group, width, height = self._shapes
        self._totals = _Totals(*_plan(records, edges, self._channels, group, width, height, *results))
        # The kernels trust the table, so the caller's bugs must stop here.
        if (at := self._totals.wrong) >= 0:
            size = f"{records['width'][at]} × {records['height'][at]}"
            raise ValueError(f"the window {tuple(edges[:, at].tolist())} is not within {size}")

    def decode(self, data: torch.Tensor) -> torch.Tensor:
        """Starts it on the current stream, and gives the pixels. `data` is the files, on the GPU."""
        shapes, (count, lanes, blocks, tiles, size, reach, _) = self._shapes, self._totals
        if reach > data.shape[0]:
            raise ValueError("the records describe other bytes than those given")
        pixels = data.new_empty(size)
        if not count:
            return pixels
        table = self._table.to(data.device, non_blocking=True)
        lookups = data.new_empty(count * _LOOKUP_WORDS, dtype=torch.int16)
        coefficients, samples = data.new_zeros(blocks * 64, dtype=torch.int16), data.new_empty(blocks * 64)

        _build_lookups(count, (data, table, lookups))
        spans = data, table, count, lanes, lookups, coefficients
        _decode_spans(_ceil_div(lanes, shapes.lanes), spans, shapes.lanes, shapes.unroll)
        _invert_blocks(blocks // shapes.group, (data, table, count, coefficients, samples), shapes.group)
        _write_pixels(
            tiles, (table, count, samples, pixels), self._channels, shapes.tile_width, shapes.tile_height
        )
        return pixels


class _Totals(NamedTuple):
    jobs: int
    lanes: int
    blocks: int
    tiles: int
    pixel_bytes: int
    data_bytes: int
    wrong: int
    """The position of a window that is outside its image, or -1."""


@kernel
def _plan(
    records: Records,
    edges: Integers,
    channels: int,
    group: int,
    tile_width: int,
    tile_height: int,
    table: Any,
    taken: NDArray[np.bool_],
    offsets: Integers,
    strides: Integers,
) -> tuple[int, ...]:
    """Writes a job for each window that it takes, and gives the `_Totals`."""
    count = lanes = blocks = tiles = size = reach = 0
    for at in range(len(records)):
        record, left, top, right, bottom = records[at], edges[0, at], edges[1, at], edges[2, at], edges[3, at]
        if not record["on_gpu"] or left == right or top == bottom:
            continue
        if not (0 <= left < right <= record["width"] and 0 <= top < bottom <= record["height"]):
            return 0, 0, 0, 0, 0, 0, at
        job = table[count]
        _describe(job, record)
        job.left, job.top, job.window_width, job.window_height = left, top, right - left, bottom - top
        job.cut_left, job.cut_columns = _cover(left, right, job.across, job.width)
        job.cut_top, cut_rows = _cover(top, bottom, job.down, job.height)
        job.row_lanes = _ceil_div(job.cut_columns - 1, job.span) + 1
        job.first_lane, job.first_block, job.first_tile, job.first_byte = lanes, blocks, tiles, size
        taken[at], offsets[at], strides[at] = True, size, (right - left) * channels
        count += 1
        lanes += job.row_lanes * cut_rows
        blocks += _ceil_div(job.cut_columns * cut_rows * job.mcu_blocks, group) * group
        tiles += _ceil_div(right - left, tile_width) * _ceil_div(bottom - top, tile_height)
        size += _ceil_div(strides[at] * (bottom - top), _ALIGNMENT) * _ALIGNMENT
        reach = max(reach, record["entry_start"] + record["entry_bytes"])
    return count, lanes, blocks, tiles, size, reach, -1


@inline
def _describe(job: Any, record: Any) -> None:
    """Copies what the kernels need of an image record to a job."""
    job.file_start, job.file_size = record["start"], record["size"]
    job.first_entry = record["entry_start"] + record["index_offset"] + 8 * ENTRIES
    job.span = record["span"]
    job.restart = record["restart"]
    job.width, job.height = record["width"], record["height"]
    job.space = record["color_space"]
    job.across, job.down = record["mcu_width"] // 8, record["mcu_height"] // 8
    job.mcu_blocks = job.across * job.down + 2 * (job.space != _GRAY)
    job.mcu_columns = _ceil_div(job.width, 8 * job.across)
    for table in range(4):
        job.huffman[table] = record["huffman"][table]
    for table in range(3):
        job.quantization[table] = record["quantization"][table]


@inline
def _cover(start: int, stop: int, blocks: int, size: int) -> tuple[int, int]:
    """Along one axis: the first MCU that a window needs, and how many."""
    margin = int(blocks == 2)  # halved chroma is interpolated from its neighbours
    first = max(start - margin, 0) // (8 * blocks)
    return first, _ceil_div(min(stop + margin, size), 8 * blocks) - first


@inline
def _ceil_div(number: int, divisor: int) -> int:
    return (number + divisor - 1) // divisor
