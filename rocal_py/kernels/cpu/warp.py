"""Warps, in two halves, so that any coordinate map works with any sampler and each compiles once.

The map leaves the input's coordinates in the tile's first two planes, and the sampler replaces them with
pixels. The second plane of a grey tile lies in the step's scratch memory.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import clamp, convert, floor, mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import gather, prefetch
from rocal_py.builtins.index_space import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import vstore_rows
from rocal_py.builtins.tensor import Record, pad_values
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas import maps
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.load_store import HALVES, storage_type, widen
from rocal_py.kernels.cpu.tile import LANES, TILE_PIXELS, params_of, pixel_count, plane, plane_size

_WORD = 8  # bytes in one read: two neighbouring pixels
_ROWS_AHEAD = 8  # the CPU foresees reads along a row, but not along a slant
_BLOCK = 8 * LANES
# Where a block's lists start in memory. A cubic pixel has 8 words, 2 places, 2 shifts and 8 weights.
_PLACES, _SHIFTS, _WEIGHTS, _BLOCK_BYTES = itertools.accumulate(_BLOCK * size for size in (64, 16, 8, 32))


def coordinate_map(formula: Callable[[Any, Any, Any], maps.Point], cache: bool = True) -> CpuKernel:
    """The primitive for an `@inline` function `(x, y, params) -> (u, v)`, like those in `formulas.maps`.

    The disk cache notices edits to that module alone, so other functions need `cache=False`.
    """

    def locate(args: Record) -> None:
        tile, params = args.output, params_of(args)
        start, size = get_index_space_offset(tile), get_index_space_size(tile)
        left, top, width = start.x, start.y, size.x
        across, down = plane(tile, 0), plane(tile, 1)
        zero = splat(LANES, np.float32(0))
        for row in range(size.y):
            y = zero + (top + row + 0.5)
            for column in range(0, width, LANES):  # a row runs into the next, which is written after it
                u, v = formula(convert(iota(LANES) + (left + column), np.float32) + 0.5, y, params)
                vstore(u - zero, across, row * width + column)  # the difference spreads a scalar
                vstore(v - zero, down, row * width + column)

    return CpuKernel(locate, formula.__name__, formula=formula, cache=cache)


def warp_scratch(width: Any, input_height: Any) -> Any:
    """In floats: a second plane, a block's lists, and a word for each row of a narrow input."""
    return plane_size(TILE_PIXELS, 1) + width + 2 * LANES + (_BLOCK_BYTES + _WORD * input_height) // 4


@functools.cache
def sampler(dtype: str, channels: int, taps: int) -> CpuKernel:
    """Reads packed pixels with 1, 2 or 4 `taps` a side: nearest, linear or cubic."""
    return _byte_sampler(channels, taps) if samples_bytes(dtype, channels) else _any_sampler(dtype, taps)


def samples_bytes(dtype: str, channels: int) -> bool:
    """Whether the faster sampler applies, which also rounds."""
    return dtype == "uint8" and channels <= 4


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
def _any_sampler(dtype: str, taps: int) -> CpuKernel:
    element, half = storage_type(dtype), HALVES.get(dtype, 0)

    def sample(args: Record) -> None:
        tensor, tile, held = args.input, args.output, args.input.held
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

    return CpuKernel(sample, dtype, taps)


@functools.cache
def _byte_sampler(channels: int, taps: int) -> CpuKernel:
    """Reads all channels of two taps as one word, and rounds its results.

    For a block of pixels it finds the words, copies them, and then blends them: three short loops keep more
    reads in flight than one long one.
    """
    pairs = (taps + 1) // 2

    def sample_bytes(args: Record) -> None:
        tensor, tile, held = args.input, args.output, args.input.held
        x, y, width, height = held.x, held.y, held.width, held.height
        memory = args.scratch + 4 * tile.stride_c
        words, places = pointer(memory, np.uint64), pointer(memory + _PLACES, np.int64)
        shifts, weights = pointer(memory + _SHIFTS, np.int32), pointer(memory + _WEIGHTS, np.float32)
        source, stride = _wide_rows(tensor, memory + _BLOCK_BYTES)
        last = np.int32(max(width * channels - _WORD, 0))  # no read runs over the end of a row
        values, plane_stride, pad, count = (
            plane(tile, 0),
            tile.stride_c,
            pad_values(tensor),
            pixel_count(tile),
        )
        fill = np.float32(pad[0]), np.float32(pad[1]), np.float32(pad[2]), np.float32(pad[3])
        for block in range(0, count, _BLOCK):
            length = min(count - block, _BLOCK)
            for i in range(0, length, LANES):
                left, across = _axis(vload(LANES, values, block + i), x, width, taps)
                top, down = _axis(vload(LANES, values, block + i + plane_stride), y, height, taps)
                vstore_rows(across[:taps], weights, i, _BLOCK)
                vstore_rows(down[:taps], weights, i + taps * _BLOCK, _BLOCK)
                for pair in range(pairs):
                    wanted = (left + 2 * pair) * channels
                    start = common.min(wanted, last)
                    place = convert(top, np.int64) * stride + convert(start, np.int64)
                    vstore(place, places, pair * _BLOCK + i)
                    vstore((wanted - start) * 8, shifts, pair * _BLOCK + i)
            for pair in range(pairs):
                for i in range(0, length, 4):
                    prefetch(source + places[i] + _ROWS_AHEAD * stride)
                    for at in range(pair * _BLOCK + i, pair * _BLOCK + i + 4):
                        first = source + places[at]
                        for row in range(taps):
                            word = pointer(first + min(row, height - 1) * stride, np.uint64)
                            words[row * pairs * _BLOCK + at] = word[0]
            for i in range(0, length, LANES):
                across, down = _weights(weights, i), _weights(weights, i + taps * _BLOCK)
                outside = 1 - _total(across, taps) * _total(down, taps)
                sums = (
                    mad(outside, fill[0], 0.5),
                    mad(outside, fill[1], 0.5),
                    mad(outside, fill[2], 0.5),
                    mad(outside, fill[3], 0.5),
                )
                for pair in range(pairs):
                    shift = convert(convert(vload(LANES, shifts, pair * _BLOCK + i), np.uint32), np.uint64)
                    for row in range(taps):
                        two = vload(LANES, words, (row * pairs + pair) * _BLOCK + i) >> shift
                        sums = _add_pixel(sums, two, down[row] * across[2 * pair])
                        if taps > 1:
                            sums = _add_pixel(sums, two >> (8 * channels), down[row] * across[2 * pair + 1])
                for channel in range(channels):
                    value = clamp(sums[channel], 0.0, 255.0) if taps > 2 else sums[channel]
                    vstore(floor(value), values, block + i + channel * plane_stride)

    return CpuKernel(sample_bytes, channels, taps, clamps_itself=True)


@inline
def _weights(stored: Any, i: int) -> Any:
    return (
        vload(LANES, stored, i),
        vload(LANES, stored, i + _BLOCK),
        vload(LANES, stored, i + 2 * _BLOCK),
        vload(LANES, stored, i + 3 * _BLOCK),
    )


@inline
def _wide_rows(tensor: Record, spare: int) -> tuple[int, int]:
    """The address of the input's bytes and their stride: of a copy, if its rows are shorter than a word."""
    length = tensor.held.width * tensor.channels
    if length >= _WORD:
        return tensor.address, tensor.stride_y
    source, copy = pointer(tensor.address, np.uint8), pointer(spare, np.uint8)
    for at in range(tensor.held.height * _WORD):
        copy[at] = source[at // _WORD * tensor.stride_y + min(at % _WORD, length - 1)]
    return spare, _WORD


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
