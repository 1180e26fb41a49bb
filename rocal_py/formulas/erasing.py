"""The formulas of ops that hide parts of an image."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, floor, mad, select
from rocal_py.builtins.compiler import inline


@inline
def grid(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> tuple[Any, Any, Any]:
    """Fills a square in the corner of each cell of a rotated grid. It is a `color.PixelFormula`.

    Params:
        0, 1: The cosine and the sine of the grid's angle, each divided by a cell's side in pixels.
        2, 3: The shifts along the grid's two axes, in cells.
        4: A square's side, in cells.
        5, 6, 7: The red, green and blue of the fill.
    """
    column, row = convert(x, np.float32) + 0.5, convert(y, np.float32) + 0.5
    u = mad(column, params[0], mad(-row, params[1], params[2]))
    v = mad(column, params[1], mad(row, params[0], params[3]))
    hidden = (u - floor(u) < params[4]) & (v - floor(v) < params[4])
    return select(hidden, params[5], r), select(hidden, params[6], g), select(hidden, params[7], b)
