"""Stencils."""

import cv2
import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage, special

from tests.ops.harness import GEOMETRY_FORMATS, Case

RGB = [(3, "uint8")]


def gaussian(sigma, size):
    return lambda image: cv2.GaussianBlur(image, (size, size), sigma)


def correlated(kernel):
    return lambda image: cv2.filter2D(image, -1, kernel / kernel.sum())


def drawn_gaussian(image, draws):
    return ndimage.gaussian_filter(image, draws["sigma"], mode="mirror", axes=(0, 1))


def airy(radius):
    first, second = special.jn_zeros(1, 2)
    phases = np.hypot(*np.mgrid[-9:10, -9:10]) * first / radius + 1e-12
    return (special.j1(phases) / phases) ** 2 * (phases < second)


def drawn_median(image, draws):
    return ndimage.median_filter(image, int(draws["kernel_size"]), mode="nearest", axes=(0, 1))


def sharpened(factor):
    def reference(image):
        pixels = np.rint(image).astype(np.uint8)
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        return np.asarray(ImageEnhance.Sharpness(picture).enhance(factor))

    return reference


def pixelated(image):
    height, width = image.shape[:2]
    small = cv2.resize(image, (max(width // 4, 1), max(height // 4, 1)))
    planes = [Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(small, 2, 0)]
    return np.dstack([plane.resize((width, height), Image.NEAREST) for plane in planes])


def rounded(op, arguments, reference, formats=RGB):
    return Case(op, arguments, reference, worst=0.53, mean=0.3, formats=formats)


LINE = cv2.line(np.zeros((7, 7)), (0, 5), (6, 1), 1)
CASES = [
    rounded("blur", {}, lambda image: cv2.blur(image, (3, 3))),
    rounded("blur", {"window_size": 9}, lambda image: cv2.blur(image, (9, 9))),
    rounded("gaussian_blur", {"sigma": 1.9, "kernel_size": 7}, gaussian(1.9, 7), GEOMETRY_FORMATS),
    rounded("gaussian_blur", {"kernel_size": 23, "sigma": 1.1}, gaussian(1.1, 23)),
    rounded("gaussian_blur", {"sigma": 3}, gaussian(3, 25)),
    rounded("gaussian_blur", {}, drawn_gaussian),
    rounded("motion_blur", {"kernel_size": 7, "angle": 33}, correlated(LINE), GEOMETRY_FORMATS),
    rounded("defocus_blur", {}, lambda image, draws: correlated(airy(draws["radius"]))(image)),
    Case("median_blur", {"kernel_size": {"values": [1, 3, 5, 7]}}, drawn_median, worst=0, formats=RGB),
    Case("median_blur", {}, lambda x: drawn_median(x, {"kernel_size": 3}), worst=0, formats=GEOMETRY_FORMATS),
    Case("sharpness", {"factor": 1.7}, sharpened(1.7), worst=1.3, mean=0.6),  # Pillow rounds down
    Case("sharpness", {"factor": 0}, sharpened(0), worst=0, formats=RGB),
    rounded("pixelate", {"pixelate_percent": 75}, pixelated),
]
