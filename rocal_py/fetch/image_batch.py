"""The images of a chunk once their sizes are known, and the ways to get their pixels."""

import copy
import ctypes
import time
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color, EncodedImage, Patch, Window, open_image, plain_png
from rocal_py.codecs.image import CHANNELS, check_pixels
from rocal_py.codecs.jpeg.decoder import TARGET_SLACK, decode_patch, decode_windows
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.codecs.jpeg.segments import read_headers
from rocal_py.codecs.record import IMAGE_RECORD, SIZE_FIELDS, size_of
from rocal_py.errors import DataError, SourceError, blamed
from rocal_py.fetch.bulk_read import Files, Integers
from rocal_py.fetch.caches.selection import Caches
from rocal_py.fetch.file_reader import FileReader
from rocal_py.parameters.stream import Ids

_BYTE = np.dtype(np.uint8)
_RECORD_BYTES = np.dtype(f"V{IMAGE_RECORD.itemsize}")  # copies far faster than field by field
_SIDES = "width", "height"


class ImageBatch:
    """Some samples' images, whose headers have been read and whose pixels have not been decoded.

    A `Fetcher` makes it. One thread at a time may use it. Its records point into memory that it keeps alive.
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
        """The files that the fetcher has read."""
        self.held = np.zeros(len(ids), bool)
        """The samples whose files were not read, because a cache holds their pixels or their files."""
        self.plain_pngs = np.zeros(len(ids), bool)
        """The samples whose files `plain_png.decode_window` takes."""
        self.stamps: Integers | None = None
        """From before any reading, so that a later change to a file cannot go unnoticed."""
        self.caches = caches or Caches()
        self._compiled_seconds = 0.0
        self._name_of = name_of
        self._reader = reader
        self._from_cache = np.zeros(len(ids), bool)
        """The samples whose seek index came from the cache."""
        self._unsaved = np.zeros(len(ids), bool)
        """The samples whose seek index the cache is to get, once there is one."""
        self._opened: dict[int, EncodedImage] = {}
        self._memory: list[object] = []

    @classmethod
    def of(cls, ids: Ids, images: Sequence[EncodedImage], name_of: Callable[[int], str]) -> Self:
        """Returns a batch of images that are open already."""
        batch = cls(ids, name_of)
        for position, image in enumerate(images):
            if isinstance(image, JpegImage):
                batch.records[position] = image.records[0]
        batch._add_opened(dict(enumerate(images)))
        return batch

    def add_files(self, positions: Integers, files: Files) -> None:
        """Takes these samples' files, and reads their headers: with no Python for the usual JPEGs and PNGs.

        Raises:
            DecodeError: A file is no image. The error names the sample.
        """
        records = files.records
        self._memory.append(files)
        if len(files.data):
            read_headers(records)
        if self.caches.indexes:
            self.caches.indexes.look_up(records)
            self._from_cache[positions] = records["indexed"]
            self._unsaved[positions] = ~records["indexed"]
        others = np.flatnonzero(~records["baseline"]).tolist()
        if others and len(files.data):
            self.plain_pngs[positions] = are_plain = plain_png.read_headers(records)
            others = np.flatnonzero(~(records["baseline"] | are_plain)).tolist()
        self.records.view(_RECORD_BYTES)[positions] = records.view(_RECORD_BYTES)
        self._add_opened(
            {int(positions[row]): self._open(positions[row], files.content(row)) for row in others}
        )

    def take(self, positions: Integers) -> Self:
        """Returns a batch of the images at these positions, which may repeat. It shares this one's memory."""
        batch = copy.copy(self)
        for name in "ids", "records", "held", "plain_pngs", "_from_cache", "_unsaved":
            setattr(batch, name, getattr(self, name).take(positions))
        batch.stamps = None if self.stamps is None else self.stamps[positions]
        opened = self._opened
        batch._opened = {new: opened[old] for new, old in enumerate(positions.tolist()) if old in opened}
        return batch

    def fit_compiled_decoders(self, color: Color) -> NDArray[np.bool_]:
        """Returns which files a compiled decoder takes, to this colour."""
        baseline: NDArray[np.bool_] = self.records["baseline"]
        return baseline | self.plain_pngs if color == "rgb" else baseline

    def build_indexes(self) -> None:
        """Gives every baseline JPEG its seek index now, in one call. A damaged one is then not `baseline`."""
        records = self.records
        if len(positions := np.flatnonzero(records["baseline"] & ~records["indexed"])):
            self._decode_compiled(decode_windows, positions)
        self.save_indexes()

    def save_indexes(self) -> None:
        """Offers the cache the seek indexes that decoding has written."""
        if self.caches.indexes and (new := self._unsaved & self.records["indexed"]).any():
            self._unsaved[new] = False
            self.caches.indexes.put(self.records, np.flatnonzero(new))

    def count_decodes(self, positions: Integers) -> None:
        """Counts decodes of these images as hits or misses of the cache."""
        hits = int(np.count_nonzero((self._from_cache | self.held)[positions]))
        self.caches.hits += hits
        self.caches.misses += len(positions) - hits

    def take_compiled_seconds(self) -> float:
        """Returns the time that whole images have taken in compiled code, without the GIL, and clears it."""
        seconds, self._compiled_seconds = self._compiled_seconds, 0.0
        return seconds

    def whole_images(self, positions: Integers, downscale: int, color: Color) -> Integers:
        """Returns where the decoded cache has each image's packed pixels, or 0 if it does not take them.

        It decodes those that it admits and that fit, and reads the files of the rest if they are `held`.

        Raises:
            DataError: An image is damaged. The error names the sample.
        """
        cache = self.caches.decoded
        assert cache
        assert self.stamps is not None
        variant = color, downscale
        addresses, blocks = cache.look_up(self.ids[positions], self.stamps[positions], variant)
        self._memory.append(blocks)
        missing = np.flatnonzero(addresses == 0)
        self.caches.hits += len(positions) - len(missing)
        self.caches.decoded_hits += len(positions) - len(missing)
        if len(missing):
            self._read_held(positions[missing])
            addresses[missing] = self._fill_cache(positions[missing], downscale, color)
        return addresses

    def decode(self, position: int, window: Window, downscale: int, color: Color) -> Patch:
        """Returns pixels that cover a window of an image that is not `held`. Others may read them too.

        The window is in the image as it is stored, at 1 / `downscale` of its size.

        Raises:
            DataError: The image is damaged. The error names the sample.
        """
        if self.records["baseline"][position]:
            if patch := decode_patch(self.records, position, window, CHANNELS[color], downscale):
                return patch
            self.refuse(position)
        elif self.plain_pngs[position]:
            self.refuse(position)
        image = self._opened[position]
        try:
            patch = image.decode(window, color, downscale)
            _check_covers(patch, window, downscale, image, CHANNELS[color])
        except DataError as error:
            raise self._blamed(error, position) from error.__cause__
        return patch

    def refuse(self, position: int) -> None:
        """Takes a file from the compiled decoders and leaves it to the libraries, which judge its faults."""
        record = self.records[position]
        record["baseline"] = record["on_gpu"] = record["indexed"] = self.plain_pngs[position] = False
        image = self._open(position, ctypes.string_at(int(record["address"]), int(record["size"])))
        image.indexable = False
        self._memory.append(self._opened.get(position))
        self._opened[position] = image

    def check_unchanged(self, positions: Integers, sizes: NDArray[np.void]) -> None:
        """Raises `SourceError` if files that were read again have other `SIZE_FIELDS` than these."""
        for position in positions[self.records[SIZE_FIELDS][positions] != sizes].tolist():
            raise SourceError(f"{self._name_of(int(self.ids[position]))} changed while it was being read")

    def _fill_cache(self, positions: Integers, downscale: int, color: Color) -> Integers:
        """Decodes as many whole images as fit into the decoded cache. Returns their addresses, and else 0."""
        cache = self.caches.decoded
        assert cache
        assert self.stamps is not None
        channels = CHANNELS[color]
        widths, heights = (-(-self.records[side][positions].astype(np.int64) // downscale) for side in _SIDES)
        is_compiled = self.fit_compiled_decoders(color)[positions]
        # A compiled decoder's window costs much less than the whole. Any other file is worth keeping at once.
        is_worth_keeping = cache.admit(self.ids[positions]) | ~is_compiled
        sizes = widths * heights * channels * (is_worth_keeping & (self.stamps[positions] != 0))
        block, offsets = cache.allocate(sizes, TARGET_SLACK)
        is_kept = offsets >= 0
        addresses = np.where(is_kept, block.ctypes.data + offsets, 0)
        is_jpeg = self.records["baseline"][positions]
        for decode, is_its_own in (decode_windows, is_jpeg), (plain_png.decode_windows, ~is_jpeg):
            if len(rows := np.flatnonzero(is_kept & is_compiled & is_its_own)):
                self._decode_compiled(
                    decode,
                    positions[rows],
                    downscale=downscale,
                    right=widths[rows],
                    bottom=heights[rows],
                    channels=channels,
                    target=addresses[rows],
                    stride=widths[rows] * channels,
                )
        is_left = ~self.fit_compiled_decoders(color)[positions]  # now also those that were refused
        for row in np.flatnonzero(is_kept & is_left).tolist():
            window = 0, 0, int(widths[row]), int(heights[row])
            pixels = self.decode(int(positions[row]), window, downscale, color).pixels
            block[offsets[row] :][: sizes[row]].reshape(pixels.shape)[:] = pixels
        kept = positions[is_kept]
        self._memory.append(block)
        self._unsaved[kept] = False
        self.count_decodes(kept)
        pixels_of = addresses[is_kept], block
        cache.keep(self.ids[kept], self.stamps[kept], self.records[kept], (color, downscale), *pixels_of)
        return addresses

    def _decode_compiled(
        self, decode: Callable[..., NDArray[np.bool_]], positions: Integers, **fields: object
    ) -> None:
        """Calls a codec's `decode_windows`, and `refuse` for the files that it does not take."""
        start = time.perf_counter()
        is_decoded = decode(self.records, positions, **fields)
        self._compiled_seconds += time.perf_counter() - start
        for position in positions[~is_decoded].tolist():
            self.refuse(position)

    def _read_held(self, positions: Integers) -> None:
        """Reads the files of any of these samples that are `held`: the cache lacks what is wanted of them."""
        if len(positions := positions[self.held[positions]]):
            assert self._reader
            planned_sizes = self.records[SIZE_FIELDS][positions]
            self.held[positions] = False
            self.add_files(positions, self._reader.read(self.ids[positions]))
            self.check_unchanged(positions, planned_sizes)

    def _add_opened(self, opened: dict[int, EncodedImage]) -> None:
        if opened:
            self._opened |= opened
            self.records[SIZE_FIELDS][[*opened]] = [*map(size_of, opened.values())]

    def _open(self, position: int, data: bytes) -> EncodedImage:
        try:
            return open_image(data)
        except DataError as error:
            raise self._blamed(error, position) from error.__cause__

    def _blamed(self, error: DataError, position: int) -> DataError:
        return blamed(error, int(self.ids[position]), self._name_of)


def _check_covers(patch: Patch, window: Window, downscale: int, image: EncodedImage, channels: int) -> None:
    """Raises `DecodeError` unless the pixels are what the plan expects. Kernels will read them by address."""
    pixels, x, y = patch
    left, top, right, bottom = window
    height, width = pixels.shape[:2]
    fits = (
        0 <= x <= left <= right <= x + width <= -(-image.width // downscale)
        and 0 <= y <= top <= bottom <= y + height <= -(-image.height // downscale)
        and (pixels.strides[1:] == (channels, 1) or pixels[:1].flags.c_contiguous)
    )
    check_pixels(pixels, _BYTE, channels, fits)
