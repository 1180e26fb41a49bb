"""Built-ins that rearrange lanes: between interleaved pixels and planes, and between rows and columns."""

import numpy as np
from numba.core.errors import TypingError

from rocal_py.builtins.declare import MatrixRows, Memory, llvm_builtin, with_python_impl
from rocal_py.builtins.rgb import vload_rgb, vstore_rgb
from rocal_py.builtins.value import Value, as_value, concatenate, promote
from rocal_py.builtins.vector import checked_lanes, load, vload, vstore

_RGB_BYTES = 3, 16, np.dtype(np.uint8)  # left to itself, LLVM shuffles these in many small pieces


@with_python_impl(lambda vector: np.flip(vector, -1))
def reverse(vector: Value) -> Value:
    """Returns `vector` with its lanes in reverse order. From Python, it reverses an array's last axis."""
    return vector.shuffle(range(checked_lanes(vector.lanes))[::-1])


@llvm_builtin
def vload_planes(channels: int, lanes: int, source: Memory, index: Value | int) -> tuple[Value, ...]:
    """Reads interleaved pixels, and returns a tuple with one vector for each channel. For kernels only.

    Args:
        channels: The channels of a pixel, a constant from 1 to 4.
        lanes: How many pixels to read, a constant: 2, 3, 4, 8 or 16.
        source: A pointer or a C-contiguous array. Bounds are not checked.
        index: Where the first pixel starts, in elements.
    """
    count = _checked_channels(channels) * checked_lanes(lanes)
    if (channels, lanes, source.dtype) == _RGB_BYTES:
        words = vload_rgb(source, index)
        return tuple((words >> shift).convert(np.uint8) for shift in (0, 8, 16))
    pixels = load(count, source, index)
    return tuple(pixels.shuffle(range(channel, count, channels)) for channel in range(channels))


@llvm_builtin
def vstore_planes(planes: tuple[Value, ...], target: Memory, index: Value | int) -> None:
    """Writes one vector for each channel as interleaved pixels. For kernels only.

    Args:
        planes: A tuple of 1 to 4 vectors, with the element type of `target`.
        target: A pointer or a C-contiguous array. Bounds are not checked.
        index: Where the first pixel starts, in elements.
    """
    channels = _checked_channels(len(planes))
    first, second, third, fourth = promote(*(planes * 4)[:4])  # repeats stand in for missing channels
    lanes = checked_lanes(first.lanes)
    if (channels, lanes, first.dtype) == _RGB_BYTES and target.dtype == first.dtype and target.writable:
        red, green, blue = (plane.convert(np.uint32) for plane in (first, second, third))
        vstore_rgb(red | green << 8 | blue << 16, target, index)
        return
    front = first.shuffle(range(2 * lanes), second)
    back = third.shuffle(range(2 * lanes), fourth)
    order = [channel * lanes + lane for lane in range(lanes) for channel in range(channels)]
    vstore(front.shuffle(order, back), target, index)


@with_python_impl(lambda rows: np.swapaxes(rows, -1, -2))
def transpose(rows: tuple[Value, ...]) -> tuple[Value, ...]:
    """Returns the columns of a square block, as a tuple of vectors. A matrix gives a matrix.

    Args:
        rows: A matrix, or a tuple of N vectors of N lanes, for N = 2, 4, 8 or 16. From Python it is an array,
            whose last two axes are swapped.
    """
    size = len(rows)
    half = len(rows) // 2
    if size not in (2, 4, 8, 16) or any(row.lanes != size for row in rows):
        raise TypingError("transpose takes N vectors of N lanes, for N = 2, 4, 8 or 16")
    zipped = [lane + side for lane in range(size) for side in (0, size)]
    vectors = promote(*rows)
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [a.shuffle(order, b) for a, b in pairs for order in (zipped[:size], zipped[size:])]
    return MatrixRows(vectors) if isinstance(rows, MatrixRows) else tuple(vectors)


@llvm_builtin
def vload_rows(lanes: int, source: Memory, index: Value | int, stride: Value | int) -> tuple[Value, ...]:
    """Reads a square block, and returns a tuple with one vector for each row. For kernels only.

    Args:
        lanes: The side of the block, a constant: 2, 3, 4, 8 or 16.
        source: A pointer or a C-contiguous array. Bounds are not checked.
        index: Where the first row starts, in elements.
        stride: How many elements apart the rows start.
    """
    return tuple(vload(lanes, source, _row_start(index, stride, row)) for row in range(checked_lanes(lanes)))


@llvm_builtin
def vload_transposed(
    lanes: int, source: Memory, index: Value | int, stride: Value | int
) -> tuple[Value, ...]:
    """Returns the first four columns of `lanes` rows that start `stride` elements apart.

    The loads put each row in its place, so that the shuffles stay within four lanes, where they are cheap.
    """
    rows = [load(4, source, _row_start(index, stride, row)) for row in range(lanes)]
    return _transpose_fours(*(concatenate(rows[first::4]) for first in range(4)))


@llvm_builtin
def vstore_transposed(rows: Value, target: Memory, index: Value | int, stride: Value | int) -> None:
    """Writes the columns of four rows, in order and `stride` elements apart. It undoes `vload_transposed`.

    `rows` is one vector that holds the rows end to end, each with a multiple of four lanes.
    """
    lanes = (rows.lanes or 1) // 4
    columns = _transpose_fours(*(rows.shuffle(range(row * lanes, (row + 1) * lanes)) for row in range(4)))
    for x in range(lanes):
        vstore(columns[x % 4].shuffle(range(x & -4, (x & -4) + 4)), target, _row_start(index, stride, x))


def _transpose_fours(a: Value, b: Value, c: Value, d: Value) -> tuple[Value, ...]:
    """Transposes each square that four lanes of the four vectors make."""
    zips = (0, 4, 1, 5), (2, 6, 3, 7)
    zipped = [(shuffle_fours(a, b, order), shuffle_fours(c, d, order)) for order in zips]
    return tuple(shuffle_fours(*pair, order) for pair in zipped for order in ((0, 1, 4, 5), (2, 3, 6, 7)))


def shuffle_fours(first: Value, second: Value, order: tuple[int, ...]) -> Value:
    """Shuffles each four lanes alike. In `order`, 0 to 3 are lanes of `first`, and 4 to 7 of `second`."""
    lanes = first.lanes or 1
    return first.shuffle([at + k % 4 + k // 4 * lanes for at in range(0, lanes, 4) for k in order], second)


@llvm_builtin
def vstore_rows(rows: tuple[Value, ...], target: Memory, index: Value | int, stride: Value | int) -> None:
    """Writes vectors as the rows of a block. For kernels only.

    Args:
        rows: A tuple of vectors, with the element type of `target`.
        target: A pointer or a C-contiguous array. Bounds are not checked.
        index: Where the first row starts, in elements.
        stride: How many elements apart the rows start.
    """
    for row, vector in enumerate(rows):
        vstore(vector, target, _row_start(index, stride, row))


def _row_start(index: Value | int, stride: Value | int, row: int) -> Value:
    return as_value(stride) * as_value(row) + as_value(index)  # as a value, `row` makes the sum 64-bit


def _checked_channels(channels: object) -> int:
    if not isinstance(channels, int) or not 1 <= channels <= 4:
        raise TypingError("the number of channels must be a constant from 1 to 4")
    return channels
