"""Makes a primitive from the maths of one pixel."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, convert, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.launch import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.shuffle import vload_planes, vstore_planes
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.kernels.color import Rgb
from rocal_py.kernels.cpu.copying import AHEAD
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, pixel_count, plane, settled, step_of
from rocal_py.kernels.primitive import Primitive
from rocal_py.kernels.step import NONE

PixelMaths = Callable[[Any, Any, Any, Any, Any, Any], Rgb]
"""A branch-free `@inline` function `(r, g, b, x, y, terms) -> (r, g, b)`.

The colours are float32 in the image's own units, x and y are the pixel's int32 column and row, and
`terms[k]` is a float32 coefficient. A grey pixel goes in as three equal colours, and takes the red that
comes out. Alpha is left alone.
"""


@functools.cache
def pointwise(maths: PixelMaths, cache: bool = True) -> Primitive:
    """Pass `cache=False` for a function from outside this package, whose edits the disk cache would miss."""

    def each_pixel(launch: Record) -> None:
        tile, terms, step = launch.output, terms_of(launch), step_of(launch)
        limits = step.lowest, step.highest, step.rounds
        values, apart = plane(tile, 0), tile.stride_c if tile.channels >= 3 else 0
        # Rows follow each other with no gap, so each lane keeps its own place. Unused, all of it drops out.
        start, width = get_index_space_offset(tile), get_index_space_size(tile).x
        y = convert((convert(iota(LANES), np.float32) + 0.5) / width, np.int32)
        x, y = iota(LANES) - y * width + start.x, y + start.y
        for i in range(0, pixel_count(tile), LANES):
            r, g = vload(LANES, values, i), vload(LANES, values, i + apart)
            red, green, blue = maths(r, g, vload(LANES, values, i + 2 * apart), x, y, terms)
            vstore(settled(blue, *limits), values, i + 2 * apart)
            vstore(settled(green, *limits), values, i + apart)
            vstore(settled(red, *limits), values, i)
            x, y = x + LANES % width, y + LANES // width
            wraps = x >= start.x + width
            x, y = select(wraps, x - width, x), select(wraps, y + 1, y)

    shortcut = on_rgb_bytes(maths, 3) if cache else None
    return Primitive(each_pixel, maths.__name__, maths=maths, settles=True, shortcut=shortcut, cache=cache)


def on_rgb_bytes(maths: PixelMaths, outputs: int) -> Primitive:
    """A shortcut that keeps the first `outputs` of the function's colours."""

    def each_rgb(launch: Record) -> None:
        tensor, batch, terms, step = launch.input, launch.output, terms_of(launch), step_of(launch)
        limits, width = (step.lowest, step.highest), batch.width
        for row in range(batch.height):
            source = tensor.address + element_index(tensor, 0, 0, row)
            target, y = batch.address + row * width * outputs, splat(LANES, np.int32(row))
            for block in range(block_count(width, LANES)):
                x = block_start(block, width, LANES)
                prefetch(source + 3 * x + AHEAD)
                prefetch(target + outputs * x + AHEAD)
                r, g, b = vload_planes(3, LANES, pointer(source, np.uint8), 3 * x)
                red, green, blue = maths(_float(r), _float(g), _float(b), iota(LANES) + x, y, terms)
                pixels = _byte(red, limits), _byte(green, limits), _byte(blue, limits)
                vstore_planes(pixels[:outputs], pointer(target, np.uint8), outputs * x)

    return Primitive(each_rgb, maths.__name__, outputs, maths=maths)


@inline
def _float(values: Any) -> Any:
    return convert(values, np.float32)


@inline
def _byte(values: Any, limits: Any) -> Any:
    """Converting drops the fraction, so a settled value needs no floor."""
    lowest, highest = limits
    return convert(values if lowest == highest else clamp(values, lowest, highest) + 0.5, np.uint8)


@inline
def terms_of(launch: Record) -> Any:
    """A step's coefficients; or if its `other` is a reduction, the ones that this has worked out."""
    address = launch.coefficients if step_of(launch).other == NONE else launch.other.address
    return pointer(address, np.float32)
