"""The formats that Pillow reads, and the rules that turn any of its modes into 8-bit RGB or grey."""

import contextlib
import io
import struct
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageFile

from rocal_py.codecs.image import Bytes, Color, EncodedImage, Patch, Window, check_size
from rocal_py.errors import DecodeError

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000", "QOI")
"""Raster formats with a signature, whose decoders start no other program."""


class PillowImage(EncodedImage):
    def __init__(self, data: bytes) -> None:
        self._data = data
        with _reported():
            image = open_with_pillow(data)
            self.width, self.height = image.size
            check_size(self.width, self.height)
            if image.format != "TIFF":  # which Pillow turns upright as it loads
                self.orientation = orientation_of(image)

    def decode(
        self, window: Window | None, color: Color, reduction: int = 1, index: Bytes | None = None
    ) -> Patch:
        self._checked(window, reduction)
        return decode_with_pillow(self._data, color)


class LoadedImage(EncodedImage):
    """A picture that the caller has opened with Pillow."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        with _reported():
            check_size(*image.size)
            image.load()  # which turns a TIFF upright
            self.orientation = orientation_of(image)
        self.width, self.height = image.size

    def decode(
        self, window: Window | None, color: Color, reduction: int = 1, index: Bytes | None = None
    ) -> Patch:
        return Patch(from_pillow(self._image, color), 0, 0)


def decode_with_pillow(data: bytes, color: Color) -> Patch:
    with _reported():
        image = open_with_pillow(data)
        read = getattr(image, "load_read", None) or (lambda size: image.fp and image.fp.read(size))

        def read_or_fail(size: int) -> bytes:
            if chunk := read(size):
                return chunk
            raise DecodeError("the file is truncated")

        # Pillow's hook for feeding a decoder. Its own check is off under LOAD_TRUNCATED_IMAGES.
        image.load_read = read_or_fail  # type: ignore[attr-defined]
        try:
            image.load()
        finally:
            del image.load_read  # type: ignore[attr-defined]  # a cycle would keep the pixels alive
        return Patch(from_pillow(image, color), 0, 0)


def from_pillow(image: Image.Image, color: Color) -> Bytes:
    """As `convert("RGB")` or `convert("L")`, except that 16-bit values are scaled and not clipped."""
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):  # 16-bit PGM opens as I
        raise DecodeError(
            f"32-bit pixels (mode {image.mode}) have no known range; convert them to 8 or 16 bits"
        )
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))  # as Pillow scales 16-bit colour
    elif image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")  # the direct way warns that alpha is dropped
    elif image.mode == "LAB":
        image = image.convert("RGB")  # it has no direct way to grey
    mode = "RGB" if color == "rgb" else "L"
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    return pixels.reshape(image.height, image.width, len(mode))


def orientation_of(image: Image.Image) -> int:
    """What `ImageOps.exif_transpose` would apply."""
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):
        return 1  # broken metadata does not make a broken picture
    return int(value) if value in range(1, 9) else 1


def open_with_pillow(data: bytes) -> ImageFile.ImageFile:
    """`Image.open`, with our limit on pixels in place of its process-wide one."""
    Image.init()
    signature = data[:16]
    for name in FORMATS:
        factory, accepts = Image.OPEN.get(name, (None, None))
        if factory and accepts and accepts(signature) is True:
            return factory(io.BytesIO(data), "")
    if not signature:
        raise DecodeError("the file is empty")
    raise DecodeError(f"the file starts with {signature!r}, which is none of {', '.join(FORMATS)}")


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (DecodeError, MemoryError):
        raise
    except Exception as error:  # Pillow's plugins raise many kinds on bad bytes
        raise DecodeError(f"the file is damaged or truncated: {error}") from error
