"""Blurs and other stencils, with the same window in each library."""

import albumentations as alb
from torchvision.transforms import v2

from benchmarks.ops.rows import Row, dali
from rocal_py import fn


def gaussian_blur(size):
    return Row(
        f"gaussian_blur, {size}×{size}",
        lambda x, side: fn.gaussian_blur(x, kernel_size=size, sigma={"uniform": [0.1, 2]}),
        lambda side: alb.GaussianBlur((size, size), (0.1, 2), p=1),
        lambda side: v2.GaussianBlur(size),
        lambda x, side: dali.fn.gaussian_blur(
            x, window_size=size, sigma=dali.fn.random.uniform(range=[0.1, 2])
        ),
    )


def median_blur(size):
    return Row(
        f"median_blur, {size}×{size}",
        lambda x, side: fn.median_blur(x, kernel_size=size),
        lambda side: alb.MedianBlur((size, size), p=1),
    )


ROWS = [
    gaussian_blur(7),
    gaussian_blur(23),
    Row("blur", lambda x, side: fn.blur(x), lambda side: alb.Blur((3, 3), p=1)),
    Row(
        "motion_blur",
        lambda x, side: fn.motion_blur(x, kernel_size=7, angle=None),
        lambda side: alb.MotionBlur((7, 7), p=1),
    ),
    Row("defocus_blur", lambda x, side: fn.defocus_blur(x, radius=3), lambda side: alb.Defocus((3, 3), p=1)),
    median_blur(3),
    median_blur(5),
    median_blur(7),
    Row(
        "sharpness",
        lambda x, side: fn.sharpness(x, factor=2),
        lambda side: alb.Sharpen(p=1),
        lambda side: v2.RandomAdjustSharpness(2, p=1),
    ),
    Row(
        "pixelate",
        lambda x, side: fn.pixelate(x, pixelate_percent=75),
        lambda side: alb.Downscale((0.25, 0.25), {"downscale": 1, "upscale": 0}, p=1),
    ),
]
