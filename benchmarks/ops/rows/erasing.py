"""Erasing and mixing."""

import albumentations as alb
import torch
from torchvision.transforms import v2

from benchmarks.ops.rows import Row, dali
from rocal_py import fn, types


def dali_cutout(images, side):
    anchor = dali.fn.random.uniform(range=[0, side - side // 4], shape=2)
    return dali.fn.erase(images, anchor=anchor, shape=[side // 4] * 2, axis_names="HW")


ROWS = [
    Row(
        "random_erase",
        lambda x, side: fn.random_erase(x),
        lambda side: alb.Erasing(p=1),
        lambda side: v2.RandomErasing(p=1),
    ),
    Row(
        "random_erase, cutout",
        lambda x, side: fn.random_erase(x, size=side // 4),
        lambda side: alb.CoarseDropout((1, 1), (side // 4,) * 2, (side // 4,) * 2, p=1),
        dali=dali_cutout,
    ),
    Row(
        "random_erase, noise",
        lambda x, side: fn.random_erase(x, noise=True),
        lambda side: alb.Erasing(fill="random", p=1),
        lambda side: v2.RandomErasing(p=1, value="random"),
    ),
    Row(
        "grid_mask",
        lambda x, side: fn.grid_mask(x, tile=side // 4, ratio=0.5),
        lambda side: alb.GridDropout(0.5, holes_number_xy=(4, 4), p=1),
        dali=lambda x, side: dali.fn.grid_mask(
            x,
            tile=side // 4,
            ratio=0.5,
            shift_x=dali.fn.random.uniform(range=[0, side // 4]),
            shift_y=dali.fn.random.uniform(range=[0, side // 4]),
        ),
    ),
    Row(  # torchvision blends only floats
        "mixup",
        lambda x, side: fn.mixup(fn.copy(x, output_dtype=types.FLOAT), num_classes=10),
        torchvision_batch=lambda side: v2.Compose([v2.ToDtype(torch.float32), v2.MixUp(num_classes=10)]),
    ),
    Row(
        "cutmix",
        lambda x, side: fn.cutmix(x, num_classes=10),
        torchvision_batch=lambda side: v2.CutMix(num_classes=10),
    ),
]
