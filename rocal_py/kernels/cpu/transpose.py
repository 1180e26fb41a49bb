"""Moves that only pick pixels, in an order that strides or the resampler would follow slowly."""

from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.shuffle import transpose, vload_rows, vstore_rows
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, fetch, plane, plane_size, step_of

_STRIP = 4 * LANES  # rows of the input that are read at once


def transpose_scratch(channels: int) -> int:
    return channels * plane_size(LANES, _STRIP + LANES)


def _transposed(args: Record) -> None:
    tile, space = args.output, args.output.held
    strip = min(space.width, _STRIP)
    for top in range(0, space.height, LANES):
        columns = min(LANES, space.height - top)
        for block in range(block_count(space.width, strip)):
            left = block_start(block, space.width, strip)
            read = fetch(args, args.input, args.scratch, space.y + top, space.x + left, columns, strip)
            for row in range(space.x + left, space.x + left + strip):
                ahead = element_index(args.input, 0, space.y + top + 2 * LANES, row)
                prefetch(args.input.address + ahead * step_of(args).itemsize)
            for channel in range(tile.channels):
                for square in range(block_count(strip, LANES)):
                    x = max(block_start(square, strip, LANES), 0)
                    rows = transpose(vload_rows(LANES, plane(read, channel), x * columns, columns))
                    # In a narrow tile each row runs into the next, which is written after it.
                    vstore_rows(rows, plane(tile, channel), top * space.width + left + x, space.width)


transposed = CpuKernel(_transposed, rows=LANES)
