"""Masks and other pictures whose values must arrive unchanged, from image files."""

import contextlib
import io
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import open_image
from rocal_py.codecs.pillow import FORMATS
from rocal_py.codecs.png import SIGNATURE
from rocal_py.errors import DataError, DecodeError, SourceError
from rocal_py.sources.annotations import IGNORED, Size, check_size
from rocal_py.sources.base import Source

_PROBES = 16
_GREY, _PALETTE = b"\x08\x00", b"\x08\x03"
"""A PNG header's depth and colour type."""


def read_values(files: Source, sample: int) -> NDArray[Any]:
    """A picture's stored numbers, (height, width) or (height, width, channels). A palette is not applied."""
    return values_of(files.read(sample), files.name(sample))


class MaskFiles:
    """A file of ids for each sample of `images`."""

    def __init__(self, masks: Source, images: Source) -> None:
        self._masks = masks
        self._images = images

    def unlabelled(self) -> int:
        """In masks of 0 and 255, which some from all over the data set show, 255 is the object."""
        values: set[int] = set()
        for sample in range(0, len(self._masks), max(len(self._masks) // _PROBES, 1)):
            with contextlib.suppress(DataError):  # a bad file is reported when its turn comes
                values.update(np.unique(read_values(self._masks, sample)).tolist())
        return 0 if values <= {0, 255} or values <= {0, 1} else IGNORED

    def ids(self, sample: int, size: Size) -> NDArray[Any]:
        data, name = self._masks.read(sample), self._masks.name(sample)
        if data.startswith(b"\xff\xd8\xff"):
            raise SourceError(f"{name} is a JPEG, whose compression invents ids; save masks as PNG")
        ids = values_of(data, name)
        check_size(self._images.name(sample), size, f"its mask {name}", (ids.shape[0], ids.shape[1]))
        if ids.ndim == 3:
            colours = ids[..., : 1 if ids.shape[2] == 2 else 3]  # without alpha
            if (colours != colours[..., :1]).any():
                raise SourceError(f"{name} holds colours, not ids; save it as a palette or grey PNG")
            ids = np.ascontiguousarray(ids[..., 0])
        if ids.dtype.kind == "f":
            raise SourceError(f"{name} holds floating-point numbers, not ids")
        return ids


def values_of(data: bytes, name: str) -> NDArray[Any]:
    try:
        if data.startswith(SIGNATURE) and data[24:26] in (_GREY, _PALETTE):
            return np.ascontiguousarray(open_image(_as_grey(data)).decode(None, "gray").pixels[..., 0])
        open_image(data)  # refuses a file that is too large, or a PNG that is cut short
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            values = np.array(image)
    except (DecodeError, OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DecodeError(f"{name}: {error}") from error
    return values.astype(np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="), copy=False)


def _as_grey(png: bytes) -> bytes:
    """Declared grey, a palette PNG decodes to its indices, by a faster way than Pillow's."""
    header = png[12:24] + _GREY + png[26:29]
    checksum = int.from_bytes(png[29:33]) ^ zlib.crc32(png[12:29]) ^ zlib.crc32(header)  # a bad one stays bad
    return b"".join((png[:12], header, checksum.to_bytes(4), png[33:]))
