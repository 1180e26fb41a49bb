"""Records the geometric steps of an image, so that they can be replayed on a mask if an output asks for it.

A layer is an array that lines up with an image pixel for pixel: a mask, a second image, depth or flow.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError, blaming
from rocal_py.lowering.annotations.instances import first_keys
from rocal_py.lowering.annotations.points import sizes_xy
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.color import mix_channels
from rocal_py.lowering.image import AS_MASK, Following, Image, Move
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample
from rocal_py.sources.annotations import Size
from rocal_py.sources.fields import Field
from rocal_py.sources.pixels import PixelAddresses

LayerReader = Callable[[Mapping[str, Field], int, Size, int], NDArray[Any]]
"""Returns a sample's layer, given the fields, its row, its image's size and its first object's key."""


@dataclass(frozen=True, eq=False)
class AnnotatedImages:
    """A chunk's images in the frame that their annotations describe, which is where a `History` starts."""

    chunk: Chunk
    image: Image
    upright: bool
    """Whether EXIF orientation has been applied."""

    def read_layers(self, read: LayerReader) -> Iterator[NDArray[Any]]:
        """Yields each sample's layer. A `DataError` is marked as that sample's fault."""
        fields, rows = self.chunk.fields
        sides = sizes_xy(self.image).astype(int).tolist()
        columns = self.chunk.samples.ids.tolist(), rows.tolist(), sides, first_keys(self.image).tolist()
        for sample, row, (width, height), key in zip(*columns, strict=True):
            with blaming(sample, self.chunk.name_of):
                layer = read(fields, row, (height, width), key)
            yield layer

    def add_to_plan(self, layers: Sequence[NDArray[Any]], format: Format, scale: int = 1) -> Image:
        """Returns the samples' layers, whose sides are `scale` times the images', as an `Image`."""
        arrays = [np.atleast_3d(layer).astype(format.dtype, copy=False) for layer in layers]
        width, height = sizes_xy(self.image).astype(np.int64).T * scale
        pixels = PixelAddresses.of(arrays, format.channels, format.dtype, (height, width))
        return in_memory(self.chunk, pixels, format, {})


@dataclass(frozen=True, eq=False)
class History:
    """An annotation that records an image's geometric operations, as a graph back to its origins."""

    origins: tuple[AnnotatedImages, ...]
    """The images that this image was made from: first the samples' own, then any that were pasted in."""
    parents: tuple["History", ...] = ()
    """The histories of the last operation's inputs."""
    redo: Callable[..., Image] | None = None
    """`redo(following, *layers)` applies the last operation to its parents' layers. None before any."""

    @classmethod
    def joining(cls, parents: Sequence["History"], redo: Callable[..., Image]) -> Self:
        """Returns the history of an image that is made from several. See the field `redo`."""
        origins = dict.fromkeys(origin for parent in parents for origin in parent.origins)
        return cls(tuple(origins), tuple(parents), redo)

    def follow(self, move: Move) -> Self:
        """Returns the history with one more geometric step."""

        def redo(how: Following, layer: Image) -> Image:
            return (
                _with_vectors_moved(move.repeat(layer, how), move)
                if how.has_vectors
                else move.repeat(layer, how)
            )

        return type(self)(self.origins, (self,), redo)

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns this history for the chosen samples, and `other` for the rest."""
        if not isinstance(chosen, np.ndarray):
            return replace(self if chosen else other)
        return self.joining((self, other), lambda _, own, theirs: own.where(chosen, theirs))

    def replay(
        self, starts: Mapping[AnnotatedImages, Image], how: Following, done: dict["History", Image]
    ) -> Image:
        """Applies the recorded operations to a layer for each origin.

        `done` keeps results, so that a shared parent is replayed once.
        """
        if self.redo is None:
            return starts[self.origins[0]]
        if self not in done:
            done[self] = self.redo(how, *(parent.replay(starts, how, done) for parent in self.parents))
        return done[self]


def history_of(image: Image) -> History | None:
    """Returns the image's history, or None unless the image comes from an annotated data set."""
    return cast(History | None, image.annotations.get("history"))


def origins_of(image: Image) -> tuple[AnnotatedImages, ...]:
    """Returns the origins of an image's history. Raises `GraphError` if it has none."""
    if not (history := history_of(image)):
        raise GraphError(
            "this image has no annotations; they come from a reader such as coco, paired or dataset"
        )
    return history.origins


def followed(image: Image, starts: Mapping[AnnotatedImages, Image], how: Following) -> Image:
    """Returns a layer that has been moved as the image has, given the layer at each of the image's origins.

    The layer takes over the image's own height and width, so it is stacked whenever the image is.
    """
    layer = cast(History, history_of(image)).replay(starts, how, {})
    return replace(
        layer, height=image.height * how.scale, width=image.width * how.scale, min_size=image.min_size
    )


def moved_layer(image: Image, read: LayerReader, format: Format, how: Following = AS_MASK) -> Image:
    """Reads a layer, and returns it `followed`. The format's dtype is widened if some sample needs that."""
    layers = {origin: list(origin.read_layers(read)) for origin in origins_of(image)}
    dtypes = {layer.dtype for group in layers.values() for layer in group}
    format = replace(format, dtype=np.result_type(format.dtype, *dtypes).name)
    starts = {origin: origin.add_to_plan(group, format, how.scale) for origin, group in layers.items()}
    return followed(image, starts, how)


def _with_vectors_moved(flow: Image, move: Move) -> Image:
    """Turns and stretches a flow's vectors as a step has its pixels. Its third channel stays as it is."""
    maps = move.after.step_maps()
    if move.curve or maps[:, 2, :2].any():
        raise GraphError("optical flow cannot follow a curved or a perspective warp")
    if (maps[:, :2, :2] == np.eye(2)).all():
        return flow
    (a, b), (c, d) = maps[:, :2, :2].transpose(1, 2, 0)
    area = a * d - b * c
    return mix_channels(flow, [(d / area, -b / area, 0, 0), (-c / area, a / area, 0, 0), (0, 0, 1, 0)])
