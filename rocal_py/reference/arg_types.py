"""What an argument takes, said three ways: to a reader, to a type checker, and to an editor of YAML."""

import enum
import math
import types
import typing
from typing import Any, Literal, NamedTuple

import numpy as np

from rocal_py.arguments import Drawn, Random, Spread, Within, mark, unwrap
from rocal_py.ops.python import Code

Schema = dict[str, Any]

VAR: Schema = {"$ref": "#/definitions/var"}
DISTRIBUTION: Schema = {"$ref": "#/definitions/distribution"}
_FLAT_NAME: Schema = {"type": "string", "pattern": "^[A-Z][A-Z0-9_]*$"}
"""Such as NCHW or CUBIC_INTERPOLATION. They are accepted, but not offered."""


class Form(NamedTuple):
    words: str
    hint: str
    options: list[Schema]
    """In a pipeline file, a value fits one of these."""

    @property
    def schema(self) -> Schema:
        return {"anyOf": [*self.options, VAR]}


_PLAIN = {
    bool: Form("true or false", "bool", [{"enum": [True, False, 0, 1]}]),
    str: Form("text", "Text", [{"type": ["string", "integer"]}]),
    np.ndarray: Form("array", "ArrayLike", [{"type": "array"}]),
    Code: Form("Python callable", "Callable[..., Any]", []),
    Any: Form("", "Any", [{}]),
}


def form_of(annotation: Any) -> Form:
    """It accepts what `arguments.parse` does."""
    base, marks = unwrap(annotation)
    origin, members = typing.get_origin(base), typing.get_args(base)
    if mark(annotation, Drawn) or base in (int, float):
        number = _number(annotation)
        return _or_none(number) if mark(annotation, Random) else number
    if origin in (typing.Union, types.UnionType):
        return _or_none(form_of(members[0]))
    if origin is tuple:
        return _sequence(members, Spread in marks)
    if origin is Literal:
        return Form(_listed(members), f"Literal[{', '.join(map(repr, members))}]", [{"enum": [*members]}])
    if base in _PLAIN:
        return _PLAIN[base]
    if issubclass(base, enum.Enum):
        names = [name.lower() for name in base.__members__]
        hint = "DTypeLike" if base.__name__ == "DType" else f"types.{base.__name__} | str"
        usual = [member.name.lower() for member in base]
        return Form(_listed(usual), hint, [{"enum": names}, _FLAT_NAME])
    return _record(base)


def _number(annotation: Any) -> Form:
    drawn, within = mark(annotation, Drawn), mark(annotation, Within) or Within()
    integer = drawn.integer if drawn else unwrap(annotation)[0] is int
    schema: Schema = {"type": "integer" if integer else "number"}
    if math.isfinite(within.low):
        schema["exclusiveMinimum" if within.open else "minimum"] = within.low
    if math.isfinite(within.high):
        schema["maximum"] = within.high
    kind = "int" if integer else "float"
    if not drawn:
        return Form(f"{kind}{_range(within)}", kind, [schema])
    flag: list[Schema] = [{"type": "boolean"}] * (within == Within(0, 1))
    return Form(f"~{kind}{_range(within)}", kind.title(), [schema, *flag, DISTRIBUTION])


def _range(within: Within) -> str:
    """Limits that only guard memory are left out."""
    low, high = within.low > -(2**16), within.high < 2**16
    if low and high:
        return f" in {'(' if within.open else '['}{within.low:g}, {within.high:g}]"
    return f" {'>' if within.open else '≥'} {within.low:g}" if low else f" ≤ {within.high:g}" * high


def _or_none(form: Form) -> Form:
    hint = form.hint if form.hint.endswith("| None") else f"{form.hint} | None"
    return Form(form.words, hint, [*form.options, {"type": "null"}])


def _sequence(members: tuple[Any, ...], spread: bool) -> Form:
    forms = [form_of(member) for member in members if member is not ...]
    first, alike = forms[0], all(form == forms[0] for form in forms)
    schema: Schema = {"type": "array", "items": first.schema if alike else [form.schema for form in forms]}
    if members[-1] is not ...:
        schema |= {"minItems": len(forms), "maxItems": len(forms)}
    count = "list of" if members[-1] is ... else f"{len(forms)} ×"
    words = f"{count} {first.words}" if alike else f"[{', '.join(form.words for form in forms)}]"
    hint = f"Many[{' | '.join(dict.fromkeys(form.hint for form in forms))}]"
    if spread:
        return Form(f"{words}, or one", f"{first.hint} | {hint}", [*first.options, schema])
    return Form(words, hint, [schema])


def _record(record: Any) -> Form:
    """A mapping, or the value of its first field."""
    hints = typing.get_type_hints(record, include_extras=True)
    fields = {name: form_of(hint) for name, hint in hints.items()}
    first, properties = next(iter(fields.values())), {name: form.schema for name, form in fields.items()}
    mapping = {"type": "object", "properties": properties, "additionalProperties": False}
    return Form(record.__name__.lower(), f"{first.hint} | Mapping[str, Any]", [*first.options, mapping])


def _listed(choices: Any) -> str:
    return ", ".join(f"`{choice}`" for choice in choices)
