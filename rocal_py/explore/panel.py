"""`pipe.explore()`: a notebook panel with sliders for the live parameters, above a preview."""

from pathlib import Path
from typing import Any

import ipywidgets

from rocal_py.errors import RocalError
from rocal_py.explore.sliders import Sliders
from rocal_py.markup import element, html
from rocal_py.pipeline import Pipeline

_NO_PARAMETERS = (
    "This pipeline has no live parameters. Name one under `parameters` in its file, or pass an "
    "rp.Parameter as an argument, and it gets sliders here."
)


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A notebook widget with sliders for a pipeline's live parameters, above the images that they give.

    Get one from `Pipeline.explore()`. A slider updates the parameter itself, so a loader sees the change too.
    The random draws stay the same while a slider moves, so every change in the images is due to the slider.

    Args:
        pipe: The pipeline to tune.
        count: How many samples, or draws of one sample, to show.

    Attributes:
        sliders: The sliders of each live parameter, by its name.
        view: The buttons that choose between the first samples, draws of one sample, and its nodes.
        sample: The box for the id of the sample that the last two views show.
        epoch: The box for the epoch whose draws and schedules are shown.
        path: The box for the name of the YAML file to save.
        save: The button that saves the tuned pipeline.
        message: The line that reports errors and saves.
        images: The preview.

    Raises:
        GraphError: `count` is not from 1 to 256, the pipeline has no data, or no output is an image.
        DataError: A sample to show cannot be read or decoded.
    """

    def __init__(self, pipe: Pipeline, count: int) -> None:
        self._pipe = pipe
        self._count = count
        self._saved_paths: set[Path] = set()
        self.sliders = {
            name: Sliders(pipe.graph, parameter, self._apply) for name, parameter in pipe.parameters.items()
        }
        self.view = ipywidgets.ToggleButtons(
            options=["Samples", "Draws", "Nodes"], style={"button_width": "90px"}
        )
        self.sample = _int_box("sample", int(pipe.session.upcoming(1).ids[0]), len(pipe.source) - 1)
        self.epoch = _int_box("epoch", pipe.session.epochs.upcoming[0], 2**31)
        self.path = ipywidgets.Text("tuned.yaml", layout={"width": "200px"})
        self.save = ipywidgets.Button(description="Save as YAML")
        self.message = ipywidgets.HTML()
        self.images = ipywidgets.HTML()
        self.view.disabled = self.epoch.disabled = pipe.source.sequential
        for control in self.view, self.sample, self.epoch:
            control.observe(lambda _: self._apply(), "value")
        self.save.on_click(lambda _: self._save())
        groups = [_titled_sliders(name, sliders) for name, sliders in self.sliders.items()]
        controls = [self.view, self.sample, self.epoch, self.path, self.save]
        super().__init__([_wrapping_row(groups), _wrapping_row(controls), self.message, self.images])
        self._redraw()
        self._show_message("" if groups else _NO_PARAMETERS)

    def _apply(self, moved: Sliders | None = None) -> None:
        """Updates the parameter whose slider has moved, if any, and redraws the preview.

        A value that the pipeline refuses is undone, so that a loader never meets it.
        """
        before = self._pipe.graph.snapshot()
        try:
            if moved:
                moved.parameter.update(moved.distribution())
            self._redraw()
        except RocalError as error:
            for name, distribution in before.items():
                self._pipe.graph.parameters[name].update(distribution)
            self._show_message(f"Not applied: {error}", failed=True)
        else:
            self._show_message("")

    def _redraw(self) -> None:
        self.sample.disabled = self.view.value == "Samples"
        sample = None if self.sample.disabled else self.sample.value
        epoch = None if self.epoch.disabled else self.epoch.value
        sheet = self._pipe.show(self._count, sample=sample, nodes=self.view.value == "Nodes", epoch=epoch)
        self.images.value = sheet._repr_html_()

    def _save(self) -> None:
        """Writes the pipeline as YAML. It replaces only a file that this panel wrote."""
        path = Path(self.path.value).expanduser().absolute()
        try:
            text = self._pipe.to_yaml()
            with path.open("w" if path in self._saved_paths else "x", encoding="utf-8") as file:
                file.write(text)
        except (OSError, RocalError) as error:
            self._show_message(f"Not saved: {error}", failed=True)
        else:
            self._saved_paths.add(path)
            self._show_message(f"Saved {path}")

    def _show_message(self, text: str, failed: bool = False) -> None:
        self.message.value = html(text, style="color:#d33" if failed else "") if text else ""


def _titled_sliders(name: str, sliders: Sliders) -> Any:
    title = ipywidgets.HTML(html(element("b", name)))
    return ipywidgets.VBox([title, *sliders.widgets.values()])


def _int_box(name: str, value: int, last: int) -> Any:
    return ipywidgets.BoundedIntText(
        value,
        min=0,
        max=last,
        description=name,
        style={"description_width": "60px"},
        layout={"width": "150px"},
    )


def _wrapping_row(children: list[Any]) -> Any:
    return ipywidgets.HBox(children, layout={"flex_flow": "row wrap", "grid_gap": "4px 16px"})
