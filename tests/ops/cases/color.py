"""Colour and tone. tests/ops/test_color.py has what one image cannot show."""

import itertools

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms.v2 import functional

from tests.ops.harness import FORMATS, GEOMETRY_FORMATS, Case, on_colors

COLORED = [format for format in FORMATS if format[0] > 1]
WITH_16_BITS = [*FORMATS, (3, "uint16")]
LUMA = [0.299, 0.587, 0.114]


def exact(op, arguments, formula, worst=0.5, **options):
    """Within rounding of a formula over the colour channels."""
    return Case(
        op, arguments, on_colors(formula), worst=worst + 0.005, **{"formats": WITH_16_BITS, **options}
    )


def by_pillow(function):
    def formula(colors):
        pixels = colors.astype(np.uint8)
        return np.atleast_3d(function(Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])))

    return formula


def in_hsv(turn=0, saturation=1, value=1, hue_gain=1):
    def formula(colors):
        rgb = np.broadcast_to(colors / 255, (*colors.shape[:2], 3)).astype(np.float32)
        h, s, v = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
        hsv = np.dstack(
            [(h * hue_gain + turn) % 360, np.clip(s * saturation, 0, 1), np.clip(v * value, 0, 1)]
        )
        return 255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[..., : colors.shape[2]]

    return formula


def luma(colors):
    return colors @ np.array(LUMA)[:, None] if colors.shape[2] == 3 else colors


def vignette(colors):
    height, width = colors.shape[:2]
    y, x = np.mgrid[:height, :width]
    squares, radius = (x - width // 2) ** 2 + (y - height // 2) ** 2, max(height, width, 2) // 2
    return colors * np.exp(-5 * squares / (4 * radius**2))[..., None]


def clahe(colors):
    grey = np.floor(luma(colors) + 0.5).astype(np.uint8)
    return colors + cv2.createCLAHE(3, (4, 3)).apply(grey)[..., None] - grey


JITTER = {"brightness": 1.317, "contrast": 0.613, "saturation": 1.423, "hue": 0.083}


def jitter_errors(before, after):
    """For each order of the four, how far torchvision's result is from ours on average."""
    errors, rounds = [], np.array_equal(after, after.round())
    for order in itertools.permutations(JITTER):
        image = torch.from_numpy(before[..., :3] / 255).permute(2, 0, 1)
        for name in order:
            image = getattr(functional, f"adjust_{name}")(image, JITTER[name])
            image = (255 * image).round() / 255 if rounds else image
        errors.append(np.abs(255 * image.permute(1, 2, 0).numpy() - after[..., :3]).mean(axis=(-3, -2, -1)))
    return np.array(errors)


def jittered_in_some_order(before, after):
    assert jitter_errors(before, after).min() < 0.1 + 1 / before.size
    assert np.allclose(before[..., 3:], after[..., 3:])


def shuffled(before, after):
    orders = itertools.permutations(range(min(before.shape[2], 3)))
    assert any(np.allclose(before[..., [*order, 3][: before.shape[2]]], after) for order in orders)


CASES = [
    exact("brightness", {"brightness": 1.3, "brightness_shift": -9}, lambda x: 1.3 * x - 9),
    exact("brightness_fixed", {"brightness_shift": 20}, lambda x: x + 20),
    exact("contrast", {"contrast": 1.7, "contrast_center": 90}, lambda x: (x - 90) * 1.7 + 90),
    exact("exposure", {"exposure": 0.7}, lambda x: x * 2**0.7),
    exact(
        "gamma_correction", {"gamma": 2.2}, lambda x: np.floor(255 * (x / 255) ** 2.2), 0, formats=FORMATS[:3]
    ),
    exact(
        "gamma_correction",
        {"gamma": 0.4},
        lambda x: 255 * (x / 255) ** 0.4,
        0,
        formats=[(3, "float32"), (3, "uint16")],
    ),
    exact("hue", {"hue": -140.5}, in_hsv(turn=-140.5)),
    exact("saturation", {"saturation": 1.8}, in_hsv(saturation=1.8)),
    exact(
        "color_twist",
        {"brightness": 1.2, "contrast": 7, "hue": 70.9, "saturation": 0.4},
        lambda x: in_hsv(70, 0.4)(x) * 1.2 + 7,
    ),
    exact("color_temp", {"adjustment_value": 40}, lambda x: np.add(x, [40, 0, -40]), formats=COLORED),
    exact("vignette", {"vignette": 5}, vignette),
    Case(
        "blend",
        {"ratio": 0.3},
        lambda x: 0.3 * x + 0.7 * x[:, ::-1],
        worst=0.5,
        inputs=2,
        formats=GEOMETRY_FORMATS,
    ),
    Case("as_bands", {}, lambda x: x, worst=0),
    Case(
        "rescale",
        {"low": 50, "high": 200},
        lambda x: np.interp(x, (50, 200), (0, 255)),
        worst=0,
        formats=FORMATS[:3],
        skippable=False,
    ),
    Case("log1p", {}, np.log1p, worst=0, formats=FORMATS[:3], skippable=False),
    Case("color_jitter", {name: [f, f] for name, f in JITTER.items()}, check=jittered_in_some_order),
    exact(
        "hsv_gain",
        {"hue": 1.015, "saturation": 1.5, "value": 1.3, "hue_shift": 5},
        in_hsv(5, 1.5, 1.3, hue_gain=1.015),
    ),
    exact("grayscale", {}, lambda x: np.broadcast_to(luma(x), x.shape)),
    Case("grayscale", {"channels": 1}, lambda x: luma(x[..., :3]), worst=0.5, skippable=False),
    Case("grayscale", {"channels": 3}, lambda x: luma(x[..., :3]).repeat(3, 2), worst=0.5),
    exact("to_rgb", {}, lambda x: x.repeat(3, 2) if x.shape[2] == 1 else x, skippable=False),
    Case("channel_shuffle", check=shuffled),
    exact("invert", {}, by_pillow(ImageOps.invert), 0),
    exact("solarize", {"threshold": 131}, by_pillow(lambda x: ImageOps.solarize(x, 131)), 0),
    exact("posterize", {"bits": 3}, by_pillow(lambda x: ImageOps.posterize(x, 3)), 0),
    exact("autocontrast", {}, by_pillow(ImageOps.autocontrast), 1, mean=0.55),  # Pillow rounds down
    exact("equalize", {}, by_pillow(ImageOps.equalize), 0),
    exact("clahe", {"clip_limit": 3, "grid": (3, 4)}, clahe, 1, formats=[(1, "uint8"), (1, "float32")]),
    # A luma that falls on a half may round either way, and the tables magnify that.
    exact("clahe", {"grid": (3, 4), "clip_limit": 3}, clahe, 5, mean=0.3, sizes=((48, 64), (45, 71))),
]
