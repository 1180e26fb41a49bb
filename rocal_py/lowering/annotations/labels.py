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
    """An annotation that holds each sample's label: a class number, a mixture of classes, or any array."""

    rows: NDArray[Any]
    mixed_classes: NDArray[Any] | None = None
    """For a mixture: the class whose weight each entry of `rows` is. One may come several times in a row.

    A weight for each of 1,000 classes would be most of the work of lowering, so only the output has that.
    """
    classes: int = 0
    """For a mixture, the number of classes; else 0."""
    smoothing: float = 0.0
    """Label smoothing. It is applied at the output, so that it counts once, and for unmixed samples too."""
    spatial_hint: str = ""
    """Why the labels may be boxes, masks or points, such as their name, for the error message; or empty."""

    def follow(self, move: Move) -> Self:
        """Returns the labels unchanged, or raises a `GraphError` if they may hold pixel coordinates."""
        if self.spatial_hint or self.rows.ndim > 2:
            what = self.spatial_hint or f"of shape {self.rows.shape[1:]}"
            raise GraphError(
                f"it moves the image, but not its label {what}, which may be a mask, boxes or points; "
                "give its kind in the `fields` of readers.dataset, or use readers.paired, coco, voc or yolo"
            )
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns these labels for the chosen samples, and those of `other` for the rest."""
        own = self._in_form_of(other)
        theirs = other._in_form_of(self)
        if not own.classes:
            return replace(own, rows=np.where(chosen, own.rows.T, theirs.rows.T).T)
        taken = np.reshape(chosen, (-1, 1))
        return own._weighted_sum(taken, theirs, ~taken)

    def output(self) -> NDArray[Any]:
        """Returns the labels as a batch has them. A mixture becomes a smoothed weight for each class."""
        if self.mixed_classes is None:
            return self.rows
        weights = _dense(self.rows, self.mixed_classes, self.classes)
        if self.smoothing:
            weights *= 1 - self.smoothing
            weights += self.smoothing / self.classes
        return weights

    def as_soft(self, chunk: Chunk, num_classes: int, smoothing: float) -> Self:
        """Returns the labels as float32, ready to be mixed.

        Class numbers become mixtures of one class. Other labels keep their shape.

        Args:
            chunk: The samples that the labels belong to.
            num_classes: The number of classes, or 0 for that of an earlier mixing op or of the data set.
            smoothing: The label smoothing, or 0 for that of an earlier mixing op, if any.

        Raises:
            GraphError: The labels do not suit `num_classes` or `smoothing`, an earlier mixing op gave
                other values, or the number of classes is unknown.
        """
        if chunk.source and not chunk.source.labelled:
            return replace(self, rows=self.rows.astype(np.float32))  # still -1, however they are mixed
        if self.classes or _are_class_numbers(self.rows):
            return self._as_mixtures(class_count(chunk, num_classes or self.classes), smoothing)
        if smoothing or num_classes:
            raise GraphError("`smoothing` and `num_classes` need one whole number as the label of each image")
        return replace(self, rows=self.rows.astype(np.float32))

    def mixed(self, partners: NDArray[np.intp], share: PerSample) -> Self:
        """Returns each label blended with its partner's, which gets the weight `share`."""
        share = np.reshape(np.float32(share), -1)
        if self.mixed_classes is None:
            own = self.rows.T
            return replace(self, rows=(own + share * (self.rows[partners].T - own)).T)
        theirs = replace(self, rows=self.rows[partners], mixed_classes=self.mixed_classes[partners])
        return self._weighted_sum(1 - share[:, None], theirs, share[:, None])

    def _weighted_sum(self, weight: NDArray[Any], other: Self, others_weight: NDArray[Any]) -> Self:
        """Returns a mixture of two mixtures."""
        rows = np.hstack([self.rows * weight, other.rows * others_weight])
        mixed_classes = np.hstack([self.mixed_classes, other.mixed_classes])  # type: ignore[list-item]
        if rows.shape[1] > self.classes:  # or each further op would double them
            rows = _dense(rows, mixed_classes, self.classes)
            mixed_classes = np.broadcast_to(np.arange(self.classes), rows.shape)
        return replace(self, rows=rows, mixed_classes=mixed_classes)

    def _in_form_of(self, other: Self) -> Self:
        """Converts the labels to the form of `other` if that is soft: a batch's labels have one form."""
        if other.classes:
            return self._as_mixtures(other.classes, other.smoothing)
        return replace(self, rows=self.rows.astype(np.float32)) if other.rows.dtype == np.float32 else self

    def _as_mixtures(self, classes: int, smoothing: float) -> Self:
        """Returns the labels as mixtures. The settings must agree with any earlier ones."""
        for name, own, given in (
            ("num_classes", self.classes, classes),
            ("smoothing", self.smoothing, smoothing),
        ):
            if own and given and own != given:
                raise GraphError(
                    f"`{name}` is {own} in one mixing op and {given} in another; make them agree"
                )
        if self.classes:
            return replace(self, smoothing=smoothing or self.smoothing)
        _check_class_numbers(self.rows, classes)
        return type(self)(np.ones((len(self.rows), 1), np.float32), self.rows[:, None], classes, smoothing)


def class_count(chunk: Chunk, given: int) -> int:
    """Returns `given`, or if that is 0 the data set's number of classes. With no data set yet, that is 1.

    Raises:
        GraphError: `given` is 0, and the data set does not name its classes.
    """
    if given or chunk.source is None:
        return given or 1
    if not chunk.source.classes:
        raise GraphError("the data set does not name its classes; give `num_classes`")
    return len(chunk.source.classes)


def one_hot_rows(labels: Any, count: int) -> NDArray[np.bool_]:
    """Returns class numbers as one-hot rows of `count` booleans.

    Raises:
        GraphError: A label is not one whole number from 0 to `count - 1`.
    """
    _check_class_numbers(labels, count)
    return np.asarray(np.equal.outer(labels, np.arange(count)))


def _dense(weights: NDArray[Any], classes: NDArray[Any], count: int) -> NDArray[np.float32]:
    """Returns mixtures as a weight for each of `count` classes."""
    rows = np.zeros((len(weights), count), np.float32)
    entries = np.arange(len(rows))[:, None], classes
    np.add.at(rows, entries, weights)
    rows[entries] = np.minimum(rows[entries], 1)  # rounding can pass 1, which `BCELoss` refuses
    return rows


def _check_class_numbers(labels: Any, count: int) -> None:
    if not _are_class_numbers(labels):
        raise GraphError("it needs one whole number as the label of each image")
    if (labels == NO_LABEL).any():
        raise GraphError(
            "it needs a class for each image, but the data set gives the label -1, which is none"
        )
    if len(out_of_range := labels[(labels < 0) | (labels >= count)]):
        raise GraphError(f"the label {out_of_range[0]} is not one of {count} classes; raise `num_classes`")


def _are_class_numbers(labels: Any) -> bool:
    return isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype.kind in "iu"
