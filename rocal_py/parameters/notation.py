"""Distributions as plain data, which is how pipeline files write them: `{uniform: [0, 1]}`."""

import math
from collections.abc import Mapping
from typing import Any

from rocal_py.errors import ParameterError, suggest
from rocal_py.parameters.distributions import (
    Beta,
    Discrete,
    Distribution,
    Fixed,
    LogUniform,
    Normal,
    PerBatch,
    Schedule,
    Uniform,
    discrete,
    finite,
)

_PAIRS: dict[str, Any] = {"uniform": Uniform, "log_uniform": LogUniform, "normal": Normal, "beta": Beta}
SCHEDULES = ("piecewise", "linear", "cosine")
OPTIONS = {
    "value": (),
    "values": ("frequencies", "per"),
    **dict.fromkeys(_PAIRS, ("per",)),
    "normal": ("clip", "per"),
    **dict.fromkeys(SCHEDULES, ("by", "multiple_of")),
}


def parse_distribution(written: object) -> Distribution:
    if isinstance(written, Distribution):
        return written
    if not isinstance(written, Mapping):
        return Fixed(finite(written, "the value"))
    kind = next((key for key in written if key in OPTIONS), None)
    if kind is None:
        first = next(iter(written), "")
        raise ParameterError(f"unknown distribution '{first}'{suggest(first, OPTIONS)}")
    for key in written.keys() - {kind, *OPTIONS[kind]}:
        raise ParameterError(f"'{kind}' takes no '{key}'{suggest(key, OPTIONS[kind])}")
    distribution = _parse(kind, written)
    return PerBatch(distribution) if _word(written, "per", "sample", "batch") == "batch" else distribution


def write_distribution(distribution: Distribution) -> Any:
    """The inverse of `parse_distribution`."""
    match distribution:
        case Fixed(value):
            return value
        case PerBatch(inner):
            return {**write_distribution(inner), "per": "batch"}
        case Discrete(values, frequencies):
            return {"values": list(values), "frequencies": list(frequencies)}
        case Schedule(shape, times, values, by, multiple_of):
            rounding = {"multiple_of": multiple_of} if multiple_of else {}
            return {shape: dict(zip(times, values, strict=True)), "by": by, **rounding}
        case Uniform(first, second) | Normal(first, second) | Beta(first, second):
            kind = next(name for name, made in _PAIRS.items() if type(distribution) is made)
            written = {kind: [write_distribution(first), write_distribution(second)]}
            if isinstance(distribution, Normal) and distribution.listed():
                written["clip"] = [end if math.isfinite(end) else None for end in distribution.clip]
            return written
    raise ParameterError(f"{distribution} cannot be written to a file")


def _parse(kind: Any, written: Mapping[str, Any]) -> Distribution:
    main = written[kind]
    if kind == "value":
        return Fixed(finite(main, "the value"))
    if kind == "values":
        equal = [1] * len(main) if isinstance(main, list | tuple) else []
        return discrete(main, written.get("frequencies", equal))
    if kind in SCHEDULES:
        if not isinstance(main, Mapping):
            raise ParameterError(f"'{kind}' maps epochs or steps to values, as in {{0: 128, 30: 224}}")
        points = sorted((finite(time, "a time"), finite(value, "a value")) for time, value in main.items())
        rounding = finite(written["multiple_of"], "multiple_of") if "multiple_of" in written else None
        times, values = tuple(time for time, _ in points), tuple(value for _, value in points)
        return Schedule(kind, times, values, _word(written, "by", "epoch", "step"), rounding)
    first, second = map(parse_distribution, _pair(main, kind))
    if "clip" in written:
        low, high = _pair(written["clip"], "clip")
        low = -math.inf if low is None else finite(low, "clip")
        return Normal(first, second, (low, math.inf if high is None else finite(high, "clip")))
    distribution: Distribution = _PAIRS[kind](first, second)
    return distribution


def _pair(written: object, key: str) -> Any:
    if not isinstance(written, list | tuple) or len(written) != 2:
        raise ParameterError(f"'{key}' takes a list of two numbers, not {written!r}")
    return written


def _word(written: Mapping[str, Any], key: str, default: str, other: str) -> Any:
    if (word := written.get(key, default)) not in (default, other):
        raise ParameterError(f"'{key}' is '{default}' or '{other}', not {word!r}")
    return word
