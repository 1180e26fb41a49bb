"""`batch.info`: which samples a batch holds, and what they drew."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.spec import BatchSpec
from rocal_py.errors import GraphError
from rocal_py.parameters.stream import Ids, Samples


class Describer(Protocol):
    """Works out what few callers ask of a batch, and so is not kept with it. `BatchMaker` is one."""

    def paths_of(self, ids: Ids) -> list[str]: ...
    def draws_of(self, spec: BatchSpec) -> dict[str, Any]: ...
    def batch_index_of(self, samples: Samples) -> int: ...


@dataclass(eq=False)
class Info:
    """Where a batch's samples came from. Each array has a row for each sample.

    It is plain data but for its `describer`, which stays behind when it is pickled.
    """

    ids: Ids
    """The samples' numbers in the data set."""
    occurrences: Ids
    """Tells apart the times that one sample comes up in the epoch."""
    padded: NDArray[np.bool_]
    """Repeats that only even out the shards, or fill a batch. Leave them out of metrics."""
    epoch: int
    side_outputs: Mapping[str, Any] = field(repr=False)
    """The labels and boxes, whether or not they are outputs."""
    specs: Sequence[BatchSpec] = field(repr=False)
    """The specs that make these rows again. A batch from `peek` may have several."""
    describer: Describer | None = field(repr=False)
    knows_step: bool = field(default=True, repr=False)
    """If not, the spec has its epoch's first training step, and finding the true one takes a shuffle."""

    @classmethod
    def of(
        cls, specs: Sequence[BatchSpec], side_outputs: Mapping[str, Any], describer: Describer | None
    ) -> Self:
        """Returns the info of the specs' samples, end to end."""
        ids = np.concatenate([spec.samples.ids for spec in specs])
        occurrences = np.concatenate([spec.samples.occurrences for spec in specs])
        padded = np.concatenate([spec.padded for spec in specs])
        return cls(ids, occurrences, padded, specs[0].samples.epoch, side_outputs, specs, describer)

    @functools.cached_property
    def step(self) -> int:
        """The training step: batches since the start of epoch 0."""
        samples = self.specs[0].samples
        return samples.step if self.knows_step else samples.step + self._describer().batch_index_of(samples)

    @functools.cached_property
    def paths(self) -> list[str]:
        """Each sample's file, or its name if it has none."""
        return self._describer().paths_of(self.ids)

    @functools.cached_property
    def draws(self) -> dict[str, Any]:
        """Each value drawn, by `node.argument`, with a row for each sample. It reads the files again.

        Raises:
            GraphError: The batch came from another process.
        """
        return joined_columns([self._describer().draws_of(spec) for spec in self.specs])

    @property
    def frame_numbers(self) -> Ids:
        """The number of each frame in its video, as (samples, frames), for the first output that is clips."""
        return self._of_clips("frame_numbers")

    @property
    def timestamps(self) -> NDArray[np.float64]:
        """The time of each of those frames, in seconds since its video's first."""
        return self._of_clips("timestamps")

    def _of_clips(self, name: str) -> NDArray[Any]:
        if name not in self.side_outputs:
            raise AttributeError(f"only a batch of clips has `{name}`")
        return np.asarray(self.side_outputs[name])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "step": self.step, "paths": self.paths, "describer": None}

    def _describer(self) -> Describer:
        if self.describer is None:
            raise GraphError(
                "this batch came from another process; ask pipe.sample() for the draws of a sample"
            )
        return self.describer


def joined_rows(parts: Sequence[Any]) -> Any:
    """Returns the rows of some arrays or lists as one array, or as a list if their shapes differ."""
    if isinstance(parts[0], dict):
        return joined_columns(parts)
    if all(isinstance(part, np.ndarray) and part.shape[1:] == parts[0].shape[1:] for part in parts):
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
    return [row for part in parts for row in part]


def joined_columns(tables: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Returns the `joined_rows` of each name that all the tables have."""
    names = [name for name in tables[0] if all(name in table for table in tables)]
    return {name: joined_rows([table[name] for table in tables]) for name in names}
