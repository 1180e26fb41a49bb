"""Opens videos and gets crops of their clips, through the packet index and the clip cache.

Most of a clip's cost is in the frames that lead up to it. Draws are known ahead, so one pass over a video
also cuts out its clips of the next few epochs. A crop is found by its video and its frames, and is used only
if it covers the window that is wanted. So a wrong forecast costs time, and never changes a byte.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from rocal_py.codecs.video.crops import Crop, Cut, decode_cuts
from rocal_py.codecs.video.index import VERSION, VideoIndex
from rocal_py.errors import DecodeError, blaming
from rocal_py.fetch.caches.selection import CacheMode
from rocal_py.fetch.caches.stores import LASTING, Store, Stores
from rocal_py.parameters.stream import Ids
from rocal_py.sources.clips import VideoSource, index_of

EPOCHS_AHEAD = 7
"""With the epoch at hand, a video is then decoded once in eight."""


@dataclass(frozen=True)
class Video:
    """An opened video."""

    id: int
    """In its source's `files`."""
    index: VideoIndex
    stamp: bytes | None
    """From before it was read. None if it is not to be cached."""


Forecast = Callable[[], Sequence[tuple[int, Cut]]]
"""Returns the cuts that some samples of a video will want, each after its epoch, with the nearest first."""


class VideoFetcher:
    """Opens and decodes the videos of one source. Any thread may call it.

    `shared` says that other processes make the pipeline's batches. The other arguments are the settings.
    """

    def __init__(
        self,
        source: VideoSource,
        cache: CacheMode,
        cache_size: int | None,
        cache_dir: Path | None,
        shared: bool,
    ) -> None:
        self._source = source
        self._mode = cache
        self._epoch: int | None = None
        name = f"video-{VERSION}-{xxhash.xxh3_64_hexdigest(f'{source.digest()} {source.choice}'.encode())}"
        self._stores = Stores(None if cache == "none" else name, cache_size, cache_dir, shared)

    @property
    def _store(self) -> Store:
        return self._stores.current

    @property
    def keeps_clips(self) -> bool:
        """Whether the cache is for crops too, and not only for indexes."""
        return self._mode in ("auto", "decoded")

    def stats(self) -> dict[str, int | str]:
        """Returns the `mode` and the `bytes` for `Pipeline.stats`."""
        return {"mode": "decoded" if self.keeps_clips else self._mode, "bytes": self._stores.held}

    def open(self, ids: Ids) -> list[Video]:
        """Returns the video of each sample. Raises `DataError` for a bad one, which blames the sample."""
        videos = self._source.videos[ids].tolist()
        opened: dict[int, Video] = {}
        for sample, video in zip(ids.tolist(), videos, strict=True):
            with blaming(sample, self._source.name):
                opened[video] = opened.get(video) or self._open(video)
        return [opened[video] for video in videos]

    def _open(self, video: int) -> Video:
        """Finds a video's index in the cache, or else reads it."""
        files, store = self._source.files, self._store
        if self._mode == "none" or not (stamp := files.stamp(video)):
            return Video(video, index_of(files, video), None)
        if (data := store.get(LASTING, stamp.hex())) is not None:
            return Video(video, VideoIndex.from_bytes(data.tobytes()), stamp)
        index = index_of(files, video)
        store.put(LASTING, stamp.hex(), np.frombuffer(index.to_bytes(), np.uint8))
        return Video(video, index, stamp)

    def cached(self, video: Video, cut: Cut, epoch: int, consume: bool) -> Crop | None:
        """Returns a crop that covers a cut, if the cache has one. With `consume`, its room is freed."""
        if not (self.keeps_clips and video.stamp):
            return None
        if consume and epoch != self._epoch:
            self._epoch = epoch  # other ranks may still be in the epoch before
            self._store.keep_only({LASTING, *range(epoch - 1, epoch + EPOCHS_AHEAD + 2)})
        place = self._place(video, cut, epoch)
        if (data := self._store.get(*place)) is None:
            return None
        crop = Crop.from_data(data, cut.frames, video.index.header.colors)
        if consume and (place[0] != LASTING or not crop.covers(cut.window)):
            self._store.remove(*place)
        return crop if crop.covers(cut.window) else None

    def decode(self, video: Video, cuts: Sequence[Cut], forecast: Forecast | None) -> list[Crop]:
        """Decodes some cuts, and gives the cache those of the forecast that it has room for.

        Raises:
            DataError: The file cannot be read, or is damaged where these cuts need it.
        """
        later = self._affordable(video, forecast) if forecast and self.keeps_clips and video.stamp else {}
        with self._source.files.open(video.id) as file:
            if later:
                with contextlib.suppress(DecodeError):  # damage to a later clip is no fault of these
                    crops = decode_cuts(file, video.index, [*cuts, *later.values()])
                    for place, crop in zip(later, crops[len(cuts) :], strict=True):
                        self._store.put(*place, crop.data)
                    return crops[: len(cuts)]
            return decode_cuts(file, video.index, cuts)

    def _affordable(self, video: Video, forecast: Forecast) -> dict[tuple[int, str], Cut]:
        """Returns the nearest cuts of a forecast, by their places, as far as the samples' share allows.

        The first epochs ahead save the most, so the budget is shared evenly among the samples.
        """
        store, colors = self._store, video.index.header.colors
        if (room := store.room) < video.index.header.width * video.index.header.height:
            return {}
        upcoming = forecast()
        wanted: dict[tuple[int, str], Cut] = {}
        for epoch, cut in upcoming:
            place = self._place(video, cut, epoch)
            wanted[place] = wanted.get(place, cut).widened(cut.window)
        samples = sum(epoch == upcoming[0][0] for epoch, _ in upcoming)
        share = (room + store.held) * samples / len(self._source)
        chosen: dict[tuple[int, str], Cut] = {}
        size = 0
        for place, cut in wanted.items():
            size += cut.size(colors)
            if size > room or (size > share and len(chosen) >= samples):
                break
            if not store.has(*place):
                chosen[place] = cut
        return chosen

    def _place(self, video: Video, cut: Cut, epoch: int) -> tuple[int, str]:
        """Returns the bin and the name of a cut's crop."""
        name = xxhash.xxh3_128_hexdigest(f"{video.stamp!r} {cut.frames}".encode())
        return epoch if self._source.choice.is_random else LASTING, name
