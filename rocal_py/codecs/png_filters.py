"""Undoes the filters of a PNG, which store each byte less a prediction from its left and upper neighbours.

A byte must wait for those, so a row cannot be one vector. A diagonal can. Sixteen rows make a band, and each
is a lane that runs one pixel behind the lane above it.
"""

from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import select
from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.declare import llvm_builtin
from rocal_py.builtins.integer import hadd, sub_sat
from rocal_py.builtins.memory import address_of, copy_bytes
from rocal_py.builtins.shuffle import transpose, vload_rows, vstore_rows
from rocal_py.builtins.value import Value
from rocal_py.builtins.vector import splat, vload, vstore
from rocal_py.codecs.image import Bytes

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
_BAND = 16


@kernel
def unfilter(rows: Bytes, count: int, size: int, pixel_bytes: int) -> bool:
    """Restores the first `size` bytes of `count` rows in place. Returns False if a filter is unknown.

    Each row starts with a further byte, which names its filter.
    """
    above = np.zeros(size, np.uint8)
    for top in range(0, count, _BAND):
        band = rows[top : min(top + _BAND, count)]
        looks_left = False
        for row in band:
            if row[0] > _PAETH:
                return False
            looks_left |= row[0] != _NONE and row[0] != _UP
        if looks_left:
            _restore_by_diagonals(band, above, pixel_bytes)
        else:
            _restore_by_rows(band, above)
        above = band[-1, 1 : 1 + size]
    return True


@inline
def _restore_by_rows(band: Bytes, above: Bytes) -> None:
    for y in range(len(band)):
        row = band[y, 1 : 1 + len(above)]
        if band[y, 0] == _UP:
            for x in range(len(row)):
                row[x] += above[x]
        above = row


@inline
def _restore_by_diagonals(band: Bytes, above: Bytes, pixel_bytes: int) -> None:
    size = len(above)
    length = size + _BAND * pixel_bytes + _BAND - 1 & -_BAND
    skewed = np.zeros(_BAND * length, np.uint8)
    filters = np.zeros(_BAND, np.uint8)
    for y in range(len(band)):
        copy_bytes(address_of(band[y]) + 1, address_of(skewed) + y * (length + pixel_bytes), size)
        filters[y] = band[y, 0]

    margin = 2 * pixel_bytes  # zeros, as the neighbours of the first pixel
    diagonals = np.zeros((margin + length) * _BAND, np.uint8)
    top = np.zeros(margin + length, np.uint8)
    copy_bytes(address_of(above), address_of(top) + margin, size)
    for x in range(0, length, _BAND):
        vstore_rows(transpose(vload_rows(_BAND, skewed, x, length)), diagonals, (margin + x) * _BAND, _BAND)

    kinds = vload(_BAND, filters, 0)
    for x in range(margin, margin + length):
        left = vload(_BAND, diagonals, (x - pixel_bytes) * _BAND)
        up = _one_row_down(left, top[np.uint64(x)])
        corner = _one_row_down(vload(_BAND, diagonals, (x - margin) * _BAND), top[np.uint64(x - pixel_bytes)])
        restored = vload(_BAND, diagonals, x * _BAND) + _prediction(kinds, left, up, corner)
        vstore(restored, diagonals, x * _BAND)

    for x in range(0, length, _BAND):
        vstore_rows(transpose(vload_rows(_BAND, diagonals, (margin + x) * _BAND, _BAND)), skewed, x, length)
    for y in range(len(band)):
        copy_bytes(address_of(skewed) + y * (length + pixel_bytes), address_of(band[y]) + 1, size)


@llvm_builtin
def _one_row_down(diagonal: Value, first: Value) -> Value:
    """Returns `first`, and then all lanes but the last."""
    return diagonal.shuffle([_BAND, *range(_BAND - 1)], first.broadcast(_BAND))


@inline
def _prediction(filters: Any, left: Any, up: Any, corner: Any) -> Any:
    """Returns what each lane's filter predicts."""
    simple = select(filters == _SUB, left, select(filters == _UP, up, splat(_BAND, np.uint8(0))))
    return select(
        filters == _PAETH, _paeth(left, up, corner), select(filters == _AVERAGE, hadd(left, up), simple)
    )


@inline
def _paeth(left: Any, up: Any, corner: Any) -> Any:
    """Returns whichever of the three is nearest to `left + up - corner`."""
    low, high = common.min(left, up), common.max(left, up)
    # It is `corner` only if that lies in the middle third between the other two.
    below, beyond = sub_sat(corner, low), sub_sat(high, corner)
    return select(below <= beyond >> 1, high, select(beyond <= below >> 1, low, corner))
