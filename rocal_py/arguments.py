"""The types that ops annotate their arguments with, and how a user's value is checked against such a type.

A type is a plain Python type, with any number of marks attached by `Annotated`: `Drawn`, `Within`, `Random`
and `ScalarOrList`. So `Annotated[Float, Within(0, 1)]` takes a number or a distribution from 0 to 1.
"""

import enum
import math
import numbers
import os
import re
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeGuard

import numpy as np

from rocal_py.errors import GraphError, suggest
from rocal_py.parameters.arithmetic import OPERATORS, Expression, Operator
from rocal_py.parameters.distributions import Bounds, Distribution, Fixed, finite, uniform
from rocal_py.parameters.notation import parse_distribution
from rocal_py.parameters.registry import Parameter
from rocal_py.plan.plan import PerSample

_ROCAL_AFFIXES = re.compile(
    r"^(scaling_mode|last_batch|decoder|extsource|missing_component)_|_(interpolation|memory)$"
)
"""What rocAL's flat names add to the names of an enumeration's members, as in `CUBIC_INTERPOLATION`."""


@dataclass(frozen=True)
class Drawn:
    """A mark for a number that may also be given as a distribution, a schedule or a parameter."""

    integer: bool


@dataclass(frozen=True)
class Within:
    """A mark for the range that a number must lie in. Both ends are allowed, but `open` excludes `low`."""

    low: float = -math.inf
    high: float = math.inf
    open: bool = False

    def check(self, low: float, high: float) -> None:
        """Raises `GraphError` unless every value from `low` to `high` is allowed."""
        too_low = low < self.low or (self.open and low == self.low)
        if too_low or high > self.high:
            phrase = "not" if low == high else "but it can be"
            raise GraphError(f"must be {self}, {phrase} {low if too_low else high}")

    def __str__(self) -> str:
        limits = []
        if math.isfinite(self.low):
            limits.append(f"{'above' if self.open else 'at least'} {self.low}")
        if math.isfinite(self.high):
            limits.append(f"at most {self.high}")
        return " and ".join(limits)


@dataclass(frozen=True)
class Random:
    """A mark for the range, as in rocAL, that a number is drawn from uniformly when it is None."""

    start: float
    end: float
    bare: bool = True
    """Whether the range also applies when the op is called with none of its own arguments."""


class ScalarOrList:
    """A mark for a pair or a list that may also be given as one number."""


# These may be drawn, so an op receives either one number or an array with a number for each sample.
Float = Annotated[PerSample, Drawn(integer=False)]
Int = Annotated[PerSample, Drawn(integer=True)]
Positive = Annotated[Float, Within(0, open=True)]
NonNegative = Annotated[Float, Within(0)]
Fraction = Annotated[Float, Within(0, 1)]
Flag = Annotated[Int, Within(0, 1)]
Side = Annotated[Int, Within(1, 2**24)]
"""A height or a width, in pixels."""
Size = Annotated[tuple[Side, Side], ScalarOrList]
"""(height, width); one number gives a square."""
Area = Annotated[Float, Within(0, 1, open=True)]
"""A share of an image."""
Areas = tuple[Area, Area]
"""A range of shares of an image: (smallest, largest)."""
Ratios = tuple[Positive, Positive]
"""A range of aspect ratios: (smallest, largest)."""

# These are constants.
PerChannel = Annotated[tuple[float, ...], ScalarOrList]
"""A number for each channel, or one for all of them."""
Attempts = Annotated[int, Within(1, 1000)]
"""How many random windows an op tries before it gives up."""
Length = Annotated[int, Within(1, 2**24)]
"""A height or a width in pixels which, unlike a `Side`, cannot be drawn."""


class Fill(NamedTuple):
    """The values that an op writes where its result shows no part of the input, as in padding.

    Users write a fill as a number, a colour, or `{image: 0, mask: 255}`.
    """

    image: PerChannel = (0.0,)
    """The colour, in 0–255 units."""
    mask: int | None = None
    """The class id. By default 255, which losses ignore; for a data set of binary masks, 0."""


@dataclass(frozen=True)
class Number:
    """A parsed `Drawn` argument: the distribution or parameter that each chunk draws its values from."""

    source: Distribution | Parameter
    integer: bool
    within: Within

    def check(self, distribution: Distribution) -> None:
        """Raises an error if the distribution can give a value that is out of range, or not whole for an int.

        A parameter can change at any time, so its current distribution is checked again when it is used.
        """
        self.within.check(*distribution.bounds())
        if self.integer:
            distribution.check_whole()
            fractional = isinstance(self.source, Parameter) and not self.source.integer
            if fractional and not isinstance(distribution, Fixed):
                raise GraphError("must be an int, but this parameter is a float; give it `type: int`")


class Derived(NamedTuple):
    """A parsed `Drawn` argument that is arithmetic on two others, such as `90 * coin`."""

    operator: Operator
    operands: tuple[Any, ...]
    """Two, each a `Number` or a `Derived`."""
    within: Within

    def check(self, distribution_of: Callable[[Parameter], Distribution]) -> Bounds:
        """Returns its bounds. Raises `GraphError` if they are out of range, or if it can divide by 0."""

        def bounds(operand: Number | Derived) -> Bounds:
            if isinstance(operand, Derived):
                return operand.check(distribution_of)
            source = operand.source
            return (distribution_of(source) if isinstance(source, Parameter) else source).bounds()

        left, right = map(bounds, self.operands)
        if self.operator == "divide" and right[0] <= 0 <= right[1]:
            raise GraphError("divides by a number that can be 0")
        ends = [OPERATORS[self.operator](a, b) for a in left for b in right]
        self.within.check(min(ends), max(ends))
        return finite(min(ends), "its result"), finite(max(ends), "its result")


class Repeated(NamedTuple):
    """A pair that was given as one value. The value is drawn once, so both halves are equal."""

    value: Any


def unwrap(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """Returns an annotation's plain type and its marks."""
    if typing.get_origin(annotation) is Annotated:
        return annotation.__origin__, annotation.__metadata__
    return annotation, ()


def mark(annotation: Any, kind: type[Any]) -> Any:
    """Returns an annotation's last mark of this kind, which overrides earlier marks, or None."""
    _, marks = unwrap(annotation)
    return next((found for found in reversed(marks) if isinstance(found, kind)), None)


def parse(annotation: Any, value: Any) -> Any:
    """Checks a user's value against an argument's annotation, and returns the form that a node stores.

    Returns:
        A `Number` for a number that may be drawn, a tuple (or `Repeated`) for a list, a member for an
        enumeration's name, and otherwise a value of the annotated type.

    Raises:
        GraphError: The value does not fit. The message is written to follow the argument's name.
        ParameterError: A distribution or a number is invalid in itself.
    """
    base, marks = unwrap(annotation)
    origin = typing.get_origin(base)
    members = typing.get_args(base)
    if mark(annotation, Drawn):
        return _parse_drawn_number(annotation, value)
    if origin in (typing.Union, types.UnionType):  # `X | None`
        is_unset = value is None or (isinstance(value, str) and not value and not _takes_text(members[0]))
        return None if is_unset else parse(members[0], value)
    if origin is tuple:
        return _parse_sequence(members, value, ScalarOrList in marks)
    if origin is dict:
        return _parse_mapping(members[1], value)
    if origin is Literal:
        return _parse_choice({str(member): member for member in members}, value)
    if base in (int, float):
        return _parse_constant_number(annotation, value)
    if base is Any:
        return value
    if base is np.ndarray:
        return _parse_array(value)
    if issubclass(base, enum.Enum):
        return _parse_enum(base, value)
    if issubclass(base, tuple):
        return _parse_record(base, value)
    return _parse_bool_or_text(base, value)


def _takes_text(annotation: Any) -> bool:
    """Whether "" is a value of this type. If not, it stands for None, which a var cannot hold."""
    base = unwrap(annotation)[0]
    return base in (str, Any) or (typing.get_origin(base) is tuple and typing.get_args(base)[0] is str)


def numbers_in(value: Any) -> Iterator[Number]:
    """Yields every `Number` in a parsed argument, including those inside tuples."""
    if isinstance(value, Number):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from numbers_in(item)


def derived_in(value: Any) -> Iterator[Derived]:
    """Yields every outermost `Derived` in a parsed argument."""
    if isinstance(value, Derived):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from derived_in(item)


def _parse_expression(annotation: Any, expression: Expression) -> Number | Derived:
    """Returns a `Derived`, or a `Number` if both operands are constants. An int's operands are ints."""
    integer = mark(annotation, Drawn).integer
    if integer and expression.operator == "divide":
        raise GraphError("must be an int, which a division need not give")
    operands = [parse(Int if integer else Float, operand) for operand in (expression.left, expression.right)]
    derived = Derived(expression.operator, tuple(operands), mark(annotation, Within) or Within())
    low, _ = derived.check(lambda parameter: parameter.distribution)
    is_constant = all(isinstance(number.source, Fixed) for number in numbers_in(derived))
    return Number(Fixed(low), integer, derived.within) if is_constant else derived


def _parse_drawn_number(annotation: Any, value: Any) -> Number | Derived:
    """Returns a `Number`. None means the `Random` range, and a number from 0 to 1 may be given as a bool."""
    if (expression := Expression.of(value)) is not None:
        return _parse_expression(annotation, expression)
    integer = mark(annotation, Drawn).integer
    if value is None and (default := mark(annotation, Random)):
        value = uniform(default.start, default.end)
    if isinstance(value, bool | np.bool_) and mark(annotation, Within) == Within(0, 1):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Mapping | Distribution | Parameter):
        hint = f"; for a random range, write {{uniform: {[*value]}}}" if _is_pair(value) else ""
        raise GraphError(f"must be a number, a distribution or a parameter, not {value!r}{hint}")
    source = value if isinstance(value, Parameter) else parse_distribution(value)
    number = Number(source, integer, mark(annotation, Within) or Within())
    number.check(source.distribution if isinstance(source, Parameter) else source)
    return number


def _is_pair(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, list | tuple) and len(value) == 2


def _parse_constant_number(annotation: Any, value: Any) -> Any:
    kind = unwrap(annotation)[0]
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise GraphError(f"must be a plain number, not {value!r}")
    if kind is int and finite(value, "it") != int(finite(value, "it")):
        raise GraphError(f"must be a whole number, not {value}")
    number = kind(finite(value, "it"))
    (mark(annotation, Within) or Within()).check(number, number)
    return number


def _parse_sequence(members: tuple[Any, ...], value: Any, spread: bool) -> Any:
    """Returns a tuple with items of the types `members`. With `spread`, a single value is accepted too."""
    any_length = members[-1] is ...
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple | range):
        if not spread:
            raise GraphError(f"must be a list, not {value!r}")
        return (parse(members[0], value),) if any_length else Repeated(parse(members[0], value))
    if any_length:
        return tuple(parse(members[0], item) for item in value)
    if len(value) != len(members):
        raise GraphError(f"must be a list of {len(members)}, not {value!r}")
    return tuple(parse(member, item) for member, item in zip(members, value, strict=True))


def _parse_mapping(member: Any, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise GraphError(f"must be a mapping of names to values, not {value!r}")
    return {str(name): parse(member, item) for name, item in value.items()}


def _parse_array(value: Any) -> Any:
    try:
        array = np.array(np.asarray(value), np.float64)
    except (TypeError, ValueError) as error:
        raise GraphError(f"must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise GraphError("must be an array of finite numbers")
    return array


def _parse_record(record: Any, value: Any) -> Any:
    """Returns a named tuple, given as a mapping or as the value of its first field."""
    hints = typing.get_type_hints(record, include_extras=True)
    if isinstance(value, record):
        value = value._asdict()
    fields = value if isinstance(value, Mapping) else {record._fields[0]: value}
    for name in fields.keys() - hints.keys():
        raise GraphError(f"has no '{name}'{suggest(name, hints)}")
    for name in hints.keys() - fields.keys() - record._field_defaults.keys():
        raise GraphError(f"needs `{name}`")
    return record(**{name: parse(hints[name], item) for name, item in fields.items()})


def _parse_enum(members: type[enum.Enum], value: Any) -> Any:
    """Returns the member of an enumeration, given as itself, by name, or as a NumPy or torch dtype."""
    if isinstance(value, members):
        return value
    if isinstance(value, type | np.dtype) or type(value).__module__ == "torch":  # np.uint8, torch.float16
        value = getattr(value, "__name__", str(value)).removeprefix("torch.")
    return _parse_choice({name.lower(): member for name, member in members.__members__.items()}, value)


def _parse_choice(choices: Mapping[str, Any], value: Any) -> Any:
    """Returns the choice that `value` names, in any letter case, and with or without rocAL's affixes."""
    word = value.name if isinstance(value, enum.Enum) else str(value)
    for spelling in (word.lower(), _ROCAL_AFFIXES.sub("", word.lower())):
        if spelling in choices:
            return choices[spelling]
    raise GraphError(f"cannot be {word!r}{suggest(word, choices)}")


def _parse_bool_or_text(kind: type[Any], value: Any) -> Any:
    if kind is bool and isinstance(value, int | np.bool_) and value in (0, 1):
        return bool(value)
    if kind is str and isinstance(value, str | os.PathLike | int) and not isinstance(value, bool):
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    raise GraphError(f"must be {'true or false' if kind is bool else 'text'}, not {value!r}")
