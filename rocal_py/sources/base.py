"""What the engine needs from a data set."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.classes import NO_LABEL, like_training, relabelled


class Source(ABC):
    """An indexable data set of encoded images. It pickles, and any thread may call it."""

    labels: NDArray[np.int64]
    labelled = True
    """Whether the data set labels its samples. If not, each label is -1."""
    classes: tuple[str, ...]
    """The name of each label; empty where the data set gives no names."""
    annotations: Annotations | None = None
    """Where there are objects or masks, `classes` names their labels, and the samples have none."""
    sequential = False
    """Whether it can be read only once an epoch, and in order."""
    selected: NDArray[np.int64] | None = None
    """The samples of the split that the reader was asked for, where one file holds several."""

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def name(self, sample: int) -> str:
        """What messages call the sample: its path, if it has one."""

    def names(self, ids: NDArray[np.int64]) -> list[str]:
        return [self.name(sample) for sample in ids.tolist()]

    def key(self, sample: int) -> str:
        """Its name within the data set, wherever that is mounted."""
        return str(sample)

    @property
    def location(self) -> str:
        """The same text for all readers of one data set."""
        return self.digest()

    def release(self, epoch: int, before: int) -> None:  # noqa: B027
        """Tells a sequential source that a pass has no more need of the samples before this one."""

    @abstractmethod
    def read(self, sample: int) -> bytes:
        """The encoded image. A `SourceError` names the sample and is chained from the `OSError`."""

    def read_raw(self, sample: int, size: int) -> bytes:
        """A sample that is bare pixels, of this many bytes. Of a larger one it may give only a few more."""
        return self.read(sample)

    def local_files(self) -> tuple[str, NDArray[np.uint8], NDArray[np.int64]] | None:
        """If `read` only reads files of this machine: their folder, their names, and where each starts."""
        return None

    @abstractmethod
    def stamp(self, sample: int) -> bytes | None:
        """16 bytes that change whenever the content may have, or None if it must not be cached."""

    @abstractmethod
    def digest(self) -> str:
        """Identifies the names, their order and their labels, wherever the data set is mounted."""

    def released_digests(self) -> Iterator[str]:
        """What release 0.1.0 gave as the `digest`, where that differs. States that it saved hold those."""
        return iter(())

    def _go_unlabelled(self, count: int) -> None:
        self.labels = np.broadcast_to(np.int64(NO_LABEL), count)
        self.labelled = False

    def _number_like(self, training: tuple[str, ...]) -> None:
        """Gives a held-out split the labels that its classes have in the training split."""
        if (classes := like_training(self.classes, training)) != self.classes:
            self.labels = relabelled(self.labels, self.classes, classes, self.name(0))
            self.classes = classes

    def _annotate(self, annotations: Annotations, strict: bool) -> None:
        """An unusable annotation is an error now if `strict`, or if no sample is left for `on_error`."""
        self.annotations = annotations
        if annotations.faults and (strict or len(annotations.faults) == len(self)):
            raise SourceError(annotations.faults[min(annotations.faults)])
