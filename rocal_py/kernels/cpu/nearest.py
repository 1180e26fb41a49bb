"""The kernel of a nearest-neighbour resize of 8-bit images."""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.common import convert
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.rgb import vstore_rgb
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.copying import PREFETCH_BYTES
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, plane, step_of


@inline
def _pick_row(args: Record, y: int, channels: int) -> Any:
    """Returns a pointer to row `y` of the output's window, with each pixel as one int32.

    Call it for each row in turn, since a repeated row is not read again.
    """
    tensor = args.input
    x_taps, y_taps = axis_taps(args, 0), axis_taps(args, 1)
    columns, rows = pointer(x_taps.starts, np.int32), pointer(y_taps.starts, np.int32)
    words = pointer(y_taps.after, np.int32)
    width = args.output.held.width
    row = args.output.held.y - step_of(args).top + y
    if y and rows[row] == rows[row - 1]:
        return words
    start = tensor.address + element_index(tensor, 0, 0, rows[row])
    x = width
    while x and (x_taps.end - columns[x - 1]) * channels < 4:  # an int32 would run over the end of the row
        x -= 1
        pixel = pointer(start + columns[x] * channels, np.uint8)
        words[x] = 0
        for channel in range(channels):
            words[x] |= pixel[channel] << (8 * channel)
    for i in range(x):
        words[i] = pointer(start + columns[i] * channels, np.int32)[0]
    return words


@CpuKernel
def nearest_rgb(args: Record) -> None:
    """The shortcut of `nearest_bytes`."""
    width = args.output.width
    for y in range(args.output.height):
        words = _pick_row(args, y, 3)
        target = args.output.address + 3 * y * width
        for block in range(block_count(width, LANES)):
            x = block_start(block, width, LANES)
            prefetch(target + 3 * x + PREFETCH_BYTES)
            vstore_rgb(vload(LANES, words, x), pointer(target, np.uint8), 3 * x)


@functools.partial(CpuKernel, shortcut=nearest_rgb)
def nearest_bytes(args: Record) -> None:
    """Applies `nearest_taps` to packed uint8 pixels of up to four channels."""
    tile = args.output
    width = tile.held.width
    for y in range(tile.held.height):
        words = _pick_row(args, y, tile.channels)
        for channel in range(tile.channels):
            values = plane(tile, channel)
            for x in range(0, width, LANES):
                picked = (vload(LANES, words, x) >> (8 * channel)) & 255
                vstore(convert(picked, np.float32), values, y * width + x)
