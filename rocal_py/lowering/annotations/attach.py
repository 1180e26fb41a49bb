"""Attaches a data set's annotations to a chunk's images, once their sizes are known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.annotations.history import AnnotatedImages, History
from rocal_py.lowering.annotations.instances import Instances
from rocal_py.lowering.annotations.loose_points import LoosePoints
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Image, Move
from rocal_py.plan.plan import PerSample
from rocal_py.sources.fields import ObjectField, PointField


@dataclass(frozen=True, eq=False)
class Earlier:
    """An annotation that remembers an earlier state of the images, to which their points can be mapped back.

    Under "upright" it has the images as the user knows them: after the EXIF orientation, unless the user said
    otherwise. Under "unpadded" it has those that were first padded.
    """

    images: Image

    def follow(self, move: Move) -> Self:
        """Returns itself, since later steps do not change the earlier images."""
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns these images for the chosen samples, and those of `other` for the rest."""
        return type(self)(replace(self.images, steps=np.where(chosen, self.images.steps, other.images.steps)))

    def sizes_xy(self) -> NDArray[np.float64]:
        """Returns the width and the height that each sample had."""
        rows = self.images.plan.table[self.images.steps]
        return np.stack([rows["width"], rows["height"]], axis=1, dtype=np.float64)

    def maps_from(self, later_maps: NDArray[np.float64]) -> NDArray[np.float64]:
        """Returns the 3×3 matrices that take points to these images, given a later image's `source_maps`."""
        return np.asarray(np.linalg.inv(self.images.source_maps()) @ later_maps)


def before_padding(image: Image) -> Image:
    """Returns the image with a note that it is the content, and that what is added around it is padding."""
    return replace(image, annotations={"unpadded": Earlier(image), **image.annotations})


def annotated(image: Image, chunk: Chunk, upright: bool = False) -> Image:
    """Returns the image with its data set's annotations attached. Masks are read only later, if needed.

    Args:
        image: The images, in the frame that the annotations describe.
        chunk: Their samples.
        upright: Whether the EXIF orientation has been applied to the images.

    Raises:
        DataError: A sample's annotations are unusable, or state another size than its image has.
    """
    image = replace(image, annotations={**image.annotations, "upright": Earlier(image)})
    if chunk.source is None or not chunk.source.is_annotated:
        return image
    if stated := chunk.source.annotations:
        ids = chunk.samples.ids
        stated.check_usable(ids)
        heights, widths = (np.broadcast_to(side, len(ids)) for side in (image.height, image.width))
        stated.check_sizes(ids, heights, widths, chunk.source.name)
    annotations = {**image.annotations, "history": History((AnnotatedImages(chunk, image, upright),))}
    for field in chunk.fields.by_name.values():
        if isinstance(field, ObjectField) and field.kind == "boxes":
            annotations["instances"] = Instances.read(field.annotations, chunk.fields.rows, image)
        elif isinstance(field, PointField):
            annotations["points"] = LoosePoints.read(field, chunk.fields.rows)
    return replace(image, annotations=annotations)
