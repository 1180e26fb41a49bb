"""The innermost loops of a resample, which apply the taps of one axis.

The loops over vectors keep twelve sums going at once. Those hide each other's latency, and fit in sixteen
registers. Every sum adds its taps in order, so no result depends on which loop made it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory
from rocal_py.builtins.gather import load_one
from rocal_py.builtins.loops import fold
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.value import Value, constant
from rocal_py.kernels.cpu.load_store import widen
from rocal_py.kernels.cpu.tile import REGISTER_LANES

Vectors = Sequence[Value]
Read = Callable[[Value], Iterable[Value]]
"""Emits the loads of some float32 vectors of one input, given that input's number."""


@inline
def unpack_taps(taps: Record) -> Any:
    """Returns a `TAPS` record as a tuple, which a built-in can take and make a `Taps` of."""
    return pointer(taps.starts, np.int32), pointer(taps.weights, np.float32), taps.pitch, taps.count


@inline
def sum_one(source: Any, at: int, stride: int, taps: Any, output: int, half: int) -> Any:
    """Returns one output, where input i is `source[at + i * stride]`. It is for very short rows."""
    starts, weights, pitch, count = taps
    total = np.float32(0)
    for k in range(count):
        total = mad(
            widen(source[at + (starts[output] + k) * stride], half), weights[k * pitch + output], total
        )
    return total


class Taps(NamedTuple):
    """The taps of one axis, as an emitter sees them."""

    starts: Memory
    weights: Memory
    pitch: Value
    size: Value
    """The number of taps of each output."""

    def sum_four(self, first: Value, read: Read) -> list[Vectors]:
        """Returns the sums of the four outputs from `first` on. `read` gives three vectors."""
        starts = [self._start(first + i) for i in range(4)]

        def add_tap(k: Value, sums: Vectors) -> Vectors:
            added: list[Value] = []
            for i, start in enumerate(starts):
                added += _add(read(start + k), [self._weight(first + i, k)], sums[3 * i : 3 * i + 3])
            return added

        sums = fold(self.size, zeros(12), add_tap)
        return [sums[3 * i : 3 * i + 3] for i in range(4)]

    def sum_two(self, first: Value, read: Read) -> list[Vectors]:
        """Returns the sums of the two outputs from `first` on. `read` gives six vectors.

        Inputs that both outputs need are read once, which pays if reading converts them.
        """
        second = first + 1
        start, next_start = self._start(first), self._start(second)
        own = common.min(next_start - start, self.size)  # how many inputs each has to itself
        shared = self.size - own

        def add_to_first(k: Value, sums: Vectors) -> Vectors:
            return _add(read(start + k), [self._weight(first, k)], sums)

        def add_to_both(k: Value, sums: Vectors) -> Vectors:
            return _add(read(next_start + k), [self._weight(first, own + k), self._weight(second, k)], sums)

        def add_to_second(k: Value, sums: Vectors) -> Vectors:
            return _add(read(next_start + shared + k), [self._weight(second, shared + k)], sums)

        sums = fold(shared, [*fold(own, zeros(6), add_to_first), *zeros(6)], add_to_both)
        return [sums[:6], fold(own, sums[6:], add_to_second)]

    def _start(self, output: Value) -> Value:
        return load_one(self.starts, output).convert(np.int64)

    def _weight(self, output: Value, k: Value) -> Value:
        return load_one(self.weights, k * self.pitch + output)


def _add(values: Iterable[Value], weights: Vectors, sums: Vectors) -> Vectors:
    """Adds weighted values to the sums, which are as many as the values for each of the weights.

    Each value is used up before the next is loaded, since no register is free to keep it.
    """
    added = [*sums]
    for i, value in enumerate(values):
        for at, weight in zip(range(i, len(sums), len(sums) // len(weights)), weights, strict=True):
            added[at] = mad(value, weight, sums[at])
    return added


def zeros(count: int) -> Vectors:
    """Returns the vectors that `count` sums start from."""
    return [constant(0, np.float32).broadcast(REGISTER_LANES)] * count
