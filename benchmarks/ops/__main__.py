"""Times each op through the public pipeline beside Albumentations, torchvision and DALI, on one thread.

A time is the median of 5 runs, in microseconds of the process's CPU for each image, with kernels compiled.
"""

import argparse
import contextlib
import importlib
import os
import pkgutil
import resource
import statistics
import time
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would ask the network for its version
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from PIL import Image

import rocal_py as rp
from benchmarks.ops import contenders, rows

BATCH_SIZES = {32: 512, 224: 64, 1024: 4}
BATCHES = 4  # different ones
RUNS, RUN_SECONDS = 5, 0.02
SETTLING_RUNS, FEW_FAULTS = 8, 50


def all_rows() -> list[rows.Row]:
    families = (f"{rows.__name__}.{module.name}" for module in pkgutil.iter_modules(rows.__path__))
    return [row for family in families for row in importlib.import_module(family).ROWS]


def sample_batches(side: int) -> np.ndarray:
    files = sorted(Path(rp.sample_data()).rglob("*.jpg"))[:16]
    images = [Image.open(file).convert("RGB").resize((side, side)) for file in files]
    return np.resize(np.stack(images), (BATCHES, BATCH_SIZES[side], side, side, 3))


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def microseconds(batches: contenders.Batches, least: int = 1, hopeless: float = np.inf) -> float:
    """A run is a multiple of `least` batches. One is enough for a contender slower than `hopeless`."""

    def run() -> float:
        start, images = time.process_time(), 0
        while time.process_time() - start < RUN_SECONDS:
            images += sum(len(next(batches)) for _ in range(least))
        return (time.process_time() - start) / images * 1e6

    with contextlib.closing(batches):
        start, count = time.process_time(), len(next(batches))
        first = time.process_time() - start
        # A first batch this long is no mere start-up.
        warming = first / count * 1e6 if first > 0.2 and hopeless < np.inf else run()
        if warming > hopeless:
            return warming
        for _ in range(SETTLING_RUNS):  # until its memory has stopped growing
            faults = page_faults()
            run()
            if page_faults() - faults < FEW_FAULTS:
                break
        return statistics.median(run() for _ in range(RUNS))


def compare(row: rows.Row, batches: np.ndarray) -> tuple[float, float, str]:
    """Our time, the fastest peer's, and its name."""
    ours = microseconds(
        contenders.ours(row, batches), BATCHES
    )  # runs follow at once, so prefetch gains nothing
    best = np.inf, ""
    for name, peer in contenders.peers(row, batches):
        best = min(best, (microseconds(peer, hopeless=3 * best[0]), name))
    return ours, *best


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ops", description=__doc__)
    parser.add_argument("names", nargs="*", help="time only the rows whose names contain one of these")
    parser.add_argument("--sides", nargs="+", type=int, choices=BATCH_SIZES, default=list(BATCH_SIZES))
    options = parser.parse_args()
    chosen = [row for row in all_rows() if any(name in row.name for name in options.names or [""])]
    if not chosen:
        parser.error(f"no row's name contains {' or '.join(options.names)}")
    data = {side: sample_batches(side) for side in options.sides}
    ratios: dict[int, list[float]] = {side: [] for side in data}
    print("| Op |", *(f"{side} px: µs | fastest peer | ratio |" for side in data))
    print("|---|" + "--:|--:|--:|" * len(data))
    for row in chosen:
        cells = []
        for side, batches in data.items():
            ours, theirs, peer = compare(row, batches)
            ratios[side].append(theirs / ours)
            cells.append(f"{ours:,.1f} | {theirs:,.1f} {peer} | {theirs / ours:.2f} |")
        print(f"| {row.name} |", *cells, flush=True)
    print("| Geometric mean |", *(f"| | {statistics.geometric_mean(each):.2f} |" for each in ratios.values()))
    every = [ratio for each in ratios.values() for ratio in each]
    print(f"\nGeometric mean {statistics.geometric_mean(every):.2f}, worst {min(every):.2f}.")


if __name__ == "__main__":
    main()
