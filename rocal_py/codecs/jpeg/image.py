"""One JPEG file as an `EncodedImage`: the compiled decoder takes it if it can, and else a library."""

import functools
import struct
from collections.abc import Sequence
from typing import Self

import numpy as np
import simplejpeg
from PIL import Image

from rocal_py.codecs.image import CHANNELS, Bytes, Color, EncodedImage, Patch, Window, check_size
from rocal_py.codecs.jpeg.decoder import decode_patch
from rocal_py.codecs.jpeg.header import SOI, JpegHeader
from rocal_py.codecs.jpeg.index import index_room
from rocal_py.codecs.jpeg.segments import read_headers
from rocal_py.codecs.jpeg.tidy import tidied
from rocal_py.codecs.pillow import decode_with_pillow, from_pillow
from rocal_py.codecs.record import IMAGE_RECORD, SIZE_FIELDS, Records
from rocal_py.errors import DecodeError

_SPACES = {(1, "gray"): "GRAY", (3, "gray"): "RGBX", (4, "gray"): "CMYK", (4, "rgb"): "CMYK"}
"""The colour space to ask libjpeg-turbo for, by components and colour wanted, where that is not RGB.

Pillow then converts from RGBX and CMYK, so that the results match its own.
"""
_LOSSLESS = 0xC3


class JpegImage(EncodedImage):
    """A JPEG file.

    What the compiled decoder refuses goes to libjpeg-turbo. If that objects too, `tidied` tells damage from
    harmless quirks. Lossless JPEGs and rare chroma samplings are left to Pillow.

    Attributes:
        records: An array with the file's image record. That points into this object's memory.
    """

    lossy = True

    def __init__(self, data: bytes, record: tuple[Records, Bytes] | None = None) -> None:
        self._data = data
        self.records, self._index = record or _records_of([data])[0]
        self.width, self.height, self.orientation, self.max_downscale = self.records[SIZE_FIELDS].item()
        self.indexable = bool(self.records["baseline"][0])
        if not self.indexable:
            self._check_frame()

    @classmethod
    def of_baseline(cls, files: Sequence[bytes]) -> list[Self | None]:
        """Opens in one call those files that are baseline JPEGs, and gives None for the rest."""
        return [
            cls(file, (records, index)) if records["baseline"][0] else None
            for file, (records, index) in zip(files, _records_of(files), strict=True)
        ]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._data,)  # a copy of the record would point into the original

    @functools.cached_property
    def header(self) -> JpegHeader:
        """The file's segments up to its first scan."""
        return JpegHeader(self._data)

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        window = self._checked_window(window, downscale)
        if self.indexable and (patch := decode_patch(self.records, 0, window, CHANNELS[color], downscale)):
            return patch
        if not self._uses_turbo:
            return decode_with_pillow(tidied(self._data, self.header), color)
        try:
            return self._decode_with_turbo(self._data, color, downscale)
        except ValueError:  # damage, or a quirk that a rewritten file will not have
            jpeg = tidied(self._data, self.header)
        try:
            return self._decode_with_turbo(jpeg, color, downscale)
        except ValueError as error:
            raise DecodeError(f"the JPEG is damaged or truncated: {error}") from None

    def stored_values(self) -> Bytes:
        """Returns grey or RGB pixels, since the numbers in the file itself are coefficients."""
        return self.decode(None, "gray" if self.header.frame[9] == 1 else "rgb").pixels

    def _check_frame(self) -> None:
        """Sets the size of an image that is not baseline. Raises `DecodeError` if its header is at fault."""
        header = self.header
        if (bits := header.frame[4]) != 8:
            raise DecodeError(f"the JPEG has {bits} bits per sample; save it with 8")
        self.height, self.width = struct.unpack_from(">HH", header.frame, 5)
        check_size(self.width, self.height)
        if header.block_count > 8 * len(self._data) and not header.arithmetic:  # a block takes a bit at least
            raise DecodeError(
                f"the JPEG is damaged or truncated: it is too short for {self.width} × {self.height}"
            )
        # simplejpeg infers the scale from a size.
        self.max_downscale = 8 if self._uses_turbo and max(self.width, self.height) >= 8 else 1

    @functools.cached_property
    def _uses_turbo(self) -> bool:
        """Whether simplejpeg takes the file. It refuses a chroma sampling that it has no name for."""
        header = self.header
        if self.records["baseline"][0]:
            return True
        if header.frame[1] == _LOSSLESS:
            return False
        try:
            simplejpeg.decode_jpeg_header(b"".join((SOI, header.frame, header.tables, header.scan)))
        except (ValueError, KeyError):
            return False
        return True

    def _decode_with_turbo(self, jpeg: bytes, color: Color, downscale: int) -> Patch:
        """Decodes the file or a tidied copy. Raises `ValueError` for damage, and for harmless quirks too."""
        space = _SPACES.get((self.header.frame[9], color), "RGB")
        size = -(-self.width // downscale), -(-self.height // downscale)
        min_width, min_height = size if downscale > 1 else (0, 0)
        pixels = simplejpeg.decode_jpeg(jpeg, space, False, False, min_height, min_width)
        if space not in ("RGB", "GRAY"):
            stored = "CMYK;I" if space == "CMYK" else space  # Adobe's inks are inverted
            pixels = from_pillow(Image.frombuffer(space, size, pixels, "raw", stored, 0, 1), color)
        return Patch(pixels, 0, 0)


def _records_of(files: Sequence[bytes]) -> list[tuple[Records, Bytes]]:
    """Reads the files' headers. Returns for each an array with its record, and room for its seek index."""
    indexes = [np.empty(index_room(len(file)), np.uint8) for file in files]
    records = np.zeros(len(files), IMAGE_RECORD)
    records["size"] = [*map(len, files)]
    records["address"] = [np.frombuffer(file, np.uint8).ctypes.data for file in files]
    records["index_address"] = [index.ctypes.data for index in indexes]
    read_headers(records)
    return [*zip(records[:, None], indexes, strict=True)]
