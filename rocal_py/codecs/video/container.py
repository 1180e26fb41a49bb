"""Opens a video's container and its decoder, in a way that keeps FFmpeg to the one file that it is given."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

from rocal_py.codecs.video.holes import without_holes
from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_FRAME_PIXELS
from rocal_py.system.extras import requires_extra

_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,ivf"
"""Playlists, such as HLS and concat, name other files, and so are not among these."""
_DEMUXER_OPTIONS = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
_DECODER_OPTIONS = {"max_pixels": str(MAX_FRAME_PIXELS)}
_HIDES_DAMAGE = "hevc"
"""Unless told to stop, this decoder passes over damage, and does not flag the frame."""


def pyav() -> Any:
    """Returns the module `av`, or raises an error that says how to install it."""
    with requires_extra("video"):
        import av
    return av


@contextlib.contextmanager
def ffmpeg_errors() -> Iterator[None]:
    """Turns an error of FFmpeg's in the `with` block into a `DecodeError`."""
    try:
        yield
    except pyav().FFmpegError as error:
        raise DecodeError(f"the video is damaged: {error.strerror}") from error


@contextlib.contextmanager
def open_stream(file: BinaryIO) -> Iterator[Any]:
    """Gives a file's video stream, with its decoder ready.

    Raises:
        DecodeError: The file is no video, or its frames are too large.
    """
    av = pyav()
    if not file.seek(0, io.SEEK_END):
        raise DecodeError("the file is empty")
    file.seek(0)
    try:
        container = av.open(file, "r", container_options=_DEMUXER_OPTIONS, options=_DECODER_OPTIONS)
    except av.FFmpegError as error:
        raise DecodeError(
            "the file is cut short, or is no MP4, MOV, Matroska, WebM, AVI, MPEG, FLV, Ogg, ASF or IVF video"
        ) from error
    with container, ffmpeg_errors():
        cover = av.stream.Disposition.attached_pic
        stream = next((one for one in container.streams.video if not one.disposition & cover), None)
        if stream is None or stream.codec_context is None:
            raise DecodeError("the file has no video stream that FFmpeg can decode")
        decoder = stream.codec_context
        if decoder.width * decoder.height > MAX_FRAME_PIXELS:
            raise DecodeError(
                f"its frames are {decoder.width:,} × {decoder.height:,}; "
                f"the limit is {MAX_FRAME_PIXELS:,} pixels"
            )
        _configure(decoder)
        yield stream


def new_decoder(codec: str, extradata: bytes, width: int, height: int) -> Any:
    """Returns a decoder that belongs to no container."""
    decoder = pyav().CodecContext.create(codec, "r")
    decoder.extradata = extradata or None
    decoder.width, decoder.height = width, height
    _configure(decoder)
    return decoder


def packets_of(stream: Any) -> Iterator[Any]:
    """Yields a stream's packets, from where its container stands."""
    return (packet for packet in stream.container.demux(stream) if packet.size)


def decoded(decoder: Any, packets: Iterable[Any]) -> Iterator[Any]:
    """Yields the frames of some packets in the order that they are shown. Each is valid until the next.

    Raises:
        DecodeError: The decoder has had to make up a part of a frame.
    """
    frames = (_checked(frame) for packet in chain(packets, [None]) for frame in decoder.decode(packet))
    return without_holes(frames) if decoder.name == _HIDES_DAMAGE else frames


def _checked(frame: Any) -> Any:
    if frame.is_corrupt:
        raise DecodeError("the video is damaged: a frame cannot be decoded in full")
    return frame


def _configure(decoder: Any) -> None:
    decoder.thread_count = 1  # the engine's threads take a video each
    decoder.options = _DECODER_OPTIONS | (
        {"err_detect": "explode+crccheck"} if decoder.name == _HIDES_DAMAGE else {}
    )
