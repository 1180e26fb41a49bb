"""Masks and other pictures whose values must arrive unchanged, from image files."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import open_image
from rocal_py.codecs.pillow import FORMATS
from rocal_py.errors import DecodeError, SourceError
from rocal_py.sources.annotations import Size, check_size
from rocal_py.sources.base import Source


def read_values(files: Source, sample: int) -> NDArray[Any]:
    """A picture's stored numbers, (height, width) or (height, width, channels). A palette is not applied."""
    return _values(files.read(sample), files.name(sample))


class MaskFiles:
    """A file of ids for each sample of `images`."""

    def __init__(self, masks: Source, images: Source) -> None:
        self._masks = masks
        self._images = images

    def ids(self, sample: int, size: Size) -> NDArray[Any]:
        data, name = self._masks.read(sample), self._masks.name(sample)
        if data.startswith(b"\xff\xd8\xff"):
            raise SourceError(f"{name} is a JPEG, whose compression invents ids; save masks as PNG")
        ids = _values(data, name)
        check_size(self._images.name(sample), size, f"its mask {name}", (ids.shape[0], ids.shape[1]))
        if ids.ndim == 3:
            colours = ids[..., : 1 if ids.shape[2] == 2 else 3]  # without alpha
            if (colours != colours[..., :1]).any():
                raise SourceError(f"{name} holds colours, not ids; save it as a palette or grey PNG")
            ids = np.ascontiguousarray(ids[..., 0])
        if ids.dtype.kind == "f":
            raise SourceError(f"{name} holds floating-point numbers, not ids")
        return ids


def _values(data: bytes, name: str) -> NDArray[Any]:
    try:
        open_image(data)  # refuses a file that is too large, or a PNG that is cut short
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            values = np.array(image)
    except (DecodeError, OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DecodeError(f"{name}: {error}") from error
    return values.astype(np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="), copy=False)
