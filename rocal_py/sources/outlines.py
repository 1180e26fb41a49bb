"""Masks from COCO's polygons and run lengths, pixel for pixel as pycocotools draws them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.errors import SourceError
from rocal_py.sources.annotations import Namer, Objects, Size
from rocal_py.sources.optional import needs

_REACH = 4
"""How many times the picture's longer side a polygon may lie outside it. Drawing costs its perimeter."""


class Outlines(ABC):
    """Draws a sample's objects. A subclass gives each as parts, in COCO's compressed run lengths."""

    first_class = 0
    """What a semantic mask adds to each label, so that 0 is left for the background."""

    def __init__(self, objects: Objects, name: Namer) -> None:
        self._objects = objects
        self._name = name
        self._class_type = _id_type(int(objects.labels.max(initial=0)) + self.first_class)

    def semantic(self, sample: int, size: Size) -> NDArray[Any]:
        mask = np.zeros(size, self._class_type)
        labels = (self._objects.labels[self._objects.rows(sample)] + self.first_class).tolist()
        self._draw(sample, size, [mask] * len(labels), labels)
        return mask

    def instances(self, sample: int, size: Size) -> NDArray[np.uint8]:
        rows = self._objects.rows(sample)
        masks = np.zeros((rows.stop - rows.start, *size), np.uint8)
        self._draw(sample, size, list(masks), [1] * len(masks))
        return masks

    @abstractmethod
    def _parts(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        """For each of the sample's objects. Raises `ValueError` for one that cannot be drawn."""

    def _draw(self, sample: int, size: Size, planes: list[NDArray[Any]], values: Sequence[int]) -> None:
        drawn = 0
        try:
            for parts in self._parts(sample, size):
                for runs in parts:
                    if not _paint(np.frombuffer(runs, np.uint8), planes[drawn], values[drawn]):
                        raise ValueError(f"its run lengths do not add up to {size[1]} × {size[0]} pixels")
                drawn += 1
        except ValueError as error:
            raise SourceError(f"{self._name(sample)}, object {drawn}: {error}") from error


def polygon_runs(polygons: Sequence[Sequence[float]], size: Size) -> list[bytes]:
    """Polygons are x, y, x, y... in pixels. One with fewer than three corners covers nothing."""
    polygons = [polygon for polygon in polygons if len(polygon) >= 6]
    if polygons and not np.abs(np.concatenate(polygons)).max() <= _REACH * max(size):  # NaN too
        raise ValueError(f"its polygon lies far outside the picture, which is {size[1]} × {size[0]}")
    return [part["counts"] for part in _encode(polygons, size)] if polygons else []


def counted_runs(counts: list[int], size: Size) -> bytes:
    if min(counts, default=0) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError(f"its run lengths do not add up to {size[1]} × {size[0]} pixels")
    return bytes(_encode({"counts": counts, "size": list(size)}, size)["counts"])


def _encode(shape: Any, size: Size) -> Any:
    with needs("coco"):
        from pycocotools.mask import frPyObjects
    return frPyObjects(shape, *size)


def _id_type(largest: int) -> type[np.integer[Any]]:
    return np.uint8 if largest < 2**8 else np.uint16 if largest < 2**16 else np.int32


@kernel
def _paint(runs: NDArray[np.uint8], plane: NDArray[Any], value: int) -> bool:
    """Sets the pixels of every second run, and says whether the runs fit the plane exactly.

    Runs go down the columns. Each is a signed number in groups of five bits, lowest first, stored from
    the character '0' on with a sixth bit for "more"; from the fourth on it is relative to the last but one.
    pycocotools' own decoder would hold the GIL, and fill a whole transposed plane for every part.
    """
    height, width = plane.shape
    at = position = number = previous = before_that = 0
    while at < len(runs):
        length = shift = 0
        group = 32
        while group & 32:
            if at == len(runs) or shift > 35:
                return False
            group = int(runs[at]) - 48
            length |= (group & 31) << shift
            at, shift = at + 1, shift + 5
        length += (before_that if number > 2 else 0) - ((group >> 4 & 1) << shift)
        if length < 0 or position + length > height * width:
            return False
        if number & 1:
            x, y = divmod(position, height)
            left = length
            while left:
                end = min(y + left, height)
                plane[y:end, x] = value
                x, y, left = x + 1, 0, left - (end - y)
        position, number, previous, before_that = position + length, number + 1, length, previous
    return bool(position == height * width)
