"""Decodes one JPEG on the CPU, in the cheapest way that gives the window asked for."""

import struct
from typing import Any

import simplejpeg
from PIL import Image

from rocal_py.codecs.image import Bytes, Color, EncodedImage, Patch, Window, check_size
from rocal_py.codecs.jpeg.header import SOI, JpegHeader, layout_of
from rocal_py.codecs.jpeg.index import MAX_FILE_BYTES, blank_index
from rocal_py.codecs.jpeg.splice import cover, splice, workspace
from rocal_py.codecs.jpeg.tidy import tidied
from rocal_py.codecs.pillow import decode_with_pillow, from_pillow
from rocal_py.errors import DecodeError

USUAL_SAMPLINGS = frozenset(bytes([luma, 0x11, 0x11]) for luma in (0x11, 0x21, 0x22, 0x12, 0x41)) | {b"\x11"}
"""The sampling factors of 4:4:4, 4:2:2, 4:2:0, 4:4:0, 4:1:1 and grey."""
_SPACES = {(1, "gray"): "GRAY", (3, "gray"): "RGBX", (4, "gray"): "CMYK", (4, "rgb"): "CMYK"}
"""The colour space to ask libjpeg-turbo for, by components and colour wanted, where that is not RGB.

Pillow then converts from RGBX and CMYK, so that the results match its own.
"""
_LOSSLESS = 0xC3
_WORTH_A_SCAN = 0.63
"""The share of the image up to which scanning it and decoding the window beats decoding it all."""
_SPLICE_BYTES = 2000
"""Setting up a splice takes as long as decoding this many bytes."""
_FRAME_SIZE = struct.Struct(">HH")


class JpegImage(EncodedImage):
    """A JPEG file.

    A small window is spliced out and decoded alone. If libjpeg-turbo objects to the file, `tidied` tells
    damage from harmless quirks. Lossless JPEGs and rare chroma samplings are left to Pillow.

    Attributes:
        header: The file's segments up to its first scan.
        layout: The shape of its MCUs, or None if the file cannot be spliced.
    """

    lossy = True

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.header = header = JpegHeader(data)
        frame = header.frame
        if frame[4] != 8:
            raise DecodeError(f"the JPEG has {frame[4]} bits per sample; save it with 8")
        self.height, self.width = _FRAME_SIZE.unpack_from(frame, 5)
        check_size(self.width, self.height)
        # A block takes at least one bit. The first test saves counting the blocks of usual files.
        if (
            self.width * self.height > 64 * len(data)
            and header.block_count > 8 * len(data)
            and not header.arithmetic
        ):
            raise DecodeError(
                f"the JPEG is damaged or truncated: it is too short for {self.width} × {self.height}"
            )
        self.orientation = header.orientation()
        self.layout = layout_of(frame[1:2], frame[10:], header.scan) if len(data) < MAX_FILE_BYTES else None
        self._uses_turbo = frame[1] != _LOSSLESS and (
            frame[11::3] in USUAL_SAMPLINGS or _turbo_knows_sampling(header)
        )
        self.indexable = self._uses_turbo and self.layout is not None
        if self._uses_turbo and (
            self.width >= 8 or self.height >= 8
        ):  # simplejpeg infers the scale from a size
            self.max_downscale = 8

    @property
    def mcu_counts(self) -> tuple[int, int]:
        """The columns and the rows of MCUs, for a JPEG that has a `layout`."""
        assert self.layout
        return -(-self.width // self.layout.width), -(-self.height // self.layout.height)

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        x0, y0, x1, y1 = window = self._checked_window(window, downscale)
        if not self._uses_turbo:
            return decode_with_pillow(tidied(self._data, self.header), color)
        share = (x1 - x0) * (y1 - y0) * downscale**2 / (self.width * self.height)
        share += _SPLICE_BYTES / len(self._data)
        should_splice = share < _WORTH_A_SCAN
        if should_splice and (patch := self._decode_spliced(window, color, downscale)):
            return patch
        try:
            return Patch(self._pixels(self._data, self.width, self.height, color, downscale), 0, 0)
        except ValueError:  # damage, or a quirk that a rewritten file will not have
            patch = None if should_splice else self._decode_spliced(window, color, downscale)
            return patch or self._decode_tidied(color, downscale)

    def stored_values(self) -> Bytes:
        """Returns grey or RGB pixels, since the numbers in the file itself are coefficients."""
        return self.decode(None, "gray" if self.header.frame[9] == 1 else "rgb").pixels

    def _decode_spliced(self, window: Window, color: Color, downscale: int) -> Patch | None:
        """Scans the file and decodes only the MCUs around the window. Returns None if that fails."""
        if (layout := self.layout) is None:
            return None
        data = self._data
        header = self.header
        left, right, x, width = cover(window[0], window[2], downscale, layout.width, self.width)
        upper, lower, y, height = cover(window[1], window[3], downscale, layout.height, self.height)
        columns, rows = self.mcu_counts
        preamble = b"".join(
            (SOI, header.frame[:5], _FRAME_SIZE.pack(height, width), header.frame[9:], header.tables)
        )
        segments = preamble, header.huffman, header.scan, layout.blocks
        shape = header.start, header.restart, columns, rows
        buffers = workspace.buffers(len(data))
        index = blank_index(columns * rows, len(data))
        if not (size := splice(data, segments, shape, index, (left, upper, right, lower), buffers)):
            return None
        try:
            return Patch(self._pixels(buffers[-1][:size], width, height, color, downscale), x, y)
        except ValueError:
            return None

    def _decode_tidied(self, color: Color, downscale: int) -> Patch:
        """Decodes the whole image after removing the file's quirks. Raises `DecodeError` if it is damaged."""
        jpeg = tidied(self._data, self.header)
        try:
            return Patch(self._pixels(jpeg, self.width, self.height, color, downscale), 0, 0)
        except ValueError as error:
            raise DecodeError(f"the JPEG is damaged or truncated: {error}") from None

    def _pixels(self, jpeg: bytes | Bytes, width: int, height: int, color: Color, downscale: int) -> Bytes:
        """Decodes a JPEG that has this file's components: the file itself, or a spliced or tidied copy."""
        return decode_jpeg(jpeg, self.header.frame[9], width, height, color, downscale)


def decode_jpeg(jpeg: Any, components: int, width: int, height: int, color: Color, downscale: int) -> Bytes:
    """Decodes a whole JPEG with libjpeg-turbo, to 1 / `downscale` of its size.

    `components`, `width` and `height` must be what the JPEG's frame header says.

    Raises:
        ValueError: libjpeg-turbo has found a fault, which may be damage or a harmless quirk.
    """
    space = _SPACES.get((components, color), "RGB")
    size = -(-width // downscale), -(-height // downscale)
    min_width, min_height = size if downscale > 1 else (0, 0)
    pixels: Bytes = simplejpeg.decode_jpeg(jpeg, space, False, False, min_height, min_width)
    if space in ("RGB", "GRAY"):
        return pixels
    stored = "CMYK;I" if space == "CMYK" else space  # Adobe's inks are inverted
    return from_pillow(Image.frombuffer(space, size, pixels, "raw", stored, 0, 1), color)


def _turbo_knows_sampling(header: JpegHeader) -> bool:
    """Whether simplejpeg has a name for the chroma sampling; it refuses those that have none."""
    try:
        simplejpeg.decode_jpeg_header(b"".join((SOI, header.frame, header.tables, header.scan)))
    except (ValueError, KeyError):
        return False
    return True
