"""Where annotations join their images."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rocal_py.lowering.annotations.history import AnnotatedImages, History
from rocal_py.lowering.annotations.instances import Instances
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Image, Move
from rocal_py.plan.plan import PerSample
from rocal_py.sources.fields import ObjectField


@dataclass(frozen=True, eq=False)
class Upright:
    """The images as their user knows them, which is after the EXIF orientation unless they said not."""

    images: Image

    def follow(self, move: Move) -> Self:
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        return type(self)(replace(self.images, steps=np.where(chosen, self.images.steps, other.images.steps)))


def annotated(image: Image, chunk: Chunk, upright: bool = False) -> Image:
    """The image with whatever its data set says of it. No mask is read yet."""
    image = replace(image, annotations={**image.annotations, "upright": Upright(image)})
    if chunk.source is None or (stated := chunk.source.annotations) is None:
        return image
    ids = chunk.samples.ids
    stated.check_usable(ids)
    heights, widths = (np.broadcast_to(side, len(ids)) for side in (image.height, image.width))
    stated.check_sizes(ids, heights, widths, chunk.source.name)
    annotations = {**image.annotations, "history": History((AnnotatedImages(chunk, image, upright),))}
    if boxes := chunk.source.field("boxes", ObjectField):
        annotations["instances"] = Instances.read(boxes.annotations, ids, image)
    return replace(image, annotations=annotations)
