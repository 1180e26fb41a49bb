"""`executor: auto`, which starts on threads, and moves to processes if the GIL keeps the caller waiting.

A process has only a copy of the user's functions and data. So it is trusted only while it makes the same
bytes as this process does, and whatever keeps processes from working just leaves the pipeline on threads.
"""

import itertools
import logging
import math
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import xxhash

from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.executors.base import Executor, PendingBatch, Window
from rocal_py.engine.executors.remote import RemoteExecutor
from rocal_py.engine.executors.threads import ThreadExecutor
from rocal_py.engine.executors.workers import Workers
from rocal_py.engine.spec import BatchResult, BatchSpec
from rocal_py.engine.stats import STAGES
from rocal_py.errors import RocalError, WorkerError
from rocal_py.parameters.stream import Ids, Samples
from rocal_py.system.buffers import Allocate

PATIENCE_SECONDS = 2.0
"""The caller must have waited so long in all before processes start, unless an epoch is long."""
CHECK_SECONDS = 5.0
"""How often the bytes of a pipeline with the user's own objects are compared."""

_SHORT_SECONDS, _LONG_SECONDS = 0.25, 5.0  # of an epoch
_MIN_USED_SHARE = 0.85
_WATCH_SECONDS = 0.3
_MIN_WAITING_SHARE = 0.1
_MIN_GIL_DEMAND = 0.3
"""Threads lose little while, together, they want the GIL for less than this share of the time."""
_BUSY_SHARE = 0.93
_FEW_THREADS = 4
_MIN_GIL_DEMAND_OF_FEW = 0.8
"""Few threads seldom want it at the same moment, and so can want it for longer."""
_CHECKED_SAMPLES = 32
_FAILS_ONLY_THERE = "a worker fails where this process does not"


class _Totals(NamedTuple):
    """Running totals at one moment, in seconds."""

    waiting: float
    caller: float
    stages: float
    compiled: float
    cpu: float
    samples: float


class Choice:
    """What `auto` has found out about a pipeline. It lasts from epoch to epoch."""

    def __init__(self, maker: BatchMaker, workers: Workers) -> None:
        self.maker = maker
        self.workers = workers
        self.obstacle = ""
        """Why the pipeline stays on threads for good, if it does."""
        self.is_verified = False
        self.checking_seconds = 0.0
        """That the caller has spent on comparing bytes."""
        self.uses_processes = False
        """Whether the latest batch went to them."""
        self._bad_here: set[int] = set()
        """The samples that workers have passed over, and that have proved bad in this process too."""
        self._has_started = False
        self._since: _Totals | None = None
        self._starved_seconds = 0.0

    def processes_are_ready(self, threads: int, copies: bool, spec: BatchSpec) -> bool:
        """Watches the threads, and starts processes in the background once those would be faster."""
        if not self._has_started and self._threads_fall_short(threads):
            self._has_started = True
            arguments = threads, copies, [_first_samples(spec)]
            threading.Thread(target=self._start, args=arguments, name="rocal_py start", daemon=True).start()
        if (pool := self.workers.pool) and pool.failure:
            self.give_up(pool.failure)
        return bool(pool and not self.obstacle and (self.is_verified or pool.ready == pool.count))

    def give_up(self, cause: object) -> None:
        """Keeps the pipeline on threads from now on."""
        if self.obstacle:
            return
        self.obstacle = str(cause) or repr(cause)
        logging.getLogger("rocal_py").warning(
            "rocal_py: worker processes would be faster, but the pipeline stays on threads: %s", cause
        )
        if self.workers.pool:
            self.workers.pool.close()

    def confirm_bad(self, bad_files: Mapping[int, str], spec: BatchSpec) -> None:
        """Gives up if a sample that a worker's copy of the user's objects has failed on is good here."""
        if not (bad_files and self.workers.has_users_objects):
            return
        batch = spec.samples
        for sample in bad_files.keys() - self._bad_here:
            alone = Samples.single(batch.seed, sample, batch.epoch, 0, batch.step)
            try:
                self.maker.make_batch(BatchSpec(alone, np.zeros(1, bool), spec.parameters))
            except Exception:
                self._bad_here.add(sample)
            else:
                self.give_up(f"{_FAILS_ONLY_THERE}: {bad_files[sample]}")
                return

    def _start(self, threads: int, copies: bool, rehearsal: Sequence[BatchSpec]) -> None:
        try:
            self.workers.assignment(threads, copies, rehearsal)
        except (RocalError, OSError) as error:
            self.give_up(error)

    def _threads_fall_short(self, threads: int) -> bool:
        """Whether the caller has long been waiting for threads that Python holds back."""
        totals = self.maker.backend.stats.totals
        stages = sum(totals[stage] for stage in STAGES)
        now = _Totals(
            totals["waiting"],
            totals["caller"],
            stages,
            totals["compiled"],
            time.process_time(),
            totals["samples"],
        )
        if not self._since:
            self._since = now if totals["batches"] > 1 else None  # the first may have compiled kernels
            return False
        lately = _Totals(*np.subtract(now, self._since))
        if (seconds := lately.waiting + lately.caller) < _WATCH_SECONDS or not lately.stages:
            return False
        self._since = now
        sampler, reader = self.maker.sampler, self.maker.backend.fetcher.reader
        epoch_seconds = sampler.sample_count(0) * seconds / max(lately.samples, 1)
        gil_demand = threads * (1 - lately.compiled / lately.stages)
        cores_are_busy = lately.cpu > _BUSY_SHARE * threads * seconds
        # A process makes whole batches, so some are idle at the end of a short epoch.
        used_share = sampler.steps / (threads * math.ceil(sampler.steps / threads))
        if (
            lately.waiting < _MIN_WAITING_SHARE * seconds
            or gil_demand < (_MIN_GIL_DEMAND_OF_FEW if threads <= _FEW_THREADS else _MIN_GIL_DEMAND)
            or cores_are_busy
            or used_share * max(gil_demand, 1) < _MIN_USED_SHARE
            or epoch_seconds < _SHORT_SECONDS
            or (reader.is_slow and "://" in reader.source.name(0))  # local reads may be waiting for the GIL
        ):
            return False
        patience = 2 * _WATCH_SECONDS if epoch_seconds > _LONG_SECONDS else PATIENCE_SECONDS
        self._starved_seconds += min(lately.waiting, patience / 2)  # one long stall is no sign
        return self._starved_seconds >= patience


class AutoExecutor(Executor):
    """Gives each batch to threads or to processes. The arguments are those of `ThreadExecutor`."""

    def __init__(self, choice: Choice, threads: int, allocate: Allocate | None = None) -> None:
        super().__init__()
        self._choice = choice
        self._threads = threads
        self._allocate = allocate
        self._local = ThreadExecutor(choice.maker, threads, allocate)
        self._remote: RemoteExecutor | None = None
        self._current: Executor = self._local
        self._check: _Check | None = None
        self._parameters: Any = None
        self._calm_batches = math.inf
        """Submitted since the parameters last changed."""

    def window(self) -> Window:
        return self._current.window()

    def submit(self, specs: Sequence[BatchSpec]) -> Sequence[PendingBatch]:
        if self._parameters not in (None, specs[0].parameters):
            self._calm_batches = 0
        self._parameters = specs[0].parameters
        self._calm_batches += len(specs)
        # Threads redo a batch together, where one process would do it alone, so they follow updates faster.
        is_calm = self._calm_batches > 8 * self._threads
        remote = self._trusted_remote(specs[0]) if is_calm else None
        self._choice.uses_processes = remote is not None
        is_moving = self._current is self._local
        self._current = remote or self._local
        if not (remote and self._check):
            return self._local.submit(specs)
        # A lot that was sized for all the threads would keep one worker for long, and the others waiting.
        lots = [[spec] for spec in specs] if is_moving else [specs]
        batches = itertools.chain.from_iterable(map(remote.submit, lots))
        return [_RedoableBatch(batch, self._choice, self._local, self._check) for batch in batches]

    def read_ahead(self, ids: Ids) -> None:
        self._current.read_ahead(ids)

    def close(self, timeout: float) -> None:
        self._local.close(timeout)
        if self._remote:
            self._remote.close(timeout)

    def _trusted_remote(self, spec: BatchSpec) -> RemoteExecutor | None:
        choice, copies = self._choice, self._allocate is not None
        if not choice.processes_are_ready(self._threads, copies, spec):
            return None
        try:
            if not self._remote:
                assignment = choice.workers.assignment(self._threads, copies)
                self._remote = RemoteExecutor(choice.maker, assignment, self._threads, self._allocate)
        except (WorkerError, OSError) as error:
            choice.give_up(error)
            return None
        if not self._check or self._check.has_expired:
            self._check = _Check(choice, self._remote, _first_samples(spec))
        if not choice.is_verified:
            self._check.settle()
        return self._remote if choice.is_verified and not choice.obstacle else None


class _Check:
    """A comparison of a few samples from a worker with this process's own, if one is needed.

    Workers go on meanwhile, but none of the batches that are submitted after it is delivered before it.
    """

    def __init__(self, choice: Choice, remote: RemoteExecutor, spec: BatchSpec) -> None:
        self._choice = choice
        can_change = choice.workers.has_users_objects
        self._pending = remote.submit([spec])[0] if can_change or not choice.is_verified else None
        self._expiry = self._now() + CHECK_SECONDS if can_change else math.inf

    @property
    def has_expired(self) -> bool:
        """Whether it is time for another."""
        return self._now() >= self._expiry

    def settle(self) -> None:
        """Makes the samples here, and gives up on processes unless they are the same. It does so once."""
        pending, self._pending = self._pending, None
        if pending:
            start = time.monotonic()
            self._compare(pending)
            self._choice.checking_seconds += time.monotonic() - start

    def _now(self) -> float:
        """Returns a time that stands still during checks, so that slow ones leave time for batches."""
        return time.monotonic() - self._choice.checking_seconds

    def _compare(self, pending: PendingBatch) -> None:
        try:
            expected = self._choice.maker.make_batch(pending.spec).batch
        except Exception:  # the batch itself will raise that, and the next one is compared instead
            self._expiry = -math.inf
            return
        try:
            pending.wait()
        except Exception as error:
            self._choice.give_up(f"{_FAILS_ONLY_THERE}: {error}")
            return
        if _contents(pending.result().batch) == _contents(expected):
            self._choice.is_verified = True
        else:
            self._choice.give_up(
                "a worker makes other bytes, so your function or data set has its own state or randomness; "
                "give `executor: processes` if copies of it will do"
            )


class _RedoableBatch(PendingBatch):
    """A batch that is with a worker. Threads make it again if the worker fails, or is no longer trusted."""

    def __init__(self, remote: PendingBatch, choice: Choice, local: ThreadExecutor, check: _Check) -> None:
        self.spec = remote.spec
        self._pending = remote
        self._choice = choice
        self._local = local
        self._check = check
        self._result: BatchResult | None = None

    def wait(self) -> None:
        if self._result:
            return
        self._check.settle()
        failure = ""
        try:
            if not self._choice.obstacle:
                self._choice.confirm_bad(self._receive().bad_files, self.spec)
        except Exception as error:
            failure = f"{_FAILS_ONLY_THERE}: {error}"
        if failure or self._choice.obstacle:
            self._result = None
            (self._pending,) = self._local.submit([self.spec])
            self._receive()  # an error that is not the worker's own is raised here
            self._choice.give_up(failure)

    def result(self) -> BatchResult:
        assert self._result
        result, self._result = self._result, None
        return result

    def cancel(self) -> None:
        self._pending.cancel()

    def _receive(self) -> BatchResult:
        self._pending.wait()
        self._result = self._pending.result()
        return self._result


def _first_samples(spec: BatchSpec) -> BatchSpec:
    return replace(spec, samples=spec.samples[:_CHECKED_SAMPLES], padded=spec.padded[:_CHECKED_SAMPLES])


def _contents(value: Any) -> Any:
    """Returns a batch's outputs in a form that `==` compares, also where they hold NaN or any object."""
    if isinstance(value, Mapping):
        return {key: _contents(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_contents, value)]
    if isinstance(value, str | bytes | int | set | frozenset | None):
        return value
    if not hasattr(value, "dtype"):
        return cloudpickle.dumps(value)
    array = np.asarray(value)
    if array.dtype.hasobject:
        return _contents(array.tolist())
    return array.shape, xxhash.xxh3_128_digest(array.tobytes())
