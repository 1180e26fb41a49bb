"""Reductions of a whole image to the gain and the offset that `linear` then applies to each channel.

Each reads its input in bands, which its scratch memory holds.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, mad, max, min
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import splat, vload, vstore
from rocal_py.formulas.color import luma
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, TILE_PIXELS, fetch, params_of, pixel_count, plane, tile_rows


def band_scratch(channels: int, width: Any) -> Any:
    """The floats that a band of `tile_rows(width, 1)` takes."""
    return channels * (width + TILE_PIXELS + 3 * LANES)


@inline
def _band(args: Record, y: int) -> Record:
    tensor = args.input
    rows = min(tile_rows(tensor.width, 1), tensor.height - y)
    return fetch(args, tensor, args.scratch, 0, y, tensor.width, rows)


@inline
def _padded(band: Record, channel: int, filler: Any) -> Any:
    """A plane whose last vector is filled up."""
    vstore(splat(LANES, filler), plane(band, channel), pixel_count(band))
    return plane(band, channel)


@inline
def _sum(vector: Any) -> float:
    total = 0.0
    for lane in range(LANES):
        total += vector[lane]
    return total


@inline
def _set_params(args: Record, channel: int, gain: Any, offset: Any) -> None:
    params = plane(args.output, 0)
    params[2 * channel], params[2 * channel + 1] = gain, offset


@CpuKernel
def contrast_params(args: Record) -> None:
    """Scales the colours about the mean luma. The param is the gain."""
    tensor, gain, mean = args.input, params_of(args)[0], 0.0
    second, third = (1, 2) if tensor.channels >= 3 else (0, 0)
    for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
        band, zero = _band(args, y), np.float32(0)
        red, green, blue = _padded(band, 0, zero), _padded(band, second, zero), _padded(band, third, zero)
        r = g = b = splat(LANES, zero)
        for i in range(0, pixel_count(band), LANES):
            r, g, b = r + vload(LANES, red, i), g + vload(LANES, green, i), b + vload(LANES, blue, i)
        mean += _sum(luma(r, g, b))
    mean /= tensor.width * tensor.height
    for channel in range(tensor.channels):
        _set_params(args, channel, gain if channel < 3 else 1, mean * (1 - gain) if channel < 3 else 0)


@CpuKernel
def stretch_params(args: Record) -> None:
    """Takes each colour's lowest value to 0 and its highest to white, which is the param."""
    tensor, ranges = args.input, plane(args.output, 0)
    for channel in range(tensor.channels):
        _set_params(args, channel, np.inf, -np.inf)
    for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
        band = _band(args, y)
        for channel in range(min(tensor.channels, 3)):
            values = _padded(band, channel, plane(band, channel)[0])
            lows = highs = vload(LANES, values, 0)
            for i in range(0, pixel_count(band), LANES):
                lows, highs = min(lows, vload(LANES, values, i)), max(highs, vload(LANES, values, i))
            low, high = ranges[2 * channel], ranges[2 * channel + 1]
            for lane in range(LANES):
                low, high = min(low, lows[lane]), max(high, highs[lane])
            _set_params(args, channel, low, high)
    for channel in range(tensor.channels):
        low, high = ranges[2 * channel], ranges[2 * channel + 1]
        gain = params_of(args)[0] / (high - low) if high > low else 1.0
        _set_params(args, channel, gain, -low * gain if high > low else 0.0)


@CpuKernel
def standard_params(args: Record) -> None:
    """The params are whether to pool the channels, then the deviation and the mean to give them."""
    tensor, params = args.input, params_of(args)
    pooled = tensor.channels if params[0] else 1
    for first in range(0, tensor.channels, pooled):
        origin = plane(_band(args, 0), first)[0]  # sums of differences do not cancel
        totals = squares = splat(LANES, 0.0)
        for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
            band = _band(args, y)
            for channel in range(first, first + pooled):
                values = _padded(band, channel, origin)
                for i in range(0, pixel_count(band), LANES):
                    differences = convert(vload(LANES, values, i), np.float64) - origin
                    totals, squares = totals + differences, mad(differences, differences, squares)
        count = tensor.width * tensor.height * pooled
        mean = _sum(totals) / count
        variance = _sum(squares) / count - mean**2
        gain = params[1] / variance**0.5 if variance > 0 else 0.0
        for channel in range(first, first + pooled):
            _set_params(args, channel, gain, params[2] - (origin + mean) * gain)
