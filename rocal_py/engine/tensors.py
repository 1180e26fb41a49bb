"""Turns batches into torch tensors. It is imported, and torch with it, only when those are asked for."""

import math
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.engine.batch import map_arrays


def to_tensors(value: Any) -> Any:
    """Returns a batch with tensors in place of its arrays. No pixel is copied."""
    return map_arrays(to_tensor, value)


def allocate_pinned(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """Returns pinned memory from torch's allocator, which does not reuse it while a copy is pending."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    block = torch.empty(size, dtype=torch.uint8, pin_memory=torch.cuda.is_available())
    return block.numpy().view(dtype).reshape(shape)


def is_from_torch(array: Any) -> bool:
    """Whether an array starts a block of `allocate_pinned`'s."""
    owner = getattr(array.base, "base", None)
    return isinstance(owner, torch.Tensor) and owner.data_ptr() == array.ctypes.data and owner.ndim == 1


def to_tensor(array: Any) -> torch.Tensor:
    """Returns a tensor that shares an array's memory."""
    if isinstance(array, torch.Tensor):
        return array
    if not isinstance(array, np.ndarray):
        return torch.as_tensor(array)
    if is_from_torch(array):  # the allocator hears of copies only through its own tensor
        owner: torch.Tensor = cast(Any, array).base.base
        strides = [step // array.itemsize for step in array.strides]
        return owner.view(getattr(torch, array.dtype.name)).as_strided(array.shape, strides)
    if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # the name is slow to get
        return torch.as_tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.as_tensor(array)
