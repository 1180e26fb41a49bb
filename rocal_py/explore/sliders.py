"""Makes the notebook sliders that edit one live parameter, whatever its distribution."""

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

_ARGUMENT_NAMES = {
    "uniform": ("from", "to"),
    "log_uniform": ("from", "to"),
    "normal": ("mean", "stddev"),
    "beta": ("alpha", "beta"),
}
"""The labels of the two arguments of each kind of distribution."""
_MAX_WEIGHT_SLIDERS = 16

KeyPath = tuple[Any, ...]
"""The keys that lead to a number, in a distribution as a pipeline file writes it."""


class Sliders:
    """The sliders of one live parameter: one for each number or range in its distribution.

    A slider reaches well past the current value, as far as the ops allow. Moving it does not update the
    parameter; `on_change` is expected to.

    Args:
        graph: The graph whose nodes use the parameter, and so limit its range.
        parameter: The parameter to edit.
        on_change: Called with this object whenever a slider has moved.
    """

    def __init__(self, graph: Graph, parameter: Parameter, on_change: Callable[["Sliders"], None]) -> None:
        self.parameter = parameter
        self.widgets: dict[KeyPath, Any] = {}
        uses = [
            number
            for node in graph.nodes
            for number in numbers_in(tuple(node.drawn.values()))
            if number.source is parameter
        ]
        self._integer = parameter.integer or any(use.integer for use in uses)
        self._low = max((use.within.low for use in uses), default=-math.inf)
        self._high = min((use.within.high for use in uses), default=math.inf)
        self._excludes_low = any(use.within.open and use.within.low == self._low for use in uses)
        self._root = [write_distribution(parameter.distribution)]
        """The distribution in a pipeline file's notation. The list gives even a plain number a path."""
        self._on_change = on_change
        for path, slider in self._make_sliders(self._root[0], (0,), ""):
            self.widgets[path] = slider
            slider.observe(functools.partial(self._on_move, path), "value")

    def distribution(self) -> Any:
        """Returns the distribution that the sliders now describe, in a pipeline file's notation."""
        return self._root[0]

    def _on_move(self, path: KeyPath, change: Any) -> None:
        """Stores a slider's new value, and calls `on_change`.

        A browser snaps a slider to its increments when it first draws it. So small a change is ignored.
        """
        container = functools.reduce(operator.getitem, path[:-1], self._root)
        old = np.asarray(container[path[-1]])
        new = np.round(change.new, 12)
        if (moved := np.abs(new - old) > 0.501 * change.owner.step).any():
            container[path[-1]] = np.where(moved, new, old).tolist()
            self._on_change(self)

    def _make_sliders(self, notation: Any, path: KeyPath, label: str) -> Iterator[tuple[KeyPath, Any]]:
        """Yields a slider, with its path, for each number or range in a distribution or in a part of one."""
        if not isinstance(notation, dict):
            yield path, self._value_slider(notation, label or "value")
            return
        kind, arguments = next(iter(notation.items()))
        if kind in SCHEDULES:
            for time, value in arguments.items():
                point = f"{label} {notation['by']} {time:g}".strip()
                yield (*path, kind, time), self._value_slider(value, point, [*arguments.values()])
        elif kind == "values":
            limit = 2 * max(notation["frequencies"])
            for k, weight in enumerate(notation["frequencies"][:_MAX_WEIGHT_SLIDERS]):
                slider = _slider(weight, 0, limit, False, f"weight of {arguments[k]:g}")
                yield (*path, "frequencies", k), slider
        elif kind.endswith("uniform") and not any(isinstance(end, dict) for end in arguments):
            slider = self._value_slider(arguments, label or "range", logarithmic=kind != "uniform")
            yield (*path, kind), slider
        else:
            for k, (argument, name) in enumerate(zip(arguments, _ARGUMENT_NAMES[kind], strict=True)):
                if name in ("stddev", "alpha", "beta") and not isinstance(argument, dict):
                    slider = _slider(argument, 0, 4 * argument or 1, False, name, open=name != "stddev")
                    yield (*path, kind, k), slider
                else:
                    yield from self._make_sliders(argument, (*path, kind, k), name)

    def _value_slider(self, value: Any, label: str, other_values: Any = (), logarithmic: bool = False) -> Any:
        """Returns a slider for a value or a range that the parameter takes, within what the ops accept.

        Its span also covers `other_values`, so that the points of a schedule share one scale.
        """
        values = [*(value if isinstance(value, list) else [value]), *other_values]
        limit = 3 * max(map(abs, values)) or (10 if self._integer else 1)
        low = 0 if logarithmic or min(values) > 0 else -limit
        low = max(self._low, low)
        high = self._high if self._high <= max(limit, 1) else limit
        open = (logarithmic and low == 0) or (self._excludes_low and low == self._low)
        return _slider(value, min(low, *values), max(high, *values), self._integer, label, open)


def _slider(value: Any, low: float, high: float, integer: bool, label: str, open: bool = False) -> Any:
    """Returns a slider widget for one number, or for a range if `value` is a list. `open` excludes `low`."""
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
