"""`Source`, the interface that every data set has."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.classes import NO_LABEL, like_training, relabelled
from rocal_py.sources.fields import ArrayField, Field, annotation_fields

AnyField = TypeVar("AnyField", bound=Field)


class Source(ABC):
    """A data set: a numbered list of samples, each of which has the same named `fields`.

    It pickles, and any thread may call it.
    """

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

    @functools.cached_property
    def fields(self) -> Mapping[str, Field]:
        """The parts of a sample, by name. Every source has an `image` and `labels`."""
        annotated = annotation_fields(self.annotations) if self.annotations else {}
        return {"labels": ArrayField("labels", self.labels), **annotated, **self._own_fields()}

    def field(self, name: str, stored_as: type[AnyField]) -> AnyField | None:
        """Returns the field of this name, or None if the samples have none of this class."""
        field = self.fields.get(name)
        return field if isinstance(field, stored_as) else None

    @abstractmethod
    def _own_fields(self) -> dict[str, Field]:
        """Returns the `image` field, and any other that the labels and annotations do not give."""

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
