"""Pairs for super-resolution, with OpenCV and NumPy as in BasicSR: Albumentations crops no larger partner."""

import random

import cv2
import numpy as np
import torch

from benchmarks.loaders.contenders.dataloader import shared_batch, torch_loader
from benchmarks.loaders.pairs import CROP, SCALE, write_pairs
from benchmarks.loaders.work import Loader, Work


def _crops(paths: tuple[str, str]) -> list[torch.Tensor]:
    low, high = (cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in paths)
    top, left = (random.randint(0, side - CROP) for side in low.shape[:2])
    flip, transposed = random.choice([None, 0, 1, -1]), random.random() < 0.5

    def cut(image: np.ndarray, scale: int) -> torch.Tensor:
        image = image[scale * top : scale * (top + CROP), scale * left : scale * (left + CROP)]
        image = image if flip is None else cv2.flip(image, flip)
        return torch.from_numpy(cv2.transpose(image) if transposed else image).permute(2, 0, 1)

    return [cut(low, 1), cut(high, SCALE)]


def _collate(chosen: list[tuple[str, str]]) -> list[torch.Tensor]:
    batches = []
    for images in zip(*map(_crops, chosen), strict=True):
        batches.append(shared_batch(images))
        for slot, image in zip(batches[-1], images, strict=True):
            slot.copy_(image).mul_(1 / 255)
    return batches


def pair_loader(work: Work) -> Loader:
    low, high = write_pairs(work)
    return torch_loader(work, [(str(path), str(high / path.name)) for path in low.iterdir()], _collate)
