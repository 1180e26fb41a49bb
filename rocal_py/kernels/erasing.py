"""The maths of hiding parts of an image."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, floor, mad, select
from rocal_py.builtins.compiler import inline


@inline
def grid(r: Any, g: Any, b: Any, x: Any, y: Any, terms: Any) -> tuple[Any, Any, Any]:
    """The terms are the grid's cosine, sine and two shifts, all in cells; a square's side; and a colour."""
    column, row = convert(x, np.float32) + 0.5, convert(y, np.float32) + 0.5
    u = mad(column, terms[0], mad(-row, terms[1], terms[2]))
    v = mad(column, terms[1], mad(row, terms[0], terms[3]))
    hidden = (u - floor(u) < terms[4]) & (v - floor(v) < terms[4])
    return select(hidden, terms[5], r), select(hidden, terms[6], g), select(hidden, terms[7], b)
