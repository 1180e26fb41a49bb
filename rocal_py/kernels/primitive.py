"""A primitive is a kernel that the plan table can name."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from rocal_py.builtins.compiler import COMPILER_LOCK, callback
from rocal_py.builtins.tensor import TENSOR, Record
from rocal_py.forking import Lock

LAUNCH = np.dtype(
    [
        ("input", TENSOR),
        ("other", TENSOR),  # a second image, or the result of a reduction
        ("output", TENSOR),  # a tile of float32 planes; what it holds is the index space to compute
        ("step", np.int64),  # the address of this row of the plan table
        ("coefficients", np.int64),  # the address of this sample's float32 coefficients
        ("scratch", np.int64),  # memory that lasts from `setup` to the sample's last tile
        ("spare", np.int64),  # the address of another launch, for calling a loader
    ]
)
"""The one argument of every primitive."""

Function = Callable[[Record], None]

MAX_PRIMITIVES = 2**15
ADDRESSES = np.zeros(MAX_PRIMITIVES, np.int64)
"""The compiled code of each primitive, by number; 0 until a plan needs it. Number 0 does nothing."""

_primitives: list["Primitive | None"] = [None]
_numbering = Lock()


class Primitive:
    """Compiles on first use. `variant` tells apart the closures that one factory makes.

    A primitive that works best on many rows at once asks for tiles of a multiple of `rows`.
    `maths` is the branch-free function that it loops over, if it has one: the GPU runs that too.
    One that `settles` rounds and clamps its own results, which spares a pass over the tile.
    One that is `confined` changes only the rectangle that its coefficients start with.
    A `shortcut` gives the same bytes with no tile, where the step alone stands between packed RGB bytes and
    a batch of packed bytes at least 32 pixels wide. Its `output` is the image in the batch.
    """

    def __init__(
        self,
        function: Function,
        *variant: object,
        rows: int = 1,
        maths: Callable[..., Any] | None = None,
        settles: bool = False,
        confined: bool = False,
        shortcut: "Primitive | None" = None,
        cache: bool = True,
    ) -> None:
        function.__qualname__ = "_".join([function.__name__, *map(str, variant)])  # names its cache file
        self.function, self.variant, self.rows, self.maths = function, variant, rows, maths
        self.settles, self.confined, self.shortcut, self._cache = settles, confined, shortcut, cache
        self.plain: tuple[Any, tuple[tuple[str, type], ...]] | None = None
        """The user's function that it was made from, and the types of its keyword arguments."""
        self._compiled: Any = None
        with _numbering:
            self.number = len(_primitives)
            _primitives.append(self)

    def compile(self) -> None:
        with COMPILER_LOCK:
            if self._compiled is None:
                signature = numba.void(numba.from_dtype(LAUNCH))
                self._compiled = callback(self.function, signature, cache=self._cache, uses=self.maths)
                ADDRESSES[self.number] = self._compiled.address


def compile_missing(needed: Any) -> None:
    """`needed` has a flag for each primitive's number."""
    for number in (needed > ADDRESSES[: len(needed)]).nonzero()[0].tolist():
        if primitive := _primitives[number]:
            primitive.compile()


def primitive_of(number: int) -> Primitive | None:
    return _primitives[number]


def primitive_count() -> int:
    return len(_primitives)
