"""Decodes images that need more than 8-bit RGB: 16-bit pixels, or a file's own dtype and channels.

Unlike other images, these are decoded whole, during lowering.
"""

import weakref
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color, EncodedImage, npy, open_image
from rocal_py.errors import blaming
from rocal_py.lowering.chunk import Encoded
from rocal_py.lowering.image import Image
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.sources.base import Source
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.items import ItemSource
from rocal_py.sources.masks import prefix_errors
from rocal_py.sources.pixel_types import PixelType, probe_images, to_kernel_dtype
from rocal_py.sources.pixels import PixelAddresses

Decoded = tuple[Image, NDArray[np.int64]]
"""Images as they are stored, and the EXIF orientation of each."""

_pixel_types: weakref.WeakKeyDictionary[Source, dict[bool | None, PixelType]] = weakref.WeakKeyDictionary()
"""The pixel type of each source, by the decoder's `normalized`. Finding it reads files, so it is kept."""


def unchanged(files: Encoded, normalized: bool | None) -> Decoded:
    """Decodes the files with the dtype and channels that they store.

    Every file must have those of the data set's first readable file. `normalized` is what the user says of
    float values, if anything; see `PixelType.of`.
    """
    if (source := files.chunk.source) is None:  # check the graph against ordinary photographs
        return _decode_chunk(files, Format(3), _stored_values)
    known = _pixel_types.setdefault(source, {})
    if normalized not in known:
        probes = probe_images(lambda sample: _stored_values(_open(source, sample)), len(source))
        with prefix_errors(f"the data set of {source.name(0)}"):
            known[normalized] = PixelType.of(probes, normalized)

    def decode_and_check(image: EncodedImage) -> NDArray[Any]:
        values = _stored_values(image)
        known[normalized].check(values, normalized)
        return values

    return _decode_chunk(files, Format.stored(*known[normalized]), decode_and_check)


def share_pixel_types(source: Source, other: Source) -> None:
    """Makes `unchanged` decode the images of `other` with the pixel types found so far for `source`."""
    _pixel_types[other] = {**_pixel_types.get(source, {})}


def sixteen_bits(files: Encoded, color: Color) -> Decoded:
    """Decodes the files as uint16 grey or RGB."""
    format = Format(1 if color == "gray" else 3, "uint16", 65535)
    return _decode_chunk(files, format, lambda image: image.decode_deep(color))


def _stored_values(image: EncodedImage) -> NDArray[Any]:
    return to_kernel_dtype(image.stored_values())


def _open(source: Source, sample: int) -> EncodedImage:
    with blaming(sample, source.name):
        if isinstance(source, EncodedSource):
            return _open_file(source.read(sample))
        return cast(EncodedImage, cast(ItemSource, source).read_items([sample], [None]).images[0])


def _open_file(data: bytes) -> EncodedImage:
    return npy.NpyImage(data) if data.startswith(npy.SIGNATURE) else open_image(data)


def _decode_chunk(files: Encoded, format: Format, decode: Callable[[EncodedImage], NDArray[Any]]) -> Decoded:
    """Reads each file of the chunk, decodes it with `decode`, and adds source steps for the results."""
    chunk = files.chunk
    contents = None if files.given else files.loader.read(chunk.samples.ids)
    arrays = []
    orientations = np.empty(len(chunk.samples), np.int64)
    for position, sample in enumerate(chunk.samples.ids.tolist()):
        with blaming(sample, chunk.name_of):
            image = _open_file(contents.content(position)) if contents else (files.given or ())[position]
            arrays.append(decode(image))
        orientations[position] = image.orientation
    pixels = PixelAddresses.of(arrays, format.channels, format.dtype)
    return in_memory(chunk, pixels, format, files.annotations), orientations
