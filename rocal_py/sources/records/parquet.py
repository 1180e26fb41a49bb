"""Scans Parquet files with a column of encoded images, as Hugging Face's `datasets` writes them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from rocal_py.errors import SourceError, suggest
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.classes import LABEL_HEADING
from rocal_py.sources.records.index import (
    BadRecordError,
    IndexBuilder,
    RecordFormat,
    find_image_offset,
    label_of,
)
from rocal_py.sources.splits import find_split_heading, split_from_cell
from rocal_py.system.extras import requires_extra

with requires_extra("parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_BATCH_ROWS = 64
_NON_LABEL_COLUMN = re.compile(
    r"(?<![a-z])(caption|(con|alt)?text|prompt|description|title|question|answer|truth|ur[li]|(file|image)?path|"
    r"file(name)?|hash|sha|md5|status|message|exif|licen[sc]e|author|source|date|time(stamp)?|lang(uage)?|"
    r"u*id|key)s?(?![a-z])|^((image|img)_?)?name$",
    re.IGNORECASE,
)
"""Matches the names of text columns that do not hold labels."""


@dataclass(frozen=True)
class Parquet(RecordFormat):
    """The Parquet format, in which each row is a record."""

    patterns = ("*.parquet",)
    image_column: str | None = None
    """The column of encoded images. None means the only column of bytes."""
    label_column: str | None = None
    """The column of labels. With None it is found automatically, and "" means that there are no labels."""

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        try:
            table = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
            schema = table.schema_arrow
            image_column = self._find_image_column(path, schema)
            label_column = self._find_label_column(path, schema)
            split_column = find_split_heading([name for name in schema.names if name != label_column])
            index.classes = _class_names(schema, label_column)
            if label_column and self.label_column is None and not _is_label_heading(label_column):
                index.guessed_column = label_column
            for group in range(table.num_row_groups):
                base, stored = _read_uncompressed_column(file, table.metadata.row_group(group), image_column)
                after = 0
                for data, key, row in _read_rows(table, group, image_column, [label_column, split_column]):
                    if not data:
                        raise BadRecordError(f"the column '{image_column}' holds no bytes for it")
                    start = find_image_offset(data, stored, base, after)
                    after = after if start is None else max(after, start - base + len(data))
                    split_name = split_from_cell(split_column, row[split_column]) if split_column else ""
                    index.add_record(
                        index.add_image(data, start), label_of(row.get(label_column)), key, group=split_name
                    )
        except (pa.ArrowException, OSError) as error:
            # Arrow reports damage as a bare OSError with no errno. Any other comes from the storage.
            if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
                raise
            raise BadRecordError(f"the file is torn, damaged or not Parquet: {error}") from error

    def _find_image_column(self, path: str, schema: Any) -> str:
        """Returns the image column: the one that the user named, or else the only column of bytes."""
        images = [field.name for field in schema if _holds_bytes(field.type)]
        if self.image_column is None and len(images) != 1:
            raise SourceError(
                f"{path} has {len(images)} columns of bytes; give `image_column`{suggest('', images)}"
            )
        image = self.image_column or next(iter(images), "")
        if image not in images:
            raise SourceError(f"{path} has no column of bytes named '{image}'{suggest(image, images)}")
        return image

    def _find_label_column(self, path: str, schema: Any) -> str | None:
        """Returns the label column, or None if there are no labels.

        Unless the user named it, it is a column with a usual name or with class names in the metadata, or
        else the only text column that could hold labels.
        """
        if self.label_column is not None:
            if self.label_column and self.label_column not in schema.names:
                raise SourceError(
                    f"{path} has no column '{self.label_column}'{suggest(self.label_column, schema.names)}"
                )
            return self.label_column or None
        numbers = [field.name for field in schema if pa.types.is_integer(field.type)]
        texts = [field.name for field in schema if _holds_text(field.type)]
        texts = [
            name for name in texts if not _NON_LABEL_COLUMN.search(name) and not find_split_heading([name])
        ]
        named = [*filter(_is_label_heading, schema.names)] or [n for n in numbers if _class_names(schema, n)]
        choices = named or numbers + texts
        if len(choices) > 1 or (numbers and not named):
            raise SourceError(f"{path}: give `label_column`, or '' for no labels{suggest('', choices)}")
        return next(iter(choices), None)


def _is_label_heading(name: str) -> bool:
    return any(map(LABEL_HEADING.fullmatch, (name, name.removesuffix("s"))))


def _holds_text(arrow_type: Any) -> bool:
    arrow_type = arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def _holds_bytes(arrow_type: Any) -> bool:
    """Whether a column holds bytes, either directly or in the `bytes` member of a struct."""
    if pa.types.is_struct(arrow_type) and arrow_type.get_field_index("bytes") >= 0:
        arrow_type = arrow_type.field("bytes").type
    return arrow_type in (pa.binary(), pa.large_binary(), pa.binary_view())


def _class_names(schema: Any, label: str | None) -> list[str]:
    """Returns the class names that Hugging Face's metadata gives for a column, or an empty list."""
    try:
        return list(json.loads(schema.metadata[b"huggingface"])["info"]["features"][label]["names"])
    except (TypeError, KeyError, ValueError):
        return []


def _read_uncompressed_column(file: BinaryIO, group: Any, image: str) -> tuple[int, bytes]:
    """Returns the file offset and the bytes of a row group's image pages.

    The bytes are empty if the pages are compressed or too large.
    """
    for column in map(group.column, range(group.num_columns)):
        is_usable = column.compression == "UNCOMPRESSED" and column.total_compressed_size <= MAX_RECORD_BYTES
        if is_usable and column.path_in_schema in (image, f"{image}.bytes"):
            start = file.seek(column.dictionary_page_offset or column.data_page_offset)
            return start, file.read(column.total_compressed_size)
    return 0, b""


def _read_rows(
    table: Any, group: int, image: str, others: list[str | None]
) -> Iterator[tuple[bytes, str, Any]]:
    """Yields each row's encoded image, the image's stored path or "", and the row's cells by column name."""
    columns = [image, *filter(None, others)]
    for batch in table.iter_batches(_BATCH_ROWS, row_groups=[group], columns=columns, use_threads=False):
        for row in batch.to_pylist():
            cell = row[image] if isinstance(row[image], dict) else {"bytes": row[image]}
            yield cell["bytes"], cell.get("path") or "", row
