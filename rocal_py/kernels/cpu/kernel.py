"""A CPU kernel: a compiled function of one `KERNEL_ARGS` record, which the run loop calls by its number."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import COMPILER_LOCK, callback, would_be_cached
from rocal_py.builtins.tensor import TENSOR, Record
from rocal_py.system.child_process import CAN_START, run_aside
from rocal_py.system.forking import Lock
from rocal_py.system.machine import usable_cores

KERNEL_ARGS = np.dtype(
    [
        ("input", TENSOR),
        ("other", TENSOR),  # a second image, or the result of a reduction
        ("output", TENSOR),  # a tile of float32 planes; what it holds is the index space to compute
        ("step", np.int64),  # the address of this row of the plan table
        ("params", np.int64),  # the address of this sample's float32 params
        ("scratch", np.int64),  # memory that lasts from `setup` to the sample's last tile
        ("spare", np.int64),  # the address of another such record, for calling a loader
    ]
)
"""The one argument of every CPU kernel but a decoder."""

DECODE_ARGS = np.dtype(
    [
        ("image", np.int64),  # the address of its record
        ("downscale", np.int64),
        *((edge, np.int64) for edge in ("left", "top", "right", "bottom")),  # at that scale
        ("channels", np.int64),
        ("target", np.int64),  # the address for the window's packed bytes
        ("stride", np.int64),  # of its rows
        ("scratch", np.int64),
        ("status", np.int64),  # the decoder sets it to DECODED or REFUSED
    ]
)
"""The one argument of a decoder."""
DECODED, REFUSED = 1, 2

MAX_KERNELS = 2**15
ADDRESSES = np.zeros(MAX_KERNELS, np.int64)
"""The compiled code of each kernel, by number; 0 until a plan needs it. Number 0 stands for no kernel."""

_kernels: list["CpuKernel | None"] = [None]
_numbering = Lock()


class CpuKernel:
    """A function that computes one tile. It compiles on first use.

    Args:
        function: Takes a record of `args`.
        *variant: Tells apart the closures that one factory makes.
        rows: Tiles have a multiple of this many rows.
        formula: The function that it loops over, if any. An edit to that must compile it again.
        clamps_itself: Whether it rounds and clamps its own results, which spares a loop over the tile.
        confined: Whether it changes only the rectangle that its params start with.
        shortcut: A kernel that gives the same bytes with no tile, where the step alone stands between
            packed RGB bytes and a batch of packed bytes at least 32 pixels wide. Its `output` is the
            image in the batch.
        cache: Whether to keep the compiled code on disk.
        args: `KERNEL_ARGS`, or `DECODE_ARGS` for a function that decodes a window.
    """

    def __init__(
        self,
        function: Callable[[Record], None],
        *variant: object,
        rows: int = 1,
        formula: Callable[..., Any] | None = None,
        clamps_itself: bool = False,
        confined: bool = False,
        shortcut: "CpuKernel | None" = None,
        cache: bool = True,
        args: np.dtype[np.void] = KERNEL_ARGS,
    ) -> None:
        function.__qualname__ = "_".join([function.__name__, *map(str, variant)])  # names its cache file
        self.rows = rows
        self.formula = formula
        self.clamps_itself = clamps_itself
        self.confined = confined
        self.shortcut = shortcut
        self._function = function
        self._cache = cache
        self._args = args
        self._compiled: Any = None
        self._was_asked_ahead = False
        self._helper: threading.Thread | None = None
        with _numbering:
            self.number = len(_kernels)
            _kernels.append(self)

    def compile(self) -> None:
        """Compiles the kernel, or loads it from disk, and enters it in `ADDRESSES`."""
        if ADDRESSES[self.number]:
            return
        if self._helper and self._helper.is_alive():
            self._helper.join()
        with COMPILER_LOCK:
            if self._compiled is None:
                self._compiled = callback(
                    self._function, self._signature, cache=self._cache, uses=self.formula
                )
                ADDRESSES[self.number] = self._compiled.address

    def compile_ahead(self, main: Callable[[], None]) -> None:
        """Has another process fill the disk cache with this kernel, while this one compiles others.

        `main` is a top-level function that calls `compile`. Only the first call does anything.
        """
        with _numbering:
            is_first, self._was_asked_ahead = not self._was_asked_ahead, True
        can_help = is_first and CAN_START and not ADDRESSES[self.number] and usable_cores() > 1
        if can_help and would_be_cached(self._function, self._signature):
            self._helper = run_aside(main)

    @property
    def _signature(self) -> Any:
        return numba.void(numba.from_dtype(self._args))


def compile_missing(needed: NDArray[np.uint8]) -> None:
    """Compiles the kernels whose numbers are flagged in `needed`, unless they are compiled already."""
    for number in (needed > ADDRESSES[: len(needed)]).nonzero()[0].tolist():
        if kernel := _kernels[number]:
            kernel.compile()


def kernel_count() -> int:
    """Returns one more than the highest number that a kernel has."""
    return len(_kernels)
