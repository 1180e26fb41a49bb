"""The formats that Pillow reads, and the rules that turn any of its modes into 8-bit RGB or grey."""

import contextlib
import io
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
            image = _open(io.BytesIO(data))
            self.width, self.height = image.size
            check_size(self.width, self.height)
            if image.format != "TIFF":  # which Pillow turns upright as it loads
                self.orientation = orientation_of(image)

    def decode(
        self, window: Window | None, color: Color, reduction: int = 1, index: Bytes | None = None
    ) -> Patch:
        with _reported():
            file = _WholeFile(self._data)
            image = _open(file)
            file.loading = True
            image.load()
            return Patch(from_pillow(image, color), 0, 0)


def from_pillow(image: Image.Image, color: Color) -> Bytes:
    """As `convert("RGB")` or `convert("L")`, except that 16-bit values are scaled and not clipped."""
    if image.mode == "F":
        raise DecodeError("floating-point pixels have no fixed range; convert them to 8 or 16 bits")
    if image.mode.startswith("I"):
        values = np.asarray(image)
        if values.min() < 0 or values.max() > 0xFFFF:
            raise DecodeError("the pixels do not fit 0 to 65535; convert them to 8 or 16 bits")
        image = Image.fromarray((values >> 8).astype(np.uint8))  # as Pillow scales 16-bit colour
    elif image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")  # the direct way warns that alpha is dropped
    elif image.mode == "LAB":
        image = image.convert("RGB")  # it has no direct way to grey
    mode = "RGB" if color == "rgb" else "L"
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    return pixels.reshape(image.height, image.width, len(mode))


def orientation_of(image: Image.Image) -> int:
    """What `ImageOps.exif_transpose` would apply."""
    value = image.getexif().get(ExifTags.Base.Orientation)
    return int(value) if value in range(1, 9) else 1


class _WholeFile(io.BytesIO):
    """Refuses to run dry under a decoder, which `ImageFile.LOAD_TRUNCATED_IMAGES` would let pass."""

    loading = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if self.loading and not data and (size or 0) > 1024:  # small reads probe for an optional trailer
            raise DecodeError("the file is truncated")
        return data


def _open(file: io.BytesIO) -> ImageFile.ImageFile:
    """`Image.open`, with our limit on pixels in place of its process-wide one."""
    Image.init()
    signature = file.getvalue()[:16]
    for name in FORMATS:
        factory, accepts = Image.OPEN.get(name, (None, None))
        if factory and accepts and accepts(signature) is True:
            return factory(file, "")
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
