"""The line buffer through which stencil kernels read their input.

Each input row is loaded once, with its left and right borders, into a ring of `2 * radius + 1` rows. A row
holds a float32 plane for each channel. The ring is in the scratch memory, so it lasts from tile to tile.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import address_of, call, pointer
from rocal_py.builtins.tensor import Record, set_window
from rocal_py.builtins.vector import splat, vstore
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS
from rocal_py.kernels.cpu.tile import LANES, floats_from, plane, step_of

SLACK_FLOATS = 4 * LANES  # room for vector loops to run past the end of a row


def stencil_scratch(channels: int, width: Any, radius: Any, taps: Any) -> Any:
    """Returns the floats of scratch memory that a stencil needs for its ring and its taps."""
    row_size = channels * (width + 2 * radius + LANES) + SLACK_FLOATS
    return (2 * radius + 3) * row_size + 4 * taps + 4 * SLACK_FLOATS


@inline
def lay_out_ring(args: Record, radius: int, taps: int) -> tuple[Any, Any, int, int]:
    """Divides the scratch memory into an int64 offset for each tap, and then the ring.

    On a sample's first tile it also zeroes the ring.

    Returns:
        A pointer to the offsets, a pointer to the ring, the floats in one plane of a row, and the floats in a
        whole row.
    """
    pitch = (args.output.held.width + 2 * radius + LANES - 1) & -LANES
    offsets = pointer(args.scratch, np.int64)
    ring_address = args.scratch + ((8 * taps + 63) & -64)
    ring = pointer(ring_address, np.float32)
    row_size = pitch * args.output.channels
    if args.output.held.y == step_of(args).top:  # stale bits between planes could be slow subnormals
        for i in range(0, (2 * radius + 2) * row_size + SLACK_FLOATS, LANES):
            vstore(splat(LANES, np.float32(0)), ring, i)
    return offsets, ring, pitch, row_size


@inline
def new_rows(args: Record, radius: int) -> tuple[int, int]:
    """Returns the first input row that this tile adds to the ring, and the row after the last.

    Once input row y is in the ring, output row `y - radius` can be computed. This also points `args.spare` at
    the input, which `read_row` relies on.
    """
    pointer(args.spare, KERNEL_ARGS)[0].input = args.input
    window = args.output.held
    is_first_tile = window.y == step_of(args).top
    return window.y + (-radius if is_first_tile else radius), window.y + window.height + radius


@inline
def slot_of(y: int, radius: int) -> Any:
    """Returns the slot of the ring that holds input row `y`."""
    return np.int64(np.uint32(y + radius) % np.uint32(2 * radius + 1))


@inline
def slot_after(slot: int, rows: int, radius: int) -> int:
    """Returns the slot that is `rows` slots after `slot`, wrapping round the ring at most once."""
    return slot + rows - (2 * radius + 1 if slot + rows > 2 * radius else 0)


@inline
def _border_index(index: int, size: int, mirrored: bool) -> int:
    """Maps an index into `range(size)`, by mirroring about the edge pixel or else by repeating that pixel."""
    while mirrored and size > 1:
        index = size - 1 - abs(size - 1 - abs(index))
        if index >= 0:
            break
    return min(max(index, 0), size - 1)


@inline
def read_row(args: Record, y: int, radius: int, mirrored: bool, row: Any, pitch: int) -> None:
    """Loads one input row into `row`: the tile's columns, and `radius` more on each side.

    Args:
        args: The kernel's arguments, after a call of `new_rows`.
        y: The input row, which may lie outside the image.
        radius: The stencil's radius.
        mirrored: Whether the image is mirrored past its edges. If not, the edge pixels repeat.
        row: Receives the planes.
        pitch: The floats from one plane to the next.
    """
    tensor = args.input
    window = args.output.held
    spare = pointer(args.spare, KERNEL_ARGS)[0]
    start, end = window.x - radius, window.x + window.width + radius
    left, right = max(start, 0), min(end, tensor.width)
    spare.output.address = address_of(floats_from(row, left - start))
    spare.output.stride_c, spare.output.stride_x, spare.output.stride_y = pitch, 1, right - left
    set_window(spare.output.held, left, _border_index(y, tensor.height, mirrored), right - left, 1)
    call(tensor.loader, spare)
    channels = tensor.channels
    width = tensor.width
    for x in range(start, left):
        _copy_pixel(row, x - start, _border_index(x, width, mirrored) - start, pitch, channels)
    for x in range(right, end):
        _copy_pixel(row, x - start, _border_index(x, width, mirrored) - start, pitch, channels)


@inline
def _copy_pixel(row: Any, target: int, source: int, pitch: int, channels: int) -> None:
    """Copies every channel of a row's column `source` to its column `target`."""
    if channels == 3:  # a loop of known length is unrolled
        for at in (0, pitch, 2 * pitch):
            row[at + target] = row[at + source]
    else:
        for at in range(0, channels * pitch, pitch):
            row[at + target] = row[at + source]


@inline
def tile_row(tile: Record, channel: int, y: int) -> Any:
    """Returns a pointer to one channel of image row `y` in a tile."""
    return floats_from(plane(tile, channel), (y - tile.held.y) * tile.held.width)
