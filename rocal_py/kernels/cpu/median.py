"""Medians by a sorting network, unrolled in registers. The compiler drops what the middle does not need."""

import functools
from collections.abc import Iterator

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import convert
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.permute import cpu_has_avx512
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.value import Value
from rocal_py.builtins.vector import load, vload, vstore
from rocal_py.kernels.cpu.copying import AHEAD, copy_bytes
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.line_buffer import SLACK, lay_ring, new_rows, read_row, slot_of, tile_row
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, part


def _vector_bytes() -> int:
    """One register: a window of wider vectors would not fit the CPU's."""
    return 64 if cpu_has_avx512() else 32


@functools.cache
def median(radius: int, of_bytes: bool) -> CpuKernel:
    """The edge pixel repeats. Bytes are sorted as bytes, of which a vector holds four times as many."""
    element, size = np.uint8 if of_bytes else np.float32, 2 * radius + 1
    lanes = _vector_bytes() // np.dtype(element).itemsize

    def medians(args: Record) -> None:
        tile = args.output
        _, rows, pitch, length = lay_ring(args, radius, 0)
        results = pointer(address_of(part(rows, length)), element)
        ring = pointer(address_of(part(rows, 2 * length + SLACK)), element)
        first, end = new_rows(args, radius)
        for y in range(first, end):
            slot = slot_of(y, radius)
            read_row(args, y, radius, False, rows, pitch)
            for i in range(0, length, LANES):
                vstore(convert(vload(LANES, rows, i), element), ring, slot * length + i)
            if y - radius >= tile.held.y:
                for i in range(0, length, lanes):
                    _store_medians(size, ring, 1, length, results, i)
                for channel in range(tile.channels):
                    target = tile_row(tile, channel, y - radius)
                    for i in range(0, tile.held.width, LANES):
                        vstore(convert(vload(LANES, results, channel * pitch + i), np.float32), target, i)

    shortcut = _rgb_median(radius) if of_bytes and radius <= 2 else None
    return CpuKernel(medians, radius, of_bytes, shortcut=shortcut)


def _rgb_median(radius: int) -> CpuKernel:
    """Sorts the channels where they lie. A larger network would take long to compile twice."""
    size, margin, lanes = 2 * radius + 1, 3 * radius, _vector_bytes()

    def rgb_medians(args: Record) -> None:
        tensor, batch, ring = args.input, args.output, pointer(args.scratch, np.uint8)
        length = 3 * batch.width
        pitch = (length + 2 * margin + lanes - 1) & -lanes
        for y in range(-radius, batch.height + radius):
            source = tensor.address + element_index(tensor, 0, 0, min(max(y, 0), batch.height - 1))
            start, row = slot_of(y, radius) * pitch, pointer(source, np.uint8)
            copy_bytes(source, args.scratch + start + margin, length, False)
            for i in range(margin):
                ring[start + i], ring[start + margin + length + i] = row[i % 3], row[length - 3 + i % 3]
            target = batch.address + (y - radius) * length
            for block in range(block_count(length, lanes) if y >= radius else 0):
                at = block_start(block, length, lanes)
                prefetch(target + at + AHEAD)
                _store_medians(size, ring, 3, pitch, pointer(target, np.uint8), at)

    return CpuKernel(rgb_medians, radius)


@llvm_builtin
def _store_medians(size: int, rows: Memory, step: int, stride: Value, target: Memory, index: Value) -> None:
    """One vector of medians, each of the square window that starts at its index in the first row."""
    lanes = _vector_bytes() // rows.dtype.itemsize
    values = [load(lanes, rows, index + stride * y + step * x) for y in range(size) for x in range(size)]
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
