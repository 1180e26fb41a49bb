"""`pipe.explore()`: a notebook panel with controls for every node, beside a preview."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import ipywidgets
from IPython.core.getipython import get_ipython

from rocal_py.errors import RocalError
from rocal_py.explore.controls import Control, Group, groups_of
from rocal_py.explore.draft import NAME, Draft
from rocal_py.explore.sliders import NodeBox
from rocal_py.graph.document import parse_document
from rocal_py.graph.editing import KeyPath
from rocal_py.markup import html
from rocal_py.pipeline import Pipeline

_LINE_OF_THE_DRAFT = re.compile(rf"\b{NAME}:\d+: ")
_STYLE = """<style>
.rocal-bar { flex-flow: row wrap; gap: 4px 8px }
.rocal-nodes, .rocal-images { max-height: 65vh; overflow: hidden auto !important }
.rocal-nodes { flex: 0 0 376px; padding-right: 6px }
.rocal-nodes > * { flex: none; border-top: 1px solid var(--jp-border-color2, #ddd) }
.rocal-nodes * { --jp-widgets-inline-height: 22px }
.rocal-images { flex: 1 1 0; min-width: 0 }
.rocal-images .widget-html-content { min-width: 0 }
.rocal-images img { max-width: max(195px, 16vw - 10px) !important }
.rocal-header > .widget-checkbox { flex: 1; font-weight: bold }
.rocal-header > button { flex: none; width: 56px }
.rocal-row > .widget-label { flex: 0 0 134px; height: auto; font-size: 12px; white-space: normal }
.rocal-row > .widget-slider { flex: 1; width: auto }
.rocal-row .slider-container { margin: 0 8px }
.rocal-row > .widget-text { flex: none; width: 88px; margin-left: auto }
.rocal-row > .widget-text input { min-width: 0; font-size: 12px; padding: 0 4px }
</style>"""


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A notebook widget with a control for each number of each node, beside the images that they give.

    Get one from `Pipeline.explore()`. The controls edit a copy of the pipeline's file, which `save` writes
    and `load()` builds. Of the pipeline itself, they change only the live parameters. The random draws stay
    the same while a slider moves, so every change in the images is due to the slider.

    Args:
        pipe: The pipeline to tune.
        count: How many samples, or draws of one sample, to show.

    Attributes:
        nodes: The switch and the rows of each node, by its title. Equal titles are numbered, as in `flip 2`.
        view: The buttons that choose between the first samples, draws of one sample, and its nodes.
        sample: The box for the id of the sample that the last two views show.
        epoch: The box for the epoch whose draws and schedules are shown.
        path: The box for the name of the YAML file to save.
        save: The button that saves the tuned pipeline.
        replace: The button that saves over a file. It shows once `save` has found one in its way.
        message: The line that reports errors and saves.
        images: The preview.

    Raises:
        GraphError: `count` is not from 1 to 256, the pipeline has no data, or no output is an image.
        DataError: A sample to show cannot be read or decoded.
    """

    def __init__(self, pipe: Pipeline, count: int) -> None:
        self._pipe = pipe
        self._count = count
        self._saved: dict[Path, bytes] = {}
        self._shell = get_ipython()
        self._is_choosing_epoch = False
        self.nodes: dict[str, NodeBox] = {}
        self.view = ipywidgets.ToggleButtons(
            options=["Samples", "Draws", "Nodes"], style={"button_width": "76px"}
        )
        self.sample = _int_box("sample", int(pipe.session.upcoming(1).ids[0]), len(pipe.source) - 1)
        self.epoch = _int_box("epoch", pipe.session.epochs.upcoming[0], 2**31)
        self.path = ipywidgets.Text("tuned.yaml", layout={"width": "140px"})
        self.save = ipywidgets.Button(description="Save as YAML", layout={"width": "110px"})
        self.replace = ipywidgets.Button(description="Replace it", button_style="warning")
        self.message = ipywidgets.HTML()
        self.images = ipywidgets.HTML().add_class("rocal-images")
        self._column = ipywidgets.VBox().add_class("rocal-nodes")
        self.view.disabled = self.epoch.disabled = pipe.source.sequential
        bar = ipywidgets.HBox([self.view, self.sample, self.epoch, self.path, self.save])
        super().__init__(
            [
                ipywidgets.HTML(_STYLE, layout={"display": "none"}),
                bar.add_class("rocal-bar"),
                ipywidgets.HBox([self.message, self.replace]),
                ipywidgets.HBox([self._column, self.images]),
            ]
        )
        self._draft = Draft.of(pipe)
        self._preview = self._draft.preview(pipe)
        self._adopt(self._up_to_date())
        self._show_controls()
        self._say("Save your changes, and then rp.load() the file.")
        for control in self.view, self.sample, self.epoch:
            control.observe(self._on_view, "value")
        self.path.observe(lambda _: self._say(""), "value")
        self.save.on_click(lambda _: self._save(may_replace=False))
        self.replace.on_click(lambda _: self._save(may_replace=True))
        if self._shell:
            self._shell.events.register("post_run_cell", self._after_cell)

    def load(self) -> Pipeline:
        """Returns a new pipeline with the panel's values, as loading the saved file would."""
        self.refresh()
        return self._draft.load()

    def refresh(self) -> None:
        """Shows what other code has made of the live parameters. In a notebook, each cell ends with this."""
        if self._up_to_date() is not self._draft:
            self._attempt(lambda: self._adopt(self._up_to_date()))

    def close(self) -> None:
        """Removes the panel from the notebook."""
        if self._shell and self._after_cell in self._shell.events.callbacks["post_run_cell"]:
            self._shell.events.unregister("post_run_cell", self._after_cell)
        super().close()

    def _after_cell(self, result: object) -> None:
        self.refresh()

    def _on_view(self, change: object) -> None:
        if not self._is_choosing_epoch:
            self._attempt(lambda: self._adopt(self._up_to_date()), "Not shown")

    def _on_switch(self, group: Group, is_on: bool) -> None:
        self._attempt(lambda: self._edit({(*group.path, "disabled"): not is_on}))

    def _on_change(self, control: Control, value: Any, alternative: int | None) -> None:
        self._attempt(lambda: self._set_either(control, value, alternative))

    def _set_either(self, control: Control, value: Any, alternative: int | None) -> None:
        """Gives a control a value or, if that is refused, the alternative. The error is the value's."""
        try:
            self._set(control, value)
        except RocalError as error:
            if alternative is None:
                raise
            try:
                self._set(control, alternative)
            except RocalError:
                raise error from None

    def _set(self, control: Control, value: Any) -> None:
        value = _typed_value(value) if isinstance(value, str) else value
        epoch = None
        if control.time and isinstance(value, int | float):
            by, time = control.time
            steps = max(self._pipe.session.sampler.steps, 1) if by == "step" else 1
            epoch = min(max(math.ceil((value if time is None else time) / steps), 0), self.epoch.max)
        self._edit(control.edits(value), epoch)

    def _edit(self, edits: Mapping[KeyPath, Any], epoch: int | None = None) -> None:
        self._adopt(self._up_to_date().edited(edits), epoch)

    def _attempt(self, action: Callable[[], None], failure: str = "Not applied") -> None:
        """Runs an action, and says so if it is refused. Either way, the controls then show the draft."""
        try:
            action()
            self._say("")
        except RocalError as error:
            self._say(f"{failure}: {_LINE_OF_THE_DRAFT.sub('', str(error))}", failed=True)
        finally:
            self._show_controls()

    def _up_to_date(self) -> Draft:
        """Returns the draft, with the updates that other code has made to the live parameters."""
        shown = self._preview.graph.snapshot()
        updated = {
            name: one for name, one in self._pipe.parameters.items() if one.distribution != shown[name]
        }
        return self._draft.with_parameters(updated) if updated else self._draft

    def _adopt(self, draft: Draft, epoch: int | None = None) -> None:
        """Shows a draft's images, at another epoch if one is given. A refused draft changes nothing."""
        preview = self._preview if draft is self._draft else draft.preview(self._pipe)
        epoch = self.epoch.value if epoch is None else epoch
        self.sample.disabled = self.view.value == "Samples"
        sheet = preview.show(
            self._count,
            sample=None if self.sample.disabled else self.sample.value,
            nodes=self.view.value == "Nodes",
            epoch=None if self.epoch.disabled else epoch,
        )
        for name, distribution in preview.graph.snapshot().items():
            if (live := self._pipe.parameters[name]).distribution != distribution:
                live.update(distribution)
        self._draft, self._preview = draft, preview
        self.images.value = sheet._repr_html_()
        self._is_choosing_epoch = True
        self.epoch.value = epoch
        self._is_choosing_epoch = False

    def _show_controls(self) -> None:
        reusable = {box.group.path: box for box in self.nodes.values()}
        self.nodes = {}
        for group in groups_of(self._draft.document):
            box = reusable.get(group.path) or NodeBox(group, self._on_change, self._on_switch)
            box.show(group)
            earlier = sum(other.group.title == group.title for other in self.nodes.values())
            self.nodes[f"{group.title} {earlier + 1}" if earlier else group.title] = box
        self._column.children = [*self.nodes.values()]

    def _save(self, may_replace: bool) -> None:
        """Writes the draft. Unless `may_replace`, it writes only over a file that is as it left it."""
        self.refresh()
        path = Path(self.path.value).expanduser().absolute()
        try:
            data = self._draft.saved_text().encode()
            is_ours = path in self._saved and path.is_file() and path.read_bytes() == self._saved[path]
            if path.is_file() and not (may_replace or is_ours):
                self._say(f"{path} exists already.")
                self.replace.layout.display = None
                return
            path.write_bytes(data)
        except OSError as error:
            self._say(f"Not saved: {path}: {error.strerror}", failed=True)
            return
        self._saved[path] = data
        needed = "".join(f", {name}=..." for name in self._draft.unsaved_vars)
        self._say(f"Saved {path}. Load it with rp.load({self.path.value!r}{needed}).")

    def _say(self, text: str, failed: bool = False) -> None:
        """Shows a message. An empty one keeps its line, so that the sliders below do not jump."""
        self.message.value = html(text, style="min-height:28px" + "; color:#d33" * failed)
        self.replace.layout.display = "none"


def _typed_value(text: str) -> Any:
    """Returns what typed text means as YAML. Numbers with commas between them are a list."""
    values = parse_document(f"[{text.replace('−', '-')}]", NAME)
    return values if len(values) > 1 else next(iter(values), None)


def _int_box(name: str, value: int, last: int) -> Any:
    return ipywidgets.BoundedIntText(
        value,
        min=0,
        max=last,
        description=name,
        style={"description_width": "48px"},
        layout={"width": "125px"},
    )
