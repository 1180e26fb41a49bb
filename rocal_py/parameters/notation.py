"""Converts distributions to and from the plain data that pipeline files hold, such as `{uniform: [0, 1]}`."""

import math
from collections.abc import Mapping, Sized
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
    PerFrame,
    Schedule,
    Uniform,
    discrete,
    finite,
)

_PAIRS: dict[str, Any] = {"uniform": Uniform, "log_uniform": LogUniform, "normal": Normal, "beta": Beta}
"""The distributions that are written as a list of two numbers."""
SCHEDULES = ("piecewise", "linear", "cosine")
OPTIONS = {
    "value": (),
    "values": ("frequencies", "per", "hold"),
    **dict.fromkeys(_PAIRS, ("per", "hold")),
    "normal": ("clip", "per", "hold"),
    **dict.fromkeys(SCHEDULES, ("by", "multiple_of")),
}
"""The key that names each kind of distribution, and the other keys that the kind takes."""


def parse_distribution(written: object) -> Distribution:
    """Returns the distribution that a number or a mapping describes. A `Distribution` is returned as it is.

    Raises:
        ParameterError: The kind or an option is unknown, or the numbers are invalid.
    """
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
    distribution = _parse_kind(kind, written)
    per = _choice(written, "per", "sample", "batch", "frame")
    hold: Any = None if written.get("hold") is None else finite(written["hold"], "'hold'")
    if hold is not None and per != "batch":
        raise ParameterError("'hold' keeps a batch's draw for later batches, so it needs `per: batch`")
    if per == "frame":
        return PerFrame(distribution)
    return PerBatch(distribution, hold) if per == "batch" else distribution


def write_distribution(distribution: Distribution) -> Any:
    """Returns a distribution as the plain data that `parse_distribution` reads.

    Raises:
        ParameterError: The distribution is of a class that has no written form.
    """
    match distribution:
        case Fixed(value):
            return value
        case PerBatch(inner, hold):
            return {**write_distribution(inner), "per": "batch", **({"hold": hold} if hold else {})}
        case PerFrame(inner):
            return {**write_distribution(inner), "per": "frame"}
        case Discrete(values, frequencies):
            return {"values": list(values), "frequencies": list(frequencies)}
        case Schedule(shape, times, values, by, multiple_of):
            rounding = {"multiple_of": multiple_of} if multiple_of else {}
            return {shape: dict(zip(times, values, strict=True)), "by": by, **rounding}
        case Uniform(first, second) | Normal(first, second) | Beta(first, second):
            kind = next(name for name, cls in _PAIRS.items() if type(distribution) is cls)
            written = {kind: [write_distribution(first), write_distribution(second)]}
            if isinstance(distribution, Normal) and distribution.literal_values():  # it has a finite clip
                written["clip"] = [end if math.isfinite(end) else None for end in distribution.clip]
            return written
    raise ParameterError(f"{distribution} cannot be written to a file")


def _parse_kind(kind: Any, written: Mapping[str, Any]) -> Distribution:
    """Returns a distribution of a known kind, with every option applied but `per` and `hold`."""
    argument = written[kind]
    if kind == "value":
        return Fixed(finite(argument, "the value"))
    if kind == "values":
        equal_frequencies = [1] * len(argument) if isinstance(argument, Sized) else []
        return discrete(argument, written.get("frequencies", equal_frequencies))
    if kind in SCHEDULES:
        if not isinstance(argument, Mapping):
            raise ParameterError(f"'{kind}' maps epochs or steps to values, as in {{0: 128, 30: 224}}")
        points = sorted(
            (finite(time, "a time"), finite(value, "a value")) for time, value in argument.items()
        )
        rounding = finite(written["multiple_of"], "multiple_of") if "multiple_of" in written else None
        times = tuple(time for time, _ in points)
        values = tuple(value for _, value in points)
        return Schedule(kind, times, values, _choice(written, "by", "epoch", "step"), rounding)
    first, second = map(parse_distribution, _pair(argument, kind))
    if "clip" in written:
        low, high = _pair(written["clip"], "clip")
        low = -math.inf if low is None else finite(low, "clip")
        high = math.inf if high is None else finite(high, "clip")
        return Normal(first, second, (low, high))
    distribution: Distribution = _PAIRS[kind](first, second)
    return distribution


def _pair(written: object, key: str) -> Any:
    """Returns the value of `key`, once it is known to be a list of two items."""
    if not isinstance(written, list | tuple) or len(written) != 2:
        raise ParameterError(f"'{key}' takes a list of two numbers, not {written!r}")
    return written


def _choice(written: Mapping[str, Any], key: str, default: str, *others: str) -> Any:
    """Returns the value of an option that is `default` or one of `others`."""
    if (choice := written.get(key, default)) not in (default, *others):
        raise ParameterError(f"'{key}' is {' or '.join(map(repr, (default, *others)))}, not {choice!r}")
    return choice
