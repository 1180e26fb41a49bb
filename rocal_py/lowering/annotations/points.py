"""Where points and boxes land after a move. A step maps its output to its input, so this inverts it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.image import Image, Move

Floats = NDArray[np.float64]
Owners = NDArray[np.intp]
"""For each row, its sample's place in the chunk."""

_NEWTON_STEPS = 16
_TOLERANCE = 0.1  # pixels of the input

OUTLINE = np.array([(x, y) for x in range(9) for y in range(9) if x % 8 == 0 or y % 8 == 0]) / 8
"""Points along the edges of a box, as shares of its sides."""


def extent(image: Image) -> Floats:
    """The width and height of each sample."""
    sides = np.empty((len(image.steps), 2))
    sides[:, 0], sides[:, 1] = image.width, image.height
    return sides


def areas(boxes: Floats) -> Floats:
    return np.asarray((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def clipped(boxes: Floats, sides: Floats) -> Floats:
    return np.asarray(np.minimum(np.maximum(boxes, 0), np.concatenate([sides, sides], axis=1)))


class Flat:
    """A projective move. Points are (rows, points, 2); one that shows nowhere becomes NaN.

    For each sample it tells whether it `moves` anything, `mirrors`, and `turns` a box into another shape.
    """

    def __init__(self, move: Move) -> None:
        self._move = move
        self._maps = maps = move.after.step_maps()
        determinants = np.linalg.det(maps)
        self.mirrors = determinants < 0
        a, b, _, c, d, _, g, h, _ = maps.reshape(-1, 9).T
        self.turns: Any = (a * b != 0) | (c * d != 0) | (g != 0) | (h != 0)
        if not determinants.all():
            flattens = determinants == 0
            maps[flattens] = determinants[flattens] = np.nan
        self._stretches = 1 / np.abs(determinants)
        self._inverses = np.linalg.inv(maps).transpose(0, 2, 1)

    @property
    def moves(self) -> Any:
        before, after = self._move.before, self._move.after
        resized = (before.height != after.height) | (before.width != after.width)
        return resized | (self._maps != np.eye(3)).any(axis=(1, 2))

    def points(self, points: Floats, owners: Owners) -> Floats:
        inverses = self._inverses[owners]
        moved = points @ inverses[:, :2] + inverses[:, 2:]
        return np.asarray(moved[..., :2] / moved[..., 2:])

    def boxes(self, boxes: Floats, owners: Owners) -> tuple[Floats, Any, Floats]:
        """The box around each moved box, the share of it that is not lost, and how much its area grows."""
        corners = self.points(boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]], owners)
        stretches = self._stretches[owners]
        if self.turns.any():  # perspective stretches by the depth of the box's centre
            to_depth = self._inverses[owners, :, 2]
            depths = ((boxes[:, :2] + boxes[:, 2:]) / 2 * to_depth[:, :2]).sum(axis=1) + to_depth[:, 2]
            stretches = stretches / np.where(self.turns[owners], np.abs(depths) ** 3, 1)
        return np.concatenate([corners.min(axis=1), corners.max(axis=1)], axis=1), 1.0, stretches


class Curved:
    """Any other move, inverted by a damped Newton's method."""

    def __init__(self, move: Move) -> None:
        self._move, self._sides = move, extent(move.after)
        samples = np.arange(len(self._sides))
        self._grid = _lattice(33) * self._sides[:, None]
        self._shown = self._to_input(self._grid, samples)
        triangle = self._to_input(np.array([[1, 1], [2, 1], [1, 2]]) / 3 * self._sides[:, None], samples)
        self.mirrors = np.linalg.det(triangle[:, 1:] - triangle[:, :1]) < 0
        self.moves = self.turns = np.ones(len(samples), bool)

    def points(self, points: Floats, owners: Owners) -> Floats:
        found = self._first_guesses(points, owners)
        errors, trust = points - self._to_input(found, owners), np.ones((*points.shape[:2], 1))
        for _ in range(_NEWTON_STEPS):
            distances = _lengths(errors)
            searching = distances > _TOLERANCE / 10  # the rest stay put, whatever else the chunk holds
            if not searching.any():
                break
            tried = found + trust * self._newton_step(found, points - errors, errors, owners)
            remaining = points - self._to_input(tried, owners)
            better = searching & (_lengths(remaining) < distances)
            found, errors = np.where(better, tried, found), np.where(better, remaining, errors)
            trust = np.where(better, np.minimum(2 * trust, 1), trust / 3)
        return np.where(_lengths(errors) < _TOLERANCE, found, np.nan)

    def boxes(self, boxes: Floats, owners: Owners) -> tuple[Floats, Any, Floats]:
        """Around the moved points of each box, and around the points of the result that show it."""
        low, high = boxes[:, None, :2], boxes[:, None, 2:]
        moved, shown = self.points(low + _lattice(9) * (high - low), owners), self._shown[owners]
        showing = ((low <= shown) & (shown <= high)).all(axis=2, keepdims=True)
        points = np.concatenate([moved, np.where(showing, self._grid[owners], np.nan)], axis=1)
        around = np.concatenate([np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)], axis=1)
        return around, np.isfinite(moved[..., 0]).mean(axis=1), areas(around) / areas(boxes)

    def _to_input(self, points: Floats, owners: Owners) -> Floats:
        return np.stack(self._move.to_input(points[..., 0], points[..., 1], owners[:, None]), -1, dtype=float)

    def _first_guesses(self, points: Floats, owners: Owners) -> Floats:
        """Each point's own place, or the point of a coarse grid that shows something nearer to it."""
        grid, shown = self._grid[owners, ::20], self._shown[owners, ::20]
        distances = _lengths(points[:, :, None] - shown[:, None])
        nearest = np.take_along_axis(grid, distances.argmin(axis=2), axis=1)
        stays = _lengths(points - self._to_input(points, owners)) <= distances.min(axis=2)
        return np.where(stays, points, nearest)

    def _newton_step(self, at: Floats, shown: Floats, errors: Floats, owners: Owners) -> Floats:
        # Differences are taken towards the middle, since a map may end at the image's rim.
        nudge = np.where(2 * at < self._sides[owners, None], 0.05, -0.05)
        (a, c), (b, d) = (
            np.moveaxis(self._to_input(at + nudge * axis, owners) - shown, 2, 0) for axis in np.eye(2)
        )
        x, y, determinants = errors[..., 0], errors[..., 1], a * d - b * c
        steps = np.stack([d * x - b * y, a * y - c * x], axis=2) * nudge
        return np.asarray(steps / np.where(determinants == 0, np.inf, determinants)[..., None])


def _lattice(side: int) -> Floats:
    return np.indices((side, side)).reshape(2, -1).T / (side - 1)


def _lengths(vectors: Floats) -> Floats:
    return np.hypot(vectors[..., :1], vectors[..., 1:])
