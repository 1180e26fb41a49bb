"""The formats of rotated boxes, which have torchvision's names and meanings, and their four corners."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

RotatedFormat = Literal["xyxyxyxy", "cxcywhr", "xywhr"]
"""Four corners; or the centre or the first corner, with the size and the angle in degrees anticlockwise."""
ROTATED_FORMATS = get_args(RotatedFormat)

_UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def corners_of(boxes: NDArray[Any], format: str) -> NDArray[Any]:
    """Returns boxes of a `RotatedFormat` as (objects, 4, 2)."""
    if format == "xyxyxyxy":
        return boxes.reshape(-1, 4, 2)
    x, y, width, height, degrees = boxes.astype(float).T[..., None]
    across, down = (_UNIT_SQUARE - (0.5 if format == "cxcywhr" else 0)).T
    across, down = across * width, down * height
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.stack([x + across * cos + down * sin, y - across * sin + down * cos], axis=2)


def bounds_of(polygons: NDArray[Any]) -> NDArray[Any]:
    """Returns x1, y1, x2, y2 of the upright box around each polygon of (objects, vertices, 2)."""
    return np.concatenate([polygons.min(axis=1), polygons.max(axis=1)], axis=1)


def cross_themselves(corners: NDArray[Any]) -> NDArray[np.bool_]:
    """Returns whether two sides of each box cross, as they do if its corners are not in order around it."""
    with np.errstate(invalid="ignore", over="ignore"):  # corners that are not finite are another fault
        edges = np.roll(corners, -1, axis=1) - corners
        following = np.roll(edges, -1, axis=1)
        turns = edges[..., 0] * following[..., 1] - edges[..., 1] * following[..., 0]
    return np.asarray(((turns > 0).sum(axis=1) == 2) & ((turns < 0).sum(axis=1) == 2))
