"""Batches as torch tensors. It is imported, and torch with it, only when they are asked for."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.engine.batch import map_arrays


def to_tensors(value: Any) -> Any:
    """No pixel is copied."""
    return map_arrays(to_tensor, value)


def allocate_pinned(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """From torch's allocator, which holds memory back while a copy from it is pending."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    block = torch.empty(size, dtype=torch.uint8, pin_memory=torch.cuda.is_available())
    return block.numpy().view(dtype).reshape(shape)


def to_tensor(array: Any) -> torch.Tensor:
    if not isinstance(array, np.ndarray):
        return torch.as_tensor(array)
    dtype, owner = getattr(torch, array.dtype.name), getattr(array.base, "base", None)
    if isinstance(owner, torch.Tensor) and owner.data_ptr() == array.ctypes.data and owner.ndim == 1:
        # Only the allocator's own tensor tells it of copies.
        return owner.view(dtype).as_strided(array.shape, [step // array.itemsize for step in array.strides])
    if dtype is torch.bfloat16:
        return torch.as_tensor(array.view(np.int16)).view(dtype)
    return torch.as_tensor(array)
