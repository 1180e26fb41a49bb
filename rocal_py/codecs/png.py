"""Checks and decodes PNG files.

The usual 8-bit kinds are decoded here, and the rest by Pillow. Stored values are read here for every kind. In
this file, a chunk is one of the named sections of a PNG.
"""

import struct
import zlib
from typing import Any

import deflate
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.builtins.compiler import kernel
from rocal_py.codecs.image import Bytes, Color, EncodedImage, Patch, Window, check_size
from rocal_py.codecs.pillow import PillowImage, decode_with_pillow, from_pillow
from rocal_py.codecs.png_filters import unfilter
from rocal_py.errors import DecodeError

SIGNATURE = b"\x89PNG\r\n\x1a\n"
# By the header's colour type, of which 3 means a palette.
_MODES = {0: "L", 2: "RGB", 4: "LA", 6: "RGBA"}
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_INTERLACED = b"\0\0\1"
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))
"""The sub-images of an interlaced PNG: the x and y of the first pixel, and the strides across and down."""
MAX_INFLATION = 1032  # bytes from one byte of a zlib stream
ORIENTATION_KEYS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0")
_chunk_start = struct.Struct(">I4s").unpack_from


class PngImage(EncodedImage):
    """A PNG file. Opening it checks its structure, and decoding it checks its critical chunks' checksums."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._critical: list[tuple[bytes, int, int]] = []
        """The name, start and end of each critical chunk."""
        metadata = []
        end = len(SIGNATURE)
        name = b""
        while name != b"IEND":
            at = end
            length, name = _chunk_start(data, at) if at + 12 <= len(data) else (0, b"")
            end = at + 12 + length
            if end > len(data):
                has_pixels = any(chunk[0] == b"IDAT" for chunk in self._critical)
                if data[at + 4 : at + 8] == b"IDAT" or not has_pixels:
                    raise DecodeError("the PNG is truncated or damaged: it ends before its pixels do")
                self._data = data[:at] + _chunk(b"IEND")  # decoding shows whether all rows have come
                break
            if name.isupper():
                self._critical.append((name, at, end))
            elif not name.isalpha():
                raise DecodeError(f"the PNG is damaged: there is no chunk at byte {at}")
            elif name == b"eXIf" or (name.endswith(b"Xt") and data.startswith(ORIENTATION_KEYS, at + 8)):
                metadata.append(data[at:end])
        if not data.startswith(b"\0\0\0\rIHDR", len(SIGNATURE)):
            raise DecodeError("the PNG is damaged: it does not start with its header")
        self.width, self.height, depth, color_type, methods = struct.unpack_from(">IIBB3s", data, 16)
        check_size(self.width, self.height)
        depths = (1, 2, 4, 8, 16) if _CHANNELS.get(color_type) == 1 else (8, 16)
        if color_type not in _CHANNELS or depth not in depths or methods not in (bytes(3), _INTERLACED):
            raise DecodeError("the PNG is damaged: its header is not valid")
        self._depth = depth
        self._channels = _CHANNELS[color_type]
        self._interlaced = methods == _INTERLACED
        self.white = 65535 if depth == 16 else 255
        if self.height * self._row_bytes(self.width) > MAX_INFLATION * len(data):
            raise DecodeError(f"the PNG is truncated: it is too short for {self.width} × {self.height}")
        self._mode = _MODES.get(color_type) if depth == 8 and not self._interlaced else None
        """Pillow's name for the mode, or None if `decode` leaves the file to Pillow."""
        if metadata:
            self.orientation = PillowImage(_one_pixel_png(b"".join(metadata))).orientation

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        x0, y0, x1, y1 = self._checked_window(window, downscale)
        if self._mode is None:
            self._verified_data()
            return decode_with_pillow(self._data, color)
        pixel_bytes = self._channels
        rows = self._inflated(self.height * (1 + self.width * pixel_bytes)).reshape(self.height, -1)
        if not unfilter(rows, y1, x1 * pixel_bytes, pixel_bytes):
            raise DecodeError("the PNG is damaged: a row has an unknown filter")
        pixels = rows[y0:y1, 1:].reshape(y1 - y0, self.width, pixel_bytes)
        if self._mode == ("RGB" if color == "rgb" else "L"):
            return Patch(pixels, 0, y0)
        rgb = np.empty((y1 - y0, x1 - x0, 3), np.uint8)
        to_rgb(rows[y0:y1], 1 + x0 * pixel_bytes, pixel_bytes, rgb)
        return Patch(rgb if color == "rgb" else from_pillow(Image.fromarray(rgb), color), x0, y0)

    def stored_values(self) -> NDArray[Any]:
        values = np.empty(
            (self.height, self.width, self._channels), np.uint16 if self._depth > 8 else np.uint8
        )
        sub_images = (
            [values[y::down, x::across] for x, y, across, down in _ADAM7] if self._interlaced else [values]
        )
        sub_images = [part for part in sub_images if part.size]
        sizes = [len(part) * (1 + self._row_bytes(part.shape[1])) for part in sub_images]
        raw = self._inflated(sum(sizes))
        for part, filtered in zip(sub_images, np.split(raw, np.cumsum(sizes)[:-1]), strict=True):
            rows = filtered.reshape(len(part), -1)
            if self._channels == 1 and self._depth <= 8:
                is_valid = unpack(rows, self._depth, part[..., 0])
            elif is_valid := unfilter(rows, len(rows), rows.shape[1] - 1, self._row_bytes(1)):
                part[:] = rows[:, 1:].view(">u2" if self._depth > 8 else "u1").reshape(part.shape)
            if not is_valid:
                raise DecodeError("the PNG is damaged: a row has an unknown filter")
        return values

    def _row_bytes(self, width: int) -> int:
        return int(-(-width * self._channels * self._depth // 8))

    def _inflated(self, size: int) -> Bytes:
        """Returns `size` bytes of decompressed rows, which are still filtered."""
        compressed = self._verified_data()
        try:
            raw = deflate.zlib_decompress(compressed, size)
        except deflate.DeflateError:  # perhaps only more data than the image needs, which zlib leaves
            try:
                raw = bytearray(zlib.decompressobj().decompress(compressed, size))
            except zlib.error as error:
                raise DecodeError(f"the PNG is damaged: {error}") from error
        if len(raw) < size:
            raise DecodeError("the PNG is truncated: it has fewer rows than its header says")
        return np.frombuffer(raw, np.uint8)

    def _verified_data(self) -> bytes:
        """Checks the critical chunks' checksums, and returns the compressed pixels."""
        data = memoryview(self._data)
        parts = []
        for name, at, end in self._critical:
            if deflate.crc32(data[at + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
                raise DecodeError(f"the PNG is damaged: the chunk at byte {at} fails its checksum")
            if name == b"IDAT":
                parts.append(data[at + 8 : end - 4])
        return b"".join(parts)


@kernel
def unpack(rows: Bytes, depth: int, values: NDArray[Any]) -> bool:
    """Unfilters rows of values with up to 8 bits, and spreads them out. False if a filter is unknown.

    It does both in one call, so that the GIL is taken back only once.
    """
    is_valid = unfilter(rows, len(rows), rows.shape[1] - 1, 1)
    mask = (1 << depth) - 1
    for y in range(len(values)):
        packed = rows[y, 1:]
        row = values[y]
        if depth == 8:
            for x in range(len(row)):
                row[x] = packed[x]
        else:
            for x in range(len(row)):
                bit = x * depth  # values are packed from each byte's high end
                row[x] = (packed[np.uint64(bit >> 3)] >> (8 - depth - (bit & 7))) & mask
    return is_valid


def _one_pixel_png(metadata: bytes) -> bytes:
    """Returns a 1 × 1 PNG with these metadata chunks. Pillow decodes a whole PNG to find its orientation."""
    header = _chunk(b"IHDR" + struct.pack(">IIB4x", 1, 1, 8))
    return SIGNATURE + header + _chunk(b"IDAT" + deflate.zlib_compress(bytes(2))) + metadata + _chunk(b"IEND")


def _chunk(body: bytes) -> bytes:
    """Returns a chunk, given its name and data as `body`, by adding its length and checksum."""
    return (len(body) - 4).to_bytes(4) + body + deflate.crc32(body).to_bytes(4)


@kernel
def to_rgb(rows: Bytes, start: int, pixel_bytes: int, rgb: Bytes) -> None:
    """Copies each row's pixels, from byte `start` on, to `rgb`. It drops alpha and repeats grey."""
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            for channel in range(3):
                rgb[y, x, channel] = rows[
                    y, np.uint64(start + x * pixel_bytes + (channel if pixel_bytes > 2 else 0))
                ]
