"""A video's index: what its frames are like, when each is shown, and which packets it needs.

Frames are numbered in the order that a decoder gives them from the start. A header's count is never used.
"""

import io
import json
from array import array
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import ORIENTATIONS
from rocal_py.codecs.video.color import Colors
from rocal_py.codecs.video.container import decoded, open_stream, packets_of
from rocal_py.codecs.video.stated_size import stated_size
from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_VIDEO_FRAMES

VERSION = 2
"""Raise it when an index or a crop changes, so that cached ones are not used."""

PACKET = np.dtype([("position", np.int64), ("size", np.int64), ("pts", np.int64), ("is_key", np.int64)])
FRAME = np.dtype([("time", np.float64), ("packet", np.int32), ("key", np.int32)])
"""Its seconds since the first frame, its packet, and the packet from which decoding must start for it."""

_TIMED_CONTAINERS = {"mov", "matroska", "mpegts", "flv", "ivf"}
"""These store the time at which each packet is shown. AVI, for one, does not."""
_ONE_FRAME_A_PACKET = {"h264", "hevc", "vp9", "av1", "mpeg2video", "mjpeg", "prores", "dnxhd", "png"}
_MISSING = -(2**63)
_USUAL_RATE = 25
_DURATION_SLACK = 0.5  # seconds


class Header(NamedTuple):
    """What all frames of a video share."""

    width: int
    height: int
    orientation: int
    """How to turn them upright, as an EXIF orientation."""
    pixel_format: str
    colors: Colors
    codec: str
    """The name of FFmpeg's decoder."""
    extradata: str
    """What the decoder needs besides the packets, in hexadecimal."""
    in_place: bool
    """Whether each packet's bytes lie at its position in the file, so that no demuxer is needed."""

    @property
    def upright_size(self) -> tuple[int, int]:
        """The height and the width of a frame as it is shown."""
        return (self.width, self.height) if ORIENTATIONS[self.orientation, 0] else (self.height, self.width)

    def check(self, frame: Any) -> None:
        """Raises `DecodeError` unless a decoded frame is like the first."""
        if (frame.width, frame.height, frame.format.name) != (self.width, self.height, self.pixel_format):
            raise DecodeError(
                f"its frames change from {self.width} × {self.height} {self.pixel_format} to {frame.width} × "
                f"{frame.height} {frame.format.name}; encode it again with one size"
            )
        if self.colors.contradicts(frame):
            raise DecodeError("its colour matrix or range changes on the way; encode it again with one")


class VideoIndex(NamedTuple):
    """All that is needed to decode any frame of a video."""

    header: Header
    frames: NDArray[Any]
    """A `FRAME` for each."""
    packets: NDArray[Any]
    """A `PACKET` for each, in the order of decoding. Empty if only counting from the start finds a frame."""

    def to_bytes(self) -> bytes:
        """Returns the index as a cache keeps it."""
        line = json.dumps([len(self.frames), self.header]).encode()
        return b"".join([line, b"\n", self.frames.tobytes(), self.packets.tobytes()])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Returns the index that `to_bytes` was called on."""
        start = data.index(b"\n") + 1
        count, fields = json.loads(data[:start])
        header = Header(*fields)
        frames = np.frombuffer(data, FRAME, count, start)
        packets = np.frombuffer(data, PACKET, offset=start + frames.nbytes)
        return cls(header._replace(colors=Colors(*header.colors)), frames, packets)


def read_index(file: BinaryIO) -> VideoIndex:
    """Reads a video's packets, and decodes its first frame. If its times cannot be trusted, it decodes all.

    Raises:
        DecodeError: The file is no video, has no frames, is cut short, or is past a limit.
    """
    with open_stream(file) as stream:
        _check_size(file, _container_of(stream))
        scan = _Scan(stream)
        if (first := next(decoded(stream.codec_context, scan.packets), None)) is None:
            raise DecodeError("the video has no frames")
        for _ in scan.packets:
            pass
        header = _header_of(stream, first, scan.in_place)
        if index := scan.index(header, first):
            return index
    return _counted_index(file, header)


class _Scan:
    """One pass over a stream's packets, which notes where each is."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._container = _container_of(stream)
        self._rows = array("q")
        self._hidden: list[int] = []
        """The packets that an edit list keeps from being shown. Others may still refer to them."""
        self.in_place = self._container == "mov"
        self.packets = self._read()

    def _read(self) -> Iterator[Any]:
        for number, packet in enumerate(self._demux()):
            _check_length(number + 1)
            if packet.is_corrupt:
                raise DecodeError(f"the video is damaged or cut short, at its packet {number:,}")
            pts, is_key = packet.pts, packet.is_keyframe
            self._rows.extend((packet.pos or 0, packet.size, _MISSING if pts is None else pts, is_key))
            if is_key:
                self.in_place &= not packet.has_sidedata("new_extradata")
            if packet.is_discard:
                self._hidden.append(number)
            yield packet

    def _demux(self) -> Iterator[Any]:
        """Yields the stream's packets. FFmpeg ends quietly at the zeros of a partly copied Matroska file."""
        container = self._stream.container
        if self._container != "matroska":
            yield from packets_of(self._stream)
            return
        reached = 0.0
        for packet in container.demux():
            if packet.size and packet.pts is not None:
                reached = max(reached, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            if packet.size and packet.stream_index == self._stream.index:
                yield packet
        if reached + _DURATION_SLACK < (stated := (container.duration or 0) / 1e6):
            raise DecodeError(f"the video is cut short: it ends at {reached:.1f} of {stated:.1f} seconds")

    def index(self, header: Header, first: Any) -> VideoIndex | None:
        """Returns the index that the packets' times give, or None if those may not match the frames."""
        packets = np.frombuffer(self._rows, PACKET)
        pts, keys = packets["pts"], np.flatnonzero(packets["is_key"])
        shown = np.delete(np.arange(len(packets)), self._hidden)
        order = shown[np.argsort(pts[shown])]
        decoder = self._stream.codec_context
        is_intra = len(keys) == len(packets)
        lacks_reordering = decoder.has_b_frames and not is_intra and (np.diff(pts) > 0).all()
        if not (
            self._container in _TIMED_CONTAINERS
            and decoder.codec.canonical_name in _ONE_FRAME_A_PACKET
            and packets["is_key"][0]
            and pts.min() != _MISSING
            and np.diff(pts[order]).all()
            and (np.diff(pts[keys]) > 0).all()
            and [first.pts] == pts[order[:1]].tolist()
            and not (lacks_reordering or first.interlaced_frame)
        ):
            return None
        frames = np.empty(len(order), FRAME)
        frames["time"] = (pts[order] - first.pts) * float(self._stream.time_base)
        frames["packet"] = order
        # In an open GOP, a frame may follow a key frame in the file and yet be shown before it.
        passed = np.minimum(keys.searchsorted(order, "right"), pts[keys].searchsorted(pts[order], "right"))
        frames["key"] = keys[np.maximum(passed - 1, 0)]
        return VideoIndex(header, frames, packets)


def _counted_index(file: BinaryIO, header: Header) -> VideoIndex:
    """Decodes a whole video, to count its frames."""
    stamps = array("q")
    with open_stream(file) as stream:
        for frame in decoded(stream.codec_context, packets_of(stream)):
            stamps.append(_MISSING if frame.pts is None else frame.pts)
            _check_length(len(stamps))
        pts = np.array(stamps)
        frames = np.zeros(len(pts), FRAME)
        if pts.min() != _MISSING and (np.diff(pts) > 0).all():
            frames["time"] = (pts - pts[0]) * float(stream.time_base)
        else:
            frames["time"] = np.arange(len(pts)) / float(stream.guessed_rate or _USUAL_RATE)
    return VideoIndex(header, frames, np.empty(0, PACKET))


def _container_of(stream: Any) -> str:
    return str(stream.container.format.name).partition(",")[0]


def _check_size(file: BinaryIO, container: str) -> None:
    """Raises `DecodeError` if a file is cut short. It leaves the file where the demuxer has it."""
    position, size = file.tell(), file.seek(0, io.SEEK_END)
    if size < (stated := stated_size(file, container, size)):
        raise DecodeError(f"the video is cut short: it has {size:,} bytes, and should have {stated:,}")
    file.seek(position)


def _check_length(frames: int) -> None:
    if frames > MAX_VIDEO_FRAMES:
        raise DecodeError(f"the video has over {MAX_VIDEO_FRAMES:,} frames, which is the limit; cut it up")


def _header_of(stream: Any, frame: Any, in_place: bool) -> Header:
    decoder = stream.codec_context
    return Header(
        frame.width,
        frame.height,
        _orientation_of(frame),
        frame.format.name,
        Colors.of(frame),
        decoder.name,
        (decoder.extradata or b"").hex(),
        in_place,
    )


def _orientation_of(frame: Any) -> int:
    """Returns the EXIF orientation that is nearest to a frame's display matrix."""
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    (xx, yx, _), (xy, yy, _), _ = np.frombuffer(side_data, np.int32).reshape(3, 3).tolist()
    moves = [True, xy < 0, yx < 0] if abs(yx) > abs(xx) else [False, xx < 0, yy < 0]
    return int(ORIENTATIONS.tolist().index(moves, 1))
