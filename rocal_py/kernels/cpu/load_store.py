"""Load and store: between tensors in memory and tiles. Only these know dtype and layout."""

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
from rocal_py.builtins.tensor import Record, element_index, pad_values
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, part, pixel_count, plane, step_of

MAX_INTERLEAVED = 4
"""More channels than this are moved one number at a time."""

HALVES = {"float16": 1, "bfloat16": 2}
"""What `widen` and `narrow` call the 16-bit floats. Any other type is 0."""


def storage_type(dtype: str) -> Any:
    """Numba has no 16-bit floats, so their bits travel as uint16."""
    return np.uint16 if dtype in HALVES else np.dtype(dtype).type


@inline
def widen(values: Any, half: int) -> Any:
    """Stored numbers as float32. `half` must be a constant."""
    if half == 2:
        return bitcast(convert(convert(values, np.uint32) << 16, np.uint32), np.float32)
    return from_half_bits(convert(values, np.uint16)) if half else convert(values, np.float32)


@inline
def narrow(values: Any, element: Any, half: int) -> Any:
    if half == 2:  # ties go to even
        bits = bitcast(values, np.uint32)
        return convert(select(values != values, 0x7FC0, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16), element)
    return convert(to_half_bits(values), element) if half else convert(values, element)


@functools.cache
def loader(dtype: str, channels: int) -> CpuKernel:
    """Fills the tile from the input. Outside the input it gets the pad value."""
    element, half = storage_type(dtype), HALVES.get(dtype, 0)
    together, size = channels if channels <= MAX_INTERLEAVED else 1, np.dtype(element).itemsize

    def load(args: Record) -> None:
        tensor, tile = args.input, args.output
        have, want = tensor.held, tile.held
        left, top = max(have.x, want.x), max(have.y, want.y)
        width = min(have.x + have.width, want.x + want.width) - left
        height = min(have.y + have.height, want.y + want.height) - top
        if width != want.width or height != want.height:
            _pad(tile, tensor)
        source, target = pointer(tensor.address, element), plane(tile, 0)
        step, plane_stride = tensor.stride_x, tile.stride_c
        next_tile = tensor.address + height * tensor.stride_y * size  # it arrives while this one is worked on
        vectors = width >= LANES and abs(step) == together and (together == 1 or tensor.stride_c == 1)
        for channel in range(0, channels, together):
            for y in range(top, top + height):
                start, to = element_index(tensor, channel, left, y), element_index(tile, channel, left, y)
                if not vectors:
                    for c in range(together):
                        for x in range(width):
                            value = source[start + c * tensor.stride_c + x * step]
                            target[to + c * plane_stride + x] = widen(value, half)
                    continue
                for block in range(block_count(width, LANES)):
                    x = block_start(block, width, LANES)
                    first = x if step > 0 else x + LANES - 1
                    prefetch(next_tile + (start + first * step) * size)
                    planes = vload_planes(together, LANES, source, start + first * step)
                    for c in range(together):
                        values = widen(planes[c], half)
                        vstore(values if step > 0 else reverse(values), target, to + c * plane_stride + x)

    return CpuKernel(load, dtype, channels)


@inline
def _pad(tile: Record, tensor: Record) -> None:
    for channel in range(tensor.channels):
        values, fill = plane(tile, channel), pad_values(tensor)[min(channel, 3)]
        for i in range(pixel_count(tile)):
            values[i] = fill


@functools.cache
def storer(dtype: str, channels: int) -> CpuKernel:
    """Writes the tile, whose values already fit the type, to `other`: packed pixels, or planes."""
    element, half = storage_type(dtype), HALVES.get(dtype, 0)
    together, size = channels if channels <= MAX_INTERLEAVED else 1, np.dtype(element).itemsize

    def store(args: Record) -> None:
        tile, tensor = args.output, args.other
        target, step, plane_stride = pointer(tensor.address, element), tensor.stride_x, tile.stride_c
        count, runs = tile.held.width, tile.held.height
        if count == tensor.held.width:  # the rows follow each other
            count, runs = count * runs, 1
        next_tile = tensor.address + tile.held.height * tensor.stride_y * size
        for run in range(runs):
            source = part(plane(tile, 0), run * count)
            start = element_index(tensor, 0, tile.held.x, tile.held.y + run)
            if count >= LANES and step == together > 1:
                for block in range(block_count(count, LANES)):
                    i = block_start(block, count, LANES)
                    planes = _narrowed(source, i, plane_stride, element, half)[:together]
                    prefetch(next_tile + (start + i * together) * size)
                    vstore_planes(planes, target, start + i * together)
                continue
            for channel in range(channels):
                values, to = part(source, channel * plane_stride), start + channel * tensor.stride_c
                whole_lines = ((tensor.address + to * size) | (count * size)) % LINE == 0
                if step == 1 and size <= 4 and whole_lines and step_of(args).streams:
                    for i in range(0, count, LANES):
                        vstream(narrow(vload(LANES, values, i), element, half), target, to + i)
                elif count >= LANES and step == 1:
                    for block in range(block_count(count, LANES)):
                        i = block_start(block, count, LANES)
                        prefetch(next_tile + (to + i) * size)
                        vstore(narrow(vload(LANES, values, i), element, half), target, to + i)
                else:
                    for i in range(count):
                        target[to + i * step] = narrow(values[i], element, half)

    return CpuKernel(store, dtype, channels)


@inline
def _narrowed(source: Any, i: int, plane_stride: int, element: Any, half: int) -> Any:
    """Four planes' vectors; the compiler drops those that the caller does not use."""
    return (
        narrow(vload(LANES, source, i), element, half),
        narrow(vload(LANES, source, i + plane_stride), element, half),
        narrow(vload(LANES, source, i + 2 * plane_stride), element, half),
        narrow(vload(LANES, source, i + 3 * plane_stride), element, half),
    )


@functools.cache
def rounder(dtype: str) -> CpuKernel:
    """An image of 16-bit floats holds the same values in a tile as it would in memory."""
    half = HALVES[dtype]

    def round_to_half(args: Record) -> None:
        tile = args.output
        for channel in range(tile.channels):
            values = plane(tile, channel)
            for i in range(0, pixel_count(tile), LANES):
                vstore(widen(narrow(vload(LANES, values, i), np.uint16, half), half), values, i)

    return CpuKernel(round_to_half, dtype)
