"""The running totals behind `Pipeline.stats`."""

import contextlib
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from rocal_py.lowering.annotations.instances import BOX_COUNTS
from rocal_py.sources.base import Source
from rocal_py.system.forking import Lock

STAGES = ("read", "plan", "decode", "kernels")
"""The stages of making a chunk, each of which is timed."""


class _Nested(threading.local):
    """Each thread's time in the stages within its current one."""

    seconds = 0.0


class Stats:
    """Counts, seconds and bad files since a pipeline was built. Any thread may add to it."""

    def __init__(self) -> None:
        self.totals: dict[str, float] = defaultdict(int)
        self.bad_files: dict[int, str] = {}
        """The error message of each sample that was passed over."""
        self._nested = _Nested()
        self._lock = Lock()

    def add(self, **amounts: float) -> None:
        """Adds to the totals of these names."""
        with self._lock:
            for name, amount in amounts.items():
                self.totals[name] += amount

    @contextlib.contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Adds the block's time to a stage, less the time of any stage that is timed within it."""
        nested = self._nested
        before = nested.seconds
        nested.seconds = 0.0
        start = time.perf_counter()
        try:
            yield
        finally:
            elapsed = time.perf_counter() - start
            self.add(**{stage: elapsed - nested.seconds})
            nested.seconds = before + elapsed

    def note_bad_files(self, bad_files: Mapping[int, str]) -> None:
        """Records bad files, and warns of each the first time."""
        for sample, message in bad_files.items():
            if sample not in self.bad_files:
                self.bad_files[sample] = message
                logging.getLogger("rocal_py").warning("rocal_py: passing over a bad file: %s", message)

    def report(self, source: Source) -> dict[str, Any]:
        """Returns the totals as `Pipeline.stats` gives them."""
        totals = self.totals
        return {
            **{name: totals[name] for name in ("batches", "samples", "skipped", "replaced")},
            "bad_files": {source.name(sample): message for sample, message in self.bad_files.copy().items()},
            "boxes": {name: totals[f"boxes_{name}"] for name in BOX_COUNTS},
            "seconds": {name: totals[name] for name in (*STAGES, "waiting", "caller")},
            "waiting_share": totals["waiting"] / (totals["waiting"] + totals["caller"] or 1),
        }
