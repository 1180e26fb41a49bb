"""The pipeline file that `explore()` edits. Its controls, its images and what it saves all come from this."""

import enum
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rocal_py.arguments import Number
from rocal_py.graph.document import YamlFile, parse_document
from rocal_py.graph.editing import KeyPath, as_plain_data, with_value
from rocal_py.graph.nodes import Missing
from rocal_py.graph.to_yaml import write_pipeline
from rocal_py.parameters.notation import write_distribution
from rocal_py.parameters.registry import Parameter
from rocal_py.pipeline import Pipeline, load, load_for_preview

NAME = "draft"
"""What error messages call the file."""
_MAX_INLINE_VALUES = 64
_OWN_TO_A_RANK = "rank", "world_size"


@dataclass(frozen=True)
class Draft:
    """The text of a pipeline file, with the overrides that are kept out of that text."""

    text: str
    overrides: Mapping[str, Any]
    """The vars that hold Python objects, or lists too long to parse at each change, and the rank."""

    @classmethod
    def of(cls, pipe: Pipeline) -> Self:
        """Returns the file that a pipeline was loaded from, with its overrides, or else writes one for it."""
        draft = cls._as_loaded(pipe) or cls._as_written(pipe)
        own = {name: value for name in _OWN_TO_A_RANK if (value := getattr(pipe.settings, name)) is not None}
        draft = replace(draft, overrides={**draft.overrides, **own})
        return draft.edited({("settings", "seed"): pipe.session.seed})

    @functools.cached_property
    def document(self) -> Any:
        """The text, parsed."""
        return parse_document(self.text, NAME)

    def edited(self, edits: Mapping[KeyPath, Any]) -> Self:
        """Returns the draft with these values, which are set in order."""
        text = self.text
        for path, value in edits.items():
            text = with_value(text, path, value)
        return replace(self, text=text)

    def with_parameters(self, parameters: Mapping[str, Parameter]) -> Self:
        """Returns the draft with the distributions that these live parameters have now."""
        return self.edited({("parameters", name): _entry(one) for name, one in parameters.items()})

    def load(self) -> Pipeline:
        """Returns the pipeline that the draft describes."""
        return load(self._file, **self.overrides)

    def preview(self, like: Pipeline) -> Pipeline:
        """Returns the pipeline for `show()` alone. If it can, it uses the open data set of `like`."""
        return load_for_preview(self._file, self.overrides, like)

    @property
    def unsaved_vars(self) -> list[str]:
        """The vars that hold Python objects. The saved file asks its caller for them."""
        return [name for name, value in self.overrides.items() if not _is_savable(value)]

    def saved_text(self) -> str:
        """Returns the text with the long lists written in."""
        names = self.overrides.keys() - {*self.unsaved_vars, *_OWN_TO_A_RANK}
        return self.edited({("vars", name): as_plain_data(self.overrides[name]) for name in names}).text

    @property
    def _file(self) -> YamlFile:
        return YamlFile(self.text.encode(), NAME)

    @classmethod
    def _as_loaded(cls, pipe: Pipeline) -> Self | None:
        """Returns None if there is no file, or if it got a live parameter through a var."""
        if not pipe.loaded_from:
            return None
        file, overrides = pipe.loaded_from
        draft = cls(file.text, {})
        if pipe.parameters.keys() - (draft.document.get("parameters") or {}):
            return None
        edits: dict[KeyPath, Any] = {}
        kept_out = {}
        for name, value in overrides.items():
            if name not in (draft.document.get("vars") or {}):
                if name not in _OWN_TO_A_RANK:
                    plain = as_plain_data(value)
                    edits["settings", name] = plain.replace("$", "$$") if isinstance(plain, str) else plain
            elif _is_inline(value):
                edits["vars", name] = as_plain_data(value)
            else:
                edits["vars", name], kept_out[name] = None, value
        return cls(file.text, kept_out).edited(edits)

    @classmethod
    def _as_written(cls, pipe: Pipeline) -> Self:
        """Writes the graph. An argument such as a Python function becomes a var."""
        kept_out: dict[str, Any] = {}
        nodes = []
        for node in pipe.graph.nodes:
            given = dict(node.given)
            for argument, value in node.given.items():
                if not _is_inline(value):
                    name = argument
                    while name in kept_out or name in pipe.parameters:
                        name += "_"
                    given[argument], kept_out[name] = Missing(name), value
            nodes.append(replace(node, given=given))
        text = write_pipeline(replace(pipe.graph, nodes=tuple(nodes)), pipe.settings)
        values = {**pipe.graph.reader.given, **kept_out}  # the writer makes vars of a reader's data too
        return cls(text, {name: values[name] for name in parse_document(text, NAME).get("vars", ())})


def _entry(parameter: Parameter) -> dict[str, Any]:
    """Returns a parameter's entry in a pipeline file."""
    written = write_distribution(parameter.distribution)
    entry = written if isinstance(written, dict) else {"value": written}
    return entry | {"type": "int" if parameter.integer else "float"}


def _is_inline(value: Any) -> bool:
    """Whether a value belongs in the text: it is short, and holds no objects."""
    leaves = enumerate(_leaves(value))
    return all(count < _MAX_INLINE_VALUES and _is_scalar(leaf) for count, leaf in leaves)


def _is_savable(value: Any) -> bool:
    """Whether a file can hold a value. It takes a table, such as anchors, but no array of images."""
    is_table = isinstance(value, np.ndarray) and value.ndim <= 2
    return is_table or all(map(_is_scalar, _leaves(value)))


def _is_scalar(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim <= 1 and value.size <= _MAX_INLINE_VALUES
    return isinstance(value, Number | enum.Enum) or isinstance(as_plain_data(value), str | int | float | None)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value
