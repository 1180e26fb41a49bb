"""What has been done to an image's geometry, kept so that a mask can follow once an output asks for it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import blaming
from rocal_py.lowering.annotations.instances import first_keys
from rocal_py.lowering.annotations.points import extent
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Image, Move
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample
from rocal_py.sources.annotations import Size
from rocal_py.sources.pixels import Pixels

Read = Callable[[int, Size, int], NDArray[Any]]
"""Gives a sample's layer, from its id, its image's size, and the key of its first object."""


@dataclass(frozen=True, eq=False)
class AnnotatedImages:
    """Images in the frame that their annotations describe."""

    chunk: Chunk
    image: Image
    upright: bool
    """Whether EXIF orientation has been applied."""

    def read(self, read: Read) -> Iterator[NDArray[Any]]:
        sides, keys = extent(self.image).astype(int).tolist(), first_keys(self.image).tolist()
        for sample, (width, height), key in zip(self.chunk.samples.ids.tolist(), sides, keys, strict=True):
            with blaming(sample):
                layer = read(sample, (height, width), key)
            yield layer

    def hold(self, layers: Sequence[NDArray[Any]], format: Format) -> Image:
        arrays = [np.atleast_3d(layer).astype(format.dtype, copy=False) for layer in layers]
        width, height = extent(self.image).astype(np.int64).T
        pixels = Pixels.of(arrays, format.channels, format.dtype, (height, width))
        return in_memory(self.chunk, pixels, format, {})


@dataclass(frozen=True, eq=False)
class History:
    origins: tuple[AnnotatedImages, ...]
    """The samples' own is the first. Others were pasted in."""
    parents: tuple["History", ...] = ()
    redo: Callable[..., Image] | None = None
    """From whether to take nearest pixels, and the parents' layers, to this one's."""

    @classmethod
    def joining(cls, parents: Sequence["History"], redo: Callable[..., Image]) -> Self:
        origins = dict.fromkeys(origin for parent in parents for origin in parent.origins)
        return cls(tuple(origins), tuple(parents), redo)

    def follow(self, move: Move) -> Self:
        return type(self)(self.origins, (self,), lambda nearest, layer: move.repeat(layer, nearest))

    def where(self, chosen: PerSample, other: Self) -> Self:
        if not isinstance(chosen, np.ndarray):
            return replace(self if chosen else other)
        return self.joining((self, other), lambda _, own, theirs: own.where(chosen, theirs))

    def replay(self, read: Read, format: Format, nearest: bool = True) -> Image:
        """A layer that lies on the image. Its type is that of `format`, or wider if some sample needs it."""
        layers = {origin: list(origin.read(read)) for origin in self.origins}
        types = {layer.dtype for group in layers.values() for layer in group}
        format = replace(format, dtype=np.result_type(format.dtype, *types).name)
        starts = {origin: origin.hold(group, format) for origin, group in layers.items()}
        return self._replay(starts, nearest, {})

    def _replay(
        self, starts: dict[AnnotatedImages, Image], nearest: bool, done: dict["History", Image]
    ) -> Image:
        if self.redo is None:
            return starts[self.origins[0]]
        if self not in done:
            done[self] = self.redo(nearest, *(one._replay(starts, nearest, done) for one in self.parents))
        return done[self]


def history_of(image: Image) -> History | None:
    """None unless the image comes from an annotated data set."""
    return cast(History | None, image.annotations.get("history"))


def layer_of(image: Image, read: Read, format: Format, nearest: bool = True) -> Image:
    """A mask or a further image, moved as the image has been. It is stacked wherever the image is."""
    history = history_of(image)
    assert history
    layer = history.replay(read, format, nearest)
    return replace(layer, height=image.height, width=image.width, min_size=image.min_size)
