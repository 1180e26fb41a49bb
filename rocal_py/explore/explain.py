"""What the planner made of a pipeline, read from the planned table, and what each part of it costs."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.collate import Collator
from rocal_py.engine.cpu_backend import CpuBackend
from rocal_py.engine.session import fetcher_for
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.stats import STAGES, Stats
from rocal_py.explore.diagram import COPY
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.graph.settings import Settings
from rocal_py.kernels.cpu.run import run_passes
from rocal_py.lowering.chunk import Chunk
from rocal_py.markup import printable
from rocal_py.pipeline import Pipeline
from rocal_py.plan.plan import Steps
from rocal_py.plan.step import ALIAS, DEAD, FUSED, OUTPUT, SOURCE

_SAMPLES = 32
_REPEATS = 3
_PASSES_SHOWN = 12


class Report(str):
    """Text that a notebook or a prompt shows as it is."""

    def __repr__(self) -> str:
        return str(self)


@dataclass
class _Trial:
    """One chunk, run a pass at a time."""

    table: NDArray[Any]
    owners: list[str]
    """For each step, the node that wrote it."""
    stages: tuple[float, float, float]
    """Seconds spent reading, planning and decoding."""
    passes: dict[int, float]
    """Seconds, by the pass's last step."""


def explain(pipe: Pipeline) -> Report:
    """See `Pipeline.explain`."""
    session, settings = pipe.session, pipe.settings
    # This loads the kernels, fills the cache, and passes over bad files.
    info = session.make_batch(session.spec_of(session.upcoming(min(_SAMPLES, settings.batch_size)))).info
    (spec,) = info.specs
    samples = spec.samples
    uncached = fetcher_for(pipe.source, settings._replace(cache="none"))
    cold, warm = (
        [_try(pipe, fetcher, spec) for _ in range(_REPEATS)]
        for fetcher in (uncached, session.maker.backend.fetcher)
    )
    columns = {"no cache": cold}
    if (mode := pipe.stats()["cache"]["mode"]) != "none":
        columns[f"cache: {mode}"] = warm
    lines = [
        *_decoding(cold[0].table),
        *_passes(warm, len(samples)),
        "",
        *_stages(columns, len(samples)),
        "",
        f"Measured on one CPU thread, over the first {len(samples)} samples; the best of {_REPEATS} runs.",
    ]
    return Report("\n".join(lines))


class _TimingBackend(CpuBackend):
    """The CPU back end, with a clock on each pass."""

    def __init__(self, fetcher: Fetcher, settings: Settings) -> None:
        super().__init__(fetcher, settings, Stats())
        self.passes: dict[int, float] = {}

    def execute(self, chunk: Chunk, collator: Collator) -> None:
        self.passes.clear()  # of what ran while ops were lowered
        super().execute(chunk, collator)

    def _run_passes(self, table: NDArray[Any], order: Steps, *arguments: Any) -> None:
        address = table.ctypes.data
        with self.stats.timing("kernels"):
            for position, step in enumerate(order.tolist()):
                start = time.perf_counter()
                run_passes(address, order[position : position + 1], *arguments)
                self.passes[step] = time.perf_counter() - start


def _try(pipe: Pipeline, fetcher: Fetcher, spec: BatchSpec) -> _Trial:
    """Makes the samples as one chunk, in the way that training does."""
    backend = _TimingBackend(fetcher, pipe.settings)
    maker = BatchMaker(pipe.graph, pipe.source, pipe.session.sampler, backend)
    maker.fuse = pipe.session.maker.fuse
    job = maker.start(spec, pipe.session.maker.buffers.allocate)
    (rows,) = maker.chunks(job, len(spec.samples))
    lowering = maker.run_once(job, rows, {})
    plan = lowering.chunk.plan
    owners: list[str] = []
    for node, count in [*lowering.step_counts.items(), ("(batch)", plan.count)]:
        owners += [COPY.sub("", node).removesuffix("#0")] * (count - len(owners))
    seconds = backend.stats.totals
    # What ops computed while they were lowered is in no pass of the plan, and counts as planning.
    planning = seconds["plan"] + seconds["kernels"] - sum(backend.passes.values())
    return _Trial(plan.table, owners, (seconds["read"], planning, seconds["decode"]), backend.passes)


def _decoding(table: NDArray[Any]) -> list[str]:
    sources = table[(table["kind"] == SOURCE) & (table["place"] != DEAD)]
    if not len(sources):
        return []
    windows = (sources["right"] - sources["left"]) * (sources["bottom"] - sources["top"])
    share = np.mean(windows / (sources["width"] * sources["height"]))
    reduced = np.mean(sources["reduction"] > 1)
    scaling = f"; {reduced:.0%} are decoded at a reduced size" if reduced else ""
    return [f"The plan reads {share:.0%} of an image, on average{scaling}.", ""]


def _passes(trials: list[_Trial], count: int) -> list[str]:
    """Passes through the same nodes are listed as one, the costliest first."""
    table, owners = trials[0].table, trials[0].owners
    seconds, runs, views = defaultdict[str, float](float), Counter[str](), set()
    for last in trials[0].passes:
        if table[last]["place"] == ALIAS:
            views.add(owners[last])
            continue
        chain = [last]
        while table[parent := table[chain[0]]["input"]]["place"] == FUSED:
            chain.insert(0, parent)
        names = " + ".join(dict.fromkeys(owners[step] for step in chain if table[step]["kind"] != OUTPUT))
        label = f"{names or 'copy'} → batch" if table[last]["kind"] == OUTPUT else names
        seconds[label] += min(trial.passes[last] for trial in trials)
        runs[label] += 1
    ranked = sorted(seconds, key=seconds.__getitem__, reverse=True)
    rows = [(seconds[label], runs[label], printable(label)) for label in ranked[:_PASSES_SHOWN]]
    if rest := ranked[_PASSES_SHOWN:]:
        total, times = sum(seconds[label] for label in rest), sum(runs[label] for label in rest)
        rows.append((total, times, f"{len(rest)} others"))
    return [
        "Passes over memory, for each sample. Nodes joined by + are fused.",
        f"{'µs':>8}{'times':>8}",
        *(f"{total / count * 1e6:8,.1f}{times / count:8.2f}  {label}" for total, times, label in rows),
        *([f"Free where they only change strides: {printable(', '.join(sorted(views)))}"] if views else []),
    ]


def _best(trials: list[_Trial]) -> list[float]:
    """The seconds of each stage, with every part at its quickest."""
    kernels = sum(min(trial.passes[last] for trial in trials) for last in trials[0].passes)
    return [*np.min([trial.stages for trial in trials], axis=0), kernels]


def _stages(columns: dict[str, list[_Trial]], count: int) -> list[str]:
    best = [[seconds / count for seconds in _best(trials)] for trials in columns.values()]
    lines = [f"{'µs for each sample':<18}" + "".join(f"{title:>16}" for title in columns)]
    for stage, *seconds in zip(STAGES, *best, strict=True):
        lines.append(f"  {stage:<16}" + "".join(f"{value * 1e6:16,.1f}" for value in seconds))
    return [*lines, f"{'samples a second':<18}" + "".join(f"{1 / sum(seconds):16,.0f}" for seconds in best)]
