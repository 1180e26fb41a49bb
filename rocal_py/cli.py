"""The `rocal-py` command. Each command imports what it needs, so that `--help` is quick."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import filesize, progress
from rich.console import Console

from rocal_py.errors import RocalError

if TYPE_CHECKING:
    from rocal_py.pipeline import Pipeline

_ERRORS_SHOWN = 20

app = typer.Typer(
    help="Fast, reproducible image augmentation pipelines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

# These print file and class names, which must never be read as markup or emoji codes.
_results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
_messages = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

PipelineName = Annotated[
    str, typer.Argument(metavar="PIPELINE", help="A YAML file, or a shipped recipe such as imagenet_train.")
]
Config = Annotated[str | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A var or a setting, such as data=photos or batch_size=64. Repeat it for more. "
        "Without data, the built-in sample set is used.",
    ),
]


@app.command()
def run(
    pipeline: PipelineName,
    config: Config = None,
    assignments: Assignments = None,
    epochs: Annotated[int, typer.Option(min=1, help="How many passes to make over the data set.")] = 1,
) -> None:
    """Run a pipeline, and show the shapes of its outputs and its speed."""
    pipe = _load(pipeline, config, assignments)
    for epoch in range(1, epochs + 1):
        images, start = 0, time.perf_counter()
        with _progress_bar() as bar:
            for batch in bar.track(pipe.batches(), total=len(pipe), description=f"Epoch {epoch}"):
                if epoch == 1 and not images:
                    first = {name: _describe(output) for name, output in batch._asdict().items()}
                images += len(batch[0])
            seconds = time.perf_counter() - start
        if epoch == 1 and images:
            for name, description in first.items():
                _results.print(f"{name}: {description}")
        _results.print(
            f"Epoch {epoch}: {images:,} images in {seconds:.2f} s, {images / seconds:,.0f} images/s"
        )


@app.command()
def preview(
    pipeline: PipelineName,
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="The picture to write, such as grid.png.")
    ] = Path("preview.png"),
    config: Config = None,
    assignments: Assignments = None,
    count: Annotated[int, typer.Option(min=1, max=256, help="How many samples to draw.")] = 18,
) -> None:
    """Draw a pipeline's first samples as a grid, with normalisation undone."""
    from rocal_py.explore.preview import preview

    if output.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise typer.BadParameter(f"{output} should end in .png or .jpg", param_hint="--output")
    grid = preview(_load(pipeline, config, assignments), count)
    try:
        grid.save(output, quality=92)
    except OSError as error:
        raise RocalError(f"cannot write {output}: {error.strerror or error}") from error
    _results.print(f"Wrote {output}")


@app.command()
def index(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of images. It is only read.")],
    cache_dir: Annotated[
        Path, typer.Option(help="Where to keep the index. Give pipelines the same cache_dir.")
    ],
) -> None:
    """Build a data set's JPEG seek index ahead, so that even the first epoch decodes only its crops."""
    from rocal_py.engine.machine import usable_cores
    from rocal_py.engine.pictures import build_index
    from rocal_py.sources.files import FileSource

    source = FileSource(folder)
    with _progress_bar() as bar:
        task = bar.add_task("Indexing", total=len(source))
        summary = build_index(source, cache_dir, usable_cores(), lambda files: bar.advance(task, files))
    _results.print(
        f"{len(source):,} files: {summary.built:,} indexed, {summary.reused:,} indexed before, "
        f"{summary.unindexable:,} of a kind that is always decoded whole"
    )
    sizes = filesize.decimal(summary.index_bytes), filesize.decimal(summary.source_bytes)
    _results.print(f"{summary.path}: {sizes[0]}, for {sizes[1]} of images")
    if errors := summary.errors:
        shown = errors[:_ERRORS_SHOWN] + ["..."] * (len(errors) > _ERRORS_SHOWN)
        raise RocalError("\n  ".join([f"{len(errors):,} of the files cannot be read:", *shown]))


@app.command()
def check(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder of images. It is only read.")],
) -> None:
    """Decode every image in full, and list the bad files, the formats, the sizes and the classes."""
    from rocal_py.explore.survey import survey
    from rocal_py.sources.files import FileSource

    source = FileSource(folder)
    with _progress_bar() as bar:
        task = bar.add_task("Decoding", total=len(source))
        found = survey(source, lambda: bar.advance(task))
    _results.print(found.report())
    if found.bad:
        raise RocalError(f"{len(found.bad):,} of {len(source):,} files are bad")


@app.command()
def bench(
    pipeline: PipelineName,
    config: Config = None,
    assignments: Assignments = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to measure for.")] = 5,
    step_ms: Annotated[float, typer.Option(min=0, help="How long your training step takes, in ms.")] = 0,
) -> None:
    """Measure a pipeline: the time in each stage, cache hits, and whether a training loop would wait."""
    from rocal_py.explore.timing import measure

    _results.print(measure(_load(pipeline, config, assignments), seconds, step_ms / 1000))


def _load(pipeline: str, config: str | None, assignments: list[str] | None) -> "Pipeline":
    from rocal_py import load, sample_data
    from rocal_py.graph.files import parse_value, required_vars

    overrides = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not name or not equals or name in ("config", "source"):
            raise typer.BadParameter(
                f"'{assignment}' should be NAME=VALUE, for a var or a setting", param_hint="--set"
            )
        overrides[name] = parse_value(text)
    if "data" not in overrides and "data" in required_vars(pipeline):
        _messages.print(
            "Using the built-in sample set. For your own images, add --set data=FOLDER", style="dim"
        )
        overrides["data"] = str(sample_data())
    return load(pipeline, config, **overrides)


def _describe(output: Any) -> str:
    if isinstance(output, list):
        return f"a list of {len(output)}, the first {_describe(output[0])}"
    return f"{output.dtype} {output.shape}"


def _progress_bar() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=_messages,
        transient=True,
        disable=not _messages.is_terminal,
    )


def main() -> None:
    try:
        app()
    except RocalError as error:
        _messages.print(f"Error: {error}", style="red")
        sys.exit(1)
