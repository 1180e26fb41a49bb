"""What an op sees of the samples that it is lowering, and the values besides images that a node can give."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NewType, Protocol

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color, EncodedImage
from rocal_py.codecs.video.crops import Cut
from rocal_py.fetch.audio import Decoding, Folder
from rocal_py.fetch.bulk_read import Files
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.fetch.videos import Video
from rocal_py.lowering.image import Annotation, Image
from rocal_py.parameters.stream import Ids, Samples
from rocal_py.plan.plan import Plan, Steps
from rocal_py.primitives.audio.signal import Signal
from rocal_py.sources.base import Source
from rocal_py.sources.fields import SampleFields


class Decode(NamedTuple):
    """Source steps that wait for the planner to say which windows of their images are needed."""

    steps: Steps
    """One for each image, or `NONE` for an image that is decoded elsewhere."""
    images: ImageBatch
    color: Color


class VideoDecode(NamedTuple):
    """Source steps that wait for the planner to say which frames and windows of their videos are needed."""

    steps: Steps
    """As (samples, rows of a sample)."""
    frames: NDArray[np.int64]
    """The number of each step's frame."""
    videos: list[Video]
    """Each sample's."""


class CustomSteps(NamedTuple):
    """Steps that run a user's compiled function. Each sets its first param if that raises."""

    steps: Steps
    ids: Ids
    function: str
    """Its name and place, for the error message."""


@dataclass
class Chunk:
    """Some samples of a batch, and what lowering has made of them so far: all that a back end needs."""

    samples: Samples
    source: Source | None
    """None while a graph that has no data set yet is checked."""
    plan: Plan
    rows_per_sample: int = 1
    """A clip has a row for each frame. `samples` and the plan's groups then repeat each sample so often."""
    video_decodes: list[VideoDecode] = field(default_factory=list)
    forecast: Callable[[], Mapping[int, Mapping[int, Cut]]] | None = None
    """Returns the cuts of videos that the samples will want, by epoch and then by position."""
    decodes: list[Decode] = field(default_factory=list)
    custom_steps: list[CustomSteps] = field(default_factory=list)
    buffers: list[object] = field(default_factory=list)
    """What owns the memory that source steps point into."""
    moved_masks: dict[object, Any] = field(default_factory=dict)
    """Instance masks that have been computed, by the `History` of their image."""
    fields: SampleFields = field(default_factory=SampleFields)
    """Set once the reader is lowered."""

    def name_of(self, sample: int) -> str:
        """Returns what messages call a sample."""
        return self.source.name(sample) if self.source else f"sample {sample}"

    @property
    def partners(self) -> NDArray[np.intp]:
        """For each sample, the position of the one that MixUp or CutMix mixes it with.

        That is the next sample of its group, or the group's first. A frame gets the same frame of that one.
        """
        rows = self.rows_per_sample
        groups = self.plan.groups[::rows]
        following = np.arange(1, len(groups) + 1)
        is_last = np.diff(groups, append=-1) != 0
        partners = np.where(is_last, groups.searchsorted(groups), following)
        return partners if rows == 1 else (partners[:, None] * rows + np.arange(rows)).ravel()


class ImageLoader(Protocol):
    """Gets a reader's files for a decoder op. A back end provides it."""

    def fetch(self, ids: Ids, color: Color) -> ImageBatch:
        """Opens images whose windows are decoded once the plan is known."""

    def read(self, ids: Ids) -> Files:
        """Reads files for an op that decodes them itself."""

    def open_videos(self, ids: Ids) -> list[Video]:
        """Opens the videos of clips, which are decoded once the plan is known."""

    def open_audio(self, ids: Ids, decoding: Decoding) -> list[Signal]:
        """Opens recordings, whose windows are decoded when they are read."""

    def pick_audio(self, folder: Folder, draws: list[float], decoding: Decoding) -> list[Signal]:
        """Opens one of the recordings in a folder for each number from 0 to 1."""


@dataclass
class Encoded:
    """The value that a reader of files gives: images that have not been read yet."""

    chunk: Chunk
    annotations: Mapping[str, Annotation]
    loader: ImageLoader
    given: Sequence[EncodedImage] | None = None
    """The images, if the reader has opened them itself."""
    size: tuple[int, int] | None = None
    """The height and width of all those, if the reader knows that they are alike."""
    first_id: int = 0
    """What the loader calls the file of sample 0. See `SampleFiles`."""
    images: ImageBatch | None = None
    """Set once a decoder has opened them."""
    decoded: dict[object, Image] = field(default_factory=dict)
    """By the decoder's arguments, so that decoders which ask for the same pixels share one decode."""

    def open(self, color: Color) -> ImageBatch:
        """Returns the images, with their headers read."""
        ids = self.chunk.samples.ids
        if not self.images and self.given is not None and self.chunk.source:
            self.images = ImageBatch.of(ids, self.given, self.chunk.source.name)
        self.images = self.images or self.loader.fetch(ids + self.first_id, color)
        return self.images


@dataclass(frozen=True)
class Column:
    """A value that is no image, such as labels, boxes or a mask: a row for each sample.

    `rows` is an array, or a list if the rows may differ in shape. A mask's is an `Image`.
    """

    rows: Any

    def repeated(self, times: int) -> "Column":
        """Returns the column with each row so many times, as the frames of a clip have it."""
        if isinstance(self.rows, np.ndarray):
            return Column(self.rows.repeat(times, axis=0))
        return Column([row for row in self.rows for _ in range(times)])


# An op asks for each of the following by annotating a keyword argument with it.


class Evaluator(Protocol):
    """Computes pixels in the middle of lowering, for an op that needs them in Python."""

    unpacks_masks: bool
    """Whether its collators take instance masks as `CodedMasks`."""

    def evaluate(self, chunk: Chunk) -> None:
        """Runs a chunk's plan now, on the CPU."""


class Others(Protocol):
    """Gives an op more images than its own samples', as a mosaic needs."""

    def __call__(self, number: int) -> Image:
        """Returns the node's input for other samples, drawn at random. Each `number` draws its own."""


class Again(Protocol):
    """Gives an op its input as it would be for another image of the same samples, with the same draws."""

    def __call__(self, field: str) -> Image:
        """Returns the node's input, made from the image in this field."""


Chosen = NewType("Chosen", NDArray[np.bool_])
"""The samples that a node's `p` applies it to, for an op that can spare the others work."""

Strict = NewType("Strict", bool)
"""Whether a reader raises on an unusable annotation as it opens, or leaves that sample to `on_error`."""
STRICT = Strict(True)
