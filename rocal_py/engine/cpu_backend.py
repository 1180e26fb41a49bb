"""The CPU back end: it schedules a chunk's plan, decodes the windows that are needed, and runs the passes."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.backend import Backend
from rocal_py.engine.collate import Collator
from rocal_py.engine.decoding import decode_sources
from rocal_py.errors import OpError
from rocal_py.kernels.cpu.kernel import ADDRESSES, KERNEL_ARGS, compile_missing, kernel_count
from rocal_py.kernels.cpu.run import run_passes
from rocal_py.kernels.cpu.strategy import choose_strategies, finishers
from rocal_py.lowering.chunk import Chunk
from rocal_py.plan.plan import Steps
from rocal_py.system.buffers import Allocate, aligned_bytes

_DECODE_AHEAD = 2**20
"""Pixels that are decoded before the kernels run: few enough to be still in the CPU's cache."""

_SLACK = 2**12  # bytes; kernels read and write whole vectors


class CpuBackend(Backend):
    """Runs each chunk on the thread that lowered it, straight into the batch."""

    def new_collator(self, size: int, allocate: Allocate) -> Collator:
        return Collator(size, allocate, self.settings)

    def execute(self, chunk: Chunk, collator: Collator) -> None:
        self.evaluate(chunk)

    def evaluate(self, chunk: Chunk) -> None:
        plan = chunk.plan
        order, starts, arena_bytes = plan.schedule(packs_inputs=True)
        table = plan.table
        needed = np.zeros(kernel_count(), np.uint8)
        working_bytes = choose_strategies(table.ctypes.data, order, *finishers(), needed)
        compile_missing(needed)
        params = plan.params()
        memory = _thread_memory.address(working_bytes + arena_bytes + 2 * _SLACK)
        arguments = ADDRESSES, params.ctypes.data, memory, memory + working_bytes + _SLACK

        done = 0
        with self.stats.timing("decode"):
            for groups, patches in decode_sources(table, chunk.decodes, _DECODE_AHEAD):
                self._run_passes(table, order[done : starts[groups]], *arguments)
                done = starts[groups]
                patches.clear()  # so that the next ones can reuse their memory
        if done < len(order):
            self._run_passes(table, order[done:], *arguments)
        _check_custom_steps(chunk, params)

    def _run_passes(self, table: NDArray[Any], order: Steps, *arguments: Any) -> None:
        with self.stats.timing("kernels"):
            run_passes(table.ctypes.data, order, *arguments)


def _check_custom_steps(chunk: Chunk, params: NDArray[np.float32]) -> None:
    """Raises `OpError` if a user's compiled function has raised on some sample."""
    for steps, ids, function in chunk.custom_steps:
        for sample in ids[params[chunk.plan.table["params"][steps]] != 0].tolist():
            raise OpError(
                f"{function} raised an exception on {chunk.name_of(sample)}; look for a `raise`, "
                "an `assert`, or an index or stride out of range"
            )


class _ThreadMemory(threading.local):
    """Each thread's memory for tiles and for images between passes. It starts with three `KERNEL_ARGS`."""

    _size = 0
    _address = 0

    def address(self, size: int) -> int:
        """Returns the address of at least `size` bytes, which last until the next call."""
        if self._size < size:
            self._size = size + size // 4
            self._block = aligned_bytes(self._size)
            self._block[:] = 0
            args = self._block[: 3 * KERNEL_ARGS.itemsize].view(KERNEL_ARGS)
            for tensor in (args[name] for name in ("input", "other", "output")):
                for space in (tensor, tensor["held"]):
                    space["depth"] = space["count"] = 1
            self._address = self._block.ctypes.data
        return self._address


_thread_memory = _ThreadMemory()
