"""Rotation and other warps. Angles are in degrees, anticlockwise.

`interpolation_type` is nearest, linear or cubic, and any other is an error. No warp antialiases. Where the
result shows a point outside the input, it has `fill_value`.
"""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Fill, Float, Fraction, Int, Positive, Random, Size, Within
from rocal_py.formulas import maps
from rocal_py.lowering.color import noise_key
from rocal_py.lowering.geometry import BLACK
from rocal_py.lowering.image import Image
from rocal_py.lowering.warp import about, jitter_pixels, project, warp
from rocal_py.lowering.warp_matrices import affine_matrix, quadrilateral_matrix, warp_about_middle
from rocal_py.ops.declare import op
from rocal_py.ops.geometry.resize import OptionalSide
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import stack
from rocal_py.primitives.geometry import coordinate_map
from rocal_py.types import Interpolation

Shear = Annotated[Float, Within(-89, 89)]
Coefficient = Annotated[Float, Within(-(2**24), 2**24)]
AffineMatrix = tuple[Coefficient, Coefficient, Coefficient, Coefficient, Coefficient, Coefficient]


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
    """Turns the image anticlockwise by `angle` degrees, about its pixel (width // 2, height // 2).

    That pixel lands on the same one of the result. The result has the image's size, unless `dest_width` or
    `dest_height` gives another.
    """
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    matrix = cos, -sin, 0, sin, cos, 0
    return warp_about_middle(image, matrix, dest_height, dest_width, interpolation_type, fill_value)


@op
def warp_affine(
    image: Image,
    *,
    matrix: AffineMatrix,
    dest_width: OptionalSide = 0,
    dest_height: OptionalSide = 0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Warps the image by an affine matrix, which takes each pixel of the result to a point of the input.

    With `matrix: [a, b, c, d, e, f]`, the pixel (x, y) shows the point (ax + by + c, dx + ey + f). Each is
    counted from its own image's pixel (width // 2, height // 2). The result has the image's size, unless
    `dest_width` or `dest_height` gives another.
    """
    return warp_about_middle(image, matrix, dest_height, dest_width, interpolation_type, fill_value)


@op
def affine(
    image: Image,
    *,
    angle: Annotated[Float, Random(-15, 15)] = 0.0,
    scale: Annotated[Float, Within(1e-6, 1e6), Random(0.9, 1.1)] = 1.0,
    shear_x: Annotated[Shear, Random(-5, 5)] = 0.0,
    shear_y: Annotated[Shear, Random(-5, 5)] = 0.0,
    translate_x: Annotated[Coefficient, Random(-0.1, 0.1)] = 0.0,
    translate_y: Annotated[Coefficient, Random(-0.1, 0.1)] = 0.0,
    size: Size | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    """Shears, scales and turns the image about its centre, then shifts it, all in one resample.

    `angle` is anticlockwise; it and the shears, which are torchvision's, are in degrees. A `scale` above 1
    enlarges. The centre lands on that of the result, moved by `translate_x` and `translate_y` times the
    result's sides. The result has the image's size, unless `size` gives another.
    """
    height, width = size or (image.height, image.width)
    linear = affine_matrix(angle, scale, shear_x, shear_y)
    new_center = (0.5 + translate_x) * width, (0.5 + translate_y) * height
    matrix = about(linear, new_center, (image.width / 2, image.height / 2))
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
    """Tilts the image at random, as if it were seen from another angle.

    Each corner moves inwards by up to `distortion_scale` times half of each side.
    """
    inwards = random.uniforms(8).T * (distortion_scale / 2)
    x, y = abs(inwards[:4] - [[0], [1], [1], [0]]), abs(inwards[4:] - [[0], [0], [1], [1]])
    matrix = quadrilateral_matrix(x * image.width, y * image.height, image.width, image.height)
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
    """Distorts the image as if it were rubber, by shifting its pixels along a smooth random field.

    `alpha` is the strength and `sigma` the smoothness, as in torchvision's `ElasticTransform`. The field is
    noise smoothed over `sigma` pixels, and the shifts' standard deviation is `alpha / (12.3 * sigma)` pixels.
    """
    phase_x, phase_y = random.uniforms(2).T
    # With knots 2σ apart a quadratic spline is as wide as the Gaussian, and keeps 0.55 of their deviation.
    # torchvision's shifts deviate by alpha / (4√π σ) of its uniform noise's 1 / √3, which makes the 12.3.
    reach = alpha / (0.55 * 4 * np.sqrt(np.pi) * sigma)
    params = stack(*noise_key(random), 0.5 / sigma, phase_x, phase_y, 2 * reach)
    return warp(image, coordinate_map(maps.elastic), params, interpolation_type, fill_value, reach=reach)


@op
def fish_eye(
    image: Image, *, interpolation_type: Interpolation = Interpolation.LINEAR, fill_value: Fill = BLACK
) -> Image:
    """Magnifies the middle of the image and squeezes its edges into an ellipse, as a fish-eye lens does.

    With both sides counted from -1 to 1, the radius r shows the input's radius `(r + 1 - sqrt(1 - r²)) / 2`.
    Beyond a radius of 1 is the fill.
    """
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
    """Undoes a lens's distortion, as OpenCV's `undistort`.

    `camera_matrix` is [fx, cx, fy, cy]: the focal length and the optical centre along x and along y, in
    pixels. `distortion_coeffs` is [k1, k2, p1, p2, k3], of which the k are radial and the p tangential.
    """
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
    """Replaces each pixel by a random one of the square window around it. Annotations stay as they are.

    `kernel_size` is the window's side in pixels. Another `seed` gives another pattern, which still follows
    from the pipeline's seed.
    """
    params = stack(*noise_key(random.child(seed)), kernel_size, kernel_size // 2, image.width, image.height)
    return jitter_pixels(image, coordinate_map(maps.jitter), params, kernel_size // 2)
