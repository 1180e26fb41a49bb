"""Memory for batches. Fresh pages fault on first touch, so memory is reused once its batch is gone."""

import contextlib
import math
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Allocate = Callable[[tuple[int, ...], str], NDArray[Any]]

_ALIGNMENT = 64
_WORTH_KEEPING = 2**17  # the C allocator reuses smaller blocks by itself


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    block = np.empty(size + _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][:size]


class BufferPool:
    def __init__(self, limit: int = 0) -> None:
        self.limit = limit
        """How many unused blocks to keep."""
        self._free: deque[NDArray[np.uint8]] = deque()

    def allocate(self, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < _WORTH_KEEPING:
            return np.empty(shape, dtype)
        block = self._reuse(size)
        # Behind a memoryview, this array is the base of all its views, so it outlives their tensors.
        root = np.frombuffer(block.data[:size], dtype)
        weakref.finalize(root, _give_back, weakref.ref(self), block).atexit = False
        return root.reshape(shape)

    def keep(self, block: NDArray[np.uint8]) -> None:
        """Takes no lock: the garbage collector may call it in the middle of `allocate`."""
        self._free.append(block)
        if len(self._free) > self.limit:
            with contextlib.suppress(IndexError):
                self._free.popleft()

    def _reuse(self, size: int) -> NDArray[np.uint8]:
        """The latest block that fits, since it may still be in the CPU's cache."""
        with contextlib.suppress(IndexError):  # another thread took the last one
            for _ in range(len(self._free)):
                if size <= len(block := self._free.pop()) <= 2 * size:
                    return block
                self._free.appendleft(block)
        return aligned_bytes(size)


def _give_back(owner: weakref.ref[BufferPool], block: NDArray[np.uint8]) -> None:
    if buffers := owner():
        buffers.keep(block)
