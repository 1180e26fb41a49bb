"""Decodes image files to pixels. A format is recognised by a file's content, never by its name."""

from rocal_py.codecs.image import Color, EncodedImage, Patch, Window
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.codecs.jpeg.index import MAX_FILE_BYTES
from rocal_py.codecs.pillow import PillowImage, from_pillow
from rocal_py.codecs.png import SIGNATURE, PngImage
from rocal_py.codecs.tiff import SIGNATURES, TiffImage

__all__ = ["Color", "EncodedImage", "Patch", "Window", "from_pillow", "may_be_indexed", "open_image"]

_JPEG_SIGNATURE = b"\xff\xd8\xff"


def open_image(data: bytes) -> EncodedImage:
    """Reads a file's header, and returns an image that can be asked for its pixels.

    Raises:
        DecodeError: The file is in no known format, its header is damaged, or the image is too large.
    """
    if data.startswith(_JPEG_SIGNATURE):
        return JpegImage(data)
    if data.startswith(SIGNATURE):
        return PngImage(data)
    return TiffImage(data) if data.startswith(SIGNATURES) else PillowImage(data)


def may_be_indexed(data: bytes) -> bool:
    """Whether a file is a JPEG that is small enough for a seek index. Its header may still rule one out."""
    return data.startswith(_JPEG_SIGNATURE) and len(data) < MAX_FILE_BYTES
