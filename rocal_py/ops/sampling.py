"""The arguments that every reader takes. They say which samples an epoch holds, and in what order."""

from typing import Annotated, Any, Literal, NamedTuple

from rocal_py.arguments import Within
from rocal_py.types import LastBatchPolicy


class Sampling(NamedTuple):
    random_shuffle: bool = False
    shard: bool | None = None
    """Whether the ranks of a distributed job share out the samples. A shuffled reader does by default."""
    shard_id: Annotated[int, Within(0)] | None = None
    num_shards: Annotated[int, Within(1)] | None = None
    stick_to_shard: bool = True
    last_batch_policy: LastBatchPolicy | None = None
    repeats: Annotated[int, Within(1, 1000)] = 1
    """Repeated augmentation: an epoch keeps its length, and holds each of its samples this many times."""
    weights: Any = None
    """`balanced`, or a weight for each sample. An epoch is then drawn with replacement."""
    indices: Any = None
    """The ids of the samples to use."""
    split: Literal["train", "val"] | None = None
    val_fraction: Annotated[float, Within(0, 1, open=True)] = 0.1
    split_by: Literal["key", "position"] = "key"
    """What decides a sample's `split`: its path or its record's key, or its number in the data set."""
