"""Noise, weather and compression. tests/ops/test_effects.py has their statistics."""

import io

import numpy as np
from PIL import Image

from tests.ops.cases.color import by_pillow, luma
from tests.ops.harness import Case, on_colors


def check(allowed):
    """`allowed(before, after)` holds for every colour; alpha stays, and all but a tiny image changes."""

    def run(before, after):
        assert np.all(allowed(before[..., :3], after[..., :3]))
        assert np.allclose(before[..., 3:], after[..., 3:])
        assert before.size < 1000 or np.mean(np.abs(before - after) > 1) > 0.02

    return run


def near(values, *options):
    return np.any([np.abs(values - option) <= 0.501 for option in options], axis=0)


def foggy(before, after):
    """Between 30% and 80% of the way from the faded image to a grey from 75% to 90% of white."""
    faded = 0.6 * before + 0.4 * luma(before)
    ends = [faded + cover * (255 * shade - faded) for cover in (0.3, 0.8) for shade in (0.75, 0.9)]
    return (np.min(ends, axis=0) - 0.51 <= after) & (after <= np.max(ends, axis=0) + 0.51)


def saved(quality):
    def round_trip(picture):
        picture.save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file)

    return on_colors(by_pillow(round_trip))


CASES = [
    Case("gaussian_noise", {"stddev": 4}, check=check(lambda x, y: np.abs(y - x) < 5.5 * 4)),
    Case("shot_noise", {"factor": 15}, check=check(lambda x, y: near((y + 1) % 15, 1))),
    Case(
        "snp_noise",
        {"p_noise": 0.2, "noise_val": 0.8, "salt_val": 0.2},
        check=check(lambda x, y: near(y, x, 204, 51)),
    ),
    Case("snow", {"snow": 0.6}, check=check(lambda x, y: y >= x - 0.001)),
    Case(
        "rain",
        {"rain": 4, "rain_transparency": 0.3, "rain_slant_angle": 10},
        check=check(lambda x, y: near(y, 0.7 * x, 0.7 * x + 60)),
    ),
    Case("fog", {"intensity_factor": 0.3, "gray_factor": 0.4}, check=check(foggy)),
    # libjpeg's integer transform tips a few coefficients into the next step of quantisation.
    Case(
        "jpeg_compression", {"quality": 30}, saved(30), worst=25, mean=0.6, sizes=((1, 1), (1, 37), (45, 71))
    ),
    Case("jpeg_compression", {"quality": 90}, saved(90), worst=15, mean=1, sizes=((37, 5), (32, 48))),
]
