"""`custom_op`, the decorator that turns a user's plain function into a compiled op like any other."""

import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import cloudpickle
import numpy as np

from rocal_py.arguments import Flag, Float, Int, Within
from rocal_py.errors import GraphError, located, suggest
from rocal_py.lowering.chunk import Chunk, CustomSteps
from rocal_py.lowering.custom_functions import (
    in_byte_units,
    lower_kernel,
    lower_map,
    lower_pixel,
    lower_tone_curve,
)
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import check_no_spatial_annotations
from rocal_py.ops.declare import OPS, OUTPUT_ARGUMENTS, PROBABILITY_ARGUMENTS, Function, Op
from rocal_py.plan.plan import stack
from rocal_py.primitives import custom as primitives

_ARGUMENT_TYPES = {float: Float, int: Annotated[Int, Within(-(2**24), 2**24)], bool: Flag}
"""The op's argument type for each annotation. Params are float32, which limits the range of an int."""
_RESERVED_NAMES = {"decoders", "one_of", "random", "readers", "some_of", "uniform"}
"""What `fn` has besides ops."""
_RESERVED_ARGUMENTS = {
    "chunk",
    "copies",
    "device",
    "disabled",
    "image",
    "input",
    "name",
    "op",
    *PROBABILITY_ARGUMENTS,
    *OUTPUT_ARGUMENTS,
}


def custom_op(
    kind: Literal["pixel", "map", "kernel"], *, name: str | None = None, keeps_geometry: bool = False
) -> Callable[[Function], Function]:
    """Returns a decorator that declares a function as an op, for `fn` and for pipeline files.

    The function is compiled with Numba when a pipeline that uses the op is first built. Its keyword-only
    parameters are the op's arguments: floats, unless they are annotated `int` or `bool`, or default to a
    bool. Those called `width` and `height` get the image's size instead, and a pixel function's `x` and `y`
    its column and row.

    Args:
        kind: What the function takes and gives.
            "pixel": takes `(value)` or `(r, g, b)`, from 0 to 255, and returns the new value or values.
            A function of one value takes any number of bands.
            "map": takes a point `(x, y)` of the result, and returns the point of the input that shows
            there. Masks and boxes follow.
            "kernel": takes `(source, output)`, and computes its part of the output's index space.
        name: The op's name. By default it is the function's.
        keeps_geometry: Says that a kernel moves no pixel, so that it may take an image with masks or boxes.

    Returns:
        The decorator. It returns the function unchanged, so the function can still be called from Python.

    Raises:
        GraphError: `kind` is unknown. The decorator raises it too: if it is given anything but a plain
            function, if the signature does not fit the kind, or if the name is not a public identifier or
            belongs to a shipped op or to another module's op.

    Example:
        >>> import rocal_py as rp
        >>> from rocal_py import fn
        >>> @rp.custom_op("pixel")
        ... def dim_to_dusk(value, *, gain=0.5):
        ...     return value * gain
        >>> dim_to_dusk(200)  # still a plain function
        100.0
        >>> callable(fn.dim_to_dusk)  # in a pipeline: fn.dim_to_dusk(image, gain=0.8)
        True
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
    """A user's function and the arguments of its `custom_op`: all that is needed to make the op again."""

    function: Any
    kind: str
    name: str
    keeps_geometry: bool

    @property
    def location(self) -> str:
        """The function's file and line."""
        return f"{self.function.__code__.co_filename}:{self.function.__code__.co_firstlineno}"

    @property
    def title(self) -> str:
        """What error messages call the op: its location and its name."""
        return f"{self.location}: {self.name}"


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomOp(Op):
    """An op that was declared with `custom_op`."""

    definition: Definition

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the function itself, because a spawned process cannot import a notebook's cell."""
        return _unpickle, (cloudpickle.dumps(self.definition),)


@functools.lru_cache
def _unpickle(definition: bytes) -> CustomOp:
    return _make_op(cloudpickle.loads(definition))


def _check_name(new: Definition) -> None:
    """Raises `GraphError` unless the op may have its name.

    Only its own module can declare an op again, as a notebook does when a cell is rerun.
    """
    if not new.name.isidentifier() or new.name.startswith("_"):
        raise GraphError("an op's name must be a public identifier; give it a `name`")
    old = OPS.get(new.name)
    if new.name in _RESERVED_NAMES or (old and not isinstance(old, CustomOp)):
        raise GraphError("rocal_py has an op of this name; give yours another `name`")
    if isinstance(old, CustomOp):
        first, second = old.definition.function, new.function
        if first.__module__ != second.__module__ and inspect.getfile(first) != inspect.getfile(second):
            raise GraphError(f"{old.definition.location} has declared this op; give yours another `name`")


def _make_op(definition: Definition) -> CustomOp:
    """Returns the op for a definition. Nothing is compiled until the op is first lowered."""
    kind = _KINDS[definition.kind]
    function = definition.function
    keywords = _typed_keywords(function, kind)
    own = [parameter for parameter in keywords if parameter.name not in kind.supplied]
    uses_coordinates = any(parameter.name in ("x", "y") for parameter in keywords)
    if function.__code__.co_argcount == 1 and not uses_coordinates:
        kind = kind._replace(lower=lower_tone_curve)
    may_move = definition.kind == "kernel" and not definition.keeps_geometry

    @functools.cache
    def compiled() -> Any:
        return kind.build(function, {parameter.name: parameter.annotation for parameter in keywords})

    def lower(image: Image, *, chunk: Chunk, **arguments: Any) -> Image:
        if may_move:
            check_no_spatial_annotations(image)
        values = [arguments.pop(parameter.name) for parameter in own]
        # The first param is the flag that a step sets if the function raises.
        params = stack(np.zeros(len(image.steps)), image.width, image.height, *values)

        def apply(image: Image) -> Image:
            # The function's steps are the first that are added. Steps that round may follow them.
            steps = chunk.plan.count + np.arange(len(image.steps), dtype=np.int32)
            result = kind.lower(image, compiled(), params, **arguments)
            chunk.plan.table["nonlinear"][steps] |= may_move
            chunk.custom_steps.append(CustomSteps(steps, chunk.samples.ids, definition.title))
            return result

        return apply(image) if definition.kind == "map" else in_byte_units(image, apply)

    # `Op` reads an op's arguments from its signature, so `lower` is given the user's in place of its own.
    image, chunk, _ = inspect.signature(lower).parameters.values()
    drawn = [parameter.replace(annotation=_ARGUMENT_TYPES[parameter.annotation]) for parameter in own]
    signature = inspect.Signature([image, chunk, *drawn, *kind.options], return_annotation=Image)
    vars(lower).update(__signature__=signature)
    lower.__doc__ = function.__doc__
    lower.__module__ = function.__module__
    return CustomOp(definition.name, lower, runs_users_code=True, definition=definition)


def _typed_keywords(function: Any, kind: "Kind") -> list[inspect.Parameter]:
    """Checks the signature, and returns its keyword-only parameters, each annotated float, int or bool."""
    parameters = inspect.signature(function).parameters.values()
    keywords = [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    count = function.__code__.co_argcount
    if count not in kind.inputs or count + len(keywords) != len(parameters) or function.__defaults__:
        forms = " or ".join(f"({form}, *, arguments)" for form in kind.inputs.values())
        raise GraphError(f"it must take {forms}, with the arguments after the `*`")
    hints = typing.get_type_hints(function)
    typed = []
    for parameter in keywords:
        name = parameter.name
        default = parameter.default
        if name in _RESERVED_ARGUMENTS or name in (option.name for option in kind.options):
            raise GraphError(f"the op has a `{name}` of its own; give the argument another name")
        if name in kind.supplied and default is not parameter.empty:
            raise GraphError(f"`{name}` comes from the image; for an argument, choose another name")
        implied = bool if isinstance(default, bool) else float
        number = int if name in kind.supplied else hints.get(name, implied)
        if number not in _ARGUMENT_TYPES:
            raise GraphError(f"`{name}` must be a float, an int or a bool, not {number}")
        typed.append(parameter.replace(annotation=number))
    return typed


class Kind(NamedTuple):
    """One kind of custom op: the signature that its function has, and how the function becomes steps."""

    inputs: dict[int, str]
    """The positional parameters that a function may have, by their number."""
    supplied: tuple[str, ...]
    """The keyword parameters that come from the image, and so are no arguments of the op."""
    build: Callable[[Any, primitives.Keywords], Any]
    """Makes a primitive or a coordinate map from the function."""
    lower: Callable[..., Image]
    """Adds the steps that run what `build` made."""

    @property
    def options(self) -> list[inspect.Parameter]:
        """The arguments that every op of this kind has."""
        return [p for p in inspect.signature(self.lower).parameters.values() if p.kind is p.KEYWORD_ONLY]


_SIZE = ("width", "height")
_KINDS = {
    "pixel": Kind({1: "value", 3: "r, g, b"}, ("x", "y", *_SIZE), primitives.pixel_primitives, lower_pixel),
    "map": Kind({2: "x, y"}, _SIZE, primitives.custom_map, lower_map),
    "kernel": Kind({2: "source, output"}, _SIZE, primitives.kernel_primitive, lower_kernel),
}
