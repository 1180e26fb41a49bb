"""Reads a manifest: a CSV or TSV table of images, whose labels may be class names."""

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
from rocal_py.sources.splits import cells_in_subset, find_split_heading, split_from_cell
from rocal_py.sources.storage import PathLike, as_path, existing_folder, locate, not_utf8_error, open_file
from rocal_py.sources.training_split import training_classes

_DELIMITERS = "\t,;|"
_TITLE_LINES = 50
"""How many lines are searched for the header."""
_BLOCK_ROWS = 4096


class ManifestSource(ListedSource):
    """The source of `readers.manifest`: the image files that a table with a header lists.

    Args:
        path: The table.
        file_root: The folder that the names are relative to. By default the table's own.
        image_column: The heading of the file names. By default a usual heading is looked for.
        label_column: The heading of the labels, with the same default. "" means that there are no labels.
        classes: The class names in label order.
        suffix: Text to append to every file name.
        subset: The split to read, if the table has a split column.
    """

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
        path = locate(path)
        names = class_names(classes)
        table = _Table(path, image_column, label_column, suffix)
        selected = table.rows_in_subset(subset)
        found_classes = table.assign_labels(selected, names)
        super().__init__(
            existing_folder(file_root or os.path.dirname(path), "file_root"), table.listing, found_classes
        )
        self.selected = None if selected.all() else np.flatnonzero(selected)
        self._spot_check_list(
            path, "give the folder that they are relative to as `file_root`, or their `suffix`"
        )

        def read_training_classes(training_paths: list[str]) -> tuple[str, ...]:
            training = _Table(training_paths[0], image_column, label_column, suffix)
            return training.assign_labels(training.labelled_rows(()), ())

        if found_classes and not names:
            self._renumber_like_training(training_classes(path, read_training_classes))


class _Table:
    """The parsed rows of a manifest.

    Only the whole label column shows whether it holds numbers or names. So `listing` holds a code for
    each distinct label text until `assign_labels` is called.
    """

    def __init__(self, path: str, image_column: str | None, label_column: str | None, suffix: str) -> None:
        self.listing = Listing()
        self._path = path
        self._label_texts: dict[str, int] = {}
        self._split_names: dict[str, int] = {}
        self._lines = array("q")
        self._split_codes = array("q")
        try:
            with open_file(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as file:
                rows = _read_rows(path, file, _find_header(path, file, image_column, label_column))
                while block := list(itertools.islice(rows, _BLOCK_ROWS)):
                    lines, names, labels, splits = zip(*block, strict=True)
                    self.listing.extend(
                        [as_path(name + suffix) for name in names], _encode(labels, self._label_texts)
                    )
                    self._lines.extend(lines)
                    self._split_codes.extend(_encode(splits, self._split_names))
        except UnicodeDecodeError as error:
            raise not_utf8_error(path) from error
        except csv.Error as error:
            raise SourceError(f"{path} is no table: {error}") from error
        if not self.listing:
            raise SourceError(f"{path} lists no images")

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


class _Header(NamedTuple):
    """A manifest's header: its line number, delimiter and headings, and the image and label columns."""

    line: int
    delimiter: str
    cells: list[str]
    image: int
    label: int | None


def _find_header(path: str, file: TextIO, image: str | None, label: str | None) -> _Header:
    """Returns the first line that has an image column's heading, and leaves `file` just after that line.

    `image` and `label` are the headings that the user gave, if any.
    """
    for number, line in enumerate(itertools.islice(file, _TITLE_LINES), start=1):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = split_cells(line, delimiter)
            if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells):
                raise _no_header_error(path, image)  # going on could take a sample for the header
            images = _matching_columns(cells, image, NAME_HEADING)
            if len(images) > 1:
                raise SourceError(f"{path}: give `image_column`{suggest('', [cells[i] for i in images])}")
            if images:
                return _Header(number, delimiter, cells, images[0], _find_label_column(path, cells, label))
    raise _no_header_error(path, image)


def _no_header_error(path: str, image: str | None) -> SourceError:
    wanted = f"'{image}'" if image else "such as 'image', 'filename' or 'path'"
    return SourceError(
        f"{path} has no header with a column {wanted}; give `image_column`, or if there is no header, "
        "give the file to `readers.file` as `file_list`"
    )


def _matching_columns(cells: list[str], given: str | None, usual: re.Pattern[str]) -> list[int]:
    """Returns the columns that have the `given` heading, or a `usual` heading if none is given."""
    heading = re.compile(re.escape(given), re.IGNORECASE) if given else usual
    return [column for column, cell in enumerate(cells) if heading.fullmatch(cell)]


def _find_label_column(path: str, cells: list[str], label: str | None) -> int | None:
    """Returns the index of the label column, or None if `label` is "" or is None with a lone column."""
    headings = list(filter(None, cells))
    if label == "" or (label is None and len(headings) == 1):
        return None
    if len(columns := _matching_columns(cells, label, LABEL_HEADING)) != 1:
        problem = f"it needs one column '{label}'" if label else "give `label_column`, or '' for no labels"
        raise SourceError(f"{path}: {problem}{suggest(label or '', headings)}")
    return columns[0]


def _read_rows(path: str, file: TextIO, header: _Header) -> Iterator[tuple[int, str, str, str]]:
    """Yields each sample's line number, name, label and split. Skips empty rows and repeated headers."""
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width = len(header.cells)
    heading = find_split_heading([cell for column, cell in enumerate(header.cells) if column != header.label])
    for row in reader:
        cells = [cell.strip() for cell in row] + [""] * (width - len(row))
        if not any(cells) or cells == header.cells:
            continue
        line = header.line + reader.line_num
        if not cells[header.image] or any(cells[width:]):
            problem = "has more cells than the header" if cells[header.image] else "has no image"
            raise SourceError(f"{path}, line {line} {problem}: {header.delimiter.join(row)[:200]!r}")
        label = "" if header.label is None else cells[header.label]
        split = split_from_cell(heading, cells[header.cells.index(heading)]) if heading else ""
        yield line, cells[header.image], label, split
