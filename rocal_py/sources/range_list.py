"""Reads a list of recordings: `name label [start [end]]` lines, as editors and spreadsheets save them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.classes import LABEL_CELL, LABEL_HEADING
from rocal_py.sources.listing import Listing, Medium
from rocal_py.sources.splits import find_split_heading
from rocal_py.sources.storage import as_path, decode_text, read_file

_NUMBER = re.compile(r"(?:\d{1,12}(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?0?\d)?", re.ASCII)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_FILE_HEADING = re.compile(r"(\w+[ _]?)?(name|path|file)|video|audio", re.IGNORECASE)
_LIKE_A_ROW = re.compile(
    r"""\.\w+\W+\d+\W*$                # my clip.xyz 3
      | ^\S*\w\.[a-zA-Z]\w{1,3}\b      # clip.xyz
      | ^[^\s/]+/\S+[\s,;|]+\d+\W*$    # run/clip 3""",
    re.VERBOSE,
)
"""A first line with a file's name in it is a bad row, and not a title."""
_SEPARATORS = "\t;|,"
"""A line is split at the first of these that it has, and else at spaces."""


def read_range_list(path: str, medium: Medium) -> tuple[Listing, NDArray[np.float64]]:
    """Returns a list's files, and the start and end of each. What a line leaves out of those is 0.

    Raises:
        SourceError: The list is unreadable, malformed or empty, or only some of its lines have a label.
    """
    suffix = rf"\.(?i:{'|'.join(medium.extensions)})"
    row = re.compile(rf'\s*+"?+([^"]*{suffix})"?(?![^\s{_SEPARATORS}])(.*)')
    names: list[str] = []
    labels: list[int] = []
    ranges = []
    for number, line in enumerate(decode_text(read_file(path), path).splitlines(), 1):
        where = f"{path}, line {number}"
        match = row.fullmatch(line)
        if not line.strip(f'{_SEPARATORS} \xa0"') or line.lstrip().startswith("# "):
            continue
        if not match and (line.startswith("#") or not (names or _LIKE_A_ROW.search(line))):
            _check_header(_cells(line), where)
            continue
        cells = _cells(match[2].strip().lstrip(_SEPARATORS), match[2]) if match else []
        label = LABEL_CELL.fullmatch(cells[0]) if cells else None
        if not match or len(cells) > 3 or (cells and not label):
            raise SourceError(
                f"{where}: expected the name of a {medium.noun} with its extension, a whole number as its "
                f"label, and perhaps a start and an end, but found {line[:200]!r}"
            )
        if names and bool(label) != bool(labels):
            raise SourceError(f"{where}: give every line a label, or none")
        names.append(as_path(match[1]))
        labels += [int(label[1])] if label else []
        ranges.append(parse_range(cells[1:], where))
    if not names:
        raise SourceError(f"{path} lists no {medium.noun}s; each line should be `name label [start [end]]`")
    listing = Listing() if labels else Listing.unlabelled(names)
    listing.extend(names if labels else [], labels)
    return listing, np.array(ranges)


def parse_range(cells: Sequence[str], where: str) -> tuple[float, float]:
    """Returns the start and the end in up to two cells. One that is empty or absent is 0.

    Raises:
        SourceError: A cell is no number from 0 up, or the range is empty. The message starts with `where`.
    """
    texts = [cell or "0" for cell in (*cells, "", "")[:2]]
    for text in texts:
        if not _NUMBER.fullmatch(text):
            raise SourceError(f"{where}: a start or an end is a number from 0 up, not {text[:50]!r}")
        if _AMBIGUOUS.fullmatch(text):
            raise SourceError(
                f"{where}: write {text} as {text.replace(',', '')} or as {text.replace(',', '.')}"
            )
    start, end = (float(text.replace(",", ".")) for text in texts)
    if 0 < end <= start:
        raise SourceError(f"{where}: the range from {start:g} to {end:g} is empty")
    return start, end


def _cells(text: str, whole: str = "") -> list[str]:
    """Splits some text, and drops the empty cells at its end. `whole` starts with its separator, if given."""
    sign = whole.lstrip(" \xa0")[:1] if whole else text
    separator = next((mark for mark in _SEPARATORS if mark in sign), None)
    cells = [cell.strip().strip('"') for cell in text.split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _check_header(cells: list[str], where: str) -> None:
    """Refuses a header whose columns are not those of a list, or the rows under it would be misread."""
    labels = [column for column, cell in enumerate(cells) if LABEL_HEADING.fullmatch(cell)]
    is_table = len(cells) > 1 and any(map(_FILE_HEADING.fullmatch, cells))
    has_range = all(map(re.search, ("start|begin|from|first", "end|stop|to|last"), map(str.lower, cells[2:])))
    if is_table and (labels != [1] or not has_range or find_split_heading(cells)):
        raise SourceError(
            f"{where}: a list's columns are name, label, start and end, not {', '.join(cells)[:200]}; "
            "give any other table as `manifest`"
        )
