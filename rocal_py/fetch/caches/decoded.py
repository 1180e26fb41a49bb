"""The cache of whole decoded images, in this process's memory."""

from typing import NamedTuple

from rocal_py.codecs.image import Bytes, Color
from rocal_py.codecs.record import ImageSize
from rocal_py.fetch.caches.budget import Account, Limit

ENTRY_OVERHEAD = 1024
"""Covers the Python objects around one image's pixels."""

Variant = tuple[Color, int]
"""The colour and the downscale that an image was decoded with."""


class DecodedImage(NamedTuple):
    """One version of one file, in each variant that has been asked for."""

    stamp: int
    size: ImageSize
    pixels: dict[Variant, Bytes]


class DecodedCache:
    """Decoded images by sample. It fills up to the limit, less `leaving` bytes for index entries."""

    def __init__(self, limit: Limit, leaving: int) -> None:
        self.account = Account()
        self._limit = limit
        self._leaving = leaving
        self._images: dict[int, DecodedImage] = {}

    def find(self, sample: int, stamp: int) -> DecodedImage | None:
        """Returns a sample's image, or None. It forgets the image if the file's stamp has changed."""
        image = self._images.get(sample)
        if image is None or image.stamp == stamp:
            return image
        if stale := self._images.pop(sample, None):
            sizes = [pixels.nbytes + ENTRY_OVERHEAD for pixels in tuple(stale.pixels.values())]
            self.account.give_back(sum(sizes))
        return None

    def has_room(self, size: int) -> bool:
        """Whether pixels of this many bytes would be kept."""
        return size + ENTRY_OVERHEAD + self._leaving <= self._limit.room()

    def keep(self, sample: int, stamp: int, size: ImageSize, variant: Variant, pixels: Bytes) -> None:
        """Keeps a whole image, if the budget allows."""
        cost = pixels.nbytes + ENTRY_OVERHEAD
        if self.account.take(cost, self._limit, self._leaving):
            # A decoder's array may be a view of a larger or reused buffer.
            pixels = pixels if pixels.flags.owndata else pixels.copy()
            image = self._images.setdefault(sample, DecodedImage(stamp, size, {}))
            if image.stamp != stamp or image.pixels.setdefault(variant, pixels) is not pixels:
                self.account.give_back(cost)  # another thread was first
