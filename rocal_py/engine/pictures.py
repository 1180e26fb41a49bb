"""From a sample's number to its pixels, by the cheapest way that the caches allow."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from rocal_py.codecs import Color, EncodedImage, Patch, Window, open_image
from rocal_py.codecs.files import Files
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.entries import index_in, make_entry
from rocal_py.engine.caches.budget import Limit
from rocal_py.engine.caches.decoded import DecodedCache, Header
from rocal_py.engine.caches.indexes import PrivateIndexes, SharedIndexes, content_key, key_of, open_indexes
from rocal_py.engine.caches.sizing import CHANNELS, cacheable_probes, estimate_needs, index_size
from rocal_py.engine.shelf import Shelf, Shelved
from rocal_py.errors import DecodeError, GraphError, SourceError, suggest
from rocal_py.sources.base import Source

CacheMode = Literal["none", "index", "decoded", "auto"]


class Pictures:
    """The pictures of one source, in one colour. Any thread may call it."""

    def __init__(
        self,
        source: Source,
        color: Color,
        *,
        cache: CacheMode,
        cache_size: int | None = None,
        cache_dir: Path | None = None,
    ) -> None:
        if cache not in get_args(CacheMode):
            raise GraphError(f"unknown cache mode '{cache}'{suggest(cache, get_args(CacheMode))}")
        self._source = source
        self._color = color
        self._decoded: DecodedCache | None = None
        self._indexes: SharedIndexes | PrivateIndexes | None = None
        self._decoded_hits = self._index_hits = self._misses = 0
        if cache == "none" or not (probes := cacheable_probes(source)):
            return
        limit = Limit(cache_size)
        if cache != "index":
            needs, room = estimate_needs(source, probes, color), limit.room()
            # With no index to fall back on, even a few decoded pictures are the best use of the budget.
            if cache == "decoded" or needs.pixels <= 2 * room or not needs.indexes:
                self._decoded = DecodedCache(limit, leaving=min(needs.indexes, max(room, 0) // 2))
        self._indexes = open_indexes(source, cache_dir, limit)

    def open(self, sample: int) -> "Picture":
        """Reads the sample's header, from the cache of decoded pictures if it is there."""
        return self.open_stamped(sample, self._source.stamp(sample) if self._decoded else None)

    def open_stamped(self, sample: int, stamp: bytes | None) -> "Picture":
        """The stamp is from before any reading, so that a later change cannot go unnoticed."""
        if self._decoded and (entry := self._decoded.find(sample, stamp)):
            return Picture(self, sample, stamp, entry.header, entry.pixels, None)
        file = self._read(sample)
        return Picture(self, sample, stamp, _header(file[1]), {}, file)

    @property
    def reads_every_file(self) -> bool:
        return not self._decoded

    @property
    def has_index(self) -> bool:
        return self._indexes is not None

    def shelve(
        self, samples: list[int], files: Files, allocate: Callable[[int], Bytes]
    ) -> dict[int, Shelved]:
        """Those of the samples, whose files have been read together, that the index knows."""
        if not self._indexes or self._color != "rgb":
            return {}
        shelf = Shelf(
            files, allocate, lambda position: self.open_read(samples[position], files.content(position))
        )
        find, places = self._indexes.get, files.places[["checksum", "size"]].tolist()
        shelved = {
            sample: Shelved(shelf, position, entry)
            for position, sample in enumerate(samples)
            if (entry := find(key_of(*places[position])))
        }
        self._index_hits += len(shelved)
        return shelved

    def open_read(self, sample: int, data: bytes) -> "Picture":
        """For a file that the caller has read."""
        file = self._parse(sample, data)
        return Picture(self, sample, None, _header(file[1]), {}, file)

    def stats(self) -> dict[str, int | str]:
        """Each decode is a hit or a miss. `decoded_hits` are the hits that needed no decoding at all."""
        return {
            "mode": "decoded" if self._decoded else "index" if self._indexes else "none",
            "hits": self._decoded_hits + self._index_hits,
            "decoded_hits": self._decoded_hits,
            "misses": self._misses,
            "bytes": sum(cache.account.held for cache in (self._decoded, self._indexes) if cache),
        }

    def _read(self, sample: int) -> tuple[bytes, EncodedImage]:
        return self._parse(sample, self._source.read(sample))

    def _parse(self, sample: int, data: bytes) -> tuple[bytes, EncodedImage]:
        try:
            return data, open_image(data)
        except DecodeError as error:
            raise self._blamed(sample, error) from error

    def _decode(self, picture: "Picture", window: Window, reduction: int) -> Patch:
        if (pixels := picture.cached.get(reduction)) is not None:
            self._decoded_hits += 1
            return Patch(pixels, 0, 0)
        data, image = picture.file or self._read_again(picture)
        try:
            if patch := self._decode_and_keep(picture, image, reduction):
                return patch
            return image.decode(window, self._color, reduction, self.seek_index(data, image))
        except DecodeError as error:
            raise self._blamed(picture.sample, error) from error

    def _blamed(self, sample: int, cause: DecodeError) -> DecodeError:
        error = DecodeError(f"{self._source.name(sample)}: {cause}")
        error.sample = sample
        return error

    def _read_again(self, picture: "Picture") -> tuple[bytes, EncodedImage]:
        """For a picture that is cached, but at another reduction."""
        data, image = self._read(picture.sample)
        if _header(image) != picture.header:
            raise SourceError(f"{self._source.name(picture.sample)} changed while it was being read")
        return data, image

    def _decode_and_keep(self, picture: "Picture", image: EncodedImage, reduction: int) -> Patch | None:
        """The whole picture, if the cache has room for it."""
        if not self._decoded or picture.stamp is None:
            return None
        width, height = -(-image.width // reduction), -(-image.height // reduction)
        if not self._decoded.has_room(width * height * CHANNELS[self._color]):
            return None
        self._misses += 1
        patch = image.decode(None, self._color, reduction)
        self._decoded.keep(picture.sample, picture.stamp, picture.header, reduction, patch.pixels)
        return patch

    def seek_index(self, data: bytes, image: EncodedImage) -> Bytes | None:
        """The stored index, or a new one if there is room to store it."""
        if not self._indexes or not image.indexable:
            self._misses += 1
            return None
        key = content_key(data)
        if blob := self._indexes.get(key):
            self._index_hits += 1
            return index_in(blob)
        self._misses += 1
        if blob is not None or not self._indexes.has_room(index_size(len(data))):
            return None
        self._indexes.put(key, entry := make_entry(image))  # an empty one says not to scan it again
        return index_in(entry) if entry else None


class Picture:
    """A sample whose size is known. Sizes and windows are as stored, before the EXIF orientation."""

    def __init__(
        self,
        pictures: Pictures,
        sample: int,
        stamp: bytes | None,
        header: Header,
        cached: dict[int, Bytes],
        file: tuple[bytes, EncodedImage] | None,
    ) -> None:
        self._pictures = pictures
        self.sample = sample
        self.stamp = stamp
        self.header = header
        self.cached = cached
        self.file = file
        self.width, self.height, self.orientation, self.max_reduction = header

    def decode(self, window: Window, reduction: int = 1) -> Patch:
        """Pixels that cover the window, at 1 / `reduction` of the size. They are shared: only read them."""
        return self._pictures._decode(self, window, reduction)


def _header(image: EncodedImage) -> Header:
    return Header(image.width, image.height, image.orientation, image.max_reduction)
