"""The jobs. To add one, name it here and in the `JOBS` of each module of contenders/ that can do it."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.loaders.checks import check_centre_crops, check_random_crops
from benchmarks.loaders.work import OpenLoader, Work


@dataclass(frozen=True)
class Job:
    summary: str
    check: Callable[
        [OpenLoader, Work], str
    ]  # Raises if a contender does other work; else says what it found.
    shuffled: bool = True
    batch_size: int = 50
    shape: tuple[int, ...] = (3, 224, 224)


JOBS = {
    "train": Job("random resized crop 224, flip, normalise", check_random_crops),
    "val": Job("resize 256, centre crop 224, normalise", check_centre_crops, shuffled=False),
}
