"""The kernels that composite two images through a mask, as `copy_paste` does."""

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import fetch, params_of, pixel_count, plane, tile_rows


@CpuKernel
def keep_where(args: Record) -> None:
    """Zeroes the pixels at which `other`, of one channel, is not the param. Scratch holds a band."""
    tile, wanted = args.output, params_of(args)[0]
    for y in range(0, tile.held.height, tile_rows(tile.held.width, 1)):
        band = _band(args, y)
        stencil, start = plane(band, 0), y * tile.held.width
        for channel in range(tile.channels):
            values = plane(tile, channel)
            for i in range(pixel_count(band)):
                values[start + i] = values[start + i] if stencil[i] == wanted else np.float32(0)


@CpuKernel
def add_other(args: Record) -> None:
    """Scratch holds a band."""
    tile = args.output
    for y in range(0, tile.held.height, tile_rows(tile.held.width, 1)):
        band, start = _band(args, y), y * tile.held.width
        for channel in range(tile.channels):
            values, others = plane(tile, channel), plane(band, channel)
            for i in range(pixel_count(band)):
                values[start + i] += others[i]


@inline
def _band(args: Record, y: int) -> Record:
    window = args.output.held
    height = min(tile_rows(window.width, 1), window.height - y)
    return fetch(args, args.other, args.scratch, window.x, window.y + y, window.width, height)
