"""Moves that only pick pixels, in an order that strides or the resampler would follow slowly."""

import numpy as np

from rocal_py.builtins.common import convert
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import transpose, vload_rows, vstore_rows
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, fetch, plane, plane_size, step_of
from rocal_py.kernels.primitive import Primitive

_STRIP = 4 * LANES  # rows of the input that are read at once


def transpose_scratch(channels: int) -> int:
    return channels * plane_size(LANES, _STRIP + LANES)


def _transposed(launch: Record) -> None:
    tile, space = launch.output, launch.output.held
    strip = min(space.width, _STRIP)
    for top in range(0, space.height, LANES):
        columns = min(LANES, space.height - top)
        for block in range(block_count(space.width, strip)):
            left = block_start(block, space.width, strip)
            read = fetch(launch, launch.input, launch.scratch, space.y + top, space.x + left, columns, strip)
            for row in range(space.x + left, space.x + left + strip):
                ahead = element_index(launch.input, 0, space.y + top + 2 * LANES, row)
                prefetch(launch.input.address + ahead * step_of(launch).itemsize)
            for channel in range(tile.channels):
                for square in range(block_count(strip, LANES)):
                    x = max(block_start(square, strip, LANES), 0)
                    rows = transpose(vload_rows(LANES, plane(read, channel), x * columns, columns))
                    # In a narrow tile each row runs into the next, which is written after it.
                    vstore_rows(rows, plane(tile, channel), top * space.width + left + x, space.width)


transposed = Primitive(_transposed, rows=LANES)


@Primitive
def nearest_bytes(launch: Record) -> None:
    """Applies `nearest_taps` to packed uint8 pixels of up to four channels, each read as one word."""
    tensor, tile, across, down = launch.input, launch.output, axis_taps(launch, 0), axis_taps(launch, 1)
    columns, rows = pointer(across.starts, np.int32), pointer(down.starts, np.int32)
    words, channels, width = pointer(down.after, np.int32), tensor.channels, tile.held.width
    whole = width  # a word for a later column would run over the end of the row
    while whole and (across.end - columns[whole - 1]) * channels < 4:
        whole -= 1
    first = tile.held.y - step_of(launch).top
    for y in range(tile.held.height):
        if y == 0 or rows[first + y] != rows[first + y - 1]:
            start = tensor.address + element_index(tensor, 0, 0, rows[first + y])
            for x in range(whole):
                words[x] = pointer(start + columns[x] * channels, np.int32)[0]
            for x in range(whole, width):
                pixel = pointer(start + columns[x] * channels, np.uint8)
                words[x] = 0
                for channel in range(channels):
                    words[x] |= pixel[channel] << (8 * channel)
        for channel in range(channels):
            values = plane(tile, channel)
            for x in range(0, width, LANES):
                picked = (vload(LANES, words, x) >> (8 * channel)) & 255
                vstore(convert(picked, np.float32), values, y * width + x)
