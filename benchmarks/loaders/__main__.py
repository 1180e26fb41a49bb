"""Compare rocal_py with other loaders on a folder of pictures. Tables go to stdout, progress to stderr."""

import argparse
import contextlib
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.loaders.checks import DifferentWorkError
from benchmarks.loaders.contenders import CONTENDERS, Contender
from benchmarks.loaders.data import THUMBNAILS, VARIANTS, list_pictures
from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.report import Result, comparison_table, scaling_table
from benchmarks.loaders.timing import RemoteTrial
from benchmarks.loaders.work import Work
from rocal_py.samples import sample_data


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loaders", description=__doc__)
    add = parser.add_argument
    add(
        "folder",
        nargs="?",
        type=Path,
        help="JPEGs or PNGs, in class folders or not (default: the sample set)",
    )
    add("--jobs", nargs="+", choices=JOBS, default=["train", "val"], help="default: train val")
    add("--contenders", nargs="+", choices=CONTENDERS, help="default: all; with --scaling, index torchvision")
    add("--data", nargs="+", choices=VARIANTS, default=["photos"], help="the files as they are, or remade")
    add("--threads", type=int, default=2, help="threads or workers of each contender (default: 2)")
    add("--scaling", action="store_true", help="run on 1, 2, 4, ... threads, up to --threads")
    add("--runs", type=int, default=5, help="runs of each contender; the median counts (default: 5)")
    add("--seconds", type=float, default=1, help="the shortest run; a run is whole epochs (default: 1)")
    options = parser.parse_args()
    options.folder = (options.folder or sample_data()).expanduser()
    options.contenders = options.contenders or (
        ["index", "torchvision"] if options.scaling else [*CONTENDERS]
    )
    if not list_pictures(options.folder):
        parser.error(f"there is no JPEG or PNG under {options.folder}")
    if min(options.threads, options.runs) < 1:
        parser.error("--threads and --runs must be at least 1")
    return options


def installed(names: list[str]) -> list[Contender]:
    """Those of the contenders that can run here. Prints their versions, and what is skipped."""
    found, versions = [], {}
    for contender in (CONTENDERS[name] for name in names):
        if contender.is_installed():
            found.append(contender)
            versions[contender.package] = contender.version()
        else:
            print(f"Skipped {contender.title}: {contender.package} is not installed.\n")
    print(f"{platform.machine()}, {os.cpu_count()} CPUs;", ", ".join(f"{k} {v}" for k, v in versions.items()))
    return found


@contextlib.contextmanager
def prepared(source: Path, variant_name: str, job: str, threads: int) -> Iterator[Work]:
    variant = THUMBNAILS if JOBS[job].in_memory else VARIANTS[variant_name]
    batch_size = variant.batch_size or JOBS[job].batch_size
    count = batch_size * variant.batches_per_thread * max(threads, 2)
    with tempfile.TemporaryDirectory(prefix="rocal_py-bench-") as scratch:
        yield Work(job, variant.make(source, count, Path(scratch)), batch_size, threads, Path(scratch))


def compare(contenders: list[Contender], work: Work, runs: int, seconds: float) -> list[Result]:
    """Check every contender, then time them in turns, so that a drift in speed hits all alike."""
    with contextlib.ExitStack() as stack:
        trials = [stack.enter_context(contextlib.closing(RemoteTrial(each, work))) for each in contenders]
        results = []
        for contender, trial in zip(contenders, trials, strict=True):
            try:
                results.append(Result(contender, trial.finding.result(), []))
            except DifferentWorkError as error:
                sys.exit(f"{contender.title} does not do the job '{work.job}': {error}")
        for number in range(runs):
            print(f"{work.job}, {work.threads} threads: run {number + 1} of {runs}", file=sys.stderr)
            for result, trial in zip(results, trials, strict=True):
                result.runs.append(trial.run(seconds))
    return results


def describe(work: Work) -> str:
    sizes = [path.stat().st_size for path, _ in list_pictures(work.folder)]
    return f"{len(sizes):,} files of {sum(sizes) / len(sizes) / 1000:,.0f} KB, batch {work.batch_size}"


def benchmark(contenders: list[Contender], variant: str, job: str, options: argparse.Namespace) -> None:
    print(f"\n### {job} on {variant}: {JOBS[job].summary}\n")
    if VARIANTS[variant].uncached:
        contenders = [contender for contender in contenders if contender.uncached]
    for contender in contenders:
        if not contender.does(job):
            print(f"Skipped {contender.title}: it has no form of this job.\n")
    contenders = [contender for contender in contenders if contender.does(job)]
    if not contenders:
        return

    fewer = [2**power for power in range((options.threads - 1).bit_length())] if options.scaling else []
    by_threads = {}
    for threads in [*fewer, options.threads]:
        with prepared(options.folder, variant, job, threads) as work:
            by_threads[threads] = compare(contenders, work, options.runs, options.seconds)
            files = describe(work)
    print(f"Images per second, median of {options.runs}. On {options.threads} threads: {files}.\n")
    table = scaling_table(by_threads) if options.scaling else comparison_table(by_threads[options.threads])
    print(table, flush=True)


def main() -> None:
    options = parse_options()
    contenders = installed(options.contenders)
    for variant in options.data:
        for job in options.jobs:
            benchmark(contenders, variant, job, options)


if __name__ == "__main__":
    main()
