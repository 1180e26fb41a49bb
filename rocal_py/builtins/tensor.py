"""The records that describe tensors and index spaces to kernels.

Both have five dimensions: channel, x, y and two that images leave at size 1.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import address_of, pointer

Record = Any
"""A row of a structured array. Kernels pass it by reference."""

_OFFSETS = ("c", "x", "y", "z", "n")
_SIZES = ("channels", "width", "height", "depth", "count")

INDEX_SPACE = np.dtype([(name, np.int64) for name in (*_OFFSETS, *_SIZES)])
"""A box of indices: where it starts, and its size."""

TENSOR = np.dtype(
    [
        *((name, np.int64) for name in _SIZES),
        *((f"stride_{name}", np.int64) for name in _OFFSETS),  # in elements; they may be negative
        ("held", INDEX_SPACE),  # the part that is in memory: no more than later steps read
        ("address", np.int64),  # of the first element held
        ("loader", np.int64),  # the kernel that reads this element type as float32
        ("pad", np.float64, 4),  # what a read outside gives, by channel; further channels take the last
        ("more_pad", np.int64),  # unless this is not 0: the address of their own float32 values
    ]
)
"""A tensor: its whole size, its strides, and where in memory the part that it holds lies."""

_PAD_OFFSET = TENSOR.fields["pad"][1]  # type: ignore[index]


@inline
def pad_values(tensor: Record) -> Any:
    """Returns a pointer to the tensor's four float64 pad values."""
    return pointer(address_of(tensor) + _PAD_OFFSET, np.float64)


@inline
def pad_of(tensor: Record, channel: int) -> Any:
    """Returns what a read outside the tensor gives in one channel."""
    if channel > 3 and tensor.more_pad:
        return np.float64(pointer(tensor.more_pad, np.float32)[channel - 4])
    return pad_values(tensor)[min(channel, 3)]


@inline
def element_index(tensor: Record, channel: int, x: int, y: int) -> Any:
    """Returns how many elements after the tensor's `address` the element at (channel, x, y) lies."""
    held = tensor.held
    return channel * tensor.stride_c + (x - held.x) * tensor.stride_x + (y - held.y) * tensor.stride_y


@inline
def set_window(space: Record, x: int, y: int, width: int, height: int) -> None:
    """Sets the x and y range of an `INDEX_SPACE`, and leaves its other dimensions alone."""
    space.x, space.y = x, y
    space.width, space.height = width, height
