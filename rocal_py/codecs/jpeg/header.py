"""Collects the segments of a JPEG that a library will decode, and corrects their quirks."""

import operator
import struct

import numpy as np

from rocal_py.codecs.jpeg.segments import (
    APP0,
    APP14,
    DAC,
    DHT,
    DQT,
    DRI,
    SOF0,
    SOF1,
    SOS,
    is_frame,
    next_segment,
)
from rocal_py.errors import DecodeError

SOI, EOI = b"\xff\xd8", b"\xff\xd9"
_ALL_COEFFICIENTS = b"\0\x3f\0"
_JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
_ADOBE = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0"


class JpegHeader:
    """The segments of a JPEG up to its first scan, with their quirks corrected.

    Attributes:
        frame: The frame header, from its marker on. Byte 4 is the bit depth, 5 to 8 are the height and width,
            and 9 is the number of components. Each component then has an id, sampling factors and a
            quantisation slot.
        scan: The first scan's header, from its marker on.
        start: Where in the file that scan's data starts.
        restart: The MCUs from one restart marker to the next, or 0 if there are none.
        tables: The segments that name the colour space, and all that define tables.
        huffman: The payloads of the DHT segments, joined.

    Raises:
        DecodeError: The header is truncated, or has no valid frame header.
    """

    def __init__(self, data: bytes) -> None:
        self.frame = b""
        self.restart = 0
        tables: list[bytes] = []
        jfif = adobe = b""
        address = np.frombuffer(data, np.uint8).ctypes.data
        marker, at, end = next_segment(address, len(data), len(SOI))
        while marker != SOS:
            if not marker:
                raise DecodeError("the JPEG is truncated: it ends within its header")
            if marker in (DHT, DQT, DAC):
                tables.append(data[at:end])
            elif is_frame(marker):
                self.frame = data[at:end]
            elif marker == APP0 and end - at >= 18 and data.startswith(b"JFIF\0", at + 4):
                jfif = _JFIF  # it says that the colours are YCbCr, whatever its revision
            elif marker == APP14 and end - at >= 16 and data.startswith(b"Adobe", at + 4):
                adobe = data[at + 15 : at + 16]
            elif marker == DRI:
                self.restart = int.from_bytes(data[at + 4 : at + 6])
            marker, at, end = next_segment(address, len(data), end)
        if len(self.frame) < 13 or len(self.frame) != 10 + 3 * self.frame[9]:
            raise DecodeError("the JPEG is damaged: it has no valid frame header")
        self.scan = data[at:end]
        self.start = end
        if self.frame[1] in (SOF0, SOF1):
            self.scan = self.scan[:-3] + _ALL_COEFFICIENTS  # some phones write zeros here
        if adobe:  # any transform but none means the usual one for that many components
            adobe = _ADOBE + (adobe if adobe == b"\0" else b"\2" if self.frame[9] == 4 else b"\1")
        self.tables = b"".join([jfif, adobe, *tables])
        self.huffman = b"".join(table[4:] for table in tables if table[1] == DHT)

    @property
    def arithmetic(self) -> bool:
        """Whether the scans use arithmetic coding, and not Huffman coding."""
        return self.frame[1] > 0xC8

    @property
    def block_count(self) -> int:
        """A close lower bound on the number of 8 × 8 blocks in all components together."""
        height, width = struct.unpack_from(">HH", self.frame, 5)
        across, down = zip(*(divmod(factors, 16) for factors in self.frame[11::3]), strict=True)
        blocks_per_mcu = sum(map(operator.mul, across, down))
        return int(width * height * blocks_per_mcu // (64 * max(across) * max(down) or 1))
