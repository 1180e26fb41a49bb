"""A notebook panel: sliders bound to the live parameters, above the images that they give."""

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
    """The draws stay the same while a slider moves, so all that changes is its doing."""

    def __init__(self, pipe: Pipeline, count: int) -> None:
        self._pipe, self._count = pipe, count
        self._saved: set[Path] = set()
        self.sliders = {name: Sliders(pipe.graph, p, self._tune) for name, p in pipe.parameters.items()}
        self.view = ipywidgets.ToggleButtons(
            options=["Samples", "Draws", "Nodes"], style={"button_width": "90px"}
        )
        self.sample = _counter("sample", int(pipe.session.upcoming(1).ids[0]), len(pipe.source) - 1)
        self.epoch = _counter("epoch", pipe.session.epochs.upcoming[0], 2**31)
        self.path = ipywidgets.Text("tuned.yaml", layout={"width": "200px"})
        self.save = ipywidgets.Button(description="Save as YAML")
        self.message, self.images = ipywidgets.HTML(), ipywidgets.HTML()
        self.view.disabled = self.epoch.disabled = pipe.source.sequential
        for control in self.view, self.sample, self.epoch:
            control.observe(lambda _: self._tune(), "value")
        self.save.on_click(lambda _: self._save())
        groups = [_group(name, sliders) for name, sliders in self.sliders.items()]
        controls = [self.view, self.sample, self.epoch, self.path, self.save]
        super().__init__([_flowing(groups), _flowing(controls), self.message, self.images])
        self._redraw()
        self._say("" if groups else _NO_PARAMETERS)

    def _tune(self, moved: Sliders | None = None) -> None:
        """A value that the pipeline refuses is taken back, so that a loader never meets it."""
        before = self._pipe.graph.snapshot()
        try:
            if moved:
                moved.parameter.update(moved.distribution())
            self._redraw()
        except RocalError as error:
            for name, distribution in before.items():
                self._pipe.graph.parameters[name].update(distribution)
            self._say(f"Not applied: {error}", failed=True)
        else:
            self._say("")

    def _redraw(self) -> None:
        self.sample.disabled = self.view.value == "Samples"
        sample = None if self.sample.disabled else self.sample.value
        epoch = None if self.epoch.disabled else self.epoch.value
        sheet = self._pipe.show(self._count, sample=sample, nodes=self.view.value == "Nodes", epoch=epoch)
        self.images.value = sheet._repr_html_()

    def _save(self) -> None:
        """It replaces only the files that it wrote itself."""
        path = Path(self.path.value).expanduser().absolute()
        try:
            text = self._pipe.to_yaml()
            with path.open("w" if path in self._saved else "x", encoding="utf-8") as file:
                file.write(text)
        except (OSError, RocalError) as error:
            self._say(f"Not saved: {error}", failed=True)
        else:
            self._saved.add(path)
            self._say(f"Saved {path}")

    def _say(self, text: str, failed: bool = False) -> None:
        self.message.value = html(text, style="color:#d33" * failed) if text else ""


def _group(name: str, sliders: Sliders) -> Any:
    title = ipywidgets.HTML(html(element("b", name)))
    return ipywidgets.VBox([title, *sliders.bound.values()])


def _counter(name: str, value: int, last: int) -> Any:
    return ipywidgets.BoundedIntText(
        value,
        min=0,
        max=last,
        description=name,
        style={"description_width": "60px"},
        layout={"width": "150px"},
    )


def _flowing(children: list[Any]) -> Any:
    return ipywidgets.HBox(children, layout={"flex_flow": "row wrap", "grid_gap": "4px 16px"})
