"""Albumentations on pictures that OpenCV decodes. Its default resize does not antialias, which is faster."""

from collections.abc import Sequence

import albumentations as alb
import cv2
import numpy as np
import torch
from albumentations.pytorch import ToTensorV2

from benchmarks.loaders import jobs
from benchmarks.loaders.contenders.annotated_albumentations import LOADERS
from benchmarks.loaders.contenders.dataloader import folder_loader, shared_batch, torch_loader
from benchmarks.loaders.contenders.paired_opencv import pair_loader
from benchmarks.loaders.data import read_arrays
from benchmarks.loaders.work import CIFAR_FILL, CIFAR_MEAN, CIFAR_STD, Loader, Work

_TRAIN = [alb.RandomResizedCrop((224, 224)), alb.HorizontalFlip()]
HEAVY = [
    *_TRAIN,
    alb.Rotate(15, p=1),
    alb.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1),
    alb.GaussianBlur((7, 7), (0.1, 2), p=1),
]
_SIMCLR = [
    *_TRAIN,
    alb.ColorJitter(0.8, 0.8, 0.8, 0.2, p=0.8),
    alb.ToGray(p=0.2),
    alb.GaussianBlur((23, 23), (0.1, 2), p=0.5),
]
# The nearest to each of the recipe's effects, in its order. A comment says how one differs.
_EFFECTS = [
    alb.RandomBrightnessContrast((0, 0.1), (-0.9, 0.95)),
    alb.RandomBrightnessContrast(0, (-0.9, 0.95)),  # about 0, and not a grey level
    alb.RandomBrightnessContrast(0, (0.11, 0.93)),
    alb.RandomGamma((30, 700)),
    alb.HueSaturationValue(180, 0, 0),
    alb.HueSaturationValue(0, 100, 0),  # adds to the saturation, and does not multiply it
    alb.HueSaturationValue((2, 85), (-100, -50), 100),  # likewise, and to the value
    alb.RGBShift(99, 0, 99),  # draws red and blue apart
    alb.Illumination("gaussian", effect_type="darken"),  # a dark spot, and not dark edges
    alb.Blur((3, 3)),
    alb.Downscale((0.5, 0.5), {"downscale": cv2.INTER_LINEAR, "upscale": cv2.INTER_NEAREST}),
    alb.GlassBlur(0.1, 2, 1),  # swaps neighbours, between two slight blurs
    alb.SaltAndPepper((0.01, 0.1)),
    alb.RandomSnow(),  # bleaches, and draws no flakes
    alb.RandomRain(blur_value=1),
    alb.PlasmaBrightnessContrast((0.1, 0.5), (-0.5, -0.1)),  # pale banks; RandomFog is far more work
    alb.Rotate((0, 180)),
    alb.OpticalDistortion(mode="fisheye"),  # a milder lens
]


def _dino_view(size: int, area: tuple[float, float], blur: float, solarize: float = 0) -> list:
    return [
        alb.RandomResizedCrop((size, size), area, interpolation=cv2.INTER_CUBIC),
        alb.HorizontalFlip(),
        alb.ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8),
        alb.ToGray(p=0.2),
        alb.GaussianBlur(0, (0.1, 2), p=blur),
        *([alb.Solarize(p=solarize)] if solarize else []),
    ]


_VIEWS = {  # The steps of each.
    "train": [_TRAIN],
    "val": [[alb.SmallestMaxSize(256), alb.CenterCrop(224, 224)]],
    "heavy": [HEAVY],
    "wrapped": [HEAVY],
    "simclr": [_SIMCLR] * 2,
    "dino": [
        _dino_view(224, (0.32, 1), 1),
        _dino_view(224, (0.32, 1), 0.1, 0.2),
        *[_dino_view(96, (0.05, 0.32), 0.5)] * 8,
    ],
    "rocal_effects": [[alb.SmallestMaxSize(224), alb.CenterCrop(224, 224), alb.OneOf(_EFFECTS, p=1)]],
}


def _cifar10(work: Work) -> Loader:
    images, labels = read_arrays(work.folder)
    transform = alb.Compose(
        [
            alb.HorizontalFlip(),
            alb.Pad(4, CIFAR_FILL),
            alb.RandomCrop(32, 32),
            alb.CoarseDropout((1, 1), (8, 8), (8, 8), CIFAR_FILL, p=1),
        ]
    )
    mean, std = (torch.from_numpy(255 * values).view(3, 1, 1) for values in (CIFAR_MEAN, CIFAR_STD))

    def collate(chosen: Sequence[int]) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = np.stack([transform(image=image)["image"] for image in images[chosen]])
        planes = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        return shared_batch(planes).copy_(planes).sub_(mean).div_(std), torch.from_numpy(labels[chosen])

    return torch_loader(work, range(len(images)), collate)


def _from_files(work: Work) -> Loader:
    end = [ToTensorV2()] if jobs.JOBS[work.job].normalised else []
    transforms = [alb.Compose([*steps, *end]) for steps in _VIEWS[work.job]]

    def load(path: str) -> object:
        image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        views = [transform(image=image)["image"] for transform in transforms]
        return views if len(views) > 1 else views[0]

    return folder_loader(work, load)


JOBS = dict.fromkeys(_VIEWS, _from_files) | {"cifar10": _cifar10, "super_resolution": pair_loader} | LOADERS


def open_loader(work: Work) -> Loader:
    cv2.setNumThreads(0)  # The workers are the parallelism.
    return JOBS[work.job](work)
