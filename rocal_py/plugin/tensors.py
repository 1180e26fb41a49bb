"""Batches as torch tensors. No pixel is copied."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.engine.batch import map_arrays


def to_tensors(value: Any) -> Any:
    return map_arrays(_to_tensor, value)


def allocate_pinned(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """From torch's allocator, which holds memory back while a copy from it is pending."""
    return torch.empty(shape, dtype=getattr(torch, dtype), pin_memory=True).numpy()


def _to_tensor(array: Any) -> torch.Tensor:
    if isinstance(array, np.ndarray) and isinstance(array.base, torch.Tensor):
        return array.base  # only the allocator's own tensor tells it of copies
    return torch.as_tensor(array)
