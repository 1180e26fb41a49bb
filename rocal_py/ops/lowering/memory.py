"""Images whose pixels exist already."""

from collections.abc import Mapping

import numpy as np

from rocal_py.kernels.format import Format
from rocal_py.kernels.step import SOURCE
from rocal_py.ops.chunk import Chunk
from rocal_py.ops.image import Annotation, Image
from rocal_py.ops.lowering.geometry import cut
from rocal_py.sources.pixels import Pixels


def in_memory(chunk: Chunk, pixels: Pixels, format: Format, annotations: Mapping[str, Annotation]) -> Image:
    """An image that is read where it lies."""
    packed = (pixels.stride_c == 1) & (pixels.stride_x == format.channels)
    fields = pixels._asdict()
    chunk.held.append(fields.pop("owner"))
    steps = chunk.plan.add(SOURCE, format, packed=packed, **fields)
    image = Image(chunk.plan, steps, format, pixels.height, pixels.width, annotations=annotations)
    # The planner can repack a view, for a kernel that needs it, but not a source.
    return image if np.all(packed) else cut(image, 0, 0, image.height, image.width)
