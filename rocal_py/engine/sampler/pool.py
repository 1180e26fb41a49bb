"""The pool, which is the samples that a reader uses, and the chance that each has of being drawn."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.sampler.splits import held_out
from rocal_py.errors import GraphError
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Ids
from rocal_py.sources.base import Source
from rocal_py.sources.mixed import MixedSource

Chances = NDArray[np.float64]


def pool_of(source: Source, sampling: Sampling) -> Ids:
    """Returns the ids that a reader uses, after its `indices`, `subset` and `split`."""
    ids: NDArray[Any] = np.arange(len(source)) if sampling.indices is None else np.asarray(sampling.indices)
    if ids.ndim != 1 or (
        len(ids) and (ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= len(source))
    ):
        raise GraphError(f"`indices` must list whole numbers from 0 to {len(source) - 1:,}")
    if source.selected is not None:
        ids = ids[np.isin(ids, source.selected)]
    if sampling.split and len(ids):
        count = len(ids)
        if not len(ids := ids[held_out(source, sampling, ids) == (sampling.split == "val")]):
            raise GraphError(
                f"the split '{sampling.split}' gets none of the {count:,} samples; change `val_fraction`, "
                "or use fewer folds"
            )
    if not len(ids):
        raise GraphError(f"`indices` or `subset` leaves none of the {len(source):,} samples")
    return ids.astype(np.int64, copy=False)


def mix_weights(source: Source) -> tuple[float, ...] | None:
    """Returns the `weight` of each reader in a mix, or None if the source is no mix by weight."""
    return source.weights if isinstance(source, MixedSource) else None


def chances_of(source: Source, weights: Any, pool: Ids) -> Chances | None:
    """Returns the probability of drawing each sample of the pool, or None if nothing is weighted."""
    if not (isinstance(source, MixedSource) and source.weights):
        return None if weights is None else _weighted(source, weights, pool)
    chances = np.zeros(len(pool))
    for number, (start, end) in enumerate(itertools.pairwise(source.first_ids)):
        if share := source.weights[number] / sum(source.weights):
            if not (count := np.count_nonzero(own := (start <= pool) & (pool < end))):
                raise GraphError(f"`indices` or `split` leaves reader {number + 1} of the mix no sample")
            chances[own] = share * (1 / count if weights is None else _weighted(source, weights, pool[own]))
    return chances


def shuffled(
    ids: Ids, count: int, chances: Chances | None, repeats: int, random: np.random.RandomState
) -> Ids:
    """Shuffles ids, or draws `count` of them by their chances. Each then comes `repeats` times in a row."""
    drawn = random.permutation(ids) if chances is None else random.choice(ids, count, p=chances)
    return drawn[np.arange(count) // repeats] if repeats > 1 else drawn


def _weighted(source: Source, weights: Any, ids: Ids) -> Chances:
    if isinstance(weights, str) and weights == "balanced":
        _, classes, counts = np.unique(source.labels[ids], return_inverse=True, return_counts=True, axis=0)
        return np.asarray(1 / (counts[classes] * len(counts)))
    given = np.asarray(weights)
    if given.shape != (len(source),) or given.dtype.kind not in "iuf":
        raise GraphError(f"`weights` is `balanced`, or a number for each of the {len(source):,} samples")
    chances: Chances = given[ids].astype(np.float64)
    if not (np.isfinite(chances).all() and chances.min() >= 0 and chances.any()):
        raise GraphError("`weights` must be finite, not negative, and not all zero")
    return chances / float(chances.sum())
