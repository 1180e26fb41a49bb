"""torch's DataLoader for pictures with boxes or masks."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from benchmarks.loaders.annotated import boxes_in, mask_path, sizes_of, write_voc
from benchmarks.loaders.contenders.dataloader import shared_batch, stack_normalised, torch_loader
from benchmarks.loaders.data import list_pictures
from benchmarks.loaders.work import Loader, Work

Boxed = tuple[str, np.ndarray]


def box_loader(work: Work, load: Callable[[Boxed, Callable[[], Boxed]], tuple]) -> Loader:
    """`load` takes a path with its boxes, and a way to draw others.

    It gives a uint8 CHW tensor, boxes, and any keypoints.
    """
    samples = [(str(path), boxes_in(size)) for path, size in sizes_of(work).items()]

    def collate(chosen: list[Boxed]) -> Any:
        loaded = [load(sample, lambda: random.choice(samples)) for sample in chosen]
        images, boxes, *keypoints = zip(*loaded, strict=True)
        batch = shared_batch(images)
        for slot, image in zip(batch, images, strict=True):
            slot.copy_(image).mul_(1 / 255)
        # Arrays, since each small tensor would cost a piece of shared memory.
        return batch, boxes, [np.ones(len(own), np.int64) for own in boxes], *keypoints

    return torch_loader(work, samples, collate)


def mask_loader(work: Work, load: Callable[[str, str], tuple[torch.Tensor, torch.Tensor]]) -> Loader:
    """`load` takes the paths of a picture and its mask, and gives both as uint8 tensors."""
    root, paths = write_voc(work), [path for path, _ in list_pictures(work.folder)]
    samples = [
        (str(path), str(mask_path(root, str(path.relative_to(work.folder).with_suffix("")))))
        for path in paths
    ]

    def collate(chosen: list[tuple[str, str]]) -> Any:
        images, masks = zip(*(load(*sample) for sample in chosen), strict=True)
        return stack_normalised(images), stack_masks(masks)

    return torch_loader(work, samples, collate)


def stack_masks(masks: Sequence[torch.Tensor]) -> torch.Tensor:
    batch = shared_batch(masks, torch.int64)
    for slot, mask in zip(batch, masks, strict=True):
        slot.copy_(mask)
    return batch
