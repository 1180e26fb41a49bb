"""Adds nodes to a graph, one checked call at a time. Python and YAML are two ways to make these calls."""

import contextlib
import keyword
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rocal_py.arguments import numbers_in, parse
from rocal_py.errors import GraphError, located, suggest
from rocal_py.graph.nodes import Graph, Missing, Node, Output, check_input, flatten
from rocal_py.limits import MAX_NODES
from rocal_py.lowering.chunk import Column, Encoded
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import OPS, OUTPUT_ARGUMENTS, REQUIRED, Op, find_op
from rocal_py.ops.hints import argument_hint
from rocal_py.parameters.registry import Parameter


class CallSite(NamedTuple):
    """The file and line where a call was written."""

    file: str
    line: int
    lines: Mapping[str, int] = {}
    """The lines of the arguments that have lines of their own."""

    def of(self, argument: str = "") -> str:
        """Returns `file:line` for the call, or for one of its arguments."""
        return f"{self.file}:{self.lines.get(argument, self.line)}"


class Builder:
    """A graph that is being built. Its values are known by name."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.parameters: dict[str, Parameter] = {}
        self.kinds: dict[str, type] = {}
        """The type of each value; see `Op.outputs`."""
        self.finished = False
        """Whether its pipeline has been built, so that it takes no more nodes."""
        self._scope = ""
        self._counts: Counter[str] = Counter()

    def find_op(self, name: str, others: tuple[str, ...] = ()) -> Op:
        """Returns the op of this name. If there is none, the error also suggests names among `others`."""
        return find_op(name, others)

    def name(self, kind: str, given: str | None = None) -> str:
        """Returns the full name of a new node. An unnamed one is numbered among the calls of its own op."""
        if given is not None:
            return self._scope + given
        self._counts[stem := self._scope + kind] += 1
        return f"{stem}#{self._counts[stem] - 1}"

    @contextlib.contextmanager
    def inside(self, name: str) -> Iterator[None]:
        """Puts the names of the nodes that are added within the block under this name."""
        outer = self._scope
        self._scope = f"{name}/"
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
        origin: CallSite,
    ) -> tuple[str, ...]:
        """Checks a call of an op, and adds it as a node.

        Args:
            op: The op.
            inputs: The names of the values that it reads.
            arguments: Its arguments, as the user wrote them.
            names: Full names for its first result, or for more of them.
            origin: Where the call was written.

        Returns:
            The names of all its results.

        Raises:
            GraphError: The call is wrong. The message gives its line.
        """
        op = op.called_with(arguments).taking(map(self.kinds.get, inputs))
        with located(f"{origin.of()}: {op.name}:"):
            outputs = self._output_names(op, names)
            self._check_place(op, inputs)
        given = self._arguments(op, arguments, origin)
        with located(f"{origin.of()}: {op.name}:"):
            defaults = _defaults(op, given)
            kinds = (self._kind_after(inputs, given),) if op.follows_inputs else op.outputs
            self._name_parameters(outputs[0], given)
        self.nodes.append(Node(op, tuple(inputs), outputs, given, defaults, origin.of()))
        self.kinds.update(zip(outputs, kinds, strict=True))
        return outputs

    def access(self, image: str, accessor: str, origin: CallSite) -> str:
        """Returns the name of `image.accessor`, such as an image's boxes, and adds the node if it is new."""
        if (name := f"{image}.{accessor}") in self.kinds:
            return name
        if (key := accessor.removeprefix("fields.")) != accessor:
            return self.add(OPS["field"], [image], {"key": key}, [name], origin)[0]
        accessors = [op.name for op in OPS.values() if op.role == "accessor"]
        if accessor not in accessors:
            raise GraphError(f"{origin.of()}: an image has no '{accessor}'{suggest(accessor, accessors)}")
        return self.add(OPS[accessor], [image], {}, [name], origin)[0]

    def finish(self, outputs: Mapping[str, Output], origin: CallSite) -> Graph:
        """Returns the graph with these outputs. Raises `GraphError` if it is incomplete."""
        with located(f"{origin.of()}:"):
            self._check_outputs(outputs)
        reader = self.nodes[0]
        for name, argument in reader.op.own_arguments.items():
            if argument.default is REQUIRED and name not in reader.given:
                raise GraphError(f"{reader.where} `{name}` is required")
        return Graph(tuple(self.nodes), dict(self.parameters), dict(outputs))

    def _output_names(self, op: Op, names: Sequence[str]) -> tuple[str, ...]:
        if len(self.nodes) >= MAX_NODES:
            raise GraphError(f"the graph has more than {MAX_NODES:,} nodes, which is the limit")
        if len(names) > len(op.outputs):
            raise GraphError(f"it gives {len(op.outputs)} value(s), but has {len(names)} names")
        usual = (
            op.side_outputs if op.role == "reader" else [f"{names[0]}:{k}" for k in range(1, len(op.outputs))]
        )
        outputs = (*names, *usual[len(names) - 1 :])
        for name in outputs:
            if name in self.kinds or outputs.count(name) > 1:
                raise GraphError(f"the name '{name}' is taken; each value needs its own")
        return outputs

    def _check_place(self, op: Op, inputs: Sequence[str]) -> None:
        """Checks that the reader comes first, and that an op gets inputs of the right number and types."""
        if (op.role == "reader") == bool(self.nodes):
            raise GraphError("a pipeline has one reader, which is its first node")
        wanted = list(op.inputs.values())
        if any(name.startswith("*") for name in op.inputs):
            wanted[-1:] *= len(inputs) - len(wanted) + 1
        if len(inputs) != len(wanted):
            raise GraphError(f"it takes {len(wanted)} input(s) ({', '.join(op.inputs)}), not {len(inputs)}")
        for name, kind in zip(inputs, wanted, strict=True):
            check_input(name, self.kinds[name], kind)

    def _kind_after(self, inputs: Sequence[str], given: Mapping[str, Any]) -> Any:
        """Returns the type of the result of an op that `follows_inputs`. A field's is not known yet."""
        kinds = {self.kinds[name] for name in inputs}
        if Image in kinds:
            return Image
        for name in given.keys() & OUTPUT_ARGUMENTS:
            raise GraphError(
                f"`{name}` is for an image; for a field that is one, give it to a `copy` after this"
            )
        return Column if kinds == {Column} else Image | Column

    def _arguments(self, op: Op, arguments: Mapping[str, Any], origin: CallSite) -> dict[str, Any]:
        given = {}
        for name, value in arguments.items():
            with located(f"{origin.of(name)}: {op.name}:"):
                if (own := op.synonyms.get(name, name)) not in op.arguments:
                    known = [*op.arguments, *op.synonyms]
                    raise GraphError(f"unknown argument '{name}'{argument_hint(name, known)}")
                if own != name and own in arguments:
                    raise GraphError(f"`{name}` and `{own}` are one argument; give it once")
                given[own] = parse_argument(op, own, value)
        return given

    def _name_parameters(self, node: str, given: Mapping[str, Any]) -> None:
        """Names a node's parameters, which addresses their draws. An unnamed one is called after this use."""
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
                    f"the output '{field}' is a reader's files; decode them with `decoders.image` or `decoders.audio`"
                )


def parse_argument(op: Op, name: str, value: Any) -> Any:
    """Returns an argument's value, checked and converted. Only a reader may wait for a missing var."""
    for item in value.values() if isinstance(value, dict) else ():
        if isinstance(item, Missing):
            value = item._replace(mapping=value)
            break
    if isinstance(value, Missing):
        if op.role != "reader":
            raise value.error()
        return value
    with located(f"`{name}`"):
        return parse(op.arguments[name].annotation, value)


def _defaults(op: Op, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values of the arguments that a call leaves out."""
    defaults = {}
    for name, default in op.defaults(given).items():
        if default is not REQUIRED:
            defaults[name] = parse(op.arguments[name].annotation, default)
        elif op.role != "reader":  # a decoder may yet supply a reader's
            raise GraphError(f"`{name}` is required")
    return defaults
