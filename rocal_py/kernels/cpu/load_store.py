"""The kernels that load tiles from images in memory and store them back.

They convert between any dtype or layout and float32 planes, so that a kernel which works on a tile need know
neither.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.casts import bitcast
from rocal_py.builtins.common import convert, from_half_bits, select, to_half_bits
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import reverse, vload_planes, vstore_planes
from rocal_py.builtins.streaming import LINE, vstream
from rocal_py.builtins.tensor import Record, element_index, pad_of
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import (
    LANES,
    block_count,
    block_start,
    floats_from,
    pixel_count,
    plane,
    step_of,
)

MAX_INTERLEAVED = 4
"""The most channels that are moved as vectors of whole pixels. More are moved one value at a time."""

HALVES = {"float16": 1, "bfloat16": 2}
"""The code of each 16-bit float type, for the `half` argument of `widen` and `narrow`. Other types are 0."""


def storage_type(dtype: str) -> Any:
    """Returns the NumPy type through which kernels access a dtype.

    Numba has no 16-bit floats, so their bits are accessed as uint16.
    """
    return np.uint16 if dtype in HALVES else np.dtype(dtype).type


@inline
def widen(values: Any, half: int) -> Any:
    """Converts stored values to float32. `half` is a constant: the dtype's code in `HALVES`, or 0."""
    if half == 2:
        return bitcast(convert(convert(values, np.uint32) << 16, np.uint32), np.float32)
    return from_half_bits(convert(values, np.uint16)) if half else convert(values, np.float32)


@inline
def narrow(values: Any, element: Any, half: int) -> Any:
    """Converts float32 values to the storage type `element`. `half` is as for `widen`."""
    if half == 2:
        bits = bitcast(values, np.uint32)
        rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16  # ties go to even
        return convert(select(values != values, 0x7FC0, rounded), element)  # NaN stays NaN
    return convert(to_half_bits(values), element) if half else convert(values, element)


@functools.cache
def loader(dtype: str, channels: int) -> CpuKernel:
    """Returns the kernel that fills the tile from such an input, with the pad value outside the input."""
    element = storage_type(dtype)
    half = HALVES.get(dtype, 0)
    interleaved = channels if channels <= MAX_INTERLEAVED else 1
    itemsize = np.dtype(element).itemsize

    def load(args: Record) -> None:
        tensor = args.input
        tile = args.output
        available = tensor.held
        wanted = tile.held
        left, top = max(available.x, wanted.x), max(available.y, wanted.y)
        width = min(available.x + available.width, wanted.x + wanted.width) - left
        height = min(available.y + available.height, wanted.y + wanted.height) - top
        if width != wanted.width or height != wanted.height:
            _pad(tile, tensor)
        source = pointer(tensor.address, element)
        target = plane(tile, 0)
        stride_x = tensor.stride_x
        plane_stride = tile.stride_c
        next_tile = tensor.address + height * tensor.stride_y * itemsize  # to prefetch
        use_vectors = (
            width >= LANES and abs(stride_x) == interleaved and (interleaved == 1 or tensor.stride_c == 1)
        )
        for channel in range(0, channels, interleaved):
            for y in range(top, top + height):
                start = element_index(tensor, channel, left, y)
                to = element_index(tile, channel, left, y)
                if not use_vectors:
                    for c in range(interleaved):
                        for x in range(width):
                            value = source[start + c * tensor.stride_c + x * stride_x]
                            target[to + c * plane_stride + x] = widen(value, half)
                    continue
                for block in range(block_count(width, LANES)):
                    x = block_start(block, width, LANES)
                    first = x if stride_x > 0 else x + LANES - 1
                    prefetch(next_tile + (start + first * stride_x) * itemsize)
                    planes = vload_planes(interleaved, LANES, source, start + first * stride_x)
                    for c in range(interleaved):
                        values = widen(planes[c], half)
                        vstore(values if stride_x > 0 else reverse(values), target, to + c * plane_stride + x)

    return CpuKernel(load, dtype, channels)


@inline
def _pad(tile: Record, tensor: Record) -> None:
    """Fills the whole tile with the tensor's pad value."""
    for channel in range(tensor.channels):
        values = plane(tile, channel)
        fill = pad_of(tensor, channel)
        for i in range(pixel_count(tile)):
            values[i] = fill


@functools.cache
def storer(dtype: str, channels: int) -> CpuKernel:
    """Returns the kernel that writes the tile to `other`, as packed pixels or as planes.

    The tile's values must already fit the dtype.
    """
    element = storage_type(dtype)
    half = HALVES.get(dtype, 0)
    interleaved = channels if channels <= MAX_INTERLEAVED else 1
    itemsize = np.dtype(element).itemsize

    def store(args: Record) -> None:
        tile = args.output
        tensor = args.other
        target = pointer(tensor.address, element)
        stride_x = tensor.stride_x
        plane_stride = tile.stride_c
        count = tile.held.width
        runs = tile.held.height
        if count == tensor.held.width:  # the rows are contiguous, so they are one run
            count = count * runs
            runs = 1
        next_tile = tensor.address + tile.held.height * tensor.stride_y * itemsize
        for run in range(runs):
            source = floats_from(plane(tile, 0), run * count)
            start = element_index(tensor, 0, tile.held.x, tile.held.y + run)
            if count >= LANES and stride_x == interleaved > 1:
                for block in range(block_count(count, LANES)):
                    i = block_start(block, count, LANES)
                    planes = _narrow_planes(source, i, plane_stride, element, half)[:interleaved]
                    prefetch(next_tile + (start + i * interleaved) * itemsize)
                    vstore_planes(planes, target, start + i * interleaved)
                continue
            for channel in range(channels):
                values = floats_from(source, channel * plane_stride)
                to = start + channel * tensor.stride_c
                whole_lines = ((tensor.address + to * itemsize) | (count * itemsize)) % LINE == 0
                if stride_x == 1 and itemsize <= 4 and whole_lines and step_of(args).streams:
                    for i in range(0, count, LANES):
                        vstream(narrow(vload(LANES, values, i), element, half), target, to + i)
                elif count >= LANES and stride_x == 1:
                    for block in range(block_count(count, LANES)):
                        i = block_start(block, count, LANES)
                        prefetch(next_tile + (to + i) * itemsize)
                        vstore(narrow(vload(LANES, values, i), element, half), target, to + i)
                else:
                    for i in range(count):
                        target[to + i * stride_x] = narrow(values[i], element, half)

    return CpuKernel(store, dtype, channels)


@inline
def _narrow_planes(source: Any, i: int, plane_stride: int, element: Any, half: int) -> Any:
    """Returns a narrowed vector from each of four planes. The compiler drops those that are not used."""
    return (
        narrow(vload(LANES, source, i), element, half),
        narrow(vload(LANES, source, i + plane_stride), element, half),
        narrow(vload(LANES, source, i + 2 * plane_stride), element, half),
        narrow(vload(LANES, source, i + 3 * plane_stride), element, half),
    )


@functools.cache
def rounder(dtype: str) -> CpuKernel:
    """Returns the kernel that rounds a tile to float16 or bfloat16 precision.

    An image of 16-bit floats then holds the same values in a tile as it would in memory.
    """
    half = HALVES[dtype]

    def round_to_half(args: Record) -> None:
        tile = args.output
        for channel in range(tile.channels):
            values = plane(tile, channel)
            for i in range(0, pixel_count(tile), LANES):
                vstore(widen(narrow(vload(LANES, values, i), np.uint16, half), half), values, i)

    return CpuKernel(round_to_half, dtype)
