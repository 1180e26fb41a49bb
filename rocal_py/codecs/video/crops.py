"""Cuts a window out of decoded frames, and keeps it as planes, which is half the size of RGB."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from rocal_py.codecs.image import Bytes, Window
from rocal_py.codecs.video.color import Colors, planes_of, planes_to_rgb, rgb_matrix
from rocal_py.codecs.video.frames import decode_frames
from rocal_py.codecs.video.index import VideoIndex

_WINDOW = struct.Struct("<4q")


class Cut(NamedTuple):
    """A part of a video: one window of some frames."""

    frames: tuple[int, ...]
    """Their numbers, in rising order."""
    window: Window
    """In the frames as they are stored. Its left and top edges are those of a block of chroma."""

    @classmethod
    def around(cls, frames: Sequence[int], window: Window, colors: Colors) -> Self:
        """Returns the smallest that covers a window of these frames."""
        left, top, right, bottom = window
        left, top = left & -(1 << colors.shift_x), top & -(1 << colors.shift_y)
        return cls(tuple(sorted(set(frames))), (left, top, right, bottom))

    def widened(self, window: Window) -> Self:
        """Returns the cut with a window that also covers that of another."""
        own = self.window
        left, top = min(own[0], window[0]), min(own[1], window[1])
        return self._replace(window=(left, top, max(own[2], window[2]), max(own[3], window[3])))

    def plane_windows(self, colors: Colors) -> list[Window]:
        """Returns the window in each of the three planes."""
        left, top, right, bottom = self.window
        x, y = colors.shift_x, colors.shift_y
        return [self.window, *[(left >> x, top >> y, -(-right >> x), -(-bottom >> y))] * 2]

    def size(self, colors: Colors) -> int:
        """Returns the bytes of its `Crop`."""
        area = sum((right - left) * (bottom - top) for left, top, right, bottom in self.plane_windows(colors))
        return _WINDOW.size + len(self.frames) * area * colors.dtype.itemsize


class Crop:
    """The pixels of a `Cut`. `data` holds its window and then its planes, and is what a cache keeps."""

    def __init__(self, cut: Cut, colors: Colors, data: Bytes | None = None) -> None:
        self.cut = cut
        self._colors = colors
        if data is None:
            data = np.empty(cut.size(colors), np.uint8)
            _WINDOW.pack_into(data.data, 0, *cut.window)
        self.data = data
        self._windows = cut.plane_windows(colors)
        self._planes = []
        start = _WINDOW.size
        for left, top, right, bottom in self._windows:
            plane = np.ndarray((len(cut.frames), bottom - top, right - left), colors.dtype, data, start)
            self._planes.append(plane)
            start += plane.nbytes

    @classmethod
    def from_data(cls, data: Bytes, frames: tuple[int, ...], colors: Colors) -> Self:
        """Returns the crop of these frames that has this `data`."""
        return cls(Cut(frames, _WINDOW.unpack_from(data.data)), colors, data)

    def covers(self, window: Window) -> bool:
        """Whether a window lies within the crop's."""
        return self.cut.widened(window) == self.cut

    def fill(self, place: int, planes: Sequence[Any]) -> None:
        """Copies the window of a frame's planes. `place` is the frame's among the cut's."""
        for own, plane, (left, top, right, bottom) in zip(self._planes, planes, self._windows, strict=True):
            own[place] = plane[top:bottom, left:right]

    def to_rgb(self, window: Window) -> Bytes:
        """Returns the window of a `Cut` that it `covers`, as (frames, height, width, 3)."""
        assert self.covers(window)
        left, top, right, bottom = window
        colors = self._colors
        pixels = np.empty((len(self.cut.frames), bottom - top, 3 * (right - left)), np.uint8)
        first, second, third = self._planes
        x, y = left - self.cut.window[0], top - self.cut.window[1]
        planes_to_rgb(first, second, third, colors.shift_x, colors.shift_y, rgb_matrix(colors), x, y, pixels)
        return pixels.reshape(*pixels.shape[:2], -1, 3)


def decode_cuts(file: BinaryIO, index: VideoIndex, cuts: Sequence[Cut]) -> list[Crop]:
    """Returns the pixels of each cut, from one pass over the video. See `decode_frames`."""
    crops = [Crop(cut, index.header.colors) for cut in cuts]
    places = defaultdict(list)
    for crop in crops:
        for place, number in enumerate(crop.cut.frames):
            places[number].append((crop, place))

    def take(number: int, frame: Any) -> None:
        planes = planes_of(frame, index.header.colors)
        for crop, place in places[number]:
            crop.fill(place, planes)

    decode_frames(file, index, places.keys(), take)
    return crops
