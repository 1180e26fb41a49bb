"""Holds one column of a text table compactly, and gives its cells as numbers or as text."""

import itertools
import re
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.sources.classes import MISSING_CELLS
from rocal_py.sources.records.unpacked import cache_write_error
from rocal_py.sources.targets import has_decimal_commas
from rocal_py.system.cache_dir import cache_home, writable

_INTEGER = re.compile(r"[-−]?(0|[1-9][0-9]{0,17})")
_NUMBER = re.compile(r"[-−]?((0|[1-9][0-9]{0,17})([.,][0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
"""Neither matches an id such as 007, or one that is too long for an int64."""
_BLOCK_ROWS = 4096
_MOST_IN_MEMORY = 2**26
"""A column of more bytes than this is kept in the cache folder."""


class TableColumn:
    """The cells of a column. They are numbers if all that have a value are, and else text.

    Args:
        cells: The cells, from top to bottom.
        may_have_decimal_commas: Whether a cell such as `1,5` may be a number.
    """

    def __init__(self, cells: Iterable[str], may_have_decimal_commas: bool) -> None:
        self._type: type = int
        self._has_numbers = self._has_commas = self._has_points = self._commas_are_decimal = False
        sizes = array("q", [0])
        self._text = _joined(self._encoded(iter(cells), sizes))
        self._offsets = np.cumsum(sizes)
        commas_are_decimal = may_have_decimal_commas and self._commas_are_decimal and not self._has_points
        if not self._has_numbers or (self._has_commas and not commas_are_decimal):
            self._type = str

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: int) -> Any:
        """Returns a cell's value, or None if it has none. In a column of text, `NA` is a value."""
        text = self._text[self._offsets[row] : self._offsets[row + 1]].tobytes().decode()
        if self._type is str:
            return text or None
        return None if text in MISSING_CELLS else self._type(text.replace(",", ".").replace("−", "-"))

    def _encoded(self, cells: Iterator[str], sizes: "array[int]") -> Iterator[bytes]:
        """Yields the bytes of blocks of cells, adds each cell's size to `sizes`, and notes their type."""
        while block := [*itertools.islice(cells, _BLOCK_ROWS)]:
            if self._type is not str:
                self._note_type([*{*block} - MISSING_CELLS])
            encoded = [cell.encode() for cell in block]
            sizes.extend(map(len, encoded))
            yield b"".join(encoded)

    def _note_type(self, texts: list[str]) -> None:
        self._has_numbers |= bool(texts)
        if not all(map(_INTEGER.fullmatch, texts)):
            self._type = float if all(map(_NUMBER.fullmatch, texts)) else str
            self._has_commas |= any("," in text for text in texts)
            self._has_points |= any("." in text for text in texts)
            self._commas_are_decimal |= has_decimal_commas(texts)


def _joined(blocks: Iterator[bytes]) -> NDArray[np.uint8]:
    """Returns the blocks end to end: in memory, or if they are many, as a memory-mapped file."""
    start = bytearray()
    for block in blocks:
        start += block
        if len(start) > _MOST_IN_MEMORY:
            return _mapped(itertools.chain([start], blocks))
    return np.frombuffer(start, np.uint8)


def _mapped(blocks: Iterable[bytes | bytearray]) -> NDArray[np.uint8]:
    """Writes the blocks to a file that is named after its contents, so that ranks share it, and maps that.

    It lies among the unpacked images of record files, and expires as they do.
    """
    folder = writable(cache_home() / "records", mode=0o700)
    digest = xxhash.xxh3_128()
    with (
        tempfile.TemporaryDirectory(dir=folder) as scratch,
        (draft := Path(scratch, "draft")).open("wb") as file,
    ):
        for block in blocks:
            digest.update(block)
            try:
                file.write(block)
                file.flush()
            except OSError as error:
                raise cache_write_error(folder, error) from error
        path = folder / f"{digest.hexdigest()}.images"
        if not (path.exists() and xxhash.xxh3_128_digest(np.memmap(path, mode="r").data) == digest.digest()):
            draft.replace(path)
    return np.memmap(path, mode="r")
