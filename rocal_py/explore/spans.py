"""Chooses how far a slider reaches, and in what steps, from the declaration of its argument."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rocal_py.arguments import Drawn, Random, Within, mark, unwrap

_DEGREES = re.compile(r"angle|degrees|^hue")
_COLOR = re.compile(r"^fill|^pad$")
_MEMORY_LIMIT = 2**16
"""An int that may be larger than this is a length in pixels."""


class Span(NamedTuple):
    """The ends and the step of a slider. All three are ints if the argument is one."""

    low: float
    high: float
    step: float


def span_of(name: str, annotation: Any, default: Any, values: Sequence[float]) -> Span:
    """Returns a span that covers some values and well beyond, as far as the argument allows.

    Args:
        name: The argument's name. It tells angles and colours, whose types set no limits.
        annotation: The type of one of its numbers.
        default: Its default. A number there leaves the image as it is, and so is the middle of the span.
        values: The numbers that it has now.
    """
    within = mark(annotation, Within) or Within()
    drawn = mark(annotation, Drawn)
    integer = drawn.integer if drawn else unwrap(annotation)[0] is int
    if within == Within() and (_DEGREES.search(name) or _COLOR.search(name)):
        low, high = (-180.0, 180.0) if _DEGREES.search(name) else (0.0, 255.0)
        low, high = min(low, *values), max(high, *values)
    else:
        middle = default if isinstance(default, int | float) else 0
        reach = _reach(middle, values, mark(annotation, Random), within, integer)
        if within.high - within.low <= max(4 * reach, 1):
            reach = math.inf
        low, high = max(middle - reach, within.low), min(middle + reach, within.high)
    step = 1 if integer else _round_step((high - low) / 100)
    first = math.ceil(round(low / step, 6)) + (within.open and low == within.low)
    last = math.floor(round(high / step, 6))
    return Span(round(first * step, 12), round(last * step, 12), step)


def _reach(
    middle: float, values: Sequence[float], random: Random | None, within: Within, integer: bool
) -> float:
    """Returns how far from its middle a span should go."""
    reach = 3 * max(abs(value - middle) for value in values)
    if random:
        reach = max(reach, 2 * abs(random.start - middle), 2 * abs(random.end - middle))
    else:
        reach = max(reach, abs(middle))
    if integer:
        return max(reach, 10) if reach or not _MEMORY_LIMIT < within.high < math.inf else 512
    return reach or 1


def _round_step(limit: float) -> float:
    """Returns the largest of ... 0.1, 0.5, 1, 5, 10 ... that is not above a limit."""
    power = 10.0 ** math.floor(round(math.log10(limit or 1), 6))
    return round(5 * power if 5 * power <= limit else power, 15)
