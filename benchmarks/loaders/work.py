"""What a contender is asked to do, and what it hands back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


@dataclass(frozen=True)
class Work:
    job: str
    folder: Path  # Class folders that hold a whole number of batches.
    batch_size: int
    threads: int
    scratch: Path  # Removed after the comparison.


Loader = Iterable[Sequence[torch.Tensor]]  # Each pass is an epoch of batches: images first, labels last.
OpenLoader = Callable[[Work], Loader]
