"""Which class each colour of a mask stands for."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import IGNORED
from rocal_py.sources.classes import labels_of
from rocal_py.sources.storage import PathLike, decode_text, is_file, join, locate, read_file

Color = tuple[int, int, int]

_CVAT_LINE = re.compile(r"(?P<name>[^:]+):(\d+),(\d+),(\d+):.*")
_SEPARATOR = r"""[\s,;|"']+"""
_RGB = _SEPARATOR.join([r"(\d{1,3})"] * 3)
_NAME = r"(?P<name>[^\d\s,;|\"'][^,;|\t\"]*?)"
_LINES = (
    _CVAT_LINE,
    re.compile(rf"""["']?{_NAME}{_SEPARATOR}{_RGB}(?:{_SEPARATOR})?"""),
    re.compile(rf"""["']?{_RGB}{_SEPARATOR}{_NAME}(?:{_SEPARATOR})?"""),
)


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
    path = next(filter(is_file, paths), None)
    return read_color_map(path) if path and _CVAT_LINE.search(decode_text(read_file(path), path)) else None


def class_names_in(folder: str) -> tuple[str, ...]:
    """Those in CVAT's labelmap.txt, whose colours may be absent or repeat where there are no masks."""
    path = join(folder, "labelmap.txt")
    text = decode_text(read_file(path), path) if is_file(path) else ""
    return tuple(re.findall(r"^([^#:\r\n]+):[\d,]*:", text, re.MULTILINE))


def read_color_map(given: PathLike | Sequence[Sequence[int]]) -> ColorMap:
    """From a list of red, green and blue for each id, or a file with those and a name on each line."""
    if not isinstance(given, list | tuple | np.ndarray):
        return _from_file(locate(str(given)))
    try:
        return _checked([(int(r), int(g), int(b)) for r, g, b in given], (), "`color_map`")
    except (TypeError, ValueError) as error:
        raise SourceError("`color_map` lists [red, green, blue] for each class, or names a file") from error


def _from_file(path: str) -> ColorMap:
    colors, names = list[Color](), []
    for number, line in enumerate(decode_text(read_file(path), path).splitlines(), start=1):
        line = line.strip()
        if line.startswith("#") or not re.search(r"\w", line):
            continue
        if found := next(filter(None, (form.fullmatch(line) for form in _LINES)), None):
            name = found.re.groupindex["name"]
            red, green, blue = (int(found[group]) for group in range(1, 5) if group != name)
            colors.append((red, green, blue))
            names.append(found["name"].strip())
        elif colors or re.search(_RGB, line):  # above the first class, a title or a header may stand
            raise SourceError(
                f"{path}, line {number}: expected a name, red, green and blue, not {line[:80]!r}"
            )
    return _checked(colors, tuple(names), path)


def _checked(colors: list[Color], names: tuple[str, ...], where: str) -> ColorMap:
    ids = {color: id for id, color in enumerate(colors)}
    if not colors or len(ids) < len(colors) or not 0 <= np.min(colors) <= np.max(colors) <= 255:
        raise SourceError(f"{where} must give each class a colour of its own, with values from 0 to 255")
    return ColorMap(ids, names)
