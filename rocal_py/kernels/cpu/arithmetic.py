"""The kernels for arithmetic that a gain and an offset cannot express: on two images, and `1 / x`."""

import numpy as np

from rocal_py.builtins.common import select
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.arithmetic import combine as combine_values
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, load_window, params_of, pixel_count, plane, tile_rows


@CpuKernel
def combine(args: Record) -> None:
    """Combines the tile with the image `other`, which has as many channels or one. The param says how.

    `other` is loaded into the scratch memory, a band of rows at a time.
    """
    tile = args.output
    operation = splat(LANES, params_of(args)[0])
    window = tile.held
    rows = tile_rows(window.width, 1)
    for y in range(0, window.height, rows):
        height = min(rows, window.height - y)
        band = load_window(args, args.other, args.scratch, window.x, window.y + y, window.width, height)
        start = y * window.width
        count = pixel_count(band)
        for channel in range(tile.channels):
            values = plane(tile, channel)
            others = plane(band, min(channel, args.other.channels - 1))
            for i in range(0, count, LANES):
                own = vload(LANES, values, start + i)
                result = combine_values(own, vload(LANES, others, i), operation)
                vstore(select(iota(LANES) < count - i, result, own), values, start + i)


@CpuKernel
def reciprocal(args: Record) -> None:
    """Computes `1 / x`."""
    tile = args.output
    for channel in range(tile.channels):
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(np.float32(1) / vload(LANES, values, i), values, i)
