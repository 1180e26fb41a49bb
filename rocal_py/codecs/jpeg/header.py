"""Parses a JPEG's segments up to its first scan. This holds the GIL for every file, so it does little."""

import functools
import operator
import re
import struct
from typing import NamedTuple

from rocal_py.errors import DecodeError

SOI, EOI = b"\xff\xd8", b"\xff\xd9"
DHT, _DAC, SOS, _DQT, DRI, _APP0, _APP1, _APP14 = 0xC4, 0xCC, 0xDA, 0xDB, 0xDD, 0xE0, 0xE1, 0xEE
_TABLES = frozenset((DHT, _DQT, _DAC))
_FRAMES = frozenset(range(0xC0, 0xD0)) - {DHT, 0xC8, _DAC}
_SEQUENTIAL_HUFFMAN = (b"\xc0", b"\xc1")
_ALL_COEFFICIENTS = b"\0\x3f\0"
_NEXT_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_JFIF = b"\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0"
_ADOBE = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0"
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([0-9])')
_TIFF_INTEGERS = {3: "H", 4: "I", 8: "h", 9: "i"}
_segment_start = struct.Struct(">BBH").unpack_from


class JpegHeader:
    """The segments of a JPEG that are needed to decode and orient it, with their quirks corrected.

    Attributes:
        frame: The frame header, from its marker on. Byte 4 is the bit depth, 5 to 8 are the height and width,
            and 9 is the number of components. Each component then has an id, sampling factors and a
            quantisation slot.
        scan: The first scan's header, from its marker on.
        start: Where in the file that scan's data starts.
        restart: The MCUs from one restart marker to the next, or 0 if there are none.
        colors: The segments that name the colour space.
        tables: `colors`, followed by all segments that define tables.
        table_starts: Where in the file each segment that defines tables starts.
        huffman: The payloads of the DHT segments, joined.
        quantization: The payloads of the DQT segments, joined.
        exif: The EXIF data, or nothing.
        xmp: The XMP segment, or nothing.

    Raises:
        DecodeError: The header is truncated, or has no valid frame header.
    """

    __slots__ = (
        "colors",
        "exif",
        "frame",
        "huffman",
        "quantization",
        "restart",
        "scan",
        "start",
        "table_starts",
        "tables",
        "xmp",
    )

    def __init__(self, data: bytes) -> None:
        self.frame = self.tables = self.huffman = self.quantization = self.exif = self.xmp = b""
        self.restart = 0
        try:
            self._read(data)
        except struct.error:
            raise DecodeError("the JPEG is truncated: it ends within its header") from None
        if len(self.frame) < 13 or len(self.frame) != 10 + 3 * self.frame[9]:
            raise DecodeError("the JPEG is damaged: it has no valid frame header")

    def _read(self, data: bytes) -> None:
        """Sets the attributes from the segments. Raises `struct.error` if the file ends among them."""
        huffman: list[bytes] = []
        quantization: list[bytes] = []
        tables = []
        exif = []
        self.table_starts: list[int] = []
        jfif = adobe = b""
        end = 2
        while True:
            at = end
            prefix, marker, length = _segment_start(data, at)
            if prefix != 0xFF or not (0xDA <= marker < 0xFF or 0xC0 <= marker < 0xD0):  # stray bytes
                found = _NEXT_SEGMENT.search(data, at)
                end = found.start() if found else len(data)
                continue
            end = at + 2 + length
            if marker in _TABLES:
                self.table_starts.append(at)
                tables.append(data[at:end])
                if marker != _DAC:
                    (huffman if marker == DHT else quantization).append(data[at + 4 : end])
            elif marker == SOS:
                break
            elif marker in _FRAMES:
                self.frame = data[at:end]
            elif marker == _APP0 and length >= 16 and data.startswith(b"JFIF\0", at + 4):
                jfif = _JFIF  # it says that the colours are YCbCr, whatever its revision
            elif marker == _APP14 and length >= 14 and data.startswith(b"Adobe", at + 4):
                adobe = data[at + 15 : at + 16]
            elif marker == _APP1 and data.startswith(b"Exif\0\0", at + 4):
                exif.append(data[at + 10 : end])
            elif marker == _APP1 and data.startswith(_XMP, at + 4):
                self.xmp = data[at:end]
            elif marker == DRI:
                self.restart = int.from_bytes(data[at + 4 : at + 6])
        self.scan = data[at:end]
        self.start = end
        if self.frame[1:2] in _SEQUENTIAL_HUFFMAN:
            self.scan = self.scan[:-3] + _ALL_COEFFICIENTS  # some phones write zeros here
        if adobe:  # any transform but none means the usual one for that many components
            adobe = _ADOBE + (adobe if adobe == b"\0" else b"\2" if self.frame[9:10] == b"\4" else b"\1")
        self.colors = jfif + adobe
        self.tables = self.colors + b"".join(tables)
        self.huffman = b"".join(huffman)
        self.quantization = b"".join(quantization)
        self.exif = b"".join(exif)

    def orientation(self) -> int:
        """Returns the orientation from EXIF, or else from XMP, as Pillow does. It is 1 if neither has one."""
        value = _exif_orientation(self.exif) if self.exif else None
        if value is None and self.xmp and (found := _XMP_ORIENTATION.search(self.xmp)):
            value = int(found[1])
        return value if value and 1 <= value <= 8 else 1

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


def _exif_orientation(tiff: bytes) -> int | None:
    """Returns the orientation tag of EXIF data, which is laid out as a TIFF, or None if it has none."""
    tiff = tiff.removeprefix(b"Exif\0\0")  # some writers repeat it
    order, tag = ("<", b"\x12\x01") if tiff.startswith(b"II") else (">", b"\x01\x12")
    try:
        (directory,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, directory)
        for at in range(directory + 2, directory + 2 + 12 * count, 12):
            if tiff.startswith(tag, at):
                (kind,) = struct.unpack_from(order + "H", tiff, at + 2)
                return int(struct.unpack_from(order + _TIFF_INTEGERS[kind], tiff, at + 8)[0])
    except (struct.error, KeyError):
        pass  # broken metadata does not make a broken image
    return None


class McuLayout(NamedTuple):
    """The minimum coded unit (MCU) of a JPEG with a single sequential Huffman scan."""

    width: int
    height: int
    blocks: bytes
    """Three bytes for each block: its component, and the slots of its DC and AC tables."""


@functools.lru_cache(maxsize=256)
def layout_of(process: bytes, components: bytes, scan: bytes) -> McuLayout | None:
    """Returns a JPEG's MCU layout, or None if the kernels cannot read its scan.

    Args:
        process: The second byte of the frame's marker, which names the coding process.
        components: The end of the frame header, with three bytes for each component.
        scan: The first scan's header.
    """
    names = components[::3]
    factors = components[1::3]
    selectors = scan[6:-3:2]
    if process not in _SEQUENTIAL_HUFFMAN or len(names) not in (1, 3) or len(set(names)) != len(names):
        return None
    if len(scan) != 8 + 2 * len(names) or scan[4] != len(names) or scan[5:-3:2] != names:
        return None
    if len(names) == 1:
        factors = b"\x11"  # a lone component is coded block by block, whatever it declares
    counts = [(factor >> 4) * (factor & 15) for factor in factors]
    if 0 in counts or sum(counts) > 10 or any(selector & 0xCC for selector in selectors):
        return None
    blocks = b"".join(
        bytes([component, selector >> 4, 4 + (selector & 15)]) * count
        for component, (selector, count) in enumerate(zip(selectors, counts, strict=True))
    )
    return McuLayout(8 * (max(factors) >> 4), 8 * max(factor & 15 for factor in factors), blocks)
