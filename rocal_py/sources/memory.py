"""A source of encoded images that are in memory already."""

from collections.abc import Sequence

import xxhash

from rocal_py.errors import SourceError
from rocal_py.sources.encoded import EncodedSource


class BytesSource(EncodedSource):
    """A source of image files that are given as bytes. They have no labels, and are never cached."""

    def __init__(self, items: Sequence[bytes], names: Sequence[str] | None = None) -> None:
        if names is not None and len(names) != len(items):
            raise SourceError(f"{len(items)} images were given {len(names)} names")
        self._items = items
        self._names = names
        self._set_unlabelled(len(items))
        self.classes = ()

    def name(self, sample: int) -> str:
        return f"image {sample}" if self._names is None else self._names[sample]

    def read(self, sample: int) -> bytes:
        return self._items[sample]

    def stamp(self, sample: int) -> None:
        return None

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(b"".join(map(xxhash.xxh3_128_digest, self._items)))
