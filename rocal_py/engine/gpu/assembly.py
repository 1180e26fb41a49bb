"""A batch whose images the GPU will write. Until then they are only sizes and places."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from rocal_py.engine.assembly import Assembly, Positions, ShapeOf
from rocal_py.engine.tensors import allocate_pinned, to_tensor
from rocal_py.graph.settings import Settings
from rocal_py.kernels.gpu.linking import ARENA, BUFFER_SHIFT
from rocal_py.ops.image import Image

_FIRST_BUFFER = ARENA + 1


class _Output(NamedTuple):
    slot: object
    dtype: torch.dtype
    shape: tuple[int, ...]
    samples: list[tuple[int, ...]] | None
    """The shape of each, in the batch's order, if they may differ. They then lie end to end."""


class GpuAssembly(Assembly):
    """It takes the whole batch as one part."""

    def __init__(self, count: int, settings: Settings) -> None:
        super().__init__(count, allocate_pinned, settings)
        self._outputs: list[_Output] = []

    @property
    def next_buffer(self) -> int:
        return _FIRST_BUFFER + len(self._outputs)

    def allocate(self, device: torch.device) -> list[torch.Tensor]:
        """The outputs' buffers, in the order of their numbers."""
        buffers = []
        for slot, dtype, shape, samples in self._outputs:
            buffers.append(buffer := torch.empty(shape, dtype=dtype, device=device))
            self._slots[slot] = _split(buffer, samples) if samples else buffer
        return buffers

    def _addresses(self, slot: object, image: Image, shape_of: ShapeOf, positions: Positions) -> Any:
        start, dtype = self.next_buffer << BUFFER_SHIFT, getattr(torch, image.format.dtype)
        if image.uniform:
            shape = shape_of(int(image.height), int(image.width))
            self._outputs.append(_Output(slot, dtype, (self._count, *shape), None))
            return start + positions * (math.prod(shape) * dtype.itemsize)
        sides = np.empty((2, self._count), np.int64)
        sides[0, positions], sides[1, positions] = image.height, image.width
        sizes = sides[0] * sides[1] * image.format.channels
        self._outputs.append(_Output(slot, dtype, (int(sizes.sum()),), list(map(shape_of, *sides.tolist()))))
        return start + (sizes.cumsum() - sizes)[positions] * dtype.itemsize


def upload(value: Any, device: torch.device) -> Any:
    """An output, with tensors for its arrays. Those in a list of samples cross the bus together."""
    if isinstance(value, np.ndarray | np.generic):
        return to_tensor(value).to(device, non_blocking=True)
    if not isinstance(value, list):
        return value
    if value and isinstance(value[0], dict):
        columns = [upload([row[key] for row in value], device) for key in value[0]]
        return [dict(zip(value[0], row, strict=True)) for row in zip(*columns, strict=True)]
    if value and all(isinstance(row, np.ndarray) and row.dtype == value[0].dtype for row in value):
        flat = allocate_pinned((sum(row.size for row in value),), value[0].dtype.name)
        np.concatenate(value, axis=None, out=flat)
        return _split(upload(flat, device), [row.shape for row in value])
    return [upload(item, device) for item in value]


def _split(flat: torch.Tensor, shapes: list[tuple[int, ...]]) -> list[torch.Tensor]:
    parts = flat.split_with_sizes([math.prod(shape) for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
