"""The commands that run a pipeline: `run`, `preview`, `bench`, `explain` and `export`.

Given no data, each uses the sample set.
"""

import enum
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from rocal_py.cli.console import progress_bar, results
from rocal_py.cli.loading import Assignments, Config, PipelineName, load
from rocal_py.errors import RocalError

Suffix = enum.StrEnum("Suffix", ["png", "jpg", "npy"])


def run(
    pipeline: PipelineName,
    config: Config = None,
    assignments: Assignments = None,
    epochs: Annotated[int, typer.Option(min=1, help="How many epochs to run.")] = 1,
) -> None:
    """Run a pipeline, and show the shapes of its outputs and its speed."""
    pipe = load(pipeline, config, assignments)
    for epoch in range(1, epochs + 1):
        count = 0
        start = time.perf_counter()
        with progress_bar() as bar:
            for batch in bar.track(pipe.session.begin(), total=len(pipe), description=f"Epoch {epoch}"):
                if epoch == 1 and not count:
                    descriptions = {name: _describe(output) for name, output in batch._asdict().items()}
                count += len(batch.info.ids)
            seconds = time.perf_counter() - start
        if epoch == 1 and count:
            for name, description in descriptions.items():
                results.print(f"{name}: {description}")
        unit = f"{pipe.graph.sample_noun}s"
        results.print(f"Epoch {epoch}: {count:,} {unit} in {seconds:.2f} s, {count / seconds:,.0f} {unit}/s")


def preview(
    pipeline: PipelineName,
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="The image to write, such as grid.png.")
    ] = Path("preview.png"),
    config: Config = None,
    assignments: Assignments = None,
    count: Annotated[int, typer.Option(min=1, max=256, help="How many samples to show.")] = 18,
    sample: Annotated[
        int | None, typer.Option(metavar="ID", help="Show only this sample, with different random draws.")
    ] = None,
    nodes: Annotated[bool, typer.Option("--nodes", help="Show one sample after each node.")] = False,
) -> None:
    """Draw a pipeline's first samples as a grid, with normalisation undone. Clips move, except in a .jpg."""
    if output.suffix.lower() not in (".png", ".jpg", ".jpeg", ".gif", ".webp"):
        raise typer.BadParameter(
            f"{output} should end in .png or .jpg, or in .gif or .webp", param_hint="--output"
        )
    grid = load(pipeline, config, assignments).show(count, sample=sample, nodes=nodes)
    try:
        grid.save(output)
    except OSError as error:
        raise RocalError(f"cannot write {output}: {error.strerror or error}") from error
    results.print(f"Wrote {output}")


def bench(
    pipeline: PipelineName,
    config: Config = None,
    assignments: Assignments = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to measure for.")] = 5,
    step_ms: Annotated[float, typer.Option(min=0, help="How long your training step takes, in ms.")] = 0,
) -> None:
    """Measure a pipeline: the time in each stage, cache hits, and whether a training loop would wait."""
    from rocal_py.explore.benchmark import benchmark

    results.print(benchmark(load(pipeline, config, assignments), seconds, step_ms / 1000))


def explain(pipeline: PipelineName, config: Config = None, assignments: Assignments = None) -> None:
    """Show which nodes are fused, and what each pass over the pixels costs."""
    results.print(load(pipeline, config, assignments).explain())


def export(
    pipeline: PipelineName,
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder.")],
    config: Config = None,
    assignments: Assignments = None,
    epochs: Annotated[
        int, typer.Option(min=1, help="How many augmented copies of the data set to write.")
    ] = 1,
    format: Annotated[
        Suffix, typer.Option(help="png and jpg undo normalisation. npy keeps the loader's own values.")
    ] = Suffix.png,
) -> None:
    """Write a pipeline's augmented images, with their labels, boxes, masks and keypoints."""
    from rocal_py.explore.export import export

    pipe = load(pipeline, config, assignments)
    with progress_bar() as bar:
        task = bar.add_task("Writing batches", total=epochs * len(pipe))
        count = export(pipe, folder, epochs, format, lambda: bar.advance(task))
    results.print(f"Wrote {count:,} images to {folder / 'images'}, and {folder / 'annotations.json'}")


def _describe(output: Any) -> str:
    """Returns a short description of one output of a batch, such as its dtype and shape."""
    if isinstance(output, list):
        return f"a list of {len(output)}, the first {_describe(output[0])}"
    if isinstance(output, dict):
        return f"a dict of {', '.join(output)}"
    return f"{output.dtype} {tuple(output.shape)}" if hasattr(output, "dtype") else type(output).__name__
