"""The kernels that crop, flip and pad by copying bytes from memory to memory.

These steps change no value, so their pixels need not go through a tile.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.rgb import vload_rgb, vstore_rgb
from rocal_py.builtins.shuffle import reverse
from rocal_py.builtins.streaming import LINE, vstream
from rocal_py.builtins.tensor import Record, pad_of
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, step_of

BLOCK_BYTES = 4 * LANES  # one vector of uint32
_MIN_STREAMED_COPY = 32 * LINE  # bytes; the cache lines at the ends of a copy are read in any case
_MIN_STREAMED_BAND = 2**16  # bytes; a smaller band of rows may be about to have a tile stored over it
_MIN_STREAMED_IMAGE = 2**21  # bytes; a batch of such images does not stay in the cache
PREFETCH_BYTES = 4096  # how far ahead to prefetch memory that is read or written in order


@CpuKernel
def copy_rows(args: Record) -> None:
    """Copies whole rows from the input to `other`. The tile's window says which rows.

    An input with a negative x stride is mirrored as it is copied, and must be RGB bytes.
    """
    copy_band(args.input, args.other, step_of(args), args.output.held.y, args.output.held.height)


@inline
def copy_band(source: Record, target: Record, step: Record, top: int, height: int) -> None:
    """Copies `height` whole rows between two tensors, from row `top` on."""
    row_bytes = target.stride_y * step.itemsize
    source_stride = source.stride_y * step.itemsize
    forwards = source.stride_x > 0
    streams = step.streams and height * row_bytes >= _MIN_STREAMED_BAND
    rows = max(height, 1) if forwards and source_stride == row_bytes else 1  # contiguous: one copy
    for y in range(top, top + height, rows):
        source_row = source.address + y * source_stride
        target_row = target.address + y * row_bytes
        if forwards:
            copy_bytes(source_row, target_row, rows * row_bytes, streams)
        else:
            _mirror_rgb(source_row, target_row, target.width)


@CpuKernel
def copy_padded(args: Record) -> None:
    """Copies a window of the input's packed bytes to `other`, with the pad value outside the input.

    The window is the tile's, but the tile's memory is not used.
    """
    tensor = args.input
    held = args.input.held
    window = args.output.held
    result = args.other
    x, y = window.x - held.x, window.y - held.y
    channels = result.channels
    row_bytes = result.stride_y
    # The bytes of each row that come from the input.
    first, end = max(-x, 0) * channels, min(held.width - x, window.width) * channels
    # The last row is filled with the pad value first, and the other rows copy their padding from it.
    pad_row = result.address + (window.height - 1) * row_bytes
    for channel in range(channels):
        row = pointer(pad_row + channel, np.uint8)
        value = np.uint8(pad_of(tensor, channel))
        for column in range(window.width):
            row[column * channels] = value
    for y_offset in range(window.height):
        target = result.address + y_offset * row_bytes
        row_inside = 0 <= y + y_offset < held.height
        start, stop = (first, end) if row_inside and first < end else (row_bytes, row_bytes)
        source = tensor.address + (y + y_offset) * tensor.stride_y + x * channels
        for origin, left, right in ((pad_row, 0, start), (source, start, stop), (pad_row, stop, row_bytes)):
            copy_bytes(origin + left, target + left, right - left, step_of(args).streams)


@inline
def outgrows_cache(image: Record) -> Any:
    """Whether an image of packed bytes in the batch is so large that it is best written past the cache."""
    return image.height * image.stride_y >= _MIN_STREAMED_IMAGE


@inline
def load_block(address: int) -> Any:
    """Returns the `BLOCK_BYTES` bytes at an address, as a vector of uint32."""
    return vload(LANES, pointer(address, np.uint32), 0)


@inline
def store_block(words: Any, address: int, streams: bool) -> None:
    """Writes one of a run of consecutive blocks.

    With `streams` the write bypasses the cache, and the address must be the start of a cache line.
    """
    if streams:
        vstream(words, pointer(address, np.uint32), 0)
    else:
        prefetch(address + PREFETCH_BYTES)
        vstore(words, pointer(address, np.uint32), 0)


@inline
def copy_bytes(source: int, target: int, length: int, streams: bool) -> None:
    """Copies `length` bytes between two addresses. With `streams`, a long copy bypasses the cache."""
    source_bytes = pointer(source, np.uint8)
    target_bytes = pointer(target, np.uint8)
    if length < BLOCK_BYTES:
        for at in range(length & -4, length):
            target_bytes[at] = source_bytes[at]
        for at in range(0, length & -4, 4):
            vstore(vload(4, source_bytes, at), target_bytes, at)
        return
    # The first and last blocks may overlap the blocks between them, which start on cache lines.
    vstore(load_block(source), pointer(target, np.uint32), 0)
    for at in range(LINE - target % LINE, length - BLOCK_BYTES, BLOCK_BYTES):
        prefetch(source + at + PREFETCH_BYTES)
        store_block(load_block(source + at), target + at, streams and length >= _MIN_STREAMED_COPY)
    vstore(load_block(source + length - BLOCK_BYTES), pointer(target + length - BLOCK_BYTES, np.uint32), 0)


@inline
def _mirror_rgb(source: int, target: int, width: int) -> None:
    """Copies a row of RGB bytes right to left. `source` is the address of the row's rightmost pixel."""
    for block in range(block_count(width, LANES)):
        x = block_start(block, width, LANES)
        prefetch(source + 3 * x + PREFETCH_BYTES)
        prefetch(target + 3 * x + PREFETCH_BYTES)
        pixels = vload_rgb(pointer(source, np.uint8), -3 * (x + LANES - 1))
        vstore_rgb(reverse(pixels), pointer(target, np.uint8), 3 * x)
