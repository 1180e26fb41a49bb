"""Steps over the Huffman codes of any kind of scan, to find where its data ends. It computes no pixel.

It is plain and slow, and runs only for files that libjpeg-turbo complains of or cannot be asked about.
The procedures are those of ITU-T T.81, annexes F.2, G.2 and H.2.
"""

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import peek, top

Lookup = NDArray[np.uint16]
"""By the next 16 bits: the code's length << 8 | its symbol, or 0 where no code starts so."""

SPARE_BYTES = 512
"""What `walk` may read past the end of its data: more than one block takes."""

_SIXTEEN_ZEROS = 15  # the run of the one symbol with no value that does not end a block
_DAMAGED = -1


def lookup_of(counts: bytes, symbols: bytes) -> Lookup:
    """From a Huffman table as a file stores it. Raises `ValueError` if that is no prefix code."""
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
    """Gives the bit after `count` MCUs, or -1 if the data is damaged or runs out.

    `slots` has the rows in `lookups` of each block's DC and AC table. `band` is the first and last
    coefficient, and whether the scan refines them. In a progressive AC scan, `nonzero` has a bit for each
    coefficient of each block that earlier scans have set, and is brought up to date.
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
    """The length of the next code, and the two halves of its symbol: a run of zeros, and a value's bits."""
    entry = lookup[top(peek(data, bit), 16)] + 0
    return entry >> 8, entry >> 4 & 15, entry & 15


@inline
def _skip_dc(data: Bytes, bit: int, lookup: Lookup) -> int:
    length, _, size = _next_symbol(data, bit, lookup)
    return bit + length + size if length else _DAMAGED


@inline
def _skip_ac(data: Bytes, bit: int, lookup: Lookup) -> int:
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
    """How many blocks have no further new coefficient, from this one on."""
    return int((1 << power) + (top(peek(data, bit), power) if power else 0))


@inline
def _start_ac(
    data: Bytes, bit: int, lookup: Lookup, at: int, last: int, empty_blocks: int, nonzero: int
) -> tuple[int, int, int]:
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
    """Runs count only the coefficients that are still zero. Each of the others takes one correction bit."""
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
            known = nonzero[0] >> at & 1
            bit += known
            run -= 1 - known
            at += 1
        if at > last:
            return _DAMAGED, 0
        nonzero[0] |= size << at
        at += 1
    for rest in range(at, last + 1):
        bit += nonzero[0] >> rest & 1
    return bit, max(empty_blocks - 1, 0)
