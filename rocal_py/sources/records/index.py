"""Builds and caches the index of a record file: each image's location, checksum and label, and its fields.

A file is scanned once. Later runs load its index from the cache folder.
"""

import contextlib
import functools
import io
import json
import logging
import math
import zipfile
from abc import ABC, abstractmethod
from array import array
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.annotations import ObjectsBuilder, Size
from rocal_py.sources.checksum import checksum
from rocal_py.sources.classes import LABEL_CELL
from rocal_py.sources.records.unpacked import UnpackedFile, cache_write_error, mark_used, remove_stale
from rocal_py.sources.storage import is_url, open_file, size_of, stamp_file, without_signature
from rocal_py.sources.targets import LabelOptions
from rocal_py.system.cache_dir import cache_home, writable, write_atomically

Index = dict[str, NDArray[Any]]
"""The arrays that describe one record file, by name. `IndexBuilder.build` lists them."""
Label = int | str | None
"""A label as a record stores it: a number, the name of a class, or nothing."""
ABSENT = -(2**63)
"""Marks a value that a record does not have, in a column of the index."""
_LONGEST_NAME = 500
_MOST_FIELDS = 1024
_FIELD = "field_"
"""The start of the name of a field's array."""
_LARGE_READ = 2**24
_INDEX_VERSION = 5  # Raise it when an index would come out differently, so that old ones are not used.
_LOG_AFTER_BYTES = 2**26
_CONCURRENT_SCANS = 8


class BadRecordError(Exception):
    """An error in the record that is being scanned. `_scan` adds the file's path and the record's number."""


class ImageLocation(NamedTuple):
    """The byte range of an encoded image, and two checksums of those bytes."""

    unpacked: bool
    """Whether the image lies in the cache's copy, because the file holds it compressed or in pieces."""
    start: int
    size: int
    bulk_checksum: int
    """The `checksum` that reading in bulk computes."""
    checksum: int
    """What `checksum_of` gives. Saved states know a data set by these."""


class RecordFormat(ABC):
    """The base class of record file formats.

    A subclass is a frozen dataclass of the reader's options. Its `repr` is part of the index's cache key,
    so a file has a separate index for each set of options.
    """

    patterns: ClassVar[tuple[str, ...]]
    """Glob patterns for the names of this format's files within a folder."""
    has_folders: ClassVar[bool] = False
    """Whether a record's `group` is its folder, and not the name of its split."""
    default_label: ClassVar[int] = ABSENT
    """The label of an unlabelled record among labelled ones. `ABSENT` makes such a record an error."""

    @property
    def boxes(self) -> Literal["fractions", "pixels", "either"] | None:
        """The form of the records' boxes, or None if no boxes are read.

        "fractions" means corners in fractions of the image, and "pixels" means x, y, width and height.
        With "either", the size of the coordinates decides.
        """
        return None

    @property
    def reads_class_folders(self) -> bool:
        """Whether unlabelled records may take their class from their folder, which is their `group`."""
        return False

    @property
    def label_options(self) -> LabelOptions:
        """Says how to read the cells of `IndexBuilder.add_label_cells`."""
        return LabelOptions()

    def field_format(self, name: str) -> "RecordFormat":
        """Returns the format whose index locates a field's values."""
        return self

    def decode(self, name: str, traits: Collection[str], data: bytes) -> Any:
        """Returns the value that a field's bytes stand for. `traits` are those of all its values.

        Raises:
            ValueError: The bytes are damaged, or of another type than the field's name says.
        """
        return data

    @abstractmethod
    def scan(self, path: str, file: BinaryIO, index: "IndexBuilder") -> None:
        """Adds every record of an open file to `index`, in order.

        Raises:
            BadRecordError: A record is damaged or unusable.
        """


class IndexBuilder:
    """A builder of one file's index. For each record, a format calls `add_image` and then `add_record`."""

    def __init__(self, unpacked: UnpackedFile) -> None:
        self.objects = ObjectsBuilder()
        """Collects each record's objects. Add them before the record itself."""
        self.object_names = array("q")
        """The `text_code` of each object's class, if the records name those."""
        self.classes: list[str] = []
        """The names of the labels, if the file lists them."""
        self.guessed_column = ""
        """The column that the labels were taken from, if its name does not suggest labels."""
        self.label_headings: list[str] = []
        """The columns of `add_label_cells`."""
        self._label_cells = array("q")
        self._texts: dict[str, int] = {}
        self._fields: dict[str, tuple[array[int], set[str]]] = {}
        self.count = 0
        """The number of records so far."""
        self._unpacked = unpacked
        self._keys: list[str] = []
        self._rows = array("q")
        self._scanned_bytes = 0

    def add_image(self, image: bytes, start: int | None) -> ImageLocation:
        """Returns the location from which an encoded image can be read later.

        Args:
            image: The encoded image.
            start: The offset at which the file holds exactly these bytes. If it is None, the image is
                copied into the cache.
        """
        checksums = checksum(np.frombuffer(image, np.uint8)), checksum_of(image)
        self._scanned_bytes += len(image)
        if self._scanned_bytes > _LOG_AFTER_BYTES:
            _log_scan_once(start is None)
        if start is not None:
            return ImageLocation(False, start, len(image), *checksums)
        return ImageLocation(True, self._unpacked.append(image), len(image), *checksums)

    def add_field(
        self, name: str, location: ImageLocation | None, traits: Iterable[str] = (), record: int | None = None
    ) -> None:
        """Adds a field's value to a record, by default the next.

        Args:
            name: The field.
            location: What `add_image` returned for the value's bytes. None only says that the field exists.
            traits: Facts about the value that decide how all the field's values are decoded.
            record: The record's number.
        """
        if name not in self._fields:
            if len(self._fields) == _MOST_FIELDS:  # such names are not shared by samples, and so of no use
                return
            self._fields[name] = array("q"), set()
        rows, known_traits = self._fields[name]
        known_traits.update(traits)
        if location:
            rows.extend((self.count if record is None else record, *location))

    def add_label_cells(self, cells: Iterable[str]) -> None:
        """Gives the next record a text for each of `label_headings`, in place of a class label."""
        self._label_cells.extend(self._texts.setdefault(cell, len(self._texts)) for cell in cells)

    def text_code(self, text: str | None) -> int:
        """Returns a text's index in the `texts` list, and adds the text if it is new. None gives `ABSENT`."""
        if text is not None and len(text) > _LONGEST_NAME:
            raise BadRecordError(f"{text[:40]!r}… is too long to be the name of a class")
        return ABSENT if text is None else self._texts.setdefault(text, len(self._texts))

    def add_record(
        self,
        location: ImageLocation,
        label: Label,
        key: str = "",
        size: Size = (0, 0),
        image_id: int = ABSENT,
        *,
        name: str | None = None,
        group: str = "",
    ) -> None:
        """Adds a record, which owns the objects that were added since the previous record.

        Args:
            location: What `add_image` returned for the record's image.
            label: The record's label.
            key: The record's own name, if it has one.
            size: The image's height and width as the record states them, or zeros.
            image_id: The data set's own id for the image.
            name: The class name, if `label` is a number and the record also names its class.
            group: The record's folder or split.
        """
        if isinstance(label, str):
            number = None
            name = label
        else:
            number = label
        if number is not None and not ABSENT < number < -ABSENT:
            raise BadRecordError(f"its label, {number}, is out of range")
        text_codes = self.text_code(name), self.text_code(group)
        self._rows.extend((*location, ABSENT if number is None else number, *size, image_id, *text_codes))
        self._keys.append(key if key.isprintable() else ascii(key))
        self.objects.end_sample()
        self.count += 1

    def build(self) -> Index:
        """Returns the finished index, whose arrays are:

        - for each record: `places` (an `ImageLocation`), `labels`, `sizes`, `image_ids`, `names`, `groups`,
          `counts` (of objects) and `keys` (a line of UTF-8 each);
        - for each object: `boxes`, `object_labels`, `crowd` and, if records name them, `object_names`;
        - for each record and each of the `label_headings`: `label_cells`;
        - for the file: `classes`, `guessed` (see `guessed_column`), `is_unpacked`, and `texts`, a JSON list
          that `names`, `groups`, `object_names` and `label_cells` index;
        - `fields`, a JSON object with the traits of each, and for the field at position k in that `field_k`,
          whose rows are a record's number and an `ImageLocation`.
        """
        rows = np.array(self._rows, np.int64).reshape(-1, 11)
        objects = self.objects.build()
        traits = {name: sorted(traits) for name, (_, traits) in self._fields.items()}
        return {
            **{
                f"{_FIELD}{number}": np.array(locations, np.int64).reshape(-1, 6)
                for number, (locations, _) in enumerate(self._fields.values())
            },
            "fields": np.frombuffer(json.dumps(traits).encode(), np.uint8),
            "label_headings": np.array(self.label_headings, np.str_),
            "label_cells": np.array(self._label_cells, np.int64),
            "is_unpacked": np.array(self._unpacked.size > 0),
            "places": rows[:, :5],
            "labels": rows[:, 5],
            "sizes": rows[:, 6:8].astype(np.int32),
            "image_ids": rows[:, 8],
            "names": rows[:, 9],
            "groups": rows[:, 10],
            "object_names": np.array(self.object_names, np.int64),
            "texts": np.frombuffer(json.dumps([*self._texts]).encode(), np.uint8),
            "guessed": np.array(self.guessed_column),
            "keys": np.frombuffer("".join(f"{key}\n" for key in self._keys).encode(), np.uint8),
            "classes": np.array(self.classes, np.str_),
            "counts": objects.counts,
            "boxes": objects.boxes,
            "object_labels": objects.labels,
            "crowd": objects.crowd,
        }


def checksum_of(image: bytes) -> int:
    """Returns the checksum that the index stores for an encoded image."""
    return xxhash.xxh3_64_intdigest(image) >> 1  # 63 bits, to fit an int64 column


def read_exactly(file: Any, size: int) -> bytes:
    """Reads `size` bytes. Raises `BadRecordError` if the file ends first, or no record may be so large."""
    if size > MAX_RECORD_BYTES:
        raise BadRecordError(f"it claims {size:,} bytes, and a record may have {MAX_RECORD_BYTES:,}")
    data: bytes = file.read(min(size, _LARGE_READ))
    if size > len(data) == _LARGE_READ:  # in pieces, since one read would first allocate whatever is claimed
        data += b"".join(
            file.read(min(size - at, _LARGE_READ)) for at in range(_LARGE_READ, size, _LARGE_READ)
        )
    if len(data) < size:
        raise BadRecordError("it is torn: the file ends inside it")
    return data


def find_image_offset(image: bytes, data: bytes, base: int, after: int = 0) -> int | None:
    """Returns the offset at which a file holds an encoded image, or None if the image is not in `data`.

    Args:
        image: The encoded image.
        data: A part of the file.
        base: The offset of `data` in the file.
        after: The offset in `data` from which to search first. It is only a hint.
    """
    at = data.find(image[:64], after)
    if at < 0 or not data.startswith(image, at):
        at = data.find(image)
    return base + at if at >= 0 else None


def label_of(value: object) -> Label:
    """Converts a table cell or a JSON value to a label.

    Text that spells a whole number is that number. Blank text and NaN give None.
    """
    if isinstance(value, str):
        number = LABEL_CELL.fullmatch(value.strip())
        return int(number[1]) if number else value.strip() or None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise BadRecordError(f"its label is {str(value)[:40]}, which is neither a whole number nor a name")


def open_indexes(paths: Sequence[str], format: RecordFormat) -> list[tuple[Index, str]]:
    """Returns each file's index and the path of its unpacked images, and scans files that have no index.

    It also removes stale unpacked images from the cache.
    """
    with ThreadPoolExecutor(_CONCURRENT_SCANS if is_url(paths[0]) else 1) as pool:
        opened = list(pool.map(lambda path: _open_index(path, format, stamp_file(path)), paths))
    remove_stale(cache_home() / "records")
    return opened


def open_field(path: str, format: RecordFormat, name: str, stamp: bytes) -> tuple[NDArray[np.int64], str]:
    """Returns a field's array (see `IndexBuilder.build`), and the path of its unpacked values.

    Raises:
        SourceError: The file must be scanned, and no longer has the `version` that its index had.
    """
    own_format = format.field_format(name)
    is_current = stamp or own_format is format  # with no stamp, only what this run has indexed is known to be
    index, unpacked = _open_index(path, own_format, stamp if is_current else None, name)
    return index[_FIELD], unpacked


def _open_index(
    path: str, format: RecordFormat, stamp: bytes | None, field: str | None = None
) -> tuple[Index, str]:
    """Loads or builds one file's index, and returns the `_part_of` it with the path of the unpacked images.

    A lock lets only one of several processes scan the file. A read-only cache still serves what it holds.
    """
    from filelock import FileLock

    name = xxhash.xxh3_128_hexdigest(ascii((_INDEX_VERSION, without_signature(path), format)).encode())
    stem = cache_home() / "records" / name
    if (index := _load_index(stem, stamp, field)) is None:
        if field is not None and stamp and stamp_file(path) != stamp:
            raise SourceError(f"{path} has changed since it was opened")
        stem = writable(stem.parent, mode=0o700) / name  # it holds copies of the user's images
        try:
            with FileLock(stem.with_suffix(".lock")):
                if (index := _load_index(stem, stamp, field)) is None:
                    index = _part_of(_scan(path, format, stem, stamp), field)
        except OSError as error:
            raise cache_write_error(stem.parent, error) from error
    mark_used(stem)
    return index, str(stem.with_suffix(".images"))


def _part_of(index: Index, field: str | None) -> Index:
    """Returns just one field's array, or with no `field` all the arrays that belong to none."""
    if field is None:
        return {name: index[name] for name in index if not name.startswith(_FIELD)}
    return {_FIELD: index[f"{_FIELD}{[*json.loads(index['fields'].tobytes())].index(field)}"]}


def _load_index(stem: Path, stamp: bytes | None, field: str | None) -> Index | None:
    """Returns a `_part_of` a cached index; None if that is absent, stale, truncated or lacks its images."""
    with (
        contextlib.suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile),
        stem.with_suffix(".npz").open("rb") as file,
    ):
        index = np.load(file, allow_pickle=False)
        has_images = not index["is_unpacked"] or stem.with_suffix(".images").exists()
        if index["version"].tobytes() == stamp and has_images:
            return _part_of(index, field)
    return None


def _scan(path: str, format: RecordFormat, stem: Path, stamp: bytes | None) -> Index:
    """Scans a record file, saves its index in the cache under `stem`, and returns the index."""
    with open_file(path) as file, UnpackedFile(stem, path, size_of(path), stamp) as unpacked:
        builder = IndexBuilder(unpacked)
        try:
            format.scan(path, file, builder)
        except BadRecordError as error:
            raise SourceError(f"{path}, record {builder.count}: {error}") from error
    index = builder.build() | {"version": np.frombuffer(stamp or b"", np.uint8)}
    stored = io.BytesIO()
    np.savez(stored, **index)  # type: ignore[arg-type]
    with contextlib.suppress(OSError):  # if the index cannot be saved, the next run scans again
        write_atomically(stem.with_suffix(".npz"), stored.getvalue())
    return index


@functools.cache
def _log_scan_once(unpacking: bool) -> None:
    """Tells the user why opening takes long, once in a process for each kind of work."""
    work = "unpacking compressed records" if unpacking else "indexing records"
    logging.getLogger("rocal_py").warning("rocal_py: %s into %s; later runs reuse them", work, cache_home())
