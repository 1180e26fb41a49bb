"""Plans a batch's windows and launches the kernels that decode them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from rocal_py.codecs.gpu import color as coloring
from rocal_py.codecs.gpu import huffman, idct, jobs
from rocal_py.codecs.gpu.files import Integers, staging_buffer
from rocal_py.codecs.gpu.headers import Headers
from rocal_py.codecs.image import Color
from rocal_py.codecs.jpeg.index import ENTRIES

_ALIGNMENT = 16


class Shapes(NamedTuple):
    """How much one program of each kernel takes on. On an H100, programs of a single warp are fastest."""

    lanes: int = 32
    unroll: int = 2
    group: int = 16
    tile_width: int = 32
    tile_height: int = 8


_SHAPES = {
    "cuda": Shapes(),
    "cpu": Shapes(
        lanes=4096, unroll=1, group=256, tile_width=64, tile_height=32
    ),  # the interpreter is paid by the program
}


class Windows:
    """The decoding of some windows, planned on the host.

    `windows` is four rows: left, top, right and bottom, as stored. A sample is `taken` if its header is
    `on_gpu` and its window is not empty. Pixel (x, y) of window i will then start at
    `pixels[offsets[i] + y * strides[i] + x * channels]`.
    """

    def __init__(self, headers: Headers, windows: ArrayLike, color: Color, device: torch.device) -> None:
        self._shapes, self._channels = _SHAPES[device.type], 1 if color == "gray" else 3
        edges = np.asarray(windows, np.int64).reshape(4, len(headers))
        self.taken = taken = headers["on_gpu"] & (edges[0] != edges[2]) & (edges[1] != edges[3])
        left, top, right, bottom = edges * taken
        _check(headers, taken, edges)
        self.strides = (right - left) * self._channels
        self.offsets, self._size = _firsts(_ceil_div(self.strides * (bottom - top), _ALIGNMENT) * _ALIGNMENT)
        self._reach = int(((headers["index_start"] + 8 * headers["index_words"]) * taken).max(initial=0))
        if self._size:
            self._plan = _plan(headers.compress(taken), edges[:, taken], self.offsets[taken], self._shapes)

    def decode(self, data: torch.Tensor) -> torch.Tensor:
        """Starts it on the current stream, and gives the pixels. `data` is `Files.upload`'s."""
        if self._reach > data.shape[0]:
            raise ValueError("the headers describe other bytes than those given")
        pixels = data.new_empty(self._size)
        if self._size:
            _launch(data, self._plan, pixels, self._channels, self._shapes)
        return pixels


def _check(headers: Headers, taken: NDArray[np.bool_], edges: Integers) -> None:
    """The kernels trust the table, so the caller's bugs must stop here."""
    left, top, right, bottom = edges
    inside = (left >= 0) & (left < right) & (right <= headers["width"])
    inside &= (top >= 0) & (top < bottom) & (bottom <= headers["height"])
    if (wrong := taken & ~inside).any():
        at = wrong.argmax()
        size = f"{headers['width'][at]} × {headers['height'][at]}"
        raise ValueError(f"the window {tuple(edges[:, at].tolist())} is not within {size}")


class _Plan(NamedTuple):
    table: torch.Tensor
    lanes: int
    blocks: int
    tiles: int


def _plan(headers: Headers, edges: Integers, offsets: Integers, shapes: Shapes) -> _Plan:
    left, top, right, bottom = edges
    across, down, span = headers["across"], headers["down"], headers["span"]
    cut_left, cut_columns = _cover(left, right, across, headers["width"])
    cut_top, cut_rows = _cover(top, bottom, down, headers["height"])
    mcu_blocks = across * down + 2 * (headers["space"] != jobs.GRAY.value)
    row_lanes = _ceil_div(cut_columns - 1, span) + 1
    groups = _ceil_div(cut_columns * cut_rows * mcu_blocks, shapes.group)
    tiles = _ceil_div(right - left, shapes.tile_width) * _ceil_div(bottom - top, shapes.tile_height)

    table = staging_buffer(8 * jobs.COLUMNS.value * len(headers))
    column = table.numpy().view(np.int64).reshape(len(headers), -1).T
    column[jobs.FILE_START], column[jobs.FILE_SIZE] = headers["start"], headers["size"]
    column[jobs.FIRST_ENTRY] = headers["index_start"] + 8 * ENTRIES
    column[jobs.WIDTH], column[jobs.HEIGHT] = headers["width"], headers["height"]
    column[jobs.SPACE], column[jobs.ACROSS], column[jobs.DOWN] = headers["space"], across, down
    column[jobs.MCU_BLOCKS], column[jobs.MCU_COLUMNS] = mcu_blocks, _ceil_div(headers["width"], 8 * across)
    column[jobs.SPAN], column[jobs.RESTART] = span, headers["restart"]
    column[jobs.LEFT], column[jobs.TOP] = left, top
    column[jobs.WINDOW_WIDTH], column[jobs.WINDOW_HEIGHT] = right - left, bottom - top
    column[jobs.CUT_LEFT], column[jobs.CUT_TOP] = cut_left, cut_top
    column[jobs.CUT_COLUMNS], column[jobs.ROW_LANES] = cut_columns, row_lanes
    column[jobs.FIRST_LANE], lane_count = _firsts(row_lanes * cut_rows)
    column[jobs.FIRST_BLOCK], block_count = _firsts(groups * shapes.group)
    column[jobs.FIRST_TILE], tile_count = _firsts(tiles)
    column[jobs.FIRST_BYTE] = offsets
    column[jobs.HUFFMAN : jobs.QUANTIZATION] = headers["huffman"].T
    column[jobs.QUANTIZATION :] = headers["quantization"].T
    return _Plan(table.view(torch.int64), lane_count, block_count, tile_count)


def _launch(data: torch.Tensor, plan: _Plan, pixels: torch.Tensor, channels: int, shapes: Shapes) -> None:
    table = plan.table.to(data.device, non_blocking=True)
    count = len(table) // jobs.COLUMNS.value
    lookups = data.new_empty(count * huffman.TABLES.value * huffman.LOOKUP_SIZE.value, dtype=torch.int16)
    coefficients = data.new_zeros(plan.blocks * 64, dtype=torch.int16)
    samples = data.new_empty(plan.blocks * 64)

    huffman.build_lookups[(count,)](data, table, lookups, num_warps=16)
    huffman.decode_spans[(-(-plan.lanes // shapes.lanes),)](
        data, table, count, plan.lanes, lookups, coefficients, shapes.lanes, shapes.unroll, num_warps=1
    )
    idct.invert_blocks[(plan.blocks // shapes.group,)](
        data, table, count, coefficients, samples, shapes.group, num_warps=1
    )
    coloring.write_pixels[(plan.tiles,)](
        table, count, samples, pixels, channels, shapes.tile_width, shapes.tile_height, num_warps=1
    )


def _cover(start: Integers, stop: Integers, blocks: Integers, size: Integers) -> tuple[Integers, Integers]:
    """Along one axis: the first MCU that a window needs, and how many."""
    margin = blocks == 2  # halved chroma is interpolated from its neighbours
    first = np.maximum(start - margin, 0) // (8 * blocks)
    return first, _ceil_div(np.minimum(stop + margin, size), 8 * blocks) - first


def _firsts(counts: Integers) -> tuple[Integers, int]:
    """Where each share starts if they are laid end to end, and the total."""
    return counts.cumsum() - counts, int(counts.sum())


def _ceil_div(numbers: Integers, divisor: Integers | int) -> Integers:
    return (numbers + (divisor - 1)) // divisor
