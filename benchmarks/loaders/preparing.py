"""What comes before any timing: a job's files, and the check of each contender."""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from benchmarks.loaders.contenders import Contender
from benchmarks.loaders.data import THUMBNAILS, VARIANTS
from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.timing import new_process
from benchmarks.loaders.work import Work

Findings = dict[Contender, Future[str]]  # What a job's check says of each loader.


@contextlib.contextmanager
def prepared(
    job: str, variant_name: str, threads: int, options: argparse.Namespace, batches: int | None = None
) -> Iterator[Work]:
    variant = THUMBNAILS if JOBS[job].in_memory else VARIANTS[variant_name]
    batch_size = variant.batch_size or JOBS[job].batch_size
    batches = batches or options.batches.get(job) or options.batches.get("") or variant.batches_per_thread
    source = options.folder if JOBS[job].labelled else options.coco
    with tempfile.TemporaryDirectory(prefix="rocal_py-bench-") as scratch:
        folder = variant.make(source, batch_size * batches * max(threads, 2), Path(scratch))
        yield Work(job, folder, batch_size, threads, Path(scratch))


def _check(contender: Contender, job: str, variant: str, options: argparse.Namespace) -> str:
    with prepared(job, variant, 1, options, batches=1) as work:
        return JOBS[job].check(contender.open_loader, work)


def check_all(
    tables: dict[tuple[str, str], list[Contender]], options: argparse.Namespace
) -> dict[tuple[str, str], Findings]:
    """Run every check before any timing, a core each. That also compiles the kernels, side by side."""

    def check_apart(*arguments: object) -> str:
        with new_process() as process:
            return process.submit(_check, *arguments, options).result()

    with ThreadPoolExecutor(options.threads) as threads:
        return {
            key: {
                loader: threads.submit(check_apart, loader, *key)
                for loader in dict.fromkeys(row.checked for row in rows)
            }
            for key, rows in tables.items()
        }
