"""`pipe.explain()`: reports which nodes the planner has fused, and what each pass and each stage costs."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.backend import Share, unshared
from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.collate import Collator
from rocal_py.engine.cpu_backend import CpuBackend, fetcher_for
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.stats import STAGES, Stats
from rocal_py.explore.diagram import COPY_INDEX
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.graph.settings import Settings
from rocal_py.lowering.chunk import Chunk
from rocal_py.markup import printable
from rocal_py.pipeline import Pipeline
from rocal_py.plan.plan import Steps
from rocal_py.plan.step import ALIAS, DEAD, FUSED, OUTPUT, SOURCE

_MAX_SAMPLES = 32
_REPEATS = 3
_PASSES_SHOWN = 12


class Report(str):
    """A string that a notebook or a prompt shows as it is, without quotes or escapes."""

    def __repr__(self) -> str:
        return str(self)


@dataclass
class _Trial:
    """The plan and the timings of one chunk that was run one pass at a time."""

    table: NDArray[Any]
    step_nodes: list[str]
    """For each step of the plan's table, the name of the node that added it."""
    stage_seconds: tuple[float, float, float]
    """Seconds spent reading, planning and decoding."""
    pass_seconds: dict[int, float]
    """The seconds that each pass took, by the index of its last step."""


def explain(pipe: Pipeline) -> Report:
    """Times the pipeline's first samples on one CPU thread, and returns the report of `Pipeline.explain`."""
    session = pipe.session
    settings = pipe.settings
    # This loads the kernels, fills the cache, and replaces or skips bad files.
    first_samples = session.upcoming(min(_MAX_SAMPLES, settings.batch_size))
    (spec,) = session.make_batch(session.spec_of(first_samples)).info.specs
    samples = spec.samples
    uncached = fetcher_for(pipe.source, settings._replace(cache="none"), is_audio=pipe.graph.is_audio)
    cold, warm = (
        [_run_trial(pipe, fetcher, spec) for _ in range(_REPEATS)]
        for fetcher in (uncached, session.maker.backend.fetcher)
    )
    columns = {"no cache": cold}
    if (mode := pipe.stats()["cache"]["mode"]) != "none":
        columns[f"cache: {mode}"] = warm
    lines = [
        *_device_lines(settings.device),
        *_decoding_lines(cold[0].table),
        *(_signal_lines(pipe) if pipe.graph.is_audio else _pass_lines(warm, len(samples))),
        "",
        *_stage_lines(columns, len(samples)),
        "",
        f"Measured on one CPU thread, over the first {len(samples)} samples; the best of {_REPEATS} runs.",
    ]
    return Report("\n".join(lines))


class _TimingBackend(CpuBackend):
    """A CPU back end that runs the passes one at a time, and times each."""

    def __init__(self, fetcher: Fetcher, settings: Settings) -> None:
        super().__init__(fetcher, settings, Stats())
        self.pass_seconds: dict[int, float] = {}

    def execute(self, chunk: Chunk, collator: Collator, share: Share = unshared) -> None:
        """Runs the chunk, and leaves the time of each of its passes in `pass_seconds`."""
        self.pass_seconds.clear()  # forget the passes that ran while ops were lowered
        super().execute(chunk, collator, share)

    def _run_passes(self, table: NDArray[Any], order: Steps, *addresses: int) -> int:
        for index, step in enumerate(order.tolist()):
            before = self.stats.totals["kernels"]
            if not super()._run_passes(table, order[index : index + 1], *addresses):
                return index
            if table["kind"][step] != SOURCE:
                self.pass_seconds[step] = self.stats.totals["kernels"] - before
        return len(order)


def _run_trial(pipe: Pipeline, fetcher: Fetcher, spec: BatchSpec) -> _Trial:
    """Makes the samples as one chunk, in the way that training does, and returns the timings."""
    backend = _TimingBackend(fetcher, pipe.settings)
    maker = BatchMaker(pipe.graph, pipe.source, pipe.session.sampler, backend)
    maker.fuse = pipe.session.maker.fuse
    job = maker.start(spec, pipe.session.maker.buffers.allocate)
    (rows,) = maker.chunks(job, len(spec.samples))
    lowering = maker.run_once(job, rows, {})
    plan = lowering.chunk.plan
    step_nodes: list[str] = []
    for node, count in [*lowering.step_counts.items(), ("(batch)", plan.count)]:
        step_nodes += [COPY_INDEX.sub("", node).removesuffix("#0")] * (count - len(step_nodes))
    seconds = backend.stats.totals
    if pipe.graph.is_audio:  # it has no plan, so all of its kernels count as one pass
        backend.pass_seconds[0] = seconds["kernels"]
    # What ops computed while they were lowered is in no pass of the plan, and counts as planning.
    planning = seconds["plan"] + seconds["kernels"] - sum(backend.pass_seconds.values())
    return _Trial(
        plan.table, step_nodes, (seconds["read"], planning, seconds["decode"]), backend.pass_seconds
    )


def _device_lines(device: str) -> list[str]:
    """Returns the report's opening lines for a pipeline that does not run where it was timed."""
    if device == "cpu":
        return []
    return [f"These passes and times are the CPU's, not those of {device}. For that, use rocal-py bench.", ""]


def _signal_lines(pipe: Pipeline) -> list[str]:
    """Returns a line for each node that gives audio, with its format."""
    formats = ((node.name, pipe.audio_format_of(node.name)) for node in pipe.graph.live)
    lines = (f"  {printable(name.removesuffix('#0')):<24}{format}" for name, format in formats if format)
    return ["Each node computes only the window that the next one reads.", *lines]


def _decoding_lines(table: NDArray[Any]) -> list[str]:
    """Returns the report's lines on how much of each image is read; none if the plan decodes nothing."""
    sources = table[(table["kind"] == SOURCE) & (table["place"] != DEAD)]
    if not len(sources):
        return []
    windows = (sources["right"] - sources["left"]) * (sources["bottom"] - sources["top"])
    share = np.mean(windows / (sources["width"] * sources["height"]))
    reduced = np.mean(sources["downscale"] > 1)
    scaling = f"; {reduced:.0%} are decoded at a reduced size" if reduced else ""
    return [f"The plan reads {share:.0%} of an image, on average{scaling}.", ""]


def _pass_lines(trials: list[_Trial], count: int) -> list[str]:
    """Returns the report's table of passes, the costliest first, averaged over `count` samples.

    Passes through the same nodes are listed as one.
    """
    table = trials[0].table
    step_nodes = trials[0].step_nodes
    seconds = defaultdict[str, float](float)
    runs = Counter[str]()
    views = set()
    for last in trials[0].pass_seconds:
        if table[last]["place"] == ALIAS:
            views.add(step_nodes[last])
            continue
        chain = [last]
        while table[parent := table[chain[0]]["input"]]["place"] == FUSED:
            chain.insert(0, parent)
        names = " + ".join(dict.fromkeys(step_nodes[step] for step in chain if table[step]["kind"] != OUTPUT))
        label = f"{names or 'copy'} → batch" if table[last]["kind"] == OUTPUT else names
        seconds[label] += min(trial.pass_seconds[last] for trial in trials)
        runs[label] += 1
    ranked = sorted(seconds, key=seconds.__getitem__, reverse=True)
    rows = [(seconds[label], runs[label], printable(label)) for label in ranked[:_PASSES_SHOWN]]
    if rest := ranked[_PASSES_SHOWN:]:
        total = sum(seconds[label] for label in rest)
        times = sum(runs[label] for label in rest)
        rows.append((total, times, f"{len(rest)} others"))
    return [
        "Passes over memory, for each sample. Nodes joined by + are fused.",
        f"{'µs':>8}{'times':>8}",
        *(f"{total / count * 1e6:8,.1f}{times / count:8.2f}  {label}" for total, times, label in rows),
        *([f"Free where they only change strides: {printable(', '.join(sorted(views)))}"] if views else []),
    ]


def _best_stage_seconds(trials: list[_Trial]) -> list[float]:
    """Returns the seconds of each of the `STAGES`, taking each stage and pass from its quickest trial."""
    kernels = sum(min(trial.pass_seconds[last] for trial in trials) for last in trials[0].pass_seconds)
    return [*np.min([trial.stage_seconds for trial in trials], axis=0), kernels]


def _stage_lines(columns: dict[str, list[_Trial]], count: int) -> list[str]:
    """Returns the report's table of the time for each sample in each stage, with the given columns."""
    best = [[seconds / count for seconds in _best_stage_seconds(trials)] for trials in columns.values()]
    lines = [f"{'µs for each sample':<18}" + "".join(f"{title:>16}" for title in columns)]
    for stage, *seconds in zip(STAGES, *best, strict=True):
        lines.append(f"  {stage:<16}" + "".join(f"{value * 1e6:16,.1f}" for value in seconds))
    return [*lines, f"{'samples a second':<18}" + "".join(f"{1 / sum(seconds):16,.0f}" for seconds in best)]
