"""Builds the matrices of the affine and perspective warps. Each maps a point of the result to the input."""

import numpy as np

from rocal_py.arguments import Fill
from rocal_py.lowering.image import Image
from rocal_py.lowering.sizes import given_or
from rocal_py.lowering.warp import Matrix, about, project
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation


def affine_matrix(angle: PerSample, scale: PerSample, shear_x: PerSample, shear_y: PerSample) -> Matrix:
    """Returns the 2×2 matrix, by rows, that undoes a shear, a scaling and a turn. Angles are in degrees."""
    turn = np.radians(-angle - shear_y)
    slant = np.tan(np.radians(shear_x))
    stretch = 1 / (np.cos(np.radians(shear_y)) * scale)
    yx, yy = -np.sin(turn) * stretch, np.cos(turn) * stretch
    xx, xy = np.cos(np.radians(angle)) / scale + yx * slant, yy * slant - np.sin(np.radians(angle)) / scale
    return xx, xy, yx, yy


def warp_about_middle(
    image: Image,
    matrix: Matrix,
    height: PerSample,
    width: PerSample,
    interpolation: Interpolation,
    fill: Fill,
) -> Image:
    """Warps by an affine matrix whose points are counted from each image's pixel (width // 2, height // 2).

    `height` and `width` are the result's. A side of 0 is that of the input.
    """
    xx, xy, x0, yx, yy, y0 = matrix
    height, width = given_or(height, image.height), given_or(width, image.width)
    input_point = image.width // 2 + 0.5 + x0, image.height // 2 + 0.5 + y0
    matrix = about((xx, xy, yx, yy), (width // 2 + 0.5, height // 2 + 0.5), input_point)
    unchanged = height is image.height and width is image.width
    return project(image, matrix, interpolation, fill, None if unchanged else (height, width))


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
