"""Measures what a sample costs, so that executors can size their chunks and `auto` can choose one."""

import time

from rocal_py.engine.backend import RunGroups, Share
from rocal_py.system.forking import Lock

_MEASURED_SECONDS = 0.02
"""Some sandboxes count CPU time in steps of 10 ms, so shorter chunks are summed."""


class Costs:
    """The CPU time and the memory that a sample took lately. Until that is known, all are 0."""

    def __init__(self) -> None:
        self.planning_seconds = 0.0
        """On the thread that lowered its chunk, before others could help."""
        self.running_seconds = 0.0
        self.output_bytes = 0.0
        self._sums = [0.0, 0.0, 0.0]
        self._lock = Lock()

    @property
    def seconds(self) -> float:
        """All of a sample's CPU time."""
        return self.planning_seconds + self.running_seconds

    @property
    def planning_share(self) -> float:
        """The share of `planning_seconds` in that."""
        return self.planning_seconds / self.seconds if self.seconds else 1.0

    def add(self, samples: int, planning: float, running: float) -> None:
        """Takes the seconds of a chunk."""
        with self._lock:
            sums = [
                total + part for total, part in zip(self._sums, (samples, planning, running), strict=True)
            ]
            is_enough = sums[1] + sums[2] >= _MEASURED_SECONDS
            if is_enough or not self.seconds:
                self.planning_seconds, self.running_seconds = sums[1] / sums[0], sums[2] / sums[0]
            self._sums = [0.0, 0.0, 0.0] if is_enough else sums


class ChunkTimer:
    """Times one chunk's CPU, from now on, on all the threads that `share` gives parts of it to."""

    def __init__(self, share: Share) -> None:
        self._share = share
        self._planning = -time.thread_time()
        self._parts: list[float] = []

    def share(self, run_groups: RunGroups, groups: int) -> None:
        """See `Share`."""

        def timed(first: int, end: int) -> None:
            start = time.thread_time()
            run_groups(first, end)
            self._parts.append(time.thread_time() - start)

        self._planning += time.thread_time()
        self._share(timed, groups)
        self._planning -= time.thread_time()

    def stop(self) -> tuple[float, float]:
        """Returns the seconds of planning and of running."""
        return self._planning + time.thread_time(), sum(self._parts)
