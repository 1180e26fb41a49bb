"""Rotation and other warps. Angles are in degrees, anticlockwise.

`interpolation_type` is nearest, linear or cubic, and any other is an error. No warp antialiases. Where the
result shows a point outside the input, it has `fill_value`, or with another `border` a part of the image.
"""

from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Fill, Float, Fraction, Int, Positive, Random, Size, Within
from rocal_py.errors import GraphError
from rocal_py.formulas import maps
from rocal_py.lowering.borders import Border
from rocal_py.lowering.canvas import Canvas, shifted_middle
from rocal_py.lowering.color import noise_key
from rocal_py.lowering.geometry import BLACK
from rocal_py.lowering.image import Image
from rocal_py.lowering.warp import about, jitter_pixels, project, warp
from rocal_py.lowering.warp_matrices import (
    Convention,
    affine_matrix,
    albumentations_matrix,
    quadrilateral_matrix,
    warp_about_middle,
    zooming_matrix,
)
from rocal_py.ops.declare import op
from rocal_py.ops.geometry.resize import OptionalSide
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import stack
from rocal_py.primitives.geometry import coordinate_map
from rocal_py.types import Interpolation

Shear = Annotated[Float, Within(-89, 89)]
Zoom = Annotated[Float, Within(1e-6, 1e6)]
Coefficient = Annotated[Float, Within(-(2**24), 2**24)]
AffineMatrix = tuple[Coefficient, Coefficient, Coefficient, Coefficient, Coefficient, Coefficient]


@op
def rotate(
    image: Image,
    *,
    angle: Annotated[Float, Random(0, 180)] = 0.0,
    dest_width: OptionalSide = 0,
    dest_height: OptionalSide = 0,
    expand: bool = False,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Turns the image anticlockwise by `angle` degrees, about its pixel (width // 2, height // 2).

    That pixel lands on the same one of the result. The result has the image's size, unless `dest_width` or
    `dest_height` gives another. With `expand` it is just large enough for the whole image, which then turns
    about its exact centre, as in Pillow.
    """
    if expand:
        if np.any(dest_width) or np.any(dest_height):
            raise GraphError("give `expand` or a size, but not both")
        return affine(
            image,
            angle=angle,
            expand=True,
            interpolation_type=interpolation_type,
            fill_value=fill_value,
            border=border,
        )
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    matrix = cos, -sin, 0, sin, cos, 0
    return warp_about_middle(image, matrix, dest_height, dest_width, interpolation_type, fill_value, border)


@op
def warp_affine(
    image: Image,
    *,
    matrix: AffineMatrix,
    dest_width: OptionalSide = 0,
    dest_height: OptionalSide = 0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Warps the image by an affine matrix, which takes each pixel of the result to a point of the input.

    With `matrix: [a, b, c, d, e, f]`, the pixel (x, y) shows the point (ax + by + c, dx + ey + f). Each is
    counted from its own image's pixel (width // 2, height // 2). The result has the image's size, unless
    `dest_width` or `dest_height` gives another.
    """
    return warp_about_middle(image, matrix, dest_height, dest_width, interpolation_type, fill_value, border)


@op
def affine(
    image: Image,
    *,
    angle: Annotated[Float, Random(-15, 15)] = 0.0,
    scale: Annotated[Zoom, Random(0.9, 1.1)] = 1.0,
    scale_y: Zoom | None = None,
    shear_x: Annotated[Shear, Random(-5, 5)] = 0.0,
    shear_y: Annotated[Shear, Random(-5, 5)] = 0.0,
    translate_x: Annotated[Coefficient, Random(-0.1, 0.1)] = 0.0,
    translate_y: Annotated[Coefficient, Random(-0.1, 0.1)] = 0.0,
    translate_unit: Literal["share", "pixel"] = "share",
    center: tuple[Coefficient, Coefficient] | None = None,
    size: Size | None = None,
    expand: bool = False,
    fit: Literal["shrink", "crop"] | None = None,
    convention: Convention | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Shears, scales and turns the image about its centre, then shifts it, all in one resample.

    `angle` is anticlockwise; it and the shears, which are torchvision's, are in degrees. A `scale` above 1
    enlarges, and `scale_y` replaces it for the height. The centre lands on that of the result, moved by
    `translate_x` and `translate_y` in the `translate_unit`: shares of the result's sides, or pixels. `center`
    is the x and y of another pivot.

    The result has the image's size, unless one of these is given: `size`; `expand`, which makes it just large
    enough for the whole image; the `fit` `shrink`, which shrinks the whole image into it, as Albumentations'
    `SafeRotate` does; or the `fit` `crop`, the largest window of a turned image that shows no border.

    The `convention` `torchvision` rounds the shift to whole pixels. `albumentations` rounds it towards 0,
    shears after turning, and expands by one more pixel, as that library's `Affine` does.
    """
    if bool(size) + expand + bool(fit) > 1:
        raise GraphError("give only one of `size`, `expand` and `fit`")
    if center and (expand or fit):
        raise GraphError("`expand` and `fit` keep the image in the middle, so they take no `center`")
    if fit == "crop" and (
        np.any(scale != 1)
        or scale_y is not None
        or any(map(np.any, (shear_x, shear_y, translate_x, translate_y)))
    ):
        raise GraphError("`fit: crop` is for a turn alone; give `angle`, and no scale, shear or shift")
    if convention == "albumentations":
        xx, xy, yx, yy = (entry / scale for entry in albumentations_matrix(angle, shear_x, shear_y))
    else:
        xx, xy, yx, yy = affine_matrix(angle, scale, shear_x, shear_y)
    if scale_y is not None:
        yx, yy = yx * scale / scale_y, yy * scale / scale_y
    height, width = size or (image.height, image.width)
    x = shifted_middle(width, translate_x, translate_unit, convention)
    y = shifted_middle(height, translate_y, translate_unit, convention)
    if center:
        x, y = x + center[0] - image.width / 2, y + center[1] - image.height / 2
    canvas = Canvas((xx, xy, yx, yy), x, y, size)
    if expand:
        canvas = canvas.expanded(image, convention)
    elif fit:
        canvas = canvas.shrunk(image, convention) if fit == "shrink" else canvas.cropped(image, angle)
    matrix = about(canvas.linear, (canvas.x, canvas.y), center or (image.width / 2, image.height / 2))
    return project(image, matrix, interpolation_type, fill_value, canvas.size, border)


@op
def perspective(
    image: Image,
    *,
    random: Stream,
    distortion_scale: Fraction = 0.5,
    convention: Convention | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Tilts the image at random, as if it were seen from another angle.

    Each corner moves inwards by up to `distortion_scale` times half of each side. The `convention`
    `torchvision` moves it by whole pixels, as `RandomPerspective` does.

    The `convention` `albumentations` zooms in instead, as that library's `Perspective` does. The result then
    shows what lies between the moved corners, whose shifts are normal, with `distortion_scale` as their
    deviation in shares of a side.
    """
    draws = random.uniforms(8).T
    far_x, far_y = np.array([[[0], [1], [1], [0]], [[0], [0], [1], [1]]])
    width, height = image.width, image.height
    if convention == "torchvision":
        x = np.floor(draws[:4] * (np.floor(distortion_scale * (width // 2)) + 1))
        y = np.floor(draws[4:] * (np.floor(distortion_scale * (height // 2)) + 1))
        if np.any(np.minimum(width, height) < 3):
            raise GraphError("the `convention` torchvision needs an image of at least 3 pixels a side")
        width, height = width - 1, height - 1
        matrix = quadrilateral_matrix(abs(x - far_x * width), abs(y - far_y * height), width, height)
    elif convention == "albumentations":
        inwards = abs(random.child("corners").normals(8).T * distortion_scale) % 0.32
        matrix = zooming_matrix(
            abs(inwards[:4] - far_x) * width, abs(inwards[4:] - far_y) * height, width, height
        )
    else:
        inwards = draws * (distortion_scale / 2)
        matrix = quadrilateral_matrix(
            abs(inwards[:4] - far_x) * width, abs(inwards[4:] - far_y) * height, width, height
        )
    return project(image, matrix, interpolation_type, fill_value, border=border)


@op
def elastic(
    image: Image,
    *,
    random: Stream,
    alpha: Annotated[Float, Within(0, 2**24)] = 50.0,
    sigma: Annotated[Float, Within(0.5)] = 5.0,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
    border: Border = "constant",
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
    return warp(
        image,
        coordinate_map(maps.elastic),
        params,
        interpolation_type,
        fill_value,
        reach=reach,
        border=border,
    )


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
    border: Border = "constant",
) -> Image:
    """Undoes a lens's distortion, as OpenCV's `undistort`.

    `camera_matrix` is [fx, cx, fy, cy]: the focal length and the optical centre along x and along y, in
    pixels. `distortion_coeffs` is [k1, k2, p1, p2, k3], of which the k are radial and the p tangential.
    """
    fx, cx, fy, cy = camera_matrix
    params = stack(fx, cx + 0.5, fy, cy + 0.5, *distortion_coeffs)
    return warp(image, coordinate_map(maps.lens), params, interpolation_type, fill_value, border=border)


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
