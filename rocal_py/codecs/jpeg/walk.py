"""Finds where the data of any kind of Huffman-coded scan ends, by skipping its codes. It computes no pixel.

It is plain and slow, and runs only for files that libjpeg-turbo complains of or cannot be asked about. The
procedures are those of ITU-T T.81, annexes F.2, G.2 and H.2.
"""

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import peek, top_bits, wide

Lookup = NDArray[np.uint16]
"""By the next 16 bits: the code's length << 8 | its symbol, or 0 where no code starts so."""

SPARE_BYTES = 512
"""What `walk` may read past the end of its data: more than one block takes."""

_SIXTEEN_ZEROS = 15  # the run of the one symbol with no value that does not end a block
_DAMAGED = -1


def lookup_of(counts: bytes, symbols: bytes) -> Lookup:
    """Returns the `Lookup` for a Huffman table as a file stores it. Raises `ValueError` if it is invalid."""
    lengths = np.repeat(np.arange(1, 17), list(counts))
    entries = np.repeat(lengths << 8 | np.frombuffer(symbols, np.uint8), 1 << (16 - lengths))
    return np.pad(entries, (0, 2**16 - len(entries))).astype(np.uint16)


@kernel
def walk(
    data: Bytes,
    bit: int,
    count: int,
    lookups: Lookup,
    slots: NDArray[np.int64],
    band: tuple[int, int, bool],
    nonzero: NDArray[np.int64],
) -> int:
    """Skips `count` MCUs. Returns the bit after them, or -1 if the data is damaged or runs out.

    Args:
        data: The scan without its stuffed zeros, followed by `SPARE_BYTES`.
        bit: Where the first MCU starts.
        count: The number of MCUs.
        lookups: A `Lookup` in each row.
        slots: For each block of an MCU, the rows in `lookups` of its DC and AC table.
        band: The scan's first and last coefficient, and whether it refines them.
        nonzero: In a progressive AC scan, a word for each block, with a bit for each coefficient that earlier
            scans have set. It is brought up to date.
    """
    first, last, refines = band
    end = 8 * (len(data) - SPARE_BYTES)
    empty_blocks = 0
    for mcu in range(count):
        for block in range(len(slots)):
            dc, ac = lookups[slots[block, 0]], lookups[slots[block, 1]]
            if first and refines:
                bit, empty_blocks = _refine_ac(data, bit, ac, first, last, empty_blocks, nonzero[mcu:])
            elif first:
                bit, empty_blocks, nonzero[mcu] = _start_ac(
                    data, bit, ac, first, last, empty_blocks, nonzero[mcu]
                )
            else:
                bit = bit + 1 if refines else _skip_dc(data, bit, dc)
                bit = _skip_ac(data, bit, ac) if last and bit >= 0 else bit
            if not 0 <= bit <= end:
                return _DAMAGED
    return _DAMAGED if empty_blocks else bit


@inline
def _next_symbol(data: Bytes, bit: int, lookup: Lookup) -> tuple[int, int, int]:
    """Returns the next code's length, and its symbol's halves: a run of zeros, and the bits of a value."""
    entry = wide(lookup[top_bits(peek(data, bit), 16)])
    return entry >> 8, entry >> 4 & 15, entry & 15


@inline
def _skip_dc(data: Bytes, bit: int, lookup: Lookup) -> int:
    """Returns the bit after a block's DC code and value, or `_DAMAGED`."""
    length, _, size = _next_symbol(data, bit, lookup)
    return bit + length + size if length else _DAMAGED


@inline
def _skip_ac(data: Bytes, bit: int, lookup: Lookup) -> int:
    """Returns the bit after a block's AC codes in a sequential scan, or `_DAMAGED`."""
    at = 1
    while at < 64:
        length, run, size = _next_symbol(data, bit, lookup)
        if not length:
            return _DAMAGED
        bit += length + size
        if not size and run != _SIXTEEN_ZEROS:
            return bit
        at += run + 1
    return bit if at == 64 else _DAMAGED


@inline
def _empty_blocks(data: Bytes, bit: int, power: int) -> int:
    """Reads an end-of-band run: how many blocks, from this one on, have no further new coefficient."""
    return int((1 << power) + (top_bits(peek(data, bit), power) if power else 0))


@inline
def _start_ac(
    data: Bytes, bit: int, lookup: Lookup, at: int, last: int, empty_blocks: int, nonzero: int
) -> tuple[int, int, int]:
    """Skips a block in the first progressive scan of a band. Returns the new `bit`, run and `nonzero`."""
    while at <= last and not empty_blocks:
        length, run, size = _next_symbol(data, bit, lookup)
        bit += length
        if length and not size and run != _SIXTEEN_ZEROS:
            empty_blocks = _empty_blocks(data, bit, run)
            bit += run
        elif not length or at + run > last:
            return _DAMAGED, 0, nonzero
        else:
            nonzero |= (size > 0) << (at + run)
            bit += size
            at += run + 1
    return bit, max(empty_blocks - 1, 0), nonzero


@inline
def _refine_ac(
    data: Bytes, bit: int, lookup: Lookup, at: int, last: int, empty_blocks: int, nonzero: NDArray[np.int64]
) -> tuple[int, int]:
    """Skips a block in a scan that refines a band. Returns the new `bit` and `empty_blocks`.

    Runs count only the coefficients that are still zero. Each of the others takes one correction bit.
    """
    while at <= last and not empty_blocks:
        length, run, size = _next_symbol(data, bit, lookup)
        if not length or size > 1:
            return _DAMAGED, 0
        bit += length + size
        if not size and run != _SIXTEEN_ZEROS:
            empty_blocks = _empty_blocks(data, bit, run)
            bit += run
            break
        while at <= last and (run or nonzero[0] >> at & 1):
            is_nonzero = nonzero[0] >> at & 1
            bit += is_nonzero
            run -= 1 - is_nonzero
            at += 1
        if at > last:
            return _DAMAGED, 0
        nonzero[0] |= size << at
        at += 1
    for rest in range(at, last + 1):
        bit += nonzero[0] >> rest & 1
    return bit, max(empty_blocks - 1, 0)
