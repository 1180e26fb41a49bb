"""The types that ops annotate their arguments with, and how a user's value is checked against one."""

import enum
import math
import numbers
import os
import re
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeGuard

import numpy as np

from rocal_py.errors import GraphError, suggest
from rocal_py.parameters.distributions import Distribution, Fixed, finite, uniform
from rocal_py.parameters.notation import parse_distribution
from rocal_py.parameters.registry import Parameter
from rocal_py.plan.plan import PerSample

_AFFIXES = re.compile(
    r"^(scaling_mode|last_batch|decoder|extsource|missing_component)_|_(interpolation|memory)$"
)
"""What rocAL's flat names add to those of an enumeration's members."""


@dataclass(frozen=True)
class Drawn:
    """Marks a number that a distribution, schedule or parameter may stand in for."""

    integer: bool


@dataclass(frozen=True)
class Within:
    """Marks the values that a number may take. `open` leaves out `low` itself."""

    low: float = -math.inf
    high: float = math.inf
    open: bool = False

    def check(self, low: float, high: float) -> None:
        too_low = low < self.low or (self.open and low == self.low)
        if too_low or high > self.high:
            found = f"{'not' if low == high else 'but it can be'} {low if too_low else high}"
            raise GraphError(f"must be {self}, {found}")

    def __str__(self) -> str:
        lower = [f"{'above' if self.open else 'at least'} {self.low}"] * math.isfinite(self.low)
        return " and ".join(lower + [f"at most {self.high}"] * math.isfinite(self.high))


@dataclass(frozen=True)
class Random:
    """Marks rocAL's range for a number. It applies if the number is None."""

    start: float
    end: float
    bare: bool = True
    """Whether it also applies when the op is given no arguments."""


class Spread:
    """Marks a pair or a list that one number may stand for."""


Float = Annotated[PerSample, Drawn(integer=False)]
Int = Annotated[PerSample, Drawn(integer=True)]
Positive = Annotated[Float, Within(0, open=True)]
NonNegative = Annotated[Float, Within(0)]
Fraction = Annotated[Float, Within(0, 1)]
Flag = Annotated[Int, Within(0, 1)]
Side = Annotated[Int, Within(1, 2**24)]
Size = Annotated[tuple[Side, Side], Spread]
"""(height, width); one number gives a square."""
PerChannel = Annotated[tuple[float, ...], Spread]


class Fill(NamedTuple):
    """What shows where there is no image. Written as a number, a colour, or `{image: 0, mask: 255}`."""

    image: PerChannel = (0.0,)
    mask: int | None = None
    """By default the id that losses ignore, 255; for a data set of binary masks, 0."""


@dataclass(frozen=True)
class Number:
    """A checked argument that is drawn for each chunk."""

    source: Distribution | Parameter
    integer: bool
    within: Within

    def check(self, distribution: Distribution) -> None:
        """A parameter is checked again whenever it changes."""
        self.within.check(*distribution.bounds())
        if self.integer:
            distribution.check_whole()
            fractional = isinstance(self.source, Parameter) and not self.source.integer
            if fractional and not isinstance(distribution, Fixed):
                raise GraphError("must be an int, but this parameter is a float; give it `type: int`")


class Repeated(NamedTuple):
    """One value for both halves of a pair, drawn once."""

    value: Any


def unwrap(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """A type and its marks."""
    if typing.get_origin(annotation) is Annotated:
        return annotation.__origin__, annotation.__metadata__
    return annotation, ()


def mark(annotation: Any, kind: type[Any]) -> Any:
    """The last mark of this kind, or None."""
    return next((found for found in reversed(unwrap(annotation)[1]) if isinstance(found, kind)), None)


def parse(annotation: Any, value: Any) -> Any:
    """The value in the form that a node keeps. Raises `GraphError` or `ParameterError`."""
    base, marks = unwrap(annotation)
    origin, members = typing.get_origin(base), typing.get_args(base)
    if mark(annotation, Drawn):
        return _number(annotation, value)
    if origin in (typing.Union, types.UnionType):  # `X | None`
        return None if value is None else parse(members[0], value)
    if origin is tuple:
        return _sequence(members, value, Spread in marks)
    if origin is Literal:
        return _choice({str(member): member for member in members}, value)
    if base in (int, float):
        return _plain_number(annotation, value)
    if base is Any:
        return value
    if base is np.ndarray:
        return _array(value)
    if issubclass(base, enum.Enum):
        return _member(base, value)
    if issubclass(base, tuple):
        return _record(base, value)
    return _plain(base, value)


def numbers_in(value: Any) -> Iterator[Number]:
    if isinstance(value, Number):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from numbers_in(item)


def _number(annotation: Any, value: Any) -> Number:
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


def _plain_number(annotation: Any, value: Any) -> Any:
    kind = unwrap(annotation)[0]
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise GraphError(f"must be a plain number, not {value!r}")
    if kind is int and finite(value, "it") != int(finite(value, "it")):
        raise GraphError(f"must be a whole number, not {value}")
    number = kind(finite(value, "it"))
    (mark(annotation, Within) or Within()).check(number, number)
    return number


def _sequence(members: tuple[Any, ...], value: Any, spread: bool) -> Any:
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


def _array(value: Any) -> Any:
    try:
        array = np.array(np.asarray(value), np.float64)
    except (TypeError, ValueError) as error:
        raise GraphError(f"must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise GraphError("must be an array of finite numbers")
    return array


def _record(record: Any, value: Any) -> Any:
    """A named tuple, from a mapping or from the value of its first field."""
    hints = typing.get_type_hints(record, include_extras=True)
    if isinstance(value, record):
        value = value._asdict()
    fields = value if isinstance(value, Mapping) else {record._fields[0]: value}
    for name in fields.keys() - hints.keys():
        raise GraphError(f"has no '{name}'{suggest(name, hints)}")
    return record(**{name: parse(hints[name], item) for name, item in fields.items()})


def _member(members: type[enum.Enum], value: Any) -> Any:
    if isinstance(value, members):
        return value
    if isinstance(value, type | np.dtype) or type(value).__module__ == "torch":  # np.uint8, torch.float16
        value = getattr(value, "__name__", str(value)).removeprefix("torch.")
    return _choice({name.lower(): member for name, member in members.__members__.items()}, value)


def _choice(choices: Mapping[str, Any], value: Any) -> Any:
    word = value.name if isinstance(value, enum.Enum) else str(value)
    for spelling in (word.lower(), _AFFIXES.sub("", word.lower())):
        if spelling in choices:
            return choices[spelling]
    raise GraphError(f"cannot be {word!r}{suggest(word, choices)}")


def _plain(kind: type[Any], value: Any) -> Any:
    if kind is bool and isinstance(value, int | np.bool_) and value in (0, 1):
        return bool(value)
    if kind is str and isinstance(value, str | os.PathLike | int) and not isinstance(value, bool):
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    raise GraphError(f"must be {'true or false' if kind is bool else 'text'}, not {value!r}")


Area = Annotated[Float, Within(0, 1, open=True)]


Areas = tuple[Area, Area]


Ratios = tuple[Positive, Positive]


Attempts = Annotated[int, Within(1, 1000)]


Length = Annotated[int, Within(1, 2**24)]
