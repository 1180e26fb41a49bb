"""P×K batches, for metric learning: each holds P classes, with K samples of each."""

import numpy as np

from rocal_py.engine.sampler.epoch import Rows, even_starts, occurrences_in
from rocal_py.errors import GraphError
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Ids
from rocal_py.sources.annotations import offsets_of
from rocal_py.sources.base import Source
from rocal_py.types import LastBatchPolicy


class ClassBatches:
    """Lets the classes take turns at the batches, and each class's samples at that class's places.

    Raises:
        GraphError: P × K is not the batch size, or the samples do not have at least P classes.
    """

    def __init__(
        self, source: Source, pool: Ids, sampling: Sampling, batch_size: int, policy: LastBatchPolicy
    ) -> None:
        self._per_class = sampling.samples_per_class or batch_size // (sampling.classes_per_batch or 1)
        self._per_batch = sampling.classes_per_batch or batch_size // self._per_class
        if self._per_batch * self._per_class != batch_size:
            raise GraphError(
                f"`classes_per_batch` times `samples_per_class` must be the batch size, which is {batch_size}"
            )
        labels = source.labels[pool]
        if not source.labelled or source.annotations or labels.ndim != 1 or labels.dtype.kind not in "iu":
            raise GraphError("`classes_per_batch` and `samples_per_class` need one class for each image")
        if labels.min() < 0:
            name = source.name(int(pool[labels.argmin()]))
            raise GraphError(f"{name} has no class to be batched by; leave such samples out with `indices`")
        _, counts = np.unique(labels, return_counts=True)
        if len(counts) < self._per_batch:
            raise GraphError(f"a batch needs {self._per_batch} classes, but the samples have {len(counts)}")
        self._members = pool[labels.argsort(kind="stable")]
        self._class_starts = offsets_of(counts)
        self._batch_size = batch_size
        self._drops = policy is LastBatchPolicy.DROP

    def steps(self, world: int) -> int:
        """Returns the batches of each rank. Together they hold about as many samples as there are."""
        whole, rest = divmod(len(self._members), world * self._batch_size)
        return whole + (rest > 0 and not self._drops)

    def sample_count(self, rank: int, world: int) -> int:
        """Returns a rank's samples in an epoch."""
        return self.steps(world) * self._batch_size

    def rows(self, rank: int, world: int, shared: np.random.RandomState, own: np.random.RandomState) -> Rows:
        """Returns a rank's batches. `shared` is the same on all ranks, and `own` need not be."""
        steps, starts = self.steps(world), self._class_starts
        classes = _turns(len(starts) - 1, steps * world, self._per_batch, shared).ravel()
        picks = [
            starts[kind] + _turns(starts[kind + 1] - starts[kind], count, self._per_class, shared)
            for kind, count in enumerate(np.bincount(classes, minlength=1).tolist())
        ]
        ids = np.empty((len(classes), self._per_class), np.int64)
        ids[classes.argsort(kind="stable")] = self._members[np.concatenate(picks)]
        batches = rank + world * own.permutation(steps)
        places = (batches[:, None] * self._batch_size + np.arange(self._batch_size)).ravel()
        occurrences = occurrences_in(ids.ravel())[places]
        padded = np.zeros(len(places), bool)
        return Rows(ids.ravel()[places], occurrences, padded, even_starts(len(places), self._batch_size))


def _turns(choices: int, rows: int, width: int, random: np.random.RandomState) -> Ids:
    """Returns (rows, width) random numbers below `choices`. Each comes once before any comes again.

    A row holds no number twice, unless it is wider than there are choices.
    """
    turns = np.empty(rows * width + choices, np.int64)
    for start in range(0, rows * width, choices):
        order = random.permutation(choices)
        if begun := start % width:  # the row goes on with those that it has least of
            held = np.bincount(turns[start - begun : start], minlength=choices)[order]
            chosen = held.argsort(kind="stable")[: width - begun]
            order = np.concatenate([order[chosen], np.delete(order, chosen)])
        turns[start : start + choices] = order
    return turns[: rows * width].reshape(rows, width)
