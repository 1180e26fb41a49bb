"""Finds the parts of HEVC frames that the decoder has not written.

Damage can end a slice early. FFmpeg reports nothing then, and the rest of the frame shows whatever its buffer
held before. New buffers hold zeros, which no real colour has in both planes of chroma. So used frames are
wiped before the decoder gets their buffers back, and zeros in a new frame are a hole.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from rocal_py.codecs.video.color import Colors, plane_values
from rocal_py.errors import DecodeError

_HELD_FRAMES = 16
"""By then the decoder hardly ever refers to a frame. One that it does is not wiped."""
_GRID = 8
"""The side of the smallest block that a slice can end at, in pixels of chroma."""


def without_holes(frames: Iterable[Any]) -> Iterator[Any]:
    """Yields a decoder's frames, which must not be used for long. Raises `DecodeError` at one with a hole."""
    held: deque[Any] = deque()
    for frame in frames:
        if (colors := Colors.of(frame)).is_yuv:
            u, v = (plane[::-_GRID, ::-_GRID] for plane in _chroma(frame, colors))
            if not (u | v).all():
                raise DecodeError("the video is damaged: a part of a frame is missing")
            held.append(frame)
        yield frame
        if len(held) > _HELD_FRAMES:
            _wipe(held.popleft())


def _wipe(frame: Any) -> None:
    frame.make_writable()  # which copies it, if the decoder still needs it
    for plane in _chroma(frame, Colors.of(frame)):
        plane.fill(0)


def _chroma(frame: Any, colors: Colors) -> list[Any]:
    return [plane_values(plane, colors) for plane in frame.planes[1:3]]
