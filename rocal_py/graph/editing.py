"""Changes values in the text of a YAML file, and keeps its comments and layout."""

import enum
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import yaml

from rocal_py.graph.document import parse_document, scalar
from rocal_py.graph.to_yaml import write_line

KeyPath = tuple[Any, ...]
"""The keys and list indices that lead to a value in a document."""


class _Place(NamedTuple):
    """Where a value stands in the text."""

    event: Any
    """PyYAML's event that starts it."""
    end: int
    children: dict[Any, "_Place"]
    """By key or index. An alias has none."""
    key: Any = None
    """The event of its key, if it is in a mapping."""


def with_value(text: str, path: KeyPath, value: Any) -> str:
    """Returns a YAML document with plain data at a path. Mappings that the path needs are added."""
    events = yaml.parse(text, yaml.SafeLoader)
    place = _place_of(next(event for event in events if isinstance(event, yaml.MappingStartEvent)), events)
    depth = 0
    while depth < len(path) and path[depth] in place.children:
        place = place.children[path[depth]]
        depth += 1
    if depth == len(path):
        return _replaced(text, place, value)
    # The rest of the path is absent, or comes from an alias or a merge, and so is written out here.
    data = parse_document(text, "")
    for key in path[:depth]:
        data = data[key]
    data = _with_item(data, path[depth:], value)
    if isinstance(place.event, yaml.MappingStartEvent) and place.children:
        return _with_entry(text, place, write_line({path[depth]: data[path[depth]]})[1:-1])
    return _replaced(text, place, data)


def as_plain_data(value: Any) -> Any:
    """Returns a value as a pipeline file would hold it, without enums, tuples, arrays or paths.

    Objects that no file can hold stay as they are.
    """
    match value:
        case enum.Enum():
            return value.name.lower()
        case tuple() if hasattr(value, "_asdict"):
            return as_plain_data(value._asdict())
        case Mapping():
            return {key: as_plain_data(item) for key, item in value.items()}
        case tuple() | list():
            return [as_plain_data(item) for item in value]
        case np.ndarray() | np.generic():
            return value.tolist()
        case os.PathLike():
            return os.fspath(value)
    return value


def _place_of(start: Any, events: Iterator[Any], key: Any = None) -> _Place:
    """Returns the place of the value that starts with an event, and uses up the value's other events."""
    end = start.end_mark.index
    children: dict[Any, _Place] = {}
    if isinstance(start, yaml.CollectionStartEvent):
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            if isinstance(start, yaml.MappingStartEvent):
                written = getattr(event, "value", "*")  # an alias has no text of its own
                name = written if getattr(event, "style", None) else scalar(written)
                child = children[name] = _place_of(next(events), events, event)
            else:
                child = children[len(children)] = _place_of(event, events)
            end = child.end
        if start.flow_style and event.end_mark:  # a block's own end lies past the comments after it
            end = event.end_mark.index
    return _Place(start, end, children, key)


def _with_item(data: Any, path: KeyPath, value: Any) -> Any:
    """Returns a copy of plain data with a value at a path."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(data, list):
        return [*data[:key], _with_item(data[key], rest, value), *data[key + 1 :]]
    mapping = data or {}
    return {**mapping, key: _with_item(mapping.get(key), rest, value)}


def _replaced(text: str, place: _Place, value: Any) -> str:
    """Returns the text with another value in a place. An anchor stays, since aliases may need it."""
    event = place.event
    anchor = f"&{event.anchor} " if event.anchor and not isinstance(event, yaml.AliasEvent) else ""
    start, colon = (place.key.end_mark.index, ": ") if place.key else (event.start_mark.index, "")
    end = len(text[: place.end].rstrip())
    return f"{text[:start]}{colon}{anchor}{write_line([value])[1:-1]}{text[end:]}"


def _with_entry(text: str, mapping: _Place, entry: str) -> str:
    """Returns the text with one more entry at the end of a mapping."""
    *_, last = mapping.children.values()
    end = len(text[: last.end].rstrip())
    if mapping.event.flow_style:
        return f"{text[:end]}, {entry}{text[end:]}"
    comment, _, rest = text[end:].partition("\n")
    return f"{text[:end]}{comment}\n{' ' * last.key.start_mark.column}{entry}\n{rest}"
