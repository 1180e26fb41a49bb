"""Decoding many indexed JPEGs with next to no Python, which would hold the GIL from other threads.

An entry is what a cache keeps of a file: a summary of its header, and then its seek index. The summary is
`_FACTS`, the place of each table in the file, and then the few segments that are not the file's own bytes.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs.files import Files
from rocal_py.codecs.image import Bytes, EncodedImage
from rocal_py.codecs.jpeg.header import DHT, SOI
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.codecs.jpeg.splice import Buffers, append, cover, splice, workspace

_FACTS = np.dtype(
    [(name, "<u2") for name in ("width", "height", "orientation", "max_reduction", "restart", "length")]
    + [("start", "<u4")]
    + [(name, "u1") for name in ("mcu_width", "mcu_height", "tables", "opening", "scan", "blocks")]
)
_FACTS_BYTES = _FACTS.itemsize
_MOST_TABLES = 32
_HEADER_ROOM = 2**14

picture_facts = struct.Struct("<4H").unpack_from
"""An entry's width, height, orientation and `max_reduction`."""

Piece = list[int]
"""Where a window's JPEG starts and ends (nowhere if it could not be cut), and its x, y, width and height."""


def make_entry(image: EncodedImage) -> bytes:
    """Scans the file. The entry is empty if it has no index."""
    if not isinstance(image, JpegImage) or not image.layout or len(image.header.places) > _MOST_TABLES:
        return b""
    if (index := image.build_index()) is None:
        return b""
    header, layout = image.header, image.layout
    segments = SOI + header.frame + header.colors, header.scan, layout.blocks
    rest = np.array(header.places, "<u4").tobytes() + b"".join(segments)
    length = -(-(_FACTS_BYTES + len(rest)) // 8) * 8
    picture = image.width, image.height, image.orientation, image.max_reduction, header.restart
    mcu = layout.width, layout.height
    facts = *picture, length, header.start, *mcu, len(header.places), *map(len, segments)
    return (np.array(facts, _FACTS).tobytes() + rest).ljust(length, b"\0") + index.tobytes()


def index_in(entry: bytes | bytearray) -> Bytes:
    return np.frombuffer(entry, np.uint8)[np.frombuffer(entry, _FACTS, 1)["length"][0] :]


def cut_windows(
    files: Files,
    entries: list[bytearray],
    requests: Sequence[Sequence[int]],
    allocate: Callable[[int], Bytes],
) -> tuple[memoryview, list[Piece]]:
    """A request is a file's position, a reduction and a window. Gives one buffer, and the JPEGs in it."""
    asked, ends = np.array(requests, np.int64), np.cumsum([len(entry) for entry in entries])
    sizes, pieces = files.places["size"][asked[:, 0]], np.zeros((len(asked), 6), np.int64)
    out, joined = allocate(int(sizes.sum()) + _HEADER_ROOM * len(sizes)), bytearray().join(entries)
    buffers = workspace.buffers(int(sizes.max()))
    _cut_all(files.data, files.places, np.frombuffer(joined, np.uint8), ends, asked, buffers, out, pieces)
    return out.data, pieces.tolist()


def decode_piece(buffer: Any, piece: Piece, reduction: int) -> Bytes:
    """Raises `ValueError` if anything is amiss; decoding the file by itself then tells what."""
    start, end, _, _, width, height = piece
    least = (height, width) if reduction > 1 else (0, 0)
    pixels: Bytes = simplejpeg.decode_jpeg(buffer[start:end], "RGB", False, False, *least)
    return pixels


@kernel
def _cut_all(
    data: Bytes,
    places: NDArray[np.void],
    entries: Bytes,
    ends: NDArray[np.int64],
    requests: NDArray[np.int64],
    buffers: Buffers,
    out: Bytes,
    pieces: NDArray[np.int64],
) -> None:
    room, used = np.empty(2 * _HEADER_ROOM, np.uint8), 0
    for number in range(len(requests)):
        request, piece = requests[number], pieces[number]
        place, reduction = places[request[0]], request[1]
        file = data[place["start"] : place["start"] + place["size"]]
        entry = entries[ends[number - 1] if number else 0 : ends[number]]
        facts = pointer(address_of(entry), _FACTS)[0]
        mcu_width, mcu_height = _wide(facts.mcu_width), _wide(facts.mcu_height)
        left, right, x, width = cover(request[2], request[4], reduction, mcu_width, _wide(facts.width))
        upper, lower, y, height = cover(request[3], request[5], reduction, mcu_height, _wide(facts.height))
        columns, rows = -(-_wide(facts.width) // mcu_width), -(-_wide(facts.height) // mcu_height)
        shape = _wide(facts.start), _wide(facts.restart), columns, rows
        header = _header(file, entry, width, height, room)
        index = entry[facts.length :].view(np.int64)
        cut = left, upper, right, lower
        size = splice(file, header, shape, index, cut, buffers) if len(header[0]) else 0
        if used + size <= len(out):
            piece[0], piece[1], piece[2], piece[3] = used, append(buffers[-1][:size], out, used), x, y
            piece[4], piece[5] = -(-width // reduction), -(-height // reduction)
            used += size


@inline
def _header(
    file: Bytes, entry: Bytes, width: int, height: int, room: Bytes
) -> tuple[Bytes, Bytes, Bytes, Bytes]:
    """What `splice` takes, for a JPEG of this size. The preamble is empty if the tables do not fit."""
    facts = pointer(address_of(entry), _FACTS)[0]
    starts = pointer(address_of(entry) + _FACTS_BYTES, np.uint32)
    opening = _FACTS_BYTES + 4 * _wide(facts.tables)
    scan = opening + _wide(facts.opening)
    blocks = scan + _wide(facts.scan)
    preamble, huffman = append(entry[opening:scan], room, 0), _HEADER_ROOM
    room[7], room[8], room[9], room[10] = height >> 8, height, width >> 8, width
    for table in range(facts.tables):
        at = _wide(starts[table])
        end = at + 2 + 256 * _wide(file[at + 2]) + _wide(file[at + 3])
        if preamble + end - at > _HEADER_ROOM:
            preamble = 0
            break
        preamble = append(file[at:end], room, preamble)
        if file[at + 1] == DHT:
            huffman = append(file[at + 4 : end], room, huffman)
    end = blocks + _wide(facts.blocks)
    return room[:preamble], room[_HEADER_ROOM:huffman], entry[scan:blocks], entry[blocks:end]


@inline
def _wide(number: Any) -> Any:
    """Numba's `int` leaves an unsigned number unsigned."""
    return np.int64(number)
