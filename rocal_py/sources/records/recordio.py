"""Scans MXNet's RecordIO files, as im2rec writes them."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from rocal_py.sources.records.index import BadRecordError, IndexBuilder, RecordFormat, read_exactly

_MAGIC = struct.pack("<I", 0xCED7230A)
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
"""Which part of its record a piece is."""
_IMAGE_HEADER = struct.Struct("<IfQQ")
"""The number of labels that follow the header, the label to use if none do, and two ids."""


@dataclass(frozen=True)
class RecordIo(RecordFormat):
    """The RecordIO format, in which a record is a header, labels and an encoded image."""

    patterns = ("*.rec",)
    label_index: int | None = None
    """Which number is the label, where a record has several."""

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        for start, record in _read_records(file):
            try:
                count, label, key, _ = _IMAGE_HEADER.unpack_from(record)
                labels = struct.unpack_from(f"<{count}f", record, _IMAGE_HEADER.size) or (label,)
            except struct.error as error:
                raise BadRecordError("it does not start with an image record's header") from error
            image_offset = _IMAGE_HEADER.size + 4 * count
            if count and len(record) == image_offset:
                continue  # InsightFace keeps its table of identities in records with no image
            location = index.add_image(record[image_offset:], None if start is None else start + image_offset)
            index.add_record(location, self._choose_label(labels), f"id {key}")

    def _choose_label(self, labels: tuple[float, ...]) -> int:
        """Returns the record's only label, or the one at `label_index`, as an integer."""
        if self.label_index is None and len(labels) > 1:
            raise BadRecordError(f"it has {len(labels)} labels; choose one with `label_index`")
        if (self.label_index or 0) >= len(labels):
            raise BadRecordError(
                f"it has only {len(labels)} label(s), but `label_index` is {self.label_index}"
            )
        label = labels[self.label_index or 0]
        if not label.is_integer() or abs(label) >= 2**63:
            raise BadRecordError(f"its label, {label}, is no whole number")
        return int(label)


def _read_records(file: BinaryIO) -> Iterator[tuple[int | None, bytes]]:
    """Yields each record's file offset and bytes.

    The writer cuts a record into pieces wherever it contains the magic word. Such a record's offset is None.
    """
    pieces: list[bytes] = []
    while (header := file.read(8)) or pieces:
        header += read_exactly(file, 8 - len(header))
        kind, size = divmod(int.from_bytes(header[4:], "little"), 2**29)
        if header[:4] != _MAGIC or kind not in ((_MIDDLE, _LAST) if pieces else (_WHOLE, _FIRST)):
            raise BadRecordError("it does not start as a record should: the file is damaged, or not RecordIO")
        start = file.tell()
        pieces.append(read_exactly(file, size))
        file.read(-size % 4)
        if kind in (_WHOLE, _LAST):
            yield start if kind == _WHOLE else None, _MAGIC.join(pieces)
            pieces = []
