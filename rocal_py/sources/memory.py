"""Sources of encoded images that the caller already holds in memory, as `pipe.apply` is given them."""

from collections.abc import Sequence
from dataclasses import dataclass

import xxhash

from rocal_py.codecs import EncodedImage
from rocal_py.errors import SourceError
from rocal_py.sources.base import Source
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import Field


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


class OpenImageSource(Source):
    """A source of one image that is already open, such as a Pillow image, for a graph that expects a file."""

    def __init__(self, image: EncodedImage) -> None:
        self._image = image
        self._set_unlabelled(1)
        self.classes = ()

    def name(self, sample: int) -> str:
        return f"image {sample}"

    def digest(self) -> str:
        return f"{self._image.width} × {self._image.height}"

    def _own_fields(self) -> dict[str, Field]:
        return {"image": OpenImageField("image", [self._image])}


@dataclass(frozen=True, eq=False)
class OpenImageField(Field):
    """An image for each sample whose header has been read, so that a decoder op has no file to open."""

    images: Sequence[EncodedImage]
