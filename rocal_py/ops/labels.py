"""Class labels. They travel with the image, so that an op that mixes images can mix them too."""

from dataclasses import dataclass
from typing import Annotated, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.kernels.plan import PerSample
from rocal_py.ops.arguments import Within
from rocal_py.ops.chunk import Chunk, Table
from rocal_py.ops.declare import op
from rocal_py.ops.image import Image

ClassCount = Annotated[int, Within(0, 2**24)]
"""0 takes the number from the data set."""


@dataclass(frozen=True)
class Labels:
    rows: NDArray[Any]

    def follow(self, before: Image, after: Image) -> Self:
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        return type(self)(np.where(chosen, self.rows.T, other.rows.T).T)


@op(role="accessor")
def labels(image: Image) -> Table:
    """The label of each image."""
    return Table(cast(Labels, image.annotations["labels"]).rows)


@op
def one_hot(labels: Table, *, chunk: Chunk, num_classes: ClassCount = 0) -> Table:
    """Label k becomes a row of int32 zeros with a 1 at k."""
    return Table(one_hot_rows(labels.rows, class_count(chunk, num_classes)).astype(np.int32))


def class_count(chunk: Chunk, given: int) -> int:
    if given or chunk.source is None:
        return given or 1
    if not chunk.source.classes:
        raise GraphError("the data set does not name its classes; give `num_classes`")
    return len(chunk.source.classes)


def one_hot_rows(labels: Any, count: int) -> NDArray[np.bool_]:
    if not isinstance(labels, np.ndarray) or labels.ndim != 1 or labels.dtype.kind not in "iu":
        raise GraphError("it needs one whole number as the label of each image")
    if len(beyond := labels[(labels < 0) | (labels >= count)]):
        raise GraphError(f"the label {beyond[0]} is not one of {count} classes; raise `num_classes`")
    return np.equal.outer(labels, np.arange(count))
