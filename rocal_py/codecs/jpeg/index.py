"""The format of the seek index, with which decoding can start in the middle of a JPEG's scan.

An index is an array of points, one for every `span` MCUs. A point is a 64-bit word with an MCU's bit offset
in the file, and the three DC values that it starts from. docs/decoding.md gives the exact layout.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import array_at
from rocal_py.builtins.tensor import Record

VERSION = 5
OFFSET_BITS = 31
DC_BITS = 11
MAX_FILE_BYTES = 1 << (OFFSET_BITS - 4)
"""Bit offsets are int32, also where a cursor has run past the end of the file."""

_FILE_BYTES_PER_POINT = 160  # so an index takes 5% of its file's size
_DC_BIAS = 1 << (DC_BITS - 1)


@inline
def index_room(file_bytes: Any) -> Any:
    """Returns the most bytes that the index of a file of this size can take."""
    return 8 * max(file_bytes // _FILE_BYTES_PER_POINT, 1)


@inline
def lay_out_index(record: Record) -> None:
    """Sets a record's `span` and `points`, to as many points as fit the file's `index_room`."""
    mcus = record.mcu_columns * record.mcu_rows
    record.span = (mcus - 1) // (index_room(record.size) // 8) + 1
    record.points = (mcus - 1) // record.span + 1


@inline
def index_of(record: Record) -> Any:
    """Returns a file's index, as an array of int64."""
    return array_at(record.index_address, record.points, np.int64)


@inline
def new_point(offset: int, dc: tuple[int, int, int]) -> tuple[int, bool]:
    """Returns a point, and whether the DC values fit in it, as those of a sound file do."""
    luma, blue, red = dc[0] + _DC_BIAS, dc[1] + _DC_BIAS, dc[2] + _DC_BIAS
    values = luma | blue << DC_BITS | red << 2 * DC_BITS
    return offset | values << OFFSET_BITS, (luma | blue | red) >> DC_BITS == 0


@inline
def offset_of(point: int) -> int:
    """Returns a point's offset in the file, in bits."""
    return point & (1 << OFFSET_BITS) - 1


@inline
def dc_of(point: int, component: int) -> int:
    """Returns the DC value that a component has at a point."""
    return (point >> (OFFSET_BITS + DC_BITS * component) & 2 * _DC_BIAS - 1) - _DC_BIAS
