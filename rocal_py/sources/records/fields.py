"""Reads the fields that records have beside their image, such as captions, by random access."""

import functools
import json
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import DataError, SourceError, blamed
from rocal_py.sources.annotations import Integers, offsets_of
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import missing_field_error
from rocal_py.sources.local_files import LocalFiles
from rocal_py.sources.records.index import (
    BadRecordError,
    Index,
    RecordFormat,
    checksum_of,
    open_field,
)
from rocal_py.sources.storage import is_url, map_reads, read_file

_LOCATION = np.dtype([("unpacked", "?"), ("start", "i8"), ("size", "i4"), ("checksum", "i8")])
"""An `ImageLocation`, packed and with one checksum. The size is -1 where a record lacks the field."""


class StoredField:
    """One field of a set of record files. It takes no memory for each sample until it is first read.

    Args:
        name: The field's name.
        format: The files' format, which decodes the values.
        paths: The record files.
        first_ids: The id of each file's first record, and then the number of records.
        name_of: Returns what messages call a sample.
    """

    def __init__(
        self,
        name: str,
        format: RecordFormat,
        paths: Sequence[str],
        first_ids: Integers,
        name_of: Callable[[int], str],
    ) -> None:
        self.name = name
        self.name_of = name_of
        self.stamps: dict[int, bytes] = {}
        """The files that have the field, by number, each with the stamp that it had when it was opened."""
        self.traits: set[str] = set()
        """See `IndexBuilder.add_field`."""
        self.holds_files = False
        """Whether its values are files that a decoder will open, whatever their extension."""
        self._format = format
        self._paths = paths
        self._first_ids = first_ids
        self._unpacked: dict[int, str] = {}

    def __len__(self) -> int:
        return int(self._first_ids[-1])

    @functools.cached_property
    def locations(self) -> NDArray[Any]:
        """Where each sample's value is."""
        locations = np.zeros(len(self), _LOCATION)
        locations["size"] = -1

        def fill(file: int) -> None:
            rows, self._unpacked[file] = open_field(
                self._paths[file], self._format, self.name, self.stamps[file]
            )
            for name, column in zip(_LOCATION.names or (), rows.T[[1, 2, 3, 5]], strict=True):
                locations[name][self._first_ids[file] + rows[:, 0]] = column

        list(map_reads(fill, self.stamps, self._paths[0]))
        return locations

    def values(self, ids: Integers, raw: bool = False) -> list[Any]:
        """Returns these samples' values: decoded, or if `raw`, their bytes. See `Field.values`."""
        files = np.searchsorted(self._first_ids, ids, "right") - 1
        locations = self.locations[ids]
        contents = self._read_in_bulk(files, locations)
        samples = zip(ids.tolist(), files.tolist(), locations.tolist(), contents, strict=True)
        where = self._paths[0] if len(ids) > 1 else ""  # one request needs no thread
        return [*map_reads(lambda sample: self._value(raw, *sample), samples, where)]

    @functools.cached_property
    def _local_files(self) -> LocalFiles | None:
        """The record files, and then their unpacked values; None unless all are on this machine."""
        unpacked = (self._unpacked.get(file, "") for file in range(len(self._paths)))
        return None if any(map(is_url, self._paths)) else LocalFiles.at([*self._paths, *unpacked])

    def _read_in_bulk(self, files: Integers, locations: NDArray[Any]) -> list[bytes]:
        """Returns what is at these locations, unchecked, or empty bytes where it cannot be read so."""
        if not self._local_files or len(files) < 2:
            return [b""] * len(files)
        files = files + len(self._paths) * locations["unpacked"]
        ranges = np.stack([files, locations["start"], np.maximum(locations["size"], 0)], axis=1)
        return self._local_files._replace(ranges=ranges).read(np.arange(len(files)))

    def _value(
        self, raw: bool, sample: int, file: int, location: tuple[bool, int, int, int], data: bytes
    ) -> Any:
        """Returns one value. It is read again unless `data` has its bytes."""
        unpacked, start, size, checksum = location
        try:
            if size < 0:
                raise missing_field_error(self.name)
            if checksum_of(data) != checksum:
                path = self._unpacked[file] if unpacked else self._paths[file]
                if checksum_of(data := read_file(path, start, size)) != checksum:
                    raise SourceError(f"its field '{self.name}' in {path} has changed since it was indexed")
            return data if raw else self._decode(data)
        except DataError as error:
            raise blamed(error, sample, self.name_of) from error.__cause__

    def _decode(self, data: bytes) -> Any:
        try:
            return self._format.decode("" if self.holds_files else self.name, self.traits, data)
        except (ValueError, RecursionError, BadRecordError, DataError) as error:
            raise SourceError(f"its field '{self.name}' cannot be read: {error}") from error


class StoredFiles(EncodedSource):
    """A field whose values are files, such as masks, as a source of its own."""

    def __init__(self, field: StoredField) -> None:
        self._field = field
        field.holds_files = True
        self._locations = field.locations
        self._set_unlabelled(len(field))
        self.classes = ()

    def name(self, sample: int) -> str:
        return f"'{self._field.name}' of {self._field.name_of(sample)}"

    def read(self, sample: int) -> bytes:
        (file,) = self._field.values(np.array([sample]))
        if not isinstance(file, bytes):
            raise SourceError(f"{self.name(sample)} holds no file, but {str(file)[:40]!r}")
        return file

    def stamp(self, sample: int) -> bytes:
        return struct.pack("<2q", *self._locations[sample].item()[2:])

    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self._locations["checksum"].tobytes())


def stored_fields(
    paths: Sequence[str], indexes: Sequence[Index], format: RecordFormat, name_of: Callable[[int], str]
) -> dict[str, StoredField]:
    """Returns the fields that any of the record files has, by name."""
    first_ids = offsets_of([len(index["labels"]) for index in indexes])
    fields: dict[str, StoredField] = {}
    for file, index in enumerate(indexes):
        for name, traits in json.loads(index["fields"].tobytes()).items():
            if name not in fields:
                fields[name] = StoredField(name, format, paths, first_ids, name_of)
            fields[name].stamps[file] = index["version"].tobytes()
            fields[name].traits.update(traits)
    return fields
