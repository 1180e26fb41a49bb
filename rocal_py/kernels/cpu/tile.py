"""Tiles: a few rows of an image as float32 planes, small enough to stay in the first-level cache."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, floor
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import address_of, call, pointer
from rocal_py.builtins.tensor import Record, set_window
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS
from rocal_py.plan.step import STEP

LANES = 16
"""The vector width that kernels are written for. LLVM splits it where registers are narrower."""

TILE_PIXELS = 2048


@inline
def tile_rows(width: int, multiple: int) -> int:
    return max(TILE_PIXELS // width // multiple, 1) * multiple


@inline
def plane_size(width: int, height: int) -> int:
    """In floats. A kernel may run up to a vector past its pixels; an odd count avoids cache-set clashes."""
    return ((width * height // LANES + 2) | 1) * LANES


@inline
def lay_tile(tile: Record, address: int, width: int, height: int) -> None:
    """Describes planes of up to `height` rows, with no gap between rows."""
    tile.address = address
    tile.stride_c, tile.stride_x, tile.stride_y = plane_size(width, height), 1, width


@inline
def plane(tile: Record, channel: int) -> Any:
    return pointer(tile.address + 4 * channel * tile.stride_c, np.float32)


@inline
def part(values: Any, start: int) -> Any:
    return pointer(address_of(values) + 4 * start, np.float32)


@inline
def pixel_count(tile: Record) -> Any:
    return tile.held.width * tile.held.height


@inline
def params_of(args: Record) -> Any:
    return pointer(args.params, np.float32)


@inline
def step_of(args: Record) -> Record:
    return pointer(args.step, STEP)[0]


@inline
def round_and_clamp(values: Any, lowest: Any, highest: Any, rounds: bool) -> Any:
    """The values that storing and loading would leave, so that fusing changes no byte."""
    if lowest == highest:
        return values
    clamped = clamp(values, lowest, highest)
    return floor(clamped + 0.5) if rounds else clamped


@inline
def fetch(args: Record, tensor: Record, address: int, x: int, y: int, width: int, height: int) -> Record:
    """Any window of a tensor of any type, as a tile at `address`. The next fetch reuses the descriptor."""
    spare = pointer(args.spare, KERNEL_ARGS)[0]
    spare.input = tensor
    lay_tile(spare.output, address, width, height)
    set_window(spare.output.held, x, y, width, height)
    call(tensor.loader, spare)
    return spare.output


@inline
def block_start(block: int, length: int, size: int) -> int:
    """The last block of a row overlaps the one before it, so that none runs over the end."""
    return min(block * size, length - size)


@inline
def block_count(length: int, size: int) -> int:
    return (length + size - 1) // size
