"""The kernels that reduce a whole image to a later step's params, such as the gains of `linear`.

Each kernel loads its input into the scratch memory, a band of rows at a time.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, mad, max, min
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import splat, vload, vstore
from rocal_py.formulas.color import luma
from rocal_py.formulas.moments import MOMENTS, Measure
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import (
    LANES,
    TILE_PIXELS,
    load_window,
    params_of,
    pixel_count,
    plane,
    step_of,
    tile_rows,
)


def band_scratch(channels: int, width: Any) -> Any:
    """Returns the floats of scratch memory that hold a band of `tile_rows(width, 1)` rows."""
    return channels * (width + TILE_PIXELS + 3 * LANES)


@inline
def _load_band(args: Record, y: int) -> Record:
    """Loads the band of the input that starts at row `y` into the scratch memory, and returns it."""
    tensor = args.input
    rows = min(tile_rows(tensor.width, 1), tensor.height - y)
    return load_window(args, tensor, args.scratch, 0, y, tensor.width, rows)


@inline
def _padded_plane(band: Record, channel: int, filler: Any) -> Any:
    """Returns a plane of a band, after writing `filler` past its end so that whole vectors can be read."""
    vstore(splat(LANES, filler), plane(band, channel), pixel_count(band))
    return plane(band, channel)


@inline
def _sum_lanes(vector: Any) -> float:
    """Returns the sum of a vector's lanes, as float64."""
    total = 0.0
    for lane in range(LANES):
        total += vector[lane]
    return total


@inline
def _set_params(args: Record, channel: int, gain: Any, offset: Any) -> None:
    """Writes one channel's gain and offset to the output."""
    params = plane(args.output, 0)
    params[2 * channel], params[2 * channel + 1] = gain, offset


@CpuKernel
def contrast_params(args: Record) -> None:
    """Computes the gains and offsets that scale the colours about their mean luma. The param is the gain."""
    tensor = args.input
    gain = params_of(args)[0]
    mean = 0.0
    second, third = (1, 2) if tensor.channels >= 3 else (0, 0)
    for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
        band = _load_band(args, y)
        zero = np.float32(0)
        red = _padded_plane(band, 0, zero)
        green = _padded_plane(band, second, zero)
        blue = _padded_plane(band, third, zero)
        r = g = b = splat(LANES, zero)
        for i in range(0, pixel_count(band), LANES):
            r, g, b = r + vload(LANES, red, i), g + vload(LANES, green, i), b + vload(LANES, blue, i)
        mean += _sum_lanes(luma(r, g, b))
    mean /= tensor.width * tensor.height
    for channel in range(tensor.channels):
        _set_params(args, channel, gain if channel < 3 else 1, mean * (1 - gain) if channel < 3 else 0)


@CpuKernel
def band_contrast_params(args: Record) -> None:
    """Computes the gains and offsets that scale each channel about its own mean. The param is the gain."""
    tensor = args.input
    gain = params_of(args)[0]
    means = plane(args.output, 0)
    for channel in range(tensor.channels):
        means[2 * channel] = 0
    for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
        band = _load_band(args, y)
        for channel in range(tensor.channels):
            values = _padded_plane(band, channel, np.float32(0))
            totals = splat(LANES, np.float32(0))
            for i in range(0, pixel_count(band), LANES):
                totals = totals + vload(LANES, values, i)
            means[2 * channel] += _sum_lanes(totals) / (tensor.width * tensor.height)
    for channel in range(tensor.channels):
        _set_params(args, channel, gain, means[2 * channel] * (1 - gain))


@CpuKernel
def stretch_params(args: Record) -> None:
    """Computes the gains and offsets that take each colour's lowest value to 0 and its highest to white.

    The params are the value of white, and how many channels to change.
    """
    tensor = args.input
    ranges = plane(args.output, 0)
    # Until the last loop, the output holds each channel's lowest and highest value so far.
    for channel in range(tensor.channels):
        _set_params(args, channel, np.inf, -np.inf)
    for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
        band = _load_band(args, y)
        for channel in range(int(params_of(args)[1])):
            values = _padded_plane(band, channel, plane(band, channel)[0])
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
def standardize_params(args: Record) -> None:
    """Computes the gains and offsets that give each channel a chosen mean and standard deviation.

    The params are whether to pool the statistics of all channels, then the deviation, then the mean.
    """
    tensor = args.input
    params = params_of(args)
    pooled = tensor.channels if params[0] else 1
    for first in range(0, tensor.channels, pooled):
        pivot = plane(_load_band(args, 0), first)[0]  # subtracted first, to avoid cancellation
        totals = squares = splat(LANES, 0.0)
        for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
            band = _load_band(args, y)
            for channel in range(first, first + pooled):
                values = _padded_plane(band, channel, pivot)
                for i in range(0, pixel_count(band), LANES):
                    differences = convert(vload(LANES, values, i), np.float64) - pivot
                    totals = totals + differences
                    squares = mad(differences, differences, squares)
        count = tensor.width * tensor.height * pooled
        mean = _sum_lanes(totals) / count
        variance = _sum_lanes(squares) / count - mean**2
        gain = params[1] / variance**0.5 if variance > 0 else 0.0
        for channel in range(first, first + pooled):
            _set_params(args, channel, gain, params[2] - (pivot + mean) * gain)


@functools.cache
def moment_params(measure: Measure) -> CpuKernel:
    """Returns the kernel that takes the moments of the colours, and gives what the measure makes of them.

    Their running sums are `MOMENTS` float64 in the scratch memory, after the band.
    """
    colors, formula, count = measure

    def measured(args: Record) -> None:
        tensor = args.input
        sums = pointer(args.scratch + 4 * step_of(args).scratch - 8 * MOMENTS, np.float64)
        for k in range(MOMENTS):
            sums[k] = 0
        second, third = (1, 2) if tensor.channels >= 3 else (0, 0)
        band = _load_band(args, 0)
        first_pixel = plane(band, 0)[0], plane(band, second)[0], plane(band, third)[0]
        # The first pixel is subtracted from all, to avoid cancellation.
        r0, g0, b0 = colors(
            splat(LANES, first_pixel[0]), splat(LANES, first_pixel[1]), splat(LANES, first_pixel[2])
        )
        for y in range(0, tensor.height, tile_rows(tensor.width, 1)):
            band = _load_band(args, y)
            red = _padded_plane(band, 0, first_pixel[0])
            green = _padded_plane(band, second, first_pixel[1])
            blue = _padded_plane(band, third, first_pixel[2])
            rs = gs = bs = rr = gg = bb = rg = gb = br = splat(LANES, np.float32(0))
            for i in range(0, pixel_count(band), LANES):
                r, g, b = colors(vload(LANES, red, i), vload(LANES, green, i), vload(LANES, blue, i))
                r, g, b = r - r0, g - g0, b - b0
                rs, gs, bs = rs + r, gs + g, bs + b
                rr, gg, bb = mad(r, r, rr), mad(g, g, gg), mad(b, b, bb)
                rg, gb, br = mad(r, g, rg), mad(g, b, gb), mad(b, r, br)
            totals = rs, gs, bs, rr, gg, bb, rg, gb, br
            for k in range(MOMENTS):
                sums[k] += _sum_lanes(totals[k]) / (tensor.width * tensor.height)
        results = formula(
            r0 + sums[0],
            g0 + sums[1],
            b0 + sums[2],
            _covariance(sums, 3, 0, 0),
            _covariance(sums, 4, 1, 1),
            _covariance(sums, 5, 2, 2),
            _covariance(sums, 6, 0, 1),
            _covariance(sums, 7, 1, 2),
            _covariance(sums, 8, 2, 0),
            params_of(args),
        )
        for k in range(count):
            plane(args.output, 0)[k] = results[k][0]

    return CpuKernel(measured, formula.__name__, formula=formula)


@inline
def _covariance(means: Any, product: int, first: int, second: int) -> Any:
    """Returns two values' covariance in every lane, given where `means` has their product and them."""
    return splat(LANES, np.float32(means[product] - means[first] * means[second]))
