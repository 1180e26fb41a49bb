"""The kernel of a nearest-neighbour resize of 8-bit images."""

import numpy as np

from rocal_py.builtins.common import convert
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import LANES, plane, step_of


@CpuKernel
def nearest_bytes(args: Record) -> None:
    """Applies `nearest_taps` to packed uint8 pixels of up to four channels, reading each as one int32."""
    tensor = args.input
    tile = args.output
    x_taps, y_taps = axis_taps(args, 0), axis_taps(args, 1)
    columns, rows = pointer(x_taps.starts, np.int32), pointer(y_taps.starts, np.int32)
    words = pointer(y_taps.after, np.int32)
    channels = tensor.channels
    width = tile.held.width
    safe_width = width  # from this column on, reading an int32 would run over the end of the row
    while safe_width and (x_taps.end - columns[safe_width - 1]) * channels < 4:
        safe_width -= 1
    first = tile.held.y - step_of(args).top
    for y in range(tile.held.height):
        if y == 0 or rows[first + y] != rows[first + y - 1]:  # a repeated row is not read again
            start = tensor.address + element_index(tensor, 0, 0, rows[first + y])
            for x in range(safe_width):
                words[x] = pointer(start + columns[x] * channels, np.int32)[0]
            for x in range(safe_width, width):
                pixel = pointer(start + columns[x] * channels, np.uint8)
                words[x] = 0
                for channel in range(channels):
                    words[x] |= pixel[channel] << (8 * channel)
        for channel in range(channels):
            values = plane(tile, channel)
            for x in range(0, width, LANES):
                picked = (vload(LANES, words, x) >> (8 * channel)) & 255
                vstore(convert(picked, np.float32), values, y * width + x)
