"""Parquet files with a column of encoded images, as Hugging Face's `datasets` writes them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from rocal_py.errors import SourceError, suggest
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.classes import LABEL_HEADING
from rocal_py.sources.records.index import BadRecordError, IndexBuilder, RecordFormat, find, label_of
from rocal_py.sources.splits import split_cell, split_heading
from rocal_py.system.extras import needs

with needs("parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_BATCH_ROWS = 64
_NO_CLASSES = re.compile(
    r"(?<![a-z])(caption|(con|alt)?text|prompt|description|title|question|answer|truth|ur[li]|(file|image)?path|"
    r"file(name)?|hash|sha|md5|status|message|exif|licen[sc]e|author|source|date|time(stamp)?|lang(uage)?|"
    r"u*id|key)s?(?![a-z])|^((image|img)_?)?name$",
    re.IGNORECASE,
)
"""The names of text columns that are no labels."""


@dataclass(frozen=True)
class Parquet(RecordFormat):
    patterns = ("*.parquet",)
    image_column: str | None = None
    label_column: str | None = None
    """None finds it by its name, and "" says that there is none."""

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        try:
            table = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
            schema = table.schema_arrow
            image, label = self._image_column(path, schema), self._label_column(path, schema)
            split = split_heading([name for name in schema.names if name != label])
            index.classes = _class_names(schema, label)
            if label and self.label_column is None and not _is_label_heading(label):
                index.guessed = label
            for group in range(table.num_row_groups):
                base, stored = _stored_column(file, table.metadata.row_group(group), image)
                after = 0
                for data, key, row in _rows(table, group, image, [label, split]):
                    if not data:
                        raise BadRecordError(f"the column '{image}' holds no bytes for it")
                    start = find(data, stored, base, after)
                    after = after if start is None else max(after, start - base + len(data))
                    group_name = split_cell(split, row[split]) if split else ""
                    index.add(index.place(data, start), label_of(row.get(label)), key, group=group_name)
        except (pa.ArrowException, OSError) as error:
            # Arrow reports damage as a bare OSError with no number. Any other is the storage's.
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            raise BadRecordError(f"the file is torn, damaged or no Parquet: {error}") from error

    def _image_column(self, path: str, schema: Any) -> str:
        images = [field.name for field in schema if _holds_bytes(field.type)]
        if self.image_column is None and len(images) != 1:
            raise SourceError(
                f"{path} has {len(images)} columns of bytes; give `image_column`{suggest('', images)}"
            )
        image = self.image_column or next(iter(images), "")
        if image not in images:
            raise SourceError(f"{path} has no column of bytes named '{image}'{suggest(image, images)}")
        return image

    def _label_column(self, path: str, schema: Any) -> str | None:
        """One that is named or marked as the labels, or else the only column of text that could hold them."""
        if self.label_column is not None:
            if self.label_column and self.label_column not in schema.names:
                raise SourceError(
                    f"{path} has no column '{self.label_column}'{suggest(self.label_column, schema.names)}"
                )
            return self.label_column or None
        numbers = [field.name for field in schema if pa.types.is_integer(field.type)]
        texts = [field.name for field in schema if _holds_text(field.type)]
        texts = [name for name in texts if not _NO_CLASSES.search(name) and not split_heading([name])]
        named = [*filter(_is_label_heading, schema.names)] or [n for n in numbers if _class_names(schema, n)]
        choices = named or numbers + texts
        if len(choices) > 1 or (numbers and not named):
            raise SourceError(f"{path}: give `label_column`, or '' for no labels{suggest('', choices)}")
        return next(iter(choices), None)


def _is_label_heading(name: str) -> bool:
    return any(map(LABEL_HEADING.fullmatch, (name, name.removesuffix("s"))))


def _holds_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _holds_bytes(kind: Any) -> bool:
    if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        kind = kind.field("bytes").type
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _class_names(schema: Any, label: str | None) -> list[str]:
    try:
        return list(json.loads(schema.metadata[b"huggingface"])["info"]["features"][label]["names"])
    except (TypeError, KeyError, ValueError):
        return []


def _stored_column(file: BinaryIO, group: Any, image: str) -> tuple[int, bytes]:
    """Where a row group's images start, and their pages; nothing if they are compressed."""
    for column in map(group.column, range(group.num_columns)):
        plain = column.compression == "UNCOMPRESSED" and column.total_compressed_size <= MAX_RECORD_BYTES
        if plain and column.path_in_schema in (image, f"{image}.bytes"):
            start = file.seek(column.dictionary_page_offset or column.data_page_offset)
            return start, file.read(column.total_compressed_size)
    return 0, b""


def _rows(table: Any, group: int, image: str, others: list[str | None]) -> Iterator[tuple[bytes, str, Any]]:
    """Each row's image, its path, and its cells."""
    columns = [image, *filter(None, others)]
    for batch in table.iter_batches(_BATCH_ROWS, row_groups=[group], columns=columns, use_threads=False):
        for row in batch.to_pylist():
            cell = row[image] if isinstance(row[image], dict) else {"bytes": row[image]}
            yield cell["bytes"], cell.get("path") or "", row
