"""The kernels that put whole pixels in other places: a border made of the image, and shuffled cells.

Each builds a row of its result by copying bytes, and so takes any dtype. The row goes straight to the batch,
or is loaded into the tile from the scratch memory.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.tensor import Record, set_window
from rocal_py.builtins.vector import vload, vstore
from rocal_py.formulas.maps import fold
from rocal_py.kernels.cpu.copying import copy_bytes, outgrows_cache
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS, CpuKernel
from rocal_py.kernels.cpu.tile import LANES, params_of, step_of


def row_scratch(width: Any, pixel_bytes: int) -> Any:
    """Returns the floats of scratch memory for an int32 for each pixel of a row, and then for the row."""
    return width + width * pixel_bytes // 4 + 4 * LANES


@inline
def _pixel_bytes(step: Record) -> Any:
    return np.int64(step.channels) * step.itemsize


@inline
def _input_address(args: Record, x: int, y: int) -> Any:
    tensor = args.input
    elements = (y - tensor.held.y) * tensor.stride_y + (x - tensor.held.x) * tensor.channels
    return tensor.address + elements * step_of(args).itemsize


@inline
def _spare_row(args: Record) -> Any:
    """Returns the address of the row in the scratch memory."""
    step = step_of(args)
    return args.scratch + 4 * (step.right - step.left)


@inline
def _load_spare_row(args: Record, row: int) -> None:
    """Loads the row in the scratch memory into a row of the tile."""
    width = args.output.held.width
    spare = pointer(args.spare, KERNEL_ARGS)[0]
    spare.input = args.input
    spare.input.address = _spare_row(args)
    spare.output = args.output
    spare.output.address += 4 * row * args.output.stride_y
    set_window(spare.input.held, 0, 0, width, 1)
    set_window(spare.output.held, 0, 0, width, 1)
    call(args.input.loader, spare)


@CpuKernel
def border_offsets(args: Record) -> None:
    """The setup of `extend`. It lists, for each column, the byte of the input's row that it starts at."""
    step = step_of(args)
    size = _pixel_bytes(step)
    offsets = pointer(args.scratch, np.int32)
    for i in range(step.right - step.left):
        x = np.float32(step.left + i + step.x0 + 0.5)
        offsets[i] = (int(fold(x, x, params_of(args))[0]) - args.input.held.x) * size


@inline
def _extended_row(args: Record, y: int, target: int, streams: bool) -> None:
    """Writes row `y` of the step's window at the address `target`."""
    step = step_of(args)
    held = args.input.held
    size = _pixel_bytes(step)
    point = np.float32(y + step.y0 + 0.5)
    source = _input_address(args, held.x, int(fold(point, point, params_of(args))[1]))
    width, left = step.right - step.left, step.left + int(step.x0) - held.x
    first, end = min(max(-left, 0), width), min(max(held.width - left, 0), width)
    copy_bytes(source + (left + first) * size, target + first * size, (end - first) * size, streams)
    offsets = pointer(args.scratch, np.int32)
    source_bytes, target_bytes = pointer(source, np.uint8), pointer(target, np.uint8)
    for start, stop in ((0, first), (end, width)):
        for i in range(start, stop):
            if size == 3:
                at = offsets[i]
                vstore(vload(2, source_bytes, at), target_bytes, 3 * i)
                target_bytes[3 * i + 2] = source_bytes[at + 2]
            else:
                copy_bytes(source + offsets[i], target + i * size, size, False)


@CpuKernel
def extend_rgb(args: Record) -> None:
    """The shortcut of `extend`."""
    for y in range(args.output.height):
        _extended_row(args, y, args.output.address + y * args.output.stride_y, outgrows_cache(args.output))


@functools.partial(CpuKernel, shortcut=extend_rgb)
def extend(args: Record) -> None:
    """Loads the tile from the input, offset by the step's map and folded back into the input."""
    for row in range(args.output.held.height):
        _extended_row(args, args.output.held.y + row, _spare_row(args), False)
        _load_spare_row(args, row)


@inline
def _shuffled_row(args: Record, y: int, target: int) -> None:
    """Writes row `y` of the step's window at the address `target`."""
    step = step_of(args)
    params = params_of(args)
    size = _pixel_bytes(step)
    for at in range(1, 1 + 6 * int(params[0]), 6):
        if params[at + 1] <= y < params[at + 3]:
            left, right = max(int(params[at]), step.left), min(int(params[at + 2]), step.right)
            if left < right:
                source = _input_address(args, left + int(params[at + 4]), y + int(params[at + 5]))
                copy_bytes(source, target + (left - step.left) * size, (right - left) * size, False)


@CpuKernel
def shuffle_rgb(args: Record) -> None:
    """The shortcut of `shuffle_cells`."""
    for y in range(args.output.height):
        _shuffled_row(args, y, args.output.address + y * args.output.stride_y)


@functools.partial(CpuKernel, shortcut=shuffle_rgb)
def shuffle_cells(args: Record) -> None:
    """Loads the tile from cells of the input. `primitives.geometry.shuffle_cells` describes the params."""
    for row in range(args.output.held.height):
        _shuffled_row(args, args.output.held.y + row, _spare_row(args))
        _load_spare_row(args, row)
