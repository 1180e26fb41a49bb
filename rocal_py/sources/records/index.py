"""Scans a record file once, and keeps on disk where each image lies, its checksum and its label."""

import contextlib
import functools
import io
import json
import logging
import math
import zipfile
from abc import ABC, abstractmethod
from array import array
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.annotations import ObjectsBuilder, Size
from rocal_py.sources.classes import LABEL_CELL
from rocal_py.sources.records.unpacked import UnpackedFile, cache_failure, note_use, remove_stale
from rocal_py.sources.storage import is_url, open_file, size_of, stamp_file, unsigned
from rocal_py.system.cache_dir import cache_home, writable, write_whole

Index = dict[str, NDArray[Any]]
Label = int | str | None
"""As a record has it: a number, the name of a class, or nothing."""
ABSENT = -(2**63)
"""In a column of the index, for a record that has no such value."""
_LONGEST_NAME = 500
_LARGE_READ = 2**24
_LAYOUT = 3  # Raise it when an index would come out differently, so that old ones are not used.
_WORTH_A_NOTE = 2**26
_CONCURRENT_SCANS = 8


class BadRecordError(Exception):
    """What is wrong with the record being scanned. The file and the record's number are added to it."""


class Place(NamedTuple):
    unpacked: bool
    """Whether the image lies in the cache's copy, because the file holds it compressed or in pieces."""
    start: int
    size: int
    checksum: int


class RecordFormat(ABC):
    """A frozen dataclass of options. Its `repr` tells its index from another of the same file."""

    patterns: ClassVar[tuple[str, ...]]
    """The names of its files within a folder."""
    has_folders: ClassVar[bool] = False
    """Whether a record's `group` is its folder, and not the name of its split."""
    default_label: ClassVar[int] = ABSENT
    """The label of a record that has none, where others do."""

    @property
    def boxes(self) -> Literal["fractions", "pixels", "either"] | None:
        """How its records give boxes: corners in fractions, or x, y, width and height in pixels."""
        return None

    @property
    def reads_class_folders(self) -> bool:
        """Whether the `group` of a record with no label is a folder, which may be its class."""
        return False

    @abstractmethod
    def scan(self, path: str, file: BinaryIO, index: "IndexBuilder") -> None:
        """Adds every record, in order. Raises `BadRecordError`."""


class IndexBuilder:
    """Takes the records of one file as a format scans it."""

    def __init__(self, unpacked: UnpackedFile) -> None:
        self.objects = ObjectsBuilder()
        """Takes a record's objects before the record is added."""
        self.object_names = array("q")
        """The `code` of each object's class, if the records name those."""
        self.classes: list[str] = []
        """The names of the labels, if the file lists them."""
        self.guessed = ""
        """The field that labels were taken from, if its name does not say that it holds them."""
        self._texts: dict[str, int] = {}
        self.count = 0
        self._unpacked = unpacked
        self._keys: list[str] = []
        self._rows = array("q")
        self._scanned = 0

    def place(self, image: bytes, start: int | None) -> Place:
        """`start` is where the file holds these very bytes, or None if it does not."""
        checksum = checksum_of(image)
        self._scanned += len(image)
        if self._scanned > _WORTH_A_NOTE:
            _announce(start is None)
        if start is not None:
            return Place(False, start, len(image), checksum)
        return Place(True, self._unpacked.append(image), len(image), checksum)

    def code(self, text: str | None) -> int:
        """A text's place in the index's `texts`."""
        if text is not None and len(text) > _LONGEST_NAME:
            raise BadRecordError(f"{text[:40]!r}… is too long to be the name of a class")
        return ABSENT if text is None else self._texts.setdefault(text, len(self._texts))

    def add(
        self,
        place: Place,
        label: Label,
        key: str = "",
        size: Size = (0, 0),
        image_id: int = ABSENT,
        *,
        name: str | None = None,
        group: str = "",
    ) -> None:
        """`name` is that of the class whose number is `label`. `group` is the record's folder or split."""
        number, name = (None, label) if isinstance(label, str) else (label, name)
        if number is not None and not ABSENT < number < -ABSENT:
            raise BadRecordError(f"its label, {number}, is out of range")
        texts = self.code(name), self.code(group)
        self._rows.extend((*place, ABSENT if number is None else number, *size, image_id, *texts))
        self._keys.append(key if key.isprintable() else ascii(key))
        self.objects.end_sample()
        self.count += 1

    def build(self) -> Index:
        rows, objects = np.array(self._rows, np.int64).reshape(-1, 10), self.objects.build()
        return {
            "places": rows[:, :4],
            "labels": rows[:, 4],
            "sizes": rows[:, 5:7].astype(np.int32),
            "image_ids": rows[:, 7],
            "names": rows[:, 8],
            "groups": rows[:, 9],
            "object_names": np.array(self.object_names, np.int64),
            "texts": np.frombuffer(json.dumps([*self._texts]).encode(), np.uint8),
            "guessed": np.array(self.guessed),
            "keys": np.frombuffer("".join(f"{key}\n" for key in self._keys).encode(), np.uint8),
            "classes": np.array(self.classes, np.str_),
            "counts": objects.counts,
            "boxes": objects.boxes,
            "object_labels": objects.labels,
            "crowd": objects.crowd,
        }


def checksum_of(image: bytes) -> int:
    return xxhash.xxh3_64_intdigest(image) >> 1  # so that it fits a signed table


def read_exactly(file: Any, size: int) -> bytes:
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


def find(image: bytes, data: bytes, base: int, after: int = 0) -> int | None:
    """Where a file holds the image, given its `data` from `base` on. `after` is a hint."""
    at = data.find(image[:64], after)
    if at < 0 or not data.startswith(image, at):
        at = data.find(image)
    return base + at if at >= 0 else None


def label_of(value: object) -> Label:
    """From a cell or a JSON value. Text that spells a whole number is that number."""
    if isinstance(value, str):
        number = LABEL_CELL.fullmatch(value.strip())
        return int(number[1]) if number else value.strip() or None
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise BadRecordError(f"its label is {str(value)[:40]}, which is neither a whole number nor a name")


def open_indexes(paths: Sequence[str], format: RecordFormat) -> list[tuple[Index, str]]:
    """Each file's index, and the path of its unpacked images."""
    with ThreadPoolExecutor(_CONCURRENT_SCANS if is_url(paths[0]) else 1) as pool:
        opened = list(pool.map(lambda path: _open_index(path, format), paths))
    remove_stale(cache_home() / "records")
    return opened


def _open_index(path: str, format: RecordFormat) -> tuple[Index, str]:
    """Of several processes, one scans the file. A cache that is read-only still serves what it holds."""
    from filelock import FileLock

    name = xxhash.xxh3_128_hexdigest(ascii((_LAYOUT, unsigned(path), format)).encode())
    version = stamp_file(path)
    stem = cache_home() / "records" / name
    if (index := _load(stem, version)) is None:
        stem = writable(stem.parent, mode=0o700) / name  # it holds copies of the user's images
        try:
            with FileLock(stem.with_suffix(".lock")):
                if (index := _load(stem, version)) is None:
                    index = _scan(path, format, stem, version)
        except OSError as error:
            raise cache_failure(stem.parent, error) from error
    note_use(stem)
    return index, str(stem.with_suffix(".images"))


def _load(stem: Path, version: bytes | None) -> Index | None:
    """None if the index is absent, of another version of the file, cut off, or without its images."""
    with (
        contextlib.suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile),
        stem.with_suffix(".npz").open("rb") as file,
    ):
        index = dict(np.load(file, allow_pickle=False))
        has_images = not index["places"][:, 0].any() or stem.with_suffix(".images").exists()
        if index.pop("version").tobytes() == version and has_images:
            return index
    return None


def _scan(path: str, format: RecordFormat, stem: Path, version: bytes | None) -> Index:
    with open_file(path) as file, UnpackedFile(stem, path, size_of(path), version) as unpacked:
        builder = IndexBuilder(unpacked)
        try:
            format.scan(path, file, builder)
        except BadRecordError as error:
            raise SourceError(f"{path}, record {builder.count}: {error}") from error
    index, stored = builder.build(), io.BytesIO()
    np.savez(stored, version=np.frombuffer(version or b"", np.uint8), **index)  # type: ignore[arg-type]
    with contextlib.suppress(OSError):  # with no room for it, the next run scans again
        write_whole(stem.with_suffix(".npz"), stored.getvalue())
    return index


@functools.cache
def _announce(unpacking: bool) -> None:
    work = "unpacking compressed records" if unpacking else "indexing records"
    logging.getLogger("rocal_py").warning("rocal_py: %s into %s; later runs reuse them", work, cache_home())
