"""Makes batches of given samples. It holds what outlives a pass: caches, buffers and measurements."""

import functools
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Color
from rocal_py.engine.assembly import Assembly, Positions
from rocal_py.engine.batch import Batch, Info, make_batch
from rocal_py.engine.buffers import Allocate, Buffers
from rocal_py.engine.cpu import execute
from rocal_py.engine.faults import Faults
from rocal_py.engine.opening import Opener
from rocal_py.engine.pictures import Pictures
from rocal_py.engine.reading import Storage
from rocal_py.errors import DataError
from rocal_py.forking import Lock
from rocal_py.graph.lowering import Lowering
from rocal_py.graph.nodes import Graph, Snapshot
from rocal_py.graph.settings import Settings
from rocal_py.kernels.plan import Plan
from rocal_py.ops.chunk import Chunk, Picture, Table
from rocal_py.ops.lowering.instances import FATES, instances_of
from rocal_py.parameters.registry import Parameter
from rocal_py.parameters.stream import Ids, Samples, Stream
from rocal_py.sources.base import Source

Part = tuple[Positions, NDArray[np.int32]]
"""A chunk's places in its batch, and its samples' groups."""

STAGES = ("read", "plan", "decode", "kernels")
_BOX_COUNTS = [f"boxes_{fate}" for fate in FATES]


@dataclass
class Job:
    """One batch to make."""

    graph: Graph
    samples: Samples
    padded: NDArray[np.bool_]
    snapshot: Snapshot
    faults: Faults
    assembly: Assembly
    bad: set[int] = field(default_factory=set)
    last_draws: dict[Parameter, Any] = field(default_factory=dict)
    box_counts: dict[str, int] = field(default_factory=dict)

    def parts(self, size: int) -> Iterator[Part]:
        """Chunks of about `size` samples."""
        count = len(self.samples)
        positions, group = np.arange(count), 1
        if self.graph.pairs and count > 1:
            # Partners are half a batch apart, because a sample's repeats are side by side.
            half, group = count // 2, 2
            positions[: 2 * half] = positions[: 2 * half].reshape(2, half).T.ravel()
        groups = np.minimum(np.arange(count, dtype=np.int32) // group, count // group - 1)
        chunks = 1 if self.graph.whole_batch else max(min(round(count / size), count // group), 1)
        cuts = [count // group * k // chunks * group for k in range(chunks)]
        for start, end in itertools.pairwise([*cuts, count]):
            yield positions[start:end], groups[start:end] - groups[start]


class Runner:
    def __init__(self, source: Source, settings: Settings, draw_ids: Callable[[Stream], Ids]) -> None:
        self.source, self.settings, self._draw_ids = source, settings, draw_ids
        self.storage = Storage(source)
        self.buffers = Buffers()
        self.fuse = True
        self.bad_files: dict[int, str] = {}
        self.totals: dict[str, float] = defaultdict(int)
        self.sample_seconds: float | None = None
        """The CPU time that a sample took in the latest chunk."""
        self._pictures: dict[Color, Pictures] = {}
        self._lock = Lock()

    def job(
        self, graph: Graph, samples: Samples, padded: Any, faults: Faults, allocate: Allocate | None
    ) -> Job:
        assembly = Assembly(len(samples), allocate or self.buffers.allocate, self.settings)
        return Job(graph, samples, padded, graph.snapshot(), faults, assembly)

    def run(self, job: Job, part: Part) -> None:
        """Fills a part of a batch. Any thread may call it."""
        bad: set[int] = set()
        while True:
            try:
                self._run(job, part, bad)
                job.bad |= bad
                return
            except DataError as error:
                bad.add(job.faults.pass_over(error))

    def finish(self, job: Job) -> Batch:
        ids, occurrences = job.assembly.take("ids", None), job.assembly.take("occurrences", None)
        samples, kept = replace(job.samples, ids=ids, occurrences=occurrences), None
        padded = job.padded
        if job.bad and self.settings.on_error == "skip":
            usable = np.flatnonzero(ids == job.samples.ids)
            kept = usable if len(usable) else np.arange(1)  # ranks stay in step only if every batch comes
            padded = padded | (ids != job.samples.ids)
        if job.bad:
            skipped = 0 if kept is None else len(ids) - len(kept)
            self.count(skipped=skipped, replaced=int(np.count_nonzero(ids != job.samples.ids)) - skipped)
        taken = (job.assembly.take(slot, kept) for slot in itertools.count())
        outputs = {
            name: next(taken) if isinstance(output, str) else [next(taken) for _ in output]
            for name, output in job.graph.outputs.items()
        }
        carried = {name: job.assembly.take((name,), kept) for name in job.graph.carried}
        if "boxes" in carried:
            fates = job.assembly.take("fates", kept).sum(axis=0).tolist()
            job.box_counts = dict(zip(_BOX_COUNTS, fates, strict=True))
        rows = slice(None) if kept is None else kept
        samples = samples[rows]
        redraw = functools.partial(self._redraw, job.graph, samples, job.snapshot)
        where = samples.ids, samples.occurrences, padded[rows].copy(), samples.epoch
        return make_batch(outputs, Info(*where, carried, lambda: samples.step, self.source.names, redraw))

    def depth(self, threads: int) -> int | None:
        """How many batches to begin ahead, if threads do not share them."""
        return None

    def expect(self, job: Job) -> None:
        """Hears that a job whose parts are done will be finished next."""

    def make(self, graph: Graph, samples: Samples, faults: Faults | None = None, padded: Any = None) -> Batch:
        """A batch, on the caller's own thread."""
        faults = faults or Faults(self.settings._replace(on_error="raise"), samples.ids, {})
        job = self.job(
            graph, samples, np.zeros(len(samples), bool) if padded is None else padded, faults, None
        )
        for part in job.parts(32):
            self.run(job, part)
        return self.finish(job)

    def count(self, **amounts: float) -> None:
        with self._lock:
            for name, amount in amounts.items():
                self.totals[name] += amount

    def stats(self) -> dict[str, Any]:
        totals, caches = self.totals, [pictures.stats() for pictures in self._pictures.copy().values()]
        sums = {
            name: sum(int(one[name]) for one in caches)
            for name in ("hits", "decoded_hits", "misses", "bytes")
        }
        return {
            **{name: totals[name] for name in ("batches", "samples", "skipped", "replaced")},
            "bad_files": {self.source.name(sample): why for sample, why in self.bad_files.copy().items()},
            "boxes": {fate: totals[name] for fate, name in zip(FATES, _BOX_COUNTS, strict=True)},
            "cache": {"mode": caches[0]["mode"] if caches else "none", **sums},
            "seconds": {name: totals[name] for name in (*STAGES, "waiting", "caller")},
            "waiting_share": totals["waiting"] / (totals["waiting"] + totals["caller"] or 1),
        }

    def open_picture(self, color: Color, sample: int) -> Picture:
        return self.pictures(color).open(sample)

    def pictures(self, color: Color) -> Pictures:
        if known := self._pictures.get(color):  # asked for each sample, so it takes no lock
            return known
        settings = self.settings
        folder = Path(settings.cache_dir).expanduser() if settings.cache_dir else None
        with self._lock:
            if color not in self._pictures:
                self._pictures[color] = Pictures(
                    self.storage,
                    color,
                    cache=settings.cache,
                    cache_size=settings.cache_size,
                    cache_dir=folder,
                )
            return self._pictures[color]

    def _run(self, job: Job, part: Part, bad: set[int]) -> None:
        (positions, groups), graph = part, job.graph
        start, cpu_start = time.perf_counter(), time.thread_time()

        def draw_ids(stream: Stream) -> Ids:
            return job.faults.replaced(stream, self._draw_ids(stream), bad)

        samples = job.faults.stand_in(job.samples[positions], bad)
        opener = Opener(samples.ids, self.storage, self.pictures, self.open_picture)
        chunk = Chunk(samples, Plan(groups), self.source, opener.open, draw_ids, execute)
        chunk = self._adapt(job, chunk)
        lowered = Lowering(graph, chunk, job.snapshot).lower(graph.live)
        for slot, name in enumerate(graph.results):
            job.assembly.place(slot, lowered.values[name], positions)
        for carried, name in graph.carried.items():
            job.assembly.place((carried,), lowered.values[name], positions)
        if "boxes" in graph.carried:
            instances = instances_of(lowered.values[graph.carried["boxes"]].image)
            job.assembly.place("fates", Table(instances.fates()), positions)
        job.assembly.place("ids", Table(samples.ids), positions)
        job.assembly.place("occurrences", Table(samples.occurrences), positions)
        if positions[-1] == len(job.samples) - 1:
            job.last_draws = lowered.parameters
        planned = time.perf_counter()
        decoding = self._execute(job, chunk)
        kernels = time.perf_counter() - planned - decoding
        self.count(
            read=opener.seconds, plan=planned - start - opener.seconds, decode=decoding, kernels=kernels
        )
        self.sample_seconds = (time.thread_time() - cpu_start) / len(samples)

    def _adapt(self, job: Job, chunk: Chunk) -> Chunk:
        """Another back end may read and plan in its own way."""
        return chunk

    def _execute(self, job: Job, chunk: Chunk) -> float:
        return execute(chunk, self.fuse)

    def _redraw(self, graph: Graph, samples: Samples, snapshot: Snapshot) -> dict[str, Any]:
        plan = Plan(np.arange(len(samples), dtype=np.int32))
        chunk = Chunk(samples, plan, self.source, self.open_picture, self._draw_ids, execute)
        return Lowering(graph, chunk, snapshot).lower(graph.live).report()
