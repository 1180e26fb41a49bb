"""Runs a pass as a look-up table, if it goes from bytes to bytes and every step maps each value alone.

Such a pass is a tone curve for each channel. Its steps run on one tile of the 256 grey levels, and the
results are the tables for the image. The bytes are the same as from running the steps on every pixel.
"""

import numpy as np

from rocal_py.builtins.byte_table import map_bytes
from rocal_py.builtins.common import convert
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.streaming import LINE
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import iota, vload, vstore
from rocal_py.formulas.color import LEVELS
from rocal_py.kernels.cpu.copying import BLOCK_BYTES, PREFETCH_BYTES, load_block, store_block
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, plane, step_of

MAX_CURVE_CHANNELS = 4
# Row n - 1 is a mask of every nth byte, which selects one of n interleaved channels.
_EVERY_NTH = np.array(
    [255 * (np.arange(2 * BLOCK_BYTES) % n == 0) for n in range(1, MAX_CURVE_CHANNELS + 1)], np.uint8
)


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
    tables = args.output.address
    curves = _pack_tables(args.output, target.channels)
    window = target.held
    length = window.width * target.channels
    rows = window.height
    if source.stride_y == length:  # the rows are contiguous, so they are one run
        length = length * rows
        rows = 1
    streams = step_of(args).streams and (target.address | length) % LINE == 0
    masks = address_of(_EVERY_NTH) + (curves - 1) * 2 * BLOCK_BYTES
    for y in range(rows):
        start = source.address + element_index(source, 0, window.x, window.y + y)
        to = target.address + y * length
        phase = 0  # the channel of the block's first byte
        phase_advance = BLOCK_BYTES % curves
        for block in range(block_count(length, BLOCK_BYTES)):
            at = block_start(block, length, BLOCK_BYTES)
            prefetch(start + at + PREFETCH_BYTES)
            words = load_block(start + at)
            mapped = map_bytes(pointer(tables, np.uint8), words)
            if curves > 1:
                phase = phase if at == block * BLOCK_BYTES else at % curves  # the last block overlaps
                for channel in range(1, curves):
                    channel_mapped = map_bytes(pointer(tables + channel * LEVELS, np.uint8), words)
                    mapped ^= (mapped ^ channel_mapped) & load_block(masks + phase + curves - channel)
                phase += phase_advance if phase + phase_advance < curves else phase_advance - curves
            store_block(mapped, to + at, streams)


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
