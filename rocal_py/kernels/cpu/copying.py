"""Crops, flips and padding on their way into memory. They change no value, so their bytes need no tile."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.rgb import vload_rgb, vstore_rgb
from rocal_py.builtins.shuffle import reverse
from rocal_py.builtins.streaming import LINE, vstream
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start
from rocal_py.kernels.step import FUSED, OUTPUT, VIEW

BLOCK = 4 * LANES  # bytes
_WORTH_STREAMING = 32 * LINE  # the lines at its ends are read after all
AHEAD = 4096  # bytes: how early to ask for memory that is read or written in order


@inline
def can_copy(output: Record, parent: Record) -> Any:
    """Whether `copy_rows` applies: both have their channels interleaved."""
    mirrored = parent.stride_x == -3 and output.channels == 3 and output.itemsize == 1
    interleaved = output.stride_x == output.channels and parent.stride_c == 1
    return interleaved and output.width >= LANES and (parent.stride_x == output.channels or mirrored)


@inline
def copy_rows(output: Record, parent: Record, top: int, bottom: int, streams: bool) -> None:
    """From a step that is in memory to an output."""
    length, stride = output.stride_y * output.itemsize, parent.stride_y * output.itemsize
    forwards = parent.stride_x > 0
    rows = max(bottom - top, 1) if forwards and stride == length else 1
    for y in range(top, bottom, rows):
        source, target = parent.address + y * stride, output.address + y * length
        if forwards:
            copy_bytes(source, target, rows * length, streams)
        else:
            _mirror_rgb(source, target, output.width)


@inline
def framed(steps: Any, stored: Record) -> bool:
    """Stores a padded image of bytes, or a crop of one, as a zoom-out needs before it is resized."""
    crops = stored.kind == OUTPUT or (stored.kind == VIEW and stored.xx == 1 and stored.yy == 1)
    frame = steps[stored.input] if crops and steps[stored.input].place == FUSED else stored
    parent, channels = steps[frame.input], stored.channels
    packed = parent.stride_c == 1 and parent.stride_x == channels and stored.stride_x == channels
    if not (frame.frames and stored.itemsize == 1 and packed):
        return False
    x, y = frame.left + int(frame.x0) - parent.left, frame.top + int(frame.y0) - parent.top
    width, height, length = stored.right - stored.left, stored.bottom - stored.top, stored.stride_y
    first, end = max(-x, 0) * channels, min(parent.right - parent.left - x, width) * channels
    padding = stored.address + (height - 1) * length  # the last row is the pattern for the others
    for channel in range(channels):
        row, value = pointer(padding + channel, np.uint8), np.uint8(frame.pad[min(channel, 3)])
        for column in range(width):
            row[column * channels] = value
    for line in range(height):
        target, shows = stored.address + line * length, 0 <= y + line < parent.bottom - parent.top
        start, stop = (first, end) if shows and first < end else (length, length)
        source = parent.address + (y + line) * parent.stride_y + x * channels
        for origin, left, right in ((padding, 0, start), (source, start, stop), (padding, stop, length)):
            copy_bytes(origin + left, target + left, right - left, stored.streams)
    return True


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
