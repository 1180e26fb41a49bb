"""Moving lanes about in registers: between interleaved pixels and planes, and between rows and columns."""

import numpy as np
from numba.core.errors import TypingError

from rocal_py.builtins.declare import Memory, Rows, llvm_builtin, with_host
from rocal_py.builtins.rgb import vload_rgb, vstore_rgb
from rocal_py.builtins.value import Value, as_value, promote
from rocal_py.builtins.vector import checked_lanes, load, vload, vstore

_RGB_BYTES = 3, 16, np.dtype(np.uint8)  # left to itself, LLVM shuffles these in many small pieces


@with_host(lambda vector: np.flip(vector, -1))
def reverse(vector: Value) -> Value:
    """The lanes, last first."""
    return vector.shuffle(range(checked_lanes(vector.lanes))[::-1])


@llvm_builtin
def vload_planes(channels: int, lanes: int, source: Memory, index: Value | int) -> tuple[Value, ...]:
    """Reads `lanes` interleaved pixels as one vector per channel."""
    count = _checked_channels(channels) * checked_lanes(lanes)
    if (channels, lanes, source.dtype) == _RGB_BYTES:
        words = vload_rgb(source, index)
        return tuple((words >> shift).convert(np.uint8) for shift in (0, 8, 16))
    pixels = load(count, source, index)
    return tuple(pixels.shuffle(range(channel, count, channels)) for channel in range(channels))


@llvm_builtin
def vstore_planes(planes: tuple[Value, ...], target: Memory, index: Value | int) -> None:
    """Writes one vector per channel as interleaved pixels."""
    channels = _checked_channels(len(planes))
    first, second, third, fourth = promote(*(planes * 4)[:4])
    lanes = checked_lanes(first.lanes)
    if (channels, lanes, first.dtype) == _RGB_BYTES and target.dtype == first.dtype and target.writable:
        red, green, blue = (plane.convert(np.uint32) for plane in (first, second, third))
        vstore_rgb(red | green << 8 | blue << 16, target, index)
        return
    front, back = first.shuffle(range(2 * lanes), second), third.shuffle(range(2 * lanes), fourth)
    order = [channel * lanes + lane for lane in range(lanes) for channel in range(channels)]
    vstore(front.shuffle(order, back), target, index)


@with_host(lambda rows: np.swapaxes(rows, -1, -2))
def transpose(rows: tuple[Value, ...]) -> tuple[Value, ...]:
    """The columns of N vectors of N lanes, for N = 2, 4, 8 or 16. A matrix gives a matrix."""
    size, half = len(rows), len(rows) // 2
    if size not in (2, 4, 8, 16) or any(row.lanes != size for row in rows):
        raise TypingError("transpose takes N vectors of N lanes, for N = 2, 4, 8 or 16")
    zipped = [lane + side for lane in range(size) for side in (0, size)]
    vectors = promote(*rows)
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [a.shuffle(order, b) for a, b in pairs for order in (zipped[:size], zipped[size:])]
    return Rows(vectors) if isinstance(rows, Rows) else tuple(vectors)


@llvm_builtin
def vload_rows(lanes: int, source: Memory, index: Value | int, stride: Value | int) -> tuple[Value, ...]:
    """Reads a square block whose rows lie `stride` elements apart."""
    return tuple(vload(lanes, source, _row_start(index, stride, row)) for row in range(checked_lanes(lanes)))


@llvm_builtin
def vstore_rows(rows: tuple[Value, ...], target: Memory, index: Value | int, stride: Value | int) -> None:
    """Writes vectors `stride` elements apart."""
    for row, vector in enumerate(rows):
        vstore(vector, target, _row_start(index, stride, row))


def _row_start(index: Value | int, stride: Value | int, row: int) -> Value:
    return as_value(stride) * as_value(row) + as_value(index)  # as a value, `row` makes the sum 64-bit


def _checked_channels(channels: object) -> int:
    if not isinstance(channels, int) or not 1 <= channels <= 4:
        raise TypingError("the number of channels must be a constant from 1 to 4")
    return channels
