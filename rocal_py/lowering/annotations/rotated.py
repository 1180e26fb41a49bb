"""Moves and cuts rotated boxes.

A box is its four corners. Beside them travels its visible part, a polygon that is cut at every edge of the
image. A box that has been cut keeps the directions of its sides, and shrinks to fit that polygon.

Polygons are arrays of (objects, vertices, 2). One with fewer vertices than the array repeats its last.
"""

from typing import Any

import numpy as np

from rocal_py.lowering.annotations.points import Floats, NonlinearMapper, Owners, ProjectiveMapper

_MIRRORED_ORDER = [1, 0, 3, 2]
"""It keeps the corners clockwise, and the first side as the width."""
_TOLERANCE = 1e-3
"""How many pixels a box may stick out of its image without being cut, since corners are read as float32."""
_GRID = np.array([(x, y) for x in range(5) for y in range(5)]) / 4


def moved(
    mapper: ProjectiveMapper | NonlinearMapper, corners: Floats, visible: Floats, owners: Owners
) -> tuple[Floats, Floats]:
    """Returns where the corners and the visible parts land. Neither is cut."""
    before = np.concatenate([corners, visible], axis=1)
    after = mapper.points(before, owners)
    # A curved warp may show a point nowhere. That then follows the affine map which fits the rest of its box.
    for row in np.flatnonzero(np.isnan(after).any(axis=(1, 2))):
        first, second, _, last = corners[row]
        inner = first + _GRID @ [second - first, last - first]
        landed = mapper.points(inner[None], owners[row : row + 1])[0]
        found = ~np.isnan(landed[:, 0])
        affine, _, rank, _ = np.linalg.lstsq(
            np.c_[inner, np.ones(len(inner))][found], landed[found], rcond=None
        )
        guesses = before[row] @ affine[:2] + affine[2]
        after[row] = np.where(np.isnan(after[row]), guesses, after[row]) if rank == 3 else 0
    corners = np.where(mapper.mirrors[owners, None, None], after[:, _MIRRORED_ORDER], after[:, :4])
    return corners, after[:, 4:]


def cut(corners: Floats, visible: Floats, sides: Floats) -> tuple[Floats, Floats, Floats]:
    """Cuts boxes at the edges of their images, whose width and height are in `sides`.

    Returns:
        The new corners and visible parts, and the share of each visible part that is left.
    """
    shares = np.ones(len(corners))
    sticks_out = ((visible < -_TOLERANCE) | (visible > sides[:, None] + _TOLERANCE)).any(axis=(1, 2))
    if not sticks_out.any():
        return corners, visible, shares
    whole = part = visible[sticks_out]
    for axis in range(2):
        part = _clipped(part, part[..., axis])
        part = _clipped(part, sides[sticks_out, axis, None] - part[..., axis])
    shares[sticks_out] = _areas(part) / np.maximum(_areas(whole), 1e-12)
    part[shares[sticks_out] < 1e-9] = 0  # no area is left, so the object is dropped
    vertices = max(part.shape[1], visible.shape[1])
    corners, visible = corners.copy(), with_vertices(visible, vertices)
    corners[sticks_out] = _shrunk(corners[sticks_out], part)
    visible[sticks_out] = with_vertices(part, vertices)
    return corners, visible, shares


def with_vertices(polygons: Floats, count: int) -> Floats:
    """Returns a copy of the polygons in an array of `count` vertices, which is no fewer than they have."""
    return polygons.take(range(count), axis=1, mode="clip")


def rectangles(corners: Floats) -> Floats:
    """Returns the smallest rectangle around each box: its centre, width, height and anticlockwise degrees.

    The width is the side that is more nearly parallel to the box's first.
    """
    edges = np.roll(corners, -1, axis=1) - corners
    angles = np.arctan2(-edges[..., 1], edges[..., 0])
    # One side of that rectangle lies along an edge. Quarter turns bring each edge's angle near the first's.
    angles = angles[:, :1] + (angles - angles[:, :1] + np.pi / 4) % (np.pi / 2) - np.pi / 4
    cos, sin = np.cos(angles), np.sin(angles)
    axes = np.stack([cos, -sin, sin, cos], axis=2).reshape(-1, 4, 2, 2)
    along = axes @ corners.swapaxes(1, 2)[:, None]
    low, high = along.min(axis=3), along.max(axis=3)
    areas = (high - low).prod(axis=2)
    best = np.arange(len(corners)), (areas <= areas.min(axis=1, keepdims=True) * (1 + 1e-4)).argmax(axis=1)
    centers = (((low + high)[best] / 2)[:, None] @ axes[best])[:, 0]
    return np.column_stack([centers, (high - low)[best], np.degrees(angles[best])])


def _clipped(polygons: Floats, distances: Floats) -> Floats:
    """Returns the part of each polygon on one side of a line, given each vertex's signed distance from it.

    This is a step of Sutherland and Hodgman's algorithm.
    """
    following, next_distances = np.roll(polygons, -1, axis=1), np.roll(distances, -1, axis=1)
    crosses = distances * next_distances < 0
    shares = distances / np.where(crosses, distances - next_distances, 1)
    crossings = polygons + shares[..., None] * (following - polygons)
    stays = (distances >= 0) & (polygons != following).any(axis=2)
    candidates = np.stack([polygons, crossings], axis=2).reshape(len(polygons), -1, 2)
    kept = np.stack([stays, crosses], axis=2).reshape(len(polygons), -1)
    counts = np.maximum(kept.sum(axis=1, keepdims=True), 1)
    places = np.minimum(np.arange(counts.max()), counts - 1)
    order = np.take_along_axis((~kept).argsort(axis=1, kind="stable"), places, axis=1)
    return np.take_along_axis(candidates, order[..., None], axis=1)


def _shrunk(corners: Floats, polygons: Floats) -> Floats:
    """Returns the smallest parallelograms around the polygons whose sides run as those of the boxes do."""
    first, second, third, fourth = corners.swapaxes(0, 1)[:, :, None]
    across, down = second - first + third - fourth, fourth - first + third - second
    area = _cross(across, down)
    area[area == 0] = np.inf
    u, v = _cross(polygons, down) / area, _cross(across, polygons) / area
    left, right, top, bottom = u.min(axis=1), u.max(axis=1), v.min(axis=1), v.max(axis=1)
    u, v = np.stack([left, right, right, left], axis=1), np.stack([top, top, bottom, bottom], axis=1)
    return np.asarray(u[..., None] * across + v[..., None] * down)


def _areas(polygons: Floats) -> Floats:
    """Returns each polygon's area. It is summed in order, so that repeated vertices change no bit."""
    return np.asarray(np.abs(_cross(polygons, np.roll(polygons, -1, axis=1)).cumsum(axis=1)[:, -1]) / 2)


def _cross(first: Floats, second: Floats) -> Any:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
