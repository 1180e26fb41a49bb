"""Attaches a data set's annotations to a chunk's images, once their sizes are known."""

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
    """An annotation that remembers the decoded images, for `inverse_transform` to map points back to.

    They are the images as the user knows them: after the EXIF orientation, unless the user said otherwise.
    """

    images: Image

    def follow(self, move: Move) -> Self:
        """Returns itself, since later steps do not change the image that was decoded."""
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns these images for the chosen samples, and those of `other` for the rest."""
        return type(self)(replace(self.images, steps=np.where(chosen, self.images.steps, other.images.steps)))


def annotated(image: Image, chunk: Chunk, upright: bool = False) -> Image:
    """Returns the image with its data set's annotations attached. Masks are read only later, if needed.

    Args:
        image: The images, in the frame that the annotations describe.
        chunk: Their samples.
        upright: Whether the EXIF orientation has been applied to the images.

    Raises:
        DataError: A sample's annotations are unusable, or state another size than its image has.
    """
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
