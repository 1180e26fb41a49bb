"""Commands that read a folder of images."""

from pathlib import Path
from typing import Annotated

import typer
from rich import filesize

from rocal_py.cli.console import progress_bar, results
from rocal_py.errors import RocalError

_ERRORS_SHOWN = 20

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of images. It is only read.")]


def index(
    folder: Folder,
    cache_dir: Annotated[
        Path, typer.Option(help="Where to keep the index. Give pipelines the same cache_dir.")
    ],
) -> None:
    """Build a data set's JPEG seek index ahead, so that even the first epoch decodes only its crops."""
    from rocal_py.fetch.prebuild import build_index
    from rocal_py.sources.files import FileSource
    from rocal_py.system.machine import usable_cores

    source = FileSource(folder, subset="all")
    with progress_bar() as bar:
        task = bar.add_task("Indexing", total=len(source))
        summary = build_index(source, cache_dir, usable_cores(), lambda files: bar.advance(task, files))
    results.print(
        f"{len(source):,} files: {summary.built:,} indexed, {summary.reused:,} indexed before, "
        f"{summary.unindexable:,} of a kind that is always decoded whole"
    )
    sizes = filesize.decimal(summary.index_bytes), filesize.decimal(summary.source_bytes)
    results.print(f"{summary.path}: {sizes[0]}, for {sizes[1]} of images")
    if errors := summary.errors:
        shown = errors[:_ERRORS_SHOWN] + ["..."] * (len(errors) > _ERRORS_SHOWN)
        raise RocalError("\n  ".join([f"{len(errors):,} of the files cannot be read:", *shown]))


def check(folder: Folder) -> None:
    """Decode every image in full, and list the bad files, the formats, the sizes and the classes."""
    from rocal_py.explore.dataset_check import survey
    from rocal_py.sources.files import FileSource

    source = FileSource(folder, subset="all")
    with progress_bar() as bar:
        task = bar.add_task("Decoding", total=len(source))
        found = survey(source, lambda: bar.advance(task))
    results.print(found.report())
    if found.bad:
        raise RocalError(f"{len(found.bad):,} of {len(source):,} files are bad")


def stats(
    folder: Folder,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Use only this many images, evenly spread.")
    ] = None,
) -> None:
    """Measure the mean and standard deviation of each colour, to normalise with."""
    from rocal_py.explore.dataset_stats import moments
    from rocal_py.sources.files import FileSource

    source = FileSource(folder, subset="all")
    count = min(limit or len(source), len(source))
    with progress_bar() as bar:
        task = bar.add_task("Decoding", total=count)
        samples = [k * len(source) // count for k in range(count)]
        mean, std = moments(source, samples, lambda: bar.advance(task))
    results.print(f"Over all pixels of {count:,} images, as red, green, blue:")
    for name, values in ("mean", mean), ("std", std):
        results.print(
            f"  {name:<4}  {values.round(2).tolist()}, or from 0 to 1 {(values / 255).round(4).tolist()}"
        )
    results.print("As a node:")
    results.print(f"  - {{op: normalize, mean: {mean.round(2).tolist()}, stddev: {std.round(2).tolist()}}}")
