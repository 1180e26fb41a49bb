"""The arguments that every reader takes. They say which samples an epoch holds, and in what order."""

from typing import Annotated, Any, Literal, NamedTuple

from rocal_py.arguments import Within
from rocal_py.types import LastBatchPolicy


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
