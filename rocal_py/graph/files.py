"""Finds and reads pipeline files and configs, and applies the caller's overrides."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rocal_py.errors import GraphError, located, suggest
from rocal_py.graph.builder import Builder, CallSite
from rocal_py.graph.document import Map, YamlFile, parse_document, read_file, scalar
from rocal_py.graph.from_yaml import GraphReader, check_keys, section, substitute
from rocal_py.graph.nodes import Missing, Output
from rocal_py.graph.settings import SETTINGS, parse_setting
from rocal_py.graph.versions import LATER_SETTINGS, VERSIONS
from rocal_py.ops.hints import setting_hint

_SECTIONS = ("version", "vars", "settings", "parameters", "blocks", "nodes", "outputs")

Location = str | os.PathLike[str]


class LoadedFrom(NamedTuple):
    """A pipeline file, with the vars and settings that the caller's config and overrides gave it."""

    file: YamlFile
    overrides: dict[str, Any]


class Loaded(NamedTuple):
    """What a pipeline file gives besides its nodes."""

    outputs: dict[str, Output]
    origin: CallSite
    settings: dict[str, Any]
    loaded_from: LoadedFrom


def read_pipeline(
    builder: Builder, source: Location | YamlFile, config: Location | None, overrides: Mapping[str, Any]
) -> Loaded:
    """Adds a pipeline file's nodes to a builder. An override beats the config, which beats the file."""
    contents = source if isinstance(source, YamlFile) else read_file(find(source, "pipelines"))
    document, file = _pipeline_document(contents)
    variables = dict(section(document, "vars", file))
    version = document.get("version", 1)
    for name in variables.keys() & SETTINGS.keys() - {*(LATER_SETTINGS if version == 1 else ())}:
        raise GraphError(
            f"{file}:{document['vars'].lines[name]}: '{name}' is a setting; move it to `settings`"
        )
    written: dict[str, tuple[Any, str]] = {}

    def assign(name: str, value: Any, where: str = "") -> None:
        if name in variables:
            is_optional = document["vars"][name] in ("", [])
            variables[name] = document["vars"][name] if value is None and is_optional else value
        elif name in SETTINGS:
            written[name] = value, where
        else:
            hint = setting_hint(name, value, [*map(str, variables), *SETTINGS])
            raise GraphError(f"unknown var or setting '{name}'{hint}")

    layers = [(section(document, "settings", file), file)]
    if config is not None:
        layers.append(_mapping_in(read_file(find(config, "configs")), "settings, such as `batch_size: 64`"))
    for layer, origin in layers:
        for name, value in layer.items():
            with located(where := f"{origin}:{layer.lines[name]}:"):
                assign(name, value, where)
    for name, value in overrides.items():
        assign(name, value)
    given = {name: Missing(name) if value is None else value for name, value in variables.items()}
    settings = {name: _setting(name, *entry, given) for name, entry in written.items()}
    reader = GraphReader(builder, document, file, given, version)
    assigned = [*(name for layer, _ in layers[1:] for name in layer), *overrides]
    loaded_from = LoadedFrom(contents, {name: (settings | variables)[name] for name in assigned})
    return Loaded(*reader.read(), settings, loaded_from)


def _setting(name: str, value: Any, where: str, variables: Mapping[str, Any]) -> Any:
    """Returns a setting's value. One that is written in a file, at `where`, may use vars."""
    if not where:
        return parse_setting(name, value)
    with located(where):
        if isinstance(value, str) and isinstance(value := substitute(value, variables), Missing):
            raise value.error()
        return parse_setting(name, value)


def parse_value(text: str) -> Any:
    """Returns a value from the command line. Only a list or a mapping is YAML, so a path stays whole."""
    return parse_document(text, "--set") if text.startswith(("[", "{")) else scalar(text)


def shipped(kind: str) -> dict[str, Path]:
    """Returns the package's own `pipelines` or `configs`, by name. In a checkout they lie beside it."""
    package = Path(__file__).parents[1]
    folder = package / kind if (package / kind).is_dir() else package.parent / kind
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find(source: Location, kind: str) -> Path:
    """Returns the path of a file, or of one of the shipped `pipelines` or `configs` by its name."""
    path = Path(source).expanduser()
    known = shipped(kind)
    if path.is_file():
        return path
    if str(source) in known:
        return known[str(source)]
    raise GraphError(f"'{source}' is no file, nor one of the shipped {kind}{suggest(path.stem, known)}")


def _mapping_in(file: YamlFile, holding: str) -> tuple[Map, str]:
    document = parse_document(*file)
    if document is not None and not isinstance(document, Map):
        raise GraphError(f"{file.name}:1: the file must be a mapping of {holding}")
    return document or Map(1), file.name


def _pipeline_document(contents: YamlFile) -> tuple[Map, str]:
    document, file = _mapping_in(contents, "`nodes` and `outputs`")
    if (version := document.get("version", 1)) not in VERSIONS:
        raise GraphError(
            f"{file}:{document.lines['version']}: this rocal_py reads versions 1 and 2, not {version!r}"
        )
    check_keys(document, _SECTIONS, "section", file)
    if not document:
        raise GraphError(f"{file} is empty; a pipeline file lists `nodes` and `outputs`")
    return document, file
