"""The notebook widgets of `explore()`: a row for each control, and a box of rows for each node.

A widget keeps no state of the pipeline. It reports what the user asks for, and is then told what to show.
"""

from collections.abc import Callable
from typing import Any

import ipywidgets

from rocal_py.explore.controls import Control, Group
from rocal_py.explore.spans import Span

Change = Callable[[Control, Any, int | None], None]
"""Asks to give a control a value, or the text that the user typed. The int is a second choice."""


class Row(ipywidgets.HBox):  # type: ignore[misc]
    """A control's label, its slider, and a box that shows its value and takes any other.

    Attributes:
        control: What it shows now.
        slider: None for an argument that is not set.
        box: The text box.
    """

    def __init__(self, control: Control, on_change: Change) -> None:
        self.control = control
        self.slider: Any = None
        self.box = ipywidgets.Text(placeholder="not set", continuous_update=False)
        self._label = ipywidgets.Label()
        self._on_change = on_change
        self._is_showing = False
        self._form: tuple[int, type] | None = None
        super().__init__()
        self.add_class("rocal-row")
        self.box.observe(self._on_typing, "value")
        self.show(control)

    def show(self, control: Control) -> None:
        """Shows a control's value, and reports no change."""
        self.control = control
        self._is_showing = True
        try:
            self._label.value = control.label
            self._label.tooltip = control.label + f", from ${control.reference}" * bool(control.reference)
            if control.value is None:
                self.slider, self._form, self.box.value = None, None, ""
            else:
                self._place_slider(control.numbers, control.span)
                self.box.value = ", ".join(map(_as_text, control.numbers))
            self.children = [child for child in (self._label, self.slider, self.box) if child]
        finally:
            self._is_showing = False

    def _place_slider(self, numbers: list[float], span: Span) -> None:
        """Moves the slider to the numbers. It keeps its span for as long as they lie within that."""
        form = len(numbers), type(span.step)
        reachable = [min(max(number, span.low), span.high) for number in numbers]
        value = tuple(reachable) if len(numbers) == 2 else reachable[0]
        if form == self._form and self.slider.min <= min(reachable) and max(reachable) <= self.slider.max:
            self.slider.value = value
            return
        kind = ("Int" if isinstance(span.step, int) else "Float") + "Range" * (len(numbers) == 2) + "Slider"
        self.slider = getattr(ipywidgets, kind)(
            value=value, min=span.low, max=span.high, step=span.step, readout=False
        )
        self.slider.observe(self._on_move, "value")
        self._form = form

    def _on_move(self, change: Any) -> None:
        """Reports a move. A browser snaps a slider to its steps as it draws it, and that is no move."""
        if self._is_showing or change.owner is not self.slider:
            return
        is_range = isinstance(change.new, tuple)
        olds, news = (change.old, change.new) if is_range else ([change.old], [change.new])
        step = self.slider.step
        numbers = [
            round(new, 12) if abs(new - old) > 0.501 * step else exact
            for exact, old, new in zip(self.control.numbers, olds, news, strict=True)
        ]
        if numbers == self.control.numbers:
            return
        # Some ops take only odd numbers, and a key press must get past the even ones.
        beyond = change.new + (1 if change.new > change.old else -1) if isinstance(change.new, int) else None
        self._on_change(self.control, sorted(numbers) if is_range else numbers[0], beyond)

    def _on_typing(self, change: Any) -> None:
        if not self._is_showing:
            self._on_change(self.control, change.new, None)


class NodeBox(ipywidgets.VBox):  # type: ignore[misc]
    """A node's switch and title above its rows. A button unfolds the rows that are seldom needed.

    Attributes:
        group: What it shows now.
        switch: The check box that turns the node off. It is disabled if that cannot be done.
        more: The button that unfolds the other rows.
        rows: The rows that show, by label.
    """

    def __init__(self, group: Group, on_change: Change, on_switch: Callable[[Group, bool], None]) -> None:
        self.group = group
        self.switch = ipywidgets.Checkbox(
            group.is_on is not False, description=group.title, disabled=group.is_on is None, indent=False
        )
        self.more = ipywidgets.ToggleButton(description="more", tooltip="Show the node's other arguments")
        self.rows: dict[str, Row] = {}
        self._header = ipywidgets.HBox().add_class("rocal-header")
        self._on_change = on_change
        self._on_switch = on_switch
        super().__init__(layout={"padding": f"0 0 0 {10 * group.depth}px"})
        self.switch.observe(self._on_click, "value")
        self.more.observe(lambda _: self.show(self.group), "value")
        self.show(group)

    def show(self, group: Group) -> None:
        """Shows a group's values, and reports no change."""
        self.group = group
        self.switch.value = group.is_on is not False
        has_more = any(control.is_minor for control in group.controls)
        self._header.children = [self.switch, self.more] if has_more else [self.switch]
        # A row keeps its widgets and its place, or a slider would be taken from under the pointer.
        reusable = {row.control.path: row for row in self.rows.values()}
        self.rows = {}
        for control in group.controls:
            if self.more.value or not control.is_minor:
                row = reusable.pop(control.path, None) or Row(control, self._on_change)
                row.show(control)
                self.rows[control.label + "'" * (control.label in self.rows)] = row
        self.children = [self._header, *self.rows.values()]

    def _on_click(self, change: Any) -> None:
        if change.new != (self.group.is_on is not False):
            self._on_switch(self.group, change.new)


def _as_text(number: float) -> str:
    return str(int(number)) if number == int(number) else f"{number:.6g}"
