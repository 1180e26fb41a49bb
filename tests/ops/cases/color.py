"""Colour ops."""

import numpy as np

from tests.ops.harness import Case, on_colors

CASES = [
    Case(
        "brightness", {"brightness": 1.3, "brightness_shift": -9}, on_colors(lambda x: 1.3 * x - 9), worst=0.5
    ),
    Case(
        "contrast",
        {"contrast": 1.7, "contrast_center": 90},
        on_colors(lambda x: (x - 90) * 1.7 + 90),
        worst=0.5,
    ),
    Case(
        "gamma_correction",
        {"gamma": 2.2},
        on_colors(lambda x: np.floor(255 * (x / 255) ** 2.2)),
        formats=[(3, "uint8")],
    ),
]
