"""What an op can see of the samples that it is lowering, and the values besides images on a graph's edges."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NewType, Protocol

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color, Patch, Window
from rocal_py.kernels.plan import Plan, Steps
from rocal_py.ops.image import Annotation, Image
from rocal_py.parameters.stream import Ids, Samples, Stream
from rocal_py.sources.base import Source


class Picture(Protocol):
    """A file whose header has been read. Sizes are as stored, before the EXIF orientation."""

    width: int
    height: int
    orientation: int
    max_reduction: int

    def decode(self, window: Window, reduction: int) -> Patch: ...


class Decode(NamedTuple):
    """Source steps that wait for the planner to say which windows of their pictures are needed."""

    steps: Steps
    pictures: Sequence[Picture]
    ids: Ids


Opened = tuple[Any, Sequence[Picture]]
"""Rows of heights, widths, orientations and largest reductions, and the pictures that they describe."""


class Alarm(NamedTuple):
    """Steps that run a user's function. They set their first coefficient if it raises."""

    steps: Steps
    ids: Ids
    function: str


Chosen = NewType("Chosen", NDArray[np.bool_])
"""The samples that a node's `p` applies it to, for an op that can spare the others work."""

Strict = NewType("Strict", bool)
"""Whether a reader raises on an unusable annotation as it opens, or leaves that sample to `on_error`."""
STRICT = Strict(True)


@dataclass
class Chunk:
    """Some samples of a batch. A graph is checked by lowering a chunk of none."""

    samples: Samples
    plan: Plan
    source: Source | None
    """None while a graph that has no data set yet is checked."""
    open_picture: Callable[[Color, int], Picture]
    draw_ids: Callable[[Stream], Ids]
    """For each sample, any one of those that the reader uses."""
    execute: Callable[["Chunk"], object]
    """Runs a chunk's plan, for an op that needs real pixels. A chunk of no samples has nothing to run."""
    alarms: list[Alarm] = field(default_factory=list)
    decodes: list[Decode] = field(default_factory=list)
    held: list[object] = field(default_factory=list)
    """What owns the memory that steps point into."""
    moved_masks: dict[object, Any] = field(default_factory=dict)
    """Instance masks that have been computed, by the trail of their image."""
    open_together: Callable[[Color, Ids], Opened] | None = None
    """In place of `open_picture`, where a back end has a way that runs no Python for each sample."""

    def open_pictures(self, color: Color) -> Opened:
        if self.open_together:
            return self.open_together(color, self.samples.ids)
        pictures = [self.open_picture(color, sample) for sample in self.samples.ids.tolist()]
        headers = [(p.height, p.width, p.orientation, p.max_reduction) for p in pictures]
        return np.array(headers, np.int64).reshape(-1, 4).T, pictures

    def name_of(self, sample: int) -> str:
        return self.source.name(sample) if self.source else f"sample {sample}"

    @property
    def partners(self) -> NDArray[np.intp]:
        """For each sample, the next one of its group: another, if an op of the graph `pairs` them."""
        groups = self.plan.groups
        following = np.arange(1, len(groups) + 1)
        last = np.diff(groups, append=-1) != 0
        return np.where(last, groups.searchsorted(groups), following)


class Others(Protocol):
    def __call__(self, number: int) -> Image:
        """The node's input for other samples, drawn at random. Each `number` gives its own."""


@dataclass(frozen=True)
class Encoded:
    """A reader's files, not yet read."""

    chunk: Chunk
    annotations: Mapping[str, Annotation]
    decoded: dict[object, Any] = field(default_factory=dict)
    """Decoders that ask for the same pixels share one decode."""


@dataclass(frozen=True)
class Table:
    """Numbers that are known without touching a pixel, such as labels: a row for each sample.

    Rows whose shapes may differ, such as boxes, are a list. A mask's are an `Image` of one channel.
    """

    rows: Any
