"""Sliders for the numbers of one live parameter, whatever its distribution."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets
import numpy as np

from rocal_py.arguments import numbers_in
from rocal_py.graph.nodes import Graph
from rocal_py.parameters.notation import SCHEDULES, write_distribution
from rocal_py.parameters.registry import Parameter

_HALVES = {
    "uniform": ("from", "to"),
    "log_uniform": ("from", "to"),
    "normal": ("mean", "stddev"),
    "beta": ("alpha", "beta"),
}
_MOST_VALUES = 16

Path = tuple[Any, ...]
"""The keys that lead to a number, in a distribution as a pipeline file writes it."""


class Sliders:
    """Moving one calls `changed`. A slider reaches well past today's value, as far as the ops allow."""

    def __init__(self, graph: Graph, parameter: Parameter, changed: Callable[["Sliders"], None]) -> None:
        self.parameter = parameter
        self.bound: dict[Path, Any] = {}
        uses = [
            number
            for node in graph.nodes
            for number in numbers_in(tuple(node.drawn.values()))
            if number.source is parameter
        ]
        self._integer = parameter.integer or any(use.integer for use in uses)
        self._low = max((use.within.low for use in uses), default=-math.inf)
        self._high = min((use.within.high for use in uses), default=math.inf)
        self._open = any(use.within.open and use.within.low == self._low for use in uses)
        self._written = [write_distribution(parameter.distribution)]
        self._changed = changed
        for path, slider in self._sliders(self._written[0], (0,), ""):
            self.bound[path] = slider
            slider.observe(functools.partial(self._moved, path), "value")

    def distribution(self) -> Any:
        """As the sliders stand."""
        return self._written[0]

    def _moved(self, path: Path, change: Any) -> None:
        """A browser snaps a slider to its steps when it first draws it. That is not a move."""
        holder = functools.reduce(operator.getitem, path[:-1], self._written)
        old, new = np.asarray(holder[path[-1]]), np.round(change.new, 12)
        if (moved := np.abs(new - old) > 0.501 * change.owner.step).any():
            holder[path[-1]] = np.where(moved, new, old).tolist()
            self._changed(self)

    def _sliders(self, written: Any, path: Path, label: str) -> Iterator[tuple[Path, Any]]:
        if not isinstance(written, dict):
            yield path, self._value_slider(written, label or "value")
            return
        kind, main = next(iter(written.items()))
        if kind in SCHEDULES:
            for time, value in main.items():
                point = f"{label} {written['by']} {time:g}".strip()
                yield (*path, kind, time), self._value_slider(value, point, [*main.values()])
        elif kind == "values":
            reach = 2 * max(written["frequencies"])
            for k, weight in enumerate(written["frequencies"][:_MOST_VALUES]):
                yield (*path, "frequencies", k), _slider(weight, 0, reach, False, f"weight of {main[k]:g}")
        elif kind.endswith("uniform") and not any(isinstance(end, dict) for end in main):
            yield (*path, kind), self._value_slider(main, label or "range", logarithmic=kind != "uniform")
        else:
            for k, (half, name) in enumerate(zip(main, _HALVES[kind], strict=True)):
                if name in ("stddev", "alpha", "beta") and not isinstance(half, dict):
                    slider = _slider(half, 0, 4 * half or 1, False, name, open=name != "stddev")
                    yield (*path, kind, k), slider
                else:
                    yield from self._sliders(half, (*path, kind, k), name)

    def _value_slider(self, value: Any, label: str, beside: Any = (), logarithmic: bool = False) -> Any:
        values = [*(value if isinstance(value, list) else [value]), *beside]
        reach = 3 * max(map(abs, values)) or (10 if self._integer else 1)
        low = 0 if logarithmic or min(values) > 0 else -reach
        low, high = max(self._low, low), self._high if self._high <= max(reach, 1) else reach
        open = (logarithmic and low == 0) or (self._open and low == self._low)
        return _slider(value, min(low, *values), max(high, *values), self._integer, label, open)


def _slider(value: Any, low: float, high: float, integer: bool, label: str, open: bool = False) -> Any:
    """Of one number, or of a range. `open` leaves out `low` itself."""
    step = 1 if integer else 10.0 ** math.floor(math.log10((high - low or 1) / 100))
    ends = value if isinstance(value, list) else [value]
    low = min(round(math.ceil(low / step + open) * step, 12), *ends)
    kind = f"{'Int' if integer else 'Float'}{'Range' * isinstance(value, list)}Slider"
    return getattr(ipywidgets, kind)(
        value=value,
        min=low,
        max=high,
        step=step,
        description=label,
        readout_format="d" if integer else f".{max(round(-math.log10(step)), 0)}f",
        style={"description_width": "90px"},
        layout={"width": "380px"},
    )
