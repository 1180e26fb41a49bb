"""Tiles, the working memory of the CPU kernels, and the helpers that all kernels share.

A tile is a few rows of an image as float32 planes, small enough to stay in the first-level cache. It is
described by a `TENSOR` record, whose `held` is the window of the image that the tile holds.
"""

from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import floor
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.cpu import vector_bytes
from rocal_py.builtins.declare import llvm_builtin
from rocal_py.builtins.memory import address_of, call, pointer
from rocal_py.builtins.tensor import Record, set_window
from rocal_py.builtins.value import Value
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS
from rocal_py.plan.step import STEP

LANES = 16
"""The vector width that most kernels are written for, on every CPU.

LLVM splits it where registers are narrower, and the parts then hide each other's latency.
"""

REGISTER_LANES = vector_bytes() // 4
"""The width for kernels that hold too many vectors to split them: 16 with AVX-512, and else 8.

No result may depend on it.
"""

TILE_PIXELS = 2048
"""The number of pixels that a tile aims for."""


@inline
def tile_rows(width: int, multiple: int) -> int:
    """Returns the height of a tile of about `TILE_PIXELS` pixels, as a positive multiple of `multiple`."""
    return max(TILE_PIXELS // width // multiple, 1) * multiple


@inline
def plane_size(width: int, height: int) -> int:
    """Returns the number of floats to reserve for each plane of a tile.

    There is room for a kernel to run up to a vector past the last pixel. The number of vectors is odd, so
    that the planes do not compete for the same cache sets.
    """
    return ((width * height // LANES + 2) | 1) * LANES


@inline
def lay_out_tile(tile: Record, address: int, width: int, height: int) -> None:
    """Sets a tile's address and strides, for planes of up to `height` rows with no gap between rows."""
    tile.address = address
    tile.stride_c, tile.stride_x, tile.stride_y = plane_size(width, height), 1, width


@inline
def plane(tile: Record, channel: int) -> Any:
    """Returns a pointer to the values of one channel of a tile."""
    return pointer(tile.address + 4 * channel * tile.stride_c, np.float32)


@inline
def floats_from(values: Any, start: int) -> Any:
    """Returns a float32 pointer that starts `start` floats after `values`."""
    return pointer(address_of(values) + 4 * start, np.float32)


@inline
def pixel_count(tile: Record) -> Any:
    """Returns the number of pixels in a tile's window."""
    return tile.held.width * tile.held.height


@inline
def params_of(args: Record) -> Any:
    """Returns a pointer to the params of the step that a kernel is running."""
    return pointer(args.params, np.float32)


@inline
def step_of(args: Record) -> Record:
    """Returns the step that a kernel is running."""
    return pointer(args.step, STEP)[0]


@inline
def round_and_clamp(values: Any, lowest: Any, highest: Any, rounds: bool) -> Any:
    """Returns the values as storing and loading them would leave them, so that fusing changes no byte.

    If `lowest` equals `highest`, the values are unbounded and come back unchanged.
    """
    if lowest == highest:
        return values
    clamped = clamp_to_limits(values, lowest, highest)
    return floor(clamped + 0.5) if rounds else clamped


@llvm_builtin
def clamp_to_limits(values: Value, lowest: Value, highest: Value) -> Any:
    """Returns `clamp(values, lowest, highest)` for float32, where `highest` is positive.

    A float compares with a positive one as their bits do, and more of the CPU's units compare integers.
    """
    raised = common.max(values, lowest).view(np.int32)
    return common.min(raised, highest.convert(np.float32).view(np.int32)).view(np.float32)


@inline
def load_window(
    args: Record, tensor: Record, address: int, x: int, y: int, width: int, height: int
) -> Record:
    """Loads a window of a tensor of any dtype into a tile at `address`, and returns the tile.

    The tile's record is part of `args.spare`, so the next call overwrites it.
    """
    spare = pointer(args.spare, KERNEL_ARGS)[0]
    spare.input = tensor
    lay_out_tile(spare.output, address, width, height)
    set_window(spare.output.held, x, y, width, height)
    call(tensor.loader, spare)
    return spare.output


@inline
def block_start(block: int, length: int, size: int) -> int:
    """Returns where a block starts, in a row of `length` elements that is cut into blocks of `size`.

    The last block overlaps the one before it, so that no block runs over the end of the row.
    """
    return min(block * size, length - size)


@inline
def block_count(length: int, size: int) -> int:
    """Returns how many blocks of `size` elements cover `length` elements."""
    return (length + size - 1) // size
