"""Pictures that are decoded whole as their files are read, because they keep more than 8-bit RGB holds."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color, EncodedImage, npy, open_image
from rocal_py.errors import DataError
from rocal_py.kernels.format import Format
from rocal_py.ops.chunk import Encoded
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.memory import in_memory
from rocal_py.sources.base import Source
from rocal_py.sources.masks import naming
from rocal_py.sources.pixel_types import PixelType, computable, first_readable
from rocal_py.sources.pixels import Pixels

Decoded = tuple[Image, NDArray[np.int64]]
"""Pictures as they are stored, and the EXIF orientation of each."""

_types: weakref.WeakKeyDictionary[Source, dict[bool | None, PixelType]] = weakref.WeakKeyDictionary()


def unchanged(files: Encoded, normalized: bool | None) -> Decoded:
    """With the depth and the bands of the data set's first good file, which all must have."""
    if (source := files.chunk.source) is None:  # check the graph against ordinary photographs
        return _decoded(files, Format(3), _values)
    known = _types.setdefault(source, {})
    if normalized not in known:
        probes = first_readable(lambda sample: _read(source, sample, _values)[0], len(source))
        with naming(f"the data set of {source.name(0)}"):
            known[normalized] = PixelType.of(probes, normalized)

    def checked(picture: EncodedImage) -> NDArray[Any]:
        known[normalized].check(values := _values(picture), normalized)
        return values

    return _decoded(files, Format(*known[normalized]), checked)


def share_pixel_types(source: Source, other: Source) -> None:
    """Has the pictures of another source read as those of a data set are."""
    _types[other] = {**_types.get(source, {})}


def sixteen_bits(files: Encoded, color: Color) -> Decoded:
    format = Format(1 if color == "gray" else 3, "uint16", 65535)
    return _decoded(files, format, lambda picture: picture.decode_deep(color))


def _values(picture: EncodedImage) -> NDArray[Any]:
    return computable(picture.stored_values())


def _read(
    source: Source, sample: int, decode: Callable[[EncodedImage], NDArray[Any]]
) -> tuple[NDArray[Any], int]:
    try:
        data = source.read(sample)
        with naming(source.name(sample)):
            picture = npy.NpyImage(data) if data.startswith(npy.SIGNATURE) else open_image(data)
            return decode(picture), picture.orientation
    except DataError as error:
        error.sample = sample
        raise


def _decoded(files: Encoded, format: Format, decode: Callable[[EncodedImage], NDArray[Any]]) -> Decoded:
    chunk = files.chunk
    read = [_read(chunk.source, sample, decode) for sample in chunk.samples.ids.tolist() if chunk.source]
    pixels = Pixels.of([values for values, _ in read], format.channels, format.dtype)
    return in_memory(chunk, pixels, format, files.annotations), np.array([turn for _, turn in read], np.int64)
