"""Plots a distribution as SVG for notebooks: a histogram or, if it has a schedule, its values over time."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from rocal_py.markup import ACCENT, FAINT_INK, RULE, element, svg
from rocal_py.parameters.distributions import Distribution, PerBatch, PerFrame, Schedule
from rocal_py.parameters.stream import Samples, Stream

_WIDTH, _HEIGHT = 440, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 416, 36, 150  # the plot area
_BINS = 40
_MAX_TITLE_LENGTH = 56


class _Axis(NamedTuple):
    """A linear axis, which maps the values from `low` to `high` onto the page."""

    low: float
    high: float
    start: float
    end: float
    """`start` and `end` are where `low` and `high` lie on the page."""

    def to_page(self, value: Any) -> Any:
        """Returns the page coordinate of a value, or of each value in an array."""
        share = (value - self.low) / (self.high - self.low or 1)
        return np.round(self.start + share * (self.end - self.start), 1)


def plot(distribution: Distribution, integer: bool, title: str) -> str:
    """Returns the plot as SVG text. It draws from a stream of its own, so no pipeline is affected."""
    if isinstance(distribution, PerBatch | PerFrame):
        distribution = distribution.inner
    schedules = list(schedules_in(distribution))
    marks = _time_plot(distribution, integer, schedules) if schedules else _histogram(distribution, integer)
    title = title if len(title) <= _MAX_TITLE_LENGTH else f"{title[: _MAX_TITLE_LENGTH - 1]}…"
    frame = element("path", d=f"M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}", fill="none", stroke=RULE)
    return svg(_WIDTH, _HEIGHT, element("text", title, x=12, y=20), frame, *marks)


def schedules_in(distribution: Distribution) -> Iterator[Schedule]:
    """Yields every schedule in a distribution, at any depth, the distribution itself included."""
    if isinstance(distribution, Schedule):
        yield distribution
    for part in vars(distribution).values():
        if isinstance(part, Distribution):
            yield from schedules_in(part)


def _draw(distribution: Distribution, integer: bool, count: int, time: int = 0) -> NDArray[Any]:
    """Returns `count` draws, with both the epoch and the training step set to `time`."""
    samples = Samples(0, np.arange(count), np.zeros(count, np.int64), time, time)
    return np.broadcast_to(distribution.draw(Stream(samples, "plot"), integer), count)


def _histogram(distribution: Distribution, integer: bool) -> Iterator[Element]:
    """Yields the bars and labels of a histogram. If there are few distinct values, each has its own bar."""
    values = _draw(distribution, integer, 100_000)
    centers, counts = np.unique(values, return_counts=True)
    ticks = centers
    if len(centers) > _BINS:
        # A whole number is spread over its unit, or some bins would hold one value more than others.
        spread = np.linspace(-0.5, 0.5, len(values)) * integer
        counts, edges = np.histogram(values + spread, _BINS)
        centers = (edges[:-1] + edges[1:]) / 2
    if len(ticks) > 6:
        ticks = _round_ticks(values.min(), values.max())
    gap = np.diff(centers).min() if len(centers) > 1 else 1
    x_axis = _Axis(centers[0] - gap, centers[-1] + gap, _LEFT, _RIGHT)
    shares = counts / len(values)
    y_axis = _Axis(0, shares.max(), _BOTTOM, _TOP)
    width = float(np.clip(0.85 * (x_axis.to_page(centers[0] + gap) - x_axis.to_page(centers[0])), 2, 36))
    for x, y in zip(x_axis.to_page(centers), y_axis.to_page(shares), strict=True):
        yield element("rect", x=x - width / 2, y=y, width=width, height=_BOTTOM - y, fill=ACCENT)
    yield from (_x_label(x_axis.to_page(tick), _format_number(tick)) for tick in ticks)
    yield from (_y_label(y_axis.to_page(share), f"{share:.0%}") for share in (0, shares.max()))


def _time_plot(distribution: Distribution, integer: bool, schedules: list[Schedule]) -> Iterator[Element]:
    """Yields the median over time, a band that holds nearly all draws, and the labels."""
    last = max(1, *(schedule.times[-1] for schedule in schedules))
    times = np.unique(np.linspace(0, np.ceil(1.1 * last), 200).astype(int))
    draws = [_draw(distribution, integer, 2000, time) for time in times.tolist()]
    low, median, high = np.quantile(draws, [0.002, 0.5, 0.998], axis=1)
    x_axis = _Axis(0, times[-1], _LEFT, _RIGHT)
    y_axis = _Axis(low.min(), high.max(), _BOTTOM - 6, _TOP)

    def stairs(values: NDArray[Any]) -> list[str]:
        """Returns the SVG points of a line that holds each value until the next time."""
        xs, ys = np.repeat(x_axis.to_page(times), 2)[1:], np.repeat(y_axis.to_page(values), 2)[:-1]
        return [f"{x},{y}" for x, y in zip(xs, ys, strict=True)]

    yield element("polygon", points=" ".join(stairs(low) + stairs(high)[::-1]), fill=ACCENT, opacity=0.2)
    yield element("polyline", points=" ".join(stairs(median)), fill="none", stroke=ACCENT, stroke_width=2)
    ticks = np.unique(_round_ticks(0, last).round())
    yield from (_x_label(x_axis.to_page(time), f"{int(time):,}") for time in ticks)
    yield from (
        _y_label(y_axis.to_page(value), _format_number(value))
        for value in _round_ticks(y_axis.low, y_axis.high)
    )
    time_unit = " or ".join(sorted({schedule.by for schedule in schedules}))
    yield _x_label((_LEFT + _RIGHT) / 2, time_unit, line=2)


def _round_ticks(low: float, high: float) -> NDArray[np.float64]:
    """Returns a few evenly spaced round numbers, from about `low` to about `high`."""
    if low == high:
        return np.array([low])
    min_gap = (high - low) / 6
    round_gaps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(min_gap))
    gap = next(gap for gap in round_gaps if gap >= min_gap)
    return np.asarray(np.arange(np.ceil(low / gap - 0.05), np.floor(high / gap + 0.05) + 1) * gap)


def _format_number(value: float) -> str:
    return f"{value + 0:.6g}"  # adding 0 turns -0.0 into 0.0


def _x_label(x: float, text: str, line: int = 1) -> Element:
    return element("text", text, x=x, y=_BOTTOM + 16 * line, text_anchor="middle", fill=FAINT_INK)


def _y_label(y: float, text: str) -> Element:
    return element("text", text, x=_LEFT - 6, y=y + 4, text_anchor="end", fill=FAINT_INK)
