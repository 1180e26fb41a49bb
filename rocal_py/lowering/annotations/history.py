"""Records the geometric steps of an image, so that they can be replayed on a mask if an output asks for it.

A layer is an array that lines up with an image pixel for pixel: a mask, or a paired image such as depth.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import blaming
from rocal_py.lowering.annotations.instances import first_keys
from rocal_py.lowering.annotations.points import sizes_xy
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Image, Move
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample
from rocal_py.sources.annotations import Size
from rocal_py.sources.pixels import PixelAddresses

LayerReader = Callable[[int, Size, int], NDArray[Any]]
"""Returns a sample's layer, given its id, its image's (height, width) and the key of its first object."""


@dataclass(frozen=True, eq=False)
class AnnotatedImages:
    """A chunk's images in the frame that their annotations describe, which is where a `History` starts."""

    chunk: Chunk
    image: Image
    upright: bool
    """Whether EXIF orientation has been applied."""

    def read_layers(self, read: LayerReader) -> Iterator[NDArray[Any]]:
        """Yields each sample's layer. A `DataError` is marked as that sample's fault."""
        sides = sizes_xy(self.image).astype(int).tolist()
        keys = first_keys(self.image).tolist()
        for sample, (width, height), key in zip(self.chunk.samples.ids.tolist(), sides, keys, strict=True):
            with blaming(sample):
                layer = read(sample, (height, width), key)
            yield layer

    def add_to_plan(self, layers: Sequence[NDArray[Any]], format: Format) -> Image:
        """Returns the samples' layers as an `Image` of this format."""
        arrays = [np.atleast_3d(layer).astype(format.dtype, copy=False) for layer in layers]
        width, height = sizes_xy(self.image).astype(np.int64).T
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
    """`redo(nearest, *layers)` applies the last operation to its parents' layers. None before any."""

    @classmethod
    def joining(cls, parents: Sequence["History"], redo: Callable[..., Image]) -> Self:
        """Returns the history of an image that is made from several. See the field `redo`."""
        origins = dict.fromkeys(origin for parent in parents for origin in parent.origins)
        return cls(tuple(origins), tuple(parents), redo)

    def follow(self, move: Move) -> Self:
        """Returns the history with one more geometric step."""
        return type(self)(self.origins, (self,), lambda nearest, layer: move.repeat(layer, nearest))

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns this history for the chosen samples, and `other` for the rest."""
        if not isinstance(chosen, np.ndarray):
            return replace(self if chosen else other)
        return self.joining((self, other), lambda _, own, theirs: own.where(chosen, theirs))

    def replay(self, read: LayerReader, format: Format, nearest: bool = True) -> Image:
        """Reads a layer for each origin, and applies the recorded operations to the layers.

        Args:
            read: Reads one sample's layer.
            format: The format of the result. Its dtype is widened if some sample's layer needs that.
            nearest: Whether to move the layer as a mask: sampled at the nearest pixel, with the mask's fill.
        """
        layers = {origin: list(origin.read_layers(read)) for origin in self.origins}
        dtypes = {layer.dtype for group in layers.values() for layer in group}
        format = replace(format, dtype=np.result_type(format.dtype, *dtypes).name)
        starts = {origin: origin.add_to_plan(group, format) for origin, group in layers.items()}
        return self._replay(starts, nearest, {})

    def _replay(
        self, starts: dict[AnnotatedImages, Image], nearest: bool, done: dict["History", Image]
    ) -> Image:
        """Returns this history's layer. `done` keeps results, so that a shared parent is replayed once."""
        if self.redo is None:
            return starts[self.origins[0]]
        if self not in done:
            layers = [parent._replay(starts, nearest, done) for parent in self.parents]
            done[self] = self.redo(nearest, *layers)
        return done[self]


def history_of(image: Image) -> History | None:
    """Returns the image's history, or None unless the image comes from an annotated data set."""
    return cast(History | None, image.annotations.get("history"))


def moved_layer(image: Image, read: LayerReader, format: Format, nearest: bool = True) -> Image:
    """Returns a layer that has been moved as the image has. `History.replay` explains the arguments.

    The layer takes over the image's own height and width, so it is stacked whenever the image is.
    """
    history = history_of(image)
    assert history
    layer = history.replay(read, format, nearest)
    return replace(layer, height=image.height, width=image.width, min_size=image.min_size)
