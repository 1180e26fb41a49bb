"""Runs a pass as a look-up table, if it goes from bytes to bytes and every step maps each value alone.

Such a pass is a tone curve for each channel. Its steps run on one tile of the 256 grey levels, and the
results are the tables for the image. The bytes are the same as from running the steps on every pixel.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.builtins.byte_table import map_bytes
from rocal_py.builtins.common import convert
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.streaming import LINE
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.value import Value, as_value, builder, concatenate
from rocal_py.builtins.vector import iota, load, vload, vstore
from rocal_py.formulas.color import LEVELS
from rocal_py.kernels.cpu.copying import PREFETCH_BYTES, store_block
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, REGISTER_LANES, block_count, block_start, plane, step_of

MAX_CURVE_CHANNELS = 4
_VECTOR_BYTES = 4 * REGISTER_LANES
_EACH_BYTE = 0x01010101  # a byte times this fills a word


@inline
def fill_with_levels(tile: Record, channels: int) -> None:
    """Fills each plane of a tile with the grey levels 0 to 255."""
    for channel in range(channels):
        for i in range(0, LEVELS, LANES):
            vstore(convert(iota(LANES) + i, np.float32), plane(tile, channel), i)


@CpuKernel
def apply_curves(args: Record) -> None:
    """Maps the input's bytes through the tables that the tile holds, and writes them to `other`."""
    source = args.input
    target = args.other
    tables = pointer(args.output.address, np.uint8)
    curves = _pack_tables(args.output, target.channels)
    flipped, kept = tables[0], tables[0] ^ tables[LEVELS - 1]
    is_bitwise = curves == 1  # as inverting and posterising are
    for level in range(LEVELS):
        is_bitwise &= tables[level] == (level & kept) ^ flipped
    window = target.held
    length = window.width * target.channels
    rows = window.height
    if source.stride_y == length:  # the rows are contiguous, so they are one run
        length = length * rows
        rows = 1
    streams = step_of(args).streams and (target.address | length) % LINE == 0
    size = curves * _VECTOR_BYTES
    for y in range(rows):
        start = source.address + element_index(source, 0, window.x, window.y + y)
        to = target.address + y * length
        if length < size:
            for i in range(length):
                pointer(to, np.uint8)[i] = tables[i % curves * LEVELS + pointer(start, np.uint8)[i]]
            continue
        for group in range(block_count(length, size)):
            at = block_start(group, length, size)
            pixels = pointer(start + at, np.uint8)
            if is_bitwise:
                words = vload(REGISTER_LANES, pointer(start + at, np.uint32), 0)
                mapped = (words & (kept * _EACH_BYTE)) ^ (flipped * _EACH_BYTE)
                _store_blocks((mapped,), start + at, to + at, streams)
            elif curves == 1:  # `_map_channels` needs the number as a constant
                _store_blocks(_map_channels(1, tables, pixels), start + at, to + at, streams)
            elif curves == 2:
                _store_blocks(_map_channels(2, tables, pixels), start + at, to + at, streams)
            elif curves == 3:
                _store_blocks(_map_channels(3, tables, pixels), start + at, to + at, streams)
            else:
                _store_blocks(_map_channels(4, tables, pixels), start + at, to + at, streams)


@llvm_builtin
def _map_channels(channels: int, tables: Memory, pixels: Memory) -> tuple[Value, ...]:
    """Maps `channels` blocks of interleaved bytes, each channel by its own table, and returns the blocks.

    The bytes are first sorted into a block for each channel. Their order within that block is free, so each
    stays as near to its lane as it can.
    """
    size = channels * _VECTOR_BYTES
    order = sorted(range(size), key=lambda i: (i % channels, i % _VECTOR_BYTES, i))
    loaded = load(size, pixels, 0)
    mapped = []
    for channel in range(channels):
        block = loaded.shuffle(order[channel * _VECTOR_BYTES :][:_VECTOR_BYTES])
        table = replace(tables, ir=builder().gep(tables.ir, [as_value(channel * LEVELS).ir]))
        mapped.append(map_bytes(table, block))
    joined = concatenate((mapped * 4)[:4])  # repeats stand in for missing channels
    places = np.argsort(order).reshape(channels, _VECTOR_BYTES).tolist()
    return tuple(joined.shuffle(block).reinterpret(np.uint32) for block in places)


@inline
def _store_blocks(blocks: Any, source: int, target: int, streams: bool) -> None:
    """Writes consecutive blocks at `target`, and prefetches as many ahead of `source`."""
    for k in range(len(blocks)):
        prefetch(source + k * _VECTOR_BYTES + PREFETCH_BYTES)
        store_block(blocks[k], target + k * _VECTOR_BYTES, streams)


@inline
def _pack_tables(tile: Record, channels: int) -> int:
    """Packs a tile's planes into tables of bytes, in place, and returns how many tables to use.

    That is 1 if all the channels have the same table, and otherwise the number of channels.
    """
    tables = pointer(tile.address, np.uint8)
    for channel in range(channels):
        for i in range(0, LEVELS, LANES):
            vstore(convert(vload(LANES, plane(tile, channel), i), np.uint8), tables, channel * LEVELS + i)
    longs = pointer(tile.address, np.int64)
    for i in range((channels - 1) * LEVELS // 8):
        if longs[i] != longs[i + LEVELS // 8]:
            return channels
    return 1
