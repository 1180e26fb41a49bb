"""Makes a primitive from the maths of one pixel."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.launch import get_index_space_offset, get_index_space_size
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, vload, vstore
from rocal_py.kernels.color import Rgb
from rocal_py.kernels.cpu.tile import LANES, pixel_count, plane, settled, step_of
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

    return Primitive(each_pixel, maths.__name__, maths=maths, settles=True, cache=cache)


@inline
def terms_of(launch: Record) -> Any:
    """A step's coefficients; or if its `other` is a reduction, the ones that this has worked out."""
    address = launch.coefficients if step_of(launch).other == NONE else launch.other.address
    return pointer(address, np.float32)
