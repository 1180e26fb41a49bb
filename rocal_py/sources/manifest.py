"""Reads a manifest: a CSV or TSV table of images, with their labels and any further columns."""

import contextlib
import csv
import functools
import io
import itertools
import os
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, blamed, suggest
from rocal_py.sources.annotations import Integers
from rocal_py.sources.classes import (
    LABEL_HEADING,
    MISSING_CELLS,
    NO_LABEL,
    NON_LABEL_HEADING,
    class_names,
    read_labels,
)
from rocal_py.sources.columns import TableColumn
from rocal_py.sources.fields import DataField, Field, missing_field_error
from rocal_py.sources.file_fields import FileKind, file_field
from rocal_py.sources.file_list import NAME_HEADING, split_cells
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import AUDIO, IMAGES, Listing, Medium
from rocal_py.sources.splits import cells_in_subset, find_split_heading, split_from_cell
from rocal_py.sources.storage import (
    PathLike,
    as_path,
    existing_folder,
    locate,
    not_utf8_error,
    open_file,
    stamp_file,
)
from rocal_py.sources.targets import ALL_COLUMNS, LabelCells, LabelOptions, Targets, read_targets
from rocal_py.sources.training_split import training_classes

_DELIMITERS = "\t,;|"
_TITLE_LINES = 50
"""How many lines are searched for the header."""
_BLOCK_ROWS = 4096
_QUOTED = re.compile(r'"([^"]|"")*"')
_ABOUT_SPEECH = re.compile(r"txt|transcript(ion)?|sentence|duration|start|end", re.IGNORECASE)
"""Headings that are no labels in a table of recordings."""


class ManifestSource(ListedSource):
    """The source of `readers.manifest`: the image files that a table with a header lists.

    Args:
        path: The table.
        file_root: The folder that the names are relative to. By default the table's own.
        image_column: The heading of the file names. By default a usual heading is looked for.
        labels: Which columns hold the labels, with the same default, and in what form.
        classes: The class names in label order.
        suffix: Text to append to every file name.
        subset: The split to read, if the table has a split column.
        kinds: The kinds of the columns that name further files. All others are data.
        medium: The kind of file that the table lists.
    """

    def __init__(
        self,
        path: PathLike,
        file_root: PathLike | None = None,
        image_column: str | None = None,
        labels: LabelOptions = LabelOptions(),  # noqa: B008 (it is immutable)
        classes: Sequence[str] | None = None,
        suffix: str = "",
        subset: str | None = None,
        kinds: Mapping[str, FileKind] = {},
        medium: Medium = IMAGES,
    ) -> None:
        path = locate(path)
        names = class_names(classes)
        self._file = _File(path, _Layout(image_column, labels, (*kinds,), medium), stamp_file(path))
        table = _Table(self._file, suffix)
        selected = table.rows_in_subset(subset)
        found_classes = table.assign_labels(selected, names)
        super().__init__(
            existing_folder(file_root or os.path.dirname(path), "file_root"), table.listing, found_classes
        )
        self.selected = None if selected.all() else np.flatnonzero(selected)
        self.spot_check_list(
            path, "give the folder that they are relative to as `file_root`, or their `suffix`"
        )

        def read_training_classes(training_paths: list[str]) -> tuple[str, ...]:
            training = _Table(self._file._replace(path=training_paths[0]), suffix)
            if not labels.type:
                return training.assign_labels(training.labelled_rows(()), ())
            targets = read_targets(training.label_cells(), labels, np.ones(len(training.listing), bool), ())
            return targets.classes if targets else ()

        training = functools.partial(training_classes, path, read_training_classes)
        self._targets: Targets | None = None
        if labels.type:
            self._targets = read_targets(table.label_cells(), labels, selected, names, training)
        elif found_classes and not names:
            self._renumber_like_training(training())
        if self._targets:
            self.labels, self.classes = self._targets
            self.labelled = True
        self._columns: dict[str, TableColumn] = {}
        self._further = self._find_fields(table.header.cells, kinds)

    def digest(self) -> str:
        return self._targets.digest(super().digest()) if self._targets else super().digest()

    def cells(self, heading: str) -> list[str]:
        """Returns the text of each cell in a column."""
        with self._file.column(heading, len(self)) as (cells, _):
            return [*cells]

    def _own_fields(self) -> dict[str, Field]:
        return super()._own_fields() | self._further

    def _find_fields(self, headings: list[str], kinds: Mapping[str, FileKind]) -> dict[str, Field]:
        """Returns a field for each column. One of data is not read until it is asked for."""
        declared = {name.casefold() for name in kinds}
        fields: dict[str, Field] = {
            heading: DataField("data", functools.partial(self._values, heading))
            for heading in headings
            if heading.casefold() not in ("", "image", "labels", *declared)
        }
        for name, kind in kinds.items():
            if name in ("image", "labels"):
                raise SourceError(f"`fields` cannot have '{name}', since the reader has such a field already")
            listing = Listing.unlabelled([*map(as_path, self.cells(name))])
            fields[name] = file_field(kind, _ColumnFiles(self, name, listing), self)
        return fields

    def _values(self, heading: str, ids: Integers) -> list[Any]:
        """Returns these samples' cells in a column. See `Field.values`."""
        if heading not in self._columns:
            with self._file.column(heading, len(self)) as (cells, delimiter):
                self._columns[heading] = TableColumn(cells, may_have_decimal_commas=delimiter == ";")
        column = self._columns[heading]
        values = [column[sample] for sample in ids.tolist()]
        if None in values:
            raise blamed(missing_field_error(heading), int(ids[values.index(None)]), self.name)
        return values


class _ColumnFiles(ListedSource):
    """The files that a further column names, such as masks."""

    def __init__(self, images: ListedSource, heading: str, listing: Listing) -> None:
        super().__init__(images._root, listing)
        self._images = images
        self._heading = heading

    def read(self, sample: int) -> bytes:
        if not self._listing.name(sample):
            raise blamed(missing_field_error(self._heading), sample, self._images.name)
        return super().read(sample)


class _Layout(NamedTuple):
    """What the user has said of a manifest's columns."""

    image: str | None
    labels: LabelOptions
    files: tuple[str, ...]
    """The headings of the columns that name further files."""
    medium: Medium

    @property
    def argument(self) -> str:
        """The reader's argument that gives `image`."""
        return "`image_column`" if self.medium == IMAGES else "`file_column`"


class _Header(NamedTuple):
    """A manifest's header: its line number, delimiter and headings, and the image and label columns."""

    line: int
    delimiter: str
    cells: list[str]
    image: int
    labels: list[int]


class _File(NamedTuple):
    """A manifest's file, with the stamp that it had when it was opened."""

    path: str
    layout: _Layout
    stamp: bytes | None

    @contextlib.contextmanager
    def rows(self) -> Iterator[tuple[_Header, Iterator[tuple[int, Sequence[str]]]]]:
        """Opens the file, and gives its header and its `_read_rows`."""
        try:
            with open_file(self.path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as file:
                header = _find_header(self.path, file, self.layout)
                yield header, _read_rows(self.path, file, header, self.layout.medium)
        except UnicodeDecodeError as error:
            raise not_utf8_error(self.path) from error
        except csv.Error as error:
            raise SourceError(f"{self.path} is no table: {error}") from error

    @contextlib.contextmanager
    def column(self, heading: str, count: int) -> Iterator[tuple[Iterator[str], str]]:
        """Gives a column's cells and the delimiter. Raises if it is no longer the file of `count` rows."""
        with self.rows() as (header, rows):
            column = _only_column(self.path, header.cells, heading)
            counter = itertools.count()
            yield (cells[column] for (_, cells), _ in zip(rows, counter, strict=False)), header.delimiter
        if next(counter) != count or stamp_file(self.path) != self.stamp:
            raise SourceError(f"{self.path} has changed since it was opened")


class _Table:
    """The parsed rows of a manifest.

    Only the whole label column shows whether it holds numbers or names. So `listing` holds a code for
    each distinct label text until `assign_labels` is called. Labels that are no class numbers are in
    `label_cells` instead.
    """

    def __init__(self, file: _File, suffix: str) -> None:
        self.listing = Listing()
        self._path = file.path
        self._label_texts: dict[str, int] = {}
        self._cell_texts: dict[str, int] = {}
        self._split_names: dict[str, int] = {}
        self._lines = array("q")
        self._cell_codes = array("q")
        self._split_codes = array("q")
        with file.rows() as (self.header, rows):
            while block := list(itertools.islice(rows, _BLOCK_ROWS)):
                lines, cells = zip(*block, strict=True)
                self._lines.extend(lines)
                self._add(cells, suffix, has_class_labels=not file.layout.labels.type)
        if not self.listing:
            raise SourceError(f"{file.path} lists no {file.layout.medium.noun}s")

    def _add(self, rows: Sequence[Sequence[str]], suffix: str, has_class_labels: bool) -> None:
        header = self.header
        labels = [row[column] for row in rows for column in header.labels]
        if not (has_class_labels and labels):
            self._cell_codes.extend(_encode(labels, self._cell_texts))
            labels = [""] * len(rows)
        names = [as_path(row[header.image] + suffix) for row in rows]
        self.listing.extend(names, _encode(labels, self._label_texts))
        splits = [""] * len(rows)
        if heading := find_split_heading(
            [cell for k, cell in enumerate(header.cells) if k not in header.labels]
        ):
            column = header.cells.index(heading)
            splits = [split_from_cell(heading, row[column]) for row in rows]
        self._split_codes.extend(_encode(splits, self._split_names))

    def label_cells(self) -> LabelCells:
        """Returns the label columns, if they hold no class numbers."""
        headings = [self.header.cells[column] for column in self.header.labels]
        codes = np.array(self._cell_codes).reshape(len(self.listing), len(headings))
        return LabelCells(
            headings, [*self._cell_texts], codes, lambda row: f"{self._path}, line {self._lines[row]}"
        )

    def rows_in_subset(self, subset: str | None) -> NDArray[np.bool_]:
        """Returns whether each row belongs to the chosen split."""
        return cells_in_subset([*self._split_names], subset, self._path)[self._split_codes]

    def labelled_rows(self, classes: tuple[str, ...]) -> NDArray[np.bool_]:
        """Returns whether each row has a label. A text such as "NA" is a label only if it is in `classes`."""
        present = np.array([text not in MISSING_CELLS or text in classes for text in self._label_texts])
        return present[self.listing.labels]

    def assign_labels(self, selected: NDArray[np.bool_], classes: tuple[str, ...]) -> tuple[str, ...]:
        """Replaces the listing's codes with labels, and returns the class names, which all splits share.

        If no `selected` row has a label, the listing becomes unlabelled.
        """
        texts = [*self._label_texts]
        codes = np.array(self.listing.labels)
        has_label = self.labelled_rows(classes)
        if not has_label[selected].any():
            self.listing.labels = array("q", bytes(8 * len(codes)))
            self.listing.labelled = False
            return classes
        # Without `classes`, the other splits' rows count too, so that all splits get the same numbering.
        rows = np.flatnonzero(selected | (has_label & (not classes)))
        used_codes, first_rows = np.unique(codes[rows], return_index=True)
        labels = np.full(len(texts), NO_LABEL)
        lines = [self._lines[row] for row in rows[first_rows]]
        for code, line in zip(used_codes, lines, strict=True):
            if not texts[code]:
                raise SourceError(f"{self._path}, line {line} has no label")
        labels[used_codes], classes = read_labels(
            [texts[code] for code in used_codes], classes, lambda k: f"{self._path}, line {lines[k]}"
        )
        self.listing.labels = array("q", labels[codes].tobytes())
        return classes


def _encode(texts: Sequence[str], codes: dict[str, int]) -> list[int]:
    """Returns the code of each text. A new text is added to `codes` with the next free number."""
    return [codes.setdefault(text, len(codes)) for text in texts]


def _find_header(path: str, file: TextIO, layout: _Layout) -> _Header:
    """Returns the first line that has an image column's heading, and leaves `file` just after that line."""
    image, medium = layout.image, layout.medium
    usual = re.compile(NAME_HEADING.pattern.replace(IMAGES.noun, medium.noun), re.IGNORECASE)
    if medium == AUDIO:
        usual = re.compile(rf"{usual.pattern}|(audio|wav)([ _]?(file)?[ _]?(name|path)?)", re.IGNORECASE)
    for number, line in enumerate(itertools.islice(file, _TITLE_LINES), start=1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = split_cells(line, delimiter)
            if any(cell.lower().endswith(medium.suffixes) for cell in cells):
                raise _no_header_error(path, layout)  # going on could take a sample for the header
            images = _matching_columns(cells, image, usual)
            if len(images) > 1:
                raise SourceError(f"{path}: give {layout.argument}{suggest('', [cells[i] for i in images])}")
            if images:
                labels = _find_label_columns(path, cells, images[0], layout)
                return _Header(number, delimiter, cells, images[0], labels)
    raise _no_header_error(path, layout)


def _no_header_error(path: str, layout: _Layout) -> SourceError:
    wanted = f"'{layout.image}'" if layout.image else f"such as '{layout.medium.noun}', 'filename' or 'path'"
    reader = "to `readers.file` " * (layout.medium == IMAGES)
    return SourceError(
        f"{path} has no header with a column {wanted}; give {layout.argument}, or if there is no header, "
        f"give the file {reader}as `file_list`"
    )


def _matching_columns(cells: list[str], given: str | None, usual: re.Pattern[str]) -> list[int]:
    """Returns the columns that have the `given` heading, or a `usual` heading if none is given."""
    heading = re.compile(re.escape(given), re.IGNORECASE) if given else usual
    return [column for column, cell in enumerate(cells) if heading.fullmatch(cell)]


def _only_column(path: str, cells: list[str], heading: str) -> int:
    """Returns the column that has a heading, in any letter case unless that is ambiguous."""
    columns = [column for column, cell in enumerate(cells) if cell.casefold() == heading.casefold()]
    if len(columns := [column for column in columns if cells[column] == heading] or columns) != 1:
        choices = suggest(heading, filter(None, cells))
        raise SourceError(f"{path}: it needs one column '{heading}'{'' if columns else choices}")
    return columns[0]


def _find_label_columns(path: str, cells: list[str], image: int, layout: _Layout) -> list[int]:
    """Returns the columns that hold the labels. With none given, it is one with a usual heading, if any."""
    given = layout.labels.columns
    if given not in (None, (ALL_COLUMNS,)):
        return [_only_column(path, cells, heading) for heading in given or ()]
    taken = {image, *(_only_column(path, cells, heading) for heading in layout.files)}
    others = [column for column, cell in enumerate(cells) if cell and column not in taken]
    if layout.medium == AUDIO:
        others = [column for column in others if not _ABOUT_SPEECH.fullmatch(cells[column])]
    if given:
        spared = [cell for cell in cells if NON_LABEL_HEADING.fullmatch(cell) or find_split_heading([cell])]
        return [column for column in others if cells[column] not in spared]
    columns = _matching_columns(cells, None, LABEL_HEADING)
    may_have_labels = layout.labels.type or not all(
        NON_LABEL_HEADING.search(cells[column]) or find_split_heading([cells[column]]) for column in others
    )
    if len(columns) > 1 or (may_have_labels and not columns):
        raise SourceError(
            f"{path}: give `label_column`, or '' for no labels{suggest('', filter(None, cells))}"
        )
    return columns


def _read_rows(
    path: str, file: TextIO, header: _Header, medium: Medium
) -> Iterator[tuple[int, Sequence[str]]]:
    """Yields each sample's line number and cells. Skips empty rows and repeated headers."""
    # In Common Voice's tables a quotation mark is part of the sentence, and need not be closed.
    is_plain = medium == AUDIO and header.delimiter == "\t"
    quotechar = None if is_plain else '"'
    reader = csv.reader(
        file, delimiter=header.delimiter, quotechar=quotechar, skipinitialspace=True, strict=True
    )
    width = len(header.cells)
    for row in map(_unquoted, reader) if is_plain else reader:
        cells = [*map(str.strip, row)] + [""] * (width - len(row))
        if not any(cells) or cells == header.cells:
            continue
        line = header.line + reader.line_num
        if not cells[header.image] or any(cells[width:]):
            problem = "has more cells than the header" if cells[header.image] else f"has no {medium.noun}"
            raise SourceError(f"{path}, line {line} {problem}: {header.delimiter.join(row)[:200]!r}")
        yield line, (*cells,)  # a block of lists would keep the garbage collector busy


def _unquoted(cells: list[str]) -> list[str]:
    """Returns the cells, with CSV's quoting undone in those that are quoted as a whole."""
    return [cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell for cell in cells]
