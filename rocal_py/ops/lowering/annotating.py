"""Where annotations join their pictures."""

from dataclasses import replace

import numpy as np

from rocal_py.ops.chunk import Chunk
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.instances import Instances
from rocal_py.ops.lowering.trail import Origin, Trail


def annotated(picture: Image, chunk: Chunk, upright: bool = False) -> Image:
    """The picture with whatever its data set says of it. No mask is read yet."""
    if chunk.source is None or (notes := chunk.source.annotations) is None:
        return picture
    ids = chunk.samples.ids
    heights, widths = (np.broadcast_to(side, len(ids)) for side in (picture.height, picture.width))
    notes.check_sizes(ids, heights, widths, chunk.source.name)
    annotations = {**picture.annotations, "trail": Trail((Origin(chunk, picture, upright),))}
    if notes.objects:
        annotations["instances"] = Instances.read(notes, ids, picture)
    return replace(picture, annotations=annotations)
