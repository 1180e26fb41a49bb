"""Lowers a sample's further images, depth and flow: it reads them, and moves them as its image has moved."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color
from rocal_py.codecs.image import upright
from rocal_py.errors import GraphError, SourceError, blaming
from rocal_py.lowering import color
from rocal_py.lowering.annotations.history import AnnotatedImages, followed, moved_layer, origins_of
from rocal_py.lowering.annotations.points import sizes_xy
from rocal_py.lowering.chunk import Encoded, ImageLoader
from rocal_py.lowering.decode import decode_later, turned_upright
from rocal_py.lowering.image import Following, Image
from rocal_py.plan.format import Format
from rocal_py.sources.annotations import Size, check_size
from rocal_py.sources.fields import Field
from rocal_py.sources.layers import LayerField, fetched_layers, layer_values
from rocal_py.sources.masks import prefix_errors
from rocal_py.types import DType


def layer_field(image: Image, name: str) -> LayerField:
    """Returns the field of this name, of the image's own samples."""
    return cast(LayerField, origins_of(image)[0].chunk.fields.by_name[name])


def moved(image: Image, name: str, loader: ImageLoader, nearest: bool) -> Image:
    """Returns a layer of each sample, moved as `image` has been. It has only that image's labels.

    Args:
        image: The image whose geometry to follow.
        name: The layer's field.
        loader: Opens files.
        nearest: Whether to sample the nearest pixel, and pad with 0.

    Raises:
        DataError: A layer cannot be read, or has the wrong size or format.
    """
    field = layer_field(image, name)
    how = Following(nearest, field.form.scale, has_vectors=field.kind == "flow")
    origins = origins_of(image)
    own = origins[0].image.format
    if field.form.is_photo:
        as_color: Color = "gray" if own.channels == field.form.pixel_type.channels == 1 else "rgb"
        starts = {origin: _decoded(origin, name, loader, as_color) for origin in origins}
        format = starts[origins[0]].format
        padded = _padded_like(format, own, how, field)
        layer = followed(image, {key: replace(start, format=padded) for key, start in starts.items()}, how)
    else:
        format = Format.stored(*field.form.pixel_type, holds_bands=own.fourth_is_band)

        def read(fields: Mapping[str, Field], row: int, size: Size, _: int) -> NDArray[Any]:
            return _values(cast(LayerField, fields[name]), row, size, origins[0].upright)

        layer = moved_layer(image, read, _padded_like(format, own, how, field), how)
    return replace(layer, format=format, annotations={"labels": image.annotations["labels"]})


def arranged_like(layer: Image, image: Image) -> Image:
    """Returns a layer with the layout of an image, and for three channels of colour, their order too."""
    if image.format.bgr and layer.format.channels == 3:
        layer = color.swap_red_and_blue(layer)
    return replace(layer, format=replace(layer.format, layout=image.format.layout))


def in_place_of(image: Image, name: str, loader: ImageLoader) -> Image:
    """Returns a newly read image with its own annotations, and the pixels of another field."""
    if layer_field(image, name).form.scale > 1:
        raise GraphError(
            f"the field '{name}' is larger than its image, so it cannot pass through the same ops"
        )
    other = arranged_like(moved(image, name, loader, nearest=False), image)
    if image.format.dtype != origins_of(image)[0].image.format.dtype:  # the decoder's `output_dtype`
        other = color.cast(other, DType[image.format.dtype.upper()])
    return replace(other, annotations=image.annotations)


def _padded_like(format: Format, own: Format, how: Following, field: LayerField) -> Format:
    """Returns a layer's format while it moves. Only a layer that is like its image takes that one's fills."""
    return replace(format, blank=how.as_mask or field.kind != "image" or format.channels != own.channels)


def _values(field: LayerField, row: int, size: Size, turns_upright: bool) -> NDArray[Any]:
    """Returns a sample's whole layer."""
    with prefix_errors(field.name(row)):
        layer = field.open(row)
        values = layer_values(field.kind, layer)
        if values.dtype.kind == "f" and field.kind == "image":
            field.form.pixel_type.check(values, normalized=None)
    channels, dtype, _ = field.form.pixel_type
    if (values.shape[2], values.dtype.name) != (channels, dtype):
        raise SourceError(
            f"{field.name(row)} is {values.shape[2]}-channel {values.dtype}, "
            f"but the first sample's is {channels}-channel {dtype}"
        )
    values = upright(values, layer.orientation) if turns_upright else values
    _check_size(field, row, size, values.shape[:2])
    return values


def _decoded(origin: AnnotatedImages, name: str, loader: ImageLoader, as_color: Color) -> Image:
    """Returns photographs of which the back end decodes only what is needed, as it does of the main ones."""
    chunk = origin.chunk
    fields, rows = chunk.fields
    field = cast(LayerField, fields[name])
    ids = chunk.samples.ids.tolist()
    if field.files:
        first_id = len(field.files) * (1 + [*fetched_layers(fields)].index(name))
        files = Encoded(chunk, {}, loader, first_id=first_id)
    else:
        opened = []
        for sample, row in zip(ids, rows.tolist(), strict=True):
            with blaming(sample, chunk.name_of), prefix_errors(field.name(row)):
                opened.append(field.open(row))
        files = Encoded(chunk, {}, loader, opened)
    layer, orientation = decode_later(files, as_color, downscale=False)
    if origin.upright and orientation.max(initial=1) > 1:
        layer = turned_upright(layer, orientation)
    sizes, found = (sizes_xy(image)[:, ::-1].astype(int) for image in (origin.image, layer))
    for position in np.flatnonzero((sizes * field.form.scale != found).any(axis=1)):
        with blaming(ids[position], chunk.name_of):
            _check_size(field, int(rows[position]), sizes[position], found[position])
    return layer


def _check_size(field: LayerField, row: int, image: Any, layer: Any) -> None:
    scale = field.form.scale
    name = f"{scale} times its image" if scale > 1 else "its image"
    check_size(name, (image[0] * scale, image[1] * scale), field.name(row), layer)
