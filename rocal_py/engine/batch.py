"""What the caller receives: a named tuple of outputs, which can also tell where its samples came from."""

import functools
import weakref
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NoReturn, Self

from rocal_py.engine.info import Info, joined_columns, joined_rows
from rocal_py.errors import GraphError
from rocal_py.graph.nodes import Output

Batch = Any
"""A named tuple with a field for each output, and the attribute `info`."""


class _Origin:
    """Lets a framework rebuild a batch from its values and keep its `info`, if it leaves some value as it is.

    A batch holds its origin, which holds the values, so their `id` is theirs for as long as it is listed.
    """

    by_value: ClassVar[weakref.WeakValueDictionary[int, "_Origin"]] = weakref.WeakValueDictionary()

    def __init__(self, values: Sequence[Any], info: Info) -> None:
        self._values = values
        self.info = info
        for value in values:
            self.by_value[id(value)] = self

    @classmethod
    def info_of(cls, values: Iterable[Any]) -> Info | None:
        infos = {origin.info for value in values if (origin := cls.by_value.get(id(value)))}
        return infos.pop() if len(infos) == 1 else None


class _WithInfo:
    """What the tuple and the dict form of a batch have in common."""

    _origin: _Origin | None = None

    @property
    def info(self) -> Info | None:
        return self._origin.info if self._origin else None

    def to(self, *arguments: Any, **options: Any) -> Self:
        """With each tensor moved, as by `Module.to`: only floats take a dtype. Frameworks call it."""

        def moved(tensor: Any) -> Any:
            result = tensor.to(*arguments, **options)
            return (
                result
                if result.dtype == tensor.dtype or tensor.is_floating_point()
                else tensor.to(result.device)
            )

        return map_arrays(moved, self)  # type: ignore[no-any-return]

    def _note(self, values: Iterable[Any], info: Info | None) -> Self:
        values = list(values)
        info = info or _Origin.info_of(values)
        self._origin = _Origin(values, info) if info else None
        return self


class BatchDict(_WithInfo, dict[str, Any]):
    """A batch as a dict of its outputs."""

    def __init__(self, outputs: Any = (), info: Info | None = None) -> None:
        super().__init__(outputs)
        self._note(self.values(), info)

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchDict, (dict(self), self.info)


class _ByName(_WithInfo):
    """Lets a tuple of outputs be given as `model(**batch)`, which is what the Hugging Face Trainer does."""

    _fields: tuple[str, ...]

    def keys(self) -> tuple[str, ...]:
        return self._fields

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name) if name in self._fields else default

    def pop(self, name: str) -> NoReturn:
        raise GraphError("a batch is a tuple, and cannot lose a field; use pipe.loader(as_dict=True)")


def new_batch(outputs: Mapping[str, Any], info: Info | None = None) -> Batch:
    return _batch_type(tuple(outputs))._make(outputs.values())._note(outputs.values(), info)


def row_of(batch: Batch, outputs: Mapping[str, Output], row: int) -> Batch:
    """One sample's outputs, with no batch axis."""
    rows = {
        name: value[row] if isinstance(outputs[name], str) else [item[row] for item in value]
        for name, value in batch._asdict().items()
    }
    return new_batch(rows, batch.info)


def joined(batches: Sequence[Batch], outputs: Mapping[str, Output], count: int) -> Batch:
    """Returns the first `count` samples of some batches of arrays, as one batch."""

    def first_rows(parts: Sequence[Any]) -> Any:
        return joined_rows(parts)[:count]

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
    """With NumPy arrays in place of the GPU's tensors."""

    def download(array: Any) -> Any:
        if not hasattr(array, "cpu"):
            return array
        import torch

        if array.dtype is torch.bfloat16:
            return array.cpu().view(torch.int16).numpy().view("bfloat16")
        return array.cpu().numpy()

    return map_arrays(download, value)


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """The same batch, list or mapping, with each array in it changed."""
    if isinstance(value, list):
        return [map_arrays(function, item) for item in value]
    if isinstance(value, dict):
        changed = {name: map_arrays(function, item) for name, item in value.items()}
        return BatchDict(changed, value.info) if isinstance(value, BatchDict) else changed
    if hasattr(value, "_asdict"):
        return new_batch(map_arrays(function, value._asdict()), value.info)
    return function(value)


@functools.cache
def _batch_type(fields: tuple[str, ...]) -> Any:
    outputs: Any = namedtuple("Batch", fields)  # type: ignore[misc]

    class Batch(outputs, _ByName):  # type: ignore[misc]
        def __new__(cls, *values: Any, **named: Any) -> Any:
            if len(values) == 1 and isinstance(values[0], Iterator):  # as a plain tuple is rebuilt
                values = tuple(values[0])
            batch = super().__new__(cls, *values, **named)
            return batch._note(batch, None)

        def __getitem__(self, key: Any) -> Any:
            return self._asdict()[key] if isinstance(key, str) else super().__getitem__(key)

        def __contains__(self, item: object) -> bool:
            return item in fields if isinstance(item, str) else super().__contains__(item)

        def __reduce__(self) -> tuple[Any, ...]:
            return new_batch, (self._asdict(), self.info)

    return Batch
