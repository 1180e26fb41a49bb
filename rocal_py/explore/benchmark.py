"""`rocal-py bench`: measures a pipeline's speed, and whether a training loop would wait for it."""

import time
from typing import Any

from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.cpu_backend import CpuBackend
from rocal_py.engine.stats import STAGES, Stats
from rocal_py.errors import GraphError
from rocal_py.pipeline import Pipeline

_MAX_WAITING_SHARE = 0.05
"""The loader keeps up if the training loop waits for no more than this share of its time."""
_MANY_THREADS, _MAX_SAMPLES, _TRIALS = 16, 256, 3


def benchmark(pipe: Pipeline, seconds: float, training_step_seconds: float) -> str:
    """Iterates over the pipeline as a training loop would, and returns a report.

    The first two epochs, which fill the caches, are reported apart from later ones.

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
    reports, noun = list[str](), pipe.graph.sample_noun
    deadline = time.perf_counter() + seconds
    for title in ("First epoch", "Second epoch", "Later epochs"):
        before = pipe.stats()
        start = time.perf_counter()
        while True:
            for _ in pipe.session.begin():
                time.sleep(training_step_seconds)
                if time.perf_counter() > deadline:
                    break
            if len(reports) < 2 or time.perf_counter() > deadline:
                break
        report = _report(before, pipe.stats(), time.perf_counter() - start, training_step_seconds, noun)
        reports.append(f"{title}\n{report}")
        if time.perf_counter() > deadline:
            break
    seconds = _python_seconds(pipe)
    ceiling = (
        f"threads can give at most {1 / seconds:,.0f} {noun}s/s, however many; processes have no such limit"
    )
    return "\n".join([*reports, f"Python\n  {seconds * 1e6:,.0f} µs for each {noun}: {ceiling}"])


def _python_seconds(pipe: Pipeline) -> float:
    """Returns a sample's time outside the compiled loop and the reading of files, which can hold the GIL.

    It is measured on one thread, so that no wait for the GIL counts, in chunks that suit many.
    """
    session = pipe.session
    fetcher, settings = session.maker.backend.fetcher, pipe.settings
    backend = CpuBackend(fetcher, settings, Stats())
    maker = BatchMaker(session.graph, session.source, session.sampler, backend)
    spec = session.spec_of(session.upcoming(min(session.maker.chunk_size(_MANY_THREADS), _MAX_SAMPLES)))
    trials = []
    for _ in range(_TRIALS):
        totals = (stats := Stats()).totals
        backend.stats = stats
        job = maker.start(spec)
        for rows in maker.chunks(job, len(spec.samples)):
            maker.run(job, rows)
        trials.append(totals["plan"] + totals["decode"] + totals["kernels"] - totals["compiled"])
    return min(trials) / len(spec.samples)


def _report(
    before: dict[str, Any], after: dict[str, Any], elapsed: float, training_step_seconds: float, noun: str
) -> str:
    """Returns the speed, stage times and cache hits between two results of `Pipeline.stats`, as text."""

    def increase(group: str, name: str) -> float:
        return float(after[group][name] - before[group][name])

    samples = after["samples"] - before["samples"]
    waiting = increase("seconds", "waiting") / elapsed
    stages = ", ".join(f"{stage} {increase('seconds', stage) / samples * 1e6:,.0f}" for stage in STAGES)
    hit_rate = increase("cache", "hits") / (increase("cache", "hits") + increase("cache", "misses") or 1)
    lines = [
        f"{samples / elapsed:,.0f} {noun}s/s",
        f"µs of a thread for each {noun}: {stages}",
        f"cache: {after['cache']['mode']}, {hit_rate:.0%} hits",
        f"executor: {after['executor']}",
    ]
    if training_step_seconds:
        verdict = "the loader holds it back" if waiting > _MAX_WAITING_SHARE else "the loader keeps up"
        lines.append(f"the loop waits {waiting:.0%} of its time: {verdict}")
    return "\n".join(f"  {line}" for line in lines)
