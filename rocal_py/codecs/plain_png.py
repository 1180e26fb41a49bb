"""Decodes plain PNG files in compiled code, with no Python for each.

A plain PNG is complete, is not interlaced, has up to 8 bits and names no orientation. Any other file, and one
that turns out to be damaged, is refused. `PngImage` then decodes it, or words the error.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, array_at, copy_bytes, pointer
from rocal_py.builtins.tensor import Record
from rocal_py.codecs import libdeflate
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.png import MAX_INFLATION, ORIENTATION_KEYS, SIGNATURE, to_rgb, unpack
from rocal_py.codecs.png_filters import unfilter
from rocal_py.codecs.record import IMAGE_RECORD, Records
from rocal_py.codecs.windows import call_decoder
from rocal_py.kernels.cpu.kernel import DECODE_ARGS, DECODED, REFUSED, CpuKernel
from rocal_py.limits import MAX_PIXELS, MAX_SIDE

_START = tuple(SIGNATURE + b"\0\0\0\rIHDR")
_FIRST_CHUNK = len(SIGNATURE)
_CHUNK_FRAME = 12  # bytes: its length, name and checksum
_IDAT, _IEND, _EXIF, _TEXT = map(int.from_bytes, (b"IDAT", b"IEND", b"eXIf", b"Xt"))
_LOWER_CASE = int.from_bytes(b"    ")
_ORIENTATION_INITIALS = tuple(key[0] for key in ORIENTATION_KEYS)
_PALETTE = 3
_CHANNELS = 1, 0, 3, 1, 2, 0, 4
"""By colour type; 0 if there is no such type."""


class _Header(NamedTuple):
    """What a file says of its pixels. Unless it `is_plain`, the rest means nothing."""

    is_plain: bool
    width: int
    height: int
    depth: int
    channels: int
    has_palette: bool


def read_headers(records: Records) -> NDArray[np.bool_]:
    """Returns which files `decode_window` takes, and sets their `SIZE_FIELDS`."""
    return _read_headers(records) if libdeflate.IS_CALLABLE else np.zeros(len(records), bool)


def _decode_window(args: Record) -> None:
    record = pointer(args.image, IMAGE_RECORD)[0]
    args.status = DECODED if _decode(args, array_at(record.address, record.size, np.uint8)) else REFUSED


decode_window = CpuKernel(_decode_window, args=DECODE_ARGS)
"""Decodes a window of a file that `read_headers` has taken, to RGB."""


def scratch_bytes(records: Records) -> int:
    """Returns the scratch memory that `decode_window` needs for any of these files."""
    row_bytes = 1 + max(_CHANNELS) * records["width"].astype(np.int64)
    return int((records["size"] + records["height"] * row_bytes).max(initial=0))


def decode_windows(records: Records, positions: Any, **fields: Any) -> NDArray[np.bool_]:
    """See `call_decoder`."""
    return call_decoder(decode_window, scratch_bytes(records), records, positions, fields)


def stored_planes(files: Sequence[bytes], sizes: Sequence[tuple[int, int]]) -> list[NDArray[np.int16] | None]:
    """Returns each file's grey values or palette indices, or None unless it is a plain PNG of those.

    `sizes` has the height and width that each file must have.
    """
    if not (libdeflate.IS_CALLABLE and any(file.startswith(SIGNATURE) for file in files)):
        return [None] * len(files)
    planes = [np.empty(size, np.int16) for size in sizes]
    requests = [
        (len(file), *plane.shape, plane.__array_interface__["data"][0])
        for file, plane in zip(files, planes, strict=True)
    ]
    are_done = _decode_planes(np.frombuffer(b"".join(files), np.uint8), np.array(requests, np.int64))
    return [plane if is_done else None for plane, is_done in zip(planes, are_done.tolist(), strict=True)]


@kernel
def _read_headers(records: Records) -> NDArray[np.bool_]:
    taken = np.zeros(len(records), np.bool_)
    for position, record in enumerate(records):
        header = _header_of(array_at(record.address, record.size, np.uint8))
        if header.is_plain and header.depth == 8 and not header.has_palette:
            taken[position] = True
            record.width, record.height = header.width, header.height
            record.orientation = record.max_downscale = 1
    return taken


@inline
def _decode(args: Record, file: Bytes) -> bool:
    """Does the work of `decode_window`. Returns False if the file is damaged."""
    header = _header_of(file)
    pixel_bytes, width = header.channels, args.right - args.left
    scratch = array_at(args.scratch, len(file) + header.height * _row_bytes(header), np.uint8)
    rows = scratch[len(file) :].reshape(header.height, -1)
    if not (
        _inflate(file, scratch, rows) and unfilter(rows, args.bottom, args.right * pixel_bytes, pixel_bytes)
    ):
        return False
    start = 1 + args.left * pixel_bytes
    for y in range(args.top, args.bottom):
        target = args.target + (y - args.top) * args.stride
        if pixel_bytes == 3:
            copy_bytes(address_of(rows[y]) + start, target, 3 * width)
        else:
            rgb = array_at(target, 3 * width, np.uint8).reshape(1, width, 3)
            to_rgb(rows[y : y + 1], start, pixel_bytes, rgb)
    return True


@kernel
def _decode_planes(files: Bytes, requests: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Decodes files that lie end to end. A request has a file's size, and its plane's sides and address."""
    are_done = np.zeros(len(requests), np.bool_)
    for position, (size, height, width, target) in enumerate(requests):
        file, files = files[:size], files[size:]
        header = _header_of(file)
        if header.is_plain and (header.height, header.width, header.channels) == (height, width, 1):
            rows = np.empty((height, _row_bytes(header)), np.uint8)
            plane = array_at(target, height * width, np.int16).reshape(height, width)
            is_intact = _inflate(file, np.empty(size, np.uint8), rows)
            are_done[position] = is_intact and unpack(rows, header.depth, plane)
    return are_done


@inline
def _header_of(file: Bytes) -> _Header:
    """Reads a file's header, and judges it and the names of its chunks."""
    if not _has_plain_chunks(file):
        return _Header(False, 0, 0, 0, 0, False)
    width, height, depth, color_type = _word(file, 16), _word(file, 20), np.int64(file[24]), file[25]
    channels = _CHANNELS[color_type] if color_type < len(_CHANNELS) else 0
    header = _Header(True, width, height, depth, channels, color_type == _PALETTE)  # type: ignore[arg-type]
    if (
        ((depth == 8 and channels > 0) or (depth in (1, 2, 4) and channels == 1))
        and not (file[26] or file[27] or file[28])  # the methods of compression, filtering and interlacing
        and max(width, height) <= MAX_SIDE
        and 0 < width * height <= MAX_PIXELS
        and height * _row_bytes(header) <= MAX_INFLATION * len(file)
    ):
        return header
    return _Header(False, 0, 0, 0, 0, False)


@inline
def _has_plain_chunks(file: Bytes) -> bool:
    """Whether a file is a PNG whose chunks are all there, and none of them may hold an orientation."""
    for at, byte in enumerate(_START):
        if at >= len(file) or file[at] != byte:
            return False
    at = _FIRST_CHUNK
    while at + _CHUNK_FRAME <= len(file):
        end, name = at + _CHUNK_FRAME + _word(file, at), _word(file, at + 4)
        if end > len(file):
            return False
        if name == _IEND:
            return True
        for letter in file[at + 4 : at + 8]:
            if not ord("a") <= letter | ord(" ") <= ord("z"):
                return False
        if name == _EXIF or (name & 0xFFFF == _TEXT and file[at + 8] in _ORIENTATION_INITIALS):
            return False
        at = end
    return False


@inline
def _inflate(file: Bytes, scratch: Bytes, rows: Bytes) -> bool:
    """Checks a plain PNG's critical chunks, and fills `rows`. `scratch` has room for the file."""
    at, name, compressed = _FIRST_CHUNK, 0, 0
    while name != _IEND:
        length, name = _word(file, at), _word(file, at + 4)
        end = at + 8 + length
        if not name & _LOWER_CASE and libdeflate.crc32(file[at + 4 : end]) != _word(file, end):
            return False
        if name == _IDAT:
            copy_bytes(address_of(file) + at + 8, address_of(scratch) + compressed, length)
            compressed += length
        at = end + 4
    return libdeflate.inflate(scratch[:compressed], rows.reshape(-1))


@inline
def _row_bytes(header: _Header) -> int:
    """Returns the bytes of a row, with the one that names its filter."""
    return 1 + (header.width * header.channels * header.depth + 7) // 8


@inline
def _word(file: Bytes, at: int) -> int:
    word = 0
    for byte in file[at : at + 4]:
        word = word << 8 | np.int64(byte)  # type: ignore[assignment]
    return word
