"""A pass from bytes to bytes whose every step maps each value alone is a tone curve for each channel.

Its steps then run on one tile of the 256 grey levels, and what they make of those is a table for the image.
The bytes are the same as from running them on every pixel.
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
from rocal_py.kernels.cpu.copying import AHEAD, BLOCK, put_words, words_at
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, plane, step_of

MAX_CURVE_CHANNELS = 4
_EVERY_NTH = np.array(
    [255 * (np.arange(2 * BLOCK) % n == 0) for n in range(1, MAX_CURVE_CHANNELS + 1)], np.uint8
)


@inline
def fill_with_levels(tile: Record, channels: int) -> None:
    for channel in range(channels):
        for i in range(0, LEVELS, LANES):
            vstore(convert(iota(LANES) + i, np.float32), plane(tile, channel), i)


@CpuKernel
def apply_curves(args: Record) -> None:
    """Writes `other` from the input, through the tile's values as tables."""
    source, target, tables = args.input, args.other, args.output.address
    curves, window = _tabulate(args.output, target.channels), target.held
    length, rows = window.width * target.channels, window.height
    if source.stride_y == length:
        length, rows = length * rows, 1
    streams = step_of(args).streams and (target.address | length) % LINE == 0
    masks = address_of(_EVERY_NTH) + (curves - 1) * 2 * BLOCK
    for y in range(rows):
        start, to = (
            source.address + element_index(source, 0, window.x, window.y + y),
            target.address + y * length,
        )
        phase, turn = 0, BLOCK % curves
        for block in range(block_count(length, BLOCK)):
            at = block_start(block, length, BLOCK)
            prefetch(start + at + AHEAD)
            words = words_at(start + at)
            mapped = map_bytes(pointer(tables, np.uint8), words)
            if curves > 1:
                phase = phase if at == block * BLOCK else at % curves
                for channel in range(1, curves):
                    own = map_bytes(pointer(tables + channel * LEVELS, np.uint8), words)
                    mapped ^= (mapped ^ own) & words_at(masks + phase + curves - channel)
                phase += turn if phase + turn < curves else turn - curves
            put_words(mapped, to + at, streams)


@inline
def _tabulate(tile: Record, channels: int) -> int:
    """Packs the planes into bytes, in place. Gives the number of tables: 1 if all are the same."""
    tables = pointer(tile.address, np.uint8)
    for channel in range(channels):
        for i in range(0, LEVELS, LANES):
            vstore(convert(vload(LANES, plane(tile, channel), i), np.uint8), tables, channel * LEVELS + i)
    longs = pointer(tile.address, np.int64)
    for i in range((channels - 1) * LEVELS // 8):
        if longs[i] != longs[i + LEVELS // 8]:
            return channels
    return 1
