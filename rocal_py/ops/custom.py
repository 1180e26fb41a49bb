"""Users' own ops. One decorator turns a plain function into an op like any other."""

import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Fill, Flag, Float, Int, Within
from rocal_py.errors import GraphError, located, suggest
from rocal_py.lowering.chunk import Chunk, CustomSteps
from rocal_py.lowering.color import color_channels, per_value, scale_channels
from rocal_py.lowering.geometry import BLACK, pad_value
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import check_nothing_follows
from rocal_py.lowering.warp import warp
from rocal_py.ops.declare import CONVERTING, OPS, SKIPPING, Function, Op
from rocal_py.plan.format import Format
from rocal_py.plan.plan import stack
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import custom as primitives
from rocal_py.primitives import memory
from rocal_py.primitives.geometry import CoordinateMap
from rocal_py.types import Interpolation

Params = NDArray[np.float32]

_NUMBERS = {float: Float, int: Annotated[Int, Within(-(2**24), 2**24)], bool: Flag}  # what float32 holds
_TAKEN_NAMES = {"decoders", "one_of", "random", "readers", "some_of", "uniform"}
_TAKEN_ARGUMENTS = {"chunk", "copies", "device", "image", "input", "name", "op", *SKIPPING, *CONVERTING}


def custom_op(
    kind: Literal["pixel", "map", "kernel"], *, name: str | None = None, keeps_geometry: bool = False
) -> Callable[[Function], Function]:
    """Declares an op for `fn` and for pipeline files. The function itself is returned as it is.

    - "pixel": `(value)` or `(r, g, b)`, from 0 to 255, gives the same.
    - "map": `(x, y)` gives the point of the input that shows there. Masks and boxes follow.
    - "kernel": `(source, output)` computes its part of the output's index space. `keeps_geometry` says
      that it moves nothing, so that it may take an image with masks or boxes.

    Keyword-only parameters are the op's arguments: floats, unless annotated `int` or `bool`. Those called
    `width` and `height` get the image's size, and a pixel function's `x` and `y` its column and row.
    """
    if not isinstance(kind, str) or kind not in _KINDS:
        raise GraphError(f'write @custom_op("pixel"), or another kind{suggest(kind, _KINDS)}')

    def declare(function: Function) -> Function:
        if not inspect.isfunction(function):
            raise GraphError(f"custom_op takes a plain function, with no other decorator, not {function!r}")
        definition = Definition(function, kind, name or function.__name__, keeps_geometry)
        with located(f"{definition.title}:"):
            _check_name(definition)
            OPS[definition.name] = _make_op(definition)
        return function

    return declare


class Definition(NamedTuple):
    function: Any
    kind: str
    name: str
    keeps_geometry: bool

    @property
    def place(self) -> str:
        return f"{self.function.__code__.co_filename}:{self.function.__code__.co_firstlineno}"

    @property
    def title(self) -> str:
        return f"{self.place}: {self.name}"


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomOp(Op):
    definition: Definition

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned process cannot import a notebook's cell, so the function goes with the op."""
        return _unpickle, (cloudpickle.dumps(self.definition),)


@functools.lru_cache
def _unpickle(definition: bytes) -> CustomOp:
    return _make_op(cloudpickle.loads(definition))


def _check_name(new: Definition) -> None:
    """Only its own module can declare an op again, as a notebook does when a cell is rerun."""
    if not new.name.isidentifier() or new.name.startswith("_"):
        raise GraphError("an op's name must be a public identifier; give it a `name`")
    old = OPS.get(new.name)
    if new.name in _TAKEN_NAMES or (old and not isinstance(old, CustomOp)):
        raise GraphError("rocal_py has an op of this name; give yours another `name`")
    if isinstance(old, CustomOp):
        first, second = old.definition.function, new.function
        if first.__module__ != second.__module__ and inspect.getfile(first) != inspect.getfile(second):
            raise GraphError(f"{old.definition.place} has declared this op; give yours another `name`")


def _make_op(definition: Definition) -> CustomOp:
    kind, function = _KINDS[definition.kind], definition.function
    keywords = _keywords(function, kind)
    own = [parameter for parameter in keywords if parameter.name not in kind.supplied]
    if function.__code__.co_argcount == 1 and not {"x", "y"} & {parameter.name for parameter in keywords}:
        kind = kind._replace(lower=_lower_tone)
    may_move = definition.kind == "kernel" and not definition.keeps_geometry

    @functools.cache
    def compiled() -> Any:
        return kind.build(function, {parameter.name: parameter.annotation for parameter in keywords})

    def lower(image: Image, *, chunk: Chunk, **arguments: Any) -> Image:
        if may_move:
            check_nothing_follows(image)
        values = [arguments.pop(parameter.name) for parameter in own]
        params = stack(np.zeros(len(image.steps)), image.width, image.height, *values)

        def apply(image: Image) -> Image:
            # The function's steps are the first that are added. Steps that round may follow them.
            steps = chunk.plan.count + np.arange(len(image.steps), dtype=np.int32)
            result = kind.lower(image, compiled(), params, **arguments)
            chunk.plan.table["nonlinear"][steps] |= may_move
            chunk.custom_steps.append(CustomSteps(steps, chunk.samples.ids, definition.title))
            return result

        return apply(image) if definition.kind == "map" else _in_grey_levels(image, apply)

    image, chunk, _ = inspect.signature(lower).parameters.values()
    drawn = [parameter.replace(annotation=_NUMBERS[parameter.annotation]) for parameter in own]
    signature = inspect.Signature([image, chunk, *drawn, *kind.options], return_annotation=Image)
    vars(lower).update(__signature__=signature)
    lower.__doc__, lower.__module__ = function.__doc__, function.__module__
    return CustomOp(definition.name, lower, definition=definition)


def _keywords(function: Any, kind: "Kind") -> list[inspect.Parameter]:
    """The function's keyword-only parameters, each annotated float, int or bool."""
    parameters = inspect.signature(function).parameters.values()
    keywords = [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    count = function.__code__.co_argcount
    if count not in kind.inputs or count + len(keywords) != len(parameters) or function.__defaults__:
        forms = " or ".join(f"({form}, *, arguments)" for form in kind.inputs.values())
        raise GraphError(f"it must take {forms}, with the arguments after the `*`")
    hints, typed = typing.get_type_hints(function), []
    for parameter in keywords:
        name, default = parameter.name, parameter.default
        if name in _TAKEN_ARGUMENTS or name in (option.name for option in kind.options):
            raise GraphError(f"the op has a `{name}` of its own; give the argument another name")
        if name in kind.supplied and default is not parameter.empty:
            raise GraphError(f"`{name}` comes from the image; for an argument, choose another name")
        implied = bool if isinstance(default, bool) else float
        number = int if name in kind.supplied else hints.get(name, implied)
        if number not in _NUMBERS:
            raise GraphError(f"`{name}` must be a float, an int or a bool, not {number}")
        typed.append(parameter.replace(annotation=number))
    return typed


def _in_grey_levels(image: Image, apply: Callable[[Image], Image]) -> Image:
    """Users' functions see 0 to 255, whatever the image's white is."""

    def scaled(image: Image, gain: float, format: Format) -> Image:
        return scale_channels(image, [gain] * format.channels, [0] * format.channels, format)

    format = image.format
    if format.unit == 1:
        result = apply(image)
    else:
        levels = scaled(image, 1 / format.unit, replace(format, dtype="float32", max_value=255))
        result = scaled(apply(levels), format.unit, format)
    if format.dtype in memory.HALVES:
        return result.then(memory.round_to_half(format.dtype), exact=True)
    return result


def _lower_pixel(image: Image, primitive: Primitive, params: Params) -> Image:
    color_channels(image)
    return image.then(primitive, params=params)


def _lower_tone(image: Image, primitive: Primitive, params: Params) -> Image:
    color_channels(image)
    return per_value(image, primitive, params=params)


def _lower_map(
    image: Image,
    map: CoordinateMap,
    params: Params,
    *,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    fill_value: Fill = BLACK,
) -> Image:
    return warp(image, map, params, interpolation_type, fill_value)


def _lower_kernel(image: Image, primitive: Primitive, params: Params, *, fill_value: Fill = BLACK) -> Image:
    pad = pad_value(image, fill_value)
    return image.then(primitive, params=params, pad=pad, margin_x=EVERYWHERE, margin_y=EVERYWHERE)


class Kind(NamedTuple):
    inputs: dict[int, str]
    """The positional parameters that a function may have, by their number."""
    supplied: tuple[str, ...]
    build: Callable[[Any, primitives.Keywords], Any]
    lower: Callable[..., Image]

    @property
    def options(self) -> list[inspect.Parameter]:
        """The arguments that every op of this kind has."""
        return [p for p in inspect.signature(self.lower).parameters.values() if p.kind is p.KEYWORD_ONLY]


_SIZE = ("width", "height")
_KINDS = {
    "pixel": Kind({1: "value", 3: "r, g, b"}, ("x", "y", *_SIZE), primitives.pixel_primitive, _lower_pixel),
    "map": Kind({2: "x, y"}, _SIZE, primitives.custom_map, _lower_map),
    "kernel": Kind({2: "source, output"}, _SIZE, primitives.kernel_primitive, _lower_kernel),
}
