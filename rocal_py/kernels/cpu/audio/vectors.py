"""Helpers for rows whose length is no multiple of a vector's."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import dot
from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.vector import splat, vload, vstore
from rocal_py.kernels.cpu.tile import LANES, REGISTER_LANES

_BLOCK = 4 * LANES


@inline
def store_within(values: Any, row: Any, at: int, count: int) -> None:
    """Writes those lanes of a vector that fall within a row of `count` floats. `at` may be negative."""
    if 0 <= at <= count - REGISTER_LANES:
        vstore(values, row, at)
    else:
        for lane in range(max(-at, 0), min(count - at, REGISTER_LANES)):
            row[at + lane] = values[lane]


@kernel
def sum_rows(address: int, stride: int, count: int, rows: int, squares: bool) -> float:
    """Returns the sum of some rows' floats, or of their squares. Short blocks are summed in float32."""
    total = 0.0
    for row in range(rows):
        x = pointer(address + 4 * row * stride, np.float32)
        for start in range(0, count - _BLOCK + 1, _BLOCK):
            sums = splat(LANES, np.float32(0))
            for i in range(start, start + _BLOCK, LANES):
                values = vload(LANES, x, i)
                sums += values * values if squares else values
            total += dot(sums, np.float32(1))
        for i in range(count - count % _BLOCK, count):
            total += x[i] * x[i] if squares else x[i]
    return total
