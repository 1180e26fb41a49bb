"""The `@op` decorator, which declares an op from one typed function, and the registry of all ops.

`fn`, the YAML schema, the argument checks and the reference all derive from that function, and its docstring
is the op's entry in the reference. It runs once for each chunk of samples, and says how the op lowers to
primitives. Its positional parameters are the op's inputs, and its keyword-only parameters the op's arguments.
The exceptions are injected values, which it asks for by annotating a keyword-only parameter:

- `Stream`: the node's own random numbers.
- `Chunk`: the chunk that is being lowered.
- `Others`: a way to pull further samples.
- `Again`: a way to get its input for another of the samples' images.
- `ImageLoader`: a way to open files.
- `Chosen`: the samples that `p` picks.
- `Evaluator`: a way to compute pixels at once.
- `Sampling`: the reader's sampling arguments. Such an op depends on the batch that a sample is in.
- `Strict`, for a reader: whether an unusable annotation is an error on opening.
- `Medium`, for a reader: whether its files are images or recordings, which the decoder after it shows.
"""

import functools
import importlib.metadata
import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar, overload

from rocal_py.arguments import Fraction, Random, mark
from rocal_py.errors import GraphError
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import (
    Again,
    Chosen,
    Chunk,
    Column,
    Encoded,
    Evaluator,
    ImageLoader,
    Others,
    Strict,
)
from rocal_py.lowering.image import Image
from rocal_py.ops.hints import op_hint
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Stream
from rocal_py.sources.listing import Medium
from rocal_py.sources.pixels import PixelSource
from rocal_py.types import DType, OutputLayout

Function = TypeVar("Function", bound=Callable[..., Any])
REQUIRED = inspect.Parameter.empty


class Argument(NamedTuple):
    """The type and the default value of one argument of an op."""

    annotation: Any
    default: Any = REQUIRED


PROBABILITY_ARGUMENTS = {"p": Argument(Fraction, 1.0), "per": Argument(Literal["sample", "frame"], "sample")}
"""The arguments that every op from image to image has: the probability that it applies to a sample, and
whether the frames of a clip share its draws."""
OUTPUT_ARGUMENTS = {
    "output_layout": Argument(OutputLayout | None, None),
    "output_dtype": Argument(DType | None, None),
}
"""The arguments that every op has whose result is an image."""
SAMPLING_ARGUMENTS = {
    name: Argument(annotation, Sampling._field_defaults[name])
    for name, annotation in typing.get_type_hints(Sampling, include_extras=True).items()
}
"""The arguments that every reader has."""

_MODE_ARGUMENTS = {
    "border",
    "convention",
    "expand",
    "fit",
    "fill_value",
    "interpolation_type",
    "seed",
    "units",
}
"""Arguments that say how an op works, not how strongly. An op that is given only these stays random.

With its neutral defaults, it would silently do nothing.
"""

_USUAL_NAMES = {
    "fill": "fill_value",
    "pad": "fill_value",
    "crop": "size",
    "std": "stddev",
    "window_size": "kernel_size",
}
"""For an argument that most ops call something else, that usual name. It is accepted too."""

OPS: dict[str, "Op"] = {}
"""Every op that has been declared, by name."""
_AUDIO_VARIANTS: dict[str, "Op"] = {}


@dataclass(frozen=True, eq=False)
class Op:
    """An op's declaration: its function, and the inputs, arguments and outputs that the signature implies."""

    name: str
    function: Callable[..., Any]
    role: Literal["op", "reader", "accessor"] = "op"
    """A reader's function opens a `Source`. An accessor can be written as an attribute: `x.transform`."""
    needs_argument: bool = False
    """Whether calling the op with none of its own arguments is an error."""
    side_outputs: tuple[str, ...] = ("labels",)
    """A reader's outputs after its files or images, each named after the accessor that gives it."""
    has_boxes: Callable[[Mapping[str, Any]], Any] | None = None
    """Tells from a reader's arguments whether its side outputs are boxes and their labels instead."""
    needs_rgb: bool = False
    """Whether the op treats red and blue differently. A BGR image is converted to RGB for it, and back."""
    pairs: bool = False
    """Whether the op reads each sample's partner in the batch (`Chunk.partners`)."""
    whole_batch: bool = False
    """Whether the op must see all samples of a batch in one chunk."""
    runs_users_code: bool = False
    """Whether the op calls a function of the user's."""
    follows_inputs: bool = False
    """Whether its result is an image if any of its inputs is, and else a table."""

    def called_with(self, arguments: Mapping[str, Any]) -> "Op":
        """Returns the op as these arguments make it: itself, or for a reader that has boxes, that variant."""
        return _with_boxes(self.name) if self.has_boxes and self.has_boxes(arguments) else self

    def taking(self, kinds: Iterable[Any]) -> "Op":
        """Returns the op as inputs of these types make it: itself, or the variant that it has for audio."""
        return _AUDIO_VARIANTS.get(self.name, self) if Audio in kinds else self

    @functools.cached_property
    def _signature_items(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function, eval_str=True).parameters.values())

    @functools.cached_property
    def inputs(self) -> dict[str, type]:
        """The type of each input, by name. A name that starts with `*` takes any number of inputs."""
        positional = (p for p in self._signature_items if p.kind is not p.KEYWORD_ONLY)
        return {"*" * (p.kind is p.VAR_POSITIONAL) + p.name: p.annotation for p in positional}

    @functools.cached_property
    def outputs(self) -> tuple[type, ...]:
        """The type of each output: `Image`, `Audio`, `Encoded` or `Column`. A field's is `Image | Column`."""
        returned = inspect.signature(self.function, eval_str=True).return_annotation
        if self.role == "reader":
            first = Image if issubclass(returned, PixelSource) else Encoded
            return first, *[Column] * len(self.side_outputs)
        return typing.get_args(returned) if typing.get_origin(returned) is tuple else (returned,)

    @functools.cached_property
    def injected(self) -> dict[str, type]:
        """The keyword parameters that the library supplies rather than the user, with their types."""
        kinds = Stream, Chunk, Evaluator, ImageLoader, Others, Again, Chosen, Strict, Sampling, Medium
        return {p.name: p.annotation for p in self._signature_items if p.annotation in kinds}

    @functools.cached_property
    def own_arguments(self) -> dict[str, Argument]:
        """The arguments that the op's function declares."""
        keywords = (
            p for p in self._signature_items if p.kind is p.KEYWORD_ONLY and p.name not in self.injected
        )
        return {p.name: Argument(p.annotation, p.default) for p in keywords}

    @functools.cached_property
    def arguments(self) -> dict[str, Argument]:
        """All that a user may give: the op's own arguments, and those that are handled once for all ops."""
        shared = dict(SAMPLING_ARGUMENTS) if self.role == "reader" else {}
        if self.outputs == (Image,) or self.follows_inputs:
            first_input = next(iter(self.inputs.values()), None)
            shared |= (PROBABILITY_ARGUMENTS if first_input is Image else {}) | OUTPUT_ARGUMENTS
        elif self.outputs == (Audio,) and next(iter(self.inputs.values())) is Audio:
            shared |= {"p": PROBABILITY_ARGUMENTS["p"]}
        return self.own_arguments | {name: a for name, a in shared.items() if name not in self.own_arguments}

    @functools.cached_property
    def synonyms(self) -> dict[str, str]:
        """The op's own name for each argument that may also be given by its usual name, by that name."""
        names = (name for name in self.own_arguments if name in _USUAL_NAMES)
        return {_USUAL_NAMES[name]: name for name in names if _USUAL_NAMES[name] not in self.arguments}

    def injected_from(self, offered: Mapping[object, Any]) -> dict[str, Any]:
        """Returns the `injected` parameters' values, given the value of each type."""
        return {name: offered[kind] for name, kind in self.injected.items()}

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the value of each own argument that is not `given`.

        With none of its own arguments an op is random, as in rocAL: its numbers get None, which stands for
        their `Random` range. With any argument given, the rest get their neutral defaults.

        Raises:
            GraphError: The op `needs_argument`, and none is given.
        """
        bare = given.keys().isdisjoint(self.own_arguments.keys() - _MODE_ARGUMENTS)
        if bare and self.needs_argument:
            raise GraphError(f"give {' or '.join(f'`{name}`' for name in self.own_arguments)}")
        return {
            name: None if bare and _random_when_bare(argument) else argument.default
            for name, argument in self.own_arguments.items()
            if name not in given
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the op by its name."""
        if _AUDIO_VARIANTS.get(self.name) is self:
            return Op.taking, (OPS[self.name], (Audio,))
        look_up = _with_boxes if "boxes" in self.side_outputs else find_op
        return look_up, (self.name,)


@functools.cache
def _with_boxes(name: str) -> Op:
    """Returns the variant of a reader whose side outputs are boxes and labels."""
    return replace(OPS[name], side_outputs=("boxes", "labels"))


def _random_when_bare(argument: Argument) -> bool:
    random = mark(argument.annotation, Random)
    return bool(random and random.bare)


@overload
def op(function: Function, /) -> Function: ...
@overload
def op(name: str | None = None, /, **options: Any) -> Callable[[Function], Function]: ...
def op(target: Any = None, /, **options: Any) -> Any:
    """Declares an op and adds it to `OPS`. Write `@op`, or `@op("name", ...)` to give a name or options.

    Args:
        target: The function, or the op's name. By default an op is named after its function.
        **options: Further fields of `Op`, such as `role`.
    """

    def declare(function: Function) -> Function:
        name = target if isinstance(target, str) else function.__name__
        OPS[name] = Op(name, function, **options)
        return function

    return declare(target) if callable(target) else declare


def for_audio(name: str) -> Callable[[Function], Function]:
    """Declares what an op of images does with audio. The variant has that op's name, and its own signature."""

    def declare(function: Function) -> Function:
        _AUDIO_VARIANTS[name] = replace(OPS[name], function=function, follows_inputs=False)
        return function

    return declare


def _import_installed(name: str) -> None:
    """Declares an op that an installed package offers, by loading the entry point that has the op's name."""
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
    """Returns the op of this name, importing it from an installed package if need be.

    Args:
        name: The op's name, such as `resize` or `readers.file`.
        others: Further names that the error may suggest.

    Raises:
        GraphError: There is no such op, or its package cannot be loaded.
    """
    if name not in OPS and not name.startswith("_"):
        _import_installed(name)
    if name in OPS:
        return OPS[name]
    known = {op.name: op.function.__doc__ or "" for op in OPS.values()} | dict.fromkeys(others, "")
    raise GraphError(f"unknown op '{name}'{op_hint(name, known)}")
