"""`rocal-py bench`: measures a pipeline's speed, and whether a training loop would wait for it."""

import time
from typing import Any

from rocal_py.engine.stats import STAGES
from rocal_py.errors import GraphError
from rocal_py.pipeline import Pipeline

_MAX_WAITING_SHARE = 0.05
"""The loader keeps up if the training loop waits for no more than this share of its time."""


def benchmark(pipe: Pipeline, seconds: float, training_step_seconds: float) -> str:
    """Iterates over the pipeline as a training loop would, and returns a report.

    The first epoch, whose cache is cold, is reported apart from later ones.

    Args:
        pipe: The pipeline. Its epochs advance.
        seconds: How long to measure for.
        training_step_seconds: How long to sleep after each batch, in place of a training step.

    Raises:
        GraphError: An epoch has no batches.
    """
    if not len(pipe):
        raise GraphError("an epoch has no batches; lower `batch_size`, or keep the last batch")
    pipe.peek(pipe.settings.batch_size)  # loads the kernels
    reports = list[str]()
    deadline = time.perf_counter() + seconds
    for title in ("First epoch", "Later epochs"):
        before = pipe.stats()
        start = time.perf_counter()
        while True:
            for _ in pipe.session.begin():
                time.sleep(training_step_seconds)
                if time.perf_counter() > deadline:
                    break
            if not reports or time.perf_counter() > deadline:
                break
        report = _report(before, pipe.stats(), time.perf_counter() - start, training_step_seconds)
        reports.append(f"{title}\n{report}")
        if time.perf_counter() > deadline:
            break
    return "\n".join(reports)


def _report(
    before: dict[str, Any], after: dict[str, Any], elapsed: float, training_step_seconds: float
) -> str:
    """Returns the speed, stage times and cache hits between two results of `Pipeline.stats`, as text."""

    def increase(group: str, name: str) -> float:
        return float(after[group][name] - before[group][name])

    samples = after["samples"] - before["samples"]
    waiting = increase("seconds", "waiting") / elapsed
    stages = ", ".join(f"{stage} {increase('seconds', stage) / samples * 1e6:,.0f}" for stage in STAGES)
    hit_rate = increase("cache", "hits") / (increase("cache", "hits") + increase("cache", "misses") or 1)
    lines = [
        f"{samples / elapsed:,.0f} images/s",
        f"µs of a thread for each image: {stages}",
        f"cache: {after['cache']['mode']}, {hit_rate:.0%} hits",
    ]
    if training_step_seconds:
        verdict = "the loader holds it back" if waiting > _MAX_WAITING_SHARE else "the loader keeps up"
        lines.append(f"the loop waits {waiting:.0%} of its time: {verdict}")
    return "\n".join(f"  {line}" for line in lines)
