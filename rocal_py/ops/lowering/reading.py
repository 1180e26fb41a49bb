"""Where a graph starts: the values that a reader gives."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rocal_py.kernels.format import Format
from rocal_py.kernels.step import SOURCE
from rocal_py.ops import decoders
from rocal_py.ops.chunk import Chunk, Encoded
from rocal_py.ops.image import Annotation, Image
from rocal_py.ops.labels import Labels
from rocal_py.ops.lowering.geometry import cut
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.items import ItemSource
from rocal_py.sources.pixels import Pixels, PixelSource


def read(chunk: Chunk, encoded: bool) -> Encoded | Image:
    source, ids = chunk.source, chunk.samples.ids
    if isinstance(source, ItemSource):
        return _fetch(chunk, source)
    annotations = {"labels": Labels(np.zeros(0, np.int64) if source is None else source.labels[ids])}
    if encoded:
        return Encoded(chunk, annotations)
    if not isinstance(source, ArraySource):  # no data yet: check the graph against ordinary photographs
        return in_memory(chunk, Pixels.of([], 3), Format(3), annotations)
    return in_memory(chunk, source.locate(ids), _format(source), annotations)


def _fetch(chunk: Chunk, source: ItemSource) -> Image:
    """An item's label comes with its image, so each item is asked for once."""
    samples, form = chunk.samples, source.form
    ids = samples.ids.tolist()
    images, labels = source.fetch(ids, [None if again else samples.epoch for again in samples.occurrences])
    annotations = {"labels": Labels(labels)}
    if not source.pictures:
        return in_memory(chunk, Pixels.of(images, source.channels, form.size), _format(source), annotations)
    pictures = iter(images)
    files = Encoded(replace(chunk, open_picture=lambda color, sample: next(pictures)), annotations)
    image = decoders.image(files, output_type=form.color_format)
    return replace(image, height=form.size[0], width=form.size[1]) if form.size else image


def _format(source: PixelSource) -> Format:
    return Format(source.channels, source.dtype, source.peak, source.layout)


def in_memory(chunk: Chunk, pixels: Pixels, format: Format, annotations: Mapping[str, Annotation]) -> Image:
    """An image that is read where it lies."""
    packed = (pixels.stride_c == 1) & (pixels.stride_x == format.channels)
    fields = pixels._asdict()
    chunk.held.append(fields.pop("owner"))
    steps = chunk.plan.add(SOURCE, format, packed=packed, **fields)
    image = Image(chunk.plan, steps, format, pixels.height, pixels.width, annotations=annotations)
    # The planner can repack a view, for a kernel that needs it, but not a source.
    return image if np.all(packed) else cut(image, 0, 0, image.height, image.width)
