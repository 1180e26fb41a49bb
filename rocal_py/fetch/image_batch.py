"""The images of a chunk once their sizes are known, and the cheapest way to decode a window of each."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from rocal_py.codecs import Color, EncodedImage, Patch, Window, open_image
from rocal_py.codecs.image import CHANNELS, Bytes, check_pixels
from rocal_py.codecs.jpeg.entry import Piece, blank_entry, cut_windows, decode_piece, entry_room, scan_files
from rocal_py.codecs.record import IMAGE_RECORD, SIZE_FIELDS, ImageSize, size_of
from rocal_py.errors import DataError, SourceError, blamed
from rocal_py.fetch.bulk_read import Files, Integers
from rocal_py.fetch.caches.decoded import DecodedImage
from rocal_py.fetch.caches.indexes import key_of
from rocal_py.fetch.caches.selection import Caches
from rocal_py.fetch.file_reader import FileReader
from rocal_py.parameters.stream import Ids

_BYTE = np.dtype(np.uint8)


class Request(NamedTuple):
    """A window to decode."""

    position: int
    """Of the image, in its `ImageBatch`."""
    downscale: int
    window: Window
    """In the image as it is stored, at 1 / `downscale` of its size."""


class ImageBatch:
    """Some samples' images, whose headers have been read and whose pixels have not been decoded.

    A `Fetcher` makes it. One thread at a time may use it.
    """

    def __init__(
        self,
        ids: Ids,
        name_of: Callable[[int], str],
        reader: FileReader | None = None,
        caches: Caches | None = None,
    ) -> None:
        self.ids = ids
        self.records = np.zeros(len(ids), IMAGE_RECORD)
        self.files: Files | None = None
        """The files that were read."""
        self.held = np.zeros(len(ids), bool)
        """The samples whose files were not read, because a cache holds their pixels or their files."""
        self.stamps: Integers | None = None
        """From before any reading, so that a later change to a file cannot go unnoticed."""
        self.decoded: list[DecodedImage | None] = []
        """What the decoded cache had for each sample, if it was asked."""
        self._name_of = name_of
        self._reader = reader
        self._caches = caches or Caches()
        self._known = np.zeros(len(ids), bool)
        """The samples that the index cache had an entry for."""
        self._opened: dict[int, EncodedImage] = {}
        self._unindexed: dict[int, bytes] = {}
        """The bytes of the JPEGs that could have an index, and have none yet."""

    @classmethod
    def of(cls, ids: Ids, images: Sequence[EncodedImage], name_of: Callable[[int], str]) -> Self:
        """Returns a batch of images that are open already."""
        batch = cls(ids, name_of)
        batch._add_opened(dict(enumerate(images)))
        return batch

    @property
    def unindexed(self) -> list[int]:
        """The positions of the JPEGs that `build_indexes` can take."""
        return [*self._unindexed]

    def add_files(self, files: Files) -> None:
        """Takes the files of the samples that are not `held`. Only those with no index entry are parsed.

        Raises:
            DecodeError: A file is no image. The error names the sample.
        """
        self.files = files
        positions = np.flatnonzero(~self.held)
        if self._caches.indexes:
            self._known[positions] = self._caches.indexes.look_up(files)
        if len(positions) == len(self.records):
            self.records = files.records
        else:
            self.records[positions] = files.records
        opened = {}
        for row in np.flatnonzero(files.records["entry_bytes"] == 0).tolist():
            position = int(positions[row])
            data = files.content(row)
            opened[position] = image = self._parse(position, data)
            if image.indexable and files.records["size"][row] and not self._known[position]:
                self._unindexed[position] = data
        self._add_opened(opened)

    def build_indexes(self, positions: Sequence[int]) -> None:
        """Scans some `unindexed` JPEGs in one call, and offers their entries to the index cache."""
        if not positions:
            return
        assert self.files
        view = self.files.data.data
        starts = self.records["entry_start"].tolist()
        scanned = []
        for position in positions:
            if entry := blank_entry(self._unindexed.pop(position), self._opened[position]):
                view[starts[position] : starts[position] + len(entry)] = entry
                scanned.append(position)
        if scanned:
            scan_files(self.files.data, self.records, scanned)
        if indexes := self._caches.indexes:
            for position in positions:
                if indexes.has_room(len(entry := self.entry_of(position))):
                    indexes.put(key_of(self.records[position]), entry)

    def entry_of(self, position: int) -> bytes:
        """Returns the index entry of a file that was read, which is empty if it has none."""
        assert self.files
        record = self.records[position]
        return self.files.data[record["entry_start"] :][: record["entry_bytes"]].tobytes()

    def count_decodes(self, positions: Sequence[int] | Integers) -> None:
        """Counts decodes of these images as hits or misses of the cache."""
        hits = int(
            np.count_nonzero(
                (self._known | self.held)[positions] & (self.records["entry_bytes"][positions] > 0)
            )
        )
        self._caches.hits += hits
        self._caches.misses += len(positions) - hits

    def decode(self, requests: Sequence[Request], color: Color) -> Iterator[Patch]:
        """Yields pixels that cover each window in turn. They may be shared, so only read them.

        A window comes from the decoded cache, or else is cut out of an indexed JPEG and decoded alone. Any
        other image is left to its codec.

        Raises:
            DataError: An image is damaged. The error names the sample.
        """
        sizes: Any = self.records[SIZE_FIELDS].tolist()
        whole = (
            [self._whole_image(request, sizes[request.position], color) for request in requests]
            if self.decoded
            else []
        )
        windows = (
            [request for request, pixels in zip(requests, whole, strict=True) if pixels is None]
            if whole
            else requests
        )
        buffer, pieces = self._cut(windows)
        for number, request in enumerate(requests):
            if whole and (pixels := whole[number]) is not None:
                patch = Patch(pixels, 0, 0)
            else:
                patch = self._decode_window(request, color, buffer, pieces.get(request))
            try:
                _check_covers(patch, request, sizes[request.position], CHANNELS[color])
            except DataError as error:
                raise self._blamed(error, request.position) from None
            yield patch

    def check_unchanged(self, positions: Sequence[int], reread: "ImageBatch") -> None:
        """Raises `SourceError` if files that were read again have other sizes than the plan has."""
        for position, size in zip(positions, reread.records[SIZE_FIELDS].tolist(), strict=True):
            if size != self.records[SIZE_FIELDS].item(position):
                raise SourceError(f"{self._name_of(int(self.ids[position]))} changed while it was being read")

    def _add_opened(self, opened: dict[int, EncodedImage]) -> None:
        if opened:
            self._opened |= opened
            self.records[SIZE_FIELDS][[*opened]] = [*map(size_of, opened.values())]

    def _whole_image(self, request: Request, size: ImageSize, color: Color) -> Bytes | None:
        """Returns an image from the decoded cache, after decoding it if it is new and would fit."""
        position, downscale, _ = request
        caches = self._caches
        if (cached := self.decoded[position]) and (
            pixels := cached.pixels.get((color, downscale))
        ) is not None:
            caches.hits += 1
            caches.decoded_hits += 1
            return pixels
        assert caches.decoded
        assert self.stamps is not None
        stamp = int(self.stamps[position])
        width, height = -(-size[0] // downscale), -(-size[1] // downscale)
        if not stamp or not caches.decoded.has_room(width * height * CHANNELS[color]):
            return None
        caches.misses += 1
        pixels = self._decode_alone(position, None, color, downscale).pixels
        caches.decoded.keep(int(self.ids[position]), stamp, size, (color, downscale), pixels)
        return pixels

    def _cut(self, requests: Sequence[Request]) -> tuple[memoryview, dict[Request, Piece]]:
        """Cuts the windows out of the indexed JPEGs, after indexing those that the cache has room for."""
        requests = [request for request in requests if not self.held[request.position]]
        if positions := [request.position for request in requests]:
            self.count_decodes(positions)
        if not (positions and self.files and self._reader):
            return memoryview(b""), {}
        if (indexes := self._caches.indexes) and self._unindexed:
            new = sorted(self._unindexed.keys() & positions)
            self.build_indexes(
                [one for one in new if indexes.has_room(entry_room(len(self._unindexed[one])))]
            )
        indexed = self.records["entry_bytes"].tolist()
        if not (requests := [request for request in requests if indexed[request.position]]):
            return memoryview(b""), {}
        rows = [(position, downscale, *window) for position, downscale, window in requests]
        buffer, pieces = cut_windows(self.files.data, self.records, rows, self._reader.allocate)
        return buffer, dict(zip(requests, pieces, strict=True))

    def _decode_window(
        self, request: Request, color: Color, buffer: memoryview, piece: Piece | None
    ) -> Patch:
        position, downscale, window = request
        if piece:
            with contextlib.suppress(ValueError):  # the codec then tells damage from a harmless quirk
                return decode_piece(buffer, piece, color, downscale)
        if self.held[position]:
            return next(self._read_late(position).decode([Request(0, downscale, window)], color))
        return self._decode_alone(position, window, color, downscale)

    def _decode_alone(self, position: int, window: Window | None, color: Color, downscale: int) -> Patch:
        """Has the image's own codec decode it."""
        if self.held[position]:
            return self._read_late(position)._decode_alone(0, window, color, downscale)
        if not (image := self._opened.get(position)):
            assert self.files
            image = self._parse(position, self.files.content(int(np.count_nonzero(~self.held[:position]))))
        try:
            return image.decode(window, color, downscale)
        except DataError as error:
            raise self._blamed(error, position) from error.__cause__

    def _read_late(self, position: int) -> "ImageBatch":
        """Reads a `held` file after all, as a batch of its own: the cache lacks what is wanted of it."""
        assert self._reader
        single = ImageBatch(self.ids[position : position + 1], self._name_of, self._reader, self._caches)
        single.add_files(self._reader.read(single.ids, packed=self._caches.indexes is not None))
        self.check_unchanged([position], single)
        return single

    def _parse(self, position: int, data: bytes) -> EncodedImage:
        try:
            return open_image(data)
        except DataError as error:
            raise self._blamed(error, position) from error.__cause__

    def _blamed(self, error: DataError, position: int) -> DataError:
        return blamed(error, int(self.ids[position]), self._name_of)


def _check_covers(patch: Patch, request: Request, size: ImageSize, channels: int) -> None:
    """Raises `DecodeError` unless the pixels are what the plan expects. Kernels will read them by address."""
    pixels, x, y = patch
    _, downscale, (left, top, right, bottom) = request
    height, width = pixels.shape[:2]
    fits = (
        0 <= x <= left <= right <= x + width <= -(-size[0] // downscale)
        and 0 <= y <= top <= bottom <= y + height <= -(-size[1] // downscale)
        and (pixels.strides[1:] == (channels, 1) or pixels[:1].flags.c_contiguous)
    )
    check_pixels(pixels, _BYTE, channels, fits)
