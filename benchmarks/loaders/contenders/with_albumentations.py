"""Albumentations on pictures that OpenCV decodes. Its default resize does not antialias, which is faster."""

import albumentations as alb
import cv2
from albumentations.pytorch import ToTensorV2

from benchmarks.loaders.contenders.annotated_albumentations import LOADERS
from benchmarks.loaders.contenders.dataloader import folder_loader
from benchmarks.loaders.work import Loader, Work

JOBS = {
    "train": [alb.RandomResizedCrop((224, 224)), alb.HorizontalFlip()],
    "val": [alb.SmallestMaxSize(256), alb.CenterCrop(224, 224)],
    "heavy": [
        alb.RandomResizedCrop((224, 224)),
        alb.HorizontalFlip(),
        alb.Rotate(15, p=1),
        alb.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1),
        alb.GaussianBlur((7, 7), (0.1, 2), p=1),
    ],
    **LOADERS,
}


def open_loader(work: Work) -> Loader:
    cv2.setNumThreads(0)  # The workers are the parallelism.
    if work.job in LOADERS:
        return LOADERS[work.job](work)
    transform = alb.Compose([*JOBS[work.job], ToTensorV2()])
    return folder_loader(work, lambda path: transform(image=cv2.imread(path, cv2.IMREAD_COLOR_RGB))["image"])
