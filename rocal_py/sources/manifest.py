"""A CSV or TSV table of images, whose labels may be class names."""

import csv
import io
import itertools
import os
import re
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.classes import LABEL_HEADING, MISSING_CELLS, NO_LABEL, class_names, read_labels
from rocal_py.sources.file_list import NAME_HEADING, split_cells
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import IMAGE_SUFFIXES, Listing
from rocal_py.sources.splits import cells_in_subset, split_cell, split_heading
from rocal_py.sources.storage import PathLike, as_path, locate, locate_folder, not_utf8, open_file
from rocal_py.sources.training_split import training_classes

_DELIMITERS = "\t,;|"
_TITLE_LINES = 50
_CHUNK_ROWS = 4096


class ManifestSource(ListedSource):
    """A column that is not given is found by its heading. A `label_column` of "" means no labels."""

    def __init__(
        self,
        path: PathLike,
        file_root: PathLike | None = None,
        image_column: str | None = None,
        label_column: str | None = None,
        classes: Sequence[str] | None = None,
        suffix: str = "",
        subset: str | None = None,
    ) -> None:
        path, names = locate(path), class_names(classes)
        table = _Table(path, image_column, label_column, suffix)
        selected = table.rows_of(subset)
        known = table.assign_labels(selected, names)
        super().__init__(locate_folder(file_root or os.path.dirname(path), "file_root"), table.listing, known)
        self.selected = None if selected.all() else np.flatnonzero(selected)
        self._check_list(path, "give the folder that they are relative to as `file_root`, or their `suffix`")

        def classes_at(twins: list[str]) -> tuple[str, ...]:
            training = _Table(twins[0], image_column, label_column, suffix)
            return training.assign_labels(training.labelled_rows(()), ())

        if known and not names:
            self._number_like(training_classes(path, classes_at))


class _Table:
    """A manifest's rows. Each distinct label gets a code, until the whole column shows what they mean."""

    def __init__(self, path: str, image_column: str | None, label_column: str | None, suffix: str) -> None:
        self.listing = Listing()
        self._path = path
        self._texts: dict[str, int] = {}
        self._splits: dict[str, int] = {}
        self._lines, self._split_codes = array("q"), array("q")
        try:
            with open_file(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as file:
                rows = _rows(path, file, _find_header(path, file, image_column, label_column))
                while chunk := list(itertools.islice(rows, _CHUNK_ROWS)):
                    lines, names, labels, splits = zip(*chunk, strict=True)
                    self.listing.extend(
                        [as_path(name + suffix) for name in names], _coded(labels, self._texts)
                    )
                    self._lines.extend(lines)
                    self._split_codes.extend(_coded(splits, self._splits))
        except UnicodeDecodeError as error:
            raise not_utf8(path) from error
        except csv.Error as error:
            raise SourceError(f"{path} is no table: {error}") from error
        if not self.listing:
            raise SourceError(f"{path} lists no images")

    def rows_of(self, subset: str | None) -> NDArray[np.bool_]:
        return cells_in_subset([*self._splits], subset, self._path)[self._split_codes]

    def labelled_rows(self, classes: tuple[str, ...]) -> NDArray[np.bool_]:
        present = np.array([text not in MISSING_CELLS or text in classes for text in self._texts])
        return present[self.listing.labels]

    def assign_labels(self, selected: NDArray[np.bool_], classes: tuple[str, ...]) -> tuple[str, ...]:
        """Puts labels in place of the listing's codes, and gives the classes, which all splits share."""
        texts, codes = [*self._texts], np.array(self.listing.labels)
        present = self.labelled_rows(classes)
        if not present[selected].any():
            self.listing.labels, self.listing.labelled = array("q", bytes(8 * len(codes))), False
            return classes
        rows = np.flatnonzero(selected | (present & (not classes)))
        used, firsts = np.unique(codes[rows], return_index=True)
        labels = np.full(len(texts), NO_LABEL)
        lines = [self._lines[row] for row in rows[firsts]]
        for code, line in zip(used, lines, strict=True):
            if not texts[code]:
                raise SourceError(f"{self._path}, line {line} has no label")
        labels[used], classes = read_labels(
            [texts[code] for code in used], classes, lambda k: f"{self._path}, line {lines[k]}"
        )
        self.listing.labels = array("q", labels[codes].tobytes())
        return classes


def _coded(texts: Sequence[str], codes: dict[str, int]) -> list[int]:
    return [codes.setdefault(text, len(codes)) for text in texts]


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    image: int
    label: int | None


def _find_header(path: str, file: TextIO, image: str | None, label: str | None) -> _Header:
    """Reads past a title, up to and including the first line that heads a column of images."""
    for number, line in enumerate(itertools.islice(file, _TITLE_LINES), start=1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = split_cells(line, delimiter)
            if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells):
                raise _no_header(path, image)  # going on could take a sample for the header
            images = _headed(cells, image, NAME_HEADING)
            if len(images) > 1:
                raise SourceError(f"{path}: give `image_column`{suggest('', [cells[i] for i in images])}")
            if images:
                return _Header(number, delimiter, cells, images[0], _label_column(path, cells, label))
    raise _no_header(path, image)


def _no_header(path: str, image: str | None) -> SourceError:
    wanted = f"'{image}'" if image else "such as 'image', 'filename' or 'path'"
    return SourceError(
        f"{path} has no header with a column {wanted}; give `image_column`, or if there is no header, "
        "give the file to `readers.file` as `file_list`"
    )


def _headed(cells: list[str], given: str | None, usual: re.Pattern[str]) -> list[int]:
    heading = re.compile(re.escape(given), re.IGNORECASE) if given else usual
    return [column for column, cell in enumerate(cells) if heading.fullmatch(cell)]


def _label_column(path: str, cells: list[str], label: str | None) -> int | None:
    headings = list(filter(None, cells))
    if label == "" or (label is None and len(headings) == 1):
        return None
    if len(columns := _headed(cells, label, LABEL_HEADING)) != 1:
        problem = f"it needs one column '{label}'" if label else "give `label_column`, or '' for no labels"
        raise SourceError(f"{path}: {problem}{suggest(label or '', headings)}")
    return columns[0]


def _rows(path: str, file: TextIO, header: _Header) -> Iterator[tuple[int, str, str, str]]:
    """Each sample's line, name, label and split."""
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width = len(header.cells)
    splits = split_heading([cell for column, cell in enumerate(header.cells) if column != header.label])
    for row in reader:
        cells = [cell.strip() for cell in row] + [""] * (width - len(row))
        if not any(cells) or cells == header.cells:
            continue
        line = header.line + reader.line_num
        if not cells[header.image] or any(cells[width:]):
            problem = "has more cells than the header" if cells[header.image] else "has no image"
            raise SourceError(f"{path}, line {line} {problem}: {header.delimiter.join(row)[:200]!r}")
        label = "" if header.label is None else cells[header.label]
        split = split_cell(splits, cells[header.cells.index(splits)]) if splits else ""
        yield line, cells[header.image], label, split
