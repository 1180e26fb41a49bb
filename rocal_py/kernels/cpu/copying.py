"""Crops, flips and padding on their way into memory. They change no value, so their bytes need no tile."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.rgb import vload_rgb, vstore_rgb
from rocal_py.builtins.shuffle import reverse
from rocal_py.builtins.streaming import LINE, vstream
from rocal_py.builtins.tensor import Record, pad_values
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, step_of

BLOCK = 4 * LANES  # bytes
_WORTH_STREAMING = 32 * LINE  # the lines at its ends are read after all
_LARGE_BAND = 2**16  # bytes; a smaller one may be about to get a tile stored over it
AHEAD = 4096  # bytes: how early to ask for memory that is read or written in order


@CpuKernel
def copy_rows(args: Record) -> None:
    """Copies the tile's rows, whole, from the input to `other`."""
    source, target, band, step = args.input, args.other, args.output.held, step_of(args)
    length, stride = target.stride_y * step.itemsize, source.stride_y * step.itemsize
    forwards, streams = source.stride_x > 0, step.streams and band.height * length >= _LARGE_BAND
    rows = max(band.height, 1) if forwards and stride == length else 1
    for y in range(band.y, band.y + band.height, rows):
        if forwards:
            copy_bytes(source.address + y * stride, target.address + y * length, rows * length, streams)
        else:
            _mirror_rgb(source.address + y * stride, target.address + y * length, target.width)


@CpuKernel
def copy_padded(args: Record) -> None:
    """Copies the tile's window of the input, which may reach outside it, to `other`."""
    tensor, held, window, stored = args.input, args.input.held, args.output.held, args.other
    x, y, channels, length = window.x - held.x, window.y - held.y, stored.channels, stored.stride_y
    first, end = max(-x, 0) * channels, min(held.width - x, window.width) * channels
    padding = stored.address + (window.height - 1) * length  # the last row is the pattern for the others
    for channel in range(channels):
        row, value = pointer(padding + channel, np.uint8), np.uint8(pad_values(tensor)[min(channel, 3)])
        for column in range(window.width):
            row[column * channels] = value
    for line in range(window.height):
        target, shows = stored.address + line * length, 0 <= y + line < held.height
        start, stop = (first, end) if shows and first < end else (length, length)
        source = tensor.address + (y + line) * tensor.stride_y + x * channels
        for origin, left, right in ((padding, 0, start), (source, start, stop), (padding, stop, length)):
            copy_bytes(origin + left, target + left, right - left, step_of(args).streams)


@inline
def words_at(address: int) -> Any:
    """A block of bytes."""
    return vload(LANES, pointer(address, np.uint32), 0)


@inline
def put_words(words: Any, address: int, streams: bool) -> None:
    """Writes one of a run of blocks. To stream, the address must start a line."""
    if streams:
        vstream(words, pointer(address, np.uint32), 0)
    else:
        prefetch(address + AHEAD)
        vstore(words, pointer(address, np.uint32), 0)


@inline
def copy_bytes(source: int, target: int, length: int, streams: bool) -> None:
    reading, writing = pointer(source, np.uint8), pointer(target, np.uint8)
    if length < BLOCK:
        for at in range(length & -4, length):
            writing[at] = reading[at]
        for at in range(0, length & -4, 4):
            vstore(vload(4, reading, at), writing, at)
        return
    vstore(words_at(source), pointer(target, np.uint32), 0)
    for at in range(LINE - target % LINE, length - BLOCK, BLOCK):
        prefetch(source + at + AHEAD)
        put_words(words_at(source + at), target + at, streams and length >= _WORTH_STREAMING)
    vstore(words_at(source + length - BLOCK), pointer(target + length - BLOCK, np.uint32), 0)


@inline
def _mirror_rgb(source: int, target: int, width: int) -> None:
    for block in range(block_count(width, LANES)):
        x = block_start(block, width, LANES)
        prefetch(source + 3 * x + AHEAD)
        prefetch(target + 3 * x + AHEAD)
        pixels = vload_rgb(pointer(source, np.uint8), -3 * (x + LANES - 1))
        vstore_rgb(reverse(pixels), pointer(target, np.uint8), 3 * x)
