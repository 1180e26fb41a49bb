"""Masks from COCO's polygons and run lengths, pixel for pixel as pycocotools draws them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.errors import SourceError
from rocal_py.limits import MAX_SIDE
from rocal_py.sources.annotations import Cutout, Namer, Objects, Size
from rocal_py.system.extras import needs

Runs = NDArray[np.uint8]

_REACH = 4
"""How many times the image's longer side a polygon may lie outside it. Drawing costs its perimeter."""


class Outlines(ABC):
    """Draws a sample's objects. A subclass gives each as parts, in COCO's compressed run lengths."""

    def __init__(self, objects: Objects, name: Namer, background_shift: int) -> None:
        """A semantic mask adds `background_shift` to each label, so that 0 is left for the background."""
        self._objects = objects
        self._name = name
        self._shift = background_shift
        self._class_type = _id_type(int(objects.labels.max(initial=0)) + background_shift)

    def semantic(self, sample: int, size: Size) -> NDArray[Any]:
        mask = np.zeros(size, self._class_type)
        labels = (self._objects.labels[self._objects.rows(sample)] + self._shift).tolist()
        for label, (parts, _) in zip(labels, self._checked_parts(sample, size), strict=True):
            for runs in parts:
                _paint(runs, size, mask, (0, 0), label, _no_bounds(size))
        return mask

    def cutouts(self, sample: int, size: Size) -> Iterator[Cutout]:
        for parts, (left, top, right, bottom) in self._checked_parts(sample, size):
            mask = np.zeros((max(bottom - top, 0), max(right - left, 0)), np.uint8)
            for runs in parts:
                _paint(runs, size, mask, (left, top), 1, _no_bounds(size))
            yield Cutout(mask, left, top)

    @abstractmethod
    def _parts(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        """For each of the sample's objects. Raises `ValueError` for one that cannot be drawn."""

    def _checked_parts(self, sample: int, size: Size) -> Iterator[tuple[list[Runs], list[int]]]:
        """Each object's parts, and the window around its pixels."""
        number = 0
        try:
            for parts in self._parts(sample, size):
                arrays = [np.frombuffer(runs, np.uint8) for runs in parts]
                yield arrays, _measured(arrays, size)
                number += 1
        except ValueError as error:
            raise SourceError(f"{self._name(sample)}, object {number}: {error}") from error


def polygon_runs(polygons: Sequence[Sequence[float]], size: Size) -> list[bytes]:
    """Polygons are x, y, x, y... in pixels. Beside others, one with fewer than three corners is ignored."""
    polygons = [polygon for polygon in polygons if len(polygon) >= 6]
    if not polygons:
        raise ValueError("its polygon has fewer than three corners")
    if not np.abs(np.concatenate(polygons)).max() <= _REACH * max(size):  # NaN too
        raise ValueError(f"its polygon lies far outside the image, which is {size[1]} × {size[0]}")
    return [part["counts"] for part in _encode(polygons, size)]


def runs_box(runs: bytes, size: Size) -> list[int]:
    """The corners of the box around some run lengths' pixels; zeros if there are none."""
    bounds = _measured([np.frombuffer(runs, np.uint8)], size)
    return bounds if bounds[2] else [0, 0, 0, 0]


def corners_of(left: float, top: float, right: float, bottom: float) -> list[float]:
    """A box as a polygon. That is the outline of an object that was drawn as a box among polygons."""
    return [left, top, right, top, right, bottom, left, bottom]


def _measured(parts: list[Runs], size: Size) -> list[int]:
    bounds, nowhere = _no_bounds(size), np.zeros((0, 0), np.uint8)
    if not 0 < min(size) <= max(size) <= MAX_SIDE or not all(
        _paint(runs, size, nowhere, (0, 0), 0, bounds) for runs in parts
    ):
        raise ValueError(f"its run lengths do not add up to {size[1]} × {size[0]} pixels")
    return [int(edge) for edge in bounds]


def _no_bounds(size: Size) -> NDArray[np.int64]:
    return np.array([size[1], size[0], 0, 0])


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
def _paint(
    runs: Runs,
    size: Size,
    plane: NDArray[Any],
    origin: tuple[int, int],
    value: int,
    bounds: NDArray[np.int64],
) -> bool:
    """Sets the pixels of every second run, and says whether the runs fit the image's `size` exactly.

    `plane` is empty, or a window from the x and y of `origin`. The window `bounds` grows to hold the pixels.

    Runs go down the columns. Each is a signed number in groups of five bits, lowest first, stored from
    the character '0' on with a sixth bit for "more"; from the fourth on it is relative to the last but one.
    pycocotools' own decoder would hold the GIL, and fill a whole transposed plane for every part.
    """
    height, width = size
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
                bounds[0], bounds[2] = min(bounds[0], x), max(bounds[2], x + 1)
                bounds[1], bounds[3] = min(bounds[1], y), max(bounds[3], end)
                if plane.size:
                    plane[y - origin[1] : end - origin[1], x - origin[0]] = value
                x, y, left = x + 1, 0, left - (end - y)
        position, number, previous, before_that = position + length, number + 1, length, previous
    return bool(position == height * width)
