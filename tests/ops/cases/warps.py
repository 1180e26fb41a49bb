"""Warps."""

import cv2
import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torchvision.transforms.v2 import functional as tv

from tests.ops.harness import GEOMETRY_FORMATS, Case, by_channel

RGB = [(3, "uint8")]
CAMERA, DISTORTION = (60, 33, 55, 20), (-0.3, 0.1, 0.01, -0.02, 0.03)


def centres(height, width):
    return np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)


def sampled(image, u, v, fill=0):
    """Linear, at points whose pixel centres are at +0.5."""
    planes = np.moveaxis(image, 2, 0)
    options = {"order": 1, "mode": "grid-constant", "cval": fill}
    return np.dstack([ndimage.map_coordinates(plane, [v - 0.5, u - 0.5], **options) for plane in planes])


def rotated(angle, size=None, fill=0):
    def reference(image):
        height, width = size or image.shape[:2]
        middle = image.shape[1] // 2, image.shape[0] // 2
        forward = cv2.getRotationMatrix2D(middle, angle, 1)
        forward[:, 2] += np.subtract((width // 2, height // 2), middle)
        x, y = centres(height, width)
        u, v = np.tensordot(cv2.invertAffineTransform(forward), [x - 0.5, y - 0.5, np.ones_like(x)], 1)
        return sampled(image, u + 0.5, v + 0.5, fill)

    return reference


def sheared(image):
    height, width = image.shape[:2]
    x, y = centres(height, width)
    x, y = x - 0.5 - width // 2, y - 0.5 - height // 2
    return sampled(image, x + 0.3 * y + 2 + width // 2 + 0.5, 0.9 * y - 0.1 * x - 3 + height // 2 + 0.5)


def torchvision_affine(image):
    shift = [0.1 * image.shape[1], -0.05 * image.shape[0]]
    pixels = torch.from_numpy(image).permute(2, 0, 1)
    return (
        tv.affine(pixels, -20, shift, 1.2, [10, -7], tv.InterpolationMode.BILINEAR).permute(1, 2, 0).numpy()
    )


def doubled(image):
    """Far enough from the edge, a cubic warp is Pillow's resize."""
    size = 2 * image.shape[1], 2 * image.shape[0]
    whole = by_channel(lambda plane: plane.resize(size, Image.BICUBIC))(image)
    return whole[len(image) - 20 : len(image) + 20, image.shape[1] - 30 : image.shape[1] + 30]


def fish_eye(image):
    height, width = image.shape[:2]
    x, y = centres(height, width)
    points = (2 * x / width - 1) + 1j * (2 * y / height - 1)
    r = abs(points)
    shown = (r + 1 - np.sqrt(np.maximum(1 - r * r, 0))) / 2 * np.exp(1j * np.angle(points))
    return sampled(image, (shown.real + 1) * width / 2, (shown.imag + 1) * height / 2) * (r <= 1)[..., None]


def undistorted(image):
    fx, cx, fy, cy = CAMERA
    camera = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
    u, v = cv2.initUndistortRectifyMap(camera, np.array(DISTORTION), None, camera, image.shape[1::-1], 5)
    return sampled(image, u + 0.5, v + 0.5)


def from_the_window(before, after):
    padded = np.pad(before, [(2, 1), (2, 1), (0, 0)], mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (4, 4), (0, 1))
    matches = (abs(windows - after[..., None, None]) < 1e-3).all(axis=2)
    assert matches.any(axis=(2, 3)).all()
    assert before.size < 1000 or matches.mean(axis=(0, 1)).min() > 0.04  # a sixteenth each


def from_nearby(before, after):
    """No shift is beyond 2.6 pixels; test_warps.py measures the field."""
    window = {"size": (7, 7, 1), "mode": "constant"}
    assert (after >= ndimage.minimum_filter(before, **window) - 0.01).all()
    assert (after <= ndimage.maximum_filter(before, **window) + 0.01).all()
    assert before.size < 1000 or abs(after - before).mean() > 3


def shrunk_into_the_frame(before, after):
    """test_warps.py compares it with OpenCV."""
    shown = after.any(axis=2)
    assert shown[len(shown) // 2, shown.shape[1] // 2]
    assert before.size < 1000 or 0.25 < shown.mean() < 0.95


def warped(op, arguments, reference, formats=RGB, **options):
    return Case(op, arguments, reference, worst=0.52, mean=0.3, formats=formats, **options)


AFFINE = {"angle": 20, "scale": 1.2, "shear_x": 10, "shear_y": -7, "translate_x": 0.1, "translate_y": -0.05}
CASES = [
    warped("rotate", {"angle": 33, "fill_value": 114}, rotated(33, fill=114), GEOMETRY_FORMATS),
    warped("rotate", {"angle": -70, "dest_width": 90, "dest_height": 31}, rotated(-70, (31, 90))),
    warped("warp_affine", {"matrix": [1, 0.3, 2, -0.1, 0.9, -3]}, sheared),
    warped("affine", AFFINE, torchvision_affine),
    warped(
        "affine",
        {"scale": 2, "size": (40, 60), "interpolation_type": "cubic"},
        doubled,
        [(3, "uint8"), (3, "float32")],
        sizes=((45, 71),),
    ),
    warped("affine", {"angle": 180, "interpolation_type": "nearest"}, lambda image: image[::-1, ::-1]),
    warped("fish_eye", {}, fish_eye),
    warped("lens_correction", {"camera_matrix": CAMERA, "distortion_coeffs": DISTORTION}, undistorted),
    Case("perspective", check=shrunk_into_the_frame, formats=RGB),
    Case("elastic", check=from_nearby, formats=RGB),
    Case("jitter", {"kernel_size": 4}, check=from_the_window, formats=RGB),
]
