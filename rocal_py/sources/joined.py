"""Several sources of files, end to end, as one."""

from bisect import bisect_right
from collections.abc import Sequence

import xxhash

from rocal_py.sources.annotations import offsets_of
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import Listing
from rocal_py.sources.local_files import LocalFiles


class JoinedFiles(EncodedSource):
    """The files of the first part, then those of the second, and so on. They have no labels."""

    def __init__(self, parts: Sequence[EncodedSource]) -> None:
        self.parts = parts
        self.first_ids: list[int] = offsets_of([*map(len, parts)]).tolist()
        """The id of each part's first file, and then the number of files."""
        self._set_unlabelled(self.first_ids[-1])
        self.classes = ()

    def locate(self, sample: int) -> tuple[EncodedSource, int]:
        """Returns the part that holds a sample, and the sample's id there."""
        part = bisect_right(self.first_ids, sample) - 1
        return self.parts[part], sample - self.first_ids[part]

    def name(self, sample: int) -> str:
        part, own = self.locate(sample)
        return part.name(own)

    def key(self, sample: int) -> str:
        part, own = self.locate(sample)
        return part.key(own)

    def read(self, sample: int) -> bytes:
        part, own = self.locate(sample)
        return part.read(own)

    def read_raw(self, sample: int, size: int) -> bytes:
        part, own = self.locate(sample)
        return part.read_raw(own, size)

    def stamp(self, sample: int) -> bytes | None:
        part, own = self.locate(sample)
        return part.stamp(own)

    def local_files(self) -> LocalFiles | None:
        paths = Listing()
        for part in self.parts:
            if not (isinstance(part, ListedSource) and part.local_files()):
                return None
            paths.extend([*map(part.path, range(len(part)))], [0] * len(part))
        return LocalFiles("/", *paths.arrays())

    @property
    def location(self) -> str:
        return "\n".join(part.location for part in self.parts)

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest("".join(part.digest() for part in self.parts).encode())
