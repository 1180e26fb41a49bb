"""Primitives that change one rectangle of an image, and touch no pixel outside it.

The params start with its left, top, right and bottom. It lies inside the image, and may be empty.
"""

import functools

import numpy as np

from rocal_py.builtins.common import mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.index_space import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.tensor import Record, element_index, set_window
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.noise import normal, uniforms
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS, CpuKernel
from rocal_py.kernels.cpu.tile import LANES, params_of, plane, step_of

_confined = functools.partial(CpuKernel, confined=True)


@inline
def _overlap(args: Record) -> tuple[int, int, int, int]:
    """The left, top, width and height of the rectangle's part in the tile. A side may be negative."""
    start, params = get_index_space_offset(args.output), params_of(args)
    end = start + get_index_space_size(args.output)
    left, top = max(int(params[0]), start.x), max(int(params[1]), start.y)
    right, bottom = min(int(params[2]), end.x), min(int(params[3]), end.y)
    return left, top, right - left, bottom - top


@_confined
def fill(args: Record) -> None:
    """With the step's pad value."""
    tile = args.output
    left, top, width, height = _overlap(args)
    for channel in range(tile.channels):
        values, value = plane(tile, 0), step_of(args).pad[min(channel, 3)]
        for y in range(top, top + height):
            start = element_index(tile, channel, left, y)
            for i in range(start, start + width):
                values[i] = value


@_confined
def fill_with_noise(args: Record) -> None:
    """Normal noise. The further params are a key, the mean and the deviation."""
    tile, params = args.output, pointer(args.params + 4 * 4, np.float32)
    left, top, width, height = _overlap(args)
    values = plane(tile, 0)
    for first in range(0, tile.channels, 3):
        for y in range(top, top + height):
            for start in range(left, left + width, LANES):
                x = iota(LANES) + start
                draws = uniforms(x, splat(LANES, np.int32(y)), params, first // 3)
                for k in range(min(3, tile.channels - first)):
                    i = element_index(tile, first + k, start, y)
                    noise = mad(normal(draws[k]), params[3], params[2])
                    vstore(select(x < left + width, noise, vload(LANES, values, i)), values, i)


@_confined
def paste(args: Record) -> None:
    """With `other`, which is as large as the rectangle. Its loader writes straight into the tile."""
    tile, params = args.output, params_of(args)
    left, top, width, height = _overlap(args)
    if width > 0 and height > 0:
        spare = pointer(args.spare, KERNEL_ARGS)[0]
        spare.input = args.other
        spare.output = tile
        spare.output.address += 4 * element_index(tile, 0, left, top)
        set_window(spare.output.held, left - int(params[0]), top - int(params[1]), width, height)
        call(args.other.loader, spare)
