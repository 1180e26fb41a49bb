"""A CSV or TSV table of images, whose labels may be class names."""

import csv
import io
import itertools
import os
import re
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

import numpy as np

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.file_list import LABEL_CELL, LABEL_HEADING, NAME_HEADING, split_cells
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import IMAGE_SUFFIXES, Listing, class_names
from rocal_py.sources.storage import PathLike, as_path, locate, locate_folder, not_utf8, open_file

_DELIMITERS = "\t,;|"
_TITLE_LINES = 50
_CHUNK_ROWS = 4096
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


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
    ) -> None:
        path = locate(path)
        listing, codes = Listing(), _Codes(path)
        try:
            with open_file(path) as stream, io.TextIOWrapper(stream, "utf-8-sig") as file:
                rows = _rows(path, file, _find_header(path, file, image_column, label_column))
                while chunk := list(itertools.islice(rows, _CHUNK_ROWS)):
                    names = [as_path(name + suffix) for _, name, _ in chunk]
                    listing.extend(names, [codes.code(label, line) for line, _, label in chunk])
        except UnicodeDecodeError as error:
            raise not_utf8(path) from error
        except csv.Error as error:
            raise SourceError(f"{path} is no table: {error}") from error
        if not listing:
            raise SourceError(f"{path} lists no images")
        labels, known = codes.resolve(None if classes is None else class_names(classes))
        listing.labels = array("q", np.array(labels, np.int64)[listing.labels].tobytes())
        super().__init__(locate_folder(file_root or os.path.dirname(path), "file_root"), listing, known)
        self._check_list(path, "give the folder that they are relative to as `file_root`, or their `suffix`")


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


def _rows(path: str, file: TextIO, header: _Header) -> Iterator[tuple[int, str, str]]:
    """Each sample's line, name and label."""
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width = len(header.cells)
    for row in reader:
        cells = [cell.strip() for cell in row] + [""] * (width - len(row))
        if not any(cells) or cells == header.cells:
            continue
        line = header.line + reader.line_num
        name, label = cells[header.image], "0" if header.label is None else cells[header.label]
        if not name or not label or any(cells[width:]):
            problem = (
                "has no image" if not name else "has more cells than the header" if label else "has no label"
            )
            raise SourceError(f"{path}, line {line} {problem}: {header.delimiter.join(row)[:200]!r}")
        yield line, name, label


class _Codes:
    """Numbers each distinct label as it comes, since only the whole column shows what they mean."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._seen: dict[str, tuple[int, int]] = {}

    def code(self, label: str, line: int) -> int:
        return self._seen.setdefault(label, (len(self._seen), line))[0]

    def resolve(self, classes: tuple[str, ...] | None) -> tuple[list[int], tuple[str, ...]]:
        """The label of each code, and the classes."""
        numbers = [int(number[1]) for text in self._seen if (number := LABEL_CELL.fullmatch(text))]
        if len(numbers) == len(self._seen) and not self._seen.keys() & set(classes or ()):
            return numbers, classes or ()
        if classes is None:
            if any(map(_NUMBER.fullmatch, self._seen)):
                odd = next(text for text in self._seen if not LABEL_CELL.fullmatch(text))
                raise self._error(
                    odd, "is no whole number; if these labels are names, list them in `classes`"
                )
            self._refuse_look_alikes()
            classes = tuple(sorted(self._seen))
        label_of = {name: label for label, name in enumerate(classes)}
        for text in self._seen:
            if text not in label_of:
                raise self._error(text, f"is not in `classes`{suggest(text, classes)}")
        return [label_of[text] for text in self._seen], classes

    def _refuse_look_alikes(self) -> None:
        """A slip of the keyboard would add a class, and shift the labels after it."""
        spellings: dict[str, str] = {}
        for text in self._seen:
            plain = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".\0").split())
            if (first := spellings.setdefault(plain, text)) != text:
                raise self._error(text, f"looks like '{first}'; spell them alike, or list both in `classes`")

    def _error(self, text: str, problem: str) -> SourceError:
        return SourceError(f"{self._path}, line {self._seen[text][1]}: the label '{text}' {problem}")
