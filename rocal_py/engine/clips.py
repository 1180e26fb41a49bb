"""Gives the source steps of a chunk's videos their pixels, for either back end."""

import functools
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rocal_py.codecs.image import Bytes
from rocal_py.codecs.video.crops import Crop, Cut
from rocal_py.engine.decoding import Table
from rocal_py.errors import DecodeError, blaming
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.lowering.chunk import Chunk, VideoDecode
from rocal_py.plan.step import DEAD

_EDGES = "left", "top", "right", "bottom"


def planned_cuts(table: Table, decode: VideoDecode) -> Iterator[tuple[int, Cut]]:
    """Yields the position of each sample that a scheduled plan needs, and what it needs of its video."""
    is_live = table["place"][decode.steps] != DEAD
    left, top, right, bottom = (table[edge][decode.steps] for edge in _EDGES)
    starts = (np.min(edge, axis=1, where=is_live, initial=2**30).tolist() for edge in (left, top))
    ends = (np.max(edge, axis=1, where=is_live, initial=0).tolist() for edge in (right, bottom))
    for position, window in enumerate(zip(*starts, *ends, strict=True)):
        if frames := decode.frames[position, is_live[position]].tolist():
            yield position, Cut.around(frames, window, decode.videos[position].index.header.colors)


class PendingClips:
    """The clips that a scheduled plan waits for. Those of one video are decoded in one pass.

    Several threads may `load` different groups at once.
    """

    def __init__(self, chunk: Chunk, fetcher: Fetcher) -> None:
        self._chunk = chunk
        self._fetcher = fetcher
        self._table = chunk.plan.table
        (self._decode,) = chunk.video_decodes
        self._cuts = dict(planned_cuts(self._table, self._decode))
        self._by_group: dict[int, list[int]] = defaultdict(list)
        self._by_video: dict[int, list[int]] = defaultdict(list)
        for position in self._cuts:
            self._by_group[int(chunk.plan.groups[position * chunk.rows_per_sample])].append(position)
            self._by_video[self._decode.videos[position].id].append(position)
        self._locks = {video: threading.Lock() for video in self._by_video}
        self._crops: dict[int, Crop] = {}
        self._forecast_lock = threading.Lock()
        self._forecast: Mapping[int, Mapping[int, Cut]] | None = None

    def __len__(self) -> int:
        return len(self._cuts)

    def load(self, first: int, end: int) -> Iterator[tuple[int, list[Any]]]:
        """Points the source steps of some groups at their pixels, one by one, as `decode_pending` does.

        Raises:
            DataError: A video is bad. The error blames the sample.
        """
        for group in range(first, end):
            yield group + 1, [*map(self._load, self._by_group.get(group, ()))]

    def _load(self, position: int) -> Bytes:
        video = self._decode.videos[position].id
        with self._locks[video]:
            if position not in self._crops:
                self._get_crops(self._by_video.pop(video, [position]))
        cut, table = self._cuts[position], self._table
        pixels = self._crops.pop(position).to_rgb(cut.window)
        steps, frames = self._decode.steps[position], self._decode.frames[position]
        is_live = table["place"][steps] != DEAD
        steps, places = steps[is_live], np.searchsorted(cut.frames, frames[is_live])
        x, y = table["left"][steps] - cut.window[0], table["top"][steps] - cut.window[1]
        table["address"][steps] = pixels.ctypes.data + np.stack([places, y, x], axis=1) @ pixels.strides[:3]
        table["stride_y"][steps] = pixels.strides[1]
        return pixels

    def _get_crops(self, positions: Sequence[int]) -> None:
        """Finds the crops of some samples of one video in the cache, or decodes them."""
        chunk, videos, counts = self._chunk, self._fetcher.videos, self._fetcher.caches
        assert videos is not None
        video, epoch = self._decode.videos[positions[0]], chunk.samples.epoch
        missing = []
        for position in positions:
            if crop := videos.cached(video, self._cuts[position], epoch, consume=bool(chunk.forecast)):
                self._crops[position] = crop
            else:
                missing.append(position)
        hits = len(positions) - len(missing)
        counts.add_counts((hits, hits, len(missing)))
        if missing:
            self._decode_crops(missing)

    def _decode_crops(self, positions: Sequence[int]) -> None:
        chunk, videos = self._chunk, self._fetcher.videos
        assert videos is not None
        video, cuts = self._decode.videos[positions[0]], [self._cuts[position] for position in positions]
        forecast = functools.partial(self._upcoming, positions) if chunk.forecast else None
        try:
            with blaming(int(chunk.samples.ids[positions[0] * chunk.rows_per_sample]), chunk.name_of):
                self._crops.update(zip(positions, videos.decode(video, cuts, forecast), strict=True))
        except DecodeError:
            if len(positions) == 1:
                raise
            for position in positions:  # to tell which of them the damage touches
                self._decode_crops([position])

    def _upcoming(self, positions: Sequence[int]) -> list[tuple[int, Cut]]:
        """See `Forecast`. One lowering for each epoch serves all of the chunk's videos."""
        assert self._chunk.forecast
        with self._forecast_lock:
            if self._forecast is None:
                self._forecast = self._chunk.forecast()
        return [(epoch, cuts[at]) for epoch, cuts in self._forecast.items() for at in positions if at in cuts]
