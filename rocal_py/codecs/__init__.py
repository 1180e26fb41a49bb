"""Bytes to pixels, by content and never by file name."""

from rocal_py.codecs.image import Color, EncodedImage, Patch, Window
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.codecs.pillow import PillowImage, from_pillow
from rocal_py.codecs.png import SIGNATURE, PngImage
from rocal_py.codecs.tiff import SIGNATURES, TiffImage

__all__ = ["Color", "EncodedImage", "Patch", "Window", "from_pillow", "open_image"]


def open_image(data: bytes) -> EncodedImage:
    """Reads a file's header. Raises `DecodeError` if it is no picture, or too large a one."""
    if data.startswith(b"\xff\xd8\xff"):
        return JpegImage(data)
    if data.startswith(SIGNATURE):
        return PngImage(data)
    return TiffImage(data) if data.startswith(SIGNATURES) else PillowImage(data)
