"""What the planner made of a pipeline, read from the planned table, and what each part of it costs."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color
from rocal_py.engine.assembly import Assembly
from rocal_py.engine.cpu import execute
from rocal_py.engine.runner import STAGES, Runner
from rocal_py.explore.diagram import COPY
from rocal_py.graph.lowering import Lowering
from rocal_py.kernels.cpu.run import run
from rocal_py.kernels.plan import Plan
from rocal_py.kernels.step import ALIAS, DEAD, FUSED, OUTPUT, SOURCE
from rocal_py.markup import printable
from rocal_py.ops.chunk import Chunk, Picture
from rocal_py.parameters.stream import Samples
from rocal_py.pipeline import Pipeline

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
    session = pipe.session
    samples = session.upcoming(min(_SAMPLES, pipe.settings.batch_size))
    batch = session.make(samples)  # loads the kernels, fills the cache, and passes over bad files
    samples = replace(samples, ids=batch.info.ids, occurrences=batch.info.occurrences)
    uncached = Runner(pipe.source, pipe.settings._replace(cache="none"), session.order.draw_ids)
    cold, warm = (
        [_try(pipe, runner, samples) for _ in range(_REPEATS)] for runner in (uncached, session.runner)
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


def lowering_of(pipe: Pipeline, samples: Samples, open_picture: Callable[[Color, int], Picture]) -> Lowering:
    """The samples as one chunk, with no node lowered yet. Neighbours are partners."""
    graph, count = pipe.graph, len(samples)
    group = 2 if graph.pairs and count > 1 else 1
    plan = Plan(np.minimum(np.arange(count, dtype=np.int32) // group, count // group - 1))
    chunk = Chunk(samples, plan, pipe.source, open_picture, pipe.session.order.draw_ids, execute)
    return Lowering(graph, chunk, graph.snapshot())


def _try(pipe: Pipeline, runner: Runner, samples: Samples) -> _Trial:
    graph, count, reading, passes = pipe.graph, len(samples), 0.0, {}

    def open_picture(color: Color, sample: int) -> Picture:
        nonlocal reading
        opened = time.perf_counter()
        picture = runner.open_picture(color, sample)
        reading += time.perf_counter() - opened
        return picture

    def run_each(table: int, order: NDArray[np.int32], *memory: Any) -> None:
        for position, step in enumerate(order.tolist()):
            begun = time.perf_counter()
            run(table, order[position : position + 1], *memory)
            passes[step] = time.perf_counter() - begun

    start = time.perf_counter()
    lowering = lowering_of(pipe, samples, open_picture)
    assembly = Assembly(count, runner.buffers.allocate, pipe.settings)
    plan, owners = lowering.chunk.plan, list[str]()
    for node in graph.live:
        lowering.lower([node])
        owners += [COPY.sub("", node.name).removesuffix("#0")] * (plan.count - len(owners))
    for slot, name in enumerate(graph.results):
        assembly.place(slot, lowering.values[name], np.arange(count))
    owners += ["(batch)"] * (plan.count - len(owners))
    decoding = execute(lowering.chunk, runner.fuse, run_each)
    planning = time.perf_counter() - start - reading - decoding - sum(passes.values())
    return _Trial(plan.table, owners, (reading, planning, decoding), passes)


def _decoding(table: NDArray[Any]) -> list[str]:
    sources = table[(table["kind"] == SOURCE) & (table["place"] != DEAD)]
    if not len(sources):
        return []
    windows = (sources["right"] - sources["left"]) * (sources["bottom"] - sources["top"])
    share = np.mean(windows / (sources["width"] * sources["height"]))
    reduced = np.mean(sources["reduction"] > 1)
    scaling = f"; {reduced:.0%} are decoded at a reduced size" if reduced else ""
    return [f"The plan reads {share:.0%} of a picture, on average{scaling}.", ""]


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
