"""torchvision's v2 transforms on uint8 tensors, the fast path that its documentation recommends."""

import random
from collections.abc import Callable

import torch
from PIL import Image, ImageFilter
from torchvision.io import decode_image
from torchvision.transforms import v2

from benchmarks.loaders.contenders.annotated_torchvision import LOADERS
from benchmarks.loaders.contenders.dataloader import folder_loader
from benchmarks.loaders.work import Loader, Work

_LINEAR, _CUBIC = v2.InterpolationMode.BILINEAR, v2.InterpolationMode.BICUBIC


def _pillow_blur(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


def _dino_view(size: int, area: tuple[float, float], blur: float, solarize: float = 0) -> v2.Compose:
    """After the crop it works on a Pillow image, whose blur makes this the faster way."""
    return v2.Compose(
        [
            v2.RandomResizedCrop(size, area, interpolation=_CUBIC),
            v2.RandomHorizontalFlip(),
            v2.ToPILImage(),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            v2.RandomGrayscale(0.2),
            v2.RandomApply([_pillow_blur], blur),
            *([v2.RandomSolarize(128, solarize)] if solarize else []),
            v2.PILToTensor(),
        ]
    )


_DINO = [_dino_view(224, (0.32, 1), 1), _dino_view(224, (0.32, 1), 0.1, 0.2)]
_DINO += [_dino_view(96, (0.05, 0.32), 0.5)] * 8
_TRAIN = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
_SIMCLR = v2.Compose(
    [
        *_TRAIN,
        v2.ToPILImage(),
        v2.RandomApply([v2.ColorJitter(0.8, 0.8, 0.8, 0.2)], 0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([_pillow_blur], 0.5),
        v2.PILToTensor(),
    ]
)

JOBS = {
    "train": _TRAIN,
    "val": [v2.Resize(256), v2.CenterCrop(224)],
    "heavy": [
        *_TRAIN,
        v2.RandomRotation(15, _LINEAR),
        v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        v2.GaussianBlur(7),
    ],
    "resnet50_v2": [
        v2.RandomResizedCrop(176),
        v2.RandomHorizontalFlip(),
        v2.TrivialAugmentWide(interpolation=_LINEAR),
    ],
    "dino": [lambda image: [view(image) for view in _DINO]],
    "simclr": [lambda image: [_SIMCLR(image), _SIMCLR(image)]],
    **LOADERS,
}


def _erase_and_mix(classes: int) -> Callable:
    erase = v2.RandomErasing(0.1, inplace=True)
    mix = v2.RandomChoice(
        [v2.MixUp(alpha=0.2, num_classes=classes), v2.CutMix(alpha=1.0, num_classes=classes)]
    )

    def finish(images: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        for image in images:
            erase(image)
        return mix(images, labels)

    return finish


def open_loader(work: Work) -> Loader:
    if work.job in LOADERS:
        return LOADERS[work.job](work)
    transform = v2.Compose(JOBS[work.job])
    finish = [_erase_and_mix(work.classes)] if work.job == "resnet50_v2" else []
    return folder_loader(work, lambda path: transform(decode_image(path, "RGB")), *finish)
