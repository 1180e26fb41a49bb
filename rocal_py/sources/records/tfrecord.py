"""TFRecord files of `tf.train.Example`, plain or gzipped."""

import gzip
import re
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.records.index import (
    ABSENT,
    BadRecordError,
    IndexBuilder,
    Label,
    RecordFormat,
    find,
    label_of,
    read_exactly,
)
from rocal_py.sources.records.protos import parse
from rocal_py.system.extras import needs

with needs("records"):
    import google_crc32c

IMAGE, LABEL, FILENAME = "image/encoded", "image/class/label", "image/filename"
OBJECT_LABEL = "image/object/class/label"
CORNERS = tuple(f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax"))
TEXT, OBJECT_TEXT = "image/class/text", "image/object/class/text"
_ROLES = (IMAGE, LABEL, FILENAME, TEXT, *CORNERS)
_NO_LABEL = re.compile(
    rb"(image[/_]?)?(encoded|height|width|channels|depth|format|colorspace|file_?name|(source_)?id|key.*|)"
)
_HEADER = struct.Struct("<QI")


@dataclass(frozen=True)
class TfRecord(RecordFormat):
    patterns = ("*",)
    renamed: Mapping[str, str | None]
    """The file's own name for each feature that has not the usual one. None for the label means none."""
    detection: bool = False
    label_index: int | None = None
    """Which is the label, where a record has several."""

    def __post_init__(self) -> None:
        if not isinstance(self.renamed, Mapping):
            raise SourceError(f"`user_feature_key_map` should be a mapping, such as {{{IMAGE}: jpeg}}")
        for role in self.renamed.keys() - _ROLES:
            raise SourceError(f"`user_feature_key_map` has the unknown key '{role}'{suggest(role, _ROLES)}")

    @property
    def boxes(self) -> Literal["fractions"] | None:
        return "fractions" if self.detection else None

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        for start, record in _records(file):
            example = _Example(record, self.renamed)
            image = example.required(IMAGE, "strings", "image")[0]
            place = index.place(image, None if start is None else find(image, record, start))
            key = example.first(FILENAME, "strings", b"").decode(errors="replace")
            if self.detection:
                _add_objects(example, index)
                height = example.first("image/height", "integers", 0)
                width = example.first("image/width", "integers", 0)
                source_id = example.first("image/source_id", "strings", b"")
                image_id = int(source_id) if source_id.isdigit() and len(source_id) < 19 else ABSENT
                index.add(place, None, key, (height, width), image_id)
            else:
                label = self._label(example) if self.renamed.get(LABEL, LABEL) else None
                index.add(place, label, key, name=next(iter(example.texts(TEXT)), None))

    def _label(self, example: "_Example") -> Label:
        labels: Sequence[Any] = example.values(LABEL, "integers") or example.values(
            LABEL, "integers", "label"
        )
        labels = (
            labels or example.texts(LABEL, "label") or (() if LABEL in self.renamed else example.texts(TEXT))
        )
        if not labels and (LABEL in self.renamed or example.may_have_label()):
            raise example.lacking(LABEL, "integers")
        # A record with boxes has a label for each, of which rocAL takes the first.
        if self.label_index is None and len({*labels}) > 1 and not example.values(CORNERS[0], "floats"):
            raise BadRecordError(f"it has the labels {list(labels)[:10]}; choose one with `label_index`")
        if labels and (self.label_index or 0) >= len(labels):
            raise BadRecordError(
                f"it has only {len(labels)} label(s), but `label_index` is {self.label_index}"
            )
        return label_of(labels[self.label_index or 0]) if labels else None


class _Example:
    def __init__(self, record: bytes, renamed: Mapping[str, str | None]) -> None:
        self._renamed = renamed
        self._features = {entry.key: entry.feature for entry in parse("Example", record).features.entries}

    def values(self, role: str, kind: str, *usual: str) -> Sequence[Any]:
        """`usual` are names to try first, unless the user gave one."""
        for name in [self._renamed[role]] if role in self._renamed else [*usual, role]:
            feature = self._features.get(str(name).encode())
            if feature is not None and (values := getattr(feature, kind).values):
                return values  # type: ignore[no-any-return]
        return ()

    def first(self, role: str, kind: str, default: Any) -> Any:
        return next(iter(self.values(role, kind)), default)

    def required(self, role: str, kind: str, usual: str) -> Sequence[Any]:
        if values := self.values(role, kind) or self.values(role, kind, usual):
            return values
        raise self.lacking(role, kind)

    def texts(self, role: str, *usual: str) -> list[str]:
        return [value.decode(errors="replace") for value in self.values(role, "strings", *usual)]

    def may_have_label(self) -> bool:
        """Whether some feature could be one, under a name that is not known."""
        image = str(self._renamed.get(IMAGE, "image")).encode()
        return any(not _NO_LABEL.fullmatch(name) and name != image for name in self._features)

    def lacking(self, role: str, kind: str) -> BadRecordError:
        known = ", ".join(sorted(key.decode(errors="replace") for key in self._features))
        return BadRecordError(
            f"it has no {kind} named '{self._renamed.get(role, role)}', only {known or 'nothing'}; "
            f"say which feature stands for '{role}' in `user_feature_key_map`"
        )


def _add_objects(example: _Example, index: IndexBuilder) -> None:
    columns = [
        example.values(LABEL, "integers", OBJECT_LABEL),
        *(example.values(c, "floats") for c in CORNERS),
    ]
    crowd = example.values("image/object/is_crowd", "integers") or [0] * len(columns[0])
    if any(len(column) != len(crowd) for column in columns):
        counts = ", ".join(str(len(column)) for column in columns)
        raise BadRecordError(f"its counts of labels, xmin, ymin, xmax and ymax differ: {counts}")
    for is_crowd, label, *box in zip(crowd, *columns, strict=True):
        index.objects.add(box, label, bool(is_crowd))
    if len(names := example.texts(TEXT, OBJECT_TEXT)) == len(crowd):
        index.object_names.extend(map(index.code, names))


def _records(file: BinaryIO) -> Iterator[tuple[int | None, bytes]]:
    """Each record and where it starts, which a compressed file cannot say."""
    header = file.read(_HEADER.size)
    file.seek(0)
    compressed = header.startswith(b"\x1f\x8b") and not _is_sound(header[:8], header[8:])
    stream = gzip.GzipFile(fileobj=file) if compressed else file
    try:
        while header := stream.read(_HEADER.size):
            header += read_exactly(stream, _HEADER.size - len(header))
            if not _is_sound(header[:8], header[8:]):
                raise BadRecordError("its length fails its checksum: the file is damaged, or no TFRecord")
            start = None if compressed else file.tell()
            record = read_exactly(stream, _HEADER.unpack(header)[0])
            if not _is_sound(record, read_exactly(stream, 4)):
                raise BadRecordError("it fails its checksum")
            yield start, record
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise BadRecordError(f"it is torn or damaged: {error}") from error


def _is_sound(data: bytes, stored: bytes) -> bool:
    """TensorFlow stores a CRC-32C rotated and offset."""
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32 == int.from_bytes(stored, "little")
