"""Compare rocal_py with other loaders on a folder of pictures. Tables go to stdout, progress to stderr."""

import argparse
import contextlib
import os
import platform
import sys
import time
import traceback
from pathlib import Path

from benchmarks.loaders.contenders import CONTENDERS, Contender
from benchmarks.loaders.data import VARIANTS, list_pictures
from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.preparing import Findings, check_all, prepared
from benchmarks.loaders.report import Result, comparison_table, scaling_table
from benchmarks.loaders.timing import RemoteTrial
from benchmarks.loaders.work import Work
from rocal_py.samples import sample_data


def batches_option(text: str) -> tuple[str, int]:
    job, _, count = text.rpartition("=")
    if (job and job not in JOBS) or int(count) < 1:
        raise ValueError(text)
    return job, int(count)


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
    add(
        "--contenders",
        nargs="+",
        choices=[*CONTENDERS, "fastest"],
        help="`fastest` is a job's best installed peer (default: all; with --scaling, index torchvision)",
    )
    add(
        "--first-epoch",
        nargs="+",
        choices=JOBS,
        default=[],
        metavar="JOB",
        help="in these jobs, also time each loader's first epoch",
    )
    add(
        "--batches",
        nargs="+",
        type=batches_option,
        default=[],
        metavar="[JOB=]N",
        help="the batches that a thread gets in an epoch (default: 10 for photos)",
    )
    add("--coco", type=Path, help="the pictures for the jobs with boxes or masks (default: the same folder)")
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
    options.coco = (options.coco or options.folder).expanduser()
    options.batches = dict(options.batches)
    for folder in (options.folder, options.coco):
        if not list_pictures(folder):
            parser.error(f"there is no JPEG or PNG under {folder}")
    if min(options.threads, options.runs) < 1:
        parser.error("--threads and --runs must be at least 1")
    return options


def chosen(job: str, variant: str, options: argparse.Namespace) -> list[Contender]:
    """The rows of a job's table."""
    fastest = [name for name in JOBS[job].peers if CONTENDERS[name].is_installed()][:1]
    names = [name for given in options.contenders for name in (fastest if given == "fastest" else [given])]
    rows = [
        contender
        for contender in (CONTENDERS[name] for name in names)
        if contender.is_installed()
        and contender.does(job)
        and (contender.uncached or not VARIANTS[variant].uncached)
    ]
    if job in options.first_epoch:
        # The index's first epoch does the same work as the default's.
        twin = CONTENDERS["index"] if CONTENDERS["default"] in rows else None
        rows += [row.from_cold(1) for row in rows if not row.independent and row != twin]
    return list(dict.fromkeys(rows))


def print_versions(contenders: set[Contender], names: list[str]) -> None:
    versions = sorted({f"{contender.package} {contender.version()}" for contender in contenders})
    print(f"{platform.machine()}, {os.cpu_count()} CPUs;", ", ".join(versions), flush=True)
    for name, contender in CONTENDERS.items():
        if name in names and not contender.is_installed():
            print(f"\nSkipped {contender.title}: {contender.package} is not installed.")


def compare(
    rows: list[Contender], findings: Findings, work: Work, options: argparse.Namespace
) -> list[Result]:
    """Time the contenders in turns, so that a drift in speed hits all alike."""
    results = [Result(row, findings[row.checked].result(), []) for row in rows]
    with contextlib.ExitStack() as stack:
        trials = {
            loader: stack.enter_context(contextlib.closing(RemoteTrial(loader, work)))
            for loader in dict.fromkeys(row.steady for row in rows)
        }
        for opening in [opening for trial in trials.values() for opening in trial.opening]:
            opening.result()
        for (
            loader,
            trial,
        ) in trials.items():  # One at a time, since `executor: auto` goes by what it measures.
            progress(f"{work.job}: warming up {loader.title}")
            trial.warm_up()
        for number in range(options.runs):
            progress(f"{work.job}, {work.threads} threads: run {number + 1} of {options.runs}")
            for row, result in zip(rows, results, strict=True):
                result.runs.append(trials[row.steady].run(options.seconds, row.first_epochs))
    return results


def progress(message: str) -> None:
    print(time.strftime("%X"), message, file=sys.stderr)


def describe(work: Work) -> str:
    sizes = [path.stat().st_size for path, _ in list_pictures(work.folder)]
    return f"{len(sizes):,} files of {sum(sizes) / len(sizes) / 1000:,.0f} KB, batch {work.batch_size}"


def benchmark(
    job: str, variant: str, rows: list[Contender], findings: Findings, options: argparse.Namespace
) -> str:
    if not rows:
        return "None of the contenders has a form of this job."
    for loader, finding in findings.items():
        if error := finding.exception():
            error.add_note(f"in the check that {loader.title} does the job '{job}'")
            raise error
    fewer = [2**power for power in range((options.threads - 1).bit_length())] if options.scaling else []
    by_threads = {}
    for threads in [*fewer, options.threads]:
        with prepared(job, variant, threads, options) as work:
            by_threads[threads] = compare(rows, findings, work, options)
            files = describe(work)
    table = scaling_table(by_threads) if options.scaling else comparison_table(by_threads[options.threads])
    return f"Images per second, median of {options.runs}. On {options.threads} threads: {files}.\n\n{table}"


def main() -> None:
    options = parse_options()
    tables = {
        (job, variant): chosen(job, variant, options) for variant in options.data for job in options.jobs
    }
    print_versions({row for rows in tables.values() for row in rows}, options.contenders)
    progress("checking that each contender does its jobs")
    findings, failed = check_all(tables, options), []
    for (job, variant), rows in tables.items():
        try:
            report = benchmark(job, variant, rows, findings[job, variant], options)
        except Exception as error:  # The other jobs' figures still stand.
            traceback.print_exc()
            report = "Failed: " + " ".join(map(str.strip, traceback.format_exception_only(error)))
            failed.append(job)
        print(f"\n### {job} on {variant}: {JOBS[job].summary}\n\n{report}", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
