"""Decides how many samples the GPU back end plans and launches together.

The host's cost for a chunk is mostly fixed, so large chunks are faster. They also take GPU memory from the
model. So they grow only while the caller has to wait for its batches.
"""

from rocal_py.engine.backend import Appetite
from rocal_py.engine.gpu.staging import MAX_ARENA_BYTES, MAX_SOURCE_BYTES, StagedBatch
from rocal_py.engine.stats import Stats

MAX_PREFETCH = 16
PINNED_BYTES = 2**31
"""About what the batches that are staged ahead may hold, unless two of them are more."""

_FEWEST_SAMPLES, _MOST_SAMPLES = 256, 1024
_GROWTH = 1.25  # from one chunk to the next
_WAITING_SHARE = 0.1  # of the caller's time, above which chunks grow
_UPLOAD_BYTES = 10**8  # in one block: with room to spare, that fits a pinned block of 128 MiB
_MEMORY_SHARE = 1 / 20  # of the GPU's


class ChunkSizes:
    """Learns from each staged chunk what a sample takes. Until the first, it joins no batches."""

    def __init__(self, batch_size: int, stats: Stats) -> None:
        self._batch_size = batch_size
        self._stats = stats
        self._wanted = float(_FEWEST_SAMPLES)
        self._waiting = self._busy = 0.0
        """The caller's seconds so far, when last seen."""
        self._host_bytes = PINNED_BYTES / batch_size
        self._device_bytes = 1.0
        self._fitting = 0.0
        """How many samples stay within the limits on a chunk's parts."""

    def learn(self, staged: StagedBatch, samples: int, output_bytes: float) -> None:
        """Takes a chunk of so many samples, each of which has `output_bytes`."""
        self._host_bytes = max(staged.host_bytes / samples, 1)
        self._device_bytes = staged.device_bytes / samples + output_bytes
        # The next chunk's windows may be larger than this one's.
        fullness = max(staged.largest_upload / _UPLOAD_BYTES, 1.5 * staged.source_bytes / MAX_SOURCE_BYTES)
        self._fitting = samples / fullness if fullness else _MOST_SAMPLES

    def appetite(self, threads: int, gpu_memory: int) -> Appetite:
        """Returns the size of the next chunks, and how many to stage ahead."""
        waiting, busy = self._stats.totals["waiting"], self._stats.totals["caller"]
        if waiting > self._waiting:
            is_starved = waiting - self._waiting > _WAITING_SHARE * (busy - self._busy)
            wanted = self._wanted * _GROWTH if is_starved else self._wanted / _GROWTH
            self._wanted = min(max(wanted, _FEWEST_SAMPLES), _MOST_SAMPLES)
            self._waiting, self._busy = waiting, busy
        budget = min(_MEMORY_SHARE * gpu_memory, MAX_ARENA_BYTES)
        budget *= max(self._wanted / _MOST_SAMPLES, 1 / 2)  # so that large samples' chunks grow too
        joined = min(self._wanted, self._fitting, budget / max(self._device_bytes, 1))
        samples = max(int(joined), self._batch_size)
        affordable = int(PINNED_BYTES / (samples * self._host_bytes))
        chunks = max(min(threads + 2, MAX_PREFETCH, affordable), 2)
        return Appetite(samples, min(samples, _FEWEST_SAMPLES), chunks)
