"""Writes a graph as a pipeline file that loads back to the same batches. Blocks are written out in full."""

import enum
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import yaml

from rocal_py.arguments import Derived, Number, Repeated
from rocal_py.errors import GraphError, located, without_secrets
from rocal_py.graph.branches import BRANCHES
from rocal_py.graph.document import FLOAT
from rocal_py.graph.folding import Entry, shortened
from rocal_py.graph.nodes import Graph, Missing, Node
from rocal_py.graph.settings import Settings
from rocal_py.graph.versions import VERSION
from rocal_py.limits import MAX_YAML_BYTES
from rocal_py.parameters.notation import write_distribution
from rocal_py.parameters.registry import Parameter

_MAX_WRITTEN = MAX_YAML_BYTES // 32
"""The numbers that surely fit in a file."""


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that writes every value in full, with no aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", FLOAT, None)


def write_pipeline(graph: Graph, settings: Settings) -> str:
    """Returns the text of a pipeline file for a graph and the settings that are not defaults.

    Raises:
        GraphError: A node has an argument, such as a Python function, that a file cannot hold.
    """
    writer = _Writer(graph, strict=True)
    nodes = [writer.node(node) for node in graph.nodes if node.op.role != "accessor" or _is_named(node)]
    changed = {
        name: value for name, value in settings._asdict().items() if value != Settings._field_defaults[name]
    }
    for name in ("rank", "world_size"):  # these are each rank's own
        changed.pop(name, None)
    sections = {
        "vars": writer.variables,
        "settings": writer.value(changed),
        "parameters": {name: _parameter(parameter) for name, parameter in graph.parameters.items()},
        "outputs": writer.value(graph.outputs),
    }
    text = {
        name: f"{name}:\n"
        + "".join(f"  {write_line({key: value})[1:-1]}\n" for key, value in entries.items())
        for name, entries in sections.items()
        if entries
    }
    outputs = text.pop("outputs")
    lines = (f"{line}\n" for line in _node_lines(shortened(nodes, graph.results), "  "))
    return "".join([f"version: {VERSION}\n", *text.values(), "nodes:\n", *lines, outputs])


def _node_lines(nodes: Sequence[Entry], indent: str) -> Iterator[str]:
    """Yields a line for each node. A choice has a line for each key, and its options below them."""
    for node in nodes:
        if node["op"] not in BRANCHES:
            yield f"{indent}- {write_line(node)}"
            continue
        for key in (key for key in node if key != "options"):
            yield f"{indent}{'-' if key == 'op' else ' '} {write_line({key: node[key]})[1:-1]}"
        yield f"{indent}  options:"
        for option in node["options"]:
            if len(option) == 1:
                yield from _node_lines(option, f"{indent}    ")
            else:
                first, *rest = _node_lines(option, f"{indent}      ")
                yield from (f"{indent}    - {first.lstrip()}", *rest)


def digest(graph: Graph, with_nulls: bool = False) -> str:
    """Returns a hash of what the graph does: not where its data is, its sharding, or its parameters' values.

    Saved state must outlive new arguments, so one does not count if it is null, or says what leaving it
    out said before. Release 0.1.0 counted nulls, as `with_nulls` does.
    """
    writer = _Writer(graph, strict=False)
    sampling = graph.sampling
    nodes = [writer.node(node) for node in graph.needed_for(graph.results) if node is not graph.reader]
    nodes = [
        {
            name: value
            for name, value in node.items()
            if (name, value) != ("units", "byte") and (with_nulls or value is not None)
        }
        for node in nodes
    ]
    weights = None if sampling.weights is None else np.asarray(sampling.weights).tobytes()
    facts = [
        graph.reader.op.name,
        sampling.random_shuffle,
        sampling.repeats,
        weights,
        nodes,
        writer.value(graph.outputs),
    ]
    return hashlib.sha256(yaml.dump(facts, Dumper=_Dumper).encode()).hexdigest()[:16]


def describe_arguments(graph: Graph, node: Node) -> str:
    """Returns the arguments that the user gave a node, as one line of YAML. Data and code are only named."""
    writer = _Writer(graph, strict=False)
    brief = {name: "…" if _is_bulky(value) else value for name, value in node.given.items()}
    return without_secrets(write_line(writer.value(brief))[1:-1])


def _is_bulky(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (isinstance(value, list | tuple) and len(value) > 32)


class _Writer:
    """Turns nodes and their arguments into plain data. Unless `strict`, it names what it cannot write."""

    def __init__(self, graph: Graph, strict: bool) -> None:
        self._graph = graph
        self._strict = strict
        self.variables: dict[str, None] = {}

    def node(self, node: Node) -> dict[str, Any]:
        """Returns a node's entry."""
        written = {"op": node.op.name, "name": _one_or_list(node.outputs)}
        if node.inputs:
            written["input"] = _one_or_list(node.inputs)
        for name, value in node.given.items():
            if node.op.role == "reader" and _is_data(name, value):
                value = Missing(name)  # the data itself: the caller gives it again
            elif _is_large_matrix(value):
                variable = re.sub(r"\W+", "_", f"{node.name}_{name}")
                value = Missing(variable) if self._strict else hashlib.sha256(value.tobytes()).hexdigest()
            with located(f"{node.where} `{name}`"):
                written[name] = self.value(value)
        return written

    def value(self, value: Any) -> Any:
        """Returns an argument as plain data. A missing var is added to `variables`."""
        match value:
            case Missing(mapping=dict() as mapping):
                return self.value(mapping)
            case Missing(name):
                self.variables[name] = None
                return value.text or f"${name}"
            case Number(source):
                if isinstance(source, Parameter):
                    return f"${self._graph.names[source]}"
                return write_distribution(source)
            case Derived(operator, operands):
                return {operator: self.value(operands)}
            case Repeated(inner):
                return self.value(inner)
            case enum.Enum():
                return value.name.lower()
            case tuple() if hasattr(value, "_asdict"):
                return self.value(value._asdict())
            case Mapping():
                return {key: self.value(item) for key, item in value.items()}
            case tuple() | list():
                return [self.value(item) for item in value]
            case np.ndarray() | np.generic():
                return value.tolist()
            case str() | os.PathLike():
                return os.fspath(value).replace("$", "$$")
            case int() | float() | None:
                return value
        if self._strict:
            raise GraphError(
                f"cannot be written to a pipeline file, which holds no code or objects: {value!r}; "
                "leave that out to save the rest, or build the pipeline in Python on each run"
            )
        return getattr(value, "__qualname__", type(value).__qualname__)


def _is_data(argument: str, value: Any) -> bool:
    """Whether a reader's argument is the user's own objects. A list of paths is not."""
    if argument == "dataset" and isinstance(value, list | tuple) and value:
        return not isinstance(value[0], str) and _is_data(argument, value[0])
    is_plain = isinstance(value, str | int | float | tuple | list | None)
    return not is_plain and argument not in ("fields", "label_values")


def _is_large_matrix(value: Any) -> bool:
    """Whether an argument is a square matrix with more numbers than a pipeline file can hold."""
    return isinstance(value, np.ndarray) and value.shape == value.shape[:1] * 2 and value.size > _MAX_WRITTEN


def _is_named(accessor: Node) -> bool:
    """Whether an accessor needs a node of its own. If not, `image.accessor` is written where it is used."""
    short = f"fields.{accessor.given['key']}" if accessor.op.name == "field" else accessor.op.name
    return accessor.name != f"{accessor.inputs[0]}.{short}"


def _parameter(parameter: Parameter) -> dict[str, Any]:
    written = write_distribution(parameter.distribution)
    return {
        **(written if isinstance(written, dict) else {"value": written}),
        "type": "int" if parameter.integer else "float",
    }


def _one_or_list(names: tuple[str, ...]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def write_line(data: Any) -> str:
    """Returns data as one line of YAML."""
    text = yaml.dump(
        data, Dumper=_Dumper, default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30
    )
    return str(text).removesuffix("...\n").strip()
