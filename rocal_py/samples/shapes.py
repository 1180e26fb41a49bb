"""The eight shapes that are the sample set's classes.

Each fits the square from -1 to 1, with y down, and is its own mirror image.
"""

from dataclasses import dataclass

import numpy as np

from rocal_py.samples.painting import Color, Points, ellipse, mirrored, rectangle, smooth_curve

KEYPOINTS = ("top", "left_side", "right_side", "bottom")

_CREAM = (255, 244, 222)
_INK = (58, 46, 72)
_GOLD = (255, 200, 70)
_WOOD = (124, 82, 54)
_GLASS = (130, 205, 240)
_CORAL = (240, 96, 80)


@dataclass(frozen=True)
class Shape:
    """One class of the sample set: a symmetric outline with its colours and keypoints."""

    name: str
    color: Color  # Varied a little in each image; it lets a tiny network learn from few images.
    right_half: Points  # The right half of the outline, from top to bottom.
    details: tuple[tuple[Points, Color], ...]  # Painted in order, inside the outline only.
    side: tuple[float, float]  # The keypoint on the right.
    flies: bool  # Whether it is placed in the sky, and not on the ground.

    @property
    def outline(self) -> Points:
        """The whole outline, as a polygon."""
        return np.vstack([self.right_half, mirrored(self.right_half)])

    @property
    def keypoints(self) -> Points:
        """The points that `KEYPOINTS` names, a little inside the outline. Left is the viewer's left."""
        x, y = self.side
        return np.array([0.8 * self.right_half[0], (-x, y), (x, y), 0.8 * self.right_half[-1]])


def _mirrored_pair(polygon: Points, color: Color) -> tuple[tuple[Points, Color], ...]:
    return (polygon, color), (mirrored(polygon), color)


def _joined(*parts: Points | list[tuple[float, float]]) -> Points:
    return np.vstack(parts)


def _flower_half() -> Points:
    angles = np.linspace(0, np.pi, 65)
    radii = 0.58 + 0.42 * np.abs(np.cos(4 * angles)) ** 0.6
    return np.column_stack([radii * np.sin(angles), -radii * np.cos(angles)])


SHAPES = (
    Shape(
        "balloon",
        (250, 132, 48),
        _joined(
            smooth_curve((0, -1), (0.6, -1), (0.9, -0.25), (0.42, 0.3), (0.16, 0.62)),
            [(0.17, 0.74), (0.13, 1), (0, 1)],
        ),
        (
            (ellipse(0, -0.2, 0.52, 0.86), _CREAM),
            (ellipse(0, -0.2, 0.34, 0.86), _CORAL),
            (ellipse(0, -0.2, 0.13, 0.86), _GOLD),
            (rectangle(-0.3, 0.58, 0.3, 0.74), _INK),
            (rectangle(-0.3, 0.72, 0.3, 1.05), _WOOD),
        ),
        side=(0.6, -0.3),
        flies=True,
    ),
    Shape(
        "butterfly",
        (146, 88, 226),
        _joined(
            smooth_curve((0, -0.48), (0.09, -0.48), (0.08, -0.26)),
            smooth_curve((0.08, -0.26), (0.45, -0.85), (1.05, -0.85), (0.95, -0.1), (0.52, 0.06)),
            smooth_curve((0.52, 0.06), (0.88, 0.3), (0.66, 0.9), (0.22, 0.75), (0.07, 0.36)),
            smooth_curve((0.07, 0.36), (0.06, 0.6), (0, 0.6)),
        ),
        (
            *_mirrored_pair(ellipse(0.6, -0.42, 0.22), _CREAM),
            *_mirrored_pair(ellipse(0.6, -0.42, 0.11), _INK),
            *_mirrored_pair(ellipse(0.44, 0.42, 0.15, 0.18), _GOLD),
            (ellipse(0, 0.02, 0.11, 0.66), _INK),
        ),
        side=(0.75, -0.45),
        flies=True,
    ),
    Shape(
        "flower",
        (248, 128, 188),
        _flower_half(),
        ((0.62 * _joined(_flower_half(), mirrored(_flower_half())), _CREAM), (ellipse(0, 0, 0.27), _GOLD)),
        side=(0.85, 0),
        flies=False,
    ),
    Shape(
        "house",
        (246, 204, 84),
        _joined([(0, -0.9), (1, -0.08), (0.76, -0.04), (0.76, 0.9), (0, 0.9)]),
        (
            (rectangle(-1.05, -0.95, 1.05, -0.04), (150, 78, 62)),
            (ellipse(0, -0.38, 0.14), _CREAM),
            (rectangle(-0.17, 0.3, 0.17, 0.95), _WOOD),
            *_mirrored_pair(rectangle(0.3, 0.18, 0.64, 0.56), _CREAM),
            *_mirrored_pair(rectangle(0.34, 0.22, 0.6, 0.52), _GLASS),
        ),
        side=(0.7, -0.18),
        flies=False,
    ),
    Shape(
        "kite",
        (24, 196, 196),
        _joined([(0, -1), (0.7, -0.3), (0, 1)]),
        (
            (_joined([(0, -0.72), (0.42, -0.3), (0, 0.5), (-0.42, -0.3)]), _CREAM),
            (_joined([(0, -0.52), (0.22, -0.3), (0, 0.12), (-0.22, -0.3)]), _CORAL),
            (rectangle(-0.012, -1, 0.012, 1), _INK),
            (rectangle(-0.7, -0.312, 0.7, -0.288), _INK),
        ),
        side=(0.52, -0.28),
        flies=True,
    ),
    Shape(
        "mushroom",
        (222, 44, 52),
        _joined(
            smooth_curve((0, -0.9), (0.6, -0.9), (1.05, -0.1), (0.85, 0.14), (0.25, 0.14)),
            smooth_curve((0.25, 0.14), (0.28, 0.5), (0.48, 0.9), (0, 0.9)),
        ),
        (
            (rectangle(-0.5, 0.14, 0.5, 0.95), _CREAM),
            (ellipse(0, -0.28, 0.18, 0.16), _CREAM),
            *_mirrored_pair(ellipse(0.57, -0.2, 0.13), _CREAM),
            *_mirrored_pair(ellipse(0.3, -0.62, 0.11, 0.09), _CREAM),
        ),
        side=(0.72, -0.1),
        flies=False,
    ),
    Shape(
        "rocket",
        (52, 98, 226),
        _joined(
            smooth_curve((0, -1), (0.42, -0.55), (0.4, 0.14)),
            [(0.68, 0.5), (0.66, 0.88), (0.3, 0.6), (0.2, 0.62)],
            smooth_curve((0.2, 0.62), (0.22, 0.82), (0, 1)),
        ),
        (
            (rectangle(-0.4, -1.05, 0.4, -0.58), _CREAM),
            *_mirrored_pair(_joined([(0.4, 0.12), (0.75, 0.4), (0.75, 0.95), (0.28, 0.62)]), _CREAM),
            (ellipse(0, -0.16, 0.21), _CREAM),
            (ellipse(0, -0.16, 0.15), _GLASS),
            (rectangle(-0.25, 0.62, 0.25, 1.05), _GOLD),
        ),
        side=(0.55, 0.58),
        flies=True,
    ),
    Shape(
        "tree",
        (26, 138, 72),
        _joined(
            [(0, -1), (0.42, -0.42), (0.22, -0.42), (0.62, 0.12), (0.34, 0.12)],
            [(0.82, 0.68), (0.12, 0.68), (0.14, 1), (0, 1)],
        ),
        (
            (rectangle(-0.2, 0.68, 0.2, 1.05), _WOOD),
            (ellipse(0, -0.42, 0.34, 0.05), (16, 92, 56)),
            (ellipse(0, 0.12, 0.5, 0.06), (16, 92, 56)),
        ),
        side=(0.6, 0.58),
        flies=False,
    ),
)
