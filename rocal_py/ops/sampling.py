"""The arguments that every reader takes. They say which samples an epoch holds, and in what order."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from rocal_py.arguments import Length, Within
from rocal_py.parameters.stream import Ids
from rocal_py.types import LastBatchPolicy

Buckets = tuple[tuple[Length, Length], ...]

SPLIT_ARGUMENTS = "val_fraction", "split_by", "stratify_by", "group_by", "group_pattern", "num_folds"
"""The arguments that the `train` and `val` readers of a data set must agree on, besides their `fold`."""


class Sampling(NamedTuple):
    """A reader's sampling arguments, which the engine's `Sampler` follows."""

    random_shuffle: bool = False
    """Whether every epoch has a new order."""
    shard: bool | None = None
    """Whether the ranks of a distributed job share out the samples. A shuffled reader does by default."""
    shard_id: Annotated[int, Within(0)] | None = None
    """Which of rocAL's `num_shards` shards to read, counting from 0."""
    num_shards: Annotated[int, Within(1)] | None = None
    stick_to_shard: bool = True
    """Whether every epoch reads the same one of rocAL's shards. Otherwise the shards rotate."""
    last_batch_policy: LastBatchPolicy | None = None
    """Whether a short last batch is filled, dropped or, by default, left partial."""
    repeats: Annotated[int, Within(1, 1000)] = 1
    """Repeated augmentation: an epoch keeps its length, and holds each of its samples this many times."""
    weights: Any = None
    """`balanced`, or a weight for each sample. An epoch is then drawn with replacement."""
    indices: Any = None
    """The ids of the samples to use."""
    split: Literal["train", "val"] | None = None
    """Which side of a hold-out split to read."""
    val_fraction: Annotated[float, Within(0, 1, open=True)] = 0.1
    """The share of the samples that `split` puts in `val`."""
    split_by: Literal["key", "position"] = "key"
    """What decides a sample's `split`: `key` is its path or its record's key, and `position` its id."""
    stratify_by: str | None = None
    """`labels`, or another field. Both sides of the `split` get each of its values in proportion."""
    group_by: str | None = None
    """`folder`, or a field. Samples that share it stay on one side of the `split`."""
    group_pattern: str | None = None
    """As `group_by`, with the group being what this regular expression finds in a sample's relative path."""
    num_folds: Annotated[int, Within(2, 1000)] | None = None
    """Makes the `split` one of so many for cross-validation, whose `val` sides hold each sample once."""
    fold: Annotated[int, Within(0)] | None = None
    """Which of the `num_folds` is `val`, counting from 0."""
    classes_per_batch: Annotated[int, Within(1)] | None = None
    """The P of P×K batches. It or K may be left out, since their product is the batch size."""
    samples_per_class: Annotated[int, Within(1)] | None = None
    """The K of P×K batches."""
    aspect_ratio_grouping: bool = False
    """Whether a batch's images all lie between the same two `aspect_ratio_bounds`."""
    aspect_ratio_bounds: tuple[Annotated[float, Within(0, open=True)], ...] = (1.0,)
    """The ratios of width to height at which a new group starts."""
    buckets: Buckets | None = None
    """Sizes, as (height, width). A batch's images are all nearest to one of them; see `resize_to_bucket`."""
    length_buckets: Annotated[int, Within(1, 10_000)] = 1
    """Sorts recordings by length into so many buckets of one size. A batch's all come from one of them."""

    @property
    def is_balanced_split(self) -> bool:
        """Whether a sample's side of the `split` depends on the other samples, and not on its key alone."""
        return bool(self.stratify_by or self.group_by or self.group_pattern or self.num_folds)

    @property
    def groups_by_shape(self) -> bool:
        """Whether the images' sizes, or the recordings' lengths, decide which share a batch."""
        return self.aspect_ratio_grouping or bool(self.buckets) or self.length_buckets > 1


def nearest_buckets(heights: Ids, widths: Ids, buckets: Buckets) -> Ids:
    """Returns the index of the bucket whose aspect ratio is nearest to each image's.

    Among buckets of one ratio it is the largest that needs no enlarging, or else the smallest.
    """
    sizes, rows = np.unique(np.stack([heights, widths], axis=1), axis=0, return_inverse=True)
    height, width = sizes.T[..., None]
    to_height, to_width = np.array(buckets).T
    ratio, to_ratio = width / height, to_width / to_height
    distance = np.maximum(ratio / to_ratio, to_ratio / ratio)
    preference = np.where((to_height <= height) & (to_width <= width), 1, -1) * to_height * to_width
    is_nearest = distance == distance.min(axis=1, keepdims=True)
    nearest: Ids = np.where(is_nearest, preference, -np.inf).argmax(axis=1)
    return nearest[rows]
