"""Colour maps, which say what class each colour of a mask stands for, and the text files that hold them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import IGNORED
from rocal_py.sources.classes import labels_of
from rocal_py.sources.file_list import split_cells
from rocal_py.sources.storage import PathLike, decode_text, is_file, join, locate, read_file

Color = tuple[int, int, int]

_CVAT_LINE = re.compile(r"[^:]+:\d+, ?\d+, ?\d+:")
_LEVEL = re.compile(r"(\d{1,3})(\.0+)?")
"""The value of a colour channel, which a spreadsheet may write as 128.0."""
_HEADINGS = {
    "red": re.compile(r"r|red", re.IGNORECASE),
    "green": re.compile(r"g|green", re.IGNORECASE),
    "blue": re.compile(r"b|blue", re.IGNORECASE),
    "name": re.compile(r"((class|label)[ _]?)?names?|class|label|category", re.IGNORECASE),
    "id": re.compile(r"((class|label)[ _]?)?(id|index)", re.IGNORECASE),
}


class ColorMap(NamedTuple):
    """A table from the colours of a mask to class ids."""

    ids: dict[Color, int]
    names: tuple[str, ...] = ()
    """The class name of each id; empty if the map gives no names."""
    renumbering: tuple[int, ...] = ()
    """The id of each line of the map; empty if the ids count the lines from 0."""

    def ids_of(self, colors: NDArray[np.uint8], name: str) -> NDArray[Any]:
        """Returns the id of each pixel of a colour mask, in the smallest type that holds the map's ids.

        Args:
            colors: The mask, as (height, width, 3).
            name: What the message calls the mask.

        Raises:
            SourceError: A pixel has a colour that the map lacks.
        """
        known, ids = np.array(sorted((r << 16 | g << 8 | b, id) for (r, g, b), id in self.ids.items())).T
        packed = colors[..., 0].astype(np.int32) << 16 | colors[..., 1].astype(np.int32) << 8 | colors[..., 2]
        indices = np.minimum(known.searchsorted(packed), len(known) - 1)
        if (unknown := known[indices] != packed).any():
            y, x = np.argwhere(unknown)[0].tolist()
            raise SourceError(
                f"{name} has {tuple(colors[y, x].tolist())} at x {x}, y {y}, which is not in its `color_map`"
            )
        return np.asarray(ids.astype(np.min_scalar_type(ids.max()))[indices])

    def numbered_as(self, classes: Sequence[str]) -> "ColorMap":
        """Returns the map with the ids that its names have in `classes`; unchanged if either has no names.

        Raises:
            SourceError: One of the map's names is not in `classes`.
        """
        if not classes or not self.names:
            return self
        labels = labels_of(self.names, classes, "the colour map").tolist()
        renumbering = () if labels == list(range(len(labels))) else tuple(labels)
        return ColorMap({color: labels[id] for color, id in self.ids.items()}, tuple(classes), renumbering)

    def renumbered(self, lines: NDArray[Any]) -> NDArray[Any]:
        """Returns the class ids of a palette or grey mask, whose values count the map's lines from 0.

        Values that match no line, such as 255, stay as they are.
        """
        if not self.renumbering:
            return lines
        listed = (lines >= 0) & (lines < len(self.renumbering))
        return np.where(listed, np.array(self.renumbering, np.int32).take(lines, mode="clip"), lines)


def voc_colors() -> ColorMap:
    """Returns Pascal VOC's colour map.

    It deals the bits of an id to red, green and blue in turn, and fills each from its highest bit down.
    """

    def color(id: int) -> Color:
        red, green, blue = (
            sum(((id >> (3 * bit + channel)) & 1) << (7 - bit) for bit in range(3)) for channel in range(3)
        )
        return red, green, blue

    return ColorMap({color(id): id for id in range(IGNORED + 1)})


def color_map_in(*folders: str) -> ColorMap | None:
    """Returns the colour map in the first labelmap.txt that these folders hold.

    CVAT writes that file beside the masks' folder. The result is None if there is no such file, or if it has
    no colours in CVAT's format.
    """
    paths = (join(folder, "labelmap.txt") for folder in folders)
    if (path := next(filter(is_file, paths), None)) is None:
        return None
    text = decode_text(read_file(path), path)
    return _parse_map(text, path) if _CVAT_LINE.search(text) else None


def class_names_in(folder: str) -> tuple[str, ...]:
    """Returns the class names in a folder's labelmap.txt from CVAT, or none if there is no such file.

    The colours are not read, since they may be absent or repeat in a data set without masks.
    """
    path = join(folder, "labelmap.txt")
    text = decode_text(read_file(path), path) if is_file(path) else ""
    return tuple(re.findall(r"^([^#:\r\n]+):[\d,]*:", text, re.MULTILINE))


def read_color_map(given: PathLike | Sequence[Sequence[int]]) -> ColorMap:
    """Returns the colour map that a reader's `color_map` gives.

    Args:
        given: A list with the red, green and blue of each id, or the path of a text file that has a colour
            and a class name on each line.

    Raises:
        SourceError: The file cannot be read, an entry is malformed, or two classes have the same colour.
    """
    if not isinstance(given, list | tuple | np.ndarray):
        path = locate(str(given))
        return _parse_map(decode_text(read_file(path), path), path)
    try:
        return _checked_map([(int(r), int(g), int(b)) for r, g, b in given], (), "`color_map`")
    except (TypeError, ValueError) as error:
        raise SourceError("`color_map` lists [red, green, blue] for each class, or names a file") from error


def _parse_map(text: str, path: str) -> ColorMap:
    """Parses a colour map's text. Ids count the classes' lines from 0, and a header may name the columns."""
    colors: list[Color] = []
    names = []
    columns: dict[str, int] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        cells = _cells(line)
        if line.lstrip().startswith("#") or not any(cells):
            continue
        if not colors and sum(bool(_LEVEL.fullmatch(cell)) for cell in cells) < 2:  # a title or a header
            found = {
                role: column
                for role, heading in _HEADINGS.items()
                for column, cell in enumerate(cells)
                if heading.fullmatch(cell)
            }
            columns = found if found.keys() >= {"red", "green", "blue", "name"} else columns
            continue
        try:
            name, color = _parse_row(cells, columns, len(colors))
        except (ValueError, IndexError) as error:
            cause = f": {error}" if isinstance(error, _WrongIdError) else ""
            raise SourceError(
                f"{path}, line {number}: expected the name, red, green and blue of class {len(colors)}, "
                f"not {line[:80]!r}{cause}"
            ) from error
        colors.append(color)
        names.append(name)
    return _checked_map(colors, tuple(names), path)


def _cells(line: str) -> list[str]:
    """Splits a line such as `road,128,0,0`, CVAT's `road:128,0,0::` or CamVid's `128 0 0 road` into cells."""
    delimiter = max(",;|\t", key=line.count)
    if line.count(delimiter) < (3 if delimiter == "\t" else 2):
        # Spaces separate the cells, but a name may have several words.
        return re.findall(r"\d+(?!\S)|\S+(?:\s+[^\d\s]\S*)*", line)
    line = delimiter.join(line.split(":")[:2]) if _CVAT_LINE.match(line) else line
    return split_cells(line, delimiter)


class _WrongIdError(ValueError):
    """A line states another id than its place in the file gives it."""


def _parse_row(cells: list[str], columns: dict[str, int], expected_id: int) -> tuple[str, Color]:
    """Returns the class name and the colour in a line's cells.

    Args:
        cells: The line's cells.
        columns: The header's column for each key of `_HEADINGS`. With no header, the name is first or last.
        expected_id: The id that the line must state, if there is a column of ids.

    Raises:
        ValueError: A cell does not hold what its column should.
        IndexError: The line has too few cells.
    """
    if not columns:
        cells = [*filter(None, cells)]
        name, *levels = [cells[-1], *cells[:-1]] if _LEVEL.fullmatch(cells[0]) else cells
    elif "id" in columns and float(cells[columns["id"]]) != expected_id:
        raise _WrongIdError("the ids must count the lines from 0")
    else:
        name, *levels = (cells[columns[role]] for role in ("name", "red", "green", "blue"))
    red, green, blue = map(_parse_level, levels)
    if not name or _LEVEL.fullmatch(name):
        raise ValueError("a class needs a name")
    return name, (red, green, blue)


def _parse_level(cell: str) -> int:
    if found := _LEVEL.fullmatch(cell):
        return int(found[1])
    raise ValueError("a colour needs whole numbers")


def _checked_map(colors: list[Color], names: tuple[str, ...], where: str) -> ColorMap:
    """Returns the map whose ids count `colors` from 0. The colours must be distinct, and from 0 to 255."""
    ids = {color: id for id, color in enumerate(colors)}
    if not colors or len(ids) < len(colors) or not 0 <= np.min(colors) <= np.max(colors) <= 255:
        raise SourceError(f"{where} must give each class a colour of its own, with values from 0 to 255")
    return ColorMap(ids, names)
