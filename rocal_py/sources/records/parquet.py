"""Parquet files with a column of encoded images, as Hugging Face's `datasets` writes them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from rocal_py.errors import SourceError, suggest
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.file_list import LABEL_HEADING
from rocal_py.sources.optional import needs
from rocal_py.sources.records.index import BadRecordError, Format, IndexBuilder, find

with needs("parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_BATCH_ROWS = 64


@dataclass(frozen=True)
class Parquet(Format):
    patterns = ("*.parquet",)
    image_column: str | None = None
    label_column: str | None = None
    """None finds it by its name, and "" says that there is none."""

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        try:
            table = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
            image, label = self._columns(path, table.schema_arrow)
            index.classes = _class_names(table.schema_arrow, label)
            for group in range(table.num_row_groups):
                base, stored = _stored_column(file, table.metadata.row_group(group), image)
                after = 0
                for data, key, number in _rows(table, group, image, label):
                    if not data:
                        raise BadRecordError(f"the column '{image}' holds no bytes for it")
                    start = find(data, stored, base, after)
                    after = after if start is None else max(after, start - base + len(data))
                    index.add(index.place(data, start), number, key)
        except (pa.ArrowException, OSError) as error:
            # Arrow reports damage as a bare OSError with no number. Any other is the storage's.
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            raise BadRecordError(f"the file is torn, damaged or no Parquet: {error}") from error

    def _columns(self, path: str, schema: Any) -> tuple[str, str | None]:
        images = [field.name for field in schema if _holds_bytes(field.type)]
        numbers = [field.name for field in schema if pa.types.is_integer(field.type)]
        if self.image_column is None and len(images) != 1:
            raise SourceError(
                f"{path} has {len(images)} columns of bytes; give `image_column`{suggest('', images)}"
            )
        image = self.image_column or next(iter(images), "")
        if image not in images:
            raise SourceError(f"{path} has no column of bytes named '{image}'{suggest(image, images)}")
        label = self.label_column
        if label is None:
            named = [name for name in schema.names if LABEL_HEADING.fullmatch(name.removesuffix("s"))]
            if len(named) != 1 and (named or numbers):
                choices = suggest("", named or numbers)
                raise SourceError(f"{path}: give `label_column`, or '' for no labels{choices}")
            label = next(iter(named), "")
        if label and label not in numbers:
            raise SourceError(
                f"{path} has no column of whole numbers named '{label}'{suggest(label, numbers)}"
            )
        return image, label or None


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


def _rows(table: Any, group: int, image: str, label: str | None) -> Iterator[tuple[bytes, str, int | None]]:
    columns = [image, label] if label else [image]
    for batch in table.iter_batches(_BATCH_ROWS, row_groups=[group], columns=columns, use_threads=False):
        for row in batch.to_pylist():
            cell = row[image] if isinstance(row[image], dict) else {"bytes": row[image]}
            yield cell["bytes"], cell.get("path") or "", row.get(label)
