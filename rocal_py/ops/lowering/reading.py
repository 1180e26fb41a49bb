"""Where a graph starts: the values that a reader gives."""

from dataclasses import replace

import numpy as np

from rocal_py.kernels.format import Format
from rocal_py.ops import decoders
from rocal_py.ops.chunk import Chunk, Encoded
from rocal_py.ops.image import Annotation, Image
from rocal_py.ops.labels import Labels
from rocal_py.ops.lowering.instances import Instances
from rocal_py.ops.lowering.memory import in_memory
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.items import ItemSource
from rocal_py.sources.pixels import Pixels, PixelSource


def read(chunk: Chunk, encoded: bool, boxes: bool = False) -> Encoded | Image:
    """A reader of `boxes` gives none to a picture that comes without its data set."""
    source, ids = chunk.source, chunk.samples.ids
    if isinstance(source, ItemSource):
        return _fetch(chunk, source)
    labels = Labels(np.zeros(0, np.int64) if source is None else source.labels[ids])
    annotations: dict[str, Annotation] = {"labels": labels}
    if boxes and not (source and source.annotations):
        annotations["instances"] = Instances.none(len(ids))
    if encoded:
        return Encoded(chunk, annotations)
    if not isinstance(source, ArraySource):  # no data yet: check the graph against ordinary photographs
        return in_memory(chunk, Pixels.of([], 3, "uint8"), Format(3), annotations)
    return in_memory(chunk, source.locate(ids), _format(source), annotations)


def _fetch(chunk: Chunk, source: ItemSource) -> Image:
    """An item's label comes with its image, so each item is asked for once."""
    samples, form = chunk.samples, source.form
    ids = samples.ids.tolist()
    images, labels = source.fetch(ids, [None if again else samples.epoch for again in samples.occurrences])
    annotations = {"labels": Labels(labels, placed=source.placed_label)}
    if not source.pictures:
        format = _format(source)
        return in_memory(
            chunk, Pixels.of(images, format.channels, format.dtype, form.size), format, annotations
        )
    pictures = iter(images)
    files = Encoded(
        replace(chunk, open_picture=lambda color, sample: next(pictures), open_together=None), annotations
    )
    image = decoders.image(files, output_type=form.color_format)
    return replace(image, height=form.size[0], width=form.size[1]) if form.size else image


def _format(source: PixelSource) -> Format:
    return Format(*source.pixel_type, source.layout)
