"""Plans the decoding of a batch's JPEG windows on the GPU, and launches the kernels that do it."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Color
from rocal_py.codecs.jpeg.color import choose_upsampling
from rocal_py.codecs.jpeg.gpu import color as coloring
from rocal_py.codecs.jpeg.gpu import huffman, idct
from rocal_py.codecs.jpeg.gpu.jobs import JOB, ceil_div, fill_job
from rocal_py.codecs.jpeg.planes import cover
from rocal_py.codecs.record import Records
from rocal_py.kernels.gpu.launcher import Launcher, staging_buffer

Integers = NDArray[np.int64]

_ALIGNMENT = 16

_decode_spans = Launcher(huffman.decode_spans, num_warps=1)
_inverse_dct = Launcher(idct.inverse_dct, num_warps=1)
_write_pixels = Launcher(coloring.write_pixels, num_warps=1)


class Shapes(NamedTuple):
    """How much work one program of each kernel does. On an H100, programs of a single warp are fastest."""

    lanes: int = 32
    """The spans that a program of `decode_spans` decodes side by side."""
    unroll: int = 2
    """The turns of its loop from one check for the end to the next."""
    program_blocks: int = 16
    """The blocks that a program of `inverse_dct` transforms."""
    tile_width: int = 32
    tile_height: int = 8


_SHAPES = {
    "cuda": Shapes(),
    # Triton's interpreter is faster with few, large programs.
    "cpu": Shapes(lanes=4096, unroll=1, program_blocks=256, tile_width=64, tile_height=32),
}


def usual_calls() -> list[tuple[Any, ...]]:
    """Returns the launches that decode to RGB, as `compile_together` takes them."""
    shapes = _SHAPES["cuda"]
    data, table, lookups = torch.uint8, torch.int64, torch.int16
    transform = data, table, 0, torch.int16, torch.uint8
    return [
        (huffman.launch_build, (data, table, lookups)),
        (_decode_spans, (data, table, 0, 0, lookups, torch.int16), shapes.lanes, shapes.unroll),
        *((_inverse_dct, transform, shapes.program_blocks, reduces) for reduces in (False, True)),
        (_write_pixels, (table, 0, torch.uint8, torch.uint8), 3, shapes.tile_width, shapes.tile_height),
    ]


class GpuDecode:
    """The decoding of one window of each of some JPEGs. Making it plans the work, and `decode` launches it.

    In the result, pixel (x, y) of window i starts at `offsets[i] + y * strides[i] + x * channels`.

    Args:
        records: The files' image records.
        windows: Four rows, with a column for each record: left, top, right and bottom, in the image as
            stored, at 1 / `downscales` of its size.
        color: "rgb" or "gray".
        device: The GPU, or the CPU for Triton's interpreter.
        downscales: 1, 2, 4 or 8, for all windows or for each.

    Attributes:
        taken: Whether each window will be decoded, which it is if it is indexed, `on_gpu` and not empty.
        offsets: Where each window starts in the result.
        strides: The bytes from one row of each window to the next.

    Raises:
        ValueError: A window is not within its image, or the image does not allow its downscale.
    """

    def __init__(
        self,
        records: Records,
        windows: ArrayLike,
        color: Color,
        device: torch.device,
        *,
        downscales: ArrayLike = 1,
    ) -> None:
        self._shapes = _SHAPES[device.type]
        self._channels = 1 if color == "gray" else 3
        edges = np.ascontiguousarray(windows, np.int64).reshape(4, len(records))
        factors = np.full(len(records), downscales, np.int64)
        self.taken = np.zeros(len(records), bool)
        self.offsets, self.strides = np.zeros((2, len(records)), np.int64)
        self._table = staging_buffer(JOB.itemsize * len(records)).view(torch.int64)
        results = self._table.numpy().view(JOB), self.taken, self.offsets, self.strides
        _, _, program_blocks, width, height = self._shapes
        self._totals = _Totals(
            *_plan(records, edges, factors, self._channels, program_blocks, width, height, *results)
        )
        # The kernels trust the table, so the caller's bugs must stop here.
        if (position := self._totals.bad_position) >= 0:
            record, factor = records[position], int(factors[position])
            if not _allows(record, factor):
                raise ValueError(
                    f"an image of {record['width']} × {record['height']} has no downscale {factor}"
                )
            size = f"{ceil_div(record['width'], factor)} × {ceil_div(record['height'], factor)}"
            raise ValueError(f"the window {tuple(edges[:, position].tolist())} is not within {size}")

    def decode(self, data: torch.Tensor) -> torch.Tensor:
        """Launches the kernels on the current stream, and returns the flat tensor that they will fill.

        Args:
            data: The bytes that the records describe (the files and their seek indexes), on the GPU.

        Raises:
            ValueError: `data` is too short for the records.
        """
        shapes = self._shapes
        count, lanes, blocks, tiles, pixel_bytes, data_bytes, reduced, _ = self._totals
        if data_bytes > data.shape[0]:
            raise ValueError("the records describe other bytes than those given")
        pixels = data.new_empty(pixel_bytes)
        if not count:
            return pixels
        table = self._table.to(data.device, non_blocking=True)
        lookups = huffman.new_lookups(data, table, count)
        coefficients = data.new_zeros(blocks * 64, dtype=torch.int16)
        levels = data.new_empty(blocks * 64)

        spans = data, table, count, lanes, lookups, coefficients
        _decode_spans(ceil_div(lanes, shapes.lanes), spans, shapes.lanes, shapes.unroll)
        transform = data, table, count, coefficients, levels
        _inverse_dct(blocks // shapes.program_blocks, transform, shapes.program_blocks, reduced > 0)
        _write_pixels(
            tiles, (table, count, levels, pixels), self._channels, shapes.tile_width, shapes.tile_height
        )
        return pixels


class _Totals(NamedTuple):
    """The sizes of a batch's work, over all of its jobs."""

    jobs: int
    lanes: int
    blocks: int
    tiles: int
    pixel_bytes: int
    data_bytes: int
    """How far into the batch's bytes the kernels read."""
    reduced_jobs: int
    bad_position: int
    """The position of a window that is outside its image or has a wrong downscale, or -1."""


@kernel
def _plan(
    records: Records,
    edges: Integers,
    downscales: Integers,
    channels: int,
    program_blocks: int,
    tile_width: int,
    tile_height: int,
    table: Any,
    taken: NDArray[np.bool_],
    offsets: Integers,
    strides: Integers,
) -> tuple[int, ...]:
    """Writes a job to `table` for each window that can be decoded, and returns the fields of `_Totals`.

    It also fills `taken`, `offsets` and `strides`, which `GpuDecode` explains.
    """
    count = lanes = blocks = tiles = pixel_bytes = data_bytes = reduced = 0
    for position in range(len(records)):
        record = records[position]
        left, top, right, bottom = (
            edges[0, position],
            edges[1, position],
            edges[2, position],
            edges[3, position],
        )
        if not (record["on_gpu"] and record["indexed"]) or left == right or top == bottom:
            continue
        job = table[count]
        fill_job(job, record)
        if not _allows(record, downscales[position]):
            return 0, 0, 0, 0, 0, 0, 0, position
        side = 8 // downscales[position]
        _set_scale(job, record, side)
        if not (0 <= left < right <= job.width and 0 <= top < bottom <= job.height):
            return 0, 0, 0, 0, 0, 0, 0, position
        job.first_point = record["start"] + record["index_address"] - record["address"]
        job.left, job.top = left, top
        job.window_width, job.window_height = right - left, bottom - top
        job.cut_left, cut_right = cover(left, right, side * job.across, job.mcu_columns, job.smooth_x)
        job.cut_top, cut_bottom = cover(top, bottom, side * job.down, job.mcu_rows, job.smooth_y)
        job.cut_columns = cut_right - job.cut_left
        cut_rows = cut_bottom - job.cut_top
        job.row_lanes = ceil_div(job.cut_columns - 1, job.span) + 1
        job.first_lane = lanes
        job.first_block = blocks
        job.first_tile = tiles
        job.first_byte = pixel_bytes
        taken[position] = True
        offsets[position] = pixel_bytes
        strides[position] = (right - left) * channels
        count += 1
        reduced += side < 8
        lanes += job.row_lanes * cut_rows
        blocks += ceil_div(job.cut_columns * cut_rows * job.mcu_blocks, program_blocks) * program_blocks
        tiles += ceil_div(right - left, tile_width) * ceil_div(bottom - top, tile_height)
        pixel_bytes += ceil_div(strides[position] * (bottom - top), _ALIGNMENT) * _ALIGNMENT
        data_bytes = max(data_bytes, job.first_point + 8 * record["points"])
    return count, lanes, blocks, tiles, pixel_bytes, data_bytes, reduced, -1


@inline
def _allows(record: Any, downscale: int) -> bool:
    return bool(1 <= downscale <= record["max_downscale"] and downscale & downscale - 1 == 0)


@inline
def _set_scale(job: Any, record: Any, side: int) -> None:
    """Describes the image to a job at the size that it has where luma blocks are decoded to this side."""
    chroma = choose_upsampling(record, side)
    job.width, job.height = ceil_div(record["width"] * side, 8), ceil_div(record["height"] * side, 8)
    job.luma_bits, job.chroma_bits = _side_bits(side), _side_bits(chroma.block_side)
    job.shift_x, job.shift_y = chroma.shift_x, chroma.shift_y
    job.smooth_x, job.smooth_y = chroma.smooth_x, chroma.smooth_y


@inline
def _side_bits(side: int) -> int:
    """Returns the logarithm of 1, 2, 4 or 8."""
    return min(side >> 1, 3)
