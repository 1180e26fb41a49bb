"""A chunk's files, read and cut in one go each. With many threads, Python for each sample is the limit."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rocal_py.codecs import Patch, Window
from rocal_py.codecs.files import Files
from rocal_py.codecs.jpeg.entries import Piece, cut_windows, decode_piece, picture_facts
from rocal_py.ops.chunk import Picture


class Shelf(NamedTuple):
    files: Files
    allocate: Callable[[int], Any]
    open_alone: Callable[[int], Picture]
    """Opens the file at a position the usual way."""


class Shelved:
    """A JPEG that the index knows."""

    __slots__ = ("cut", "entry", "height", "max_reduction", "orientation", "position", "shelf", "width")

    def __init__(self, shelf: Shelf, position: int, entry: bytearray) -> None:
        self.shelf, self.position, self.entry = shelf, position, entry
        self.width, self.height, self.orientation, self.max_reduction = picture_facts(entry)
        self.cut: tuple[Window, int, Any, Piece] | None = None

    def decode(self, window: Window, reduction: int) -> Patch:
        if self.cut and self.cut[:2] == (window, reduction):
            buffer, piece = self.cut[2:]
            try:
                return Patch(decode_piece(buffer, piece, reduction), piece[2], piece[3])
            except ValueError:
                pass
        return self.shelf.open_alone(self.position).decode(window, reduction)


def cut_ahead(wanted: Iterable[tuple[Picture, Window, int]]) -> None:
    """Gets the windows of shelved pictures ready to decode."""
    shelves: dict[Shelf, list[tuple[Shelved, Window, int]]] = {}
    for picture, window, reduction in wanted:
        if isinstance(picture, Shelved):
            shelves.setdefault(picture.shelf, []).append((picture, window, reduction))
    for shelf, items in shelves.items():
        requests = [(picture.position, reduction, *window) for picture, window, reduction in items]
        entries = [picture.entry for picture, _, _ in items]
        buffer, pieces = cut_windows(shelf.files, entries, requests, shelf.allocate)
        for (picture, window, reduction), piece in zip(items, pieces, strict=True):
            picture.cut = window, reduction, buffer, piece
