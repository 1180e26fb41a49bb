"""Building a graph from Python: calls of `fn.*` become calls of the builder."""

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
from rocal_py.graph.builder import Builder, Origin, warn_inert
from rocal_py.ops.declare import OPS, Op, find_op
from rocal_py.parameters.undecided import Undecided

open_builders: ContextVar[tuple[Builder, ...]] = ContextVar("open_builders", default=())
"""One for each `with pipe:` that the caller is in."""


@dataclass(frozen=True, eq=False)
class Node(Undecided):
    """A value in a graph. What travels with an image is an attribute: `image.labels`, `image.transform`."""

    builder: Builder
    name: str

    def __getattr__(self, accessor: str) -> "Node":
        if accessor not in OPS or OPS[accessor].role != "accessor":
            raise AttributeError(f"a node has no '{accessor}'")
        return Node(self.builder, self.builder.access(self.name, accessor, caller()))

    def __repr__(self) -> str:
        return f"Node({self.name!r})"


@dataclass(frozen=True)
class _Window:
    """rocAL draws a crop from the reader's boxes, and hands its start and size to `decoders.image_slice`."""

    cut: Callable[[Node], Node]


class UnknownOpError(GraphError, AttributeError):
    """Also an AttributeError, so that `hasattr` works on `fn`."""


@contextlib.contextmanager
def building(builder: Builder) -> Iterator[None]:
    token = open_builders.set((*open_builders.get(), builder))
    try:
        yield
    finally:
        open_builders.reset(token)


def caller() -> Origin:
    """The innermost line that is the user's."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "rocal_py":
        frame = frame.f_back
    return Origin(frame.f_code.co_filename, frame.f_lineno)


def function(name: str) -> Callable[..., Any]:
    """The op of this name, as users call it."""
    try:
        return _function(find_op(name))
    except GraphError as error:
        raise UnknownOpError(str(error)) from None


def by_name(names: Sequence[str], positional: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """All arguments of a call as keywords. `names` are those of the positional ones, in order."""
    named = dict(zip(names, positional, strict=False))
    if len(positional) > len(names):
        raise TypeError(f"{len(positional) - len(names)} positional argument(s) too many")
    for name in named.keys() & keywords.keys():
        raise TypeError(f"'{name}' is given by position and by keyword")
    return named | keywords


def names_under(prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in OPS if name.rpartition(".")[0] == prefix.rstrip(".")]


def branch(
    kind: str,
    image: Node,
    options: Sequence[Callable[[Node], Node]],
    name: str | None,
    arguments: dict[str, Any],
) -> Node:
    builder, origin = _builder_of(kind, [image]), caller()

    def build(option: Callable[[Node], Node], source: str) -> str:
        if not callable(option) or not isinstance(result := option(Node(builder, source)), Node):
            raise GraphError(
                f"{origin.of()}: an option is a function of an image, as in `lambda x: fn.hue(x)`"
            )
        return result.name

    builds = [functools.partial(build, option) for option in options]
    return Node(
        builder, BRANCHES[kind](builder, image.name, builds, arguments, builder.name(kind, name), origin)
    )


@functools.cache
def _function(op: Op) -> Callable[..., Any]:
    def call(*inputs: Any, name: str | Sequence[str] | None = None, **arguments: Any) -> Any:
        if op.role == "reader":  # as in rocAL, its arguments may be positional
            arguments, inputs = by_name([*op.own_arguments], inputs, arguments), ()
        if "crop" in op.arguments:
            _flatten_crop(arguments)
        if op.name == "decoders.image_slice" and inputs and isinstance(window := inputs[-1], _Window):
            return window.cut(function("decoders.image")(inputs[0], name=name, **arguments))
        builder = _builder_of(op.name, inputs)
        if op.name == "random_bbox_crop" and inputs and inputs[0].name in builder.stand_ins:
            return *[_Window(functools.partial(call, name=name, **arguments))] * 2, *inputs
        names = [builder.name(op.name, one) for one in ([name] if isinstance(name, str | None) else name)]
        implied = builder.stand_ins[: len(op.inputs)] if op.hands_over else ()
        outputs = builder.add(op, [node.name for node in inputs] or implied, arguments, names, caller())
        nodes = tuple(Node(builder, output) for output in outputs)
        if op.keys:
            keys = map(op.keys.get, ("files", *op.called_with(arguments).carries))
            return dict(zip(keys, nodes, strict=True))
        return nodes[0] if len(nodes) == 1 or op.returns_first else nodes

    call.__name__ = call.__qualname__ = op.name.rpartition(".")[2]
    call.__doc__, call.__signature__ = op.function.__doc__, signature(op)  # type: ignore[attr-defined]
    return call


def _flatten_crop(arguments: dict[str, Any]) -> None:
    """rocAL's `crop` may start with a depth. Empty or zero, it is not given, and nor is a side."""
    for side in "crop_h", "crop_w":
        if isinstance(arguments.get(side), int) and not arguments[side]:
            del arguments[side]
    match arguments.get("crop"):
        case [] | [0, 0] | [0, 0, 0]:
            del arguments["crop"]
        case [_, height, width]:
            warn_inert("the depth of a `crop`")
            arguments["crop"] = height, width


def signature(op: Op) -> inspect.Signature:
    make = inspect.Parameter
    inputs = [
        make(name.lstrip("*"), make.VAR_POSITIONAL if "*" in name else make.POSITIONAL_ONLY)
        for name in op.inputs
    ]
    defaults = {name: argument.default for name, argument in op.arguments.items()} | {"name": None}
    return inspect.Signature(
        [*inputs, *(make(name, make.KEYWORD_ONLY, default=d) for name, d in defaults.items())]
    )


def _builder_of(kind: str, inputs: Sequence[Any]) -> Builder:
    for given in inputs:
        if not isinstance(given, Node):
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
