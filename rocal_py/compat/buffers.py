"""Writes a batch into memory that a rocAL program owns: an array, a tensor, or a bare address."""

import ctypes
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.types import Memory

Address = int | ctypes.c_void_p


def padded_to(values: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """Returns the values at the start of each axis of zeros of this shape.

    Raises:
        GraphError: They do not fit.
    """
    if values.shape == tuple(shape):
        return values
    if values.ndim != len(shape) or np.greater(values.shape, shape).any():
        raise GraphError(
            f"a batch of shape {values.shape} does not fit a buffer of shape {tuple(shape)}; resize or crop "
            "the images to one size, or make the buffer for each batch from its `dimensions()`"
        )
    result = np.zeros(shape, values.dtype)
    result[tuple(map(slice, values.shape))] = values
    return result


def write(values: NDArray[Any], target: Any, memory: Memory = Memory.HOST) -> None:
    """Copies values to an address in `memory`, or into an array or a tensor, whose rest becomes zeros.

    A flat array or tensor takes values of any shape.
    """
    if isinstance(target, Address):
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        values, target = data, _bytes_at(target, len(data), memory)
    values = padded_to(values.reshape(-1) if target.ndim == 1 else values, target.shape)
    if isinstance(target, np.ndarray):
        np.copyto(target, values)
    else:
        from rocal_py.engine.tensors import to_tensors

        target.copy_(to_tensors(np.ascontiguousarray(values)))


def _bytes_at(address: Address, count: int, memory: Memory) -> Any:
    """Returns an array, or on a GPU a tensor, of the bytes at an address."""
    if not (start := address if isinstance(address, int) else address.value):
        raise GraphError("the buffer's address is null")
    if memory != Memory.DEVICE:
        return np.ctypeslib.as_array((ctypes.c_uint8 * count).from_address(start))
    import torch

    interface = {"shape": (count,), "typestr": "|u1", "data": (start, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))
