"""Collation: each chunk writes its samples straight into their rows of the batch."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.batch import map_arrays, rows_at
from rocal_py.errors import GraphError
from rocal_py.graph.nodes import Output
from rocal_py.graph.settings import Settings
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Column
from rocal_py.lowering.color import cast
from rocal_py.lowering.data import settled
from rocal_py.lowering.image import Image
from rocal_py.primitives import memory
from rocal_py.system.buffers import Allocate
from rocal_py.system.forking import Lock
from rocal_py.types import Layout

Positions = NDArray[np.intp]
"""Rows of a batch."""
Slot = int | str
"""One value of a batch: an output by its place in `Graph.results`, or anything else by a name."""
ShapeOf = Callable[[int, int], tuple[int, ...]]
"""From an image's height and width to its shape."""

_UNCACHED_VALUES = 2**22
"""Several batches of this many numbers are in flight, and together they outgrow a core's share of cache."""


class Contents(NamedTuple):
    """What a `Collator` has been given so far. It is plain data."""

    slots: dict[Slot, Any]
    channels_last: dict[Slot, int]
    """The slots whose images are stored with their channels last, each with the axis where those are seen."""
    lengths: dict[Slot, tuple[int, NDArray[np.int64]]]
    """The slots that are padded to their longest signal, each with its axis of time and all the lengths."""


class UnwrittenAudio(NamedTuple):
    """Signals that are still to be computed, with the batch and the rows that they go to."""

    audio: Audio
    batch: NDArray[Any]
    positions: Positions


class Collator:
    """A batch while it is being filled. Several threads may `place` different rows at once."""

    counts: Mapping[str, int] = {}
    """What such a batch adds to the pipeline's `Stats`."""

    def __init__(self, size: int, allocate: Allocate, settings: Settings) -> None:
        self._size = size
        self._allocate = allocate
        self._settings = settings
        self.contents = Contents({}, {}, {})
        self._unwritten: dict[Slot, UnwrittenAudio] = {}
        self.sample_bytes: dict[Slot, float] = {}
        """By slot: the mean size of the images that were placed last."""
        self._lock = Lock()

    def place(self, slot: Slot, value: Image | Audio | Column, positions: Positions) -> None:
        """Copies a column to its rows. For an image, it adds the steps that will write it to the plan.

        Audio must come as a whole batch, and is left for `take_unwritten`.

        Raises:
            DecodeError: A recording does not fit the batch.
            GraphError: A value that a clip has once, such as its size, differs between its frames.
        """
        if isinstance(value, Image):
            is_float32 = value.format.dtype == "float32"
            self._place_image(
                slot, cast(value, self._settings.output_dtype) if is_float32 else value, positions
            )
        elif isinstance(value, Audio):
            self._place_audio(slot, value, positions)
        elif isinstance(rows := value.rows, Image):
            self._place_image(slot, rows, positions, is_mask=True)
        elif isinstance(rows, list):
            self._place_list(slot, rows[:: len(rows) // len(positions)], positions)
        else:
            self._place_array(slot, _once_for_each(rows, positions, "value"), positions)

    def take_unwritten(self) -> list[UnwrittenAudio]:
        """Removes the audio that has been placed, and returns it for the back end to compute."""
        unwritten, self._unwritten = self._unwritten, {}
        return [*unwritten.values()]

    def launch(self) -> None:
        """Starts any work that waits for a device. Call it on the caller's thread, once all is placed."""

    def take(self, slot: Slot, kept: Positions | None = None) -> Any:
        """Removes a slot's finished value and returns it: all its rows, or those that are `kept`."""
        rows = settled(self.contents.slots.pop(slot))
        if kept is not None:
            if slot in self.contents.lengths:  # the longest signal may be one that is left out
                time, lengths = self.contents.lengths[slot]
                rows = rows[(*[slice(None)] * time, slice(int(lengths[kept].max())))]
            rows = rows_at(rows, kept)
        if axis := self.contents.channels_last.get(slot):
            return map_arrays(functools.partial(_with_channels_at, axis), rows)
        return rows

    def take_outputs(self, outputs: Mapping[str, Output], kept: Positions | None) -> dict[str, Any]:
        """Takes a graph's outputs, by name, as the caller gets them. Call it on the caller's thread."""
        values = (self.take(slot, kept) for slot in itertools.count())
        return {
            name: next(values) if isinstance(output, str) else [next(values) for _ in output]
            for name, output in outputs.items()
        }

    def _place_audio(self, slot: Slot, audio: Audio, positions: Positions) -> None:
        batch = self._allocate((self._size, *audio.batch_shape()), self._settings.output_dtype.numpy_name())
        self.contents.slots[slot] = batch
        self.sample_bytes[slot] = batch.nbytes / self._size
        self._unwritten[slot] = UnwrittenAudio(audio, batch, positions)
        if not audio.format.padded_length:
            self.contents.lengths[slot] = 1 + audio.format.time_axis, audio.lengths[positions.argsort()]

    def _place_image(self, slot: Slot, image: Image, positions: Positions, is_mask: bool = False) -> None:
        """A single mask has no axis for its one channel."""
        format, height, width = image.format, image.height, image.width
        if self._settings.channels_last and format.layout is Layout.NCHW and not is_mask:
            self.contents.channels_last[slot] = format.axes.index("C") - len(format.axes)
            format = replace(format, layout=Layout.NHWC)
        shape_of = (lambda *size: size) if is_mask and format.channels == 1 else format.shape
        stride = format.strides(height, width)
        values = height * width * (format.channels * max(format.frames, 1))
        self.sample_bytes[slot] = np.dtype(format.dtype).itemsize * (
            values if image.has_uniform_size else values.mean()
        )
        if format.frames:
            frames = np.arange(len(image.steps)) % (rows := len(image.steps) // len(positions))
            heights, widths = (_once_for_each(side, positions, "size") for side in (height, width))
            clips = replace(image, height=heights, width=widths)
            addresses = self._addresses(slot, clips, shape_of, positions).repeat(rows)
            addresses += frames * np.asarray(stride["F"], np.int64) * np.dtype(format.dtype).itemsize
        else:
            addresses = self._addresses(slot, image, shape_of, positions)
        batch_bytes = self._size * sum(self.sample_bytes.values())  # small views add up, as in multi-crop
        outputs = image.then(
            memory.output,
            exact=True,
            address=addresses,
            stride_c=stride["C"],
            stride_x=stride["W"],
            stride_y=stride["H"],
            streams=batch_bytes >= _UNCACHED_VALUES * np.dtype(format.dtype).itemsize,
        )
        if format.frames:
            image.plan.discard(outputs.steps[frames >= format.frames])

    def _addresses(self, slot: Slot, image: Image, shape_of: ShapeOf, positions: Positions) -> Any:
        """Allocates the samples' pixels, and returns where each one's go."""
        format, height, width = image.format, image.height, image.width
        if image.has_uniform_size:
            shape = self._size, *shape_of(int(height), int(width))
            batch = self._slot(slot, lambda: self._allocate(shape, format.dtype))
            if not isinstance(batch, np.ndarray) or batch.shape != shape:
                raise AssertionError(f"an op gave chunks of one batch different sizes in output {slot}")
            return batch.ctypes.data + positions * batch.strides[0]
        sizes = zip(*(side.tolist() for side in np.broadcast_arrays(height, width)), strict=True)
        samples = [np.empty(shape_of(int(h), int(w)), format.dtype) for h, w in sizes]
        self._place_list(slot, samples, positions)
        return np.array([sample.ctypes.data for sample in samples])

    def _place_array(self, slot: Slot, rows: NDArray[Any], positions: Positions) -> None:
        self._slot(slot, lambda: np.empty((self._size, *rows.shape[1:]), rows.dtype))[positions] = rows

    def _place_list(self, slot: Slot, samples: list[Any], positions: Positions) -> None:
        rows = self._slot(slot, lambda: [None] * self._size)
        for position, sample in zip(positions.tolist(), samples, strict=True):
            rows[position] = sample

    def _slot(self, slot: Slot, make: Callable[[], Any]) -> Any:
        """Returns a slot's value, which the first chunk to come makes."""
        with self._lock:
            if slot not in self.contents.slots:
                self.contents.slots[slot] = make()
            return self.contents.slots[slot]


def _once_for_each(rows: Any, positions: Positions, what: str) -> Any:
    """Returns a row for each sample, where each frame of a clip has one. Anything else stays as it is."""
    if not isinstance(rows, np.ndarray) or len(rows) <= len(positions):
        return rows
    by_frame = rows.reshape(len(positions), -1, *rows.shape[1:])
    first = by_frame[:, :1]
    if ((by_frame != first) & (first == first)).any():  # NaN is unequal to itself
        raise GraphError(
            f"an output has one {what} for a clip, but `per: frame` gives its frames several; "
            "resize or crop after that op, or let it draw for each sample"
        )
    return by_frame[:, 0]


def _with_channels_at(axis: int, pixels: Any) -> Any:
    """Returns a view of an array or a tensor whose last axis has moved to `axis`, which is negative."""
    for place in range(-1, axis, -1):
        pixels = pixels.swapaxes(place, place - 1)
    return pixels


class JoinedCollator(Collator):
    """Fills several batches, end to end, as if they were one. It takes all their samples as one chunk."""

    def __init__(self, parts: Sequence[Collator]) -> None:
        self.first = parts[0]
        ends = [*itertools.accumulate(part._size for part in parts)]
        super().__init__(ends[-1], parts[0]._allocate, parts[0]._settings)
        self._parts = [(part, slice(end - part._size, end)) for part, end in zip(parts, ends, strict=True)]
        for part in parts:
            part.contents = part.contents._replace(channels_last=self.contents.channels_last)

    def _addresses(self, slot: Slot, image: Image, shape_of: ShapeOf, positions: Positions) -> Any:
        def rows_of(rows: slice) -> Image:
            if image.has_uniform_size:
                return image
            height, width = np.broadcast_arrays(image.height, image.width)
            return replace(image, height=height[rows], width=width[rows])

        return np.concatenate(
            [part._addresses(slot, rows_of(rows), shape_of, own) for part, rows, own in self._cut(positions)]
        )

    def _place_array(self, slot: Slot, rows: NDArray[Any], positions: Positions) -> None:
        rows = np.broadcast_to(rows, (self._size, *rows.shape[1:]))
        for part, span, own in self._cut(positions):
            part._place_array(slot, rows[span], own)

    def _place_list(self, slot: Slot, samples: list[Any], positions: Positions) -> None:
        for part, span, own in self._cut(positions):
            part._place_list(slot, samples[span], own)

    def _cut(self, positions: Positions) -> Iterator[tuple[Collator, slice, Positions]]:
        """Yields each batch, its rows of the chunk, and their positions in it."""
        for part, span in self._parts:
            yield part, span, positions[span] - span.start
