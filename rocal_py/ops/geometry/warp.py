"""Rotation and other warps. Angles are in degrees, anticlockwise. None of them antialiases."""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Fill, Float, Fraction, Int, Positive, Random, Size, Within
from rocal_py.formulas import maps
from rocal_py.lowering.color import noise_key
from rocal_py.lowering.geometry import BLACK
from rocal_py.lowering.image import Image
from rocal_py.lowering.sizes import given_or
from rocal_py.lowering.warp import Matrix, about, project, scramble, warp
from rocal_py.ops.declare import op
from rocal_py.ops.geometry.resize import OptionalSide
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample, stack
from rocal_py.primitives.geometry import coordinate_map
from rocal_py.types import Interpolation

Shear = Annotated[Float, Within(-89, 89)]
Entry = Annotated[Float, Within(-(2**24), 2**24)]
Six = tuple[Entry, Entry, Entry, Entry, Entry, Entry]


@op
def rotate(
    image: Image,
    *,
    angle: Annotated[Float, Random(0, 180)] = 0.0,
    dest_width: OptionalSide = 0,
    dest_height: OptionalSide = 0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Turns the image anticlockwise, in degrees, about its pixel (width // 2, height // 2).

    That pixel lands on the same one of the result, whose size is the image's unless it is given.
    """
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    matrix = cos, -sin, 0, sin, cos, 0
    return _about_middle(image, matrix, dest_height, dest_width, interpolation_type, fill_value)


@op
def warp_affine(
    image: Image,
    *,
    matrix: Six,
    dest_width: OptionalSide = 0,
    dest_height: OptionalSide = 0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """With `matrix: [a, b, c, d, e, f]`, the pixel (x, y) shows the point (ax + by + c, dx + ey + f).

    Each is counted from its own image's pixel (width // 2, height // 2).
    """
    return _about_middle(image, matrix, dest_height, dest_width, interpolation_type, fill_value)


@op
def affine(
    image: Image,
    *,
    angle: Annotated[Float, Random(-15, 15)] = 0.0,
    scale: Annotated[Float, Within(1e-6, 1e6), Random(0.9, 1.1)] = 1.0,
    shear_x: Annotated[Shear, Random(-5, 5)] = 0.0,
    shear_y: Annotated[Shear, Random(-5, 5)] = 0.0,
    translate_x: Annotated[Entry, Random(-0.1, 0.1)] = 0.0,
    translate_y: Annotated[Entry, Random(-0.1, 0.1)] = 0.0,
    size: Size | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Shears, scales and turns the image about its centre, then shifts it, all in one resample.

    `angle` is anticlockwise; it and the shears, which are torchvision's, are in degrees. The centre lands
    on that of the result, moved by `translate_x` and `translate_y` times the result's sides.
    """
    height, width = size or (image.height, image.width)
    turn, slant = np.radians(-angle - shear_y), np.tan(np.radians(shear_x))
    stretch = 1 / (np.cos(np.radians(shear_y)) * scale)
    yx, yy = -np.sin(turn) * stretch, np.cos(turn) * stretch
    xx, xy = np.cos(np.radians(angle)) / scale + yx * slant, yy * slant - np.sin(np.radians(angle)) / scale
    landing = (0.5 + translate_x) * width, (0.5 + translate_y) * height
    matrix = about((xx, xy, yx, yy), landing, (image.width / 2, image.height / 2))
    return project(image, matrix, interpolation_type, fill_value, size)


@op
def perspective(
    image: Image,
    *,
    random: Stream,
    distortion_scale: Fraction = 0.5,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Moves each corner inwards at random, by up to `distortion_scale` times half of each side."""
    inwards = random.uniforms(8).T * (distortion_scale / 2)
    x, y = abs(inwards[:4] - [[0], [1], [1], [0]]), abs(inwards[4:] - [[0], [0], [1], [1]])
    matrix = _from_quadrilateral(x * image.width, y * image.height, image.width, image.height)
    return project(image, matrix, interpolation_type, fill_value)


@op
def elastic(
    image: Image,
    *,
    random: Stream,
    alpha: Annotated[Float, Within(0, 2**24)] = 50.0,
    sigma: Annotated[Float, Within(0.5)] = 5.0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Shifts pixels by a smooth random field, as strong and as smooth as torchvision's `ElasticTransform`.

    The field is noise smoothed over `sigma` pixels. Its deviation is `alpha / (12.3 * sigma)` pixels.
    """
    phase_x, phase_y = random.uniforms(2).T
    # With knots 2σ apart a quadratic spline is as wide as the Gaussian, and keeps 0.55 of their deviation.
    reach = alpha / (0.55 * 4 * np.sqrt(np.pi) * sigma)
    params = stack(*noise_key(random), 0.5 / sigma, phase_x, phase_y, 2 * reach)
    return warp(image, coordinate_map(maps.elastic), params, interpolation_type, fill_value, reach=reach)


@op
def fish_eye(
    image: Image, *, interpolation_type: Interpolation = Interpolation.LINEAR, fill_value: Fill = BLACK
) -> Image:
    """With both sides as -1 to 1, the radius r shows `(r + 1 - sqrt(1 - r²)) / 2`; beyond 1 is the fill."""
    params = stack(image.width / 2, image.height / 2)
    return warp(image, coordinate_map(maps.fish_eye), params, interpolation_type, fill_value)


@op
def lens_correction(
    image: Image,
    *,
    camera_matrix: tuple[Positive, Float, Positive, Float],
    distortion_coeffs: tuple[Float, Float, Float, Float, Float],
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Undoes a lens's distortion, as OpenCV's `undistort`: give [fx, cx, fy, cy] and [k1, k2, p1, p2, k3]."""
    fx, cx, fy, cy = camera_matrix
    params = stack(fx, cx + 0.5, fy, cy + 0.5, *distortion_coeffs)
    return warp(image, coordinate_map(maps.lens), params, interpolation_type, fill_value)


@op
def jitter(
    image: Image,
    *,
    random: Stream,
    kernel_size: Annotated[Int, Within(1, 4096), Random(2, 5)] = 1,
    seed: int = 0,
) -> Image:
    """Each pixel becomes a random one of the square window around it. Annotations stay as they are."""
    params = stack(*noise_key(random.child(seed)), kernel_size, kernel_size // 2, image.width, image.height)
    return scramble(image, coordinate_map(maps.jitter), params, kernel_size // 2)


def _about_middle(
    image: Image, matrix: Matrix, height: PerSample, width: PerSample, how: Interpolation, fill: Fill
) -> Image:
    xx, xy, x0, yx, yy, y0 = matrix
    height, width = given_or(height, image.height), given_or(width, image.width)
    shown = image.width // 2 + 0.5 + x0, image.height // 2 + 0.5 + y0
    matrix = about((xx, xy, yx, yy), (width // 2 + 0.5, height // 2 + 0.5), shown)
    unchanged = height is image.height and width is image.width
    return project(image, matrix, how, fill, None if unchanged else (height, width))


def _from_quadrilateral(x: PerSample, y: PerSample, width: PerSample, height: PerSample) -> Matrix:
    """The map that takes four corners, clockwise from the top left, to those of the image."""
    points = np.stack([x, y, np.ones_like(x)], axis=-1)
    first, second, third, fourth = points
    # A coordinate of the input is zero along one side; the depth is then set by the opposite corner.
    u, v, diagonal = np.cross(first, fourth), np.cross(first, second), np.cross(second, fourth)
    u, v, diagonal = (line / (line * third).sum(axis=1, keepdims=True) for line in (u, v, diagonal))
    rows = np.concatenate([u.T * width, v.T * height, (u + v - diagonal).T])
    return tuple(rows[:8] / rows[8])
