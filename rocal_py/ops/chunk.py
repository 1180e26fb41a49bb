"""What an op can see of the samples that it is lowering, and the values besides images on a graph's edges."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from rocal_py.codecs import Color, Patch, Window
from rocal_py.kernels.plan import Plan, Steps
from rocal_py.parameters.stream import Samples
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
    pictures: list[Picture]


@dataclass
class Chunk:
    """Some samples of a batch. A graph is checked by lowering a chunk of none, which has no source."""

    samples: Samples
    plan: Plan
    source: Source | None
    open_picture: Callable[[Color, int], Picture]
    decodes: list[Decode] = field(default_factory=list)


@dataclass(frozen=True)
class Encoded:
    """A reader's files, not yet read."""

    chunk: Chunk
    decoded: dict[object, Any] = field(default_factory=dict)
    """Decoders that ask for the same pixels share one decode."""


@dataclass(frozen=True)
class Table:
    """Numbers that are known without touching a pixel, such as labels: a row for each sample."""

    rows: NDArray[Any]
