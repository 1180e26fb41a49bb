"""Describes what an op's argument takes, in three ways: in words, as a type hint, and as JSON Schema."""

import enum
import math
import types
import typing
from typing import Any, Literal, NamedTuple

import numpy as np

from rocal_py.arguments import Drawn, Random, ScalarOrList, Within, mark, unwrap
from rocal_py.ops.python import PicklableCallable

Schema = dict[str, Any]

VAR: Schema = {"$ref": "#/definitions/var"}
DISTRIBUTION: Schema = {"$ref": "#/definitions/distribution"}
_FLAT_NAME: Schema = {"type": "string", "pattern": "^[A-Z][A-Z0-9_]*$"}
"""Such as NCHW or CUBIC_INTERPOLATION. They are accepted, but not offered."""


class ArgType(NamedTuple):
    """The values that an argument takes."""

    words: str
    hint: str
    options: list[Schema]
    """In a pipeline file, a value fits one of these."""

    @property
    def schema(self) -> Schema:
        """The JSON Schema of the argument, which also allows a `$var`."""
        return {"anyOf": [*self.options, VAR]}


_PLAIN = {
    bool: ArgType("true or false", "bool", [{"enum": [True, False, 0, 1]}]),
    str: ArgType("text", "Text", [{"type": ["string", "integer"]}]),
    np.ndarray: ArgType("array", "ArrayLike", [{"type": "array"}]),
    PicklableCallable: ArgType("Python callable", "Callable[..., Any]", []),
    Any: ArgType("", "Any", [{}]),
}


def arg_type_of(annotation: Any) -> ArgType:
    """Returns the type that an annotation stands for. It accepts what `arguments.parse` does."""
    base, marks = unwrap(annotation)
    origin, members = typing.get_origin(base), typing.get_args(base)
    if mark(annotation, Drawn) or base in (int, float):
        number = _number(annotation)
        return _or_none(number) if mark(annotation, Random) else number
    if origin in (typing.Union, types.UnionType):
        return _or_none(arg_type_of(members[0]))
    if origin is tuple:
        return _sequence(members, ScalarOrList in marks)
    if origin is dict:
        value = arg_type_of(members[1])
        schema = {"type": "object", "additionalProperties": value.schema}
        return ArgType(f"mapping to {value.words}", f"Mapping[str, {value.hint}]", [schema])
    if origin is Literal:
        return ArgType(_listed(members), f"Literal[{', '.join(map(repr, members))}]", [{"enum": [*members]}])
    if base in _PLAIN:
        return _PLAIN[base]
    if issubclass(base, enum.Enum):
        names = [name.lower() for name in base.__members__]
        hint = "DTypeLike" if base.__name__ == "DType" else f"types.{base.__name__} | str"
        hint = f"types.Layout | {hint}" if base.__name__ == "OutputLayout" else hint
        usual = [member.name.lower() for member in base]
        return ArgType(_listed(usual), hint, [{"enum": names}, _FLAT_NAME])
    return _record(base)


def _number(annotation: Any) -> ArgType:
    drawn = mark(annotation, Drawn)
    within = mark(annotation, Within) or Within()
    integer = drawn.integer if drawn else unwrap(annotation)[0] is int
    schema: Schema = {"type": "integer" if integer else "number"}
    if math.isfinite(within.low):
        schema["exclusiveMinimum" if within.open else "minimum"] = within.low
    if math.isfinite(within.high):
        schema["maximum"] = within.high
    kind = "int" if integer else "float"
    if not drawn:
        return ArgType(f"{kind}{_range(within)}", kind, [schema])
    flag: list[Schema] = [{"type": "boolean"}] * (within == Within(0, 1))
    return ArgType(f"~{kind}{_range(within)}", kind.title(), [schema, *flag, DISTRIBUTION])


def _range(within: Within) -> str:
    """Returns a number's range in words. Limits that only guard memory are left out."""
    low, high = within.low > -(2**16), within.high < 2**16
    if low and high:
        return f" in {'(' if within.open else '['}{within.low:g}, {within.high:g}]"
    return f" {'>' if within.open else '≥'} {within.low:g}" if low else f" ≤ {within.high:g}" * high


def _or_none(arg_type: ArgType) -> ArgType:
    hint = arg_type.hint if arg_type.hint.endswith("| None") else f"{arg_type.hint} | None"
    return ArgType(arg_type.words, hint, [*arg_type.options, {"type": "null"}])


def _sequence(members: tuple[Any, ...], spread: bool) -> ArgType:
    arg_types = [arg_type_of(member) for member in members if member is not ...]
    first = arg_types[0]
    alike = all(arg_type == first for arg_type in arg_types)
    schema: Schema = {
        "type": "array",
        "items": first.schema if alike else [arg_type.schema for arg_type in arg_types],
    }
    if members[-1] is not ...:
        schema |= {"minItems": len(arg_types), "maxItems": len(arg_types)}
    count = "list of" if members[-1] is ... else f"{len(arg_types)} ×"
    words = f"{count} {first.words}" if alike else f"[{', '.join(arg_type.words for arg_type in arg_types)}]"
    hint = f"Many[{' | '.join(dict.fromkeys(arg_type.hint for arg_type in arg_types))}]"
    if spread:
        return ArgType(f"{words}, or one", f"{first.hint} | {hint}", [*first.options, schema])
    return ArgType(words, hint, [schema])


def _record(record: Any) -> ArgType:
    """Returns the type of a named tuple, which is written as a mapping or as the value of its first field."""
    hints = typing.get_type_hints(record, include_extras=True)
    fields = {name: arg_type_of(hint) for name, hint in hints.items()}
    first = next(iter(fields.values()))
    properties = {name: arg_type.schema for name, arg_type in fields.items()}
    mapping = {"type": "object", "properties": properties, "additionalProperties": False}
    return ArgType(record.__name__.lower(), f"{first.hint} | Mapping[str, Any]", [*first.options, mapping])


def _listed(choices: Any) -> str:
    return ", ".join(f"`{choice}`" for choice in choices)
