"""Colour effects, noise, light and filters, each with the default arguments of its original."""

import albumentations as alb
import numpy as np
import torch
from torchvision.transforms import v2

from benchmarks.ops.rows import Row
from rocal_py import fn

WHITENED_SIDE = 32
"""A matrix grows with the fourth power of the side, so larger images are cropped to CIFAR's."""


def row(op, original, note="", **arguments):
    return Row(f"camera: {op}{note}", lambda x, side: getattr(fn, op)(x, **arguments), lambda side: original)


def whitening():
    size = 3 * WHITENED_SIDE**2
    return np.random.default_rng(0).random((size, size), np.float32), np.zeros(size, np.float32)


def our_whitening(image, side):
    matrix, mean = whitening()
    cropped = fn.center_crop(image, crop=WHITENED_SIDE)
    return fn.linear_transformation(cropped, matrix=matrix, mean=mean, output_layout="nchw")


def their_whitening(side):
    product = v2.LinearTransformation(*map(torch.from_numpy, whitening()))
    return v2.Compose([v2.CenterCrop(WHITENED_SIDE), v2.ToImage(), v2.ToDtype(torch.float32), product])


SIZES = {"values": [3, 5, 7]}
ROWS = [
    row("rgb_shift", alb.RGBShift(p=1)),
    row("hsv_shift", alb.HueSaturationValue(p=1)),
    row("tone_curve", alb.RandomToneCurve(p=1)),
    row("to_sepia", alb.ToSepia(p=1)),
    row("fancy_pca", alb.FancyPCA(p=1)),
    row("channel_dropout", alb.ChannelDropout(p=1)),
    row("clahe", alb.CLAHE(p=1), ", in Lab", space="lab", clip_limit=None),
    row("multiplicative_noise", alb.MultiplicativeNoise(p=1)),
    row(
        "multiplicative_noise", alb.MultiplicativeNoise(elementwise=True, p=1), ", per pixel", per_pixel=True
    ),
    row("iso_noise", alb.ISONoise(p=1)),
    row("shot_noise", alb.ShotNoise(p=1), ", with gamma", factor={"uniform": [25, 76]}, gamma=2.2),
    row("pixel_dropout", alb.PixelDropout(p=1)),
    row("shadow", alb.RandomShadow(p=1)),
    row("sun_flare", alb.RandomSunFlare(p=1)),
    row("sharpen_filter", alb.Sharpen(p=1)),
    row("emboss_filter", alb.Emboss(p=1)),
    row("unsharp_mask", alb.UnsharpMask(p=1), kernel_size=SIZES, alpha=None),
    row("streak_blur", alb.MotionBlur(p=1), kernel_size=SIZES, direction=None, shifted=True),
    row("disc_blur", alb.Defocus(p=1)),
    row("glass_blur", alb.GlassBlur(p=1)),
    row("low_resolution", alb.Downscale(p=1)),
    Row("camera: aug_mix", lambda x, side: fn.aug_mix(x), torchvision=lambda side: v2.AugMix()),
    Row("camera: linear_transformation", our_whitening, torchvision=their_whitening),
    Row(
        "camera: some_of, shuffled",
        lambda x, side: fn.some_of(x, [fn.rgb_shift, fn.hsv_shift, fn.to_sepia], n=3, shuffle=True),
        lambda side: alb.RandomOrder([alb.RGBShift(p=1), alb.HueSaturationValue(p=1), alb.ToSepia(p=1)], n=3),
    ),
]
