"""A batch's specification, and the result of making it. Both are plain data, and so can go to any process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.graph.nodes import Snapshot
from rocal_py.graph.settings import OnError
from rocal_py.parameters.stream import Samples


@dataclass(frozen=True, eq=False)
class BatchSpec:
    """All that decides a batch's bytes, apart from the pipeline itself."""

    samples: Samples
    """The seed, the epoch, the training step, and the samples' ids."""
    padded: NDArray[np.bool_]
    """Which samples only even out the shards, or fill the batch."""
    parameters: Snapshot
    on_error: OnError = "raise"

    @staticmethod
    def joined(specs: Sequence["BatchSpec"]) -> "BatchSpec":
        """Returns the first spec with the samples of all, end to end."""
        samples = Samples.joined([spec.samples for spec in specs])
        return replace(specs[0], samples=samples, padded=np.concatenate([spec.padded for spec in specs]))


class BatchResult(NamedTuple):
    """A batch, and what the iterator records once it has delivered it."""

    batch: Any
    bad_files: dict[int, str]
    """The samples that `on_error` passed over, each with its error message."""
    parameter_draws: dict[str, Any]
    """What each parameter drew for the last samples, by name. rocAL's `get_int_value` reports it."""
    counts: dict[str, int]
    """To add to the pipeline's `Stats`."""
