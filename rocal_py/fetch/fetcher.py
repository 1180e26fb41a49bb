"""The fetcher opens the images of a chunk: it reads their files and headers, or finds them in the caches.

Training on the CPU or the GPU, previews, `explain` and `apply` all get their images here.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color
from rocal_py.codecs.jpeg import decoder
from rocal_py.codecs.record import Records
from rocal_py.fetch.audio import AudioFetcher
from rocal_py.fetch.bulk_read import AllocateBytes, Integers
from rocal_py.fetch.caches.selection import CacheMode, Caches, open_caches
from rocal_py.fetch.file_reader import FileReader
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.fetch.videos import VideoFetcher
from rocal_py.parameters.stream import Ids
from rocal_py.sources.encoded import EncodedSource
from rocal_py.system.forking import Lock

_OTHER_FORMATS = (".png", ".webp", ".bmp", ".tif", ".tiff", ".npy")
"""A data set that starts with such a file is unlikely to need the JPEG decoder."""


class HeldImages(Protocol):
    """A cache that spares reading a file: of decoded images, or of files in a device's memory."""

    def find(self, ids: Ids, stamps: Integers, records: Records) -> NDArray[np.bool_]:
        """Fills in the records of the images that it holds with these stamps, and returns which they are."""


class Fetcher:
    """Opens the images of one source. Any thread may call it.

    The other arguments are the settings of those names.
    """

    def __init__(
        self,
        source: EncodedSource,
        cache: CacheMode = "none",
        cache_size: int | None = None,
        cache_dir: str | Path | None = None,
    ) -> None:
        self.reader = FileReader(source)
        self.caches = Caches()
        """Empty until the first fetch, which tells the colour that images are decoded to."""
        self.videos: VideoFetcher | None = None
        """Opens the data set's videos, if it has those in place of images."""
        self.audio: AudioFetcher | None = None
        """Opens the data set's recordings, if it has those."""
        self._cache_settings = cache, cache_size, Path(cache_dir).expanduser() if cache_dir else None
        self._has_caches = False
        self._lock = Lock()

    @property
    def expects_jpegs(self) -> bool:
        """Whether it is worth compiling a JPEG decoder before a file needs that."""
        source = self.reader.source
        return bool(len(source)) and not source.name(0).lower().endswith(_OTHER_FORMATS)

    def fetch(self, ids: Ids, color: Color) -> ImageBatch:
        """Opens images that the CPU will decode. A file is not read if the cache has its pixels.

        Raises:
            DataError: A file cannot be read, or is no image. The error names the sample.
        """
        caches = self.open_caches(color)
        return self._fetch(ids, caches, caches.decoded, self.reader.allocate)

    def fetch_for_gpu(
        self,
        ids: Ids,
        color: Color,
        allocate: AllocateBytes,
        held: HeldImages | None,
        index: Callable[[Any, Records], None] | None = None,
    ) -> ImageBatch:
        """Opens images that the GPU will decode, and gives each JPEG the index that it needs for that.

        The repeats of a sample share one file.

        Args:
            ids: The samples.
            color: What they are decoded to.
            allocate: Gives pinned memory for the files.
            held: The files that are on the GPU already, and so need not be read.
            index: Indexes files on the GPU, given their bytes and records. The CPU indexes the rest.
        """
        distinct, positions = np.unique(ids, return_inverse=True)
        has_repeats = len(distinct) < len(ids)
        images = self._fetch(distinct if has_repeats else ids, self.open_caches(color), held, allocate)
        if index and images.files and (images.records["on_gpu"] > images.records["indexed"]).any():
            index(images.files.buffer, images.records)
        images.build_indexes()
        return images.take(positions) if has_repeats else images

    def _fetch(
        self, ids: Ids, caches: Caches, held: HeldImages | None, allocate: AllocateBytes
    ) -> ImageBatch:
        images = ImageBatch(ids, self.reader.source.name, self.reader, caches)
        if held:
            images.stamps = self.reader.stamps(ids)
            images.held = held.find(ids, images.stamps, images.records)
        if len(missing := np.flatnonzero(~images.held)):
            images.files = self.reader.read(ids[missing], allocate)
            images.add_files(missing, images.files)
        return images

    def stats(self) -> dict[str, int | str]:
        """Returns the `cache` part of `Pipeline.stats`."""
        media = self.videos or self.audio
        return self.caches.stats() | (media.stats() if media else {})

    def use_caches(self, caches: Caches) -> None:
        """Takes these caches, in place of opening its own."""
        self.caches = caches
        self._has_caches = True

    def open_caches(self, color: Color) -> Caches:
        """Returns the caches. The first call chooses them, for images of this colour."""
        if not self._has_caches:
            with self._lock:
                if not self._has_caches:
                    if self.expects_jpegs:
                        decoder.compile_ahead()
                    self.caches = open_caches(self.reader.source, color, *self._cache_settings)
                    self._has_caches = True
        return self.caches
