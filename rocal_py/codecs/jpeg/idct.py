"""The CPU's inverse DCT, which turns one block of coefficients into 8 × 8 levels, or into fewer.

A block is four vectors of int16. Each holds two of its rows, interleaved, so that one `dot_pairs` weights two
frequencies in all eight columns.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, as_value, builder, constant
from rocal_py.builtins.vector import load, vstore
from rocal_py.builtins.words import dot_pairs, pack_halves
from rocal_py.formulas.jpeg import ZIGZAG, inverse_dct

_ORDER = [0, 4, 2, 6, 1, 3, 5, 7]
"""Of a block's rows, and of its columns."""

PLACES = np.array(
    [_ORDER.index(n // 8) // 2 * 16 + _ORDER.index(n % 8) * 2 + _ORDER.index(n // 8) % 2 for n in ZIGZAG],
    np.uint16,
)
"""Where in a block each coefficient goes, in the order of the file."""


@llvm_builtin
def clear_block(coefficients: Memory, at: Value) -> None:
    """Sets the block that starts at `coefficients[at]` to zeros."""
    vstore(constant(0, np.int16).broadcast(64), coefficients, at)


@llvm_builtin
def transform_block(
    size: int,
    block: tuple[Memory, Value, Value],
    steps: tuple[Memory, Value],
    to: tuple[Memory, Value, Value],
) -> None:
    """Dequantises a block, and writes its `size` × `size` levels.

    Args:
        size: 8, 4, 2 or 1, a constant.
        block: The coefficients, where the block starts in them, and the DC value that replaces its first.
        steps: The quantisation tables, in the order of `PLACES`, and where the block's starts.
        to: The bytes to write to, where the first row starts, and the stride of the rows.
    """
    coefficients, at, dc = block
    pairs = [load(16, coefficients, at + 16 * pair) for pair in range(4)]
    first = builder().insert_element(pairs[0].ir, dc.convert(np.int16).ir, as_value(0).ir)
    pairs[0] = pairs[0].like(first)
    pairs = [values * load(16, steps[0], steps[1] + 16 * pair) for pair, values in enumerate(pairs)]
    rows = inverse_dct(functools.partial(_weighted_sum, pairs), size, second_axis=False)
    columns = inverse_dct(functools.partial(_weighted_sum, _pairs_of_columns(rows)), size, second_axis=True)
    levels, start, stride = to
    for y, row in enumerate(_rows_of_bytes(columns)[:size]):
        vstore(row.shuffle(range(size)), levels, start + stride * y)


def _weighted_sum(pairs: list[Value], frequencies: Sequence[int], weights: Sequence[int]) -> Any:
    """See `WeightedSum`."""
    total: Any = 0
    for at in range(0, len(weights), 2):
        first, second = weights[at : at + 2]
        pair = pairs[_ORDER.index(frequencies[at]) // 2]
        # With the first weight negative, opposite terms share one product, and 32768 fits in int16.
        if first > 0:
            total -= dot_pairs(pair, -first, -second)
        elif first:
            total += dot_pairs(pair, first, second)
    return total


def _pairs_of_columns(rows: list[Value]) -> list[Value]:
    """Transposes rows of int32 to four vectors of int16, each with two columns interleaved."""
    packed = [words.reinterpret(np.float32) for words in _in_twos(_to_words, rows * (8 // len(rows)))]
    even = _in_twos(functools.partial(_every_other, 0), packed)
    odd = _in_twos(functools.partial(_every_other, 1), packed)
    halves = (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)
    return [top.shuffle(half, bottom).reinterpret(np.int16) for half in halves for top, bottom in (even, odd)]


def _rows_of_bytes(columns: list[Value]) -> list[Value]:
    """Clamps columns of int32 to bytes, and transposes them to eight rows."""
    words = _in_twos(_to_words, columns * (8 // len(columns)))
    by_row = [half + byte % 4 * 4 + byte // 4 for half in (0, 16) for byte in range(16)]
    left, right = (
        quarter.shuffle(by_row).reinterpret(np.int32)
        for quarter in _in_twos(lambda a, b: pack_halves(a, b, np.uint8), words)
    )
    return [left.shuffle([y, 8 + y], right).reinterpret(np.uint8) for y in range(8)]


def _every_other(first: int, a: Value, b: Value) -> Value:
    return a.shuffle([first + lane for lane in (0, 2, 8, 10, 4, 6, 12, 14)], b)


def _to_words(a: Value, b: Value) -> Value:
    return pack_halves(a, b, np.int16)


def _in_twos(join: Callable[[Value, Value], Value], vectors: list[Value]) -> list[Value]:
    return [*map(join, vectors[::2], vectors[1::2])]
