"""Lowers a reader op: it turns a source's fields into the first value of a graph."""

from dataclasses import replace

import numpy as np

from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.lowering.annotations.instances import Instances
from rocal_py.lowering.annotations.labels import Labels
from rocal_py.lowering.chunk import Chunk, Encoded, ImageLoader
from rocal_py.lowering.decode import arranged, decode
from rocal_py.lowering.image import Annotation, Image
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.sources.fields import ArrayField
from rocal_py.sources.items import ItemField, ItemSource
from rocal_py.sources.memory import OpenImageField
from rocal_py.sources.pixels import PixelAddresses, PixelField


def read(chunk: Chunk, loader: ImageLoader, gives_files: bool, gives_boxes: bool) -> Encoded | Image:
    """Returns the chunk's `image` field, with the labels as an annotation.

    Args:
        chunk: The samples to read.
        loader: Opens their files, if the images are files.
        gives_files: Whether the reader needs a decoder after it.
        gives_boxes: Whether the reader has boxes. An image that comes without its data set then gets none.
    """
    ids = chunk.samples.ids
    fields = chunk.source.fields if chunk.source else {}
    image, labels = fields.get("image"), fields.get("labels")
    if isinstance(image, ItemField):
        return _read_items(chunk, loader, image.items)
    rows = labels.values[ids] if isinstance(labels, ArrayField) else np.zeros(0, np.int64)
    annotations: dict[str, Annotation] = {"labels": Labels(rows)}
    if gives_boxes and not (chunk.source and chunk.source.annotations):
        annotations["instances"] = Instances.none(len(ids))
    if isinstance(image, PixelField):
        return in_memory(chunk, image.locate(ids), Format(*image.pixel_type, image.layout), annotations)
    if isinstance(image, OpenImageField):
        return Encoded(chunk, annotations, loader, ImageBatch.of(ids, image.images, chunk.name_of))
    if gives_files:
        return Encoded(chunk, annotations, loader)
    # There is no data set yet, so the graph is checked against ordinary photographs.
    return in_memory(chunk, PixelAddresses.of([], 3, "uint8"), Format(3), annotations)


def _read_items(chunk: Chunk, loader: ImageLoader, source: ItemSource) -> Image:
    """Reads a data set whose items hold the image and its label together."""
    samples, options = chunk.samples, source.options
    epochs = [None if repeated else samples.epoch for repeated in samples.occurrences]
    values = source.read_items(samples.ids.tolist(), epochs)
    annotations = {"labels": Labels(values["labels"], spatial_hint=source.spatial_label_hint)}
    if not source.encoded:
        format = Format(*source.pixel_type, source.layout)
        pixels = PixelAddresses.of(values["image"], format.channels, format.dtype, options.size)
        return in_memory(chunk, pixels, format, annotations)
    files = Encoded(chunk, annotations, loader, ImageBatch.of(samples.ids, values["image"], source.name))
    image = arranged(decode(files, options.color_format), options.color_format)
    return replace(image, height=options.size[0], width=options.size[1]) if options.size else image
