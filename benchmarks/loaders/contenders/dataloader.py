"""torch's DataLoader, as torchvision and Albumentations both use it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision.datasets import ImageFolder

from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.work import MEAN, STD, Loader, Work

_SCALE = torch.from_numpy(1 / (255 * STD)).view(3, 1, 1)
_OFFSET = torch.from_numpy(-MEAN / STD).view(3, 1, 1)


def shared_batch(samples: Sequence[torch.Tensor], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Room for the samples in shared memory, as `default_collate` makes it."""
    memory = torch.UntypedStorage._new_shared(dtype.itemsize * len(samples) * samples[0].numel())
    return torch.empty(0, dtype=dtype).set_(memory).view(len(samples), *samples[0].shape)


def normalise_into(batch: torch.Tensor, images: Iterable[torch.Tensor]) -> torch.Tensor:
    """An image at a time, which stays in the processor's cache for all three passes."""
    for slot, image in zip(batch, images, strict=True):
        slot.copy_(image).mul_(_SCALE).add_(_OFFSET)
    return batch


def stack_normalised(images: Sequence[torch.Tensor]) -> torch.Tensor:
    """Normalise straight into the shared batch: faster than either library's `Normalize`, then stacking."""
    return normalise_into(shared_batch(images), images)


class _Repeating(RandomSampler):
    """Repeated augmentation: the epoch keeps its length."""

    def __init__(self, dataset: Dataset, repeats: int) -> None:
        super().__init__(dataset)
        self._repeats = repeats

    def __iter__(self) -> Iterator[int]:
        order = list(super().__iter__())
        return (order[place // self._repeats] for place in range(len(order)))


def folder_loader(work: Work, load: Callable[[str], Any], finish: Callable = lambda *batch: batch) -> Loader:
    """`load` turns a path into an augmented uint8 CHW tensor, or a list of them.

    For a job that does not normalise, it gives the HWC array.

    `finish` gets the normalised images and their labels, in the worker.
    """

    def collate(samples: list[tuple[Any, int]]) -> Any:
        images, labels = zip(*samples, strict=True)
        if isinstance(images[0], list):
            return [*map(stack_normalised, zip(*images, strict=True))], torch.tensor(labels)
        return finish(stack_normalised(images), torch.tensor(labels))

    return torch_loader(
        work, ImageFolder(work.folder, loader=load), collate if JOBS[work.job].normalised else None
    )


def torch_loader(work: Work, dataset: Dataset, collate: Callable | None) -> Loader:
    job = JOBS[work.job]
    return DataLoader(
        dataset,
        work.batch_size,
        sampler=_Repeating(dataset, job.repeats) if job.shuffled else None,
        num_workers=work.threads,
        collate_fn=collate,
        persistent_workers=True,
    )
