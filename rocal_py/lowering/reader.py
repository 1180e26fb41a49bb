"""Lowers a reader op: it turns a source's fields into the first value of a graph."""

from dataclasses import replace

import numpy as np

from rocal_py.lowering.annotations.attach import annotated
from rocal_py.lowering.annotations.instances import Instances
from rocal_py.lowering.annotations.labels import Labels
from rocal_py.lowering.chunk import Chunk, Encoded, ImageLoader
from rocal_py.lowering.decode import arranged, decode
from rocal_py.lowering.image import Annotation, Image
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.sources.fields import SampleFields, names_of_kind
from rocal_py.sources.items import ItemSource
from rocal_py.sources.pixels import PixelAddresses, PixelField
from rocal_py.types import Layout


def read(chunk: Chunk, loader: ImageLoader, gives_files: bool, gives_boxes: bool) -> Encoded | Image:
    """Returns the chunk's `image` field, with the labels as an annotation. It sets `chunk.fields`.

    Args:
        chunk: The samples to read.
        loader: Opens their files, if the images are files.
        gives_files: Whether the reader needs a decoder after it.
        gives_boxes: Whether the reader has boxes. An image that comes without any then gets none.
    """
    source, ids = chunk.source, chunk.samples.ids
    annotations: dict[str, Annotation] = {}
    if gives_boxes and not (source and (source.annotations or names_of_kind(source.fields, "boxes"))):
        annotations["instances"] = Instances.none(len(ids))
    if isinstance(source, ItemSource):
        return _read_items(chunk, loader, source, annotations)
    chunk.fields = SampleFields(source.fields if source else {}, ids)
    annotations["labels"] = Labels(source.labels[ids] if source else np.zeros(0, np.int64))
    if source and (image := source.field("image", PixelField)):
        return in_memory(
            chunk, image.locate(ids), Format.stored(*image.pixel_type, image.layout), annotations
        )
    if gives_files:
        return Encoded(chunk, annotations, loader)
    # There is no data set yet, so the graph is checked against ordinary photographs.
    return in_memory(chunk, PixelAddresses.of([], 3, "uint8"), Format(3), annotations)


def _read_items(
    chunk: Chunk, loader: ImageLoader, source: ItemSource, annotations: dict[str, Annotation]
) -> Encoded | Image:
    """Reads a data set whose items hold all of a sample's fields together."""
    samples, options = chunk.samples, source.options
    images, labels, fields = source.read_samples(samples)
    chunk.fields = SampleFields(fields, np.arange(len(samples)))
    annotations["labels"] = Labels(labels, spatial_hint=source.spatial_label_hint)
    if not source.encoded:
        format = Format.stored(*source.pixel_type, source.layout, source.holds_bands)
        pixels = PixelAddresses.of(images, format.channels, format.dtype, options.size, source.is_planar)
        return annotated(in_memory(chunk, pixels, format, annotations), chunk)
    files = Encoded(chunk, annotations, loader, images, options.size)
    if options.as_files:
        return files
    image = arranged(decode(files, options.color_format), options.color_format)
    if source.layout is Layout.NCHW:
        image = replace(image, format=replace(image.format, layout=source.layout))
    return replace(image, height=options.size[0], width=options.size[1]) if options.size else image
