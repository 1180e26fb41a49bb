"""Works out where points and boxes land after a geometric step.

A step maps its output to its input, so the classes here invert that map. Points are arrays of
(rows, points, 2), and `Owners` says which sample each row belongs to.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.image import Image, Move

Floats = NDArray[np.float64]
Owners = NDArray[np.intp]
"""For each row, the position of its sample in the chunk."""

_NEWTON_ITERATIONS = 16
_TOLERANCE = 0.1  # pixels of the input

OUTLINE = np.array([(x, y) for x in range(9) for y in range(9) if x % 8 == 0 or y % 8 == 0]) / 8
"""Points along the edges of a box, as shares of its sides."""


def sizes_xy(image: Image) -> Floats:
    """Returns the width and the height of each sample, as (samples, 2)."""
    sides = np.empty((len(image.steps), 2))
    sides[:, 0], sides[:, 1] = image.width, image.height
    return sides


def areas(boxes: Floats) -> Floats:
    """Returns the area of each box (x1, y1, x2, y2)."""
    return np.asarray((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def clipped(boxes: Floats, sides: Floats) -> Floats:
    """Returns the boxes clipped to their images. `sides` has a width and a height for each box."""
    return np.asarray(np.minimum(np.maximum(boxes, 0), np.concatenate([sides, sides], axis=1)))


class ProjectiveMapper:
    """The forward map of a projective step, from its input to its result.

    Attributes:
        mirrors: For each sample, whether the step mirrors the image.
        distorts: For each sample, whether the step turns an upright box into another shape.
    """

    def __init__(self, move: Move) -> None:
        self._move = move
        self._maps = maps = move.after.step_maps()
        a, b, x, c, d, y, g, h, _ = maps.reshape(-1, 9).T
        # By cofactors, since NumPy's linear algebra is slow on many small matrices.
        cofactors = np.array(
            [
                [d - y * h, x * h - b, b * y - x * d],
                [y * g - c, a - x * g, x * c - a * y],
                [c * h - d * g, b * g - a * h, a * d - b * c],
            ]
        )
        determinants = a * cofactors[0, 0] + b * cofactors[1, 0] + x * cofactors[2, 0]
        self.mirrors = determinants < 0
        self.distorts: Any = (a * b != 0) | (c * d != 0) | (g != 0) | (h != 0)
        if not determinants.all():
            singular = determinants == 0
            maps[singular] = determinants[singular] = np.nan
        self._area_scales = 1 / np.abs(determinants)
        self._inverses = cofactors / determinants
        """As (3, 3, samples)."""

    @property
    def moves(self) -> Any:
        """For each sample, whether the step changes the image's size or moves any point."""
        before, after = self._move.before, self._move.after
        resized = (before.height != after.height) | (before.width != after.width)
        return resized | (self._maps != np.eye(3)).any(axis=(1, 2))

    def points(self, points: Floats, owners: Owners) -> Floats:
        """Returns where the points land. They are NaN if their sample's map has no inverse."""
        x, y = np.ascontiguousarray(points.T)
        return np.ascontiguousarray(np.transpose(self._moved(x, y, owners)))

    def boxes(self, boxes: Floats, owners: Owners) -> tuple[Floats, Any, Floats]:
        """Moves boxes.

        Returns:
            The box around each moved box, which is not clipped; the share of the box that the map does not
            lose, which here is always 1; and the factor by which its area grows.
        """
        left, top, right, bottom = edges = np.ascontiguousarray(boxes.T)
        x, y = self._moved(edges[[0, 2, 0, 2]], edges[[1, 1, 3, 3]], owners)
        area_scales = self._area_scales[owners]
        if self.distorts.any():  # perspective stretches by the depth of the box's centre
            g, h, offset = self._inverses[2].take(owners, axis=-1)
            depths = g * (left + right) / 2 + h * (top + bottom) / 2 + offset
            area_scales = area_scales / np.where(self.distorts[owners], np.abs(depths) ** 3, 1)
        return (
            np.stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)], axis=1),
            1.0,
            area_scales,
        )

    def _moved(self, x: Floats, y: Floats, owners: Owners) -> tuple[Floats, Floats]:
        """Moves points that are (points, rows): NumPy is slow on short rows."""
        u, v, depth = (a * x + b * y + offset for a, b, offset in self._inverses.take(owners, axis=-1))
        return u / depth, v / depth


class NonlinearMapper:
    """The forward map of a nonlinear warp, found by a damped Newton's method.

    It has the attributes and methods of `ProjectiveMapper`.
    """

    def __init__(self, move: Move) -> None:
        self._move = move
        self._sides = sizes_xy(move.after)
        samples = np.arange(len(self._sides))
        self._grid = _unit_grid(33) * self._sides[:, None]
        self._grid_in_input = self._to_input(self._grid, samples)
        triangle = self._to_input(np.array([[1, 1], [2, 1], [1, 2]]) / 3 * self._sides[:, None], samples)
        self.mirrors = np.linalg.det(triangle[:, 1:] - triangle[:, :1]) < 0
        self.moves = self.distorts = np.ones(len(samples), bool)

    def points(self, points: Floats, owners: Owners) -> Floats:
        """Returns where the points land, or NaN for a point that the search finds nowhere."""
        found = self._first_guesses(points, owners)
        errors = points - self._to_input(found, owners)
        fraction = np.ones((*points.shape[:2], 1))  # how much of each correction is tried
        for _ in range(_NEWTON_ITERATIONS):
            distances = _lengths(errors)
            # Converged points stay put, so that a result does not depend on the rest of the chunk.
            searching = distances > _TOLERANCE / 10
            if not searching.any():
                break
            tried = found + fraction * self._newton_correction(found, points - errors, errors, owners)
            remaining = points - self._to_input(tried, owners)
            better = searching & (_lengths(remaining) < distances)
            found = np.where(better, tried, found)
            errors = np.where(better, remaining, errors)
            fraction = np.where(better, np.minimum(2 * fraction, 1), fraction / 3)
        return np.where(_lengths(errors) < _TOLERANCE, found, np.nan)

    def boxes(self, boxes: Floats, owners: Owners) -> tuple[Floats, Any, Floats]:
        """Moves boxes, and returns what `ProjectiveMapper.boxes` does.

        A new box surrounds the moved points of a grid over the old box, and the points of a grid over the
        result that show the old box. The share is that of the first grid's points which land anywhere.
        """
        low, high = boxes[:, None, :2], boxes[:, None, 2:]
        moved = self.points(low + _unit_grid(9) * (high - low), owners)
        in_input = self._grid_in_input[owners]
        in_box = ((low <= in_input) & (in_input <= high)).all(axis=2, keepdims=True)
        points = np.concatenate([moved, np.where(in_box, self._grid[owners], np.nan)], axis=1)
        around = np.concatenate([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)], axis=1)
        return around, np.isfinite(moved[..., 0]).mean(axis=1), areas(around) / areas(boxes)

    def _to_input(self, points: Floats, owners: Owners) -> Floats:
        return np.stack(self._move.to_input(points[..., 0], points[..., 1], owners[:, None]), -1, dtype=float)

    def _first_guesses(self, points: Floats, owners: Owners) -> Floats:
        """Returns where each search starts: the point itself, or a coarse grid's point that maps nearer."""
        grid = self._grid[owners, ::20]
        in_input = self._grid_in_input[owners, ::20]
        distances = _lengths(points[:, :, None] - in_input[:, None])
        nearest = np.take_along_axis(grid, distances.argmin(axis=2), axis=1)
        stays = _lengths(points - self._to_input(points, owners)) <= distances.min(axis=2)
        return np.where(stays, points, nearest)

    def _newton_correction(self, at: Floats, in_input: Floats, errors: Floats, owners: Owners) -> Floats:
        """Returns the shift of `at` that would cancel `errors`, by a Jacobian from finite differences."""
        # Differences are taken towards the middle, since a map may end at the image's edge.
        nudge = np.where(2 * at < self._sides[owners, None], 0.05, -0.05)
        (a, c), (b, d) = (
            np.moveaxis(self._to_input(at + nudge * axis, owners) - in_input, 2, 0) for axis in np.eye(2)
        )
        x, y = errors[..., 0], errors[..., 1]
        determinants = a * d - b * c
        corrections = np.stack([d * x - b * y, a * y - c * x], axis=2) * nudge
        return np.asarray(corrections / np.where(determinants == 0, np.inf, determinants)[..., None])


def mapper_of(move: Move) -> ProjectiveMapper | NonlinearMapper:
    """Returns the forward map of a geometric step."""
    return NonlinearMapper(move) if move.curve else ProjectiveMapper(move)


def _unit_grid(side: int) -> Floats:
    """Returns `side` × `side` points that cover the unit square evenly, edges included."""
    return np.indices((side, side)).reshape(2, -1).T / (side - 1)


def _lengths(vectors: Floats) -> Floats:
    return np.hypot(vectors[..., :1], vectors[..., 1:])
