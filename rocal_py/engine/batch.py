"""The batch that the caller receives: a named tuple or a dict of outputs, with an `info` attribute."""

import functools
import weakref
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NoReturn, Self, cast

from rocal_py.engine.info import Info, joined_columns, joined_rows
from rocal_py.errors import GraphError, suggest
from rocal_py.graph.nodes import Output
from rocal_py.types import DType

Batch = Any
"""A named tuple with a field for each output, and the attribute `info`."""


class _InfoLink:
    """Finds a batch's `info` from its values, so that a framework can rebuild the batch and keep that.

    It works if the framework leaves some value as it is. A batch holds its link, which holds the values, so
    their `id` stays theirs for as long as it is listed.
    """

    by_value: ClassVar[weakref.WeakValueDictionary[int, "_InfoLink"]] = weakref.WeakValueDictionary()

    def __init__(self, values: Sequence[Any], info: Info) -> None:
        self._values = values
        self.info = info
        for value in values:
            self.by_value[id(value)] = self

    @classmethod
    def info_of(cls, values: Iterable[Any]) -> Info | None:
        """Returns the info that these values belong to, if there is exactly one."""
        infos = {link.info for value in values if (link := cls.by_value.get(id(value)))}
        return infos.pop() if len(infos) == 1 else None


class _WithInfo:
    """What the tuple and the dict form of a batch have in common."""

    _link: _InfoLink | None = None

    @property
    def info(self) -> Info | None:
        """Which samples the batch holds, and what they drew."""
        return self._link.info if self._link else None

    def to(self, *arguments: Any, **options: Any) -> Self:
        """Returns the batch with each tensor moved, as by `Module.to`: only floats take a dtype.

        Args:
            *arguments: For `Tensor.to`.
            **options: For `Tensor.to`.
        """

        def moved(tensor: Any) -> Any:
            result = tensor.to(*arguments, **options)
            return (
                result
                if result.dtype == tensor.dtype or tensor.is_floating_point()
                else tensor.to(result.device)
            )

        return map_arrays(moved, self)  # type: ignore[no-any-return]

    def _attach_info(self, values: Iterable[Any], info: Info | None) -> Self:
        values = list(values)
        info = info or _InfoLink.info_of(values)
        self._link = _InfoLink(values, info) if info else None
        return self


class BatchDict(_WithInfo, dict[str, Any]):
    """A batch as a dict of its outputs."""

    def __init__(self, outputs: Any = (), info: Info | None = None) -> None:
        super().__init__(outputs)
        self._attach_info(self.values(), info)

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchDict, (dict(self), self.info)


class _ByName(_WithInfo):
    """Lets a tuple of outputs be given as `model(**batch)`, which is what the Hugging Face Trainer does."""

    _fields: tuple[str, ...]

    def keys(self) -> tuple[str, ...]:
        """Returns the names of the outputs."""
        return self._fields

    def get(self, name: str, default: Any = None) -> Any:
        """Returns the output of this name, or the default."""
        return getattr(self, name) if name in self._fields else default

    def pop(self, name: str) -> NoReturn:
        """Raises `GraphError`, which says how to get batches that can lose a field."""
        raise GraphError("a batch is a tuple, and cannot lose a field; use pipe.loader(as_dict=True)")


def new_batch(outputs: Mapping[str, Any], info: Info | None = None) -> Batch:
    """Returns a named tuple of the outputs."""
    return _batch_type(tuple(outputs))._make(outputs.values())._attach_info(outputs.values(), info)


def rows_at(rows: Any, index: Any) -> Any:
    """Indexes an output's rows as NumPy would, also where they are a list, or a dict of arrays."""
    if isinstance(rows, dict):
        return {key: rows_at(column, index) for key, column in rows.items()}
    return (
        [rows[row] for row in index] if isinstance(rows, list) and hasattr(index, "__len__") else rows[index]
    )


def row_of(batch: Batch, outputs: Mapping[str, Output], row: int) -> Batch:
    """Returns one sample's outputs, with no batch axis."""
    rows = {
        name: rows_at(value, row)
        if isinstance(outputs[name], str)
        else [rows_at(item, row) for item in value]
        for name, value in batch._asdict().items()
    }
    return new_batch(rows, batch.info)


def joined(batches: Sequence[Batch], outputs: Mapping[str, Output], count: int) -> Batch:
    """Returns the first `count` samples of some batches of arrays, as one batch."""

    def first_rows(parts: Sequence[Any]) -> Any:
        return rows_at(joined_rows(parts), slice(count))

    values = {
        name: first_rows(parts) if isinstance(output, str) else [*map(first_rows, zip(*parts, strict=True))]
        for (name, output), parts in zip(outputs.items(), zip(*batches, strict=True), strict=True)
    }
    infos = [batch.info for batch in batches]
    specs = []
    left = count
    for spec in (spec for info in infos for spec in info.specs):
        specs.append(replace(spec, samples=spec.samples[:left], padded=spec.padded[:left]))
        left -= len(specs[-1].samples)
    side_outputs = joined_columns([info.side_outputs for info in infos])
    side_outputs = {name: rows[:count] for name, rows in side_outputs.items()}
    return new_batch(values, Info.of(specs, side_outputs, infos[0].describer))


def on_host(value: Any) -> Any:
    """Returns a batch, or any part of one, with NumPy arrays in place of tensors."""

    def download(array: Any) -> Any:
        if not hasattr(array, "cpu"):
            return array
        import torch

        if array.dtype is torch.bfloat16:
            return array.cpu().view(torch.int16).numpy().view(DType.BFLOAT16.numpy_name())
        return array.cpu().numpy()

    return map_arrays(download, value)


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """Returns the same batch, list or dict with a function applied to each array of numbers in it."""
    if isinstance(value, list):
        return [map_arrays(function, item) for item in value]
    if isinstance(value, dict):
        changed = {name: map_arrays(function, item) for name, item in value.items()}
        return BatchDict(changed, value.info) if isinstance(value, BatchDict) else changed
    if isinstance(value, _ByName):
        return new_batch(map_arrays(function, cast(Batch, value)._asdict()), value.info)
    is_numeric = hasattr(value, "dtype") and getattr(value.dtype, "kind", "f") not in "OSUMmT"
    return function(value) if is_numeric else value


@functools.cache
def _batch_type(fields: tuple[str, ...]) -> Any:
    """Returns the class of the batches that have these outputs."""
    outputs: Any = namedtuple("Batch", fields)  # type: ignore[misc]

    class Batch(outputs, _ByName):  # type: ignore[misc]
        """A batch's outputs, by position or by name. `info` tells which samples it holds."""

        def __new__(cls, *values: Any, **named: Any) -> Any:
            if len(values) == 1 and isinstance(values[0], Iterator):  # as a plain tuple is rebuilt
                values = tuple(values[0])
            batch = super().__new__(cls, *values, **named)
            return batch._attach_info(batch, None)

        def __getitem__(self, key: Any) -> Any:
            if isinstance(key, str) and key not in fields:
                raise KeyError(f"a batch has no output '{key}'{suggest(key, fields)}")
            return self._asdict()[key] if isinstance(key, str) else super().__getitem__(key)

        def __contains__(self, item: object) -> bool:
            return item in fields if isinstance(item, str) else super().__contains__(item)

        def __reduce__(self) -> tuple[Any, ...]:
            return new_batch, (self._asdict(), self.info)

    return Batch
