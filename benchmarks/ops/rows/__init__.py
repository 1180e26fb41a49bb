"""The rows of the benchmark. Each module here is a family, with a list `ROWS`."""

from collections.abc import Callable
from dataclasses import dataclass

try:
    from nvidia import dali
except ImportError:  # it is built for Linux alone
    dali = None


@dataclass(frozen=True)
class Row:
    """One job in each library that can do it. `side` is that of the square RGB uint8 input.

    `ours(image, side)` and `dali(images, side)` give a graph's output. `albumentations(side)` and
    `torchvision(side)` give a transform, which must always apply. That of `torchvision_batch(side)` takes a
    batch and its labels.
    """

    name: str
    ours: Callable
    albumentations: Callable | None = None
    torchvision: Callable | None = None
    dali: Callable | None = None
    torchvision_batch: Callable | None = None
