"""What the caller receives: a named tuple of outputs, which can also tell where its samples came from."""

import functools
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.graph.nodes import Output
from rocal_py.parameters.stream import Ids

Batch = Any
"""A named tuple with a field for each output, and the attribute `info`."""


@dataclass(frozen=True)
class Info:
    ids: Ids
    occurrences: Ids
    """Tells apart the times that one sample comes up in the epoch."""
    padded: NDArray[np.bool_]
    """Repeats that only even out the shards, or fill the last batch. Leave them out of metrics."""
    epoch: int
    step: int
    carried: Mapping[str, Any] = field(repr=False)
    """The labels and boxes, whether or not they are outputs."""
    _name: Callable[[int], str] = field(repr=False)
    _redraw: Callable[[], dict[str, Any]] = field(repr=False)

    @functools.cached_property
    def paths(self) -> list[str]:
        return [self._name(sample) for sample in self.ids.tolist()]

    @functools.cached_property
    def draws(self) -> dict[str, Any]:
        """Each value drawn, by `node.argument`, with a row for each sample. It reads the files again."""
        return self._redraw()


def make_batch(outputs: Mapping[str, Any], info: Info | None = None) -> Batch:
    batch = _batch_type(tuple(outputs))(*outputs.values())
    batch.info = info
    return batch


def row_of(batch: Batch, outputs: Mapping[str, Output], row: int) -> Batch:
    """One sample's outputs, with no batch axis."""
    rows = {
        name: value[row] if isinstance(outputs[name], str) else [item[row] for item in value]
        for name, value in batch._asdict().items()
    }
    return make_batch(rows, batch.info)


def on_host(value: Any) -> Any:
    """With NumPy arrays in place of the GPU's tensors."""

    def download(array: Any) -> Any:
        if not hasattr(array, "cpu"):
            return array
        from rocal_py.engine.tensors import to_array

        return to_array(array)

    return map_arrays(download, value)


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """The same batch, list or mapping, with each array in it changed."""
    if isinstance(value, list):
        return [map_arrays(function, item) for item in value]
    if isinstance(value, dict):
        return {name: map_arrays(function, item) for name, item in value.items()}
    if hasattr(value, "_asdict"):
        return make_batch(map_arrays(function, value._asdict()), value.info)
    return function(value)


@functools.cache
def _batch_type(fields: Iterable[str]) -> Any:
    class Batch(namedtuple("Batch", fields)):  # type: ignore[misc]
        info: Info | None = None

        def __reduce__(self) -> tuple[Any, ...]:
            return make_batch, (self._asdict(),)  # `info` refers to the pipeline, and stays behind

    return Batch
