"""Reads a text file of `name label` lines, as editors, scripts and spreadsheets save it."""

import os
import re
from collections.abc import Sequence

from rocal_py.errors import SourceError
from rocal_py.sources.listing import IMAGE_EXTENSIONS, Listing, name_filter

_CHUNK_CHARACTERS = 2**18
_SEPARATORS = " \t\xa0,;|"
_SUFFIX = rf"\.(?i:{'|'.join(IMAGE_EXTENSIONS)})"
_LABEL = r"([+-]?[0-9]{1,18})(?:\.0*)?"
_LABEL_COLUMN = rf'[{_SEPARATORS}]++"?{_LABEL}"?[{_SEPARATORS}]*+$'

_IMAGE_ROW = re.compile(rf'^[ \t\xa0]*+"?+([^"\n\0]*{_SUFFIX})"?{_LABEL_COLUMN}', re.MULTILINE)
_OTHER_ROW = re.compile(rf'\s*+(?:"((?:[^"\0]|"")++)"|([^\0]*[^\0{_SEPARATORS}])){_LABEL_COLUMN}')
_MENTIONS_FILE = re.compile(rf"{_SUFFIX}(?![a-zA-Z])")


def list_file(path: str, root: str, patterns: Sequence[str] | None) -> Listing:
    """The samples that the file at `path` names, in its order."""
    listing = Listing()
    parser = _Parser(path, root)
    wanted = name_filter(patterns) if patterns else None
    try:
        with open(path, encoding="utf-8-sig") as file:
            while chunk := file.read(_CHUNK_CHARACTERS) + file.readline():
                rows = parser.parse(chunk.replace("\\", "/").removesuffix("\n"))
                if wanted:
                    rows = [row for row in rows if wanted(os.path.basename(row[0]))]
                listing.extend([name for name, _ in rows], [int(label) for _, label in rows])
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    if not listing:
        matching = " that match `file_filters`" if wanted else ""
        raise SourceError(f"{path} lists no images{matching}; each line should be `name label`")
    return listing


class _Parser:
    """Turns successive chunks of whole lines into (name, label) rows."""

    def __init__(self, path: str, root: str) -> None:
        self._path = path
        self._root = root
        self._line_number = 0
        self._in_header = True

    def parse(self, chunk: str) -> list[tuple[str, str]]:
        rows = _IMAGE_ROW.findall(chunk)
        if len(rows) == chunk.count("\n") + 1:
            self._line_number += len(rows)
            self._in_header = False
            return rows
        rows = []
        for line in chunk.split("\n"):
            self._line_number += 1
            if row := self._parse_line(line):
                rows.append(row)
                self._in_header = False
        return rows

    def _parse_line(self, line: str) -> tuple[str, str] | None:
        """None for a blank line, a comment, or a title or header above the first sample."""
        if match := _IMAGE_ROW.match(line):
            return match[1], match[2]
        if not line.strip(_SEPARATORS + '"'):
            return None
        if match := _OTHER_ROW.match(line):
            # Only the disk can tell a file with an unusual name from a row with a column too many.
            name = match[2] or match[1].replace('""', '"')
            if os.path.isfile(os.path.join(self._root, name)):
                return name, match[3]
        if not _MENTIONS_FILE.search(line) and (line.startswith("#") or (self._in_header and not match)):
            return None
        raise SourceError(
            f"{self._path}, line {self._line_number}: expected an image's name and then one whole number, "
            f"its label, but found {line[:200]!r}"
        )
