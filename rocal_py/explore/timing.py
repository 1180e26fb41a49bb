"""Where a pipeline's time goes."""

import time
from typing import Any

from rocal_py.engine.stats import STAGES
from rocal_py.errors import GraphError
from rocal_py.pipeline import Pipeline

_NOTICEABLE = 0.05


def measure(pipe: Pipeline, seconds: float, step: float) -> str:
    """Iterates as a loop whose step takes `step` seconds would. The cold first epoch is told apart."""
    if not len(pipe):
        raise GraphError("an epoch has no batches; lower `batch_size`, or keep the last batch")
    pipe.peek(pipe.settings.batch_size)  # loads the kernels
    reports, deadline = list[str](), time.perf_counter() + seconds
    for title in ("First epoch", "Later epochs"):
        before, start = pipe.stats(), time.perf_counter()
        while True:
            for _ in pipe.session.begin():
                time.sleep(step)
                if time.perf_counter() > deadline:
                    break
            if not reports or time.perf_counter() > deadline:
                break
        reports.append(f"{title}\n{_report(before, pipe.stats(), time.perf_counter() - start, step)}")
        if time.perf_counter() > deadline:
            break
    return "\n".join(reports)


def _report(before: dict[str, Any], after: dict[str, Any], elapsed: float, step: float) -> str:
    def gain(group: str, name: str) -> float:
        return float(after[group][name] - before[group][name])

    samples, waiting = after["samples"] - before["samples"], gain("seconds", "waiting") / elapsed
    stages = ", ".join(f"{stage} {gain('seconds', stage) / samples * 1e6:,.0f}" for stage in STAGES)
    hits = gain("cache", "hits") / (gain("cache", "hits") + gain("cache", "misses") or 1)
    lines = [
        f"{samples / elapsed:,.0f} images/s",
        f"µs of a thread for each image: {stages}",
        f"cache: {after['cache']['mode']}, {hits:.0%} hits",
    ]
    if step:
        verdict = "the loader holds it back" if waiting > _NOTICEABLE else "the loader keeps up"
        lines.append(f"the loop waits {waiting:.0%} of its time: {verdict}")
    return "\n".join(f"  {line}" for line in lines)
