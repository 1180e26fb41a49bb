"""Declares mappings. A mapping says which ops do what one transform of another library does."""

import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from rocal_py.conversion.steps import Step, Steps, as_list, sometimes, tidy

Function = TypeVar("Function", bound=Callable[..., Steps])

_STILL_MODULES = "color", "effects", "filters", "tensors"


class NoEquivalentError(Exception):
    """No ops do what a transform does with these arguments. The message says which argument is the cause."""


@dataclass
class Context:
    """What the original's image is like when it reaches a transform. A mapping that changes that says so."""

    convert: Callable[[Any], list[Step]]
    """Returns the steps of an `Original` that a container holds."""
    max_value: float | None = 255
    """The value of white: 255 or 1, or None once the image is normalised."""
    is_float: bool = False
    is_as_given: bool = False
    """Whether the values are still the caller's, whose type and range are not known until the call."""
    float_type: str = "float32"
    is_pillow: bool = False
    """Whether torchvision would hold a Pillow image, and not a tensor."""
    channels: int = 3
    is_planar: bool = False
    """Whether the channels come first, as in a tensor."""
    box_filter: list[Step] = field(default_factory=list)
    """The steps that follow each transform which may move boxes."""
    items: dict[str, Any] = field(default_factory=dict)
    """What the original says of its items, as arguments of `readers.dataset`."""
    box_format: Any = None
    """The format that a transform has converted the boxes to."""
    differences: list[str] = field(default_factory=list)
    """How the ops differ from the transform that is being converted."""

    def levels(self, value: Any) -> Any:
        """Returns a pixel value of the original's, or a list of them, in the units that ops take."""
        if isinstance(value, list | tuple):
            return [self.levels(one) for one in value]
        return tidy(value * 255 / (self.max_value or 255))

    def differs(self, how: str) -> None:
        """Reports a difference that only some arguments cause. The user gets it as a warning."""
        self.differences.append(how)


@dataclass(frozen=True)
class TransformMapping:
    """A function from a transform's arguments to steps, with what the user should know of it."""

    function: Callable[..., Steps]
    ops: str
    """The ops that it uses, for the table in the docs."""
    tolerance: float = 0.0
    """The mean difference from the original's pixels that tests allow, in grey levels."""
    only: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Arguments that have an equivalent only with one of these values."""
    ignores: Sequence[str] = ()
    """Arguments that have no effect on the result."""
    differs: str = ""
    """How the ops differ from the original by more than rounding. The user gets it as a warning."""
    limits: str = ""
    """The further cases in which the function raises `NoEquivalentError`, for the table in the docs."""

    @property
    def keeps_geometry(self) -> bool:
        """Whether the transform moves no pixel, whatever its arguments. Mappings are filed by that."""
        return self.function.__module__.rpartition(".")[2] in _STILL_MODULES

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The transform's arguments that the function takes."""
        parameters = inspect.signature(self.function).parameters
        return {name: parameter for name, parameter in parameters.items() if name != "context"}

    def steps(self, arguments: Mapping[str, Any], context: Context) -> list[Step]:
        """Returns the steps for a transform's arguments. `p` is their chance, unless the function takes it.

        Raises:
            NoEquivalentError: An argument is missing, unknown, or has a value that no op matches.
        """
        parameters = self.parameters
        for name, value in arguments.items():
            if name not in (*parameters, *self.only, *self.ignores, "p"):
                raise NoEquivalentError(f"its argument `{name}` is unknown")
            if name in self.only and (isinstance(value, np.ndarray) or value not in self.only[name]):
                raise NoEquivalentError(f"no op matches `{name}={reprlib.repr(value)}`")
        for name, parameter in parameters.items():
            if name not in arguments and parameter.default is parameter.empty:
                raise NoEquivalentError(f"it lacks the argument `{name}`")
        given = {name: value for name, value in arguments.items() if name in parameters}
        if "context" in inspect.signature(self.function).parameters:
            given["context"] = context
        steps = as_list(self.function(**given))
        if self.differs:
            context.differs(self.differs)
        return steps if "p" in parameters else sometimes(steps, arguments.get("p", 1))


class Library(dict[str, TransformMapping]):
    """One library's mappings, by the name of the transform's class. Call it to declare another."""

    def __call__(self, *names: str, **facts: Any) -> Callable[[Function], Function]:
        """Returns a decorator that declares a function as the mapping of the transforms with these names.

        Args:
            *names: The transforms' classes.
            **facts: The other fields of `TransformMapping`.
        """

        def declare(function: Function) -> Function:
            self.update(dict.fromkeys(names, TransformMapping(function, **facts)))
            return function

        return declare


albumentations = Library()
"""A mapping takes the arguments that `albumentations.save` writes, with lists in place of tuples."""
torchvision = Library()
"""A mapping takes the attributes of a v2 transform, with the value of each enum in its place."""
torchvision_v1 = Library()
"""The v1 transforms whose attributes or results differ from v2's. The others use v2's mapping."""
timm = Library()
"""A mapping takes the attributes of a transform that `timm.data.create_transform` makes."""
hugging_face = Library()
"""A mapping takes the attributes of an image processor, and is named after its model."""
