"""Refuses sampling arguments that contradict each other, or that would silently do nothing."""

from rocal_py.engine.sampler.pool import mix_weights
from rocal_py.errors import GraphError
from rocal_py.ops.sampling import SPLIT_ARGUMENTS, Sampling
from rocal_py.sources.base import Source
from rocal_py.types import LastBatchPolicy

_DRAWING = "weights", "repeats"
_BY_CLASS = "classes_per_batch", "samples_per_class"
_BY_SHAPE = "aspect_ratio_grouping", "buckets", "length_buckets"


def check_sampling(
    source: Source, sampling: Sampling, policy: LastBatchPolicy | None, has_world_size: bool
) -> None:
    """Raises `GraphError` unless a reader's arguments suit each other, the source and the settings."""
    if has_world_size and sampling.num_shards:
        raise GraphError("give `num_shards`, or the pipeline a `world_size`, but not both")
    if sampling.shard_id is not None and sampling.shard_id >= (sampling.num_shards or 1):
        raise GraphError(f"`shard_id` {sampling.shard_id} needs a `num_shards` above it")
    if (sampling.num_shards or 1) > 1 and (sampling.shard_id is None or sampling.shard is False):
        raise GraphError("`num_shards` needs a `shard_id`, and cannot go with `shard: false`")
    if None not in (policy, sampling.last_batch_policy) and policy != sampling.last_batch_policy:
        raise GraphError("`last_batch_policy` differs between the reader and the settings; give it once")
    _check_order(source, sampling)
    _check_split(sampling)
    selects = sampling.indices is not None or sampling.split or sampling.groups_by_shape
    shards = sampling.shard or (sampling.num_shards or 1) > 1
    if source.sequential and (selects or shards or sampling.random_shuffle):
        raise GraphError("it is read in its own order, so it must shuffle and shard by itself")


def ordering_arguments(source: Source, sampling: Sampling) -> list[str]:
    """Returns the names of the arguments in use that do more to the order than shuffling and sharding."""
    return [*_given(sampling, *_DRAWING, *_BY_CLASS, *_BY_SHAPE), *["weight"] * bool(mix_weights(source))]


def _check_order(source: Source, sampling: Sampling) -> None:
    ordering = ordering_arguments(source, sampling)
    if not sampling.random_shuffle:
        if _given(sampling, *_DRAWING):
            raise GraphError("`weights` and `repeats` need `random_shuffle: true`")
        for name in (name for name in ordering if name not in _BY_SHAPE):
            raise GraphError(f"`{name}` needs `random_shuffle: true`")
    for first in _given(sampling, *_BY_CLASS):
        for second in (name for name in ordering if name not in _BY_CLASS):
            raise GraphError(f"`{first}` cannot go with `{second}`; each decides what a batch holds")
    if sampling.length_buckets > 1 and len(_given(sampling, *_BY_SHAPE)) > 1:
        raise GraphError("`length_buckets` is for recordings, and cannot go with a grouping of images")
    if len(_given(sampling, *_BY_SHAPE)) > 1:
        raise GraphError("`buckets` group by aspect ratio already; leave out `aspect_ratio_grouping`")
    if _given(sampling, "aspect_ratio_bounds") and not sampling.aspect_ratio_grouping:
        raise GraphError("`aspect_ratio_bounds` needs `aspect_ratio_grouping: true`")


def _check_split(sampling: Sampling) -> None:
    for name in () if sampling.split else _given(sampling, *{*SPLIT_ARGUMENTS, "fold"} - {"split_by"}):
        raise GraphError(f"`{name}` holds nothing out unless `split` is `train` or `val`")
    if sampling.group_by and sampling.group_pattern:
        raise GraphError("give `group_by` or `group_pattern`, but not both")
    if _given(sampling, "num_folds", "fold"):
        if sampling.fold not in range(sampling.num_folds or 0):
            raise GraphError("give `num_folds` together with a `fold` below it, counting from 0")
        if _given(sampling, "val_fraction"):
            raise GraphError("`num_folds` decides the size of `val`; leave out `val_fraction`")


def _given(sampling: Sampling, *names: str) -> list[str]:
    """Returns those of the arguments that do not have their default values."""

    def differs(value: object, default: object) -> bool:
        return value is not None if default is None else value != default

    return sorted(name for name in names if differs(getattr(sampling, name), Sampling._field_defaults[name]))
