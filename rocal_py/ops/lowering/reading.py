"""Where a graph starts: the values that a reader gives."""

import numpy as np

from rocal_py.kernels.format import Format
from rocal_py.kernels.step import SOURCE
from rocal_py.ops.chunk import Chunk, Encoded
from rocal_py.ops.image import Annotation, Image
from rocal_py.ops.labels import Labels
from rocal_py.ops.lowering.geometry import cut
from rocal_py.sources.pixels import Pixels, PixelSource


def source_labels(chunk: Chunk) -> Labels:
    return Labels(np.zeros(0, np.int64) if chunk.source is None else chunk.source.labels[chunk.samples.ids])


def read(chunk: Chunk, encoded: bool) -> Encoded | Image:
    annotations: dict[str, Annotation] = {"labels": source_labels(chunk)}
    if encoded:
        return Encoded(chunk, annotations)
    source = chunk.source
    if not isinstance(source, PixelSource):  # no data yet: check the graph against ordinary photographs
        return in_memory(chunk, Pixels.of([], 3), Format(3), annotations)
    format = Format(source.channels, source.dtype, source.peak)
    return in_memory(chunk, source.locate(chunk.samples.ids), format, annotations)


def in_memory(chunk: Chunk, pixels: Pixels, format: Format, annotations: dict[str, Annotation]) -> Image:
    """An image that is read where it lies."""
    packed = (pixels.stride_c == 1) & (pixels.stride_x == format.channels)
    fields = pixels._asdict()
    chunk.held.append(fields.pop("owner"))
    steps = chunk.plan.add(SOURCE, format, packed=packed, **fields)
    image = Image(chunk.plan, steps, format, pixels.height, pixels.width, annotations=annotations)
    # The planner can repack a view, for a kernel that needs it, but not a source.
    return image if np.all(packed) else cut(image, 0, 0, image.height, image.width)
