"""Reads how many bytes a video's container says that it has. FFmpeg ends quietly where a file is cut."""

import struct
from collections.abc import Callable
from typing import BinaryIO

_HEAD = 1024  # bytes
_BOX, _CHUNK = struct.Struct(">I4s"), struct.Struct("<4sI")
_SEGMENT = b"\x18\x53\x80\x67"
_FLV_SIZE = b"\x00\x08filesize\x00"
_SYNC = 0x47
_TS_PACKET = 188


def stated_size(file: BinaryIO, container: str, size: int) -> int:
    """Returns the bytes that a file of `size` should have at least, or 0 if it does not say."""
    return _READERS[container](file, size) if container in _READERS else 0


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    """Returns some bytes, with zeros for those past the end."""
    file.seek(start)
    return file.read(count).ljust(count, b"\0")


def _of_mp4(file: BinaryIO, size: int) -> int:
    """Returns the end of the last box of packets or of their tables. Anything may follow that."""
    end = stated = 0
    while end < size:
        length, kind = _BOX.unpack_from(box := _read(file, end, 16))
        if (length := int.from_bytes(box[8:]) if length == 1 else length) < _BOX.size:
            break
        end += length
        stated = end if kind in (b"mdat", b"moof") else stated
    return stated


def _of_matroska(file: BinaryIO, size: int) -> int:
    """Returns the end of the segment. Its length is a number whose first set bit tells its width."""
    head = _read(file, 0, _HEAD)
    if (start := head.find(_SEGMENT, 0, -8) + len(_SEGMENT)) < len(_SEGMENT):
        return 0
    width = 9 - head[start].bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(head[start : start + width]) & unknown
    return 0 if length == unknown else start + width + length


def _of_avi(file: BinaryIO, size: int) -> int:
    """Returns the end of the last RIFF chunk, less a header, which some writers count by mistake."""
    end = 0
    while True:
        kind, length = _CHUNK.unpack(_read(file, end + end % 2, _CHUNK.size))
        if kind != b"RIFF" or length in (0, 2**32 - 1):  # a pipe leaves it unknown
            return max(end - _CHUNK.size, 0)
        end += end % 2 + _CHUNK.size + length


def _of_flv(file: BinaryIO, size: int) -> int:
    value = _read(file, 0, _HEAD).partition(_FLV_SIZE)[2][:8]
    (stated,) = struct.unpack(">d", value.ljust(8, b"\0"))
    return int(stated) if 0 < stated < 2**63 else 0


def _of_transport_stream(file: BinaryIO, size: int) -> int:
    """Returns the end of the last packet. In M2TS, each has four bytes before it."""
    head = _read(file, 0, _HEAD)
    for prefix in 0, 4:
        if {*head[prefix :: (length := prefix + _TS_PACKET)]} == {_SYNC}:
            return size + -size % length
    return 0


_READERS: dict[str, Callable[[BinaryIO, int], int]] = {
    "mov": _of_mp4,
    "matroska": _of_matroska,
    "avi": _of_avi,
    "flv": _of_flv,
    "mpegts": _of_transport_stream,
}
