"""Scans TFRecord files of `tf.train.Example` messages, plain or gzipped."""

import gzip
import re
import struct
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

import numpy as np

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.records.index import (
    ABSENT,
    BadRecordError,
    IndexBuilder,
    Label,
    RecordFormat,
    find_image_offset,
    label_of,
    read_exactly,
)
from rocal_py.sources.records.protos import parse
from rocal_py.system.extras import requires_extra

with requires_extra("records"):
    import google_crc32c

IMAGE = "image/encoded"
LABEL = "image/class/label"
FILENAME = "image/filename"
OBJECT_LABEL = "image/object/class/label"
CORNERS = tuple(f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax"))
TEXT = "image/class/text"
OBJECT_TEXT = "image/object/class/text"
_STANDARD_NAMES = (IMAGE, LABEL, FILENAME, TEXT, *CORNERS)
"""The features that `user_feature_key_map` may rename."""
_NON_LABEL_FEATURE = re.compile(
    rb"(image[/_]?)?(encoded|height|width|channels|depth|format|colorspace|file_?name|(source_)?id|key.*|"
    rb"captions?|txt|url|)"
)
_HEADER = struct.Struct("<QI")
"""A record's length, and the checksum of that length."""


@dataclass(frozen=True)
class TfRecord(RecordFormat):
    """The TFRecord format, in which a record is a `tf.train.Example` with named features."""

    patterns = ("*",)
    renamed: Mapping[str, str | None]
    """Maps standard feature names to the file's own. Mapping the label to None reads no labels."""
    detection: bool = False
    """Whether to read each record's boxes in place of its label."""
    label_index: int | None = None
    """Which value is the label, where a record has several."""

    def __post_init__(self) -> None:
        if not isinstance(self.renamed, Mapping):
            raise SourceError(f"`user_feature_key_map` should be a mapping, such as {{{IMAGE}: jpeg}}")
        for key in self.renamed.keys() - _STANDARD_NAMES:
            raise SourceError(
                f"`user_feature_key_map` has the unknown key '{key}'{suggest(key, _STANDARD_NAMES)}"
            )

    @property
    def boxes(self) -> Literal["fractions"] | None:
        return "fractions" if self.detection else None

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        for start, record in _read_records(file):
            example = _Example(record, self.renamed)
            image = example.required(IMAGE, "strings", "image")[0]
            image_start = None if start is None else find_image_offset(image, record, start)
            location = index.add_image(image, image_start)
            _add_fields(example, record, start, image, index)
            key = example.first(FILENAME, "strings", b"").decode(errors="replace")
            if self.detection:
                _add_objects(example, index)
                height = example.first("image/height", "integers", 0)
                width = example.first("image/width", "integers", 0)
                source_id = example.first("image/source_id", "strings", b"")
                image_id = int(source_id) if source_id.isdigit() and len(source_id) < 19 else ABSENT
                index.add_record(location, None, key, (height, width), image_id)
            else:
                label = self._read_label(example) if self.renamed.get(LABEL, LABEL) else None
                index.add_record(location, label, key, name=next(iter(example.texts(TEXT)), None))

    def decode(self, name: str, traits: Collection[str], data: bytes) -> Any:
        """Decodes a feature: to one value if no record has several, and to text if all its values are."""
        kind, values = _contents(parse("Feature", data))
        if kind == "strings" or "strings" in traits:
            values = [*values] if "binary" in traits else [value.decode() for value in values]
        else:
            values = np.array(values, np.float32 if "floats" in traits else np.int64)
        if "several" in traits:
            return values
        if not len(values):
            raise ValueError("it is empty")
        return values[0]

    def _read_label(self, example: "_Example") -> Label:
        """Returns a record's label: a number if it has one, or else a class name, or else None."""
        labels: Sequence[Any] = (
            example.values(LABEL, "integers")
            or example.values(LABEL, "integers", "label")
            or example.texts(LABEL, "label")
            or (() if LABEL in self.renamed else example.texts(TEXT))
        )
        if not labels and (LABEL in self.renamed or example.may_have_label()):
            raise example.missing_feature_error(LABEL, "integers")
        # A record with boxes has a label for each, of which rocAL takes the first.
        if self.label_index is None and len({*labels}) > 1 and not example.values(CORNERS[0], "floats"):
            raise BadRecordError(f"it has the labels {list(labels)[:10]}; choose one with `label_index`")
        if labels and (self.label_index or 0) >= len(labels):
            raise BadRecordError(
                f"it has only {len(labels)} label(s), but `label_index` is {self.label_index}"
            )
        return label_of(labels[self.label_index or 0]) if labels else None


class _Example:
    """A parsed `tf.train.Example`, whose features are looked up by their standard names."""

    def __init__(self, record: bytes, renamed: Mapping[str, str | None]) -> None:
        self._renamed = renamed
        self.stored = {entry.key: entry.feature for entry in parse("Example", record).features.entries}
        """The bytes of each feature, by its name."""
        self.features = {key: parse("Feature", data) for key, data in self.stored.items()}

    def values(self, standard_name: str, kind: str, *aliases: str) -> Sequence[Any]:
        """Returns a feature's values, or an empty sequence if the record has none of this kind.

        Args:
            standard_name: The feature. If the user has renamed it, only the user's name is tried.
            kind: "strings", "floats" or "integers".
            aliases: Names to try before the standard name.
        """
        is_renamed = standard_name in self._renamed
        names = [self._renamed[standard_name]] if is_renamed else [*aliases, standard_name]
        for name in names:
            feature = self.features.get(str(name).encode())
            if feature is not None and (values := getattr(feature, kind).values):
                return values  # type: ignore[no-any-return]
        return ()

    def first(self, standard_name: str, kind: str, default: Any) -> Any:
        """Returns a feature's first value, or `default` if it has none."""
        return next(iter(self.values(standard_name, kind)), default)

    def required(self, standard_name: str, kind: str, alias: str) -> Sequence[Any]:
        """Returns a feature's values, under its standard name or else `alias`. Raises if it has none."""
        if values := self.values(standard_name, kind) or self.values(standard_name, kind, alias):
            return values
        raise self.missing_feature_error(standard_name, kind)

    def texts(self, standard_name: str, *aliases: str) -> list[str]:
        """Returns a string feature's values, decoded as UTF-8."""
        return [value.decode(errors="replace") for value in self.values(standard_name, "strings", *aliases)]

    def may_have_label(self) -> bool:
        """Whether the record has a feature that could be a label under an unknown name."""
        image = str(self._renamed.get(IMAGE, "image")).encode()
        return any(not _NON_LABEL_FEATURE.fullmatch(name) and name != image for name in self.features)

    def missing_feature_error(self, standard_name: str, kind: str) -> BadRecordError:
        """Returns the error for a missing feature, which lists the features that the record does have."""
        known = ", ".join(sorted(key.decode(errors="replace") for key in self.features))
        name = self._renamed.get(standard_name, standard_name)
        return BadRecordError(
            f"it has no {kind} named '{name}', only {known or 'nothing'}; "
            f"say which feature stands for '{standard_name}' in `user_feature_key_map`"
        )


def _contents(feature: Any) -> tuple[str, Any]:
    """Returns a feature's kind and its values. The kind is "" if it has no list of any kind."""
    return next(((kind.name, stored.values) for kind, stored in feature.ListFields()), ("", ()))


def _add_fields(
    example: _Example, record: bytes, start: int | None, image: bytes, index: IndexBuilder
) -> None:
    """Adds a record's features to the index, apart from its image. `start` is the record's offset."""
    at = 0
    for key, data in example.stored.items():
        kind, values = _contents(example.features[key])
        if kind == "strings" and len(values) == 1 and len(data) > len(image) and values[0] == image:
            at += len(data)
            continue
        location = index.add_image(
            data, None if start is None else find_image_offset(data, record, start, at)
        )
        at += len(data)
        traits = [kind]
        if len(values) > 1 or key.startswith(b"image/object/"):
            traits.append("several")
        if kind == "strings" and not all(map(_is_text, values)):
            traits.append("binary")
        index.add_field(key.decode(errors="replace"), location, traits)


def _is_text(value: bytes) -> bool:
    try:
        return "\0" not in value.decode()
    except UnicodeDecodeError:
        return False


def _add_objects(example: _Example, index: IndexBuilder) -> None:
    """Adds a record's boxes to the index, with their labels, crowd flags and any class names."""
    columns = [
        example.values(LABEL, "integers", OBJECT_LABEL),
        *(example.values(corner, "floats") for corner in CORNERS),
    ]
    crowd = example.values("image/object/is_crowd", "integers") or [0] * len(columns[0])
    if any(len(column) != len(crowd) for column in columns):
        counts = ", ".join(str(len(column)) for column in columns)
        raise BadRecordError(f"its counts of labels, xmin, ymin, xmax and ymax differ: {counts}")
    for is_crowd, label, *box in zip(crowd, *columns, strict=True):
        index.objects.add(box, label, bool(is_crowd))
    if len(names := example.texts(TEXT, OBJECT_TEXT)) == len(crowd):
        index.object_names.extend(map(index.text_code, names))


def _read_records(file: BinaryIO) -> Iterator[tuple[int | None, bytes]]:
    """Yields each record's file offset and its verified bytes. In a gzipped file the offset is None."""
    header = file.read(_HEADER.size)
    file.seek(0)
    compressed = header.startswith(b"\x1f\x8b") and not _crc_matches(header[:8], header[8:])
    stream = gzip.GzipFile(fileobj=file) if compressed else file
    try:
        while header := stream.read(_HEADER.size):
            header += read_exactly(stream, _HEADER.size - len(header))
            if not _crc_matches(header[:8], header[8:]):
                raise BadRecordError("its length fails its checksum: the file is damaged, or not TFRecord")
            start = None if compressed else file.tell()
            record = read_exactly(stream, _HEADER.unpack(header)[0])
            if not _crc_matches(record, read_exactly(stream, 4)):
                raise BadRecordError("it fails its checksum")
            yield start, record
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadRecordError(f"it is torn or damaged: {error}") from error


def _crc_matches(data: bytes, stored: bytes) -> bool:
    """Whether `stored` is the checksum of `data`. TensorFlow stores a CRC-32C, rotated and offset."""
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32 == int.from_bytes(stored, "little")
