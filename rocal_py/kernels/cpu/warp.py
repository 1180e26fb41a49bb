"""Warps, in two halves, so that any coordinate map works with any sampler and each compiles once.

The map leaves the input's coordinates in the tile's first two planes, and the sampler replaces them with
pixels. The second plane of a grey tile lies in the step's scratch memory.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import clamp, convert, floor, mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import gather, gather_as
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record, pad_values
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.kernels import maps
from rocal_py.kernels.cpu.tile import LANES, TILE_PIXELS, coefficients, pixel_count, plane, plane_size
from rocal_py.kernels.cpu.transfer import storage_type, widen
from rocal_py.kernels.primitive import Primitive

_WORD = 8  # bytes in one read: two neighbouring pixels


def coordinate_map(maths: Callable[[Any, Any, Any], maps.Point], cache: bool = True) -> Primitive:
    """The primitive for an `@inline` function `(x, y, terms) -> (u, v)`, like those in `kernels.maps`.

    The disk cache notices edits to that module alone, so other functions need `cache=False`.
    """

    def locate(launch: Record) -> None:
        tile, terms = launch.output, coefficients(launch)
        left, top, width = tile.held.x, tile.held.y, tile.held.width
        across, down = plane(tile, 0), plane(tile, 1)
        zero = splat(LANES, np.float32(0))
        for row in range(tile.held.height):
            y = zero + (top + row + 0.5)
            for column in range(0, width, LANES):  # a row runs into the next, which is written after it
                u, v = maths(convert(iota(LANES) + (left + column), np.float32) + 0.5, y, terms)
                vstore(u - zero, across, row * width + column)  # the difference spreads a scalar
                vstore(v - zero, down, row * width + column)

    return Primitive(locate, maths.__name__, maths=maths, cache=cache)


affine, projective = coordinate_map(maps.affine), coordinate_map(maps.projective)
fish_eye, lens = coordinate_map(maps.fish_eye), coordinate_map(maps.lens)
jitter, elastic = coordinate_map(maps.jitter), coordinate_map(maps.elastic)


def warp_scratch(width: Any, input_height: Any) -> Any:
    """In floats: a second plane, then a word for each row of a narrow input."""
    return plane_size(TILE_PIXELS, 1) + width + 2 * LANES + _WORD // 4 * input_height


@functools.cache
def sampler(dtype: str, channels: int, taps: int) -> Primitive:
    """Reads packed pixels with 1, 2 or 4 `taps` a side: nearest, linear or cubic."""
    return _byte_sampler(channels, taps) if dtype == "uint8" and channels <= 4 else _any_sampler(dtype, taps)


@inline
def _weight(distance: Any, taps: int) -> Any:
    """Of a pixel whose centre is this far before the point."""
    if taps == 1:
        return convert((distance >= -0.5) & (distance < 0.5), np.float32)
    size = common.abs(distance)
    if taps == 2:
        return common.max(1 - size, 0.0)
    near, far = (1.5 * size - 2.5) * size * size + 1, ((2.5 - 0.5 * size) * size - 4) * size + 2
    return select(size < 1, near, select(size < 2, far, 0.0))


@inline
def _axis(point: Any, start: int, size: int, taps: int) -> tuple[Any, Any]:
    """The first tap, counted from `start`, and the taps' weights.

    Near an edge the taps slide inwards and weigh what they then should, so borders need no branch.
    """
    first = clamp(floor(point - (taps - 1) / 2), np.float32(start), np.float32(start + max(size - taps, 0)))
    distance = point - (first + 0.5)
    weights = (
        _weight(distance, taps),
        select(size > 1, _weight(distance - 1, taps), 0.0),
        select(size > 2, _weight(distance - 2, taps), 0.0),
        select(size > 3, _weight(distance - 3, taps), 0.0),
    )
    return convert(first, np.int32) - start, weights


@inline
def _total(weights: Any, taps: int) -> Any:
    total = weights[0]
    for k in range(1, taps):
        total += weights[k]
    return total


@functools.cache
def _any_sampler(dtype: str, taps: int) -> Primitive:
    element, half = storage_type(dtype), dtype == "float16"

    def sample(launch: Record) -> None:
        tensor, tile, held = launch.input, launch.output, launch.input.held
        source = pointer(tensor.address, element)
        for i in range(0, pixel_count(tile), LANES):
            left, across = _axis(vload(LANES, plane(tile, 0), i), held.x, held.width, taps)
            top, down = _axis(vload(LANES, plane(tile, 1), i), held.y, held.height, taps)
            corner = convert(top, np.int64) * tensor.stride_y + convert(left * tensor.channels, np.int64)
            outside = 1 - _total(across, taps) * _total(down, taps)
            for channel in range(tensor.channels):
                total = outside * pad_values(tensor)[min(channel, 3)]
                for tap in range(taps * taps):
                    row, column = tap // taps, tap % taps
                    offset = min(row, held.height - 1) * tensor.stride_y + channel
                    offset += min(column, held.width - 1) * tensor.channels
                    value, weight = widen(gather(source, corner + offset), half), down[row] * across[column]
                    total = select(weight == 0, total, mad(value, weight, total))  # a NaN does not spread
                vstore(total, plane(tile, channel), i)

    return Primitive(sample, dtype, taps)


@functools.cache
def _byte_sampler(channels: int, taps: int) -> Primitive:
    """Reads all channels of two taps at once."""

    def sample_bytes(launch: Record) -> None:
        tensor, tile, held = launch.input, launch.output, launch.input.held
        x, y, width, height = held.x, held.y, held.width, held.height
        source, stride = _wide_rows(launch)
        last = max(width * channels - _WORD, 0)  # no read runs over the end of a row
        values, apart, pad = plane(tile, 0), tile.stride_c, pad_values(tensor)
        fill = np.float32(pad[0]), np.float32(pad[1]), np.float32(pad[2]), np.float32(pad[3])
        for i in range(0, pixel_count(tile), LANES):
            left, across = _axis(vload(LANES, values, i), x, width, taps)
            top, down = _axis(vload(LANES, values, i + apart), y, height, taps)
            outside = 1 - _total(across, taps) * _total(down, taps)
            sums = outside * fill[0], outside * fill[1], outside * fill[2], outside * fill[3]
            for column in range(0, taps, 2):
                wanted = (left + column) * channels
                start = common.min(wanted, np.int32(last))
                corner = convert(top, np.int64) * stride + convert(start, np.int64)
                shift = convert((wanted - start) * 8, np.uint64)
                for row in range(taps):
                    words = gather_as(np.uint64, source, corner + min(row, height - 1) * stride) >> shift
                    sums = _add_pixel(sums, words, down[row] * across[column])
                    if taps > 1:
                        sums = _add_pixel(sums, words >> (8 * channels), down[row] * across[column + 1])
            for channel in range(channels):
                vstore(sums[channel], values, i + channel * apart)

    return Primitive(sample_bytes, channels, taps)


@inline
def _wide_rows(launch: Record) -> tuple[Any, int]:
    """The input's bytes and their stride: a copy, if its rows are shorter than a word."""
    tensor = launch.input
    source, length = pointer(tensor.address, np.uint8), tensor.held.width * tensor.channels
    if length >= _WORD:
        return source, tensor.stride_y
    copy = pointer(launch.scratch + 4 * launch.output.stride_c, np.uint8)
    for at in range(tensor.held.height * _WORD):
        copy[at] = source[at // _WORD * tensor.stride_y + min(at % _WORD, length - 1)]
    return copy, _WORD


@inline
def _add_pixel(sums: Any, words: Any, weight: Any) -> Any:
    """The compiler drops the channels that are not stored."""
    pixel = convert(words, np.int32)
    return (
        mad(convert(pixel & 255, np.float32), weight, sums[0]),
        mad(convert((pixel >> 8) & 255, np.float32), weight, sums[1]),
        mad(convert((pixel >> 16) & 255, np.float32), weight, sums[2]),
        mad(convert((pixel >> 24) & 255, np.float32), weight, sums[3]),
    )
