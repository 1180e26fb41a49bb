"""What the engine needs from a data set."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from rocal_py.sources.annotations import Annotations


class Source(ABC):
    """An indexable data set of encoded images. It pickles, and any thread may call it."""

    labels: NDArray[np.int64]
    classes: tuple[str, ...]
    """The name of each label; empty where the data set gives no names."""
    annotations: Annotations | None = None
    """Where there are objects or masks, `classes` names their labels, and `labels` are zeros."""
    sequential = False
    """Whether it can be read only once an epoch, and in order."""

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def name(self, sample: int) -> str:
        """What messages call the sample: its path, if it has one."""

    def key(self, sample: int) -> str:
        """Its name within the data set, wherever that is mounted."""
        return str(sample)

    def release(self, epoch: int, before: int) -> None:  # noqa: B027
        """Tells a sequential source that a pass has no more need of the samples before this one."""

    @abstractmethod
    def read(self, sample: int) -> bytes:
        """The encoded image. A `SourceError` names the sample and is chained from the `OSError`."""

    def local_files(self) -> tuple[str, NDArray[np.uint8], NDArray[np.int64]] | None:
        """If `read` only reads files of this machine: their folder, their names, and where each starts."""
        return None

    @abstractmethod
    def stamp(self, sample: int) -> bytes | None:
        """16 bytes that change whenever the content may have, or None if it must not be cached."""

    @abstractmethod
    def digest(self) -> str:
        """Identifies the names, their order and their labels, wherever the data set is mounted."""
