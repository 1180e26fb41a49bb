"""The kernel that transposes an image, faster than reading it through swapped strides would."""

import functools

from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.shuffle import vload_transposed, vstore_rows
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, load_window, plane, plane_size, step_of

_STRIP = 4 * LANES  # rows of the input that are read at once


def transpose_scratch(channels: int) -> int:
    """Returns the floats of scratch memory that `transposed` needs."""
    return channels * plane_size(LANES, _STRIP + LANES)


@functools.partial(CpuKernel, rows=LANES)
def transposed(args: Record) -> None:
    """Fills the tile with the input's columns as rows, by transposing squares of `LANES` pixels a side."""
    tile = args.output
    window = args.output.held
    strip = min(window.width, _STRIP)
    for top in range(0, window.height, LANES):
        columns = min(LANES, window.height - top)
        for block in range(block_count(window.width, strip)):
            left = block_start(block, window.width, strip)
            loaded = load_window(
                args, args.input, args.scratch, window.y + top, window.x + left, columns, strip
            )
            for row in range(window.x + left, window.x + left + strip):
                ahead = element_index(args.input, 0, window.y + top + 2 * LANES, row)
                prefetch(args.input.address + ahead * step_of(args).itemsize)
            for channel in range(tile.channels):
                for square in range(block_count(strip, LANES)):
                    x = max(block_start(square, strip, LANES), 0)
                    for y in range(0, LANES, 4):
                        rows = vload_transposed(LANES, plane(loaded, channel), x * columns + y, columns)
                        # In a narrow tile each row runs into the next, which is written later.
                        to = (top + y) * window.width + left + x
                        vstore_rows(rows, plane(tile, channel), to, window.width)
