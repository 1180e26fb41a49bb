"""Stencils. Each input row is read once, with its borders, into a ring that lasts from tile to tile.

The first coefficient is always the radius.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, floor, mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import address_of, call, pointer
from rocal_py.builtins.tensor import Record, set_window
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.median import VECTOR_BYTES, store_medians
from rocal_py.kernels.cpu.tile import LANES, coefficients, plane, step_of
from rocal_py.kernels.primitive import LAUNCH, Primitive

_SLACK = 4 * LANES


def stencil_scratch(channels: int, width: Any, radius: Any, taps: Any) -> Any:
    """In floats."""
    return (2 * radius + 3) * (channels * (width + 2 * radius + LANES) + _SLACK) + 4 * taps + 4 * _SLACK


@inline
def _layout(launch: Record, radius: int, taps: int) -> tuple[Any, Any, int, int]:
    """Room for the taps' offsets, then for rows; and the floats in a row's plane and in a whole row."""
    pitch = (launch.output.held.width + 2 * radius + LANES - 1) & -LANES
    offsets, rows = pointer(launch.scratch, np.int64), launch.scratch + ((8 * taps + 63) & -64)
    return offsets, pointer(rows, np.float32), pitch, pitch * launch.output.channels


@inline
def _new_rows(launch: Record, radius: int) -> tuple[int, int]:
    """The rows of the input that this tile adds to the ring. The row `radius` above each is then complete."""
    pointer(launch.spare, LAUNCH)[0].input = launch.input
    space = launch.output.held
    return space.y + (-radius if space.y == step_of(launch).top else radius), space.y + space.height + radius


@inline
def _slot(y: int, radius: int) -> Any:
    return np.int64(np.uint32(y + radius) % np.uint32(2 * radius + 1))


@inline
def _slot_below(slot: int, rows: int, radius: int) -> int:
    return slot + rows - (2 * radius + 1 if slot + rows > 2 * radius else 0)


@inline
def _from(values: Any, start: int) -> Any:
    return pointer(address_of(values) + 4 * start, np.float32)


@inline
def _inside(index: int, size: int, mirrored: bool) -> int:
    """Mirrors about the edge pixel, or else repeats it."""
    while mirrored and size > 1 and not 0 <= index < size:
        index = -index if index < 0 else 2 * (size - 1) - index
    return min(max(index, 0), size - 1)


@inline
def _read_row(launch: Record, y: int, radius: int, mirrored: bool, row: Any, pitch: int) -> None:
    tensor, space, spare = launch.input, launch.output.held, pointer(launch.spare, LAUNCH)[0]
    start, end = space.x - radius, space.x + space.width + radius
    left, right = max(start, 0), min(end, tensor.width)
    spare.output.address = address_of(_from(row, left - start))
    spare.output.stride_c, spare.output.stride_x, spare.output.stride_y = pitch, 1, right - left
    set_window(spare.output.held, left, _inside(y, tensor.height, mirrored), right - left, 1)
    call(tensor.loader, spare)
    for k in range(left - start + end - right):
        x = start + k if start + k < left else start + k + right - left
        source = _inside(x, tensor.width, mirrored)
        for channel in range(tensor.channels):
            row[channel * pitch + x - start] = row[channel * pitch + source - start]


@inline
def _weigh(target: Any, count: int, source: Any, offsets: Any, weights: Any, taps: int) -> None:
    """Weighted sums of shifted copies of the source. It may write up to a vector past `count`."""
    done = 0
    while count - done > 3 * LANES:
        at, weight = done + offsets[0], weights[0]
        a, b = vload(LANES, source, at) * weight, vload(LANES, source, at + LANES) * weight
        c, d = vload(LANES, source, at + 2 * LANES) * weight, vload(LANES, source, at + 3 * LANES) * weight
        for k in range(1, taps):
            at, weight = done + offsets[k], weights[k]
            a = mad(vload(LANES, source, at), weight, a)
            b = mad(vload(LANES, source, at + LANES), weight, b)
            c = mad(vload(LANES, source, at + 2 * LANES), weight, c)
            d = mad(vload(LANES, source, at + 3 * LANES), weight, d)
        vstore(a, target, done)
        vstore(b, target, done + LANES)
        vstore(c, target, done + 2 * LANES)
        vstore(d, target, done + 3 * LANES)
        done += 4 * LANES
    for i in range(done, count, LANES):
        a = vload(LANES, source, i + offsets[0]) * weights[0]
        for k in range(1, taps):
            a = mad(vload(LANES, source, i + offsets[k]), weights[k], a)
        vstore(a, target, i)


@inline
def _tile_row(tile: Record, channel: int, y: int) -> Any:
    return _from(plane(tile, channel), (y - tile.held.y) * tile.held.width)


@Primitive
def separable(launch: Record) -> None:
    """One symmetric filter along both axes. After the radius come its weights, from the centre out."""
    tile, terms = launch.output, coefficients(launch)
    radius = int(terms[0])
    taps = 2 * radius + 1
    across, rows, pitch, length = _layout(launch, radius, 3 * taps)
    down, weights = (
        pointer(launch.scratch + 8 * taps, np.int64),
        pointer(launch.scratch + 16 * taps, np.float32),
    )
    ring = _from(rows, length + _SLACK)
    for k in range(taps):
        across[k], weights[k] = k, terms[1 + abs(k - radius)]
    first, end = _new_rows(launch, radius)
    for y in range(first, end):
        slot = _slot(y, radius)
        _read_row(launch, y, radius, True, rows, pitch)
        _weigh(_from(ring, slot * length), length - 2 * radius, rows, across, weights, taps)
        if y - radius >= tile.held.y:
            for k in range(taps):
                down[k] = _slot_below(slot, k + 1, radius) * length
            for channel in range(tile.channels):
                target = _tile_row(tile, channel, y - radius)
                _weigh(target, tile.held.width, _from(ring, channel * pitch), down, weights, taps)


@Primitive
def correlate(launch: Record) -> None:
    """Any taps. After the radius come their count, the length of a list, and lists of x, y and weight."""
    tile, terms = launch.output, coefficients(launch)
    radius, taps, listed = int(terms[0]), int(terms[1]), int(terms[2])
    across, down, weights = _from(terms, 3), _from(terms, 3 + listed), _from(terms, 3 + 2 * listed)
    offsets, ring, pitch, length = _layout(launch, radius, taps)
    first, end = _new_rows(launch, radius)
    for y in range(first, end):
        slot = _slot(y, radius)
        _read_row(launch, y, radius, True, _from(ring, slot * length), pitch)
        if y - radius >= tile.held.y:
            for k in range(taps):
                row = _slot_below(slot, int(down[k]) + radius + 1, radius)
                offsets[k] = row * length + int(across[k]) + radius
            for channel in range(tile.channels):
                target = _tile_row(tile, channel, y - radius)
                _weigh(target, tile.held.width, _from(ring, channel * pitch), offsets, weights, taps)


@Primitive
def sharpen(launch: Record) -> None:
    """Pillow's blend with a smoothed copy, which leaves the image's outermost pixels alone.

    After the radius, 1, come the factor and how many channels to change.
    """
    tile, tensor, terms = launch.output, launch.input, coefficients(launch)
    left, width, factor, rounds = tile.held.x, tile.held.width, terms[1], step_of(launch).rounds
    _, ring, pitch, length = _layout(launch, 1, 0)
    first, end = _new_rows(launch, 1)
    for y in range(first, end):
        slot = _slot(y, 1)
        _read_row(launch, y, 1, False, _from(ring, slot * length), pitch)
        for channel in range(tile.channels if y > tile.held.y else 0):
            above = _from(ring, _slot_below(slot, 1, 1) * length + channel * pitch)
            middle = _from(ring, _slot_below(slot, 2, 1) * length + channel * pitch)
            below, target = _from(ring, slot * length + channel * pitch), _tile_row(tile, channel, y - 1)
            gain = factor - np.float32(1) if 1 < y < tensor.height and channel < terms[2] else np.float32(0)
            for i in range(0, width, LANES):
                centre = vload(LANES, middle, i + 1)
                smooth = mad(centre, 4.0, _three(above, i) + _three(middle, i) + _three(below, i)) * (1 / 13)
                vstore(mad(centre - (floor(smooth + 0.5) if rounds else smooth), gain, centre), target, i)
            if left == 0:
                target[0] = middle[1]
            if left + width == tensor.width:
                target[width - 1] = middle[width]


@inline
def _three(row: Any, i: int) -> Any:
    return vload(LANES, row, i) + vload(LANES, row, i + 1) + vload(LANES, row, i + 2)


@functools.cache
def median(radius: int, of_bytes: bool) -> Primitive:
    """The edge pixel repeats. Bytes are sorted as bytes, of which a vector holds four times as many."""
    element, size = np.uint8 if of_bytes else np.float32, 2 * radius + 1
    lanes = VECTOR_BYTES // np.dtype(element).itemsize

    def medians(launch: Record) -> None:
        tile = launch.output
        _, rows, pitch, length = _layout(launch, radius, 0)
        results = pointer(address_of(_from(rows, length)), element)
        ring = pointer(address_of(_from(rows, 2 * length + _SLACK)), element)
        first, end = _new_rows(launch, radius)
        for y in range(first, end):
            slot = _slot(y, radius)
            _read_row(launch, y, radius, False, rows, pitch)
            for i in range(0, length, LANES):
                vstore(convert(vload(LANES, rows, i), element), ring, slot * length + i)
            if y - radius >= tile.held.y:
                for i in range(0, length, lanes):
                    store_medians(size, ring, length, results, i)
                for channel in range(tile.channels):
                    target = _tile_row(tile, channel, y - radius)
                    for i in range(0, tile.held.width, LANES):
                        vstore(convert(vload(LANES, results, channel * pitch + i), np.float32), target, i)

    return Primitive(medians, radius, of_bytes)
