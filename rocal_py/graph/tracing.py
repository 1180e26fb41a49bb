"""Builds a graph from Python: a call of `fn.*` adds a node, and returns a `DataNode` for each result."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from rocal_py.errors import GraphError
from rocal_py.graph.branches import BRANCHES
from rocal_py.graph.builder import Builder, CallSite
from rocal_py.ops.declare import OPS, Op
from rocal_py.parameters.arithmetic import Operand, Operator

open_builders: ContextVar[tuple[Builder, ...]] = ContextVar("open_builders", default=())
"""One for each `with pipe:` that the caller is in."""


@dataclass(frozen=True, eq=False)
class DataNode(Operand["DataNode"]):
    """A value in a graph, such as an image. Ops take these and return them; no data is in one.

    What travels with an image is an attribute: `image.labels`, `image.boxes`, `image.transform`. The
    operators `+`, `-`, `*` and `/` add the ops `add`, `subtract`, `multiply` and `divide`.
    """

    builder: Builder
    name: str

    @property
    def fields(self) -> "FieldNodes":
        """The samples' fields, as `fn.field` gives them: `image.fields.caption`, or `image.fields[1]`."""
        return FieldNodes(self)

    def __getattr__(self, accessor: str) -> "DataNode":
        if accessor not in OPS or OPS[accessor].role != "accessor":
            raise AttributeError(f"a node has no '{accessor}'")
        return DataNode(self.builder, self.builder.access(self.name, accessor, caller()))

    def _calculate(self, operator: Operator, left: Any, right: Any) -> "DataNode":
        op = OPS[operator]
        if isinstance(left, DataNode) and isinstance(right, DataNode):
            return add_call(op, [left, right], None, {})[0]
        reverse = {"reverse": True} if self is right and "reverse" in op.arguments else {}
        return add_call(op, [self], None, {"value": left if self is right else right, **reverse})[0]

    def __repr__(self) -> str:
        return f"DataNode({self.name!r})"


class FieldNodes:
    """The fields of an image's samples, by attribute or by key."""

    __iter__ = None

    def __init__(self, image: DataNode) -> None:
        self._image = image

    def __getitem__(self, key: str | int) -> DataNode:
        builder = self._image.builder
        return DataNode(builder, builder.access(self._image.name, f"fields.{key}", caller()))

    def __getattr__(self, key: str) -> DataNode:
        if key.startswith("_"):
            raise AttributeError(key)
        return self[key]


@contextlib.contextmanager
def building(builder: Builder) -> Iterator[None]:
    """Makes a builder the one that calls with no inputs add to, within the block."""
    token = open_builders.set((*open_builders.get(), builder))
    try:
        yield
    finally:
        open_builders.reset(token)


def caller() -> CallSite:
    """Returns the innermost line on the stack that is the user's."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "rocal_py":
        frame = frame.f_back
    return CallSite(frame.f_code.co_filename, frame.f_lineno)


def names_under(prefix: str) -> list[str]:
    """Returns the names of the ops under a prefix such as "readers.", without the prefix."""
    return [name.removeprefix(prefix) for name in OPS if name.rpartition(".")[0] == prefix.rstrip(".")]


def branch(
    kind: str,
    image: DataNode,
    options: Sequence[Callable[[DataNode], DataNode]],
    name: str | None,
    arguments: dict[str, Any],
) -> DataNode:
    """Adds a `one_of` or a `some_of`, whose options are functions of an image, and returns its result."""
    builder = builder_of(kind, [image])
    origin = caller()

    def build(option: Callable[[DataNode], DataNode], source: str) -> str:
        if not callable(option) or not isinstance(result := option(DataNode(builder, source)), DataNode):
            raise GraphError(
                f"{origin.of()}: an option is a function of an image, as in `lambda x: fn.hue(x)`"
            )
        return result.name

    builds = [functools.partial(build, option) for option in options]
    return DataNode(
        builder, BRANCHES[kind](builder, image.name, builds, arguments, builder.name(kind, name), origin)
    )


def add_call(
    op: Op, inputs: Sequence[DataNode], name: str | Sequence[str] | None, arguments: dict[str, Any]
) -> tuple[DataNode, ...]:
    """Adds a call of an op to its inputs' pipeline, or else to the open one, and returns its results."""
    builder = builder_of(op.name, inputs)
    names = [builder.name(op.name, one) for one in ([name] if isinstance(name, str | None) else name)]
    outputs = builder.add(op, [node.name for node in inputs], arguments, names, caller())
    return tuple(DataNode(builder, output) for output in outputs)


def signature(op: Op) -> inspect.Signature:
    """Returns an op's signature as users call it."""
    make = inspect.Parameter
    inputs = [
        make(name.lstrip("*"), make.VAR_POSITIONAL if "*" in name else make.POSITIONAL_ONLY)
        for name in op.inputs
    ]
    defaults = {name: argument.default for name, argument in op.arguments.items()} | {"name": None}
    return inspect.Signature(
        [*inputs, *(make(name, make.KEYWORD_ONLY, default=d) for name, d in defaults.items())]
    )


def builder_of(kind: str, inputs: Sequence[Any]) -> Builder:
    """Returns the builder of a call's inputs, or else the open one. `kind` names the op in errors."""
    for given in inputs:
        if not isinstance(given, DataNode):
            raise GraphError(
                f"{caller().of()}: {kind}: {given!r} is no node; pass it by keyword, if it is an argument"
            )
    builders: set[Builder] = {node.builder for node in inputs} or set(open_builders.get()[-1:])
    if len(builders) != 1:
        problem = "its inputs belong to different pipelines" if builders else "call it inside `with pipe:`"
        raise GraphError(f"{caller().of()}: {kind}: {problem}")
    if (builder := builders.pop()).finished:
        raise GraphError(f"{caller().of()}: {kind}: the pipeline is built, and takes no more nodes")
    return builder
