"""Opens the pictures of one chunk. Its own samples' files are read together, when the first is asked for."""

import time
from collections.abc import Callable

from rocal_py.codecs import Color
from rocal_py.codecs.files import Files
from rocal_py.engine.pictures import Pictures
from rocal_py.engine.reading import Storage
from rocal_py.engine.shelf import Shelved
from rocal_py.ops.chunk import Picture
from rocal_py.parameters.stream import Ids


class Opener:
    def __init__(
        self,
        ids: Ids,
        storage: Storage,
        pictures: Callable[[Color], Pictures],
        open_alone: Callable[[Color, int], Picture],
    ) -> None:
        self._ids, self._storage, self._pictures, self._open_alone = ids, storage, pictures, open_alone
        self._color: Color | None = None
        self._files: Files | None = None
        self._positions: dict[int, int] = {}
        self._shelved: dict[int, Shelved] = {}
        self._stamps: dict[int, bytes | None] = {}
        self.seconds = 0.0

    def open(self, color: Color, sample: int) -> Picture:
        start = time.perf_counter()
        picture = self._open(color, sample)
        self.seconds += time.perf_counter() - start
        return picture

    def _open(self, color: Color, sample: int) -> Picture:
        if self._color is None:
            self._read_all(color)
        if color == self._color and (shelved := self._shelved.pop(sample, None)):
            return shelved
        if self._files and sample in self._positions:
            return self._pictures(color).open_read(sample, self._files.content(self._positions[sample]))
        if sample in self._stamps:
            return self._pictures(color).open_stamped(sample, self._stamps[sample])
        return self._open_alone(color, sample)

    def _read_all(self, color: Color) -> None:
        self._color, pictures = color, self._pictures(color)
        storage, samples = self._storage, self._ids.tolist()
        if not pictures.reads_every_file:
            self._stamps = dict(zip(samples, storage.stamps(self._ids), strict=True))
            return
        files = storage.read_together(self._ids)
        if not files and pictures.has_index:
            files = Files.of([storage.read(sample) for sample in samples], storage.allocate)
        if files:
            errors = files.places["errno"].tolist()
            self._positions = {sample: at for at, sample in enumerate(samples) if not errors[at]}
            self._files, self._shelved = files, pictures.shelve(samples, files, storage.allocate)
