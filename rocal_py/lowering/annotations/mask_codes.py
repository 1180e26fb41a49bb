"""Kernels that pack overlapping instance masks into one plane of codes, and unpack them again.

Any number of masks can then be moved as one image. A code stands for a set of objects that share a pixel.
Code 0 is the empty set. Any other code is the set of an earlier code, its parent, and one more object.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel


@dataclass(frozen=True)
class CodedMasks:
    """One sample's instance masks, packed for a GPU to unpack. They are `members[:, codes]`."""

    codes: NDArray[Any]
    """A plane of codes, numbered for this sample alone. It is uint8 unless there are too many."""
    members: NDArray[np.uint8]
    """(objects, codes): 1 where the object is in the code's set."""


def coded_masks(codes: NDArray[np.int32], parents: Any, planes: Any, objects: int) -> CodedMasks:
    """Returns, still packed, the masks that `spread_codes` would give for so many objects."""
    for dtype in np.uint8, np.int32:
        renumbered = np.empty(codes.shape, dtype)
        present = _renumber(codes, len(parents), renumbered)
        if len(present) <= 256:
            break
    members = np.zeros((objects, 1, len(present)), np.uint8)
    spread_codes(present[None], parents, planes, members)
    return CodedMasks(renumbered, members[:, 0])


@kernel
def _renumber(codes: Any, count: int, renumbered: Any) -> Any:
    """Returns the codes that a plane has, of the `count` that exist, and writes each pixel's index there."""
    index_of = np.full(count, -1, np.int32)
    present = np.empty(count, np.int32)
    found = 0
    for y in range(codes.shape[0]):
        for x in range(codes.shape[1]):
            code = np.uint32(codes[y, x])
            if index_of[code] < 0:
                index_of[code] = found
                present[found] = code
                found += 1
            renumbered[y, x] = index_of[code]
    return present[:found]


@kernel
def add_mask(mask: Any, codes: Any, left: int, top: int, count: int) -> Any:
    """Adds one object's mask to a plane of codes, in place.

    Args:
        mask: The object's pixels, within a window of the plane.
        codes: The plane. The pixels under the mask get new codes.
        left: The left edge of the window.
        top: The top edge of the window.
        count: How many codes exist so far, which is also the first new code.

    Returns:
        The parent of each new code.
    """
    window = codes[top : top + mask.shape[0], left : left + mask.shape[1]]
    new_code_of = np.zeros(count, np.int32)
    parents = np.empty(count, np.int32)
    added = 0
    for y in range(window.shape[0]):
        for x in range(window.shape[1]):
            if mask[y, x]:
                old = window[y, x]
                if not new_code_of[old]:
                    new_code_of[old] = count + added
                    parents[added] = old
                    added += 1
                window[y, x] = new_code_of[old]
    return parents[:added]


@kernel
def measure_codes(codes: Any, parents: Any, rows: Any, extents: Any) -> None:
    """Measures the bounding box and the area of each object in a plane of codes.

    Args:
        codes: The plane.
        parents: The parent of each code.
        rows: For each code, the row of `extents` for the object that the code adds, or -1 to skip it.
        extents: Zeroed rows, which receive x1, y1, x2, y2 and the number of pixels.
    """
    for y in range(codes.shape[0]):
        line = codes[y]
        start = 0
        for end in range(1, len(line) + 1):
            if end < len(line) and line[end] == line[start]:
                continue
            code = line[start]
            while code:
                if rows[code] >= 0:
                    _add_run(extents[rows[code]], start, end, y)
                code = parents[code]
            start = end


@inline
def _add_run(sizes_xy: Any, start: int, end: int, y: int) -> None:
    """Grows an object's box and pixel count by the pixels from `start` to `end` of row `y`."""
    if not sizes_xy[4]:
        sizes_xy[0], sizes_xy[1] = start, y
    sizes_xy[0], sizes_xy[2] = min(sizes_xy[0], start), max(sizes_xy[2], end)
    sizes_xy[3] = y + 1
    sizes_xy[4] += end - start


@kernel
def spread_codes(codes: Any, parents: Any, planes: Any, masks: Any) -> None:
    """Unpacks a plane of codes into a binary mask for each object.

    Args:
        codes: The plane.
        parents: The parent of each code.
        planes: For each code, the index in `masks` of the object that the code adds, or -1 to skip it.
        masks: A zeroed array of (objects, height, width), which receives 1 on each object.
    """
    for y in range(codes.shape[0]):
        for x in range(codes.shape[1]):
            code = codes[y, x]
            while code:
                if planes[code] >= 0:
                    masks[planes[code], y, x] = 1
                code = parents[code]
