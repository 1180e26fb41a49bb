"""Makes the batch that a `BatchSpec` describes, by lowering it in chunks for a back end to run."""

import contextlib
import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.backend import Backend, Share, UnsupportedBatchError, unshared
from rocal_py.engine.batch import new_batch
from rocal_py.engine.collate import Collator, Contents, Positions
from rocal_py.engine.costs import ChunkTimer, Costs
from rocal_py.engine.cpu_backend import CpuBackend
from rocal_py.engine.error_policy import BadFiles, replace_bad_ids, replace_bad_samples
from rocal_py.engine.forecast import forecast, is_worth_forecasting
from rocal_py.engine.info import Info
from rocal_py.engine.sampler import Sampler
from rocal_py.engine.spec import BatchResult, BatchSpec
from rocal_py.engine.split import Split
from rocal_py.engine.stats import Stats
from rocal_py.errors import DataError, StorageError
from rocal_py.graph.lowering import Lowering
from rocal_py.graph.nodes import Graph
from rocal_py.lowering.annotations.instances import BOX_COUNTS, instances_of
from rocal_py.lowering.chunk import Chunk, Column
from rocal_py.parameters.stream import Ids, Samples, Stream
from rocal_py.plan.plan import Plan
from rocal_py.sources.base import Source
from rocal_py.sources.clips import ClipSource, VideoSource
from rocal_py.system.buffers import Allocate, BufferPool

PLANNING_SECONDS = 0.025
"""The longest that a thread should spend on a chunk before others can help, or the chunk can be dropped."""

_FIRST_CHUNK = 8  # samples, until some have been timed
_LEAST_SECONDS, _MOST_SECONDS = 0.008, 0.05  # of a chunk's work, for each thread that shares it
_AMORTIZING_SAMPLES = 64  # lowering so many costs little more than lowering one
_LONGEST_SECONDS = 0.2
_BYTES_FOR_A_THREAD = 2**25  # of the batches that are joined
_MOST_JOINED = 2**13  # samples; more plan no faster, and one thread would plan a whole epoch of small images


class ChunkRows(NamedTuple):
    """The samples of a batch that make up one chunk."""

    positions: Positions
    groups: NDArray[np.int32]
    """See `Plan`. A group is one sample, or a pair if the graph mixes samples."""

    @staticmethod
    def joined(batches: Sequence["ChunkRows"]) -> "ChunkRows":
        """Returns the rows of some whole batches, end to end."""
        positions, groups = [], []
        row_count = group_count = 0
        for batch in batches:
            positions.append(batch.positions + row_count)
            groups.append(batch.groups + group_count)
            row_count += len(batch.positions)
            group_count += int(batch.groups[-1]) + 1
        return ChunkRows(np.concatenate(positions), np.concatenate(groups))


@dataclass
class Job:
    """A batch that is being made."""

    spec: BatchSpec
    backend: Backend
    collator: Collator
    allocate: Allocate
    bad_files: dict[int, str] = field(default_factory=dict)
    parameter_draws: dict[str, Any] = field(default_factory=dict)
    error: Exception | None = None
    """What kept `run_whole`, or a worker, from making it."""
    is_in_epoch: bool = True
    """False for a preview or a replay, which must leave the clip cache as it is."""


class BatchMaker:
    """Makes batches of one graph. A batch depends on its spec alone, and not on what was made before.

    `make_batch` does it all on one thread. An executor that shares a batch between threads calls `start`,
    then `run` for each of the `chunks` on any thread or else `run_whole`, and then `finish`.
    """

    def __init__(self, graph: Graph, source: Source, sampler: Sampler, backend: Backend) -> None:
        self.graph = graph
        self.source = source
        self.sampler = sampler
        self.backend = backend
        self.buffers = BufferPool()
        """The memory of batches that the caller has dropped."""
        self.fuse = True
        """See `Plan.fuse`."""
        self.costs = Costs()
        self._spare_tables: list[NDArray[np.uint8]] = []
        """The memory of finished plans: a large table is slow to grow and to fault in."""
        self._rows_per_sample = graph.rows_per_sample(source)
        self._forecasts = isinstance(source, VideoSource) and is_worth_forecasting(
            graph, source, sampler, backend.settings
        )

    def make_batch(self, spec: BatchSpec) -> BatchResult:
        """Makes a whole batch on the calling thread.

        Raises:
            DataError: A sample is bad and `spec.on_error` is "raise", or too many are.
            OpError: A user's function has raised.
        """
        job = replace(self.start(spec), is_in_epoch=False)
        self._run_chunks(job, unshared)
        return self.finish(job)

    def chunk_size(self, threads: int, serial_seconds: float = 0.0) -> int:
        """Returns how many samples to lower in one call, where so many threads share the work.

        A chunk keeps them all busy for longer than the `serial_seconds` for which the next must wait.
        """
        costs = self.costs
        if self.graph.is_audio:  # only a whole batch knows how far to pad; threads share its groups
            return self.backend.settings.batch_size
        if not costs.seconds:
            return _FIRST_CHUNK
        seconds = max(PLANNING_SECONDS, threads * min(max(2 * serial_seconds, _LEAST_SECONDS), _MOST_SECONDS))
        size = max(seconds / costs.seconds, min(_AMORTIZING_SAMPLES, _LONGEST_SECONDS / costs.seconds))
        size = min(size, seconds / (costs.planning_seconds or costs.seconds))
        joinable = min(max(threads, 4) * _BYTES_FOR_A_THREAD / max(costs.output_bytes, 1), _MOST_JOINED)
        return math.ceil(min(size, max(joinable, self.backend.settings.batch_size)))

    def batches_together(self, samples: int) -> int:
        """Returns how many batches `run_whole` should get at a time, for a chunk of about so many samples."""
        backend = self.backend
        # A bad file has its chunk made again, so once there are any, chunks stay small.
        if backend.stats.bad_files or self.graph.keeps_batches_apart(self.graph.snapshot()):
            return 1
        return max(samples // backend.settings.batch_size, 1)

    def start(self, spec: BatchSpec, allocate: Allocate | None = None) -> Job:
        """Begins a batch. `allocate` gives its memory in place of `buffers`."""
        allocate = allocate or self.buffers.allocate
        return Job(spec, self.backend, self.backend.new_collator(len(spec.samples), allocate), allocate)

    def chunks(self, job: Job, size: int) -> Iterator[ChunkRows]:
        """Cuts a batch into chunks of about `size` samples, or into one if it must stay whole."""
        positions, groups = self._rows_of(len(job.spec.samples))
        group_count = int(groups[-1]) + 1
        stays_whole = self.graph.whole_batch or self.graph.is_audio or job.backend.takes_whole_batches
        chunk_count = 1 if stays_whole else max(min(round(len(groups) / size), group_count), 1)
        bounds = groups.searchsorted([group_count * k // chunk_count for k in range(chunk_count + 1)])
        for start, end in itertools.pairwise(bounds.tolist()):
            yield ChunkRows(positions[start:end], groups[start:end] - groups[start])

    def run(self, job: Job, rows: ChunkRows, share: Share = unshared) -> None:
        """Makes one chunk. After a bad sample it starts again, with another in that one's place."""
        bad_files = BadFiles(job.spec.samples[rows.positions], job.backend.settings.max_error_rate)
        while True:
            try:
                self._recycle(self.run_once(job, rows, bad_files.messages, share))
                break
            except DataError as error:
                error.sample = error.sample and error.sample % len(self.source)  # see `SampleFiles`
                if job.spec.on_error == "raise" or error.sample is None or isinstance(error, StorageError):
                    raise
                try:
                    bad_files.add(error, self.epoch_ids(job.spec))
                except DataError:  # no batch will deliver their names now
                    job.backend.stats.note_bad_files(bad_files.messages)
                    raise
            except UnsupportedBatchError as error:
                self._fall_back(job, error)
                self._run_chunks(job, share)
                return
        job.bad_files |= bad_files.messages

    def run_whole(self, jobs: Sequence[Job], share: Share = unshared) -> None:
        """Makes batches of one epoch, as one chunk if they can be. Each job gets its own `error`, if any."""
        spec = jobs[0].spec
        has_own_candidates = self.graph.pulls_others and spec.samples.candidates is not None
        stays_apart = has_own_candidates or self.graph.is_audio
        if len(jobs) > 1 and not (stays_apart or self.graph.keeps_batches_apart(spec.parameters)):
            with contextlib.suppress(Exception):  # making each alone then tells which has failed
                self._run_joined(jobs, share)
                return
        for job in jobs:
            job.collator = job.backend.new_collator(len(job.spec.samples), job.allocate)
            try:
                self._run_chunks(job, share)
            except Exception as error:
                job.error = error

    def run_once(
        self, job: Job, rows: ChunkRows, bad_files: dict[int, str], share: Share = unshared
    ) -> Lowering:
        """Lowers and executes a chunk, with these bad samples replaced."""
        spec, backend = job.spec, job.backend
        samples = spec.samples[rows.positions]
        draw_ids: Callable[[Stream], Ids] = self.sampler.draw_ids
        if bad_files:
            samples = replace_bad_samples(samples, bad_files, self.epoch_ids(spec))
            draw_ids = functools.partial(self._draw_good_ids, bad_files, self.epoch_ids(spec))
        timer, table = ChunkTimer(share), None
        with contextlib.suppress(IndexError):
            table = self._spare_tables.pop()
        with backend.stats.timing("plan"), backend.planning(self._by_row(rows.groups), table) as plan:
            plan.fuse = self.fuse
            chunk = self._chunk(samples, plan)
            if self._forecasts and job.is_in_epoch:
                # A copy shares the chunk's lists, and does not make the chunk refer to itself.
                chunk.forecast = functools.partial(forecast, self.graph, replace(chunk), spec.parameters)
            lowering = Lowering(self.graph, chunk, spec.parameters, backend, draw_ids).lower(self.graph.live)
            self._collate(lowering, job.collator, rows.positions)
            backend.execute(chunk, job.collator, timer.share)
        self.costs.add(len(samples), *timer.stop())
        self.costs.output_bytes = sum(job.collator.sample_bytes.values())
        if rows.positions[-1] == len(spec.samples) - 1:
            job.parameter_draws = lowering.parameter_draws
        return lowering

    def run_tail(self, job: Job, split: Split, contents: Contents) -> None:
        """Makes a batch from what a worker has made of the split graph's head."""
        spec, backend = job.spec, job.backend
        slots = dict(contents.slots)
        made = {name: slots.pop(slot) for slot, name in enumerate(split.head.results)}
        rows = self._rows_of(len(spec.samples))
        samples = replace(spec.samples, ids=slots["ids"], occurrences=slots["occurrences"])[rows.positions]
        try:
            with backend.stats.timing("plan"), backend.planning(self._by_row(rows.groups)) as plan:
                chunk = self._chunk(samples, plan)
                lowering = Lowering(split.tail, chunk, spec.parameters, backend, self.sampler.draw_ids)
                split.lower_tail(lowering, made, rows.positions)
                for slot, name in enumerate(self.graph.results):
                    if name in lowering.values:
                        job.collator.place(slot, lowering.values[name], rows.positions)
                    else:
                        slots[slot] = made[name]
                backend.execute(chunk, job.collator)
        except UnsupportedBatchError as error:
            self._fall_back(job, error)
            self.run_tail(job, split, contents)
            return
        job.collator.contents.lengths.update(contents.lengths)  # audio is all of the head, in the same slots
        for key, value in slots.items():  # a worker's arrays may be read-only, and are not pinned
            job.collator.contents.slots[key] = _copied(value, job.allocate)
        job.parameter_draws = {**job.parameter_draws, **lowering.parameter_draws}

    def finish(self, job: Job) -> BatchResult:
        """Returns a batch whose chunks have all run. Call it on the thread that will use the batch."""
        spec, collator = job.spec, job.collator
        samples = replace(spec.samples, ids=collator.take("ids"), occurrences=collator.take("occurrences"))
        padded = spec.padded
        kept = None
        counts = dict(collator.counts)
        if job.bad_files:
            replaced = samples.ids != spec.samples.ids
            if spec.on_error == "skip":
                # Ranks stay in step only if every batch comes, so a wholly bad one keeps a row as padding.
                kept = np.arange(1) if replaced.all() else np.flatnonzero(~replaced)
                padded = padded | replaced
            counts["skipped"] = 0 if kept is None else len(samples) - len(kept)
            counts["replaced"] = int(np.count_nonzero(replaced)) - counts["skipped"]
        outputs = collator.take_outputs(self.graph.outputs, kept)
        side_outputs = {name: collator.take(f"side {name}", kept) for name in self.graph.side_outputs}
        if "boxes" in side_outputs:
            totals = collator.take("box_counts", kept).sum(axis=0).tolist()
            counts |= {f"boxes_{name}": total for name, total in zip(BOX_COUNTS, totals, strict=True)}
        if kept is not None:
            samples, padded = samples[kept], padded[kept]
        delivered = replace(spec, samples=samples, padded=padded.copy())
        batch = new_batch(outputs, Info.of([delivered], side_outputs, self))
        return BatchResult(batch, job.bad_files, job.parameter_draws, counts)

    def lower(self, spec: BatchSpec, groups: NDArray[np.int32] | None = None) -> Lowering:
        """Lowers the samples as one chunk and computes no pixel, to see what they draw.

        By default each sample is a group of its own.
        """
        groups = np.arange(len(spec.samples), dtype=np.int32) if groups is None else groups
        cpu = CpuBackend(self.backend.fetcher, self.backend.settings, Stats())
        chunk = self._chunk(spec.samples, Plan(self._by_row(groups)))
        return Lowering(self.graph, chunk, spec.parameters, cpu, self.sampler.draw_ids).lower(self.graph.live)

    def epoch_ids(self, spec: BatchSpec) -> Ids:
        """Returns this rank's samples in the spec's epoch, from which a bad one's replacement is drawn."""
        if spec.samples.candidates is not None:
            return spec.samples.candidates
        ids = self.sampler.epoch(spec.samples.epoch, spec.samples.seed).ids
        return ids if len(ids) else self.sampler.pool

    def paths_of(self, ids: Ids) -> list[str]:
        """See `Info.paths`."""
        return self.source.names(ids)

    def draws_of(self, spec: BatchSpec) -> dict[str, Any]:
        """See `Info.draws`."""
        return self.lower(spec).report()

    def batch_index_of(self, samples: Samples) -> int:
        """Returns the place in its epoch of the batch that holds the first sample; 0 if none does."""
        epoch = self.sampler.epoch(samples.epoch, samples.seed)
        place = epoch.place_of(int(samples.ids[0]), int(samples.occurrences[0]))
        return place[0] if place else 0

    def _recycle(self, lowering: Lowering) -> None:
        self._spare_tables.append(lowering.chunk.plan.memory)

    def _rows_of(self, count: int) -> ChunkRows:
        """Returns a whole batch of so many samples as one chunk."""
        positions, groups = np.arange(count), np.arange(count, dtype=np.int32)
        if self.graph.pairs and (half := count // 2):
            # MixUp mixes sample i with sample i + count // 2, because a sample's repeats are side by side.
            positions[: 2 * half] = positions[: 2 * half].reshape(2, half).T.ravel()
            groups = np.minimum(groups // 2, half - 1)
        return ChunkRows(positions, groups)

    def _by_row(self, groups: NDArray[np.int32]) -> NDArray[np.int32]:
        return groups.repeat(self._rows_per_sample)

    def _chunk(self, samples: Samples, plan: Plan) -> Chunk:
        """Returns an empty chunk. A clip gets a row for each frame."""
        rows = samples.by_frame(self._rows_per_sample) if isinstance(self.source, ClipSource) else samples
        return Chunk(rows, self.source, plan, self._rows_per_sample)

    def _run_chunks(self, job: Job, share: Share) -> None:
        for rows in self.chunks(job, 2 * self.chunk_size(1)):
            self.run(job, rows, share)

    def _run_joined(self, jobs: Sequence[Job], share: Share) -> None:
        """Makes batches as one chunk."""
        spec = BatchSpec.joined([job.spec for job in jobs])
        joined = replace(jobs[0], spec=spec, collator=self.backend.join([job.collator for job in jobs]))
        rows = ChunkRows.joined([self._rows_of(len(job.spec.samples)) for job in jobs])
        lowering = self.run_once(joined, rows, {}, share)
        self._recycle(lowering)
        for job, end in zip(jobs, itertools.accumulate(len(job.spec.samples) for job in jobs), strict=True):
            job.parameter_draws = {
                name: drawn[end * self._rows_per_sample - 1] if np.ndim(drawn) else drawn
                for name, drawn in lowering.parameter_draws.items()
            }

    def _collate(self, lowering: Lowering, collator: Collator, positions: Positions) -> None:
        graph, values, samples = self.graph, lowering.values, lowering.chunk.samples
        for slot, name in enumerate(graph.results):
            collator.place(slot, values[name], positions)
        for side_output, name in graph.side_outputs.items():
            collator.place(f"side {side_output}", values[name], positions)
        if boxes := graph.side_outputs.get("boxes"):
            collator.place("box_counts", Column(instances_of(values[boxes].image).box_counts()), positions)
        collator.place("ids", Column(samples.ids), positions)
        collator.place("occurrences", Column(samples.occurrences), positions)

    def _draw_good_ids(self, bad_files: dict[int, str], epoch_ids: Ids, stream: Stream) -> Ids:
        return replace_bad_ids(self.sampler.draw_ids(stream), stream, bad_files, epoch_ids)

    def _fall_back(self, job: Job, cause: UnsupportedBatchError) -> None:
        """Moves a batch to the back end's fallback. It was one chunk, so no other thread has it."""
        assert job.backend.fallback
        job.backend = job.backend.fallback
        job.backend.explain(f"a batch ran on the CPU, and was uploaded: {cause}")
        job.collator = job.backend.new_collator(len(job.spec.samples), job.allocate)


def _copied(value: Any, allocate: Allocate) -> Any:
    if not isinstance(value, np.ndarray):
        return copy.deepcopy(value)
    array = allocate(value.shape, value.dtype.name)
    array[...] = value
    return array
