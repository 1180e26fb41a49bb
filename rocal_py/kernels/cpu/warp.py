"""The kernels of a warp: a coordinate map, and a sampler that reads the input where the map says.

They are separate so that any map works with any sampler and each compiles once. The map leaves the input's
coordinates in the tile's first two planes, and the sampler replaces those with pixels. The second plane of a
grey tile lies in the step's scratch memory.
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
_ROWS_AHEAD = 8  # for prefetching: the CPU predicts reads along a row, but not along a slant
_BLOCK_PIXELS = 8 * LANES
# Where the byte sampler's arrays for one block start, in bytes. Its words come first, at 0.
# A cubic pixel has 8 words, 2 offsets, 2 shifts and 8 weights.
_OFFSETS, _SHIFTS, _WEIGHTS, _ARRAYS_END = itertools.accumulate(
    _BLOCK_PIXELS * size for size in (64, 16, 8, 32)
)


def coordinate_map(formula: Callable[[Any, Any, Any], maps.Point], cache: bool = True) -> CpuKernel:
    """Returns the kernel that fills a tile's first two planes with the input coordinates of its pixels.

    Args:
        formula: An `@inline` function `(x, y, params) -> (u, v)`, like those in `formulas.maps`.
        cache: Whether to keep the compiled code on disk. Pass False for a function from outside this
            package, whose edits the disk cache would miss.
    """

    def locate(args: Record) -> None:
        tile = args.output
        params = params_of(args)
        start = get_index_space_offset(tile)
        size = get_index_space_size(tile)
        left, top = start.x, start.y
        width = size.x
        u_plane, v_plane = plane(tile, 0), plane(tile, 1)
        zero = splat(LANES, np.float32(0))
        for row in range(size.y):
            y = zero + (top + row + 0.5)
            for column in range(0, width, LANES):  # a row runs into the next, which is written later
                u, v = formula(convert(iota(LANES) + (left + column), np.float32) + 0.5, y, params)
                vstore(u - zero, u_plane, row * width + column)  # subtracting broadcasts a scalar result
                vstore(v - zero, v_plane, row * width + column)

    return CpuKernel(locate, formula.__name__, formula=formula, cache=cache)


def warp_scratch(width: Any, input_height: Any) -> Any:
    """Returns the floats of scratch memory that a warp needs.

    They hold a second plane, the arrays of one block, and a word for each row of a narrow input.
    """
    return plane_size(TILE_PIXELS, 1) + width + 2 * LANES + (_ARRAYS_END + _WORD * input_height) // 4


@functools.cache
def sampler(dtype: str, channels: int, taps: int) -> CpuKernel:
    """Returns the sampler of packed pixels with 1, 2 or 4 `taps` a side: nearest, linear or cubic."""
    return _byte_sampler(channels, taps) if samples_bytes(dtype, channels) else _generic_sampler(dtype, taps)


def samples_bytes(dtype: str, channels: int) -> bool:
    """Whether such images take the faster sampler for bytes, which also rounds its results."""
    return dtype == "uint8" and channels <= 4


@inline
def _weight(distance: Any, taps: int) -> Any:
    """Returns the weight of a pixel whose centre lies `distance` before the sampled point."""
    if taps == 1:
        return convert((distance >= -0.5) & (distance < 0.5), np.float32)
    magnitude = common.abs(distance)
    if taps == 2:
        return common.max(1 - magnitude, 0.0)
    near = (1.5 * magnitude - 2.5) * magnitude * magnitude + 1
    far = ((2.5 - 0.5 * magnitude) * magnitude - 4) * magnitude + 2
    return select(magnitude < 1, near, select(magnitude < 2, far, 0.0))


@inline
def _axis_taps(point: Any, start: int, size: int, taps: int) -> tuple[Any, Any]:
    """Returns the first tap along one axis, counted from `start`, and the weights of four taps.

    `start` and `size` give the input's window. Near an edge the taps slide inwards and are weighted for where
    they then lie, so borders need no branch.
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
def _total_weight(weights: Any, taps: int) -> Any:
    """Returns the sum of the first `taps` weights."""
    total = weights[0]
    for k in range(1, taps):
        total += weights[k]
    return total


@functools.cache
def _generic_sampler(dtype: str, taps: int) -> CpuKernel:
    """Returns the sampler for any dtype and number of channels, which gathers one value for each tap."""
    element = storage_type(dtype)
    half = HALVES.get(dtype, 0)

    def sample(args: Record) -> None:
        tensor = args.input
        tile = args.output
        held = args.input.held
        source = pointer(tensor.address, element)
        for i in range(0, pixel_count(tile), LANES):
            left, x_weights = _axis_taps(vload(LANES, plane(tile, 0), i), held.x, held.width, taps)
            top, y_weights = _axis_taps(vload(LANES, plane(tile, 1), i), held.y, held.height, taps)
            corner = convert(top, np.int64) * tensor.stride_y + convert(left * tensor.channels, np.int64)
            pad_weight = 1 - _total_weight(x_weights, taps) * _total_weight(y_weights, taps)
            for channel in range(tensor.channels):
                total = pad_weight * pad_values(tensor)[min(channel, 3)]
                for tap in range(taps * taps):
                    row, column = tap // taps, tap % taps
                    offset = min(row, held.height - 1) * tensor.stride_y + channel
                    offset += min(column, held.width - 1) * tensor.channels
                    value = widen(gather(source, corner + offset), half)
                    weight = y_weights[row] * x_weights[column]
                    total = select(weight == 0, total, mad(value, weight, total))  # a NaN does not spread
                vstore(total, plane(tile, channel), i)

    return CpuKernel(sample, dtype, taps)


@functools.cache
def _byte_sampler(channels: int, taps: int) -> CpuKernel:
    """Returns the sampler for uint8 pixels of up to four channels, which rounds its own results.

    It reads all channels of two neighbouring taps as one word. For a block of pixels it finds the words,
    copies them, and then blends them: three short loops keep more reads in flight than one long loop.
    """
    pairs = (taps + 1) // 2

    def sample_bytes(args: Record) -> None:
        tensor = args.input
        tile = args.output
        held = args.input.held
        x, y, width, height = held.x, held.y, held.width, held.height
        memory = args.scratch + 4 * tile.stride_c
        words = pointer(memory, np.uint64)
        offsets = pointer(memory + _OFFSETS, np.int64)
        shifts = pointer(memory + _SHIFTS, np.int32)
        weights = pointer(memory + _WEIGHTS, np.float32)
        source, stride = _word_wide_rows(tensor, memory + _ARRAYS_END)
        last_start = np.int32(max(width * channels - _WORD, 0))  # no read runs over the end of a row
        values = plane(tile, 0)
        plane_stride = tile.stride_c
        pad = pad_values(tensor)
        count = pixel_count(tile)
        fill = np.float32(pad[0]), np.float32(pad[1]), np.float32(pad[2]), np.float32(pad[3])
        for block in range(0, count, _BLOCK_PIXELS):
            length = min(count - block, _BLOCK_PIXELS)
            # Find each word, and how far to shift it if it starts early to stay inside its row.
            for i in range(0, length, LANES):
                left, x_weights = _axis_taps(vload(LANES, values, block + i), x, width, taps)
                top, y_weights = _axis_taps(vload(LANES, values, block + i + plane_stride), y, height, taps)
                vstore_rows(x_weights[:taps], weights, i, _BLOCK_PIXELS)
                vstore_rows(y_weights[:taps], weights, i + taps * _BLOCK_PIXELS, _BLOCK_PIXELS)
                for pair in range(pairs):
                    wanted = (left + 2 * pair) * channels
                    start = common.min(wanted, last_start)
                    offset = convert(top, np.int64) * stride + convert(start, np.int64)
                    vstore(offset, offsets, pair * _BLOCK_PIXELS + i)
                    vstore((wanted - start) * 8, shifts, pair * _BLOCK_PIXELS + i)
            # Copy the words.
            for pair in range(pairs):
                for i in range(0, length, 4):
                    prefetch(source + offsets[i] + _ROWS_AHEAD * stride)
                    for at in range(pair * _BLOCK_PIXELS + i, pair * _BLOCK_PIXELS + i + 4):
                        address = source + offsets[at]
                        for row in range(taps):
                            word = pointer(address + min(row, height - 1) * stride, np.uint64)
                            words[row * pairs * _BLOCK_PIXELS + at] = word[0]
            # Blend them. The sums start at 0.5, so that `floor` rounds them.
            for i in range(0, length, LANES):
                x_weights = _load_weights(weights, i)
                y_weights = _load_weights(weights, i + taps * _BLOCK_PIXELS)
                pad_weight = 1 - _total_weight(x_weights, taps) * _total_weight(y_weights, taps)
                sums = (
                    mad(pad_weight, fill[0], 0.5),
                    mad(pad_weight, fill[1], 0.5),
                    mad(pad_weight, fill[2], 0.5),
                    mad(pad_weight, fill[3], 0.5),
                )
                for pair in range(pairs):
                    bits = vload(LANES, shifts, pair * _BLOCK_PIXELS + i)
                    shift = convert(convert(bits, np.uint32), np.uint64)
                    for row in range(taps):
                        two_pixels = vload(LANES, words, (row * pairs + pair) * _BLOCK_PIXELS + i) >> shift
                        sums = _add_pixel(sums, two_pixels, y_weights[row] * x_weights[2 * pair])
                        if taps > 1:
                            second_pixel = two_pixels >> (8 * channels)
                            sums = _add_pixel(sums, second_pixel, y_weights[row] * x_weights[2 * pair + 1])
                for channel in range(channels):
                    value = clamp(sums[channel], 0.0, 255.0) if taps > 2 else sums[channel]
                    vstore(floor(value), values, block + i + channel * plane_stride)

    return CpuKernel(sample_bytes, channels, taps, clamps_itself=True)


@inline
def _load_weights(stored: Any, i: int) -> Any:
    """Returns the vectors of four taps' weights, from a block's array of weights."""
    return (
        vload(LANES, stored, i),
        vload(LANES, stored, i + _BLOCK_PIXELS),
        vload(LANES, stored, i + 2 * _BLOCK_PIXELS),
        vload(LANES, stored, i + 3 * _BLOCK_PIXELS),
    )


@inline
def _word_wide_rows(tensor: Record, spare: int) -> tuple[int, int]:
    """Returns the address of the input's bytes and their row stride, with rows at least a word long.

    Shorter rows are copied to the memory at `spare` first.
    """
    length = tensor.held.width * tensor.channels
    if length >= _WORD:
        return tensor.address, tensor.stride_y
    source = pointer(tensor.address, np.uint8)
    copy = pointer(spare, np.uint8)
    for at in range(tensor.held.height * _WORD):
        copy[at] = source[at // _WORD * tensor.stride_y + min(at % _WORD, length - 1)]
    return spare, _WORD


@inline
def _add_pixel(sums: Any, words: Any, weight: Any) -> Any:
    """Returns `sums` plus `weight` times the pixel in the low bytes of each word.

    The compiler drops the channels that are not stored.
    """
    pixel = convert(words, np.int32)
    return (
        mad(convert(pixel & 255, np.float32), weight, sums[0]),
        mad(convert((pixel >> 8) & 255, np.float32), weight, sums[1]),
        mad(convert((pixel >> 16) & 255, np.float32), weight, sums[2]),
        mad(convert((pixel >> 24) & 255, np.float32), weight, sums[3]),
    )
