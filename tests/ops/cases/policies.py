"""Policies. Each result must be what one of torchvision's or timm's own options gives."""

import itertools
import random
from unittest import mock

import numpy as np
from PIL import Image
from timm.data import auto_augment as timm
from torchvision.transforms import v2

from tests.ops.harness import Case


def torchvision_results(transform, picture, name, bins, magnitude):
    """One result for each sign."""
    scale, signed = transform._AUGMENTATION_SPACE[name]
    amounts = scale(bins, picture.height, picture.width)
    amount = 0.0 if amounts is None else float(amounts[magnitude])
    apply = transform._apply_image_or_video_transform
    signs = (1, -1) if signed else (1,)
    return [apply(picture, name, sign * amount, transform.interpolation, transform._fill) for sign in signs]


def torchvision_options(transform, magnitudes):
    def options(picture):
        for name, magnitude in itertools.product(transform._AUGMENTATION_SPACE, magnitudes):
            for result in torchvision_results(
                transform, picture, name, transform.num_magnitude_bins, magnitude
            ):
                yield name, result

    return options


def auto_augment_options(policy):
    transform = v2.AutoAugment(v2.AutoAugmentPolicy(policy))

    def options(picture):
        for steps in transform._policies:
            results = [picture]
            for name, _, magnitude in steps:
                results += [
                    y for x in results for y in torchvision_results(transform, x, name, 10, magnitude)
                ]
            yield from ((steps, result) for result in results)

    return options


def timm_options(policy):
    def options(picture):
        settings = {"interpolation": Image.Resampling.NEAREST, "img_mean": (128,) * len(picture.mode)}
        for option, coin in itertools.product(timm.rand_augment_transform(policy, settings).ops, (0, 1)):
            with mock.patch.object(random, "random", return_value=coin):
                yield option.name, option(picture)

    return options


def as_picture(pixels):
    colors = pixels[..., :3].round().astype(np.uint8)
    return Image.fromarray(colors if colors.shape[2] == 3 else colors[..., 0])


def nearest(options, before, results):
    """For each result, the name of the closest option and the mean distance to it."""
    names, pictures = zip(*options(as_picture(before)), strict=True)
    expected = np.stack([np.atleast_3d(picture) for picture in pictures]).astype(np.float32)
    errors = np.array([np.abs(expected - result[..., :3]).mean(axis=(1, 2, 3)) for result in results])
    return [names[index] for index in errors.argmin(axis=1)], errors.min(axis=1)


def one_of(options, within=1):
    def check(before, after):
        assert nearest(options, before, [after])[1][0] <= within

    return check


CASES = [
    Case("rand_augment", {"num_ops": 1}, check=one_of(torchvision_options(v2.RandAugment(), [9]))),
    Case(
        "rand_augment",
        {"policy": "rand-m7-n1-p1-inc1", "interpolation_type": "nearest"},
        check=one_of(timm_options("rand-m7-p1-inc1")),
    ),
    Case(
        "trivial_augment_wide",
        {"num_magnitude_bins": 4},
        check=one_of(torchvision_options(v2.TrivialAugmentWide(4), range(4))),
    ),
    Case("auto_augment", check=one_of(auto_augment_options("imagenet"), within=2), formats=[(3, "uint8")]),
]
