"""Medians by a sorting network, unrolled in registers. The compiler drops what the middle does not need."""

from collections.abc import Iterator

from rocal_py.builtins import common
from rocal_py.builtins.declare import Memory, primitive
from rocal_py.builtins.value import Value
from rocal_py.builtins.vector import load, vstore

VECTOR_BYTES = 64


@primitive
def store_medians(size: int, rows: Memory, stride: Value, target: Memory, index: Value) -> None:
    """One vector of medians, each of the square window that starts at its index in the first row."""
    lanes = VECTOR_BYTES // rows.dtype.itemsize
    values = [load(lanes, rows, index + stride * y + x) for y in range(size) for x in range(size)]
    for low, high in _comparisons(len(values)):
        pair = values[low], values[high]
        values[low], values[high] = common.min(*pair), common.max(*pair)
    vstore(values[len(values) // 2], target, index)


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange."""
    largest = 1 << ((count - 1).bit_length() - 1)
    bit = largest
    while bit:
        span, wanted, distance = largest, 0, bit
        while distance:
            yield from ((i, i + distance) for i in range(count - distance) if i & bit == wanted)
            span, wanted, distance = span // 2, bit, span - bit
        bit //= 2
