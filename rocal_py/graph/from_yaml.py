"""Turns the sections of a pipeline file into calls of the builder."""

import os
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from rocal_py.arguments import Within, parse
from rocal_py.errors import GraphError, located, suggest
from rocal_py.graph.branches import BRANCHES, Option, one_of
from rocal_py.graph.builder import Builder, CallSite
from rocal_py.graph.document import Map
from rocal_py.graph.nodes import Missing, Output, flatten
from rocal_py.graph.versions import upgraded
from rocal_py.limits import MAX_NODES, MAX_YAML_DEPTH, MAX_YAML_VALUES
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Column
from rocal_py.ops.declare import OPS
from rocal_py.parameters.distributions import Discrete, PerBatch, PerFrame
from rocal_py.parameters.notation import parse_distribution
from rocal_py.parameters.registry import Parameter

_REFERENCE = re.compile(r"\$(?:\$|([^\W\d]\w*)|\{(\w+)\})")
WIRING = ("op", "name", "input", "copies")
"""The keys that place a node in the graph. A block's argument hides any other key of its name."""


@dataclass
class _Scope:
    """The vars and the named values that a list of nodes can see."""

    variables: Mapping[str, Any]
    values: dict[str, Output] = field(default_factory=dict)
    previous: Output | None = None
    blocks: tuple[str, ...] = ()
    """The blocks that are being expanded, outermost first."""


class GraphReader:
    """Reads the parameters, blocks, nodes and outputs of a pipeline file into a builder.

    Args:
        builder: Gets the nodes.
        document: The file's data.
        file: Its path, for error messages.
        variables: The vars, with the caller's overrides.
        version: The file's format version.
    """

    def __init__(
        self, builder: Builder, document: Map, file: str, variables: Mapping[str, Any], version: int
    ) -> None:
        self.builder = builder
        self._version = version
        self._document = document
        self._file = file
        self._blocks = section(document, "blocks", file)
        self._calls: dict[str, list[Map]] = {}
        self._expansions = 0
        self._globals = dict(variables)
        parameters = section(document, "parameters", file)
        for name in parameters:
            with located(f"{self._at(parameters).of(name)}: the parameter '{name}':"):
                if name in self._globals or not str(name).isidentifier():
                    raise GraphError("its name must be one word that no var has")
                parameter = _parameter(name, self._expand(parameters[name], variables))
            self._globals[name] = self.builder.parameters[name] = parameter
        # A block hides an op of its name, so that a new op breaks no file.
        for name in self._blocks.keys() & BRANCHES.keys():
            raise GraphError(
                f"{self._at(self._blocks).of(name)}: a block cannot be named after the op '{name}'"
            )

    def read(self) -> tuple[dict[str, Output], CallSite]:
        """Adds the nodes, and returns the outputs with the line that lists them."""
        scope = _Scope(self._globals)
        at = CallSite(self._file, self._document.lines.get("outputs", 1))
        self._nodes(self._document, "nodes", scope)
        written = self._document.get("outputs") or []
        if not isinstance(written, Map):
            names = written if isinstance(written, list) else [written]
            written = {str(name).rpartition(".")[2]: name for name in names}
            if len(written) < len(names):
                raise GraphError(f"{at.of()}: two outputs have one name; write them as {{name: value, ...}}")
        return {str(name): self._resolve(value, scope, at) for name, value in written.items()}, at

    def _nodes(self, parent: Map, key: str, scope: _Scope) -> Output:
        """Adds the nodes listed under a key, and returns the last one's result."""
        nodes = parent.get(key)
        if not isinstance(nodes, list) or not nodes:
            raise GraphError(f"{self._at(parent).of(key)}: `{key}` must list nodes, as in `- {{op: flip}}`")
        for written in nodes:
            self._node(written, scope, self._at(parent).of(key))
        assert scope.previous is not None
        return scope.previous

    def _node(self, node: Any, scope: _Scope, near: str) -> None:
        """Adds one entry of a list of nodes, or its `copies`. `near` is the nearest known line."""
        if not isinstance(node, Map) or not isinstance(node.get("op"), str):
            where = self._at(node).of() if isinstance(node, Map) else near
            raise GraphError(
                f"{where}: a node is a mapping with an `op`, as in `- {{op: flip, horizontal: 1}}`"
            )
        at = self._at(node)
        kind = node["op"]
        with located(f"{at.of()}: {kind}:"):
            names = parse(tuple[str, ...], _listed(node.get("name", [])))
            copies = parse(
                Annotated[int, Within(1, MAX_NODES)] | None, self._expand(node.get("copies"), scope.variables)
            )
        full = [self.builder.name(kind, name) for name in names] or [self.builder.name(kind)]
        inputs = self._inputs(node, scope)
        if copies is None:
            results: tuple[Output, ...] = self._call(node, inputs, full, scope)
        else:
            results = (tuple(self._call(node, inputs, [f"{full[0]}[{k}]"], scope)[0] for k in range(copies)),)
        if len(names) > len(results):
            raise GraphError(
                f"{at.of('name')}: {kind} gives {len(results)} value(s), but has {len(names)} names"
            )
        scope.values.update(zip([*names, *map(str, results[len(names) :])], results, strict=True))
        if self.builder.kinds[flatten(results[0])[0]] is not Column:
            scope.previous = results[0]

    def _inputs(self, node: Map, scope: _Scope) -> tuple[str, ...]:
        """Returns a node's inputs: those that it names, or else the previous image."""
        at = self._at(node)
        kind = node["op"]
        if "input" in node:
            return flatten(self._resolve(node["input"], scope, at._replace(line=node.lines["input"])))
        if (kind in OPS and kind not in self._blocks and not OPS[kind].inputs) or scope.previous is None:
            return ()
        if not isinstance(scope.previous, str):
            raise GraphError(
                f"{at.of()}: the node before {kind} has `copies`; name an `input`, or use a block"
            )
        return (scope.previous,)

    def _call(self, node: Map, inputs: tuple[str, ...], names: list[str], scope: _Scope) -> tuple[str, ...]:
        """Adds one call of an op, a branch or a block, and returns its results."""
        at = self._at(node)
        kind = node["op"]
        keys = node_keys(node, self._declared_arguments(kind))
        with located(f"{at.of('disabled')}: {kind}: `disabled`"):
            if parse(bool, self._expand(keys.pop("disabled", False), scope.variables)):
                return self._pass_through(kind, inputs, names, at)
        options = _listed(keys.pop("options", None) or []) if kind in BRANCHES else []
        arguments = self._arguments(node, keys, scope)
        if kind not in BRANCHES and kind not in self._blocks:
            with located(f"{at.of('op')}:"):
                op = self.builder.find_op(kind, (*self._blocks, *BRANCHES))
            if Audio not in map(self.builder.kinds.get, inputs):  # audio is the same in every version
                arguments = dict(upgraded(self._version, op.name, arguments))
            return self.builder.add(op, inputs, arguments, names, at)
        if len(inputs) != 1:
            raise GraphError(f"{at.of()}: {kind} takes one input, not {len(inputs)}")
        if kind in self._blocks:
            return (self._block(node, inputs[0], arguments, names[0], scope),)
        options = [self._option(option, node, scope) for option in options]
        return (BRANCHES[kind](self.builder, inputs[0], options, arguments, names[0], at),)

    def _arguments(self, node: Map, keys: Iterable[Any], scope: _Scope) -> dict[str, Any]:
        """Returns the values of these keys of a node, expanded."""
        arguments = {}
        for key in keys:
            with located(f"{self._at(node).of(key)}: {node['op']}:"):
                arguments[str(key)] = self._expand(node[key], scope.variables)
        return arguments

    def _pass_through(
        self, kind: str, inputs: tuple[str, ...], names: list[str], at: CallSite
    ) -> tuple[str, ...]:
        """Adds a node that gives its input as it is, in place of a disabled one."""
        if kind not in (*self._blocks, *BRANCHES) and "p" not in self.builder.find_op(kind).arguments:
            raise GraphError("is for a node that takes an image and gives one")
        return self.builder.add(OPS["nop"], inputs[:1], {}, names, at)

    def _option(self, option: Any, node: Map, scope: _Scope) -> Option:
        """Returns a function that adds an option of a branch, which is one node or a list of them."""
        holder = Map(node.lines["options"])
        holder["options"] = _listed(option)
        return lambda image: self._chain(holder, "options", replace(scope, previous=image))

    def _chain(self, parent: Map, key: str, scope: _Scope) -> str:
        """Adds nodes whose names stay local, and returns the image that they end in."""
        result = self._nodes(parent, key, replace(scope, values=dict(scope.values)))
        if not isinstance(result, str):
            raise GraphError(
                f"{self._at(parent).of(key)}: these nodes must end in one image, not in `copies`"
            )
        return result

    def _declared_arguments(self, block: str) -> Map:
        """Returns a block's arguments with their defaults. An op or a branch has none."""
        return section(section(self._blocks, block, self._file), "args", self._file)

    def _block_arguments(self, node: Map, scope: _Scope) -> dict[str, Any]:
        """Returns the value of each argument that a block declares, for one call of it."""
        at, kind = self._at(node), node["op"]
        declared = self._declared_arguments(kind)
        arguments = self._arguments(node, (key for key in declared if key in node.keys() - WIRING), scope)
        for key in (key for key in declared if key in WIRING):
            problem = (
                f"{at.of(key)}: {kind}: `{key}` belongs to the node, so a call cannot set the block's "
                "argument of that name; rename the argument"
            )
            if declared[key] is None:
                raise GraphError(problem)
            if key in node:
                warnings.warn(problem, stacklevel=1)
        with located(f"{at.of()}: {kind}:"):
            for key in declared.keys() - arguments.keys():
                if declared[key] is None:
                    raise GraphError(f"`{key}` is required")
                arguments[key] = self._expand(declared[key], self._globals)
        return arguments

    def _block(self, node: Map, image: str, keys: dict[str, Any], name: str, scope: _Scope) -> str:
        """Adds a block's nodes for one call, and returns their result. `keys` are those of `node_keys`."""
        at = self._at(node)
        kind = node["op"]
        block = section(self._blocks, kind, self._file)
        check_keys(block, ("args", "nodes"), "key of a block", self._file)
        if kind in scope.blocks or len(scope.blocks) >= MAX_YAML_DEPTH:
            raise GraphError(
                f"{at.of()}: blocks form a cycle, or nest too deep: {' → '.join([*scope.blocks, kind])}"
            )
        self._check_reuse(node, scope)
        for key in keys.keys() - {"p"}:
            hint = suggest(key, self._declared_arguments(kind))
            raise GraphError(f"{at.of(key)}: {kind}: unknown argument '{key}'{hint}")
        arguments = self._block_arguments(node, scope)

        def body(image: str) -> str:
            inner = _Scope(
                self._globals | arguments, scope.values | {"input": image}, image, (*scope.blocks, kind)
            )
            return self._chain(block, "nodes", inner)

        if "p" in keys:
            return one_of(self.builder, image, [body], keys, name, at)
        with self.builder.inside(name):
            return body(image)

    def _check_reuse(self, node: Map, scope: _Scope) -> None:
        """Makes a block that is used twice name its input: else one view would silently read the other."""
        calls = self._calls.setdefault(node["op"], [])
        if scope.variables is self._globals and not any(call is node for call in calls):
            calls.append(node)
        if len(calls) > 1 and (vague := next((call for call in calls if "input" not in call), None)):
            raise GraphError(
                f"{self._at(vague).of()}: {node['op']} is used more than once, so name its `input`"
            )

    def _resolve(self, reference: Any, scope: _Scope, at: CallSite) -> Output:
        """Returns the value that a name, `name.accessor`, or a list of those refers to."""
        if isinstance(reference, list):
            return tuple(name for item in reference for name in flatten(self._resolve(item, scope, at)))
        name = str(reference)
        if name in scope.values:
            return scope.values[name]
        owner, is_field, key = name.partition(".fields.")
        owner, accessor = (owner, f"fields.{key}") if is_field else name.rpartition(".")[::2]
        if owner not in scope.values:
            nodes = (node for node in self._document["nodes"] if isinstance(node, Map))
            if any(name in _listed(node.get("name")) for node in nodes):
                raise GraphError(
                    f"{at.of()}: '{name}' is made later, or in a cycle; a node reads only those above it"
                )
            raise GraphError(
                f"{at.of()}: nothing is named '{owner or name}'{suggest(owner or name, scope.values)}"
            )
        if isinstance(images := scope.values[owner], str):
            return self.builder.access(images, accessor, at)
        return tuple(self.builder.access(image, accessor, at) for image in images)

    def _expand(self, value: Any, variables: Mapping[str, Any]) -> Any:
        """Puts vars, parameters and a block's arguments in place of their `$names`."""
        self._expansions += 1
        if self._expansions > MAX_YAML_VALUES:
            raise GraphError(f"with blocks expanded there are over {MAX_YAML_VALUES:,} values, the limit")
        if isinstance(value, list):
            return [self._expand(item, variables) for item in value]
        if isinstance(value, dict):
            return {
                self._expand(key, variables): self._expand(item, variables) for key, item in value.items()
            }
        return substitute(value, variables) if isinstance(value, str) else value

    def _at(self, mapping: Map) -> CallSite:
        return CallSite(self._file, mapping.line, mapping.lines)


def node_keys(node: Mapping[Any, Any], declared: Collection[str]) -> dict[Any, Any]:
    """Returns a node without its wiring, and without the arguments that the block which it calls declares."""
    return {key: value for key, value in node.items() if key not in WIRING and key not in declared}


def section(parent: Map, key: str, file: str) -> Map:
    """Returns the mapping under a key, which is empty if the key is missing."""
    if parent.get(key) is None:
        return Map(parent.line)
    if not isinstance(found := parent[key], Map):
        raise GraphError(f"{file}:{parent.lines[key]}: `{key}` must be a mapping of names to values")
    return found


def check_keys(mapping: Map, known: Collection[str], kind: str, file: str) -> None:
    """Raises `GraphError` for an unknown key. `kind` is what the message calls one."""
    for key in mapping:
        if key not in known:
            raise GraphError(f"{file}:{mapping.lines[key]}: unknown {kind} '{key}'{suggest(key, known)}")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def reference_in(value: Any) -> str | None:
    """Returns the name in a value that is one `$name` alone, and None for any other value."""
    match = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return (match[1] or match[2]) if match else None


def substitute(text: str, variables: Mapping[str, Any]) -> Any:
    """Returns text with its `$names` replaced. Text that is one `$name` alone gives that var's own value."""
    found = {match[0]: match[1] or match[2] for match in _REFERENCE.finditer(text) if match[0] != "$$"}
    for name in found.values():
        if name not in variables:
            raise GraphError(f"no var or parameter is called '{name}'{suggest(name, variables)}")
        if text in found:
            return variables[name]
        if isinstance(variables[name], Missing):
            return Missing(name, text)
        if not isinstance(variables[name], str | int | float | os.PathLike):
            raise GraphError(f"${name} is not text, so it cannot be part of {text!r}")
    expanded = _REFERENCE.sub(
        lambda match: str(variables[found[match[0]]]) if match[0] in found else "$", text
    )
    if len(expanded) > MAX_YAML_VALUES:
        raise GraphError(f"with vars expanded, a text is over {MAX_YAML_VALUES:,} characters, the limit")
    return expanded


def _parameter(name: str, written: Any) -> Parameter:
    """Makes a parameter from its entry. It is a float unless it says `type: int` or lists whole numbers."""
    if isinstance(written, Missing):
        raise written.error()
    kind = written.pop("type", None) if isinstance(written, dict) else None
    if kind not in (None, "int", "float"):
        raise GraphError(f"`type` is int or float, not {kind!r}")
    distribution = parse_distribution(written)
    inner = distribution.inner if isinstance(distribution, PerBatch | PerFrame) else distribution
    whole = isinstance(inner, Discrete) and all(isinstance(value, int) for value in inner.values)
    return Parameter(distribution, integer=kind == "int" if kind else whole, name=name)
