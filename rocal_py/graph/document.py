"""Reads YAML text as plain data that remembers its line numbers. No tag is honoured, so no code can run.

PyYAML only parses. Its own types are those of YAML 1.1, where `no` is false, `007` is 7 and `1e-3` is text.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from rocal_py.errors import GraphError
from rocal_py.limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_VALUES

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,30}(_\d{3})*)")
FLOAT = re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)$")


class Map(dict[Any, Any]):
    """A YAML mapping, with the `line` that it starts on and the `lines` of its keys."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[Any, int] = {}


def scalar(text: str) -> Any:
    """Returns what unquoted text means: None, a bool, a number, or else the text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if FLOAT.match(text) else text


class YamlFile(NamedTuple):
    """The contents of a YAML file, and the name that error messages give it."""

    data: bytes
    name: str

    @property
    def text(self) -> str:
        """The contents, decoded as PyYAML does, with no byte order mark and with Unix line ends."""
        encoding = yaml.reader.Reader(self.data).encoding or "utf-8"
        return self.data.decode(encoding).removeprefix("\ufeff").replace("\r\n", "\n")


def read_file(path: Path) -> YamlFile:
    """Returns a YAML file's contents. Raises `GraphError` if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise GraphError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_YAML_BYTES:
        raise GraphError(f"{path} is larger than {MAX_YAML_BYTES:,} bytes, which is the limit")
    if path.suffix.lower() == ".json":  # it is YAML too, but may be indented with tabs
        data = data.decode(json.detect_encoding(data), "replace").expandtabs().encode()
    return YamlFile(data, str(path))


def read_document(path: Path) -> Any:
    """Returns the data in a YAML file. Raises `GraphError` if it is unreadable, invalid or too large."""
    return parse_document(*read_file(path))


def parse_document(text: str | bytes, file: str) -> Any:
    """Returns the data in YAML text. `file` is for error messages, which also give the line."""
    try:
        return _Composer(yaml.parse(text, yaml.SafeLoader), file).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "; indent with spaces" * ("'\\t'" in str(error.problem))
        raise GraphError(f"{file}:{line}: this is not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise GraphError(f"{file} is not UTF-8 text: {str(error).splitlines()[0]}") from None


class _Composer:
    """Builds plain data from PyYAML's events, within the limits on size and depth."""

    def __init__(self, events: Iterator[Any], file: str) -> None:
        self._events = events
        self._file = file
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """By anchor: its value, how many values that holds, and how deep they nest."""
        self._count = self._deepest = 0

    def document(self) -> Any:
        """Returns the one document of the stream, or None if it is empty."""
        documents = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                documents.append(value)
                if len(documents) > 1:
                    raise self._error(event, "a second document starts here; a file holds one")
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        """Returns the value that starts with this event."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"no anchor &{event.anchor} is complete before this alias")
            value, size, height = self._anchors[str(event.anchor)]
            self._spend(event, size, depth + height)
            return value
        if event.tag:
            raise self._error(event, f"tags such as {event.tag} are not allowed")
        before = self._count
        outer = self._deepest
        self._deepest = 0
        self._spend(event, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before, self._deepest - depth
        self._deepest = max(self._deepest, outer)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, start: Any, depth: int) -> Map:
        mapping = Map(start.start_mark.line + 1)
        for event in self._children():
            key = self._value(event, depth + 1)
            if isinstance(key, list | dict):
                raise self._error(event, "a key must be a word or a number")
            if key in mapping:
                raise self._error(event, f"'{key}' is repeated from line {mapping.lines[key]}; keep one")
            mapping[key] = self._value(next(self._events), depth + 1)
            mapping.lines[key] = event.start_mark.line + 1
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, Map):
                raise self._error(start, "`<<` merges a mapping, or a list of them")
            mapping.update({key: value for key, value in other.items() if key not in mapping})
            mapping.lines = other.lines | mapping.lines
        return mapping

    def _spend(self, event: Any, count: int, depth: int) -> None:
        """Counts values and depth against their limits."""
        self._count += count
        self._deepest = max(self._deepest, depth)
        if self._count > MAX_YAML_VALUES:
            raise self._error(
                event, f"with aliases expanded there are over {MAX_YAML_VALUES:,} values, the limit"
            )
        if depth > MAX_YAML_DEPTH:
            raise self._error(event, f"this is nested more than {MAX_YAML_DEPTH} deep, which is the limit")

    def _error(self, event: Any, message: str) -> GraphError:
        return GraphError(f"{self._file}:{event.start_mark.line + 1}: {message}")
