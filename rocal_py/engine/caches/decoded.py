"""Whole decoded pictures, in this process's memory."""

from typing import NamedTuple

from rocal_py.codecs.image import Bytes
from rocal_py.engine.caches.budget import Account, Limit

ENTRY_OVERHEAD = 1024
"""Covers the Python objects around one picture's pixels."""


class Header(NamedTuple):
    width: int
    height: int
    orientation: int
    max_reduction: int


class Entry(NamedTuple):
    """One version of one file, at each reduction that has been asked for."""

    stamp: bytes
    header: Header
    pixels: dict[int, Bytes]


class DecodedCache:
    """Fills up to the limit, less `leaving` bytes that are better spent on seek indexes."""

    def __init__(self, limit: Limit, leaving: int) -> None:
        self.account = Account()
        self._limit = limit
        self._leaving = leaving
        self._entries: dict[int, Entry] = {}

    def find(self, sample: int, stamp: bytes | None) -> Entry | None:
        """Forgets the sample if its file has changed."""
        entry = self._entries.get(sample)
        if entry is None or entry.stamp == stamp:
            return entry
        if stale := self._entries.pop(sample, None):
            sizes = [pixels.nbytes + ENTRY_OVERHEAD for pixels in tuple(stale.pixels.values())]
            self.account.give_back(sum(sizes))
        return None

    def has_room(self, size: int) -> bool:
        return size + ENTRY_OVERHEAD + self._leaving <= self._limit.room()

    def keep(self, sample: int, stamp: bytes, header: Header, reduction: int, pixels: Bytes) -> None:
        size = pixels.nbytes + ENTRY_OVERHEAD
        if self.account.take(size, self._limit, self._leaving):
            # A decoder's array may be a view of a larger or reused buffer.
            pixels = pixels if pixels.flags.owndata else pixels.copy()
            entry = self._entries.setdefault(sample, Entry(stamp, header, {}))
            if entry.stamp != stamp or entry.pixels.setdefault(reduction, pixels) is not pixels:
                self.account.give_back(size)  # another thread was first
