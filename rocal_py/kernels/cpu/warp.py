"""The kernels of a warp: a coordinate map, and a sampler that reads the input where the map says.

They are separate so that any map works with any sampler and each compiles once. The map leaves the input's
coordinates in the tile's first two planes, and the sampler replaces those with pixels. The second plane of a
grey tile lies in the step's scratch memory.
"""

import functools
import itertools
from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.casts import bitcast
from rocal_py.builtins.common import clamp, convert, floor, mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import gather, load_one, prefetch
from rocal_py.builtins.index_space import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import shuffle_fours, vstore_rows
from rocal_py.builtins.tensor import Record, pad_of, pad_values
from rocal_py.builtins.value import Value, call_function, join
from rocal_py.builtins.vector import iota, load, splat, vload, vstore
from rocal_py.formulas import maps
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.load_store import HALVES, storage_type, widen
from rocal_py.kernels.cpu.tile import (
    LANES,
    REGISTER_LANES,
    TILE_PIXELS,
    floats_from,
    params_of,
    pixel_count,
    plane,
    plane_size,
)

_WORD = 8  # bytes in one read: two neighbouring pixels
_ROWS_AHEAD = 8  # for prefetching: the CPU predicts reads along a row, but not along a slant
_BLOCK_PIXELS = 128
_LANES = REGISTER_LANES  # of the byte sampler
# Words fill two vectors. With these pixels in each, no later shuffle moves a word out of its 128 bits.
_WORD_LANES = [[lane for lane in range(_LANES) if lane & 2 == side] for side in (0, 2)]
# Where the byte sampler's arrays for one block start, in bytes. Its offsets come first, at 0.
# A cubic pixel has 2 offsets, 2 shifts and 8 weights.
_SHIFTS, _WEIGHTS, _ARRAYS_END = itertools.accumulate(_BLOCK_PIXELS * size for size in (16, 8, 32))


def coordinate_map(formula: maps.Map, cache: bool = True, folds: bool = False) -> CpuKernel:
    """Returns the kernel that fills a tile's first two planes with the input coordinates of its pixels.

    Args:
        formula: An `@inline` function `(x, y, params) -> (u, v)`, like those in `formulas.maps`.
        cache: Whether to keep the compiled code on disk. Pass False for a function from outside this
            package, whose edits the disk cache would miss.
        folds: Whether the points then pass through `maps.fold`, whose params come before the formula's.
    """
    skipped = maps.FOLD_PARAMS * folds

    def locate(args: Record) -> None:
        tile = args.output
        params = floats_from(params_of(args), skipped)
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
                if folds:
                    u, v = maps.fold(u, v, params_of(args))
                vstore(u - zero, u_plane, row * width + column)  # subtracting broadcasts a scalar result
                vstore(v - zero, v_plane, row * width + column)

    return CpuKernel(locate, formula.__name__, *["folded"] * folds, formula=formula, cache=cache)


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
                total = pad_weight * pad_of(tensor, channel)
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
    and then blends them: two short loops keep more reads in flight than one long loop. With one or two taps,
    a vector that is clear of the input's edges skips the work that those need.
    """
    pairs = (taps + 1) // 2

    def sample_bytes(args: Record) -> None:
        tensor = args.input
        tile = args.output
        held = args.input.held
        x, y, width, height = held.x, held.y, held.width, held.height
        memory = args.scratch + 4 * tile.stride_c
        offsets = pointer(memory, np.int64)
        shifts = pointer(memory + _SHIFTS, np.int32)
        weights = pointer(memory + _WEIGHTS, np.float32)
        source, stride = _word_wide_rows(tensor, memory + _ARRAYS_END)
        last_start = np.int32(max(width * channels - _WORD, 0))  # no read runs over the end of a row
        inner_width = min(width - 1, last_start // channels)  # the columns whose words need no shift
        values = plane(tile, 0)
        plane_stride = tile.stride_c
        pad = pad_values(tensor)
        count = pixel_count(tile)
        fill = np.float32(pad[0]), np.float32(pad[1]), np.float32(pad[2]), np.float32(pad[3])
        half = splat(_LANES, np.float32(0.5))  # the sums start at 0.5, so that `floor` rounds them
        for block in range(0, count, _BLOCK_PIXELS):
            length = min(count - block, _BLOCK_PIXELS)
            at_edge = 0  # a bit for each vector
            # Find each word, and how far to shift it if it starts early to stay inside its row.
            for i in range(0, length, _LANES):
                u, v = vload(_LANES, values, block + i), vload(_LANES, values, block + i + plane_stride)
                if taps <= 2:  # noqa: SIM102 (Numba drops a branch only if its whole condition is a constant)
                    if _all_true(_is_inner(u, x, inner_width, taps) & _is_inner(v, y, height - 1, taps)):
                        left, x_weights = _inner_taps(u, x, taps)
                        top, y_weights = _inner_taps(v, y, taps)
                        vstore_rows(x_weights[:taps] + y_weights[:taps], weights, i, _BLOCK_PIXELS)
                        vstore(_widened(top) * stride + _widened(left * channels), offsets, i)
                        continue
                at_edge |= 1 << (i // _LANES)
                left, x_weights = _axis_taps(u, x, width, taps)
                top, y_weights = _axis_taps(v, y, height, taps)
                vstore_rows(x_weights[:taps] + y_weights[:taps], weights, i, _BLOCK_PIXELS)
                for pair in range(pairs):
                    wanted = (left + 2 * pair) * channels
                    start = common.min(wanted, last_start)
                    vstore(_widened(top) * stride + _widened(start), offsets, pair * _BLOCK_PIXELS + i)
                    vstore((wanted - start) * 8, shifts, pair * _BLOCK_PIXELS + i)
            # Blend them.
            for i in range(0, length, _LANES):
                for lane in range(0, _LANES, 4):
                    prefetch(source + offsets[i + lane] + _ROWS_AHEAD * stride)
                x_weights = _load_weights(weights, i)
                y_weights = _load_weights(weights, i + taps * _BLOCK_PIXELS)
                is_edge = taps > 2 or (at_edge >> (i // _LANES)) & 1 == 1
                sums = half, half, half, half
                if is_edge:
                    pad_weight = 1 - _total_weight(x_weights, taps) * _total_weight(y_weights, taps)
                    sums = _add_pixel(sums, fill, 0, pad_weight)
                for pair in range(pairs):
                    at = pair * _BLOCK_PIXELS + i
                    for row in range(taps):
                        origin = pointer(source + min(row, height - 1) * stride, np.uint8)
                        words = _read_words(origin, offsets, at)
                        word = _bytes_of(_shift_words(words, shifts, at) if is_edge else words)
                        sums = _add_pixel(sums, word, 0, y_weights[row] * x_weights[2 * pair])
                        if taps > 1:
                            sums = _add_pixel(sums, word, channels, y_weights[row] * x_weights[2 * pair + 1])
                for channel in range(channels):
                    value = clamp(sums[channel], 0.0, 255.0) if taps > 2 else sums[channel]
                    vstore(floor(value), values, block + i + channel * plane_stride)

    return CpuKernel(sample_bytes, channels, taps, clamps_itself=True)


@inline
def _is_inner(point: Any, start: int, count: Any, taps: int) -> Any:
    """Whether each point's first tap is one of the `count` pixels from `start` on."""
    distance = point - np.float32(start + (taps - 1) / 2)
    return bitcast(distance, np.uint32) < bitcast(np.float32(count), np.uint32)  # false if negative or NaN


@inline
def _inner_taps(point: Any, start: int, taps: int) -> tuple[Any, Any]:
    """Returns exactly what `_axis_taps` does for one or two taps, if all lie inside the window."""
    distance = point - np.float32(start + (taps - 1) / 2)
    first = convert(distance, np.int32)
    fraction = select(taps == 2, distance - convert(first, np.float32), 0.0)
    return first, (1 - fraction, fraction, fraction, fraction)


@llvm_builtin
def _all_true(conditions: Value) -> Value:
    name = f"llvm.vector.reduce.and.v{conditions.lanes}i1"
    return conditions.like(call_function(name, conditions.ir.type.element, conditions.ir))


@inline
def _load_weights(stored: Any, i: int) -> Any:
    """Returns the vectors of four taps' weights, from a block's array of weights."""
    return (
        vload(_LANES, stored, i),
        vload(_LANES, stored, i + _BLOCK_PIXELS),
        vload(_LANES, stored, i + 2 * _BLOCK_PIXELS),
        vload(_LANES, stored, i + 3 * _BLOCK_PIXELS),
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
def _widened(indices: Any) -> Any:
    """Returns int32 that are not negative as int64. With no sign to extend, a product is cheaper."""
    return convert(convert(indices, np.uint32), np.int64)


@llvm_builtin
def _read_words(source: Memory, offsets: Memory, index: Value) -> tuple[Value, ...]:
    """Reads the word at each of the offsets from `index` on, as the two vectors of `_WORD_LANES`."""
    starts = [[load_one(offsets, index + lane) for lane in lanes] for lanes in _WORD_LANES]
    return tuple(join([load(_WORD, source, at).reinterpret(np.uint64)[0] for at in half]) for half in starts)


@llvm_builtin
def _shift_words(words: tuple[Value, ...], shifts: Memory, index: Value) -> tuple[Value, ...]:
    """Shifts the result of `_read_words` right, by the shifts from `index` on."""
    bits = load(_LANES, shifts, index).view(np.uint32)
    return tuple(
        half >> bits.shuffle(lanes).convert(np.uint64) for half, lanes in zip(words, _WORD_LANES, strict=True)
    )


@llvm_builtin
def _bytes_of(words: tuple[Value, ...]) -> tuple[Value, ...]:
    """Returns a float32 vector for each of the words' eight bytes. The compiler drops those not used."""
    first, second = (half.reinterpret(np.int32) for half in words)
    parts = shuffle_fours(first, second, (0, 2, 4, 6)), shuffle_fours(first, second, (1, 3, 5, 7))
    return tuple((part >> shift & 255).convert(np.float32) for part in parts for shift in (0, 8, 16, 24))


@inline
def _add_pixel(sums: Any, word: Any, first: int, weight: Any) -> Any:
    """Returns `sums` plus `weight` times the pixel that starts at byte `first` of a word.

    The compiler drops the channels that are not stored.
    """
    return (
        mad(word[first], weight, sums[0]),
        mad(word[first + 1], weight, sums[1]),
        mad(word[first + 2], weight, sums[2]),
        mad(word[first + 3], weight, sums[3]),
    )
