"""Scans a record file once, and keeps on disk where each image lies, its checksum and its label."""

import contextlib
import functools
import logging
import os
import zipfile
from abc import ABC, abstractmethod
from array import array
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Literal, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.folders import cache_home
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.annotations import ObjectsBuilder, Size
from rocal_py.sources.storage import open_file, stamp_file

Index = dict[str, NDArray[Any]]
NO_LABEL = NO_ID = -(2**63)
_LAYOUT = 1  # Raise it when an index would come out differently, so that old ones are not used.
_WORTH_A_NOTE = 2**26


class BadRecordError(Exception):
    """What is wrong with the record being scanned. The file and the record's number are added to it."""


class Place(NamedTuple):
    unpacked: bool
    """Whether the image lies in the cache's copy, because the file holds it compressed or in pieces."""
    start: int
    size: int
    checksum: int


class Format(ABC):
    """A frozen dataclass of options. Its `repr` tells its index from another of the same file."""

    patterns: ClassVar[tuple[str, ...]]
    """The names of its files within a folder."""

    @property
    def boxes(self) -> Literal["fractions", "pixels", "either"] | None:
        """How its records give boxes: corners in fractions, or x, y, width and height in pixels."""
        return None

    @abstractmethod
    def scan(self, path: str, file: BinaryIO, index: "IndexBuilder") -> None:
        """Adds every record, in order. Raises `BadRecordError`."""


class IndexBuilder:
    def __init__(self, unpacked: BinaryIO) -> None:
        self.objects = ObjectsBuilder()
        """Takes a record's objects before the record is added."""
        self.classes: list[str] = []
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
        start = self._unpacked.tell()
        try:
            self._unpacked.write(image)
        except OSError as error:
            raise _cache_failure(error) from error
        return Place(True, start, len(image), checksum)

    def add(
        self, place: Place, label: int | None, key: str = "", size: Size = (0, 0), image_id: int = NO_ID
    ) -> None:
        self._rows.extend((*place, NO_LABEL if label is None else label, *size, image_id))
        self._keys.append(key if key.isprintable() else ascii(key))
        self.objects.end_sample()
        self.count += 1

    def build(self) -> Index:
        rows, objects = np.array(self._rows, np.int64).reshape(-1, 8), self.objects.build()
        return {
            "places": rows[:, :4],
            "labels": rows[:, 4],
            "sizes": rows[:, 5:7].astype(np.int32),
            "image_ids": rows[:, 7],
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
    data: bytes = file.read(size)
    if len(data) < size:
        raise BadRecordError("it is torn: the file ends inside it")
    return data


def find(image: bytes, data: bytes, base: int, after: int = 0) -> int | None:
    """Where a file holds the image, given its `data` from `base` on. `after` is a hint."""
    at = data.find(image[:64], after)
    if at < 0 or not data.startswith(image, at):
        at = data.find(image)
    return base + at if at >= 0 else None


def open_index(path: str, format: Format) -> tuple[Index, str]:
    """A file's index, and the path of its unpacked images. Of several processes, one scans the file."""
    from filelock import FileLock

    stem = cache_home() / "records" / xxhash.xxh3_128_hexdigest(ascii((_LAYOUT, path, format)).encode())
    stored, unpacked = stem.with_suffix(".npz"), stem.with_suffix(".images")
    version = stamp_file(path)
    try:
        stem.parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(stem.with_suffix(".lock")):
            index = _load(stored, version)
            if index is None or (index["places"][:, 0].any() and not unpacked.exists()):
                index = _scan(path, format, unpacked)
                np.savez(stored, version=np.frombuffer(version or b"", np.uint8), **index)  # type: ignore[arg-type]
    except OSError as error:
        raise _cache_failure(error) from error
    return index, str(unpacked)


def _load(stored: Path, version: bytes | None) -> Index | None:
    """None if the index is absent, of another version of the file, or was cut off while being written."""
    with (
        contextlib.suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile),
        stored.open("rb") as file,
    ):
        index = dict(np.load(file, allow_pickle=False))
        if index.pop("version").tobytes() == version:
            return index
    return None


def _scan(path: str, format: Format, unpacked: Path) -> Index:
    draft = unpacked.with_suffix(".draft")
    try:
        with draft.open("wb") as copy, open_file(path) as file:
            builder = IndexBuilder(copy)
            try:
                format.scan(path, file, builder)
            except BadRecordError as error:
                raise SourceError(f"{path}, record {builder.count}: {error}") from error
        if draft.stat().st_size:
            os.replace(draft, unpacked)
        else:
            unpacked.unlink(missing_ok=True)
    finally:
        draft.unlink(missing_ok=True)
    return builder.build()


@functools.cache
def _announce(unpacking: bool) -> None:
    work = "unpacking compressed records" if unpacking else "indexing records"
    logging.getLogger("rocal_py").warning("rocal_py: %s into %s; later runs reuse them", work, cache_home())


def _cache_failure(error: OSError) -> SourceError:
    return SourceError(
        f"cannot write to {cache_home() / 'records'}: {error.strerror or error}; "
        "set ROCAL_PY_CACHE to a folder with room"
    )
