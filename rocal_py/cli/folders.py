"""The commands that read a folder of images: `index`, `check` and `stats`."""

from pathlib import Path
from typing import Annotated

import typer
from rich import filesize

from rocal_py.cli.console import progress_bar, results
from rocal_py.errors import RocalError

_ERRORS_SHOWN = 20

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of images. Nothing in it is changed.")]


def index(
    folder: Folder,
    cache_dir: Annotated[
        Path, typer.Option(help="Where to keep the index. Give pipelines the same cache_dir.")
    ],
) -> None:
    """Build a data set's JPEG seek index in advance, so that even the first epoch decodes only its crops."""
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
    index_size = filesize.decimal(summary.index_bytes)
    source_size = filesize.decimal(summary.source_bytes)
    results.print(f"{summary.path}: {index_size}, for {source_size} of images")
    if errors := summary.errors:
        shown = errors[:_ERRORS_SHOWN] + ["..."] * (len(errors) > _ERRORS_SHOWN)
        raise RocalError("\n  ".join([f"{len(errors):,} of the files cannot be read:", *shown]))


def check(
    folder: Folder,
    videos: Annotated[
        bool, typer.Option("--videos", help="Check its videos, though it has images too.")
    ] = False,
    audio: Annotated[
        bool, typer.Option("--audio", help="Check its recordings, though it has images too.")
    ] = False,
) -> None:
    """Decode every image, video or recording in full, and list the bad files, formats, sizes and classes."""
    from rocal_py.explore.dataset_check import check_dataset
    from rocal_py.sources.class_folders import holds
    from rocal_py.sources.files import FileSource
    from rocal_py.sources.listing import AUDIO, IMAGES, VIDEOS
    from rocal_py.sources.storage import existing_folder

    root = existing_folder(folder, "file_root")
    found = (medium for medium in (IMAGES, VIDEOS, AUDIO) if holds(root, medium))
    medium = VIDEOS if videos else AUDIO if audio else next(found, IMAGES)
    source = FileSource(root, subset="all", medium=medium)
    with progress_bar() as bar:
        task = bar.add_task("Decoding", total=len(source))
        result = check_dataset(source, lambda: bar.advance(task), medium)
    results.print(result.report())
    if result.bad:
        raise RocalError(f"{len(result.bad):,} of {len(source):,} files are bad")


def stats(
    folder: Folder,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Use only this many images, evenly spread.")
    ] = None,
) -> None:
    """Measure the mean and standard deviation of each colour channel, for the normalize op."""
    from rocal_py.explore.dataset_stats import mean_and_std
    from rocal_py.sources.files import FileSource

    source = FileSource(folder, subset="all")
    count = min(limit or len(source), len(source))
    with progress_bar() as bar:
        task = bar.add_task("Decoding", total=count)
        ids = [k * len(source) // count for k in range(count)]
        mean, std = mean_and_std(source, ids, lambda: bar.advance(task))
    results.print(f"Over all pixels of {count:,} images, as red, green, blue:")
    for name, values in ("mean", mean), ("std", std):
        results.print(
            f"  {name:<4}  {values.round(2).tolist()}, or from 0 to 1 {(values / 255).round(4).tolist()}"
        )
    results.print("As a node:")
    results.print(f"  - {{op: normalize, mean: {mean.round(2).tolist()}, stddev: {std.round(2).tolist()}}}")
