"""The kernels that combine two images value by value, as `copy_paste` does through a mask."""

import functools

import numpy as np

from rocal_py.builtins.common import select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, vload, vstore
from rocal_py.formulas.pairs import PairFormula
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, load_window, params_of, pixel_count, plane, tile_rows


@CpuKernel
def keep_where(args: Record) -> None:
    """Zeroes the pixels at which `other`, a mask of one channel, does not equal the param.

    The scratch memory holds a band of the mask's rows.
    """
    tile = args.output
    wanted = params_of(args)[0]
    for y in range(0, tile.held.height, tile_rows(tile.held.width, 1)):
        band = _load_band(args, y)
        mask = plane(band, 0)
        start = y * tile.held.width
        for channel in range(tile.channels):
            values = plane(tile, channel)
            for i in range(pixel_count(band)):
                values[start + i] = values[start + i] if mask[i] == wanted else np.float32(0)


@CpuKernel
def add_other(args: Record) -> None:
    """Adds the image `other` to the tile. The scratch memory holds a band of that image's rows."""
    tile = args.output
    for y in range(0, tile.held.height, tile_rows(tile.held.width, 1)):
        band = _load_band(args, y)
        start = y * tile.held.width
        for channel in range(tile.channels):
            values = plane(tile, channel)
            others = plane(band, channel)
            for i in range(pixel_count(band)):
                values[start + i] += others[i]


@functools.cache
def pairwise(formula: PairFormula) -> CpuKernel:
    """Returns the kernel that applies a formula to each value of the tile and its counterpart in `other`."""

    def each_pair(args: Record) -> None:
        tile = args.output
        params = params_of(args)
        for y in range(0, tile.held.height, tile_rows(tile.held.width, 1)):
            band = _load_band(args, y)
            start = y * tile.held.width
            count = pixel_count(band)
            for channel in range(tile.channels):
                values = plane(tile, channel)
                others = plane(band, min(channel, args.other.channels - 1))  # grey serves them all
                for i in range(0, count, LANES):
                    own = vload(LANES, values, start + i)
                    result = formula(own, vload(LANES, others, i), params)
                    vstore(select(iota(LANES) < count - i, result, own), values, start + i)

    return CpuKernel(each_pair, formula.__name__, formula=formula)


@inline
def _load_band(args: Record, y: int) -> Record:
    """Loads a band of `other` into the scratch memory, from the tile's row `y` on, and returns it."""
    window = args.output.held
    height = min(tile_rows(window.width, 1), window.height - y)
    return load_window(args, args.other, args.scratch, window.x, window.y + y, window.width, height)
