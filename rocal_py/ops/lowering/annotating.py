"""Where annotations join their pictures."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rocal_py.kernels.plan import PerSample
from rocal_py.ops.chunk import Chunk
from rocal_py.ops.image import Image, Move
from rocal_py.ops.lowering.instances import Instances
from rocal_py.ops.lowering.trail import Origin, Trail


@dataclass(frozen=True, eq=False)
class Upright:
    """The pictures as their user knows them, which is after the EXIF orientation unless they said not."""

    pictures: Image

    def follow(self, move: Move) -> Self:
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        return type(self)(
            replace(self.pictures, steps=np.where(chosen, self.pictures.steps, other.pictures.steps))
        )


def annotated(picture: Image, chunk: Chunk, upright: bool = False) -> Image:
    """The picture with whatever its data set says of it. No mask is read yet."""
    picture = replace(picture, annotations={**picture.annotations, "upright": Upright(picture)})
    if chunk.source is None or (notes := chunk.source.annotations) is None:
        return picture
    ids = chunk.samples.ids
    notes.check_usable(ids)
    heights, widths = (np.broadcast_to(side, len(ids)) for side in (picture.height, picture.width))
    notes.check_sizes(ids, heights, widths, chunk.source.name)
    annotations = {**picture.annotations, "trail": Trail((Origin(chunk, picture, upright),))}
    if notes.objects:
        annotations["instances"] = Instances.read(notes, ids, picture)
    return replace(picture, annotations=annotations)
