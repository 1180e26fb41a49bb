"""Reads the headers of a batch of JPEGs into their records, and decides which the compiled decoders take."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import array_at
from rocal_py.builtins.tensor import Record
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import byte_at, load_word, wide
from rocal_py.codecs.jpeg.index import MAX_FILE_BYTES, lay_out_index
from rocal_py.codecs.jpeg.orientation import EXIF, XMP, exif_orientation, xmp_orientation
from rocal_py.codecs.record import GRAY, RGB, YCBCR, Records
from rocal_py.limits import MAX_PIXELS

SOF0, SOF1, DHT, DAC, SOS, DQT, DRI = 0xC0, 0xC1, 0xC4, 0xCC, 0xDA, 0xDB, 0xDD
APP0, APP1, APP14 = 0xE0, 0xE1, 0xEE

# The GPU finds any Huffman code with one look-up. Long codes are the highest, so the next 16 bits index its
# table in full from GPU_FIRST_LONG_CODE on, and by their first GPU_SHORT_CODE_BITS below it.
GPU_SHORT_CODE_BITS = 10
GPU_FIRST_LONG_CODE = 0xF400

_SAMPLINGS = 0x1111, 0x2111, 0x2211, 0x1211, 0x4111, 0x2212, 0x2221, 0x2121, 0x1212
"""The sampling factors of luma and of chroma: 4:4:4, 4:2:2, 4:2:0, 4:4:0, 4:1:1, and FFmpeg's spellings."""
_LONGEST_SIDE = 65500  # libjpeg-turbo's limit
_JFIF, _ADOBE, _RGB_IDS = (int.from_bytes(name) for name in (b"JFIF\0", b"Adobe", b"RGB"))
_QUANTIZATION = 8
"""Tables are listed by slot: 4 DC tables, 4 AC tables, and from here on 4 quantisation tables."""


@kernel
def read_headers(records: Records) -> None:
    """Sets the `orientation` of each JPEG, and all its other fields too if it is `baseline`.

    It takes only the headers that are beyond doubt, and leaves it to `JpegHeader` to word any error.
    """
    tables = np.empty(_QUANTIZATION + 4, np.int64)
    largest = 0
    for record in records:
        largest = max(largest, record.size)
    exif = np.empty(largest, np.uint8)
    for record in records:
        file = array_at(record.address, record.size, np.uint8)
        if len(file) >= 8 and load_word(file, 0) >> 40 & 0xFFFFFF == 0xFFD8FF:
            _read_header(file, record, tables, exif)


@kernel
def next_segment(address: int, size: int, at: int) -> tuple[int, int, int]:
    """Finds the segment at or after an offset in a file, past any stray bytes.

    Returns:
        The second byte of its marker, or 0 if the file ends first, and the offsets of its start and its end.
    """
    file = array_at(address, size, np.uint8)
    while at + 4 <= size:
        marker = byte_at(file, at + 1)
        if byte_at(file, at) == 0xFF and (0xC0 <= marker < 0xD0 or SOS <= marker < 0xFF):
            end = at + 2 + _short(file, at + 2)
            return marker if end <= size else 0, at, end
        at += 1
    return 0, size, size


@inline
def is_frame(marker: int) -> bool:
    """Whether a marker starts a frame header, of any coding process."""
    return 0xC0 <= marker < 0xD0 and marker != DHT and marker != 0xC8 and marker != DAC


@inline
def _read_header(file: Bytes, record: Record, tables: Any, exif: Bytes) -> None:
    """Goes through the segments up to the first scan."""
    for slot in range(len(tables)):
        tables[slot] = 0
    sound = len(file) < MAX_FILE_BYTES
    frame = exif_size = xmp_start = xmp_end = record.restart = 0
    has_jfif = False
    adobe_transform = -1
    marker, at, end = next_segment(record.address, len(file), wide(2))
    while marker and marker != SOS:
        name = load_word(file, at + 4) if end - at >= 12 else 0
        if marker in (DHT, DQT):
            sound &= _list_tables(file, marker == DHT, at + 4, end, tables)
        elif is_frame(marker):
            sound &= (
                frame == 0
                and marker <= SOF1
                and end - at >= 13
                and end - at == 10 + 3 * byte_at(file, at + 9)
            )
            frame = at
        elif marker == DRI:
            sound &= end - at == 6
            record.restart = _short(file, end - 2)
        elif marker == APP0:
            has_jfif |= end - at >= 18 and name >> 24 == _JFIF
        elif marker == APP14 and end - at >= 16 and name >> 24 == _ADOBE:
            adobe_transform = byte_at(file, at + 15)
        elif marker == APP1 and name >> 16 == EXIF:  # large data goes on in further segments
            for byte in range(end - at - 10):
                exif[np.uint64(exif_size + byte)] = byte_at(file, at + 10 + byte)
            exif_size += end - at - 10
        elif marker == APP1 and end - at >= 36 and load_word(file, at + 25) == XMP:
            xmp_start, xmp_end = at, end
        marker, at, end = next_segment(record.address, len(file), end)
    orientation = exif_orientation(exif, exif_size)
    if orientation < 0:
        orientation = xmp_orientation(file, xmp_start, xmp_end)
    record.orientation = orientation if 1 <= orientation <= 8 else 1
    if not (sound and marker and frame and _read_frame(file, frame, record)):
        return
    if record.color_space != GRAY and not has_jfif:
        ids = byte_at(file, frame + 10) << 16 | byte_at(file, frame + 13) << 8 | byte_at(file, frame + 16)
        if adobe_transform == 0 or (adobe_transform < 0 and ids == _RGB_IDS):
            record.color_space = RGB
    record.baseline = _read_scan_header(file, frame, at, end, tables, record)
    record.on_gpu = record.baseline and _suits_gpu(file, record)


@inline
def _list_tables(file: Bytes, is_huffman: bool, at: int, end: int, tables: Any) -> bool:
    """Notes where each table in a segment starts. Returns False for a malformed segment or a 16-bit table."""
    while at < end:
        kind = byte_at(file, at)
        if kind & (0xEC if is_huffman else 0xFC) or at + 17 > end:
            return False
        tables[(kind >> 2 if is_huffman else _QUANTIZATION) + (kind & 3)] = at + 1
        symbols = codes = 0
        for length in range(1, 17 * is_huffman):
            symbols += byte_at(file, at + length)
            codes += byte_at(file, at + length) << (16 - length)
        if symbols > 256 or codes >= 1 << 16 or at + 17 + symbols > end:  # no code may be all ones
            return False
        for symbol in range(symbols if kind < 16 else 0):  # a DC symbol is a number of bits
            if byte_at(file, at + 17 + symbol) > 15:
                return False
        at += 17 + symbols if is_huffman else 65
    return at == end


@inline
def _read_frame(file: Bytes, frame: int, record: Record) -> bool:
    """Sets the image's size and the layout of its MCUs. Returns whether the decoder takes those."""
    height, width = _short(file, frame + 5), _short(file, frame + 7)
    components = byte_at(file, frame + 9)
    sampling = 0x1100  # a lone component is coded block by block, whatever it declares
    if components == 3:
        sampling = byte_at(file, frame + 11) << 8 | byte_at(file, frame + 14)
        if sampling not in _SAMPLINGS or byte_at(file, frame + 14) != byte_at(file, frame + 17):
            return False
    elif components != 1 or not (
        1 <= byte_at(file, frame + 11) >> 4 <= 4 and 1 <= byte_at(file, frame + 11) & 15 <= 4
    ):
        return False
    if (
        byte_at(file, frame + 4) != 8
        or not 0 < width * height <= MAX_PIXELS
        or max(width, height) > _LONGEST_SIDE
    ):
        return False
    record.width, record.height = width, height
    record.max_downscale = 8 if max(width, height) >= 8 else 1  # as for the files that libjpeg-turbo decodes
    record.color_space = GRAY if components == 1 else YCBCR
    record.across[0], record.down[0] = sampling >> 12, sampling >> 8 & 15
    record.across[1], record.down[1] = sampling >> 4 & 15, sampling & 15
    record.mcu_columns = (width - 1) // (8 * record.across[0]) + 1
    record.mcu_rows = (height - 1) // (8 * record.down[0]) + 1
    lay_out_index(record)
    blocks = record.mcu_columns * record.mcu_rows * mcu_blocks(record)
    return bool(blocks <= 4 * len(file))  # a block takes two codes at least


@inline
def _read_scan_header(file: Bytes, frame: int, at: int, end: int, tables: Any, record: Record) -> bool:
    """Finds each component's tables. Returns whether they exist, and the scan has all components in order."""
    components = byte_at(file, frame + 9)
    if end - at != 8 + 2 * components or byte_at(file, at + 4) != components:
        return False
    record.scan_start = end
    for component in range(3):
        coded = min(component, components - 1)  # grey gets three copies of its tables
        slot = byte_at(file, frame + 12 + 3 * coded)
        selectors = byte_at(file, at + 6 + 2 * coded)
        if (
            byte_at(file, at + 5 + 2 * coded) != byte_at(file, frame + 10 + 3 * coded)
            or slot > 3
            or selectors & 0xCC
        ):
            return False
        dc, ac, steps = tables[selectors >> 4], tables[4 + (selectors & 3)], tables[_QUANTIZATION + slot]
        if min(dc, ac, steps) == 0:
            return False
        record.huffman[2 * component], record.huffman[2 * component + 1] = dc, ac
        record.quantization[component] = steps
    return True


@inline
def _suits_gpu(file: Bytes, record: Record) -> bool:
    """Whether an MCU has one block of each chroma component, they share tables, and all tables fit."""
    huffman = record.huffman
    suits = record.across[1] * record.down[1] <= 1 and huffman[2] == huffman[4] and huffman[3] == huffman[5]
    for table in range(4):
        short_end = long_codes = 0
        for length in range(1, 17):
            count = byte_at(file, huffman[table] + length - 1)
            short_end += (count << (16 - length)) * (length <= GPU_SHORT_CODE_BITS)
            long_codes += count * (length > GPU_SHORT_CODE_BITS)
        suits &= short_end >= GPU_FIRST_LONG_CODE or long_codes == 0
    return bool(suits)


@inline
def mcu_blocks(record: Record) -> Any:
    """Returns the number of blocks in an MCU."""
    return record.across[0] * record.down[0] + 2 * record.across[1] * record.down[1]


@inline
def _short(file: Bytes, at: int) -> Any:
    return byte_at(file, at) << 8 | byte_at(file, at + 1)
