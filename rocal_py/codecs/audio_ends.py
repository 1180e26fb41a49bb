"""Finds audio that goes on past the length that it states. libsndfile would drop the rest with no word."""

import io
import re
from typing import Literal

AudioFile = io.FileIO | io.BytesIO

MAX_TRAILER_BYTES = 2**12
"""So much may follow the samples unexplained, as padding or a tag."""

_MAX_CHUNKS = 1000
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_ID3V1_BYTES = 128
_MAX_FLAC_FRAME_BYTES = 2**18
_FLAC_SYNC = re.compile(rb"\xff[\xf8\xf9]")
_FLAC_BLOCKS = (0, 192, *(576 << k for k in range(4)), 0, 0, *(256 << k for k in range(8)))
"""The samples in a FLAC frame, by the code in its header. 6 and 7 say that the number follows."""


def bytes_at(file: AudioFile, start: int, count: int) -> bytes:
    """Returns so many bytes of a file, or fewer at its end."""
    file.seek(start)
    return file.read(count)


def past_id3(file: AudioFile, start: int = 0) -> int:
    """Returns the position after the ID3v2 tag at `start`, or `start` if there is none."""
    if not (head := bytes_at(file, start, 10)).startswith(b"ID3"):
        return start
    return start + 10 + sum(byte << 7 * k for k, byte in enumerate(head[:5:-1]))


def chunks_go_on(file: AudioFile, size: int) -> bool:
    """Returns whether the samples of a WAV or an AIFF file are followed by many bytes that are no chunks."""
    head = bytes_at(file, 0, 36)
    order: Literal["big", "little"] = "big" if head[:4] in (b"FORM", b"RIFX") else "little"
    position, has_samples, padding = 12, False, 0
    for _ in range(_MAX_CHUNKS):
        if size - position <= MAX_TRAILER_BYTES:
            break
        chunk = bytes_at(file, position, 9)
        if padding and not chunk[0]:  # some programs do not pad a chunk of odd size
            chunk, position = chunk[1:], position + 1
        name, count = chunk[:4], int.from_bytes(chunk[4:8], order)
        if name == b"data" and head[:4] == b"RF64":
            count = int.from_bytes(head[28:], order)
        if not _CHUNK_NAME.fullmatch(name) or position + 8 + count > size:
            return has_samples and size - past_id3(file, position) > MAX_TRAILER_BYTES
        has_samples |= name in (b"data", b"SSND")
        position, padding = position + 8 + count, count % 2
    return False


def mp3_goes_on(file: AudioFile, size: int, end: int) -> bool:
    """Returns whether further frames follow an MP3's stated last byte, as when files have been joined."""
    if size - end <= MAX_TRAILER_BYTES:
        return False
    end += _ID3V1_BYTES * (bytes_at(file, end, 3) == b"TAG")
    return bytes_at(file, past_id3(file, end), 2) >= b"\xff\xe0"  # a frame starts with 11 set bits


def flac_goes_on(file: AudioFile, size: int, length: int) -> bool:
    """Returns whether a FLAC file's last frame ends after so many samples."""
    info = bytes_at(file, past_id3(file), 18)
    block, frame_bytes = int.from_bytes(info[10:12]), int.from_bytes(info[15:18])
    count = min(frame_bytes or _MAX_FLAC_FRAME_BYTES, _MAX_FLAC_FRAME_BYTES) + _ID3V1_BYTES
    tail = bytes_at(file, max(size - count, 0), count)
    tail = tail[:-_ID3V1_BYTES] if tail[-_ID3V1_BYTES:].startswith(b"TAG") else tail
    for start in reversed([sync.start() for sync in _FLAC_SYNC.finditer(tail)]):
        if end := _flac_frame_end(tail[start : start + 16].ljust(16), block):
            # Samples can look like a header by chance. The checksum of a whole frame is slow, but sure.
            return end > length and not _crc(tail[start:], 0x18005)
    return False


def _flac_frame_end(head: bytes, block: int) -> int:
    """Returns the samples up to the end of the frame with this header, or 0 if it is no header."""
    block_code, rate_code = divmod(head[2], 16)
    ones = 8 - (head[4] ^ 0xFF).bit_length()  # the frame's number is coded as in UTF-8
    number, after = head[4] & (0x7F >> ones), 4 + max(ones, 1)
    for byte in head[5:after]:
        number = number << 6 | byte & 0x3F
    block_bytes, rate_bytes = {6: 1, 7: 2}.get(block_code, 0), {12: 1, 13: 2, 14: 2}.get(rate_code, 0)
    if _crc(head[: after + block_bytes + rate_bytes + 1], 0x107):
        return 0
    first = number if head[1] & 1 else number * block  # where blocks vary, the number counts samples
    return first + (_FLAC_BLOCKS[block_code] or int.from_bytes(head[after : after + block_bytes]) + 1)


def _crc(data: bytes, polynomial: int) -> int:
    """Returns a cyclic redundancy check, which is 0 for data that ends in its own."""
    width, remainder = polynomial.bit_length() - 1, 0
    for byte in data:
        remainder ^= byte << (width - 8)
        for _ in range(8):
            remainder <<= 1
            remainder ^= polynomial * (remainder >> width)
    return remainder
