"""Decodes the formats that are left to Pillow, and converts any Pillow image to 8-bit RGB or grey."""

import contextlib
import io
import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from rocal_py.codecs.image import Bytes, Color, EncodedImage, Patch, Window, check_size
from rocal_py.errors import DecodeError, RocalError
from rocal_py.system.extras import requires_extra

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000", "QOI")
"""The formats that are accepted: raster formats with a signature, whose decoders start no other program."""
UNCHANGED_HINT = "give `output_type: unchanged` to keep them as they are"


_MAX_PIXELS_PER_BYTE = {"raw": 8, "ppm": 1, "ppm_plain": 1, "qoi": 62, "gif": 4096}
"""By the name of Pillow's decoder. A header that claims more is refused before its pixels are allocated."""
_PNM_HEADER = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*)+(\d+)){3}\s")


class PillowImage(EncodedImage):
    """An encoded image that Pillow decodes, always whole."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        with as_decode_errors():
            image = open_with_pillow(data)
            self.width, self.height = image.size
            check_size(self.width, self.height)
            self.orientation = orientation_of(image)
        self._format = image.format
        for decoder, area, *_ in image.tile if image.format in ("BMP", "PPM", "QOI", "GIF") else ():
            left, top, right, bottom = area or (0, 0, *image.size)
            pixels = (right - left) * (bottom - top)
            if pixels > _MAX_PIXELS_PER_BYTE.get(decoder, pixels) * len(data):
                raise DecodeError(f"the file is truncated: it is too short for {self.width} × {self.height}")
        self.lossy = image.format == "AVIF" or (image.format == "WEBP" and _is_lossy_webp(data))
        # Pillow's own check is off under LOAD_TRUNCATED_IMAGES. No tile holds the bytes of the end marker.
        if image.format == "JPEG2000" and data.find(b"\xff\xd9", data.find(b"\xff\x90")) < 0:
            raise DecodeError("the JPEG 2000 file is truncated: it has no end marker")
        self._pnm_header = _PNM_HEADER.match(data)
        if self._pnm_header:
            self.white = max(int(self._pnm_header[1]), 255)
        elif image.format == "JPEG2000" and 8 < (bits := _jpeg2000_depth(data)[1]) <= 16:
            self.white = 2**bits - 1

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        self._checked_window(window, downscale)
        return decode_with_pillow(self._data, color)

    def stored_values(self) -> NDArray[Any]:
        with as_decode_errors():
            if self._is_rescaled_by_pillow():
                with requires_extra("tiff"):
                    import imagecodecs
                decode = imagecodecs.avif_decode if self._format == "AVIF" else imagecodecs.jpeg2k_decode
                return np.atleast_3d(decode(self._data))
            if header := self._pnm_header:
                return self._pnm_values(header.end(), int(header[1]))
            data = _with_palette(self._data) if self._format == "BMP" else self._data
            values = values_of(load_with_pillow(data))
        return 1 - values if self._data[:2] in (b"P1", b"P4") else values  # in a PBM, 1 is black

    def _is_rescaled_by_pillow(self) -> bool:
        """Whether Pillow would scale the values, as it has only 8 bits for colour and 8 or 16 for grey."""
        data = self._data
        if self._format == "AVIF":
            return bool(data[data.index(b"av1C") + 6] & 0x40)  # the flag for over 8 bits
        if self._format == "JPEG2000":
            components, bits = _jpeg2000_depth(data)
            return bits != 8 and (components, bits) != (1, 16)
        return False

    def _pnm_values(self, start: int, largest: int) -> NDArray[Any]:
        """Reads a PGM's or PPM's values from byte `start` on. Pillow would scale `largest` to white."""
        magic_digit = self._data[1:2]
        dtype = np.dtype(">u2" if largest > 255 else "u1")
        channels = 3 if magic_digit in b"36" else 1
        count = self.height * self.width * channels
        if magic_digit in b"56":
            values = np.frombuffer(self._data, dtype, count, start)
        else:
            values = np.array(re.sub(rb"#.*", b"", self._data[start:]).split()[:count]).astype(dtype)
        return values.astype(dtype.newbyteorder("=")).reshape(self.height, self.width, channels)


def _with_palette(bmp: bytes) -> bytes:
    """Returns a BMP whose palette indices Pillow reads correctly.

    Pillow reads one bit a pixel from any BMP whose palette is black and white, so this tints the black.
    """
    at = 14 + int.from_bytes(bmp[14:18], "little")
    return bmp[:at] + b"\1" + bmp[at + 1 :] if open_with_pillow(bmp).mode == "1" else bmp


def _is_lossy_webp(data: bytes) -> bool:
    """Whether a WebP file has a "VP8 " chunk, which holds lossy pixels."""
    at = 12
    while at < len(data) and not data.startswith(b"VP8 ", at):
        at += 8 + (int.from_bytes(data[at + 4 : at + 8], "little") + 1 & -2)
    return at < len(data)


def _jpeg2000_depth(data: bytes) -> tuple[int, int]:
    """Returns a JPEG 2000's number of components, and the bits of the first, plus 128 if it is signed."""
    size_segment = data.find(b"\xff\x4f\xff\x51") + 2
    fields = data[size_segment + 38 : size_segment + 41]
    return int.from_bytes(fields[:2]), int.from_bytes(fields[2:]) + 1


class LoadedImage(EncodedImage):
    """A Pillow image that the caller has opened, behind the interface of an encoded image."""

    def __init__(self, image: Image.Image, apply_orientation: bool = True) -> None:
        self._image = image
        with as_decode_errors():
            check_size(*image.size)
            image.load()  # which turns a TIFF upright
            self.orientation = orientation_of(image) if apply_orientation else 1
        self.width, self.height = image.size
        self.white = 65535 if image.mode.startswith("I;16") else 255

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        return Patch(from_pillow(self._image, color), 0, 0)

    def stored_values(self) -> NDArray[Any]:
        return values_of(self._image)


def decode_with_pillow(data: bytes, color: Color) -> Patch:
    """Decodes a whole file to 8-bit RGB or grey, with no orientation applied."""
    with as_decode_errors():
        return Patch(from_pillow(load_with_pillow(data), color), 0, 0)


def load_with_pillow(data: bytes) -> Image.Image:
    """Returns a file as a loaded Pillow image, with no orientation applied.

    Raises:
        DecodeError: The file is damaged or truncated, even if Pillow's `LOAD_TRUNCATED_IMAGES` is set.
    """
    with as_decode_errors():
        image = open_with_pillow(data)
        read = getattr(image, "load_read", None) or (lambda size: image.fp and image.fp.read(size))

        def read_or_fail(size: int) -> bytes:
            if block := read(size):
                return block
            raise DecodeError("the file is truncated")

        if image.format == "TIFF":  # Pillow would apply the orientation, and has applied it to the size
            image.getexif().pop(ExifTags.Base.Orientation, None)
            image._size = image._tile_size  # type: ignore[attr-defined]
        # Pillow's hook for feeding a decoder. Its own check is off under LOAD_TRUNCATED_IMAGES.
        image.load_read = read_or_fail  # type: ignore[attr-defined]
        try:
            image.load()
        finally:
            del image.load_read  # type: ignore[attr-defined]  # a cycle would keep the pixels alive
        return image


def values_of(image: Image.Image) -> NDArray[Any]:
    """Returns a Pillow image's own numbers, as (height, width, bands).

    A palette image gives its indices, and a 1-bit image gives 0 or 1.
    """
    values = np.atleast_3d(np.asarray(image))
    return values.astype(np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="))


def as_pillow(pixels: Bytes) -> Image.Image:
    """Returns a Pillow image of uint8 pixels that have the shape (height, width, 1 to 4 channels)."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def from_pillow(image: Image.Image, color: Color) -> Bytes:
    """Returns a Pillow image as 8-bit RGB or grey pixels, of the shape (height, width, channels).

    They equal those of `convert("RGB")` or `convert("L")`, except that 16-bit values are scaled and not
    clipped.

    Raises:
        DecodeError: The values are signed, 32-bit or floating-point, and so have no known range.
    """
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):  # 16-bit PGM opens as I
        raise DecodeError(
            f"signed or 32-bit pixels (mode {image.mode}) have no known range; {UNCHANGED_HINT}"
        )
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))  # as Pillow scales 16-bit colour
    elif image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")  # a direct conversion warns that alpha is dropped
    elif image.mode == "LAB":
        image = image.convert("RGB")  # Pillow cannot convert LAB straight to grey
    mode = "RGB" if color == "rgb" else "L"
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    return pixels.reshape(image.height, image.width, len(mode))


def orientation_of(image: Image.Image) -> int:
    """Returns the EXIF orientation that `ImageOps.exif_transpose` would apply; 1 if there is none."""
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1  # broken metadata does not make a broken image
    return int(value) if value in range(1, 9) else 1


def open_with_pillow(data: bytes) -> ImageFile.ImageFile:
    """Opens a file as `Image.open` does, but without Pillow's process-wide limit on pixels.

    `check_size` applies this package's own limit.
    """
    return Image.OPEN[format_of(data)][0](io.BytesIO(data), "")


def format_of(data: bytes) -> str:
    """Returns which of `FORMATS` a file is in, by its first 16 bytes. Raises `DecodeError` if none."""
    Image.init()
    signature = data[:16]
    for name in FORMATS:
        _, accepts = Image.OPEN.get(name, (None, None))
        if accepts and accepts(signature) is True:
            return name
    if not signature:
        raise DecodeError("the file is empty")
    raise DecodeError(f"the file starts with {signature!r}, which is none of {', '.join(FORMATS)}")


@contextlib.contextmanager
def as_decode_errors() -> Iterator[None]:
    """Turns whatever a decoder raises into `DecodeError`, except for `MemoryError` and our own errors."""
    try:
        yield
    except (RocalError, MemoryError):
        raise
    except Exception as error:  # Pillow's plugins raise many kinds on bad bytes
        raise DecodeError(
            f"the file is damaged or truncated, or in a form that its decoder lacks: {error}"
        ) from error
