"""Reads a `file_list`: a text file of `name label` lines, as editors, scripts and spreadsheets save it."""

import csv
import io
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from rocal_py.errors import SourceError
from rocal_py.sources.classes import LABEL_CELL, LABEL_HEADING, WHOLE_NUMBER
from rocal_py.sources.listing import IMAGE_EXTENSIONS, Listing, name_filter
from rocal_py.sources.splits import ALL, cells_in_subset, find_split_heading, split_from_cell
from rocal_py.sources.storage import as_path, is_file, join, not_utf8_error, open_file

_BLOCK_CHARACTERS = 2**18
_SEPARATORS = " \t\xa0,;|"
_SUFFIX = rf"\.(?i:{'|'.join(IMAGE_EXTENSIONS)})"
_LABEL_COLUMN = rf'[{_SEPARATORS}]++"?{WHOLE_NUMBER}"?[{_SEPARATORS}]*+$'

# Both match a name and a label. The name in an `_IMAGE_ROW` ends with an image extension.
_IMAGE_ROW = re.compile(rf'^[ \t\xa0]*+"?+([^"\n]*{_SUFFIX})"?{_LABEL_COLUMN}', re.MULTILINE)
_OTHER_ROW = re.compile(rf'\s*+(?:"((?:[^"]|"")++)"|(.*[^{_SEPARATORS}])){_LABEL_COLUMN}')
_MENTIONS_FILE = re.compile(rf"{_SUFFIX}(?![a-zA-Z])")
NAME_HEADING = re.compile(r"(image|img|file)?[ _]?(name|path)|image|img|file", re.IGNORECASE)


def read_file_list(
    path: str, root: str, patterns: Sequence[str] | None, may_mix_splits: bool = False
) -> Listing:
    """Returns the samples that a file list names, in the list's order.

    Args:
        path: The file list.
        root: The folder that the names are relative to.
        patterns: If given, only the files whose names match one of these glob patterns are kept.
        may_mix_splits: Whether a split column may name several splits.

    Raises:
        SourceError: The list is unreadable, malformed or empty, or it mixes splits and may not.
    """
    listing = Listing()
    parser = _Parser(path, root)
    wanted = name_filter(patterns) if patterns else None
    try:
        with open_file(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as file:
            while block := file.read(_BLOCK_CHARACTERS) + file.readline():
                if "\0" in block:
                    raise not_utf8_error(path)
                rows = parser.parse(as_path(block).removesuffix("\n"))
                if wanted:
                    rows = [row for row in rows if wanted(os.path.basename(row[0]))]
                listing.extend([name for name, _ in rows], [int(label) for _, label in rows])
    except csv.Error as error:
        raise SourceError(f"{path} is not a list of `name label` lines: {error}") from error
    except UnicodeDecodeError as error:
        raise not_utf8_error(path) from error
    if not listing:
        matching = " that match `file_filters`" if wanted else ""
        raise SourceError(f"{path} lists no images{matching}; each line should be `name label`")
    try:
        cells_in_subset(sorted(parser.splits), ALL if may_mix_splits else None, path)
    except SourceError as error:
        raise SourceError(f"{error}. Only `readers.manifest` can choose one") from None
    return listing


class _Columns(NamedTuple):
    """The layout of a table, as its header gives it: which columns hold the name, label and split."""

    delimiter: str
    width: int
    """The number of columns."""
    name: int
    label: int
    split: list[tuple[str, int]]
    """The heading and the index of the split column. Empty if there is no such column."""

    def parse_row(self, line: str, splits: set[str]) -> tuple[str, str] | None:
        """Returns a line's name and label, or None if it is malformed. Adds the line's split to `splits`."""
        cells = split_cells(line, self.delimiter)
        if len(cells) != self.width or not cells[self.name]:
            return None
        splits.update(split_from_cell(heading, cells[column]) for heading, column in self.split)
        label = LABEL_CELL.fullmatch(cells[self.label])
        return (cells[self.name], label[1]) if label else None


def _parse_header(header: str) -> _Columns | None:
    """Returns the layout that a header gives, or None for any other line or a plain `name label` header."""
    for delimiter in "\t,;":
        cells = split_cells(header, delimiter)
        names = [column for column, cell in enumerate(cells) if NAME_HEADING.fullmatch(cell)]
        labels = [column for column, cell in enumerate(cells) if LABEL_HEADING.fullmatch(cell)]
        if len(names) == len(labels) == 1 and (names + labels != [0, 1] or any(cells[2:])):
            splits = [(heading, cells.index(heading))] if (heading := find_split_heading(cells)) else []
            return _Columns(delimiter, len(cells), names[0], labels[0], splits)
    return None


def split_cells(line: str, delimiter: str) -> list[str]:
    """Returns the cells of one CSV line, without their quotes and surrounding spaces."""
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


class _Parser:
    """A parser for one file list, which takes the text in successive blocks of whole lines."""

    def __init__(self, path: str, root: str) -> None:
        self._path = path
        self._root = root
        self._line_number = 0
        self._in_header = True
        self._columns: _Columns | None = None
        self.splits: set[str] = set()
        """The splits that the rows so far have named."""

    def parse(self, block: str) -> list[tuple[str, str]]:
        """Returns the name and the label of each sample in the next block."""
        rows = [] if self._columns else _IMAGE_ROW.findall(block)
        if len(rows) == block.count("\n") + 1:  # the fast path: one regex call has matched every line
            self._line_number += len(rows)
            self._in_header = False
            return rows
        rows = []
        for line in block.split("\n"):
            self._line_number += 1
            if row := self._parse_line(line):
                rows.append(row)
                self._in_header = False
        return rows

    def _parse_line(self, line: str) -> tuple[str, str] | None:
        """Returns a line's name and label, or None for a blank line, a comment, a title or a header.

        A title or header is accepted only above the first sample. Any other line is a `SourceError`.
        """
        if not line.strip(_SEPARATORS + '"'):
            return None
        row = self._columns.parse_row(line, self.splits) if self._columns else self._parse_plain_row(line)
        if row:
            return row
        if not _MENTIONS_FILE.search(line):
            if self._in_header and not self._columns and not _OTHER_ROW.match(line):
                self._columns = _parse_header(line)
                return None
            if line.startswith("#"):
                return None
        raise SourceError(
            f"{self._path}, line {self._line_number}: expected an image's name and one whole number, "
            f"its label, but found {line[:200]!r}"
        )

    def _parse_plain_row(self, line: str) -> tuple[str, str] | None:
        """Returns the name and label of a `name label` line, or None if the line is anything else."""
        if match := _IMAGE_ROW.match(line):
            return match[1], match[2]
        if match := _OTHER_ROW.match(line):
            # Only the disk can tell a file with an unusual name from a row with a column too many.
            name = match[2] or match[1].replace('""', '"')
            if is_file(join(self._root, name)):
                return name, match[3]
        return None
