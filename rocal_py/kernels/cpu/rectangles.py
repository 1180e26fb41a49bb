"""The kernels that change rectangles of an image, and touch no pixel outside them.

The params start with the rectangle's left, top, right and bottom. It lies inside the image, and may be empty.
"""

import functools

import numpy as np

from rocal_py.builtins.common import mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.index_space import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.rgb import vstore_rgb
from rocal_py.builtins.tensor import Record, element_index, set_window
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.noise import normal, uniforms
from rocal_py.kernels.cpu.copying import copy_band, copy_bytes, outgrows_cache
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS, CpuKernel
from rocal_py.kernels.cpu.tile import LANES, floats_from, params_of, plane, step_of

_confined_kernel = functools.partial(CpuKernel, confined=True)
_BAND_ROWS = 8  # so few that they are still in the cache when their holes are filled


@inline
def _overlap(args: Record, at: int = 0) -> tuple[int, int, int, int]:
    """Returns the left, top, width and height of a rectangle's part in the tile. A size may be negative.

    The rectangle's edges are the params from `at` on.
    """
    start = get_index_space_offset(args.output)
    params = floats_from(params_of(args), at)
    end = start + get_index_space_size(args.output)
    left, top = max(int(params[0]), start.x), max(int(params[1]), start.y)
    right, bottom = min(int(params[2]), end.x), min(int(params[3]), end.y)
    return left, top, right - left, bottom - top


@inline
def _copy_with_patch(args: Record, patch: int, patch_stride: int) -> None:
    """Copies RGB bytes to the batch, with the rectangle's rows taken from the address `patch` on."""
    tensor = args.input
    batch = args.output
    left, top, width, height = _overlap(args)
    if width <= 0 or height <= 0:
        top = height = 0
    for start, end in ((0, top), (top + height, batch.height)):
        copy_band(tensor, batch, step_of(args), start, end - start)
    for y in range(top, top + height):
        target = batch.address + y * batch.stride_y
        copy_bytes(tensor.address + y * tensor.stride_y, target, batch.stride_y, False)
        copy_bytes(patch + (y - top) * patch_stride, target + 3 * left, 3 * width, False)


@inline
def _fill_scratch_rgb(args: Record, width: int) -> None:
    """Writes a row of RGB bytes with the step's pad value to the scratch memory."""
    pad = step_of(args).pad
    pixel = splat(LANES, np.uint32(int(pad[0]) | int(pad[1]) << 8 | int(pad[2]) << 16))
    for x in range(0, width, LANES):
        vstore_rgb(pixel, pointer(args.scratch, np.uint8), 3 * x)


@CpuKernel
def fill_rgb(args: Record) -> None:
    """The shortcut of `fill`. The scratch memory holds one row of the rectangle."""
    _fill_scratch_rgb(args, _overlap(args)[2])
    _copy_with_patch(args, args.scratch, 0)


@CpuKernel
def paste_rgb(args: Record) -> None:
    """The shortcut of `paste`."""
    _copy_with_patch(args, args.other.address, args.other.stride_y)


@functools.partial(_confined_kernel, shortcut=fill_rgb)
def fill(args: Record) -> None:
    """Fills the rectangle with the step's pad value."""
    _fill_tile(args, 0)


@CpuKernel
def fill_holes_rgb(args: Record) -> None:
    """The shortcut of `fill_holes`. The scratch memory holds one row of the fill."""
    batch = args.output
    params = params_of(args)
    _fill_scratch_rgb(args, batch.width)
    for start in range(0, batch.height, _BAND_ROWS):
        end = min(start + _BAND_ROWS, batch.height)
        streams = outgrows_cache(batch)
        for at in range(1, 1 + 4 * int(params[0]), 4):
            streams &= params[at + 3] <= start or params[at + 1] >= end
        for y in range(start, end):
            source = args.input.address + y * args.input.stride_y
            copy_bytes(source, batch.address + y * batch.stride_y, batch.stride_y, streams)
        for at in range(1, 1 + 4 * int(params[0]), 4):
            left, top, width, height = _overlap(args, at)
            for y in range(max(top, start), min(top + height, end)):
                copy_bytes(args.scratch, batch.address + y * batch.stride_y + 3 * left, 3 * width, False)


@functools.partial(CpuKernel, shortcut=fill_holes_rgb)
def fill_holes(args: Record) -> None:
    """Fills several rectangles with the step's pad value. Here the first param is their number."""
    for at in range(1, 1 + 4 * int(params_of(args)[0]), 4):
        _fill_tile(args, at)


@inline
def _fill_tile(args: Record, at: int) -> None:
    """Fills the rectangle whose edges are the params from `at` on."""
    tile = args.output
    step = step_of(args)
    left, top, width, height = _overlap(args, at)
    for channel in range(tile.channels):
        values = plane(tile, 0)
        value = step.pad[min(channel, 3)]
        if channel > 3 and step.more_pad:
            value = params_of(args)[step.more_pad - step.params + channel - 4]
        for y in range(top, top + height):
            start = element_index(tile, channel, left, y)
            for i in range(start, start + width):
                values[i] = value


@_confined_kernel
def fill_with_noise(args: Record) -> None:
    """Fills the rectangle with normal noise. The next params are a key, the mean and the deviation."""
    tile = args.output
    params = pointer(args.params + 4 * 4, np.float32)
    left, top, width, height = _overlap(args)
    values = plane(tile, 0)
    for first_channel in range(0, tile.channels, 3):
        for y in range(top, top + height):
            for start in range(left, left + width, LANES):
                x = iota(LANES) + start
                draws = uniforms(x, splat(LANES, np.int32(y)), params, first_channel // 3)
                for k in range(min(3, tile.channels - first_channel)):
                    i = element_index(tile, first_channel + k, start, y)
                    noise = mad(normal(draws[k]), params[3], params[2])
                    vstore(select(x < left + width, noise, vload(LANES, values, i)), values, i)


@functools.partial(_confined_kernel, shortcut=paste_rgb)
def paste(args: Record) -> None:
    """Fills the rectangle with `other`, an image of the same size, by loading it straight into the tile."""
    tile = args.output
    params = params_of(args)
    left, top, width, height = _overlap(args)
    if width > 0 and height > 0:
        spare = pointer(args.spare, KERNEL_ARGS)[0]
        spare.input = args.other
        spare.output = tile
        spare.output.address += 4 * element_index(tile, 0, left, top)
        set_window(spare.output.held, left - int(params[0]), top - int(params[1]), width, height)
        call(args.other.loader, spare)
