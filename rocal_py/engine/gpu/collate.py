"""Collators whose batches end up on the GPU: uploaded from the host, or written there by the kernels."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.engine.collate import Collator, Positions, ShapeOf, Slot
from rocal_py.engine.gpu.device import GpuStream
from rocal_py.engine.tensors import allocate_pinned, is_from_torch, to_tensor
from rocal_py.graph.nodes import Output
from rocal_py.graph.settings import Settings
from rocal_py.kernels.gpu.linking import ARENA, BUFFER_SHIFT
from rocal_py.lowering.annotations.mask_codes import CodedMasks
from rocal_py.lowering.data import settled
from rocal_py.lowering.image import Image

_FIRST_BUFFER = ARENA + 1

Shapes = list[tuple[int, ...]]
_Staged = Callable[[Callable[[torch.Tensor], torch.Tensor]], Any]
"""An output in pinned memory. Given a function that uploads a tensor, it returns the output on the GPU.

Every tensor of that output must have passed through the function, which notes it for `GpuStream.hand_over`.
"""


class _Buffer(NamedTuple):
    """An output that has no memory yet."""

    slot: Slot
    dtype: torch.dtype
    shape: tuple[int, ...]
    sample_shapes: Shapes | None
    """In the batch's order, if they may differ. The samples then lie end to end."""


class _Part(NamedTuple):
    """One batch's share of a `Launch`."""

    slots: dict[Slot, Any]
    """Those of its collator."""
    memory: list[torch.Tensor]
    """The tensors that its outputs are, or are views of."""


class Launch:
    """What the GPU does for one batch, or for several that were planned together. It starts on one thread."""

    def __init__(self, stream: GpuStream) -> None:
        self.stream = stream
        self.parts: list[_Part] = []
        self.work: Callable[[list[torch.Tensor]], None] | None = None
        """Starts the kernels that write the images, given their buffers."""
        self.end: Any = None
        """Once it has started: the event that follows it on the stream."""
        self._uploads: dict[Slot, _Staged] = {}
        """By slot: a list with each part's value."""
        self._buffers: dict[tuple[int, Slot], tuple[int, _Part, _Buffer]] = {}

    @property
    def next_buffer(self) -> int:
        """The first buffer number that no output has."""
        return _FIRST_BUFFER + len(self._buffers)

    def add_buffer(self, part: _Part, buffer: _Buffer) -> int:
        """Adds an output that the kernels will write, and returns its buffer's number."""
        key = id(part), buffer.slot  # after a bad file, a chunk is lowered again
        number = self._buffers[key][0] if key in self._buffers else self.next_buffer
        self._buffers[key] = number, part, buffer
        return number

    def stage(self) -> None:
        """Pins the outputs that are on the host. A worker thread may do that, to spare the caller's."""
        for slot in [slot for slot in self.parts[0].slots if isinstance(slot, int)]:
            self._uploads[slot] = _staged([settled(part.slots.pop(slot)) for part in self.parts])

    def start(self) -> None:
        """Allocates the outputs, and starts the uploads and the kernels, unless it has already."""
        if self.end:
            return
        self.stage()
        with self.stream.working():
            self._upload()
            buffers = [self._allocate(part, buffer) for _, part, buffer in self._buffers.values()]
            if self.work:
                self.work(buffers)
        self.end = self.stream.end_of_work()
        self.parts.clear()  # a batch that is kept must not keep the others
        self._buffers.clear()
        self.work = None

    def _upload(self) -> None:
        def upload(pinned: torch.Tensor) -> torch.Tensor:
            tensor = pinned.to(self.stream.device, non_blocking=True)
            for part in self.parts:
                part.memory.append(tensor)
            return tensor

        while self._uploads:
            slot, staged = self._uploads.popitem()
            for part, value in zip(self.parts, staged(upload), strict=True):
                part.slots[slot] = value

    def _allocate(self, part: _Part, buffer: _Buffer) -> torch.Tensor:
        part.memory.append(tensor := torch.empty(buffer.shape, dtype=buffer.dtype, device=self.stream.device))
        part.slots[buffer.slot] = _split(tensor, buffer.sample_shapes) if buffer.sample_shapes else tensor
        return tensor


class UploadingCollator(Collator):
    """A batch that the CPU fills in pinned memory, and that is then uploaded."""

    counts: Mapping[str, int] = {"cpu_batches": 1}

    def __init__(self, size: int, settings: Settings, stream: GpuStream) -> None:
        super().__init__(size, allocate_pinned, settings)
        self._part = _Part(self.contents.slots, [])
        self.join(Launch(stream))

    def join(self, launch: Launch) -> None:
        """Makes the batch a part of this launch. Call it before anything is placed."""
        self.pending = launch
        launch.parts.append(self._part)

    def launch(self) -> None:
        self.pending.start()

    def take_outputs(self, outputs: Mapping[str, Output], kept: Positions | None) -> dict[str, Any]:
        self.launch()
        self.pending.stream.hand_over(self.pending.end, self._part.memory)
        self._part.memory.clear()
        return super().take_outputs(outputs, kept)


class GpuCollator(UploadingCollator):
    """A batch whose images the GPU will write. It takes all samples as one chunk.

    Until `launch` they have no memory, and an address is a buffer's number and an offset.
    """

    counts: Mapping[str, int] = {}

    def _addresses(self, slot: Slot, image: Image, shape_of: ShapeOf, positions: Positions) -> Any:
        dtype = getattr(torch, image.format.dtype)
        if image.has_uniform_size:
            shape = shape_of(int(image.height), int(image.width))
            buffer = _Buffer(slot, dtype, (self._size, *shape), None)
            offsets = positions * math.prod(shape)
        else:
            sides = np.empty((2, self._size), np.int64)
            sides[0, positions], sides[1, positions] = image.height, image.width
            sizes = sides[0] * sides[1] * math.prod(shape_of(1, 1))
            buffer = _Buffer(slot, dtype, (int(sizes.sum()),), [*map(shape_of, *sides.tolist())])
            offsets = (sizes.cumsum() - sizes)[positions]
        return (self.pending.add_buffer(self._part, buffer) << BUFFER_SHIFT) + offsets * dtype.itemsize


def _staged(value: Any) -> _Staged:
    """Copies an output to pinned memory. The arrays in a list of samples go together."""
    if _is_numeric(value):
        pinned = to_tensor(value if is_from_torch(value) else _joined([value]).reshape(value.shape))
        return lambda upload: upload(pinned)
    if isinstance(value, dict):
        parts = {key: _staged(part) for key, part in value.items()}
        return lambda upload: {key: part(upload) for key, part in parts.items()}
    if not isinstance(value, list) or all(isinstance(row, str | int | float) for row in value):
        return lambda _: value
    if all(isinstance(row, dict) and row and row.keys() == value[0].keys() for row in value):
        columns = {key: _staged([row[key] for row in value]) for key in value[0]}
        return lambda upload: _rows({key: column(upload) for key, column in columns.items()})
    if isinstance(value[0], CodedMasks):
        planes, tables = (
            _staged([masks.codes for masks in value]),
            _staged([masks.members for masks in value]),
        )
        return lambda upload: [*map(upload, map(_unpacked, planes(upload), tables(upload)))]
    if len(value) > 1 and all(_is_numeric(row) and row.dtype == value[0].dtype for row in value):
        flat, shapes = to_tensor(_joined(value)), [row.shape for row in value]
        return lambda upload: _split(upload(flat), shapes)
    items = [*map(_staged, value)]
    return lambda upload: [item(upload) for item in items]


def _unpacked(codes: torch.Tensor, members: torch.Tensor) -> torch.Tensor:
    """Returns the masks that the parts of a `CodedMasks` stand for."""
    return members.index_select(1, codes.flatten().int()).view(len(members), *codes.shape)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufV"


def _joined(arrays: list[Any]) -> NDArray[Any]:
    """Returns the numbers of some arrays of one dtype, end to end in pinned memory."""
    flat = allocate_pinned((sum(array.size for array in arrays),), arrays[0].dtype.name)
    return np.concatenate(arrays, axis=None, out=flat)


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _split(flat: torch.Tensor, shapes: Shapes) -> list[torch.Tensor]:
    """Returns views of these shapes that lie end to end in a flat tensor."""
    if all(shape and shape[1:] == shapes[0][1:] for shape in shapes):  # as boxes do: one call makes all
        lengths = [shape[0] for shape in shapes]
        return list(flat.view(sum(lengths), *shapes[0][1:]).split_with_sizes(lengths))
    parts = flat.split_with_sizes([math.prod(shape) for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
