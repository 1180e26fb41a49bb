"""How stencils read: each input row once, with its borders, into a ring that lasts from tile to tile."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import address_of, call, pointer
from rocal_py.builtins.tensor import Record, set_window
from rocal_py.builtins.vector import splat, vstore
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS
from rocal_py.kernels.cpu.tile import LANES, part, plane, step_of

SLACK = 4 * LANES


def stencil_scratch(channels: int, width: Any, radius: Any, taps: Any) -> Any:
    """In floats."""
    return (2 * radius + 3) * (channels * (width + 2 * radius + LANES) + SLACK) + 4 * taps + 4 * SLACK


@inline
def lay_ring(args: Record, radius: int, taps: int) -> tuple[Any, Any, int, int]:
    """Room for the taps' offsets, then for rows; and the floats in a row's plane and in a whole row."""
    pitch = (args.output.held.width + 2 * radius + LANES - 1) & -LANES
    offsets, rows = pointer(args.scratch, np.int64), args.scratch + ((8 * taps + 63) & -64)
    values, length = pointer(rows, np.float32), pitch * args.output.channels
    if args.output.held.y == step_of(args).top:  # stale bits between planes could be slow subnormals
        for i in range(0, (2 * radius + 2) * length + SLACK, LANES):
            vstore(splat(LANES, np.float32(0)), values, i)
    return offsets, values, pitch, length


@inline
def new_rows(args: Record, radius: int) -> tuple[int, int]:
    """The rows of the input that this tile adds to the ring. The row `radius` above each is then complete."""
    pointer(args.spare, KERNEL_ARGS)[0].input = args.input
    space = args.output.held
    return space.y + (-radius if space.y == step_of(args).top else radius), space.y + space.height + radius


@inline
def slot_of(y: int, radius: int) -> Any:
    return np.int64(np.uint32(y + radius) % np.uint32(2 * radius + 1))


@inline
def slot_below(slot: int, rows: int, radius: int) -> int:
    return slot + rows - (2 * radius + 1 if slot + rows > 2 * radius else 0)


@inline
def _inside(index: int, size: int, mirrored: bool) -> int:
    """Mirrors about the edge pixel, or else repeats it."""
    while mirrored and size > 1:
        index = size - 1 - abs(size - 1 - abs(index))
        if index >= 0:
            break
    return min(max(index, 0), size - 1)


@inline
def read_row(args: Record, y: int, radius: int, mirrored: bool, row: Any, pitch: int) -> None:
    tensor, space, spare = args.input, args.output.held, pointer(args.spare, KERNEL_ARGS)[0]
    start, end = space.x - radius, space.x + space.width + radius
    left, right = max(start, 0), min(end, tensor.width)
    spare.output.address = address_of(part(row, left - start))
    spare.output.stride_c, spare.output.stride_x, spare.output.stride_y = pitch, 1, right - left
    set_window(spare.output.held, left, _inside(y, tensor.height, mirrored), right - left, 1)
    call(tensor.loader, spare)
    channels, width = tensor.channels, tensor.width
    for x in range(start, left):
        _copy_pixel(row, x - start, _inside(x, width, mirrored) - start, pitch, channels)
    for x in range(right, end):
        _copy_pixel(row, x - start, _inside(x, width, mirrored) - start, pitch, channels)


@inline
def _copy_pixel(row: Any, to: int, source: int, pitch: int, channels: int) -> None:
    if channels == 3:  # a loop of known length is unrolled
        for at in (0, pitch, 2 * pitch):
            row[at + to] = row[at + source]
    else:
        for at in range(0, channels * pitch, pitch):
            row[at + to] = row[at + source]


@inline
def tile_row(tile: Record, channel: int, y: int) -> Any:
    return part(plane(tile, channel), (y - tile.held.y) * tile.held.width)
