"""Chooses which caches a data set gets, from the settings and from a few of its files."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from rocal_py.codecs import Color, open_image
from rocal_py.codecs.image import CHANNELS
from rocal_py.codecs.jpeg.index import index_room
from rocal_py.errors import RocalError
from rocal_py.fetch.caches.budget import Account, Limit
from rocal_py.fetch.caches.decoded import ENTRY_OVERHEAD, DecodedCache
from rocal_py.fetch.caches.indexes import IndexCache, open_indexes
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.pixel_types import probe_ids

CacheMode = Literal["auto", "none", "index", "decoded"]

_PROBES = 24
_INDEX_OVERHEAD = 256  # bytes for each file, in the hash table


@dataclass
class Caches:
    """The caches of one data set, and how often they have served. Each decode is a hit or a miss."""

    indexes: IndexCache | None = None
    decoded: DecodedCache | None = None
    limit: Limit | None = None
    shared_account: Account | None = None
    """What worker processes hold, if there are any."""
    hits: int = 0
    decoded_hits: int = 0
    """The hits that needed no decoding at all."""
    misses: int = 0

    def take_counts(self) -> tuple[int, int, int]:
        """Returns the three counts and clears them, for a worker to report."""
        counts = self.hits, self.decoded_hits, self.misses
        self.hits = self.decoded_hits = self.misses = 0
        return counts

    def add_counts(self, counts: tuple[int, int, int]) -> None:
        """Adds what a worker has reported."""
        self.hits += counts[0]
        self.decoded_hits += counts[1]
        self.misses += counts[2]

    def stats(self) -> dict[str, int | str]:
        """Returns the `cache` part of `Pipeline.stats`."""
        accounts = {self.shared_account, *(cache.account for cache in (self.decoded, self.indexes) if cache)}
        return {
            "mode": "decoded" if self.decoded else "index" if self.indexes else "none",
            "hits": self.hits,
            "decoded_hits": self.decoded_hits,
            "misses": self.misses,
            "bytes": sum(account.held for account in accounts if account),
        }


def open_caches(
    source: EncodedSource, color: Color, mode: CacheMode, size: int | None, folder: Path | None
) -> Caches:
    """Returns the caches for the settings `cache`, `cache_size` and `cache_dir`."""
    samples = () if mode == "none" else probe_ids(len(source), _PROBES)
    if not (probes := [sample for sample in samples if source.stamp(sample) is not None]):
        return Caches()
    limit = Limit(size)
    decoded = None
    if mode != "index":
        needs = _estimate_needs(source, probes, color)
        room = limit.room()
        # With no index to fall back on, even a few decoded images are the best use of the budget.
        if mode == "decoded" or needs.pixels <= 2 * room or not needs.indexes:
            decoded = DecodedCache(len(source), limit, leaving=min(needs.indexes, max(room, 0) // 2))
            decoded.is_wanted[:] = mode == "decoded"
    return Caches(open_indexes(source, folder, limit), decoded, limit)


class _Needs(NamedTuple):
    """The bytes that each cache would take for the whole data set."""

    pixels: int
    indexes: int


def _estimate_needs(source: EncodedSource, probes: list[int], color: Color) -> _Needs:
    pixels = indexes = 0
    for sample in probes:
        with contextlib.suppress(RocalError):  # a bad file is reported when its turn comes
            data = source.read(sample)
            image = open_image(data)
            pixels += image.width * image.height * CHANNELS[color] + ENTRY_OVERHEAD
            indexes += (index_room(len(data)) + _INDEX_OVERHEAD) if image.indexable else 0
    return _Needs(pixels * len(source) // len(probes), indexes * len(source) // len(probes))
