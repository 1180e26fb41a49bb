"""Times one contender in a process of its own, so that it shares no threads, caches or lock with another."""

import contextlib
import dataclasses
import gc
import itertools
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch

from benchmarks.loaders.checks import check_epoch
from benchmarks.loaders.contenders import Contender
from benchmarks.loaders.data import list_pictures, replicate
from benchmarks.loaders.jobs import JOBS
from benchmarks.loaders.work import Loader, Work
from rocal_py.engine.executors.auto import PATIENCE_SECONDS

_IDLE_WINDOW = 0.05  # seconds
_TIMEOUT = 30
_DRAINING_SECONDS = 0.2  # Far longer than it takes to hand over batches that are ready.
_SETTLING_SECONDS = 2 * PATIENCE_SECONDS
_WARMING_EPOCHS = 2  # One fills the decoded cache, and one the memory of the batches that then come faster.
_EPOCHS_FOR_A_REPEAT = 4  # An epoch of repeats sees only a part of the files.
_PRELOADED = [__name__, "rocal_py.pipeline", "albumentations", "timm.data"]  # If they are installed.


class Run(NamedTuple):
    images_per_second: float
    cores_busy: float
    executor: str = ""  # The one that rocal_py ended on.


def cpu_seconds() -> float:
    """Used by this process and its descendants, living or not."""
    seconds = 0.0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds + sum(psutil.Process().cpu_times()[2:4]) + time.process_time()


class _CpuMeter:
    def __init__(self, clock: Callable[[], float] = cpu_seconds) -> None:
        self._clock = clock
        self._used, self._start = clock(), time.perf_counter()

    def cores_busy(self) -> float:
        return (self._clock() - self._used) / (time.perf_counter() - self._start)


def _wait_until_idle() -> None:
    """Let prefetching end, so that it takes nothing from the next contender."""
    for _ in range(round(_TIMEOUT / _IDLE_WINDOW)):
        meter = _CpuMeter(lambda: cpu_seconds() - time.thread_time())  # Watching many workers is work too.
        time.sleep(_IDLE_WINDOW)
        if meter.cores_busy() < 0.1:
            return
    raise TimeoutError("it keeps using the CPU while nobody takes its batches")


def _copy_of(work: Work, scratch: str, share: slice = slice(None)) -> Work:
    """The work on new copies of its files, which no cache of any contender has seen."""
    pictures = list_pictures(work.folder)[share]
    return dataclasses.replace(work, folder=replicate(pictures, len(pictures), Path(scratch, "pictures")))


class Trial:
    """A contender at one piece of work: warmed up once, then timed any number of times."""

    def __init__(self, contender: Contender, work: Work, number: int = 0) -> None:
        """`number` says which of an independent contender's processes this is."""
        if contender.independent:
            work = _copy_of(work, tempfile.mkdtemp(dir=work.scratch), slice(number, None, work.threads))
            work = dataclasses.replace(work, threads=1)
        self._contender = contender
        self._work = work
        self._epoch = len(list_pictures(work.folder)) // work.batch_size
        self._loader = contender.open_loader(work)
        self._batches: Iterator[object] = itertools.chain.from_iterable(itertools.repeat(self._loader))

    def warm_up(self) -> None:
        """Check an epoch, fill the caches, and let `executor: auto` make its choice."""
        job, start = JOBS[self._work.job], time.perf_counter()
        check_epoch(
            self._loader, self._work, job.sides, job.shuffled, job.repeats, job.labelled, job.normalised
        )
        if self._contender.executor == "auto" and not self._contender.is_peer:
            self._settle(start)
        if not (self._contender.is_peer or self._contender.uncached):
            self._take(self._epoch * (_WARMING_EPOCHS + _EPOCHS_FOR_A_REPEAT * (job.repeats - 1)))
        _wait_until_idle()

    def _settle(self, start: float) -> None:
        """Take batches until processes make them, or until `auto` has had its time and is starting none."""
        while self._executor(self._loader) == "threads":
            seconds = time.perf_counter() - start
            if seconds > _SETTLING_SECONDS and not psutil.Process().children():
                return
            if seconds > _SETTLING_SECONDS + _TIMEOUT:
                raise TimeoutError("its worker processes have not taken over")
            self._take(self._epoch)

    def run_steadily(self, seconds: float) -> Run:
        """Time whole epochs of batches, restarts included, with nothing prefetched while idle.

        Independent processes stop at any batch, so that none has the machine to itself at the end.
        """
        if self._contender.independent or self._contender.prefetches_across_epochs:
            self._take_for(_DRAINING_SECONDS, 1)
        meter = _CpuMeter()
        rate = self._take_for(seconds, 1 if self._contender.independent else self._epoch)
        run = Run(rate, meter.cores_busy(), self._executor(self._loader))
        _wait_until_idle()
        return run

    def run_from_cold(self, epochs: int) -> Run:
        """A new loader, over files that it has not cached. Starting its threads or workers is timed too."""
        with tempfile.TemporaryDirectory(dir=self._work.scratch) as scratch:
            work = self._work if self._contender.uncached else _copy_of(self._work, scratch)
            loader = self._contender.open_loader(work)
            meter, start = _CpuMeter(), time.perf_counter()
            images = sum(len(batch[-1]) for _ in range(epochs) for batch in loader)
            run = Run(images / (time.perf_counter() - start), meter.cores_busy(), self._executor(loader))
            _wait_until_idle()
            del loader
            gc.collect()  # Its workers end now, and not during another's run.
        return run

    def _take(self, batches: int) -> None:
        for _ in range(batches):
            next(self._batches)

    def _take_for(self, seconds: float, stride: int) -> float:
        """Take `stride` batches at a time until the time is up. Returns the images per second."""
        start, batches, elapsed = time.perf_counter(), 0, 0.0
        while not batches or elapsed < seconds:
            self._take(stride)
            batches, elapsed = batches + stride, time.perf_counter() - start
        return batches * self._work.batch_size / elapsed

    def _executor(self, loader: Loader) -> str:
        return "" if self._contender.is_peer else loader.pipe.stats()["executor"]


def _prepare_process() -> None:
    multiprocessing.set_start_method("fork", force=True)  # The peers' workers start as they do for users.
    torch.set_num_threads(1)


def new_process() -> ProcessPoolExecutor:
    """One that has the libraries imported, and has run nothing."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    return ProcessPoolExecutor(1, context, _prepare_process)


_trials: list[Trial] = []  # The one trial of a contender's process.


def _begin_trial(*arguments: Any) -> None:
    _trials.append(Trial(*arguments))


def _call(method: Callable, *arguments: Any) -> Any:
    return method(_trials[0], *arguments)


def _end_trial() -> None:
    _trials.clear()
    gc.collect()


class RemoteTrial:
    """A `Trial` in its own process, or one in each of several. It starts opening its loader at once."""

    def __init__(self, contender: Contender, work: Work) -> None:
        self._processes = [new_process() for _ in range(work.threads if contender.independent else 1)]
        self.opening: list[Future[None]] = [
            process.submit(_begin_trial, contender, work, number)
            for number, process in enumerate(self._processes)
        ]

    def warm_up(self) -> None:
        self._everywhere(Trial.warm_up)

    def run(self, seconds: float, first_epochs: int | None) -> Run:
        call = (Trial.run_from_cold, first_epochs) if first_epochs else (Trial.run_steadily, seconds)
        rates, cores, executors = zip(*self._everywhere(*call), strict=True)
        return Run(sum(rates), sum(cores), executors[0])

    def close(self) -> None:
        for process in self._processes:
            with contextlib.suppress(RuntimeError):  # It has died.
                process.submit(_end_trial)
        # Side by side, since each takes a while to exit.
        with ThreadPoolExecutor(len(self._processes)) as threads:
            threads.map(ProcessPoolExecutor.shutdown, self._processes)

    def _everywhere(self, *call: Any) -> list[Any]:
        return [done.result() for done in [process.submit(_call, *call) for process in self._processes]]
