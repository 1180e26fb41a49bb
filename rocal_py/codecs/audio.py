"""Reads the headers of audio files, and decodes windows of them, through soundfile.

libsndfile is forgiving: it gives what there is of a file that is cut short, and it guesses the length of
some. So a header is checked against its file here, and a window comes whole or not at all.
"""

import contextlib
import functools
import io
import os
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.audio_ends import (
    MAX_TRAILER_BYTES,
    AudioFile,
    bytes_at,
    chunks_go_on,
    flac_goes_on,
    mp3_goes_on,
    past_id3,
)
from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_AUDIO_VALUES, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from rocal_py.system.buffers import scratch_array
from rocal_py.system.extras import requires_extra

Frames = NDArray[np.int16] | NDArray[np.float32]
"""Decoded audio, as (frames, channels). A frame is one sample of each channel."""

_PRE_ROLL, _VORBIS_PRE_ROLL = 2**14, 2**12
"""Frames that a lossy decoder is given before a window, to refill its state after a seek."""
_BLOCK_VALUES = 2**18
_UNKNOWN_LENGTH = 2**63 - 1
_STREAMED_SIZES = range(0x7F000000, 2**32)
"""What programs that write to a pipe give as the size of a WAV or an AIFF file."""
_MAX_FRAMES_PER_BYTE = 64
"""Only silence packs more tightly, so a file that claims more must show its end before it is believed."""
_SHORT_FRAMES = 2**20
_MAX_OGG_PAGE_BYTES = 65_307
_OGG_PAGE = struct.Struct("<5xBq4s8xB")  # flags, position, stream, number of segments
_OGG_LAST_PAGE = 4
_OGG_FIRST_PAGES_BYTES = 512
"""Streams that play together each have a short first page, and those start the file."""
_XING_FRAMES, _XING_BYTES = 1, 2  # flags

# These search libsndfile's log, which is the only place where it tells what it has passed over.
_WRONG_SIZE = re.compile(r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.M)
_OGG_HOLE = "reports a hole"


class AudioHeader(NamedTuple):
    """What is known of an audio file before it is decoded."""

    length: int
    """In frames."""
    rate: int
    channels: int
    format: str
    subtype: str
    """soundfile's name for the encoding, such as `PCM_16` or `VORBIS`."""
    last_seek: int
    """The last frame at which decoding can start."""

    def to_bytes(self) -> bytes:
        """Returns the header as a cache holds it."""
        return " ".join(map(str, self)).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> "AudioHeader":
        """Undoes `to_bytes`."""
        length, rate, channels, format, subtype, last_seek = data.decode().split()
        return cls(int(length), int(rate), int(channels), format, subtype, int(last_seek))

    @property
    def dtype(self) -> str:
        """The type that it is decoded to. libsndfile copies 16 bits far faster than it converts them."""
        return "int16" if self.subtype == "PCM_16" else "float32"

    @property
    def is_compressed(self) -> bool:
        """Whether decoding costs more than reading."""
        return self.format in ("FLAC", "OGG", "MP3")

    @property
    def seeks_exactly(self) -> bool:
        """Whether a frame decodes to the same bits wherever decoding has started."""
        return self.format != "MP3" and self.subtype != "OPUS"


@functools.cache
def sound_file_class() -> Any:
    """Returns soundfile's class of files, made to read straight on. Raises if soundfile is not installed."""
    with requires_extra("audio"):
        import soundfile

    class SoundFile(soundfile.SoundFile):  # type: ignore[misc]
        """A file that does not seek after each read, which is slow, and can fail at a FLAC's end."""

        def seekable(self) -> bool:
            return False

    return SoundFile


def read_header(file: AudioFile) -> AudioHeader:
    """Returns a file's header, with its true length.

    Raises:
        DecodeError: The file is no audio, holds none, is cut short, or has a false length.
    """
    size = file.seek(0, os.SEEK_END)
    header = _short_flac_header(file) or _checked_header(file, size)
    if header.format == "FLAC" and flac_goes_on(file, size, header.length):
        raise _goes_on_error(header)
    if not header.length:
        raise DecodeError("it holds no samples")
    if not MIN_SAMPLE_RATE <= header.rate <= MAX_SAMPLE_RATE:
        raise DecodeError(
            f"its sample rate is {header.rate:,} Hz; the limits are {MIN_SAMPLE_RATE} and {MAX_SAMPLE_RATE:,}"
        )
    return header


def _short_flac_header(file: AudioFile) -> AudioHeader | None:
    """Reads a short FLAC file's header in a tenth of libsndfile's time. `decode` checks it."""
    head = bytes_at(file, 0, 26)
    bits = int.from_bytes(head[18:])  # 20 of the rate, 3 of the channels, 5 of the depth, 36 of the length
    length, depth = bits % 2**36, (bits >> 36) % 32 + 1
    if not (head[:4] == b"fLaC" and len(head) == 26 and 0 < length <= _SHORT_FRAMES and depth in (16, 24)):
        return None
    return AudioHeader(length, bits >> 44, (bits >> 41) % 8 + 1, "FLAC", f"PCM_{depth}", length)


def _checked_header(file: AudioFile, size: int) -> AudioHeader:
    with _opened(file) as sound:
        length = sound.frames
        header = AudioHeader(length, sound.samplerate, sound.channels, sound.format, sound.subtype, length)
        if not header.is_compressed:
            _check_uncompressed(file, header, size, sound.extra_info)
        elif length == _UNKNOWN_LENGTH:
            length = _frames_left(sound)
        elif length > (_SHORT_FRAMES if header.format == "FLAC" else _MAX_FRAMES_PER_BYTE * size):
            _check_end(sound, file, header)
    if header.format == "MP3":
        length = _mp3_length(file, header._replace(length=length), size)
    last_seek = _last_ogg_seek(file, size, header) if header.format == "OGG" else length
    return header._replace(length=length, last_seek=last_seek)


def decode(file: AudioFile, header: AudioHeader, start: int, stop: int) -> Frames:
    """Returns the frames from `start` up to `stop`, which lie within the header's length.

    Raises:
        DecodeError: The file is damaged there, or is not as long as its header says.
    """
    if (values := (stop - start) * header.channels) > MAX_AUDIO_VALUES:
        raise DecodeError(f"{values:,} samples of it are wanted at once; the limit is {MAX_AUDIO_VALUES:,}")
    frames: Frames = scratch_array(stop - start, header.channels, header.dtype)
    pre_roll = _VORBIS_PRE_ROLL if header.subtype == "VORBIS" else _PRE_ROLL * (not header.seeks_exactly)
    first = max(min(start, header.last_seek) - pre_roll, 0)
    with _opened(file) as sound:
        if (sound.samplerate, sound.channels) != (header.rate, header.channels):
            raise DecodeError("it has changed while it was being read")
        if first:
            sound.seek(first)
        _frames_left(sound, start - first)
        if len(sound.read(out=frames)) < len(frames) or (pre_roll and _OGG_HOLE in sound.extra_info):
            raise _cut_short_error(header)
        if header.format == "FLAC" and stop == header.length:
            _check_nothing_follows(file, header)
        elif header.format == "FLAC" and header.length <= _SHORT_FRAMES:  # a longer one has been checked
            _check_end(sound, file, header)
    if header.subtype in ("FLOAT", "DOUBLE") and not np.isfinite(frames).all():
        raise DecodeError("it holds samples that are infinite or not a number")
    return frames


def write_audio(file: Any, frames: NDArray[Any], rate: int, format: str) -> None:
    """Writes frames from -1 to 1 to a path or a file, in 16 bits. `format` is WAV or FLAC."""
    channels = frames.shape[1] if frames.ndim > 1 else 1
    with sound_file_class()(file, "w", rate, channels, "PCM_16", format=format) as sound:
        sound.write(frames)


@contextlib.contextmanager
def _opened(file: AudioFile) -> Iterator[Any]:
    """Gives a file as soundfile's, and turns libsndfile's errors into `DecodeError`."""
    sound_file = sound_file_class()
    file.seek(0)
    try:
        # With a descriptor libsndfile reads without the GIL. It closes that even if it refuses the file.
        with sound_file(os.dup(file.fileno()) if isinstance(file, io.FileIO) else file) as sound:
            yield sound
    except RuntimeError as error:
        raise DecodeError(_why_unreadable(file, getattr(error, "error_string", str(error)))) from None


def _why_unreadable(file: AudioFile, reason: str) -> str:
    if not (head := bytes_at(file, 0, 8)):
        return "it is empty"
    if head[4:] == b"ftyp" or head[:2] in (b"\xff\xf1", b"\xff\xf9"):
        return "it is AAC or MP4, which soundfile cannot decode; convert it to FLAC"
    return f"it is damaged, or is no audio file (libsndfile: {reason.strip().rstrip('.')})"


def _goes_on_error(header: AudioHeader) -> DecodeError:
    return DecodeError(
        f"it goes on past the {header.length:,} samples that it states; "
        "its header is wrong, or it is several files joined"
    )


def _cut_short_error(header: AudioHeader) -> DecodeError:
    return DecodeError(
        f"it is cut short or damaged: it lacks some of the {header.length:,} samples that it states"
    )


def _frames_left(sound: Any, most: int = MAX_AUDIO_VALUES + 1) -> int:
    """Decodes up to so many frames, and returns how many there were."""
    block = np.empty((min(most, _BLOCK_VALUES // sound.channels), sound.channels), np.float32)
    count = 0
    while count < most and (more := len(sound.read(out=block[: most - count]))):
        count += more
    if count > MAX_AUDIO_VALUES:
        raise DecodeError(
            f"it does not state its length, which is past the limit of {MAX_AUDIO_VALUES:,} samples"
        )
    return count


def _check_end(sound: Any, file: AudioFile, header: AudioHeader) -> None:
    """Raises `DecodeError` unless the last frame is where the header says."""
    try:
        sound.seek(header.length - 1)
        is_there = _frames_left(sound, 1)
    except RuntimeError:
        is_there = False
    if not is_there:
        raise _cut_short_error(header)
    if header.format == "FLAC":
        _check_nothing_follows(file, header)


def _check_nothing_follows(file: AudioFile, header: AudioHeader) -> None:
    """Raises `DecodeError` if a decoder that has reached the stated end has left much of the file unread."""
    position = file.tell()
    if file.seek(0, os.SEEK_END) - position > MAX_TRAILER_BYTES:
        raise _goes_on_error(header)


def _check_uncompressed(file: AudioFile, header: AudioHeader, size: int, log: str) -> None:
    """Raises `DecodeError` if an uncompressed file has fewer or far more bytes of samples than it states."""
    for stated, found in _WRONG_SIZE.findall(log):
        if int(stated) > int(found) and int(stated) not in _STREAMED_SIZES:
            raise DecodeError(f"it is cut short: it states {int(stated):,} bytes, and has {int(found):,}")
    if chunks_go_on(file, size):
        raise _goes_on_error(header)
    # TIMIT's `.WAV` files are NIST SPHERE, whose stated length libsndfile ignores.
    count = header.format == "NIST" and re.search(rb"sample_count -i (\d+)", bytes_at(file, 0, 1024))
    if count and int(count[1]) > header.length * header.channels:  # some count all the channels
        raise _cut_short_error(header._replace(length=int(count[1])))


def _mp3_length(file: AudioFile, header: AudioHeader, size: int) -> int:
    """Returns an MP3's length. Only a Xing tag, which counts its frames and bytes, states that."""
    start = past_id3(file)
    tag = re.search(rb"(?:Xing|Info)\0\0\0(.)(.{8})", bytes_at(file, start, 64), re.DOTALL)
    if not (tag and tag[1][0] & _XING_FRAMES):
        return _measure_mp3(file, header.length, size)
    end = start + int.from_bytes(tag[2][4:])
    if not tag[1][0] & _XING_BYTES or end > size:
        with _opened(file) as sound:
            _check_end(sound, file, header)
    elif mp3_goes_on(file, size, end):
        raise _goes_on_error(header)
    return header.length


def _measure_mp3(file: AudioFile, guess: int, size: int) -> int:
    """Returns the length of an MP3 that states none. libsndfile guesses one, and reads no further."""
    for start in (max(guess - _PRE_ROLL, 0), 0):
        with _opened(file) as sound:
            sound.seek(start)
            length = start + _frames_left(sound, min(guess - start, MAX_AUDIO_VALUES + 1))
            if length == guess and size - file.tell() > MAX_TRAILER_BYTES:
                raise DecodeError(
                    "it has a variable bit rate and states no length, so soundfile would drop its end; "
                    "rewrite it with `ffmpeg -i OLD.mp3 -c copy NEW.mp3`"
                )
        if length > start:
            return length
    return 0


def _last_ogg_seek(file: AudioFile, size: int, header: AudioHeader) -> int:
    """Returns the frame at which an Ogg file's last page starts: a seek into Vorbis's lands beside its mark.

    Raises:
        DecodeError: The file ends within a page, or in a stream that it did not start with.
    """
    tail = bytes_at(file, max(size - 2 * _MAX_OGG_PAGE_BYTES, 0), 2 * _MAX_OGG_PAGE_BYTES)
    last, start = None, len(tail)
    while (start := tail.rfind(b"OggS\0", 0, start)) >= 0:
        body = start + _OGG_PAGE.size
        flags, position, stream, segments = _OGG_PAGE.unpack(tail[start:body].ljust(_OGG_PAGE.size))
        end = body + segments + sum(tail[body : body + segments])
        if last is not None and position >= 0:
            return header.length - int(last - position) * (header.subtype == "VORBIS")
        # A live recording may end with a whole page that is not marked as the last.
        if end == len(tail) or (flags & _OGG_LAST_PAGE and end < len(tail)):
            last = position
            if stream not in bytes_at(file, 0, _OGG_FIRST_PAGES_BYTES):
                raise _goes_on_error(header)
    if last is None:
        raise DecodeError("it is cut short: it ends within a page")
    return 0
