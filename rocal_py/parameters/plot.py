"""A distribution as an image: how often each value is drawn or, if it has a schedule, what is drawn when."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from rocal_py.markup import ACCENT, FAINT_INK, RULE, element, svg
from rocal_py.parameters.distributions import Distribution, PerBatch, Schedule
from rocal_py.parameters.stream import Samples, Stream

_WIDTH, _HEIGHT = 440, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 416, 36, 150
_BINS = 40
_TITLE_LETTERS = 56


class _Axis(NamedTuple):
    low: float
    high: float
    start: float
    end: float
    """`start` and `end` are where `low` and `high` lie on the page."""

    def place(self, value: Any) -> Any:
        share = (value - self.low) / (self.high - self.low or 1)
        return np.round(self.start + share * (self.end - self.start), 1)


def plot(distribution: Distribution, integer: bool, title: str) -> str:
    """As SVG. It draws from a stream of its own, so no pipeline notices."""
    if isinstance(distribution, PerBatch):
        distribution = distribution.inner
    timed = list(schedules_in(distribution))
    marks = _course(distribution, integer, timed) if timed else _histogram(distribution, integer)
    title = title if len(title) <= _TITLE_LETTERS else f"{title[: _TITLE_LETTERS - 1]}…"
    frame = element("path", d=f"M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}", fill="none", stroke=RULE)
    return svg(_WIDTH, _HEIGHT, element("text", title, x=12, y=20), frame, *marks)


def schedules_in(distribution: Distribution) -> Iterator[Schedule]:
    if isinstance(distribution, Schedule):
        yield distribution
    for part in vars(distribution).values():
        if isinstance(part, Distribution):
            yield from schedules_in(part)


def _draw(distribution: Distribution, integer: bool, count: int, time: int = 0) -> NDArray[Any]:
    samples = Samples(0, np.arange(count), np.zeros(count, np.int64), time, time)
    return np.broadcast_to(distribution.draw(Stream(samples, "plot"), integer), count)


def _histogram(distribution: Distribution, integer: bool) -> Iterator[Element]:
    values = _draw(distribution, integer, 100_000)
    centres, counts = np.unique(values, return_counts=True)
    ticks = centres
    if len(centres) > _BINS:
        # A whole number is spread over its unit, or some bins would hold one value more than others.
        spread = np.linspace(-0.5, 0.5, len(values)) * integer
        counts, edges = np.histogram(values + spread, _BINS)
        centres = (edges[:-1] + edges[1:]) / 2
    if len(ticks) > 6:
        ticks = _round_numbers(values.min(), values.max())
    gap = np.diff(centres).min() if len(centres) > 1 else 1
    across = _Axis(centres[0] - gap, centres[-1] + gap, _LEFT, _RIGHT)
    shares = counts / len(values)
    up = _Axis(0, shares.max(), _BOTTOM, _TOP)
    width = float(np.clip(0.85 * (across.place(centres[0] + gap) - across.place(centres[0])), 2, 36))
    for x, y in zip(across.place(centres), up.place(shares), strict=True):
        yield element("rect", x=x - width / 2, y=y, width=width, height=_BOTTOM - y, fill=ACCENT)
    yield from (_under(across.place(tick), _short(tick)) for tick in ticks)
    yield from (_beside(up.place(share), f"{share:.0%}") for share in (0, shares.max()))


def _course(distribution: Distribution, integer: bool, timed: list[Schedule]) -> Iterator[Element]:
    """The median, in a band that holds nearly all draws."""
    last = max(1, *(schedule.times[-1] for schedule in timed))
    times = np.unique(np.linspace(0, np.ceil(1.1 * last), 200).astype(int))
    draws = [_draw(distribution, integer, 2000, time) for time in times.tolist()]
    low, middle, high = np.quantile(draws, [0.002, 0.5, 0.998], axis=1)
    across, up = _Axis(0, times[-1], _LEFT, _RIGHT), _Axis(low.min(), high.max(), _BOTTOM - 6, _TOP)

    def stairs(values: NDArray[Any]) -> list[str]:
        xs, ys = np.repeat(across.place(times), 2)[1:], np.repeat(up.place(values), 2)[:-1]
        return [f"{x},{y}" for x, y in zip(xs, ys, strict=True)]

    yield element("polygon", points=" ".join(stairs(low) + stairs(high)[::-1]), fill=ACCENT, opacity=0.2)
    yield element("polyline", points=" ".join(stairs(middle)), fill="none", stroke=ACCENT, stroke_width=2)
    yield from (
        _under(across.place(time), f"{int(time):,}") for time in np.unique(_round_numbers(0, last).round())
    )
    yield from (_beside(up.place(value), _short(value)) for value in _round_numbers(up.low, up.high))
    yield _under((_LEFT + _RIGHT) / 2, " or ".join(sorted({schedule.by for schedule in timed})), line=2)


def _round_numbers(low: float, high: float) -> NDArray[np.float64]:
    """A few, evenly spaced, from about `low` to about `high`."""
    if low == high:
        return np.array([low])
    rough = (high - low) / 6
    step = next(step for step in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough)) if step >= rough)
    return np.asarray(np.arange(np.ceil(low / step - 0.05), np.floor(high / step + 0.05) + 1) * step)


def _short(value: float) -> str:
    return f"{value + 0:.6g}"


def _under(x: float, text: str, line: int = 1) -> Element:
    return element("text", text, x=x, y=_BOTTOM + 16 * line, text_anchor="middle", fill=FAINT_INK)


def _beside(y: float, text: str) -> Element:
    return element("text", text, x=_LEFT - 6, y=y + 4, text_anchor="end", fill=FAINT_INK)
