"""What a contender is asked to do, and what it hands back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)
CIFAR_MEAN = np.array([0.4914, 0.4822, 0.4465], np.float32)
CIFAR_STD = np.array([0.2023, 0.1994, 0.2010], np.float32)
CIFAR_FILL = tuple(round(255 * mean) for mean in CIFAR_MEAN)


@dataclass(frozen=True)
class Work:
    job: str
    folder: Path  # Class folders that hold a whole number of batches.
    batch_size: int
    threads: int
    scratch: Path  # Removed after the comparison.

    @property
    def classes(self) -> int:
        return len(list(self.folder.iterdir()))


Loader = Iterable[Sequence[torch.Tensor]]  # Each pass is an epoch of batches: images first, labels last.
OpenLoader = Callable[[Work], Loader]


def views_of(batch: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """A job with several views of each picture gives them as a list."""
    return batch[0] if isinstance(batch[0], list) else [batch[0]]
