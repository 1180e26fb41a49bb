"""PNG. Every file is checked here; the usual 8-bit kinds are decoded here too, and the rest by Pillow."""

import struct

import deflate
import numpy as np
from PIL import Image

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes, Color, EncodedImage, Patch, Window, check_size
from rocal_py.codecs.pillow import PillowImage, decode_with_pillow, from_pillow
from rocal_py.errors import DecodeError

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MODES = {0: "L", 2: "RGB", 4: "LA", 6: "RGBA"}
_SUB, _UP, _AVERAGE, _PAETH = 1, 2, 3, 4
_ORIENTATION_KEYS = (b"XML:com.adobe.xmp\0", b"Raw profile type exif\0", b"exif\0")
_chunk_start = struct.Struct(">I4s").unpack_from


class PngImage(EncodedImage):
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._critical: list[tuple[bytes, int, int]] = []
        metadata = []
        end, name = len(SIGNATURE), b""
        while name != b"IEND":
            at = end
            length, name = _chunk_start(data, at) if at + 12 <= len(data) else (0, b"")
            end = at + 12 + length
            if end > len(data):
                raise DecodeError("the PNG is truncated or damaged: it ends before its last chunk")
            if name.isupper():
                self._critical.append((name, at, end))
            elif not name.isalpha():
                raise DecodeError(f"the PNG is damaged: there is no chunk at byte {at}")
            elif name == b"eXIf" or (name.endswith(b"Xt") and data.startswith(_ORIENTATION_KEYS, at + 8)):
                metadata.append(data[at:end])
        if not data.startswith(b"\0\0\0\rIHDR", len(SIGNATURE)):
            raise DecodeError("the PNG is damaged: it does not start with its header")
        self.width, self.height, depth, kind, methods = struct.unpack_from(">IIBB3s", data, 16)
        check_size(self.width, self.height)
        self._mode = _MODES.get(kind) if depth == 8 and methods == bytes(3) else None
        if metadata:
            self.orientation = PillowImage(_one_pixel_png(b"".join(metadata))).orientation

    def decode(
        self, window: Window | None, color: Color, reduction: int = 1, index: Bytes | None = None
    ) -> Patch:
        x0, y0, x1, y1 = self._checked(window, reduction)
        compressed = self._verified_data()
        if self._mode is None or (rows := self._inflated(compressed, len(self._mode))) is None:
            return decode_with_pillow(self._data, color)
        step = len(self._mode)
        if not _unfilter(rows, y1, x1 * step, step):
            raise DecodeError("the PNG is damaged: a row has an unknown filter")
        pixels = rows[y0:y1, 1:].reshape(y1 - y0, self.width, step)
        if self._mode == ("RGB" if color == "rgb" else "L"):
            return Patch(pixels, 0, y0)
        rgb = np.empty((y1 - y0, x1 - x0, 3), np.uint8)
        _to_rgb(rows[y0:y1], 1 + x0 * step, step, rgb)
        return Patch(rgb if color == "rgb" else from_pillow(Image.fromarray(rgb), color), x0, y0)

    def _verified_data(self) -> bytes:
        data = memoryview(self._data)
        parts = []
        for name, at, end in self._critical:
            if deflate.crc32(data[at + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
                raise DecodeError(f"the PNG is damaged: the chunk at byte {at} fails its checksum")
            if name == b"IDAT":
                parts.append(data[at + 8 : end - 4])
        return b"".join(parts)

    def _inflated(self, compressed: bytes, step: int) -> Bytes | None:
        """Each row's filter and bytes. None if there is more than the picture, which Pillow may accept."""
        stride = 1 + self.width * step
        try:
            raw = deflate.zlib_decompress(compressed, self.height * stride)
        except deflate.DeflateError:
            return None
        if len(raw) < self.height * stride:
            raise DecodeError("the PNG is truncated: it has fewer rows than its header says")
        return np.frombuffer(raw, np.uint8).reshape(self.height, stride)


def _one_pixel_png(metadata: bytes) -> bytes:
    """Pillow decodes a whole PNG to find its orientation, so it is given the metadata alone."""

    def chunk(body: bytes) -> bytes:
        return (len(body) - 4).to_bytes(4) + body + deflate.crc32(body).to_bytes(4)

    header = chunk(b"IHDR" + struct.pack(">IIB4x", 1, 1, 8))
    return SIGNATURE + header + chunk(b"IDAT" + deflate.zlib_compress(bytes(2))) + metadata + chunk(b"IEND")


@kernel
def _unfilter(rows: Bytes, count: int, size: int, step: int) -> bool:
    """Restores the first `size` bytes of `count` rows in place; `step` is the bytes in a pixel."""
    for y in range(count):
        kind, row, above = rows[y, 0], rows[y, 1:], rows[y - 1, 1:]
        if kind > _PAETH:
            return False
        if kind == _UP:
            for x in range(size if y else 0):
                row[x] += above[x]
        elif kind == _SUB or (kind == _PAETH and y == 0):
            for x in range(size - step):
                row[np.uint64(x + step)] += row[x]
        elif kind == _AVERAGE:
            for x in range(size):
                left = row[np.uint64(x - step)] if x >= step else np.uint8(0)
                row[x] += (left + above[x] if y else left) >> 1
        elif kind == _PAETH:
            for x in range(step):
                row[x] += above[x]
            for x in range(size - step):
                here = np.uint64(x + step)
                row[here] += _paeth(np.int64(row[x]), np.int64(above[here]), np.int64(above[x]))
    return True


@inline
def _paeth(left: np.int64, up: np.int64, corner: np.int64) -> np.int64:
    """Whichever is nearest to left + up - corner, with masks since branches here cannot be predicted."""
    spread = up - left
    low = left + (spread & spread >> 63)
    high = left + up - low
    threshold = 3 * corner - left - up
    nearest = low ^ (low ^ corner) & (threshold - high) >> 63
    return high ^ (high ^ nearest) & (low - threshold) >> 63


@kernel
def _to_rgb(rows: Bytes, start: int, step: int, rgb: Bytes) -> None:
    """Drops alpha and repeats grey."""
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            for channel in range(3):
                rgb[y, x, channel] = rows[y, np.uint64(start + x * step + (channel if step > 2 else 0))]
