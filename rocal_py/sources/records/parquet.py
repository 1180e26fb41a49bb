"""Scans Parquet files with a column of encoded images, as Hugging Face's `datasets` writes them."""

import contextlib
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from rocal_py.errors import SourceError, suggest
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.classes import LABEL_HEADING, NON_LABEL_HEADING
from rocal_py.sources.records.index import (
    BadRecordError,
    IndexBuilder,
    RecordFormat,
    find_image_offset,
    label_of,
)
from rocal_py.sources.splits import find_split_heading, split_from_cell
from rocal_py.sources.targets import ALL_COLUMNS, LabelOptions
from rocal_py.system.extras import requires_extra

with requires_extra("parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_BATCH_ROWS = 64
_TEXT, _BYTES, _NUMBER, _NUMBERS, _ARROW = b"t", b"b", b"n", b"l", b"a"
"""The first byte of an unpacked cell, which says how the rest is stored."""


@dataclass(frozen=True)
class Parquet(RecordFormat):
    """The Parquet format, in which each row is a record."""

    patterns = ("*.parquet",)
    image_column: str | None = None
    """The column of encoded images. None means the only column of bytes."""
    labels: LabelOptions = LabelOptions()  # noqa: RUF009 (it is immutable)
    further_images: tuple[str, ...] = ()
    """The columns of masks or further images, which are never the main image."""

    @property
    def label_options(self) -> LabelOptions:
        return self.labels

    def field_format(self, name: str) -> RecordFormat:
        return _Column(name)

    def decode(self, name: str, traits: Collection[str], data: bytes) -> Any:
        """Undoes `_packed`. Numbers keep their dtype, and a list of them is an array."""
        tag, data = data[:1], data[1:]
        if tag in (_NUMBER, _NUMBERS):
            numbers = np.frombuffer(data[3:], data[:3].decode())
            return numbers[0] if tag == _NUMBER else numbers.copy()
        if tag == _ARROW:
            return pa.ipc.open_stream(data).read_next_batch()[0][0].as_py()
        return data.decode() if tag == _TEXT else data

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        with _opened(file) as table:
            schema = table.schema_arrow
            image_column = self._find_image_column(path, schema)
            labels = self._find_label_columns(path, schema)
            split_column = find_split_heading([name for name in schema.names if name not in labels])
            label_column = labels[0] if len(labels) == 1 else None
            index.classes = _class_names(schema, label_column)
            if self.labels.type or (label_column and _holds_lists(schema.field(label_column).type)):
                index.label_headings = labels
                label_column = None
            if label_column and self.labels.columns is None and not _is_label_heading(label_column):
                index.guessed_column = label_column
            for name in schema.names:
                if name != image_column:
                    index.add_field(name, None)
            for group in range(table.num_row_groups):
                base, stored = _read_uncompressed_column(file, table.metadata.row_group(group), image_column)
                after = 0
                for data, key, row in _read_rows(table, group, image_column, [*labels, split_column]):
                    if not data:
                        raise BadRecordError(f"the column '{image_column}' holds no bytes for it")
                    start = find_image_offset(data, stored, base, after)
                    after = after if start is None else max(after, start - base + len(data))
                    split_name = split_from_cell(split_column, row[split_column]) if split_column else ""
                    index.add_label_cells(
                        _label_text(row[name], index.classes) for name in index.label_headings
                    )
                    index.add_record(
                        index.add_image(data, start), label_of(row.get(label_column)), key, group=split_name
                    )

    def _find_image_column(self, path: str, schema: Any) -> str:
        """Returns the image column: the one that the user named, or else the only column of bytes."""
        images = [field.name for field in schema if _holds_bytes(field.type)]
        images = [name for name in images if name not in self.further_images]
        if self.image_column is None and len(images) != 1:
            raise SourceError(
                f"{path} has {len(images)} columns of bytes; give `image_column`{suggest('', images)}"
            )
        image = self.image_column or next(iter(images), "")
        if image not in images:
            raise SourceError(f"{path} has no column of bytes named '{image}'{suggest(image, images)}")
        return image

    def _find_label_columns(self, path: str, schema: Any) -> list[str]:
        """Returns the columns that hold the labels, if any."""
        if self.labels.columns == (ALL_COLUMNS,):
            numbers = [field.name for field in schema if _holds_numbers(field.type)]
            return [
                name
                for name in numbers
                if not (NON_LABEL_HEADING.fullmatch(name) or find_split_heading([name]))
            ]
        if self.labels.columns is None:
            guess = self._guess_label_column(path, schema)
            if self.labels.type and not guess:
                raise SourceError(f"{path}: give `label_column`{suggest('', schema.names)}")
            return [guess] if guess else []
        for name in self.labels.columns:
            if name not in schema.names:
                raise SourceError(f"{path} has no column '{name}'{suggest(name, schema.names)}")
        return [*self.labels.columns]

    def _guess_label_column(self, path: str, schema: Any) -> str | None:
        """Returns the label column, or None if there are no labels.

        It is a column with a usual name or with class names in the metadata, or else the only text column
        that could hold labels.
        """
        numbers = [field.name for field in schema if pa.types.is_integer(field.type)]
        texts = [field.name for field in schema if _holds_text(field.type)]
        texts = [
            name for name in texts if not NON_LABEL_HEADING.search(name) and not find_split_heading([name])
        ]
        named = [*filter(_is_label_heading, schema.names)] or [n for n in numbers if _class_names(schema, n)]
        if not (named or texts) and all(map(NON_LABEL_HEADING.search, numbers)):
            return None
        choices = named or numbers + texts
        if len(choices) > 1 or (numbers and not named):
            raise SourceError(f"{path}: give `label_column`, or '' for no labels{suggest('', choices)}")
        return next(iter(choices), None)


@dataclass(frozen=True)
class _Column(RecordFormat):
    """One column of a Parquet file. Its pages cannot be read a cell at a time, so the scan unpacks them."""

    name: str

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        index.add_field(self.name, None)
        with _opened(file) as table:
            batches = table.iter_batches(_BATCH_ROWS, columns=[self.name], use_threads=False)
            for record, cell in enumerate(cell for batch in batches for cell in batch[self.name]):
                if data := _packed(cell):
                    index.add_field(self.name, index.add_image(data, None), record=record)


@contextlib.contextmanager
def _opened(file: BinaryIO) -> Iterator[Any]:
    """Opens a Parquet file. Damage that shows within the `with` block becomes a `BadRecordError`."""
    try:
        yield pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        # Arrow reports damage as a bare OSError with no errno. Any other comes from the storage.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise BadRecordError(f"the file is torn, damaged or not Parquet: {error}") from error


def _packed(cell: Any) -> bytes:
    """Returns the bytes that `Parquet.decode` turns back into a cell's value; none if the cell is null."""
    if cell.is_valid and pa.types.is_dictionary(cell.type):
        cell = cell.value
    if cell.is_valid and pa.types.is_struct(cell.type) and _holds_bytes(cell.type):
        cell = cell["bytes"]
    if not cell.is_valid:
        return b""
    if _holds_text(cell.type) or _holds_bytes(cell.type):
        return (_TEXT if _holds_text(cell.type) else _BYTES) + bytes(cell.as_buffer())
    values = cell.values if _holds_lists(cell.type) else pa.repeat(cell, 1)
    if _holds_numbers(values.type) and not values.null_count:
        numbers = values.to_numpy(zero_copy_only=False)
        tag = _NUMBERS if _holds_lists(cell.type) else _NUMBER
        return tag + str(numbers.dtype.str).encode() + bytes(numbers.tobytes())
    row = pa.record_batch({"": pa.repeat(cell, 1)})
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), row.schema) as stream:
        stream.write(row)
    return _ARROW + bytes(sink.getvalue())


def _label_text(cell: Any, classes: list[str]) -> str:
    """Returns a cell as `LabelCells` holds it, with names for the numbers of `classes` in a list."""
    if isinstance(cell, list) and classes:
        cell = [classes[item] if item in range(len(classes)) else item for item in cell]
    return "" if cell is None else str(cell).strip()


def _holds_numbers(arrow_type: Any) -> bool:
    return any(test(arrow_type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean))


def _holds_lists(arrow_type: Any) -> bool:
    return isinstance(arrow_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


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
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][label]
        return list(feature.get("feature", feature)["names"])  # a list of labels nests them
    except (TypeError, KeyError, ValueError, AttributeError):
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
