"""Index entries, with which a whole batch of JPEGs is scanned, or cut to its windows, in one compiled call.

An entry is what the index cache keeps of a file. In order, it holds:

- the `HEADER` of the file's record;
- where in the file each table's segment starts, as uint32;
- three segments that are not the file's own bytes: the opening, the scan header and the MCU's blocks;
- the seek index, aligned to 8 bytes.

In a batch, each entry lies behind its file, at the record's `entry_start`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs.image import Bytes, Color, EncodedImage, Patch
from rocal_py.codecs.jpeg.decode import JpegImage, decode_jpeg
from rocal_py.codecs.jpeg.gpu_support import gpu_fields
from rocal_py.codecs.jpeg.header import DHT, SOI
from rocal_py.codecs.jpeg.index import SEAL, SPAN, blank_index, most_index_bytes
from rocal_py.codecs.jpeg.splice import SpliceBuffers, append, cover, splice, workspace
from rocal_py.codecs.record import HEADER, HEADER_OFFSET, Records, size_of

_HEADER_BYTES = HEADER.itemsize
_MAX_TABLES = 32
_MAX_SEGMENT_BYTES = 128
_PREAMBLE_ROOM = 2**14
_WORTH_A_SPLICE = 0.88
"""The share of an image up to which cutting a window out and decoding that beats decoding it all."""


class Piece(NamedTuple):
    """A JPEG that holds a window of a file."""

    start: int
    end: int
    """In the buffer of `cut_windows`. It equals `start` if the file could not be cut."""
    x: int
    y: int
    """Where it lies in the reduced image."""
    width: int
    height: int
    """Before it is reduced."""
    components: int


_PIECE_FIELDS = len(Piece._fields)


@inline
def entry_room(file_bytes: int) -> int:
    """Returns the most bytes that a file's entry can take."""
    return _HEADER_BYTES + 4 * _MAX_TABLES + _MAX_SEGMENT_BYTES + most_index_bytes(file_bytes)


def blank_entry(data: bytes, image: EncodedImage) -> bytes:
    """Returns a file's entry, with an index for `scan_files` to fill, or nothing if it cannot have one."""
    if not (isinstance(image, JpegImage) and image.indexable and image.layout):
        return b""
    header, layout = image.header, image.layout
    if len(header.table_starts) > _MAX_TABLES:
        return b""
    columns, rows = image.mcu_counts
    index = blank_index(columns * rows, len(data))
    segments = SOI + header.frame + header.colors, header.scan, layout.blocks
    middle = np.array(header.table_starts, "<u4").tobytes() + b"".join(segments)
    index_offset = _HEADER_BYTES + len(middle) + 7 & -8
    fields = (
        *size_of(image),
        *(index_offset + index.nbytes, index_offset, index[SPAN], header.start, header.restart),
        *(header.frame[9], layout.width, layout.height, len(header.table_starts), *map(len, segments)),
        *gpu_fields(data, image),
    )
    return (np.array(fields, HEADER).tobytes() + middle).ljust(index_offset, b"\0") + index.tobytes()


@inline
def adopt_entry(data: Bytes, record: Any) -> None:
    """Copies the header from the entry behind a file to the file's record."""
    source = pointer(address_of(data) + record["entry_start"], np.uint8)
    target = pointer(address_of(record) + HEADER_OFFSET, np.uint8)
    for at in range(_HEADER_BYTES):
        target[at] = source[at]


def scan_files(data: Bytes, records: Records, positions: Sequence[int]) -> None:
    """Reads the files at these positions to their ends, and fills the blank entries behind them.

    A file that is damaged is left with `entry_bytes` of 0, and not `on_gpu`.
    """
    chosen = np.array(positions, np.int64)
    _scan_files(data, records, chosen, workspace.buffers(int(records["size"][chosen].max())))


def cut_windows(
    data: Bytes, records: Records, requests: Sequence[Sequence[int]], allocate: Callable[[int], Bytes]
) -> tuple[memoryview, list[Piece]]:
    """Makes a small JPEG for each window, without decoding anything.

    Args:
        data: The files of a batch, with their entries.
        records: Their records.
        requests: For each window: its file's position, a downscale, and its left, top, right and bottom.
        allocate: Returns that many bytes.

    Returns:
        One buffer, and where each JPEG is in it.
    """
    asked = np.array(requests, np.int64)
    sizes = records["size"][asked[:, 0]]
    pieces = np.zeros((len(asked), _PIECE_FIELDS), np.int64)
    out = allocate(int(sizes.sum()) + _PREAMBLE_ROOM * len(sizes))
    _cut_windows(data, records, asked, workspace.buffers(int(sizes.max())), out, pieces)
    return out.data, [*map(Piece._make, pieces.tolist())]


def decode_piece(buffer: memoryview, piece: Piece, color: Color, downscale: int) -> Patch:
    """Decodes one result of `cut_windows`.

    Raises:
        ValueError: Something is amiss. Decoding the file by itself then tells damage from a harmless quirk.
    """
    start, end, x, y, width, height, components = piece
    return Patch(decode_jpeg(buffer[start:end], components, width, height, color, downscale), x, y)


@kernel
def _scan_files(data: Bytes, records: Records, positions: NDArray[np.int64], buffers: SpliceBuffers) -> None:
    room = np.empty(2 * _PREAMBLE_ROOM, np.uint8)
    for position in positions:
        record = records[position]
        adopt_entry(data, record)
        zero = position * 0  # no literal, so that `splice` compiles for one signature alone
        _splice_file(data, record, (zero, zero, zero, zero), zero, zero, room, buffers)
        if _index_of(data, record)[SEAL] == 0:
            record["entry_bytes"] = 0
            record["on_gpu"] = False


@kernel
def _cut_windows(
    data: Bytes,
    records: Records,
    requests: NDArray[np.int64],
    buffers: SpliceBuffers,
    out: Bytes,
    pieces: NDArray[np.int64],
) -> None:
    room = np.empty(2 * _PREAMBLE_ROOM, np.uint8)
    used = 0
    for number in range(len(requests)):
        request, piece = requests[number], pieces[number]
        record = records[request[0]]
        downscale = request[1]
        full_width, full_height = _wide(record["width"]), _wide(record["height"])
        left, right, x, width = cover(
            request[2], request[4], downscale, _wide(record["mcu_width"]), full_width
        )
        upper, lower, y, height = cover(
            request[3], request[5], downscale, _wide(record["mcu_height"]), full_height
        )
        if width * height < _WORTH_A_SPLICE * full_width * full_height:
            jpeg = buffers[-1][
                : _splice_file(data, record, (left, upper, right, lower), width, height, room, buffers)
            ]
        else:
            jpeg = data[record["start"] :][: record["size"]]
            x, y, width, height = 0, 0, full_width, full_height
        if used + len(jpeg) <= len(out):
            piece[0], piece[1] = used, append(jpeg, out, used)
            piece[2], piece[3], piece[4], piece[5] = x, y, width, height
            piece[6] = record["components"]
            used += len(jpeg)


@inline
def _index_of(data: Bytes, record: Any) -> Any:
    return data[record["entry_start"] :][record["index_offset"] : record["entry_bytes"]].view(np.int64)


@inline
def _splice_file(
    data: Bytes, record: Any, mcus: Any, width: Any, height: Any, room: Bytes, buffers: SpliceBuffers
) -> Any:
    """Calls `splice` for a rectangle of MCUs, which covers `width` × `height` pixels."""
    file = data[record["start"] :][: record["size"]]
    segments = _segments(file, data[record["entry_start"] :], record, width, height, room)
    columns = -(-_wide(record["width"]) // _wide(record["mcu_width"]))
    rows = -(-_wide(record["height"]) // _wide(record["mcu_height"]))
    shape = _wide(record["scan_start"]), _wide(record["restart"]), columns, rows
    return splice(file, segments, shape, _index_of(data, record), mcus, buffers) if len(segments[0]) else 0


@inline
def _segments(
    file: Bytes, entry: Bytes, record: Any, width: Any, height: Any, room: Bytes
) -> tuple[Bytes, Bytes, Bytes, Bytes]:
    """Returns what `splice` takes, for a JPEG of this size. Tables that do not fit give no preamble."""
    table_starts = pointer(address_of(entry) + _HEADER_BYTES, np.uint32)
    opening = _HEADER_BYTES + 4 * _wide(record["table_count"])
    scan = opening + _wide(record["opening_bytes"])
    blocks = scan + _wide(record["scan_bytes"])
    preamble = append(entry[opening:scan], room, 0)
    huffman = _PREAMBLE_ROOM  # the Huffman tables alone are gathered in the second half of the room
    room[7], room[8], room[9], room[10] = height >> 8, height, width >> 8, width
    for table in range(record["table_count"]):
        at = _wide(table_starts[table])
        end = at + 2 + 256 * _wide(file[at + 2]) + _wide(file[at + 3])
        if preamble + end - at > _PREAMBLE_ROOM:
            preamble = 0
            break
        preamble = append(file[at:end], room, preamble)
        if file[at + 1] == DHT:
            huffman = append(file[at + 4 : end], room, huffman)
    end = blocks + _wide(record["block_bytes"])
    return room[:preamble], room[_PREAMBLE_ROOM:huffman], entry[scan:blocks], entry[blocks:end]


@inline
def _wide(number: Any) -> Any:
    """Returns a number as int64. Numba's `int` leaves an unsigned number unsigned."""
    return np.int64(number)
