"""Adds nodes to a graph, one checked call at a time. Python and YAML are two ways to make these calls."""

import contextlib
import keyword
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rocal_py.errors import GraphError, located, suggest
from rocal_py.graph.nodes import Graph, Missing, Node, Output, flatten
from rocal_py.limits import MAX_NODES
from rocal_py.ops.arguments import numbers_in, parse
from rocal_py.ops.chunk import Encoded, Table
from rocal_py.ops.declare import OPS, REQUIRED, Op
from rocal_py.ops.image import Image
from rocal_py.parameters.registry import Parameter

_KINDS = {Encoded: "a reader's files", Image: "an image", Table: "a table of numbers"}


class Origin(NamedTuple):
    """Where a call was written."""

    file: str
    line: int
    lines: Mapping[str, int] = {}
    """Of the arguments that are on lines of their own."""

    def of(self, argument: str = "") -> str:
        return f"{self.file}:{self.lines.get(argument, self.line)}"


class Builder:
    def __init__(self) -> None:
        self.parameters: dict[str, Parameter] = {}
        self.kinds: dict[str, type] = {}
        self.borrowed: dict[str, str] = {}
        """For each value that stood in for a reader's labels or boxes, the value whose they were."""
        self.finished = False
        self._nodes: list[Node] = []
        self._scope = ""
        self._counts: Counter[str] = Counter()
        self._latest = ""

    def name(self, kind: str, given: str | None = None) -> str:
        """The full name of a new node. An unnamed one is counted among its own kind alone."""
        if given is not None:
            return self._scope + given
        self._counts[stem := self._scope + kind] += 1
        return f"{stem}#{self._counts[stem] - 1}"

    @contextlib.contextmanager
    def inside(self, name: str) -> Iterator[None]:
        """Puts the names of new nodes under a full name."""
        outer, self._scope = self._scope, f"{name}/"
        try:
            yield
        finally:
            self._scope = outer

    def add(
        self,
        op: Op,
        inputs: Sequence[str],
        arguments: Mapping[str, Any],
        names: Sequence[str],
        origin: Origin,
    ) -> tuple[str, ...]:
        """Gives the names of the node's outputs. `names` are full names for the first one or more of them."""
        op = op.called_with(arguments)
        with located(f"{origin.of()}: {op.name}:"):
            outputs = self._output_names(op, names)
            inputs = [self._carried(name, self._latest, origin) for name in inputs]
            self._check_place(op, inputs)
        given = self._arguments(op, arguments, origin)
        with located(f"{origin.of()}: {op.name}:"):
            defaults = _defaults(op, given)
            self._name_parameters(outputs[0], given)
        self._nodes.append(Node(op, tuple(inputs), outputs, given, defaults, origin.of()))
        self.kinds.update(zip(outputs, op.outputs, strict=True))
        if op.outputs[0] is not Table and op.role != "accessor":
            self._latest = outputs[0]
        return outputs

    def access(self, image: str, accessor: str, origin: Origin) -> str:
        """`image.accessor`, such as an image's boxes."""
        if (name := f"{image}.{accessor}") in self.kinds:
            return name
        accessors = [op.name for op in OPS.values() if op.role == "accessor"]
        if accessor not in accessors:
            raise GraphError(f"{origin.of()}: an image has no '{accessor}'{suggest(accessor, accessors)}")
        return self.add(OPS[accessor], [image], {}, [name], origin)[0]

    @property
    def stand_ins(self) -> tuple[str, ...]:
        """The reader's labels, or its boxes and their labels."""
        return self._nodes[0].outputs[1:] if self._nodes else ()

    def finish(self, outputs: Mapping[str, Output], origin: Origin) -> Graph:
        with located(f"{origin.of()}:"):
            self._check_outputs(outputs)
        reader = self._nodes[0]
        for name, argument in reader.op.own_arguments.items():
            if argument.default is REQUIRED and name not in reader.given:
                raise GraphError(f"{reader.where} `{name}` is required")
        values = [name for output in outputs.values() for name in flatten(output)]
        shown = next((name for name in values if self.kinds[name] is Image), reader.name)
        resolved: dict[str, Output] = {
            field: self._carried(output, shown, origin)
            if isinstance(output, str)
            else tuple(self._carried(name, shown, origin) for name in output)
            for field, output in outputs.items()
        }
        carried = {"labels": reader.outputs[1]} if self.kinds[shown] is not Image else {}
        carried = carried or {name: self.access(shown, name, origin) for name in reader.op.carries}
        for node in self._nodes:
            carried.update(zip(node.op.hands_over, node.outputs, strict=False))
        return Graph(tuple(self._nodes), dict(self.parameters), resolved, carried)

    def _output_names(self, op: Op, names: Sequence[str]) -> tuple[str, ...]:
        if len(self._nodes) >= MAX_NODES:
            raise GraphError(f"the graph has more than {MAX_NODES:,} nodes, which is the limit")
        if len(names) > len(op.outputs):
            raise GraphError(f"it gives {len(op.outputs)} value(s), but has {len(names)} names")
        usual = op.carries if op.role == "reader" else [f"{names[0]}:{k}" for k in range(1, len(op.outputs))]
        outputs = (*names, *usual[len(names) - 1 :])
        for name in outputs:
            if name in self.kinds or outputs.count(name) > 1:
                raise GraphError(f"the name '{name}' is taken; each value needs its own")
        return outputs

    def _carried(self, name: str, owner: str, origin: Origin) -> str:
        """A reader's labels and boxes stand for those that `owner` carries, as in rocAL."""
        reader = self._nodes[0]
        if name not in self.stand_ins:
            return name
        accessor = reader.op.carries[reader.outputs.index(name) - 1]
        if self.kinds[owner] is Image:
            name = self.access(owner, accessor, origin)
        elif reader.op.carries != ("labels",):
            raise GraphError(f"{accessor} travel with an image; decode one first")
        self.borrowed[name] = owner
        return name

    def _check_place(self, op: Op, inputs: Sequence[str]) -> None:
        if (op.role == "reader") == bool(self._nodes):
            raise GraphError("a pipeline has one reader, which is its first node")
        wanted = list(op.inputs.values())
        if any(name.startswith("*") for name in op.inputs):
            wanted += wanted[-1:] * (len(inputs) - len(wanted))
        if len(inputs) != len(wanted):
            raise GraphError(f"it takes {len(wanted)} input(s) ({', '.join(op.inputs)}), not {len(inputs)}")
        for name, kind in zip(inputs, wanted, strict=True):
            if (found := self.kinds[name]) is not kind:
                hint = "; put `decoders.image` between them" * (found is Encoded and kind is Image)
                raise GraphError(f"it takes {_KINDS[kind]}, but '{name}' is {_KINDS[found]}{hint}")

    def _arguments(self, op: Op, arguments: Mapping[str, Any], origin: Origin) -> dict[str, Any]:
        given = {}
        decoder = Encoded in op.inputs.values()
        for name, value in arguments.items():
            with located(f"{origin.of(name)}: {op.name}:"):
                if name in op.arguments:
                    given[name] = _parse(op, name, value)
                elif decoder and name in self._nodes[0].op.arguments:
                    self._forward(name, value)
                elif name in (*op.inert, "device"):
                    warn_inert(f"`{name}` of {op.name}")
                else:
                    raise GraphError(f"unknown argument '{name}'{suggest(name, op.arguments)}")
        return given

    def _forward(self, name: str, value: Any) -> None:
        """rocAL's decoders take the reader's arguments."""
        reader = self._nodes[0]
        if (parsed := _parse(reader.op, name, value)) == "":
            return
        earlier = reader.given.get(name, parsed)
        if isinstance(parsed, str) and isinstance(earlier, str):
            earlier = parsed if os.path.abspath(earlier or parsed) == os.path.abspath(parsed) else earlier
        if earlier != parsed:
            raise GraphError(f"`{name}` is {parsed!r} here, but {earlier!r} in the reader; give it once")
        self._nodes[0] = replace(reader, given={**reader.given, name: parsed})

    def _name_parameters(self, node: str, given: Mapping[str, Any]) -> None:
        """A parameter's name addresses its draws. One that has none is called after its first use."""
        for argument, value in given.items():
            for parameter in (number.source for number in numbers_in(value)):
                if isinstance(parameter, Parameter) and parameter not in self.parameters.values():
                    name = parameter.name or re.sub(r"\W+", "_", f"{node}_{argument}")
                    if parameter.name in self.parameters:
                        raise GraphError(f"two parameters are called '{name}'")
                    while name in self.parameters:
                        name += "_"
                    self.parameters[name] = parameter

    def _check_outputs(self, outputs: Mapping[str, Output]) -> None:
        if not outputs or not all(outputs.values()):
            raise GraphError("the pipeline has no outputs; name them with `outputs` or set_outputs()")
        for field, output in outputs.items():
            reserved = field.startswith("_") or keyword.iskeyword(field) or field == "info"
            if reserved or not field.isidentifier():
                raise GraphError(f"a batch cannot have a field '{field}'; name it, as in {{images: {field}}}")
            if any(self.kinds[name] is Encoded for name in flatten(output)):
                raise GraphError(
                    f"the output '{field}' is a reader's files; decode them with `decoders.image`"
                )


def warn_inert(what: str) -> None:
    warnings.warn(f"{what} has no effect in rocal_py", stacklevel=1)  # from one line, Python shows it once


def _parse(op: Op, name: str, value: Any) -> Any:
    if isinstance(value, Missing):
        if op.role != "reader":
            raise value.error()
        return value
    with located(f"`{name}`"):
        return parse(op.arguments[name].annotation, value)


def _defaults(op: Op, given: Mapping[str, Any]) -> dict[str, Any]:
    defaults = {}
    for name, default in op.defaults(given).items():
        if default is not REQUIRED:
            defaults[name] = parse(op.arguments[name].annotation, default)
        elif op.role != "reader":  # a decoder may yet supply a reader's
            raise GraphError(f"`{name}` is required")
    return defaults
