"""Crops, flips and padding on their way into memory. They change no value, so their bytes need no tile."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import reverse, vload_planes, vstore_planes
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start
from rocal_py.kernels.step import FUSED, VIEW

_BLOCK = 4 * LANES  # bytes


@inline
def copied(output: Record, parent: Record) -> bool:
    """Copies a step that is in memory to an output, if both have their channels interleaved."""
    channels, size, width = output.channels, output.itemsize, output.width
    if output.stride_x != channels or parent.stride_c != 1 or width < LANES:
        return False
    length = width * channels * size
    forwards = parent.stride_x == channels and length >= _BLOCK
    if not (forwards or (parent.stride_x == -3 and channels == 3 and size == 1)):
        return False
    for y in range(output.height):
        source, target = parent.address + y * parent.stride_y * size, output.address + y * length
        if forwards:
            _copy_row(source, target, length)
        else:
            _mirror_rgb_row(source, target, width)
    return True


@inline
def framed(steps: Any, stored: Record) -> bool:
    """Stores a padded image of bytes, or a crop of one, as a zoom-out needs before it is resized."""
    crops = stored.kind == VIEW and stored.xx == 1 and stored.yy == 1 and steps[stored.input].place == FUSED
    frame = steps[stored.input] if crops else stored
    parent, channels = steps[frame.input], stored.channels
    if not frame.frames or stored.itemsize != 1 or parent.stride_c != 1 or parent.stride_x != channels:
        return False
    x, y = frame.left + int(frame.x0) - parent.left, frame.top + int(frame.y0) - parent.top
    width, height, length = stored.right - stored.left, stored.bottom - stored.top, stored.stride_y
    first, end = max(-x, 0), min(parent.right - parent.left - x, width)
    if (end - first) * channels < _BLOCK:
        return False
    padding = stored.address + (height - 1) * length  # the last row is the pattern for the others
    for channel in range(channels):
        row, value = pointer(padding + channel, np.uint8), np.uint8(frame.pad[min(channel, 3)])
        for column in range(width):
            row[column * channels] = value
    for line in range(height):
        target, shows = stored.address + line * length, 0 <= y + line < parent.bottom - parent.top
        if end - first < width or not shows:
            _copy_row(padding, target, length)
        if shows:
            source = parent.address + (y + line) * parent.stride_y + (x + first) * channels
            _copy_row(source, target + first * channels, (end - first) * channels)
    return True


@inline
def _copy_row(source: int, target: int, length: int) -> None:
    for block in range(block_count(length, _BLOCK)):
        at = block_start(block, length, _BLOCK)
        vstore(vload(LANES, pointer(source + at, np.uint32), 0), pointer(target + at, np.uint32), 0)


@inline
def _mirror_rgb_row(source: int, target: int, width: int) -> None:
    for block in range(block_count(width, LANES)):
        x = block_start(block, width, LANES)
        red, green, blue = vload_planes(3, LANES, pointer(source, np.uint8), -3 * (x + LANES - 1))
        vstore_planes((reverse(red), reverse(green), reverse(blue)), pointer(target, np.uint8), 3 * x)
