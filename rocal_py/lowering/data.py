"""Lowers the fields that no op moves, such as captions: it reads them, maps them, and says how they batch."""

import contextlib
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rocal_py.errors import DataError, OpError, SourceError, blaming
from rocal_py.lowering.annotations.history import origins_of
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.lowering.chunk import Chunk, Column
from rocal_py.lowering.image import Image
from rocal_py.sources.base import Source
from rocal_py.sources.fields import look_up, missing_field_error
from rocal_py.sources.pixel_types import probe_ids
from rocal_py.system.forking import Lock

Form = tuple[int, ...] | dict[Any, "Form"] | None
"""The shape of a value, or those of a dict's values. None means that the value cannot be stacked."""

_forms: weakref.WeakKeyDictionary[Source, dict[object, Form]] = weakref.WeakKeyDictionary()
"""The form that a source's values share, by `DataRequest.identity`. Finding it reads samples."""
_LONGEST_CONTEXT = 512
"""A tokenizer whose model takes more tokens than this pads only to the longest text of the batch."""
_tokenizing = Lock()


class Stackable(NamedTuple):
    """A sample's value that is stacked with those of its batch, once all are there."""

    value: Any


class DataRequest(NamedTuple):
    """What `fn.field` asks of a field of data."""

    name: str
    path: str
    """The part of each value that is wanted; see `look_up`. Empty for all of it."""
    function: Callable[[Any], Any] | None
    batched: bool
    stack: bool | None

    @property
    def identity(self) -> object:
        """What tells one source's requests apart, apart from `batched`."""
        return self.name, self.path, id(self.function), self.stack

    def lower(self, chunk: Chunk) -> Column:
        """Returns the values of a chunk's samples.

        Raises:
            DataError: A sample lacks the field.
            OpError: The function has raised, or a value cannot be stacked with the others.
        """
        if chunk.source is None:
            return Column([])
        fields, rows = chunk.fields
        if (step := chunk.rows_per_sample) > 1:  # a clip's value is read and mapped once, not for each frame
            once = replace(chunk, samples=chunk.samples[::step], rows_per_sample=1)
            once.fields = chunk.fields._replace(rows=rows[::step])
            return self.lower(once).repeated(step)
        values = fields[self.name].values(rows)  # with no samples too, so that it loads before workers start
        if not len(chunk.samples):
            return Column([])
        if isinstance(values, np.ndarray) and not (self.path or self.function or self.stack is False):
            return Column(values)
        ids = chunk.samples.ids.tolist()
        results = self._results(values, ids, chunk.source)
        form = None
        if self.stack is not False:
            form = common_form(results, True) if self.batched else self._usual_form(chunk.source)
        if form is None and self.stack:
            raise OpError(
                f"the values of the field '{self.name}' are no numbers of one shape, so they cannot stack"
            )
        for sample, result in zip(ids, results, strict=True) if form is not None and not self.batched else ():
            if (found := form_of(result, True)) != form:
                raise OpError(
                    f"{chunk.name_of(sample)}: its field '{self.name}' has the shape {found}, and others "
                    f"{form}; give `stack: false` to get a list"
                )
        return Column(results if form is None else [*map(Stackable, results)])

    def _results(self, values: Any, ids: Sequence[int], source: Source) -> list[Any]:
        parts = [*values]
        for position, sample in enumerate(ids) if self.path else ():
            with blaming(sample, source.name):
                parts[position] = self._part_of(parts[position])
        if not self.function:
            return parts
        if not self.batched:
            return [self._call(part, source, sample) for sample, part in zip(ids, parts, strict=True)]
        results = _rows_of(self._call(parts, source, ids[0]))
        if len(results) != len(ids):
            raise OpError(f"`map` gave {len(results)} results for the {len(ids)} values of '{self.name}'")
        return results

    def _part_of(self, value: Any) -> Any:
        key = f"{self.name}.{self.path}"
        try:
            part = look_up(value, self.path)
        except SourceError as error:
            raise SourceError(str(error).replace(f"'{self.path}'", f"'{key}'", 1)) from None
        if part is None:  # as JSON writes a missing value
            raise missing_field_error(key)
        return part

    def _call(self, value: Any, source: Source, sample: int) -> Any:
        assert self.function
        try:
            is_tokenizer = hasattr(self.function, "model_max_length") and hasattr(self.function, "pad_token")
            return _on_host(_tokenize(self.function, value) if is_tokenizer else self.function(value))
        except Exception as error:
            where = "the batch of " * self.batched + source.name(sample)
            raise OpError(
                f"`map` of '{self.name}' failed on {where}: {type(error).__name__}: {error}"
            ) from error

    def _usual_form(self, source: Source) -> Form:
        """Returns the form that a few samples from all over the data set share, so that all batches agree."""
        known = _forms.setdefault(source, {})
        if self.identity not in known:
            results = []
            for sample in probe_ids(len(source)):
                with contextlib.suppress(DataError):  # a bad sample is reported when a batch needs it
                    results += self._results(source.values(self.name, np.array([sample])), [sample], source)
            known[self.identity] = common_form(results, bool(self.function or self.stack))
        return known[self.identity]


def form_of(value: Any, enters_containers: bool) -> Form:
    """Returns the form of a number or an array, and with `enters_containers` of a list or a dict of those."""
    if isinstance(value, np.ndarray):
        return value.shape if value.dtype.kind in "biuf" else None
    if isinstance(value, Mapping) and enters_containers:
        forms = {key: form_of(part, True) for key, part in value.items()}
        return None if None in forms.values() else forms
    is_list = isinstance(value, list | tuple) and enters_containers
    if is_list or isinstance(value, int | float) or hasattr(value, "dtype"):
        with contextlib.suppress(ValueError):  # ragged
            array = np.asarray(value)
            return array.shape if array.dtype.kind in "biuf" else None
    return None


def common_form(values: Sequence[Any], enters_containers: bool) -> Form:
    """Returns the form that all the values have, or None if they differ."""
    first, *others = [form_of(value, enters_containers) for value in values] or [None]
    return first if all(form == first for form in others) else None


def stacked(values: Sequence[Any]) -> Any:
    """Returns values of one form as an array with a row for each, or as a dict of such arrays."""
    if isinstance(values[0], Mapping):
        return {key: stacked([value[key] for value in values]) for key in values[0]}
    return np.stack([*map(np.asarray, values)])


def settled(rows: Any) -> Any:
    """Returns a batch's rows, stacked if they are `Stackable`."""
    is_stackable = isinstance(rows, list) and rows and isinstance(rows[0], Stackable)
    return stacked([row.value for row in rows]) if is_stackable else rows


def object_values(image: Image, name: str) -> list[Any]:
    """Returns, for each sample, a field's values for the objects that the image has now."""
    by_step: dict[int, Any] = {}
    for origin in origins_of(image):
        fields, rows = origin.chunk.fields
        by_step.update(zip(origin.image.steps.tolist(), fields[name].values(rows), strict=True))
    instances = instances_of(image)
    results = []
    for step, keys in zip(
        origins_of(image)[0].image.steps.tolist(), instances.split(instances.rows.keys), strict=True
    ):
        values = [by_step[key >> 32][key & 0xFFFFFFFF] for key in keys.tolist()]  # see `first_keys`
        is_array = isinstance(values[0], np.generic | np.ndarray) if values else False
        results.append(np.array(values) if is_array else values or by_step[step][:0])
    return results


def _tokenize(tokenizer: Any, texts: Any) -> dict[str, Any]:
    """Calls a Hugging Face tokenizer, which unless told to neither pads nor truncates."""
    padding = "max_length" if tokenizer.model_max_length <= _LONGEST_CONTEXT else "longest"
    with _tokenizing:  # a call changes its settings, which fails while another thread is using them
        tokens = tokenizer(texts, padding=padding, truncation=True)
    return {name: np.array(rows, np.int64) for name, rows in tokens.items()}


def _on_host(value: Any) -> Any:
    """Returns a function's result with arrays in place of tensors, and plain dicts in place of others."""
    if isinstance(value, Mapping):
        return {key: _on_host(part) for key, part in value.items()}
    return value.detach().cpu().numpy() if hasattr(value, "requires_grad") else value


def _rows_of(batch: Any) -> list[Any]:
    """Splits a batch's result, which may be a dict of columns, into a value for each sample."""
    if isinstance(batch, Mapping):
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
    return [*batch]
