"""Which class each colour of a mask stands for."""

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
_HEADINGS = {
    "red": re.compile(r"r|red", re.IGNORECASE),
    "green": re.compile(r"g|green", re.IGNORECASE),
    "blue": re.compile(r"b|blue", re.IGNORECASE),
    "name": re.compile(r"((class|label)[ _]?)?names?|class|label|category", re.IGNORECASE),
    "id": re.compile(r"((class|label)[ _]?)?(id|index)", re.IGNORECASE),
}


class ColorMap(NamedTuple):
    ids: dict[Color, int]
    names: tuple[str, ...] = ()
    """Of the ids, if the map gives any."""
    renumbering: tuple[int, ...] = ()
    """The id of each of the map's lines, where that is not its number."""

    def ids_of(self, colors: NDArray[np.uint8], name: str) -> NDArray[Any]:
        """From (height, width, 3) of the mask called `name`."""
        known, ids = np.array(sorted((r << 16 | g << 8 | b, id) for (r, g, b), id in self.ids.items())).T
        packed = colors[..., 0].astype(np.int32) << 16 | colors[..., 1].astype(np.int32) << 8 | colors[..., 2]
        places = np.minimum(known.searchsorted(packed), len(known) - 1)
        if (strange := known[places] != packed).any():
            y, x = np.argwhere(strange)[0].tolist()
            raise SourceError(
                f"{name} has {tuple(colors[y, x].tolist())} at x {x}, y {y}, which is not in its `color_map`"
            )
        return np.asarray(ids.astype(np.min_scalar_type(ids.max()))[places])

    def numbered_as(self, classes: Sequence[str]) -> "ColorMap":
        """With the ids that its names have in `classes`."""
        if not classes or not self.names:
            return self
        labels = labels_of(self.names, classes, "the colour map").tolist()
        renumbering = () if labels == list(range(len(labels))) else tuple(labels)
        return ColorMap({color: labels[id] for color, id in self.ids.items()}, tuple(classes), renumbering)

    def renumbered(self, lines: NDArray[Any]) -> NDArray[Any]:
        """The ids of a palette or grey mask, which counts the map's lines. Others, such as 255, stay."""
        if not self.renumbering:
            return lines
        listed = (lines >= 0) & (lines < len(self.renumbering))
        return np.where(listed, np.array(self.renumbering, np.int32).take(lines, mode="clip"), lines)


def voc_colors() -> ColorMap:
    """Pascal VOC deals the bits of an id to red, green and blue in turn, from their highest bit down."""

    def color(id: int) -> Color:
        red, green, blue = (sum((id >> 3 * k + c & 1) << 7 - k for k in range(3)) for c in range(3))
        return red, green, blue

    return ColorMap({color(id): id for id in range(IGNORED + 1)})


def color_map_in(*folders: str) -> ColorMap | None:
    """The labelmap.txt that CVAT writes beside the masks' folder."""
    paths = (join(folder, "labelmap.txt") for folder in folders)
    if (path := next(filter(is_file, paths), None)) is None:
        return None
    text = decode_text(read_file(path), path)
    return _parsed(text, path) if _CVAT_LINE.search(text) else None


def class_names_in(folder: str) -> tuple[str, ...]:
    """Those in CVAT's labelmap.txt, whose colours may be absent or repeat where there are no masks."""
    path = join(folder, "labelmap.txt")
    text = decode_text(read_file(path), path) if is_file(path) else ""
    return tuple(re.findall(r"^([^#:\r\n]+):[\d,]*:", text, re.MULTILINE))


def read_color_map(given: PathLike | Sequence[Sequence[int]]) -> ColorMap:
    """From a list of red, green and blue for each id, or a file with those and a name on each line."""
    if not isinstance(given, list | tuple | np.ndarray):
        path = locate(str(given))
        return _parsed(decode_text(read_file(path), path), path)
    try:
        return _checked([(int(r), int(g), int(b)) for r, g, b in given], (), "`color_map`")
    except (TypeError, ValueError) as error:
        raise SourceError("`color_map` lists [red, green, blue] for each class, or names a file") from error


def _parsed(text: str, path: str) -> ColorMap:
    """Classes count from 0 in the order of the lines. A header may name the columns."""
    colors, names, columns = list[Color](), [], dict[str, int]()
    for number, line in enumerate(text.splitlines(), start=1):
        cells = _cells(line)
        if line.lstrip().startswith("#") or not any(cells):
            continue
        if not colors and sum(bool(_LEVEL.fullmatch(cell)) for cell in cells) < 2:  # a title or a header
            found = {
                role: k for role, form in _HEADINGS.items() for k, c in enumerate(cells) if form.fullmatch(c)
            }
            columns = found if found.keys() >= {"red", "green", "blue", "name"} else columns
            continue
        try:
            name, color = _row(cells, columns, len(colors))
        except (ValueError, IndexError) as error:
            raise SourceError(
                f"{path}, line {number}: expected the name, red, green and blue of class {len(colors)}, "
                f"not {line[:80]!r}"
            ) from error
        colors.append(color)
        names.append(name)
    return _checked(colors, tuple(names), path)


def _cells(line: str) -> list[str]:
    """As in `road,128,0,0`, CVAT's `road:128,0,0::` or CamVid's `128 0 0 road`."""
    delimiter = max(",;|\t", key=line.count)
    if line.count(delimiter) < (3 if delimiter == "\t" else 2):
        return re.findall(r"\d+(?!\S)|\S+(?:\s+[^\d\s]\S*)*", line)
    line = delimiter.join(line.split(":")[:2]) if _CVAT_LINE.match(line) else line
    return split_cells(line, delimiter)


def _row(cells: list[str], columns: dict[str, int], id: int) -> tuple[str, Color]:
    if not columns:
        cells = [*filter(None, cells)]
        name, *levels = [cells[-1], *cells[:-1]] if _LEVEL.fullmatch(cells[0]) else cells
    elif "id" in columns and float(cells[columns["id"]]) != id:
        raise ValueError("the ids must count the lines")
    else:
        name, *levels = (cells[columns[role]] for role in ("name", "red", "green", "blue"))
    red, green, blue = (int(found[1] if (found := _LEVEL.fullmatch(level)) else "") for level in levels)
    if not name or _LEVEL.fullmatch(name):
        raise ValueError("a class needs a name")
    return name, (red, green, blue)


def _checked(colors: list[Color], names: tuple[str, ...], where: str) -> ColorMap:
    ids = {color: id for id, color in enumerate(colors)}
    if not colors or len(ids) < len(colors) or not 0 <= np.min(colors) <= np.max(colors) <= 255:
        raise SourceError(f"{where} must give each class a colour of its own, with values from 0 to 255")
    return ColorMap(ids, names)
