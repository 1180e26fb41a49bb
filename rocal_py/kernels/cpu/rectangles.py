"""Primitives that change one rectangle of an image, and touch no pixel outside it.

The coefficients start with its left, top, right and bottom. It lies inside the image, and may be empty.
"""

import functools

import numpy as np

from rocal_py.builtins.common import mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.launch import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.tensor import Record, element_index, set_window
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.kernels.cpu.tile import LANES, coefficients, plane, step_of
from rocal_py.kernels.noise import normal, uniforms
from rocal_py.kernels.primitive import LAUNCH, Primitive

_confined = functools.partial(Primitive, confined=True)


@inline
def _overlap(launch: Record) -> tuple[int, int, int, int]:
    """The left, top, width and height of the rectangle's part in the tile. A side may be negative."""
    start, terms = get_index_space_offset(launch.output), coefficients(launch)
    end = start + get_index_space_size(launch.output)
    left, top = max(int(terms[0]), start.x), max(int(terms[1]), start.y)
    right, bottom = min(int(terms[2]), end.x), min(int(terms[3]), end.y)
    return left, top, right - left, bottom - top


@_confined
def fill(launch: Record) -> None:
    """With the step's pad value."""
    tile = launch.output
    left, top, width, height = _overlap(launch)
    for channel in range(tile.channels):
        values, value = plane(tile, 0), step_of(launch).pad[min(channel, 3)]
        for y in range(top, top + height):
            start = element_index(tile, channel, left, y)
            for i in range(start, start + width):
                values[i] = value


@_confined
def fill_with_noise(launch: Record) -> None:
    """Normal noise. The further coefficients are a key, the mean and the deviation."""
    tile, terms = launch.output, pointer(launch.coefficients + 4 * 4, np.float32)
    left, top, width, height = _overlap(launch)
    values = plane(tile, 0)
    for first in range(0, tile.channels, 3):
        for y in range(top, top + height):
            for start in range(left, left + width, LANES):
                x = iota(LANES) + start
                draws = uniforms(x, splat(LANES, np.int32(y)), terms, first // 3)
                for k in range(min(3, tile.channels - first)):
                    i = element_index(tile, first + k, start, y)
                    noise = mad(normal(draws[k]), terms[3], terms[2])
                    vstore(select(x < left + width, noise, vload(LANES, values, i)), values, i)


@_confined
def paste(launch: Record) -> None:
    """With `other`, which is as large as the rectangle. Its loader writes straight into the tile."""
    tile, terms = launch.output, coefficients(launch)
    left, top, width, height = _overlap(launch)
    if width > 0 and height > 0:
        spare = pointer(launch.spare, LAUNCH)[0]
        spare.input = launch.other
        spare.output = tile
        spare.output.address += 4 * element_index(tile, 0, left, top)
        set_window(spare.output.held, left - int(terms[0]), top - int(terms[1]), width, height)
        call(launch.other.loader, spare)
