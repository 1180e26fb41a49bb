"""Times one contender in a process of its own, so that it shares no threads, caches or lock with another."""

import collections
import dataclasses
import functools
import itertools
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from benchmarks.loaders.checks import check_epoch
from benchmarks.loaders.contenders import Contender
from benchmarks.loaders.data import list_pictures, replicate
from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.work import Work

_IDLE_WINDOW = 0.1  # seconds
_IDLE_TIMEOUT = 30
_WARMING_EPOCHS = 4  # For each further repeat: an epoch of repeats sees only a part of the files.


class Run(NamedTuple):
    images_per_second: float
    cores_busy: float


def _cpu_seconds() -> float:
    """Used by this process and its workers."""
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


class _Stopwatch:
    def __init__(self) -> None:
        self._cpu_start = _cpu_seconds()
        self._start = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def stop(self, images: int) -> Run:
        seconds = self.seconds
        return Run(images / seconds, (_cpu_seconds() - self._cpu_start) / seconds)


def _wait_until_idle() -> None:
    """Let prefetching end, so that it takes nothing from the next contender."""
    for _ in range(round(_IDLE_TIMEOUT / _IDLE_WINDOW)):
        watch = _Stopwatch()
        time.sleep(_IDLE_WINDOW)
        if watch.stop(0).cores_busy < 0.05:
            return
    raise TimeoutError("it keeps using the CPU while nobody takes its batches")


class Trial:
    """A contender at one piece of work: checked once, then timed any number of times."""

    def __init__(self, contender: Contender, work: Work) -> None:
        self._contender = contender
        self._work = work
        self._images = len(list_pictures(work.folder))
        job = JOBS[work.job]
        self.finding = job.check(contender.open_loader, work)
        self._loader = contender.open_loader(work)
        check_epoch(
            self._loader, work, job.sides, job.shuffled, job.repeats, job.labelled
        )  # It also compiles, and fills caches.
        for _ in range(_WARMING_EPOCHS * (job.repeats - 1) * (contender.mode in ("index", "decoded"))):
            collections.deque(self._loader, 0)
        self._batches: Iterator[object] = itertools.chain.from_iterable(itertools.repeat(self._loader))
        _wait_until_idle()

    def run(self, seconds: float) -> Run:
        epochs = self._contender.first_epochs
        run = self._run_from_cold(epochs) if epochs else self._run_steadily(seconds)
        _wait_until_idle()
        return run

    def _run_steadily(self, seconds: float) -> Run:
        """Drain what was prefetched while idle, then time whole epochs of batches, restarts included."""
        batches = self._images // self._work.batch_size
        self._take(batches // 2)
        watch, epochs = _Stopwatch(), 0
        while not epochs or watch.seconds < seconds:
            self._take(batches)
            epochs += 1
        return watch.stop(epochs * self._images)

    def _take(self, batches: int) -> None:
        for _ in range(batches):
            next(self._batches)

    def _run_from_cold(self, epochs: int) -> Run:
        """A new loader over a new copy of the files, which no cache of any contender has seen."""
        with tempfile.TemporaryDirectory(dir=self._work.scratch) as scratch:
            folder = replicate(list_pictures(self._work.folder), self._images, Path(scratch))
            loader = self._contender.open_loader(dataclasses.replace(self._work, folder=folder))
            watch = _Stopwatch()
            images = sum(len(batch[-1]) for _ in range(epochs) for batch in loader)
            run = watch.stop(images)
            _wait_until_idle()
        return run


_trial = functools.cache(Trial)  # The one trial of a contender's process.


def _prepare_process() -> None:
    multiprocessing.set_start_method("fork", force=True)  # The peers' workers start as they do for users.
    torch.set_num_threads(1)


def _finding(contender: Contender, work: Work) -> str:
    return _trial(contender, work).finding


def _run(contender: Contender, work: Work, seconds: float) -> Run:
    return _trial(contender, work).run(seconds)


def _end_trial() -> None:
    _trial.cache_clear()


class RemoteTrial:
    """A `Trial` in its own process. It starts setting up at once."""

    def __init__(self, contender: Contender, work: Work) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__])
        self._process = ProcessPoolExecutor(1, context, _prepare_process)
        self._arguments = contender, work
        self.finding = self._process.submit(_finding, *self._arguments)

    def run(self, seconds: float) -> Run:
        return self._process.submit(_run, *self._arguments, seconds).result()

    def close(self) -> None:
        self._process.submit(_end_trial)
        self._process.shutdown()
