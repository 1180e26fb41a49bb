"""The CPU back end: it schedules a chunk's plan, and runs the steps that decode and the passes."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.windows import scratch_memory
from rocal_py.engine.backend import Backend, Share, unshared
from rocal_py.engine.clips import PendingClips
from rocal_py.engine.collate import Collator, UnwrittenAudio
from rocal_py.engine.decoding import (
    decode_in_loop,
    decode_pending,
    decode_refused,
    pending_steps,
    prepare_decoders,
)
from rocal_py.errors import OpError
from rocal_py.fetch.audio import AudioFetcher
from rocal_py.fetch.caches.selection import Caches
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.fetch.videos import VideoFetcher
from rocal_py.graph.settings import Settings
from rocal_py.kernels.cpu.kernel import ADDRESSES, KERNEL_ARGS, compile_missing, kernel_count
from rocal_py.kernels.cpu.run import run_passes
from rocal_py.kernels.cpu.strategy import choose_strategies, finishers
from rocal_py.lowering.chunk import Chunk
from rocal_py.plan.plan import Steps
from rocal_py.sources.base import Source
from rocal_py.sources.clips import VideoSource
from rocal_py.sources.encoded import FileField
from rocal_py.sources.layers import SampleFiles, fetched_layers
from rocal_py.sources.memory import BytesSource
from rocal_py.system.buffers import Allocate, ThreadMemory

_DECODE_AHEAD = 2**20
"""Pixels that libraries decode before the kernels run: few enough to be still in the CPU's cache."""

_SLACK = 2**12  # bytes; kernels read and write whole vectors


class CpuBackend(Backend):
    """Runs each chunk straight into the batch. Its groups may be shared among threads."""

    def new_collator(self, size: int, allocate: Allocate) -> Collator:
        return Collator(size, allocate, self.settings)

    def execute(self, chunk: Chunk, collator: Collator, share: Share = unshared) -> None:
        if self.fetcher.audio:
            self._write_audio(chunk, collator.take_unwritten(), share)
        else:
            self.evaluate(chunk, share)

    def _write_audio(self, chunk: Chunk, outputs: list[UnwrittenAudio], share: Share) -> None:
        """Computes each sample's signals, one sample after another, into the batch."""
        groups = chunk.plan.groups

        def run_groups(first: int, end: int) -> None:
            start = time.perf_counter()
            with self.stats.timing("kernels"):
                for row in range(*groups.searchsorted((first, end))):
                    for audio, batch, positions in outputs:
                        audio.write(row, batch[positions[row]])
            self.stats.add(compiled=time.perf_counter() - start)  # nearly all of it is without the GIL

        with self.stats.timing("sharing"):
            share(run_groups, int(groups[-1]) + 1)

    def evaluate(self, chunk: Chunk, share: Share = unshared) -> None:
        plan = chunk.plan
        table = plan.table
        decode_in_loop(table, chunk.decodes)
        self._planning_lock.release()
        order, starts, arena_bytes = plan.schedule(packs_inputs=True)
        needed = np.zeros(kernel_count(), np.uint8)
        working_bytes = choose_strategies(table.ctypes.data, order, *finishers(), needed)
        params = plan.params()
        compile_missing(needed)
        with self.stats.timing("decode"):
            pending = pending_steps(table, chunk.decodes)
            clips = PendingClips(chunk, self.fetcher) if chunk.video_decodes else None
        self.stats.add(compiled=sum(decode.images.take_compiled_seconds() for decode in chunk.decodes))
        decoder_bytes = prepare_decoders(table, chunk.decodes)

        def run_groups(first: int, end: int) -> None:
            memory = _thread_memory.get(working_bytes + arena_bytes + 2 * _SLACK)
            memory[: len(_BLANK_ARGS)] = _BLANK_ARGS
            scratch = scratch_memory.get(decoder_bytes)
            start = memory.ctypes.data
            addresses = params.ctypes.data, start, start + working_bytes + _SLACK, scratch.ctypes.data
            with self.stats.timing("decode"):
                own = [one for one in pending if first <= one.group < end]
                for ready, patches in (
                    clips.load(first, end) if clips else decode_pending(table, own, _DECODE_AHEAD)
                ):
                    self._run_steps(chunk, order[starts[first] : starts[ready]], addresses)
                    first = ready
                    patches.clear()  # so that the next ones can reuse their memory
                self._run_steps(chunk, order[starts[first] : starts[end]], addresses)

        with self.stats.timing("sharing"):  # waiting for other threads is no stage
            share(run_groups, len(starts) - 1)
        with self.stats.timing("decode"):
            for decode in chunk.decodes:
                decode.images.save_indexes()
        _check_custom_steps(chunk, params)

    def _run_steps(self, chunk: Chunk, order: Steps, addresses: tuple[int, ...]) -> None:
        """Runs whole groups of steps, and has a library decode what the compiled decoder refuses."""
        table = chunk.plan.table
        patches = []
        while len(order) and (done := self._run_passes(table, order, *addresses)) < len(order):
            patches.append(decode_refused(table, chunk.decodes, order[done]))
            order = order[done + 1 :]

    def _run_passes(self, table: NDArray[Any], order: Steps, *addresses: int) -> int:
        """Calls `run_passes`, and shares its time between the stages. Returns how many steps it has run."""
        with self.stats.timing("kernels"):
            start = time.perf_counter()
            done, decoding_share = run_passes(table.ctypes.data, order, ADDRESSES, *addresses)
            seconds = time.perf_counter() - start
        self.stats.add(decode=seconds * decoding_share, kernels=-seconds * decoding_share, compiled=seconds)
        return done


def _check_custom_steps(chunk: Chunk, params: NDArray[np.float32]) -> None:
    """Raises `OpError` if a user's compiled function has raised on some sample."""
    for steps, ids, function in chunk.custom_steps:
        for sample in ids[params[chunk.plan.table["params"][steps]] != 0].tolist():
            raise OpError(
                f"{function} raised an exception on {chunk.name_of(sample)}; look for a `raise`, "
                "an `assert`, or an index or stride out of range"
            )


def _blank_args() -> NDArray[np.uint8]:
    """Returns the bytes of the three `KERNEL_ARGS` that a thread's memory starts with."""
    args = np.zeros(3, KERNEL_ARGS)
    for tensor in (args[name] for name in ("input", "other", "output")):
        for space in (tensor, tensor["held"]):
            space["depth"] = space["count"] = 1
    return args.view(np.uint8)


_BLANK_ARGS = _blank_args()
_thread_memory = ThreadMemory()
"""For tiles, and for images between passes."""


def fetcher_for(
    source: Source, settings: Settings, in_worker: bool = False, is_audio: bool = False
) -> Fetcher:
    """Returns the fetcher of a source's `image` field. It has nothing to fetch unless those are files."""
    field = source.field("image", FileField)
    files = field.files if field else BytesSource([])
    files = SampleFiles(files) if fetched_layers(source.fields) else files
    fetcher = Fetcher(files, settings.cache, settings.cache_size, settings.cache_dir)
    folder = Path(settings.cache_dir) if settings.cache_dir else None
    if isinstance(source, VideoSource):
        fetcher.videos = VideoFetcher(source, settings.cache, settings.cache_size, folder, shared=in_worker)
    elif is_audio:
        fetcher.use_caches(Caches())  # those of images stay empty, and only count
        fetcher.audio = AudioFetcher(
            fetcher.reader, settings.cache, settings.cache_size, folder, shared=in_worker
        )
    return fetcher
