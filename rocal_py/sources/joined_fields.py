"""The further fields of several sources, such as their captions or depth maps, end to end."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.errors import DataError, SourceError
from rocal_py.sources.annotations import IGNORED, Integers
from rocal_py.sources.fields import ArrayField, DataField, Field, MaskField
from rocal_py.sources.joined import JoinedFiles
from rocal_py.sources.layers import LayerField


def joined_field(source: JoinedFiles, name: str) -> Field:
    """Returns a field that all of a source's parts have.

    Raises:
        SourceError: The parts' fields differ in their kind or form.
    """
    fields: list[Any] = [part.fields[name] for part in source.parts]
    check_alike(f"has '{name}' of the kind", [field.kind for field in fields])
    first = fields[0]
    if isinstance(first, LayerField):
        check_alike(f"has '{name}' in the form", [field.form for field in fields])
        files = JoinedFiles([field.files for field in fields]) if first.files else None
        return replace(
            first, open=_forwarded(source, name, "open"), name=_forwarded(source, name, "name"), files=files
        )
    if isinstance(first, MaskField):
        padding = functools.partial(mask_padding, [field.find_padding for field in fields])
        return replace(first, read=_forwarded(source, name, "read"), find_padding=padding, read_in_bulk=None)
    if all(
        isinstance(field, ArrayField) and field.array.shape[1:] == first.array.shape[1:] for field in fields
    ):
        return ArrayField(first.kind, np.concatenate([field.array for field in fields]))
    is_remote = any(isinstance(field, DataField) and field.is_remote for field in fields)
    return DataField(first.kind, functools.partial(_values, source, name), is_remote)


def mask_padding(paddings: Sequence[Callable[[], int] | None]) -> int:
    """Returns the id that losses ignore, unless every part pads its masks with 0."""
    return max(padding() if padding else IGNORED for padding in paddings)


def check_alike(what: str, values: Sequence[object]) -> None:
    """Raises `SourceError` unless all parts have the same value of some fact."""
    for number, value in enumerate(values):
        if value != values[0]:
            raise SourceError(
                f"the readers cannot be mixed: reader 1 {what}: {values[0]}, but reader {number + 1}: {value}"
            )


def _forwarded(source: JoinedFiles, name: str, function: str) -> Callable[..., Any]:
    """Returns a function of a sample that calls the one of this name in the field of the sample's part."""
    return functools.partial(_call, source, name, function)


def _call(source: JoinedFiles, name: str, function: str, sample: int, *arguments: Any) -> Any:
    part, own = source.locate(sample)
    return getattr(part.fields[name], function)(own, *arguments)


def _values(source: JoinedFiles, name: str, ids: Integers) -> list[Any]:
    values: list[Any] = [None] * len(ids)
    numbers = np.searchsorted(source.first_ids, ids, "right") - 1
    for number in np.unique(numbers).tolist() or range(len(source.parts)):  # no samples: all parts load
        rows, first = np.flatnonzero(numbers == number), source.first_ids[number]
        try:
            found = source.parts[number].values(name, ids[rows] - first)
        except DataError as error:
            error.sample = None if error.sample is None else error.sample + first
            raise
        for row, value in zip(rows.tolist(), found, strict=True):
            values[row] = value
    return values
