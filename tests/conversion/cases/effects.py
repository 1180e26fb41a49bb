"""Colour effects, noise, light and filters."""

import albumentations as A  # noqa: N812
import numpy as np
import torch
from torchvision import transforms as v1
from torchvision.transforms import v2

from tests.conversion.harness import Drawn, Fixed, Outcomes, scene, statistics

SMALL = 36, 48


def change(result):
    """The usual statistics, and some of how the image has changed, which show a faint effect."""
    image = result["image"].astype(float)
    difference = image - scene(*image.shape[:2])["image"]
    numbers = {f"change {k}": size for k, size in enumerate(np.abs(difference).mean((0, 1)))}
    numbers |= {"spread": difference.std(), "tint": difference.std(axis=2).mean()}
    return statistics(result) | numbers


def drawn(transform, size=SMALL, count=200, **options):
    return Drawn(transform, fields=(), size=size, measure=change, count=count, **options)


def line(angle, direction):
    return A.MotionBlur((9, 9), False, (angle, angle), (direction, direction), p=1)


def downscale(scale, down, up):
    return A.Downscale((scale, scale), {"downscale": down, "upscale": up}, p=1)


def whitening(library):
    generator = torch.Generator().manual_seed(0)
    matrix, mean = torch.randn(105, 105, generator=generator) / 3, torch.rand(105, generator=generator)
    to_floats = [v1.ToTensor()] if library is v1 else [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    return library.Compose([*to_floats, library.LinearTransformation(matrix, mean)])


CASES = [
    Fixed(A.RGBShift((12.5, 12.5), (-30, -30), (0.1, 0.1), p=1)),
    drawn(A.RGBShift(p=0.8)),
    Fixed(A.HueSaturationValue((14.6, 14.6), (25, 25), (-15, -15), p=1)),
    Fixed(A.HueSaturationValue((-70, -70), (-40, -40), (30, 30), p=1)),
    drawn(A.HueSaturationValue(p=1)),
    Fixed(A.CLAHE((3, 3), (2, 3), p=1)),
    drawn(A.CLAHE(tile_grid_size=(2, 2), p=1)),
    Fixed(A.RandomToneCurve(0, p=1)),
    drawn(A.RandomToneCurve(0.3, p=1)),
    drawn(A.RandomToneCurve(per_channel=True, p=1)),
    Fixed(A.ToSepia(p=1)),
    drawn(A.FancyPCA(8, p=1), slack=0.05),
    Outcomes(A.ChannelDropout((1, 2), fill=40, p=1)),
    drawn(A.ChannelDropout((1, 2), p=1)),
    Fixed(A.PixelDropout(1, drop_value=(10, 20, 30), p=1), fields=("mask",)),
    drawn(A.PixelDropout(0.1, per_channel=True, p=1)),
    drawn(A.PixelDropout(0.3, drop_value=None, p=1)),
    Fixed(A.GaussNoise((0, 0), (0.1, 0.1), p=1)),
    drawn(A.GaussNoise(p=1)),
    drawn(A.GaussNoise((0.02, 0.1), (-0.1, 0.2), per_channel=False, p=1)),
    Fixed(A.MultiplicativeNoise((1.3, 1.3), p=1)),
    *(drawn(A.MultiplicativeNoise((0.6, 1.3), *flags, p=1)) for flags in np.ndindex(2, 2)),
    drawn(A.ISONoise(p=1), slack=0.02),
    drawn(A.ISONoise((0.9, 1), (1.5, 3), p=1), slack=0.05),
    drawn(A.ShotNoise(p=1)),
    drawn(A.SaltAndPepper(p=1)),
    drawn(A.RandomShadow(p=1)),
    drawn(A.RandomShadow((0.3, 0, 0.9, 0.8), (2, 4), 5, (0.2, 0.7), p=1)),
    drawn(A.RandomSunFlare(src_radius=60, src_color=(250, 200, 120), angle_range=(0.1, 0.3), p=1)),
    Fixed(A.Sharpen((0.4, 0.4), (0.7, 0.7), p=1)),
    drawn(A.Sharpen(p=1)),
    Fixed(A.Emboss((0.9, 0.9), (0.6, 0.6), p=1)),
    drawn(A.Emboss(p=1)),
    *(
        Fixed(A.UnsharpMask((k, k), (s, s), (1, 1), 3, p=1))
        for k, s in ((3, 0), (7, 0), (9, 0), (11, 0), (9, 2))
    ),
    drawn(A.UnsharpMask(threshold=2, p=1), slack=0.02),
    *(Fixed(line(*arguments)) for arguments in ((25, 0), (110, 0.6), (200, -1))),
    drawn(A.MotionBlur((3, 12), p=1)),
    *(Fixed(A.Defocus((r, r), (0.5, 0.5), p=1)) for r in (2, 7, 8, 10)),
    drawn(A.Defocus(p=1)),
    drawn(A.GlassBlur(p=1)),
    drawn(A.GlassBlur(0.1, 2, 1, p=1)),
    *(
        Fixed(downscale(*one))
        for one in ((0.25, 0, 0), (0.37, 0, 0), (0.37, 1, 1), (0.9, 1, 0), (0.37, 3, 1), (0.5, 3, 3))
    ),
    drawn(A.Downscale((0.2, 0.8), p=1)),
    drawn(v2.Compose([v2.PILToTensor(), v2.GaussianNoise(0.05, 0.1)])),
    drawn(v2.AugMix(), count=150),
    drawn(v1.AugMix(10, 1, 1, 0.5, False, v1.InterpolationMode.NEAREST, [90.0] * 3), count=300),
    *(Fixed(whitening(library), fields=(), size=(5, 7)) for library in (v1, v2)),
]
