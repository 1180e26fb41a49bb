"""Collators whose batches end up on the GPU: uploaded from the host, or written there by the kernels."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from rocal_py.engine.batch import map_arrays
from rocal_py.engine.collate import Collator, Positions, ShapeOf, Slot
from rocal_py.engine.gpu.device import GpuStream
from rocal_py.engine.tensors import allocate_pinned, to_tensor
from rocal_py.graph.nodes import Output
from rocal_py.graph.settings import Settings
from rocal_py.kernels.gpu.linking import ARENA, BUFFER_SHIFT
from rocal_py.lowering.image import Image

_FIRST_BUFFER = ARENA + 1


class UploadingCollator(Collator):
    """A batch that the CPU fills in pinned memory. Its outputs are uploaded as they are taken."""

    counts: Mapping[str, int] = {"cpu_batches": 1}

    def __init__(self, size: int, settings: Settings, stream: GpuStream) -> None:
        super().__init__(size, allocate_pinned, settings)
        self._stream = stream

    def take_outputs(self, outputs: Mapping[str, Output], kept: Positions | None) -> dict[str, Any]:
        self.launch()
        with self._stream.working():
            values = super().take_outputs(outputs, kept)
            uploaded = {name: _upload(value, self._stream.device) for name, value in values.items()}
        tensors: list[torch.Tensor] = []
        map_arrays(tensors.append, uploaded)
        self._stream.hand_over(tensors)
        return uploaded


class _Buffer(NamedTuple):
    """An output that has no memory yet."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    sample_shapes: list[tuple[int, ...]] | None
    """In the batch's order, if they may differ. The samples then lie end to end."""


class GpuCollator(UploadingCollator):
    """A batch whose images the GPU will write. It takes all samples as one chunk.

    Until `launch` they have no memory, and an address is a buffer's number and an offset.
    """

    counts: Mapping[str, int] = {}

    def __init__(self, size: int, settings: Settings, stream: GpuStream) -> None:
        super().__init__(size, settings, stream)
        self.work: Callable[[list[torch.Tensor]], None] | None = None
        """Starts the kernels that write the images, given their buffers."""
        self._buffers: dict[Slot, _Buffer] = {}

    @property
    def next_buffer(self) -> int:
        """The first buffer number that no output has."""
        return _FIRST_BUFFER + len(self._buffers)

    def launch(self) -> None:
        work, self.work = self.work, None
        if work is None:
            return
        with self._stream.working():
            buffers = []
            for slot, (dtype, shape, sample_shapes) in self._buffers.items():
                buffers.append(buffer := torch.empty(shape, dtype=dtype, device=self._stream.device))
                self.contents.slots[slot] = _split(buffer, sample_shapes) if sample_shapes else buffer
            work(buffers)

    def _addresses(self, slot: Slot, image: Image, shape_of: ShapeOf, positions: Positions) -> Any:
        dtype = getattr(torch, image.format.dtype)
        if image.has_uniform_size:
            shape = shape_of(int(image.height), int(image.width))
            self._buffers[slot] = _Buffer(dtype, (self._size, *shape), None)
            offsets = positions * math.prod(shape)
        else:
            sides = np.empty((2, self._size), np.int64)
            sides[0, positions], sides[1, positions] = image.height, image.width
            sizes = sides[0] * sides[1] * image.format.channels
            self._buffers[slot] = _Buffer(dtype, (int(sizes.sum()),), [*map(shape_of, *sides.tolist())])
            offsets = (sizes.cumsum() - sizes)[positions]
        number = _FIRST_BUFFER + [*self._buffers].index(slot)
        return (number << BUFFER_SHIFT) + offsets * dtype.itemsize


def _upload(value: Any, device: torch.device) -> Any:
    """Returns an output with tensors for its arrays. Those in a list of samples are copied together."""
    if isinstance(value, np.ndarray | np.generic):
        return to_tensor(value).to(device, non_blocking=True)
    if not isinstance(value, list):
        return value
    if value and isinstance(value[0], dict):
        columns = [_upload([row[key] for row in value], device) for key in value[0]]
        return [dict(zip(value[0], row, strict=True)) for row in zip(*columns, strict=True)]
    if value and all(isinstance(row, np.ndarray) and row.dtype == value[0].dtype for row in value):
        flat = allocate_pinned((sum(row.size for row in value),), value[0].dtype.name)
        np.concatenate(value, axis=None, out=flat)
        return _split(_upload(flat, device), [row.shape for row in value])
    return [_upload(item, device) for item in value]


def _split(flat: torch.Tensor, shapes: list[tuple[int, ...]]) -> list[torch.Tensor]:
    parts = flat.split_with_sizes([math.prod(shape) for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
