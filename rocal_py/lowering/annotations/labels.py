"""Class labels as an annotation of an image, so that an op that mixes images can mix them too."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Move
from rocal_py.plan.plan import PerSample
from rocal_py.sources.classes import NO_LABEL


@dataclass(frozen=True)
class Labels:
    rows: NDArray[Any]
    classes: int = 0
    """Once class numbers have become a weight for each class, how many there are."""
    smoothing: float = 0.0
    """Applied on the way out, so that it counts once, and for unmixed samples too."""
    placed: str = ""
    """What shows that the labels may lie on the image, such as their name."""

    def follow(self, move: Move) -> Self:
        if self.placed or self.rows.ndim > 2:
            what = self.placed or f"of shape {self.rows.shape[1:]}"
            raise GraphError(
                f"it moves the image, but not its label {what}, which may be a mask, boxes or points; "
                "read those with readers.paired, coco, voc or yolo. Give any other label flat, and in a data "
                "set as {'image': ..., 'label': ...}"
            )
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        own, other = self._like(other), other._like(self)
        return replace(own, rows=np.where(chosen, own.rows.T, other.rows.T).T)

    def softened(self, chunk: Chunk, num_classes: int, smoothing: float) -> Self:
        """As float32 that can be mixed. Labels that are no class numbers keep their shape."""
        if chunk.source and not chunk.source.labelled:
            return replace(self, rows=self.rows.astype(np.float32))  # still -1, however they are mixed
        if self.classes or _are_class_numbers(self.rows):
            return self._weights(class_count(chunk, num_classes or self.classes), smoothing)
        if smoothing or num_classes:
            raise GraphError("`smoothing` and `num_classes` need one whole number as the label of each image")
        return replace(self, rows=self.rows.astype(np.float32))

    def mixed(self, partners: NDArray[np.intp], share: PerSample) -> Self:
        """With this `share` of each partner's label."""
        own, share = self.rows.T, np.float32(share)
        return replace(self, rows=(own + share * (self.rows[partners].T - own)).T)

    def _like(self, other: Self) -> Self:
        """A batch's labels have one form, whichever samples get mixed."""
        if other.classes:
            return self._weights(other.classes, other.smoothing)
        return replace(self, rows=self.rows.astype(np.float32)) if other.rows.dtype == np.float32 else self

    def _weights(self, classes: int, smoothing: float) -> Self:
        for name, own, given in (
            ("num_classes", self.classes, classes),
            ("smoothing", self.smoothing, smoothing),
        ):
            if own and given and own != given:
                raise GraphError(
                    f"`{name}` is {own} in one mixing op and {given} in another; make them agree"
                )
        rows = self.rows if self.classes else one_hot_rows(self.rows, classes).astype(np.float32)
        return type(self)(rows, classes, smoothing or self.smoothing)


def class_count(chunk: Chunk, given: int) -> int:
    if given or chunk.source is None:
        return given or 1
    if not chunk.source.classes:
        raise GraphError("the data set does not name its classes; give `num_classes`")
    return len(chunk.source.classes)


def one_hot_rows(labels: Any, count: int) -> NDArray[np.bool_]:
    if not _are_class_numbers(labels):
        raise GraphError("it needs one whole number as the label of each image")
    if (labels == NO_LABEL).any():
        raise GraphError(
            "it needs a class for each image, but the data set gives the label -1, which is none"
        )
    if len(beyond := labels[(labels < 0) | (labels >= count)]):
        raise GraphError(f"the label {beyond[0]} is not one of {count} classes; raise `num_classes`")
    return np.asarray(np.equal.outer(labels, np.arange(count)))


def _are_class_numbers(labels: Any) -> bool:
    return isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype.kind in "iu"
