"""Allocates the memory of batches, and reuses it once a batch is gone: fresh pages fault on first touch."""

import contextlib
import math
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Allocate = Callable[[tuple[int, ...], str], NDArray[Any]]
"""A function `(shape, dtype) -> array` that gives uninitialised memory."""

_ALIGNMENT = 64
_MIN_POOLED_BYTES = 2**17  # the C allocator reuses smaller blocks by itself
_MAX_KEPT_BYTES = 2**28
_MAX_SCRATCH_BYTES = 2**24


def aligned_bytes(size: int, new: Callable[..., NDArray[np.uint8]] = np.empty) -> NDArray[np.uint8]:
    """Returns `size` bytes that start at a multiple of 64. By default they are uninitialised."""
    block = new(size + _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][:size]


class ThreadMemory(threading.local):
    """Working memory that each thread keeps from one call to the next, unless a huge image needed it."""

    _kept = np.empty(0, np.uint8)

    def get(self, size: int) -> NDArray[np.uint8]:
        """Returns at least `size` aligned bytes. They start as zeros, and the next call may reuse them."""
        if size <= len(self._kept):
            return self._kept
        block = aligned_bytes(size + size // 4, np.zeros)
        if size <= _MAX_KEPT_BYTES:
            self._kept = block
        return block


class BufferPool:
    """A pool of memory blocks for batches. A block returns when no array or tensor uses it any more."""

    def __init__(self, limit: int = 0) -> None:
        self.limit = limit
        """How many unused blocks to keep."""
        self._free: deque[NDArray[np.uint8]] = deque()

    def allocate(self, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
        """Returns an uninitialised array, on a reused block if one fits. Small arrays bypass the pool."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < _MIN_POOLED_BYTES:
            return np.empty(shape, dtype)
        block = self._reuse(size)
        # Behind a memoryview, this array is the base of all its views, so it lives as long as any of them.
        root = np.frombuffer(block.data[:size], dtype)
        weakref.finalize(root, _return_to_pool, weakref.ref(self), block).atexit = False
        return root.reshape(shape)

    def keep(self, block: NDArray[np.uint8]) -> None:
        """Adds an unused block to the pool, and drops one if the pool is then over its `limit`.

        It takes no lock, because the garbage collector may call it in the middle of `allocate`.
        """
        self._free.append(block)
        if len(self._free) > self.limit:
            with contextlib.suppress(IndexError):
                self._free.popleft()

    def _reuse(self, size: int) -> NDArray[np.uint8]:
        """Returns the latest block that fits, since it may still be in the CPU's cache, or else a new one."""
        with contextlib.suppress(IndexError):  # another thread took the last one
            for _ in range(len(self._free)):
                if size <= len(block := self._free.pop()) <= 2 * size:
                    return block
                self._free.appendleft(block)
        return aligned_bytes(size)


def _return_to_pool(pool_ref: weakref.ref[BufferPool], block: NDArray[np.uint8]) -> None:
    if pool := pool_ref():
        pool.keep(block)


class _ThreadPools(threading.local):
    """A pool for each thread, whose blocks are then likely to be in its core's cache."""

    def __init__(self) -> None:
        self.pool = BufferPool(limit=8)


_thread_pools = _ThreadPools()


def scratch_array(rows: int, columns: int, dtype: str) -> NDArray[Any]:
    """Returns an uninitialised array for a short while. The C allocator would often map its pages anew."""
    count = rows * columns
    if not _MIN_POOLED_BYTES <= count * np.dtype(dtype).itemsize <= _MAX_SCRATCH_BYTES:
        return np.empty((rows, columns), dtype)
    return _thread_pools.pool.allocate((1 << count.bit_length(),), dtype)[:count].reshape(rows, columns)
