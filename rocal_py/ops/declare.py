"""An op is one typed function. `fn`, the YAML schema, the checks and the reference all derive from it.

The function runs once for each chunk of samples, and says how the op lowers to primitives. Its positional
parameters are its inputs and its keyword-only parameters its arguments. One annotated `Stream` gets the
node's own random numbers instead, one annotated `Chunk` the chunk, one annotated `Others` a way to pull
further samples, and one annotated `Chosen` the samples that `p` picks. A reader can ask for `Strict`.
"""

import functools
import importlib.metadata
import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar, overload

from rocal_py.arguments import Fraction, Random, mark
from rocal_py.errors import GraphError, suggest
from rocal_py.lowering.chunk import Chosen, Chunk, Column, Encoded, Evaluator, Others, Strict
from rocal_py.lowering.image import Image
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Stream
from rocal_py.sources.pixels import PixelSource
from rocal_py.types import DType, Layout

Function = TypeVar("Function", bound=Callable[..., Any])
REQUIRED = inspect.Parameter.empty


class Argument(NamedTuple):
    annotation: Any
    default: Any = REQUIRED


SKIPPING = {"p": Argument(Fraction, 1.0)}
CONVERTING = {"output_layout": Argument(Layout | None, None), "output_dtype": Argument(DType | None, None)}
SAMPLING = {
    name: Argument(annotation, Sampling._field_defaults[name])
    for name, annotation in typing.get_type_hints(Sampling, include_extras=True).items()
}


_MODE_ARGUMENTS = {"fill_value", "interpolation_type", "seed"}
"""These say how an op works and not how much. With only them, a neutral op would silently do nothing."""

OPS: dict[str, "Op"] = {}


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    function: Callable[..., Any]
    role: Literal["op", "reader", "accessor"] = "op"
    """A reader's function opens a `Source`. An accessor can be written as an attribute: `x.transform`."""
    needs_argument: bool = False
    """Whether calling it with none of its own arguments is an error."""
    side_outputs: tuple[str, ...] = ("labels",)
    """The accessors that a reader's further outputs stand for."""
    has_boxes: Callable[[Mapping[str, Any]], Any] | None = None
    """Whether, with these arguments, a reader carries boxes and their labels instead."""
    needs_rgb: bool = False
    """Whether it tells red from blue. A BGR image is then turned for it, and back."""
    pairs: bool = False
    """Whether it reads each sample's partner in the batch (`Chunk.partners`)."""
    whole_batch: bool = False
    """Whether it must see all samples of a batch in one chunk."""

    def called_with(self, arguments: Mapping[str, Any]) -> "Op":
        return _with_boxes(self.name) if self.has_boxes and self.has_boxes(arguments) else self

    @functools.cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function, eval_str=True).parameters.values())

    @functools.cached_property
    def inputs(self) -> dict[str, type]:
        """A name that starts with * takes any number of inputs."""
        positional = (p for p in self._parameters if p.kind is not p.KEYWORD_ONLY)
        return {"*" * (p.kind is p.VAR_POSITIONAL) + p.name: p.annotation for p in positional}

    @functools.cached_property
    def outputs(self) -> tuple[type, ...]:
        returned = inspect.signature(self.function, eval_str=True).return_annotation
        if self.role == "reader":
            return Image if issubclass(returned, PixelSource) else Encoded, *[Column] * len(self.side_outputs)
        return typing.get_args(returned) if typing.get_origin(returned) is tuple else (returned,)

    @functools.cached_property
    def injected(self) -> dict[str, type]:
        kinds = Stream, Chunk, Evaluator, Others, Chosen, Strict
        return {p.name: p.annotation for p in self._parameters if p.annotation in kinds}

    @functools.cached_property
    def own_arguments(self) -> dict[str, Argument]:
        keywords = (p for p in self._parameters if p.kind is p.KEYWORD_ONLY and p.name not in self.injected)
        return {p.name: Argument(p.annotation, p.default) for p in keywords}

    @functools.cached_property
    def arguments(self) -> dict[str, Argument]:
        """Its own, and those that are handled once for all ops."""
        shared = dict(SAMPLING) if self.role == "reader" else {}
        if self.outputs == (Image,):
            shared |= (SKIPPING if next(iter(self.inputs.values()), None) is Image else {}) | CONVERTING
        return self.own_arguments | {name: a for name, a in shared.items() if name not in self.own_arguments}

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """With none of its own arguments an op is random, as in rocAL; with any, the rest are neutral."""
        bare = not given.keys() & self.own_arguments.keys() - _MODE_ARGUMENTS
        if bare and self.needs_argument:
            raise GraphError(f"give {' or '.join(f'`{name}`' for name in self.own_arguments)}")
        return {
            name: None if bare and _random_when_bare(argument) else argument.default
            for name, argument in self.own_arguments.items()
            if name not in given
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_boxes if "boxes" in self.side_outputs else find_op, (self.name,)


@functools.cache
def _with_boxes(name: str) -> Op:
    return replace(OPS[name], side_outputs=("boxes", "labels"))


def _random_when_bare(argument: Argument) -> bool:
    random = mark(argument.annotation, Random)
    return bool(random and random.bare)


@overload
def op(function: Function, /) -> Function: ...
@overload
def op(name: str | None = None, /, **options: Any) -> Callable[[Function], Function]: ...
def op(target: Any = None, /, **options: Any) -> Any:
    """Declares an op, named after the function unless a name is given. `options` are those of `Op`."""

    def declare(function: Function) -> Function:
        name = target if isinstance(target, str) else function.__name__
        OPS[name] = Op(name, function, **options)
        return function

    return declare(target) if callable(target) else declare


def _import_installed(name: str) -> None:
    """An installed package offers an op by an entry point of the op's name. Importing that declares it."""
    for entry in importlib.metadata.entry_points(group="rocal_py.ops", name=name):
        try:
            entry.load()
        except (ImportError, AttributeError) as error:
            raise GraphError(
                f"the installed op '{name}' cannot be loaded from {entry.value}: {error}"
            ) from error
        if name not in OPS:
            raise GraphError(f"{entry.value} is installed as the op '{name}', but declares none of that name")


def find_op(name: str, others: tuple[str, ...] = ()) -> Op:
    """`others` are further names to suggest."""
    if name not in OPS and not name.startswith("_"):
        _import_installed(name)
    if name in OPS:
        return OPS[name]
    raise GraphError(f"unknown op '{name}'{suggest(name, [*OPS, *others])}")
