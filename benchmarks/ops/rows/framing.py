"""Crops, flips, resizing and normalising. A peer's resize antialiases only where ours does."""

import albumentations as alb
import cv2
import numpy as np
import torch
from torchvision.transforms import v2

from benchmarks.ops.rows import Row, dali
from rocal_py import fn

MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
SCALED = {"mean": list(255 * MEAN), "std": list(255 * STD)}


def most(side):
    return side * 7 // 8


def planar(transform):
    """A view with the channels first, as `ToTensorV2` gives. The copy into the batch changes the layout."""
    return lambda image: {"image": transform(image=image)["image"].transpose(2, 0, 1)}


def torchvision_normalize():
    return [v2.ToImage(), v2.ToDtype(torch.float32), v2.Normalize(**SCALED, inplace=True)]


def resize(name, eighths, ours, theirs, filter):
    """Enlarging, where every library computes the same."""
    return Row(
        name,
        lambda x, side: fn.resize(x, size=side * eighths // 8, interpolation_type=ours),
        lambda side: alb.Resize(side * eighths // 8, side * eighths // 8, theirs),
        lambda side: v2.Resize(side * eighths // 8, v2.InterpolationMode(ours)),
        lambda x, side: dali.fn.resize(
            x, size=[side * eighths // 8] * 2, interp_type=getattr(dali.types, filter)
        ),
    )


ROWS = [
    Row(
        "crop",
        lambda x, side: fn.crop(x, crop=most(side), position="random"),
        lambda side: alb.RandomCrop(most(side), most(side)),
        lambda side: v2.RandomCrop(most(side)),
        lambda x, side: dali.fn.crop(
            x, crop=[most(side)] * 2, crop_pos_x=dali.fn.random.uniform(range=[0, 1])
        ),
    ),
    Row(
        "center_crop",
        lambda x, side: fn.center_crop(x, crop=most(side)),
        lambda side: alb.CenterCrop(most(side), most(side)),
        lambda side: v2.CenterCrop(most(side)),
        lambda x, side: dali.fn.crop(x, crop=[most(side)] * 2),
    ),
    Row(
        "crop, padded",
        lambda x, side: fn.crop(x, crop=side, position="random", padding=side // 8),
        lambda side: alb.Compose([alb.Pad(side // 8), alb.RandomCrop(side, side)]),
        lambda side: v2.RandomCrop(side, side // 8),
        lambda x, side: dali.fn.slice(
            x,
            start=dali.fn.random.uniform(range=[-side // 8, side // 8], shape=2, dtype=dali.types.INT32),
            shape=[side, side],
            out_of_bounds_policy="pad",
        ),
    ),
    Row(
        "pad",
        lambda x, side: fn.pad(x, padding=side // 8),
        lambda side: alb.Pad(side // 8),
        lambda side: v2.Pad(side // 8),
        lambda x, side: dali.fn.crop(x, crop=[side * 5 // 4] * 2, out_of_bounds_policy="pad"),
    ),
    Row(
        "zoom_out",
        lambda x, side: fn.zoom_out(x, scale=1.5),
        lambda side: alb.PadIfNeeded(side * 3 // 2, side * 3 // 2, position="random"),
        lambda side: v2.RandomZoomOut(side_range=(1.5, 1.5), p=1),
    ),
    Row(
        "flip",
        lambda x, side: fn.flip(x, horizontal=1),
        lambda side: alb.HorizontalFlip(p=1),
        lambda side: v2.RandomHorizontalFlip(p=1),
        lambda x, side: dali.fn.flip(x),
    ),
    Row(
        "rotate90",
        lambda x, side: fn.rotate90(x, turns=1),
        lambda side: lambda image: {"image": alb.RandomRotate90().apply(image, factor=1)},
        lambda side: v2.RandomRotation((90, 90), expand=True),
        lambda x, side: dali.fn.rotate(x, angle=90, interp_type=dali.types.INTERP_NN),
    ),
    Row(
        "transpose",
        lambda x, side: fn.transpose(x, perm=(1, 0, 2)),
        lambda side: alb.Transpose(p=1),
        dali=lambda x, side: dali.fn.transpose(x, perm=[1, 0, 2]),
    ),
    Row(
        "transpose, to planes",
        lambda x, side: fn.transpose(x, perm=(2, 0, 1)),
        dali=lambda x, side: dali.fn.transpose(x, perm=[2, 0, 1]),
    ),
    Row(
        "resize, shrinking",
        lambda x, side: fn.resize(x, size=side * 5 // 8),
        lambda side: alb.Resize(side * 5 // 8, side * 5 // 8, cv2.INTER_AREA),
        lambda side: v2.Resize(side * 5 // 8),
        lambda x, side: dali.fn.resize(x, size=[side * 5 // 8] * 2),
    ),
    resize("resize, linear", 10, "bilinear", cv2.INTER_LINEAR, "INTERP_LINEAR"),
    resize("resize, cubic", 10, "bicubic", cv2.INTER_CUBIC, "INTERP_CUBIC"),
    resize("resize, nearest", 10, "nearest", cv2.INTER_NEAREST, "INTERP_NN"),
    Row(
        "random_resized_crop",
        lambda x, side: fn.random_resized_crop(x, size=side),
        lambda side: alb.RandomResizedCrop((side, side)),
        lambda side: v2.RandomResizedCrop(side),
        lambda x, side: dali.fn.random_resized_crop(x, size=side),
    ),
    Row(
        "letterbox",
        lambda x, side: fn.letterbox(x, size=(side * 5 // 4, side * 3 // 2)),
        lambda side: alb.Compose(
            [alb.LongestMaxSize(side * 5 // 4), alb.PadIfNeeded(side * 5 // 4, side * 3 // 2, fill=114)]
        ),
        lambda side: v2.Compose([v2.Resize(side * 5 // 4), v2.Pad([side // 8, 0], 114)]),
    ),
    Row(
        "resize_mirror_normalize",
        lambda x, side: fn.resize_mirror_normalize(x, size=most(side), mirror=1, stats="imagenet"),
        torchvision=lambda side: v2.Compose(
            [v2.Resize(most(side)), v2.RandomHorizontalFlip(1), *torchvision_normalize()]
        ),
        dali=lambda x, side: dali.fn.crop_mirror_normalize(
            dali.fn.resize(x, size=[most(side)] * 2), mirror=1, **SCALED
        ),
    ),
    Row(
        "normalize",
        lambda x, side: fn.normalize(x, stats="imagenet"),
        lambda side: planar(alb.Normalize()),
        lambda side: v2.Compose(torchvision_normalize()),
        lambda x, side: dali.fn.crop_mirror_normalize(x, **SCALED),
    ),
    Row(
        "normalize, by itself",
        lambda x, side: fn.normalize(x, output_layout="nhwc"),
        lambda side: alb.Normalize(normalization="image"),
        dali=lambda x, side: dali.fn.normalize(x),
    ),
    Row(
        "crop_mirror_normalize",
        lambda x, side: fn.crop_mirror_normalize(x, crop=most(side), mirror=1, stats="imagenet"),
        lambda side: planar(
            alb.Compose([alb.CenterCrop(most(side), most(side)), alb.HorizontalFlip(p=1), alb.Normalize()])
        ),
        lambda side: v2.Compose(
            [v2.CenterCrop(most(side)), v2.RandomHorizontalFlip(1), *torchvision_normalize()]
        ),
        lambda x, side: dali.fn.crop_mirror_normalize(x, crop=[most(side)] * 2, mirror=1, **SCALED),
    ),
]
