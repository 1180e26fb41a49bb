"""Colour effects, noise, light and filters after Albumentations. tests/conversion compares their draws."""

import cv2
import numpy as np
from albumentations.augmentations.blur import functional as blurs
from albumentations.augmentations.pixel import functional as pixels
from scipy import ndimage

from tests.ops.cases.effects import check, near
from tests.ops.harness import Case, on_colors

RGB = [(3, "uint8"), (4, "uint8"), (3, "float32")]
ONE_SIZE = ((45, 71),)


def as_floats(function):
    """A reference from a function of a float32 image from 0 to 1."""
    return lambda image: 255 * function(np.ascontiguousarray(image / 255, np.float32)).reshape(image.shape)


def shifted_hsv(image):
    hue, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV))
    saturation = np.where(saturation > 0, np.clip(saturation + 40 / 255, 0, 1), 0)
    hsv = cv2.merge([(hue - 50) % 360, saturation, np.clip(value - 20 / 255, 0, 1)])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


def bezier(image):
    t = image / 255
    return 255 * (3 * (1 - t) ** 2 * t * 0.1 + 3 * (1 - t) * t**2 * 0.95 + t**3)


def filtered(alpha, kernel):
    return lambda x: np.clip(
        (1 - alpha) * x + alpha * ndimage.correlate(x, np.array(kernel)[..., None], mode="mirror"), 0, 255
    )


def one_channel_dropped(before, after):
    dropped = np.all(near(after[..., :3], 9), axis=(0, 1))
    assert dropped.sum() == 1
    assert np.allclose(before[..., :3][..., ~dropped], after[..., :3][..., ~dropped], atol=1e-3)
    assert np.allclose(before[..., 3:], after[..., 3:])


def keeps_its_mean(before, after):
    assert np.abs(after.mean((0, 1)) - before.mean((0, 1))).max() < 8
    assert before.size < 1000 or np.abs(after - before).mean() > 0.5


def in_range(before, after):
    assert before.shape == after.shape
    assert 0 <= after.min() <= after.max() <= 255.001
    assert before.size < 1000 or not np.allclose(before, after)


def downscaled(down, up):
    def reference(image):
        small = cv2.resize(image, None, fx=0.3, fy=0.3, interpolation=down)
        return cv2.resize(small, image.shape[1::-1], interpolation=up)

    return reference


SEPIA = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])
LINE = blurs.create_motion_kernel(7, -20, 0.5, False, None)
CASES = [
    Case("rgb_shift", {"red": 9, "blue": -20}, on_colors(lambda x: x + [9, 0, -20][: x.shape[2]]), worst=0),
    Case(
        "hsv_shift",
        {"hue": -50, "saturation": 40, "value": -20},
        on_colors(as_floats(shifted_hsv)),
        worst=0.51,
        formats=RGB,
    ),
    Case("tone_curve", {"low": 0.1, "high": 0.95, "stddev": 0}, on_colors(bezier), worst=0.51),
    Case("to_sepia", {}, on_colors(lambda x: x @ SEPIA.T if x.shape[2] == 3 else x), worst=0.51),
    Case("fancy_pca", {"stddev": 3}, check=keeps_its_mean),
    Case("channel_dropout", {"fill_value": 9}, check=one_channel_dropped, formats=RGB),
    Case(
        "clahe",
        {"clip_limit": 2, "grid": 2, "space": "lab"},
        on_colors(as_floats(lambda x: pixels.clahe(x, 2, (2, 2)))),
        worst=25,  # OpenCV rounds a and b to whole numbers, which shows in dark, strong colours
        mean=1.2,
        sizes=((150, 201),),
    ),
    Case(
        "multiplicative_noise",
        {"multiplier": (0.5, 0.8), "per_pixel": True},
        check=check(lambda x, y: (y >= 0.5 * x - 0.51) & (y <= 0.8 * x + 0.51)),
    ),
    Case("iso_noise", {"intensity": 0.9}, check=check(lambda x, y: y >= x - 1)),
    Case("shot_noise", {"factor": 255, "gamma": 2.2}, check=check(lambda x, y: near(y, 0, 255))),
    Case("pixel_dropout", {"share": 0.2, "fill_value": 7}, check=check(lambda x, y: near(y, x, 7))),
    Case("shadow", {"region": (0, 0, 1, 1)}, check=check(lambda x, y: near(y, x, x / 2))),
    Case("sun_flare", {"radius": 60, "circles": 7}, check=in_range),
    Case(
        "sharpen_filter",
        {"alpha": 0.4, "lightness": 0.5},
        filtered(0.4, [[-1] * 3, [-1, 8.5, -1], [-1] * 3]),
        worst=0.51,
    ),
    Case(
        "emboss_filter",
        {"alpha": 0.7, "strength": 1},
        filtered(0.7, [[-2, -1, 0], [-1, 1, 1], [0, 1, 2]]),
        worst=0.51,
    ),
    Case(
        "unsharp_mask",
        {"alpha": 1.5, "threshold": 4.001},
        as_floats(lambda x: pixels.unsharp_mask(x, 5, 0, 1.5, 4.001)),
        worst=0.51,
        sizes=ONE_SIZE,
    ),
    Case("disc_blur", {"radius": 3}, as_floats(lambda x: blurs.defocus(x, 3, 0.3)), worst=0.51),
    Case(
        "streak_blur",
        {"angle": 20, "direction": 0.5},
        lambda x: cv2.filter2D(x, -1, LINE / LINE.sum()),
        worst=0.51,
    ),
    Case("glass_blur", {"max_delta": 2}, check=keeps_its_mean),
    Case("low_resolution", {"scale": 0.3}, downscaled(0, 0), worst=0, sizes=ONE_SIZE),
    Case(
        "low_resolution",
        {"scale": 0.3, "shrink_with": "linear", "enlarge_with": "linear"},
        downscaled(1, 1),
        sizes=ONE_SIZE,
    ),
    Case("aug_mix", {"mixture_width": 2, "chain_depth": 3}, check=in_range),
]
