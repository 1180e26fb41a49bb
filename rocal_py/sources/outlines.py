"""Draws masks from polygons and run lengths, pixel for pixel as pycocotools does.

Every outline is first brought to COCO's compressed run-length encoding (RLE), which a kernel then paints.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.errors import SourceError
from rocal_py.limits import MAX_SIDE
from rocal_py.sources.annotations import Cutout, Namer, Objects, Size
from rocal_py.system.extras import requires_extra

Runs = NDArray[np.uint8]
"""The bytes of a mask in compressed RLE."""

_MAX_REACH = 4
"""The limit on a polygon's coordinates, in multiples of the image's longer side.

Drawing takes time in proportion to the perimeter, even where that lies outside the image.
"""


class Outlines(ABC):
    """The base class of objects' outlines that are drawn as masks on demand.

    A subclass gives each object as one or more parts in compressed RLE.

    Args:
        objects: The data set's objects.
        name: Returns what messages call a sample.
        background_shift: What a semantic mask adds to each label, so that 0 is left for the background.
    """

    def __init__(self, objects: Objects, name: Namer, background_shift: int) -> None:
        self._objects = objects
        self._name = name
        self._shift = background_shift
        self._class_type = _id_type(int(objects.labels.max(initial=0)) + background_shift)

    def semantic(self, sample: int, size: Size) -> NDArray[Any]:
        """Returns a sample's (height, width) class ids. Where objects overlap, the later object wins.

        Raises:
            SourceError: An object cannot be drawn.
        """
        mask = np.zeros(size, self._class_type)
        labels = (self._objects.labels[self._objects.rows(sample)] + self._shift).tolist()
        for label, (parts, _) in zip(labels, self._checked_runs(sample, size), strict=True):
            for runs in parts:
                _paint(runs, size, mask, (0, 0), label, _empty_bounds(size))
        return mask

    def cutouts(self, sample: int, size: Size) -> Iterator[Cutout]:
        """Yields the mask of each object of a sample.

        Raises:
            SourceError: An object cannot be drawn.
        """
        for parts, (left, top, right, bottom) in self._checked_runs(sample, size):
            mask = np.zeros((max(bottom - top, 0), max(right - left, 0)), np.uint8)
            for runs in parts:
                _paint(runs, size, mask, (left, top), 1, _empty_bounds(size))
            yield Cutout(mask, left, top)

    @abstractmethod
    def _object_runs(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        """Yields each object's parts in compressed RLE, or raises `ValueError` if it cannot be drawn."""

    def _checked_runs(self, sample: int, size: Size) -> Iterator[tuple[list[Runs], list[int]]]:
        """Yields each object's checked parts, and the left, top, right and bottom of its pixels."""
        number = 0
        try:
            for parts in self._object_runs(sample, size):
                arrays = [np.frombuffer(runs, np.uint8) for runs in parts]
                yield arrays, _checked_bounds(arrays, size)
                number += 1
        except ValueError as error:
            raise SourceError(f"{self._name(sample)}, object {number}: {error}") from error


def polygon_runs(polygons: Sequence[Sequence[float]], size: Size) -> list[bytes]:
    """Returns each polygon of an object in compressed RLE. Those with fewer than three corners are ignored.

    Args:
        polygons: Each is x, y, x, y and so on, in pixels.
        size: The image's height and width.

    Raises:
        ValueError: No polygon has three corners, or a corner is NaN or lies far outside the image.
    """
    polygons = [polygon for polygon in polygons if len(polygon) >= 6]
    if not polygons:
        raise ValueError("its polygon has fewer than three corners")
    if not np.abs(np.concatenate(polygons)).max() <= _MAX_REACH * max(size):  # NaN too
        raise ValueError(f"its polygon lies far outside the image, which is {size[1]} × {size[0]}")
    return [part["counts"] for part in _encode(polygons, size)]


def runs_box(runs: bytes, size: Size) -> list[int]:
    """Returns the corners of the box around a mask in compressed RLE, or zeros if the mask is empty.

    Raises:
        ValueError: The runs do not add up to `size`.
    """
    bounds = _checked_bounds([np.frombuffer(runs, np.uint8)], size)
    return bounds if bounds[2] else [0, 0, 0, 0]


def box_polygon(left: float, top: float, right: float, bottom: float) -> list[float]:
    """Returns a box as a polygon, which is the outline of an object that has only a box."""
    return [left, top, right, top, right, bottom, left, bottom]


def _checked_bounds(parts: list[Runs], size: Size) -> list[int]:
    """Returns the left, top, right and bottom of the parts' pixels, or `_empty_bounds` if there are none.

    Raises:
        ValueError: A part's runs do not add up to `size`, or `size` is empty or too large.
    """
    bounds = _empty_bounds(size)
    no_plane = np.zeros((0, 0), np.uint8)
    if not 0 < min(size) <= max(size) <= MAX_SIDE or not all(
        _paint(runs, size, no_plane, (0, 0), 0, bounds) for runs in parts
    ):
        raise ValueError(f"its run lengths do not add up to {size[1]} × {size[0]} pixels")
    return [int(edge) for edge in bounds]


def _empty_bounds(size: Size) -> NDArray[np.int64]:
    """Returns inside-out bounds, which the first pixel that is painted replaces."""
    return np.array([size[1], size[0], 0, 0])


def compress_runs(counts: list[int], size: Size) -> bytes:
    """Returns a plain list of run lengths in compressed RLE.

    Raises:
        ValueError: A length is negative, or the lengths do not add up to `size`.
    """
    if min(counts, default=0) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError(f"its run lengths do not add up to {size[1]} × {size[0]} pixels")
    return bytes(_encode({"counts": counts, "size": list(size)}, size)["counts"])


def _encode(shape: Any, size: Size) -> Any:
    """Has pycocotools compress polygons or plain run lengths."""
    with requires_extra("coco"):
        from pycocotools.mask import frPyObjects
    return frPyObjects(shape, *size)


def _id_type(largest: int) -> type[np.integer[Any]]:
    """Returns the smallest type of mask that holds ids up to `largest`."""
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
    """Paints a mask in compressed RLE, and widens `bounds` to hold its pixels.

    Runs go down the columns, and are background and object in turn. Each length is a signed number in groups
    of five bits, lowest first. A group is stored as a character from '0' on, with a sixth bit for "more".
    From the fourth run on, the number is relative to the length of the last run but one.

    pycocotools' own decoder would hold the GIL, and fill a whole transposed plane for every part.

    Args:
        runs: The compressed run lengths.
        size: The image's height and width.
        plane: A window of the image that holds all of the object, or an empty array to only measure it.
        origin: The x and y of `plane` in the image.
        value: What the object's pixels are set to.
        bounds: The left, top, right and bottom of the pixels so far. It is changed in place.

    Returns:
        Whether the runs are well formed and cover `size` exactly.
    """
    height, width = size
    offset = pixel = run = previous = before_previous = 0
    while offset < len(runs):
        length = shift = 0
        group = 32
        while group & 32:
            if offset == len(runs) or shift > 35:
                return False
            group = int(runs[offset]) - 48
            length |= (group & 31) << shift
            offset += 1
            shift += 5
        # Bit 4 of the last group is the sign.
        length += (before_previous if run > 2 else 0) - ((group >> 4 & 1) << shift)
        if length < 0 or pixel + length > height * width:
            return False
        if run & 1:
            x, y = divmod(pixel, height)
            remaining = length
            while remaining:
                end = min(y + remaining, height)
                bounds[0], bounds[2] = min(bounds[0], x), max(bounds[2], x + 1)
                bounds[1], bounds[3] = min(bounds[1], y), max(bounds[3], end)
                if plane.size:
                    plane[y - origin[1] : end - origin[1], x - origin[0]] = value
                remaining -= end - y
                x, y = x + 1, 0
        pixel += length
        run += 1
        before_previous = previous
        previous = length
    return bool(pixel == height * width)
