"""The median filter's kernels.

They use a sorting network that is unrolled in registers. The compiler drops the comparisons that the middle
value does not depend on.
"""

import functools
from collections.abc import Iterator

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import convert
from rocal_py.builtins.cpu import vector_bytes
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.value import Value
from rocal_py.builtins.vector import load, vload, vstore
from rocal_py.kernels.cpu.copying import PREFETCH_BYTES, copy_bytes
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.line_buffer import SLACK_FLOATS, lay_out_ring, new_rows, read_row, slot_of, tile_row
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, floats_from


@functools.cache
def median(radius: int, of_bytes: bool) -> CpuKernel:
    """Returns the kernel that takes the median of the square around each pixel. The edge pixels repeat.

    Args:
        radius: The square has `2 * radius + 1` pixels a side.
        of_bytes: Whether the image is uint8. Its values are then sorted as bytes, of which a vector holds
            four times as many as floats.
    """
    element = np.uint8 if of_bytes else np.float32
    size = 2 * radius + 1
    lanes = vector_bytes() // np.dtype(element).itemsize

    def medians(args: Record) -> None:
        tile = args.output
        _, loaded_row, pitch, row_size = lay_out_ring(args, radius, 0)
        results = pointer(address_of(floats_from(loaded_row, row_size)), element)
        ring = pointer(address_of(floats_from(loaded_row, 2 * row_size + SLACK_FLOATS)), element)
        first, end = new_rows(args, radius)
        for y in range(first, end):
            slot = slot_of(y, radius)
            read_row(args, y, radius, False, loaded_row, pitch)
            for i in range(0, row_size, LANES):
                vstore(convert(vload(LANES, loaded_row, i), element), ring, slot * row_size + i)
            if y - radius >= tile.held.y:
                for i in range(0, row_size, lanes):
                    _store_medians(size, ring, 1, row_size, results, i)
                for channel in range(tile.channels):
                    target = tile_row(tile, channel, y - radius)
                    for i in range(0, tile.held.width, LANES):
                        vstore(convert(vload(LANES, results, channel * pitch + i), np.float32), target, i)

    shortcut = _rgb_median(radius) if of_bytes and radius <= 2 else None
    return CpuKernel(medians, radius, of_bytes, shortcut=shortcut)


def _rgb_median(radius: int) -> CpuKernel:
    """Returns the shortcut of `median`, which sorts interleaved RGB bytes without separating the channels.

    It is used for small radii only, since a larger network would take long to compile twice.
    """
    size = 2 * radius + 1
    margin = 3 * radius
    lanes = vector_bytes()

    def rgb_medians(args: Record) -> None:
        tensor = args.input
        batch = args.output
        ring = pointer(args.scratch, np.uint8)
        length = 3 * batch.width
        pitch = (length + 2 * margin + lanes - 1) & -lanes
        for y in range(-radius, batch.height + radius):
            source = tensor.address + element_index(tensor, 0, 0, min(max(y, 0), batch.height - 1))
            start = slot_of(y, radius) * pitch
            row = pointer(source, np.uint8)
            copy_bytes(source, args.scratch + start + margin, length, False)
            for i in range(margin):  # the edge pixels repeat
                ring[start + i] = row[i % 3]
                ring[start + margin + length + i] = row[length - 3 + i % 3]
            target = batch.address + (y - radius) * length
            for block in range(block_count(length, lanes) if y >= radius else 0):
                at = block_start(block, length, lanes)
                prefetch(target + at + PREFETCH_BYTES)
                _store_medians(size, ring, 3, pitch, pointer(target, np.uint8), at)

    return CpuKernel(rgb_medians, radius)


@llvm_builtin
def _store_medians(
    size: int, rows: Memory, stride_x: int, stride_y: Value, target: Memory, index: Value
) -> None:
    """Stores a vector of medians at `target[index]`.

    Each lane's is the median of the `size` × `size` square that starts at that lane's index in the first of
    the `rows`.
    """
    lanes = vector_bytes() // rows.dtype.itemsize
    values = [
        load(lanes, rows, index + stride_y * y + stride_x * x) for y in range(size) for x in range(size)
    ]
    for low, high in _comparisons(len(values)):
        pair = values[low], values[high]
        values[low], values[high] = common.min(*pair), common.max(*pair)
    vstore(values[len(values) // 2], target, index)


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """Yields the pairs of indices that Batcher's merge exchange compares to sort `count` values."""
    largest = 1 << ((count - 1).bit_length() - 1)
    bit = largest
    while bit:
        span = largest
        wanted = 0
        distance = bit
        while distance:
            yield from ((i, i + distance) for i in range(count - distance) if i & bit == wanted)
            distance = span - bit
            span //= 2
            wanted = bit
        bit //= 2
