"""Chooses which frames of a video make up a clip."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DecodeError

Placement = Literal["all", "random", "even", "spread", "random_spread"]
ShortPolicy = Literal["skip", "repeat", "loop", "raise"]
Numbers = NDArray[np.int64]
Times = NDArray[np.float64]

_TOLERANCE = 1e-3  # seconds; Matroska rounds times to that


class Timeline(NamedTuple):
    """The positions that a clip is chosen among: a range of a video's frames, or ticks at a steady rate."""

    times: Times
    """Those of the frames in the range."""
    first: int
    """The number of the first of them."""
    rate: float | None

    @classmethod
    def of(cls, times: Times, start: float, end: float, in_frames: bool, rate: float | None) -> "Timeline":
        """Returns the timeline of the frames that lie wholly within a range. An `end` of 0 is the video's.

        Raises:
            DecodeError: No frame does.
        """
        first, last = math.ceil(start), int(end) if end else len(times)
        if not in_frames and (start or end):
            ends = np.append(times[1:], 2 * times[-1] - times[-2:][0])
            first = int(times.searchsorted(start - _TOLERANCE))
            last = int(ends.searchsorted(end + _TOLERANCE)) if end else last
        if not len(times[first:last]):
            span = f"{start:g} to {end:g}" if end else f"{start:g} on"
            raise DecodeError(
                f"it has no frame from {span}: its last is {len(times) - 1:,}, at {times[-1]:g} seconds"
            )
        return cls(times[first:last], first, rate)

    @property
    def length(self) -> int:
        """The number of positions."""
        return round((self.times[-1] - self.times[0]) * self.rate) + 1 if self.rate else len(self.times)

    def frames_at(self, positions: Numbers) -> Numbers:
        """Returns the number of the frame at each position. For a tick, that is the nearest in time."""
        if self.rate:
            halfway = (self.times[1:] + self.times[:-1]) / 2 + _TOLERANCE
            positions = halfway.searchsorted(self.times[0] + positions / self.rate)
        return self.first + positions


class ClipChoice(NamedTuple):
    """A reader's arguments that say which clips a video gives. `readers.video` explains each."""

    length: int
    placement: Placement
    num_clips: int
    step: int
    stride: int
    frame_rate: float | None
    short: ShortPolicy

    @property
    def is_random(self) -> bool:
        """Whether a sample has other frames in each epoch."""
        return self.placement in ("random", "random_spread")

    @property
    def needs_lengths(self) -> bool:
        """Whether the number of a video's clips depends on its length."""
        return self.placement == "all" or self.short == "skip"

    @property
    def span(self) -> int:
        """How many positions a video needs for one clip."""
        return self.length if "spread" in self.placement else (self.length - 1) * self.stride + 1

    def count(self, timeline: Timeline) -> int:
        """Returns how many clips a video gives. Raises `DecodeError` if it is too short, and may not be."""
        self._check_length(timeline)
        if (spare := timeline.length - self.span) < 0 and self.short == "skip":
            return 0
        return max(spare, 0) // self.step + 1 if self.placement == "all" else self.num_clips

    def frames(self, timeline: Timeline, clip: int, draws: NDArray[np.float64]) -> Numbers:
        """Returns the numbers of the frames of one of a video's clips, given a uniform draw for each."""
        self._check_length(timeline)
        count, steps = timeline.length, np.arange(self.length)
        spare = max(count - self.span, 0)
        if "spread" in self.placement and (count >= self.length or self.short != "loop"):
            offsets = draws if self.is_random else (clip + 0.5) / self.num_clips
            if count < self.length:
                return timeline.frames_at(((steps + offsets) * count / self.length).astype(np.int64))
            edges = np.arange(self.length + 1) * count // self.length  # so that no two parts share a frame
            return timeline.frames_at(edges[:-1] + (offsets * np.diff(edges)).astype(np.int64))
        if self.placement == "random":
            start = int(draws[0] * (spare + 1))
        elif self.placement == "all":
            start = clip * self.step
        else:
            start = spare * clip // (self.num_clips - 1) if self.num_clips > 1 else spare // 2
        positions = start + steps * self.stride
        return timeline.frames_at(
            positions % count if self.short == "loop" else np.minimum(positions, count - 1)
        )

    def _check_length(self, timeline: Timeline) -> None:
        if timeline.length < self.span and self.short == "raise":
            raise DecodeError(
                f"it has {timeline.length:,} frames, and a clip spans {self.span:,}; "
                "`short_videos` can be repeat, loop or skip"
            )
