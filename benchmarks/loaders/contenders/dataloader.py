"""torch's DataLoader, as torchvision and Albumentations both use it."""

from collections.abc import Callable

import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.work import MEAN, STD, Loader, Work

_SCALE = torch.from_numpy(1 / (255 * STD)).view(3, 1, 1)
_OFFSET = torch.from_numpy(-MEAN / STD).view(3, 1, 1)


def _collate_normalised(samples: list[tuple[torch.Tensor, int]]) -> tuple[torch.Tensor, torch.Tensor]:
    """Normalise straight into the shared batch: faster than either library's `Normalize`, then stacking."""
    images, labels = zip(*samples, strict=True)
    memory = torch.UntypedStorage._new_shared(
        4 * len(images) * images[0].numel()
    )  # as `default_collate` does
    batch = torch.empty(0).set_(memory).view(len(images), *images[0].shape)
    for slot, image in zip(batch, images, strict=True):
        slot.copy_(image).mul_(_SCALE).add_(_OFFSET)
    return batch, torch.tensor(labels)


def folder_loader(work: Work, load: Callable[[str], torch.Tensor]) -> Loader:
    """`load` turns a path into an augmented uint8 CHW tensor."""
    return DataLoader(
        ImageFolder(work.folder, loader=load),
        work.batch_size,
        shuffle=JOBS[work.job].shuffled,
        num_workers=work.threads,
        collate_fn=_collate_normalised,
        persistent_workers=True,
    )
