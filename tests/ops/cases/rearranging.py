"""Borders, area resizing, distortions and dropouts. tests/conversion checks their draws."""

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from torchvision.transforms.v2 import functional as tv

from tests.ops.cases.warps import RGB, centres, sampled, warped
from tests.ops.harness import FORMATS, GEOMETRY_FORMATS, Case, by_channel

NUMPY_MODES = {"replicate": "edge", "reflect": "reflect", "symmetric": "symmetric", "wrap": "wrap"}
SCIPY_MODES = {"replicate": "nearest", "reflect": "mirror", "symmetric": "reflect", "wrap": "grid-wrap"}
ODD = ((45, 71),)


def padded(border):
    return lambda image: np.pad(image, [(2, 92), (50, 2), (0, 0)], NUMPY_MODES[border])


def zoomed_out(border):
    """Turned by 30 degrees at 0.3 times the size, so that the border repeats."""

    def reference(image):
        height, width = image.shape[:2]
        x, y = centres(height, width)
        points = (x - width / 2 + 1j * (y - height / 2)) * np.exp(1j * np.pi / 6) / 0.3
        at = [points.imag + height / 2 - 0.5, points.real + width / 2 - 0.5]
        planes = np.moveaxis(image, 2, 0)
        return np.dstack(
            [ndimage.map_coordinates(one, at, order=1, mode=SCIPY_MODES[border]) for one in planes]
        )

    return reference


def doubled_with_wrap(image):
    wider = np.pad(image, [(9, 9), (9, 9), (0, 0)], "wrap")
    size = 2 * wider.shape[1], 2 * wider.shape[0]
    return by_channel(lambda plane: plane.resize(size, Image.BICUBIC))(wider)[8:-8, 8:-8]


def area(height, width):
    """One axis at a time, since OpenCV has another filter where one side grows and the other shrinks."""

    def reference(image):
        rows = cv2.resize(image, (image.shape[1], height), interpolation=cv2.INTER_AREA)
        return cv2.resize(rows, (width, height), interpolation=cv2.INTER_AREA)

    return reference


def expanded(before, after):
    assert after.shape[1::-1] == Image.new("L", before.shape[1::-1]).rotate(33, expand=True).size
    assert before.size < 1000 or abs(after.sum() / before.sum() - 1) < 0.002


def barrel(image):
    height, width = image.shape[:2]
    camera = np.array([[width, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])
    u, v = cv2.initUndistortRectifyMap(camera, np.array([0.5, 0.5, 0, 0]), None, camera, (width, height), 5)
    return sampled(image, u + 0.5, v + 0.5)


def from_within(pixels):
    """test_borders.py and tests/conversion measure the maps."""

    def check(before, after):
        window = {"size": (2 * pixels + 1, 2 * pixels + 1, 1), "mode": "constant"}
        assert (after >= ndimage.minimum_filter(before, **window) - 0.01).all()
        assert (after <= ndimage.maximum_filter(before, **window) + 0.01).all()
        assert before.size < 1000 or abs(after - before).mean() > 2

    return check


def same_pixels(before, after):
    assert np.allclose(
        *(np.sort(image.reshape(-1, image.shape[2]), axis=0) for image in (before, after)), atol=0.01
    )
    assert before.size < 1000 or abs(after - before).mean() > 9


def hidden(least, most):
    def check(before, after):
        changed = (abs(after - before) > 0.01).any(axis=2)
        assert np.allclose(after[changed][:, :3], 77, atol=0.01)
        assert changed.size < 1000 or least <= changed.mean() <= most

    return check


CASES = [
    *(
        Case(
            "pad",
            {"padding": 2, "left": 48, "bottom": 90, "border": border},
            padded(border),
            worst=0,
            formats=formats,
        )
        for border, formats in zip(NUMPY_MODES, [RGB, GEOMETRY_FORMATS, RGB, RGB], strict=True)
    ),
    *(
        warped("affine", {"angle": 30, "scale": 0.3, "border": border}, zoomed_out(border), formats)
        for border, formats in zip(SCIPY_MODES, [RGB, RGB, RGB, FORMATS], strict=True)
    ),
    warped(
        "affine",
        {"scale": 2, "size": (110, 162), "interpolation_type": "cubic", "border": "wrap"},
        doubled_with_wrap,
        sizes=ODD,
    ),
    Case("resize", {"size": (19, 30), "interpolation_type": "area"}, area(19, 30), worst=0.52),
    Case(
        "resize", {"scale": 0.7}, by_channel(lambda plane: tv.resize(plane, [31, 49])), formats=RGB, sizes=ODD
    ),
    Case("rotate", {"angle": 33, "expand": True}, check=expanded, formats=RGB),
    Case(
        "trim",
        {"margin": 3, "left": -8, "bottom": 6, "border": "reflect"},
        lambda image: np.pad(image[3:-9, :-3], [(0, 0), (5, 0), (0, 0)], "reflect"),
        worst=0,
        sizes=ODD,
    ),
    warped("optical_distortion", {"strength": 0.5}, barrel),
    Case("grid_distortion", check=from_within(12), formats=RGB),
    Case("piecewise_affine", {"stddev": 1, "unit": "pixel"}, check=from_within(5), formats=RGB),
    Case("piecewise_affine", {"convention": "albumentations"}, check=from_within(12), formats=RGB),
    Case("grid_shuffle", {"grid": (3, 4)}, check=same_pixels, formats=GEOMETRY_FORMATS),
    Case(
        "coarse_dropout", {"holes": 4, "fill_value": 77}, check=hidden(0.01, 0.16), formats=GEOMETRY_FORMATS
    ),
    Case("strip_dropout", {"columns": 2, "widths": 5, "fill_value": 77}, check=hidden(0.07, 0.141)),
    Case("grid_dropout", {"cell": 11, "fill_value": 77}, check=hidden(0.17, 0.25)),
]
