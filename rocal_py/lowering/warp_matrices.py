"""Builds the matrices of the affine and perspective warps. Each maps a point of the result to the input."""

from typing import Literal

import numpy as np

from rocal_py.arguments import Fill
from rocal_py.lowering.borders import Border
from rocal_py.lowering.image import Image
from rocal_py.lowering.sizes import given_or
from rocal_py.lowering.warp import Matrix, about, project
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation

Convention = Literal["torchvision", "albumentations"]
"""The library whose formulas and rounding an op follows, where they differ."""


def affine_matrix(angle: PerSample, scale: PerSample, shear_x: PerSample, shear_y: PerSample) -> Matrix:
    """Returns the 2×2 matrix, by rows, that undoes a shear, a scaling and a turn. Angles are in degrees."""
    turn = np.radians(-angle - shear_y)
    slant = np.tan(np.radians(shear_x))
    stretch = 1 / (np.cos(np.radians(shear_y)) * scale)
    yx, yy = -np.sin(turn) * stretch, np.cos(turn) * stretch
    xx, xy = np.cos(np.radians(angle)) / scale + yx * slant, yy * slant - np.sin(np.radians(angle)) / scale
    return xx, xy, yx, yy


def albumentations_matrix(angle: PerSample, shear_x: PerSample, shear_y: PerSample) -> Matrix:
    """Returns the 2×2 matrix that undoes a turn and then both shears at once, as Albumentations has them."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    across, down = np.tan(np.radians(shear_x)), np.tan(np.radians(shear_y))
    rows = cos - sin * down, cos * across - sin, sin + cos * down, sin * across + cos
    return tuple(entry / (1 - across * down) for entry in rows)


def warp_about_middle(
    image: Image,
    matrix: Matrix,
    height: PerSample,
    width: PerSample,
    interpolation: Interpolation,
    fill: Fill,
    border: Border = "constant",
) -> Image:
    """Warps by an affine matrix whose points are counted from each image's pixel (width // 2, height // 2).

    `height` and `width` are the result's. A side of 0 is that of the input.
    """
    xx, xy, x0, yx, yy, y0 = matrix
    height, width = given_or(height, image.height), given_or(width, image.width)
    input_point = image.width // 2 + 0.5 + x0, image.height // 2 + 0.5 + y0
    matrix = about((xx, xy, yx, yy), (width // 2 + 0.5, height // 2 + 0.5), input_point)
    unchanged = height is image.height and width is image.width
    return project(image, matrix, interpolation, fill, None if unchanged else (height, width), border)


def quadrilateral_matrix(x: PerSample, y: PerSample, width: PerSample, height: PerSample) -> Matrix:
    """Returns the projective matrix that takes four points to the corners of an image of this size.

    `x` and `y` are (4, samples), and list the points clockwise from the top left.
    """
    points = np.stack([x, y, np.ones_like(x)], axis=-1)
    first, second, third, fourth = points
    # A coordinate of the input is zero along one side; the depth is then set by the opposite corner.
    u, v, diagonal = np.cross(first, fourth), np.cross(first, second), np.cross(second, fourth)
    u, v, diagonal = (line / (line * third).sum(axis=1, keepdims=True) for line in (u, v, diagonal))
    rows = np.concatenate([u.T * width, v.T * height, (u + v - diagonal).T])
    return tuple(rows[:8] / rows[8])


def zooming_matrix(x: PerSample, y: PerSample, width: PerSample, height: PerSample) -> Matrix:
    """Returns the matrix with which Albumentations' `Perspective` shows what lies between four points.

    The points are as for `quadrilateral_matrix`, but counted from the first pixel's centre. That library
    enlarges them to the image's size, and then once more by the image's sides over the longest of their own.
    """
    edges = np.maximum(np.floor(np.hypot(x - np.roll(x, -1, axis=0), y - np.roll(y, -1, axis=0))), 2)
    forward = quadrilateral_matrix(
        x, y, width**2 / edges[::2].max(axis=0), height**2 / edges[1::2].max(axis=0)
    )
    matrices = np.stack([*forward, np.ones_like(forward[0])], axis=1).reshape(-1, 3, 3)
    to_edges = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    rows = (to_edges @ np.linalg.inv(to_edges @ matrices)).reshape(-1, 9).T
    return tuple(rows[:8] / rows[8])
