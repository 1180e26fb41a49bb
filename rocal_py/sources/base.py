"""`Source`, the interface that every data set has."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.classes import NO_LABEL, align_with_training, remap_labels
from rocal_py.sources.fields import SPATIAL_KINDS, ArrayField, Field, annotation_fields

AnyField = TypeVar("AnyField", bound=Field)


class Source(ABC):
    """A data set: a numbered list of samples, each of which has the same named `fields`.

    A source can be pickled, and any thread may call it. An argument named `sample` is a sample's id.
    """

    labels: NDArray[np.int64]
    """The label of each sample."""
    labelled = True
    """Whether the data set labels its samples. If not, each label is -1."""
    classes: tuple[str, ...]
    """The name of each label; empty where the data set gives no names."""
    annotations: Annotations | None = None
    """The objects and masks, if any. `classes` then names their labels, and the samples have no labels."""
    sequential = False
    """Whether the data set can be read only once an epoch, and in order."""
    is_mutable = False
    """Whether it reads objects of the user's, which their program may change at any time."""
    selected: NDArray[np.int64] | None = None
    """The ids in the split that the reader was asked for, if one file holds several splits."""

    def __len__(self) -> int:
        return len(self.labels)

    @functools.cached_property
    def fields(self) -> Mapping[str, Field]:
        """The parts of a sample, by name. Every source has an `image` and `labels`."""
        annotated = annotation_fields(self.annotations) if self.annotations else {}
        return {"labels": ArrayField("labels", self.labels), **annotated, **self._own_fields()}

    def field(self, name: str, stored_as: type[AnyField]) -> AnyField | None:
        """Returns the field of this name, or None if there is none or it is no instance of `stored_as`."""
        field = self.fields.get(name)
        return field if isinstance(field, stored_as) else None

    @functools.cached_property
    def is_annotated(self) -> bool:
        """Whether a sample has anything that must move with its image, such as boxes or a second image."""
        others = (field for name, field in self.fields.items() if name != "image")
        return self.annotations is not None or any(field.kind in SPATIAL_KINDS for field in others)

    def values(self, name: str, ids: NDArray[np.int64]) -> NDArray[Any] | list[Any]:
        """Returns these samples' values of a field that no op moves. See `Field.values`."""
        if name not in self.fields:
            raise SourceError(f"the data set has no field '{name}'{suggest(name, self.fields)}")
        return self.fields[name].values(ids)

    @abstractmethod
    def _own_fields(self) -> dict[str, Field]:
        """Returns the `image` field, and any other that the labels and annotations do not give."""

    @abstractmethod
    def name(self, sample: int) -> str:
        """Returns what messages call the sample: its path, if it has one."""

    def names(self, ids: NDArray[np.int64]) -> list[str]:
        """Returns the `name` of each of these samples."""
        return [self.name(sample) for sample in ids.tolist()]

    def key(self, sample: int) -> str:
        """Returns the sample's name within the data set, which is the same wherever that is mounted."""
        return str(sample)

    @property
    def location(self) -> str:
        """A text that is the same for all readers of one data set."""
        return self.digest()

    def release(self, epoch: int, before: int) -> None:  # noqa: B027
        """Tells a sequential source that this epoch no longer needs the samples with ids below `before`."""

    @abstractmethod
    def digest(self) -> str:
        """Returns a fingerprint by which a saved state recognises its data set, wherever that is mounted.

        The fingerprint covers the samples' names, order and labels, as far as the source knows them.
        """

    def legacy_digests(self) -> Iterator[str]:
        """Yields what release 0.1.0 gave as the `digest`, if that differs, so that its states still load."""
        return iter(())

    def _set_unlabelled(self, count: int) -> None:
        """Marks the data set as `count` samples without labels."""
        self.labels = np.broadcast_to(np.int64(NO_LABEL), count)
        self.labelled = False

    def _renumber_like_training(self, training: tuple[str, ...]) -> None:
        """Gives a held-out split the labels that its classes have in the training split."""
        if (classes := align_with_training(self.classes, training)) != self.classes:
            self.labels = remap_labels(self.labels, self.classes, classes, self.name(0))
            self.classes = classes

    def _set_annotations(self, annotations: Annotations, strict: bool) -> None:
        """Sets the source's annotations.

        Raises:
            SourceError: A sample's annotations are unusable and `strict` is set, or those of all samples are,
                which leaves `on_error` no sample to use.
        """
        self.annotations = annotations
        if annotations.faults and (strict or len(annotations.faults) == len(self)):
            raise SourceError(annotations.faults[min(annotations.faults)])
