"""Adds pixels that are in memory already to the plan."""

from collections.abc import Mapping

import numpy as np

from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.geometry import crop_to
from rocal_py.lowering.image import Annotation, Image
from rocal_py.plan.format import Format
from rocal_py.primitives import memory
from rocal_py.sources.pixels import PixelAddresses


def in_memory(
    chunk: Chunk, pixels: PixelAddresses, format: Format, annotations: Mapping[str, Annotation]
) -> Image:
    """Returns an image whose source steps read the pixels in place. The chunk keeps their memory alive."""
    packed = (pixels.stride_c == 1) & (pixels.stride_x == format.channels)
    fields = pixels._asdict()
    chunk.buffers.append(fields.pop("owner"))
    steps = chunk.plan.add(memory.source, format, packed=packed, **fields)
    image = Image(chunk.plan, steps, format, pixels.height, pixels.width, annotations=annotations)
    # The planner can repack a view, for a kernel that needs it, but not a source.
    return image if np.all(packed) else crop_to(image, 0, 0, image.height, image.width)
