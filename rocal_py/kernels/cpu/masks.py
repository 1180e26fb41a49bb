"""Instance masks, and choosing pixels by a mask.

Any number of overlapping masks travel as one plane of codes, with a code for each set of objects that
share a pixel. Code 0 is the empty set; any other is an earlier code's set and one more object.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.tensor import Record
from rocal_py.kernels.cpu.tile import coefficients, fetch, pixel_count, plane, tile_rows
from rocal_py.kernels.primitive import Primitive


@kernel
def add_mask(mask: Any, codes: Any, count: int, renamed: Any, parents: Any) -> int:
    """Gives new codes, from `count` on, to the pixels of a mask. Returns how many, and lists their `parents`.

    `renamed` has a zero for each code so far.
    """
    added = 0
    for y in range(mask.shape[0]):
        row, coded, filled = mask[y], codes[y], np.uint8(0)
        for x in range(len(row)):
            filled |= row[x]
        for x in range(len(row) if filled else 0):
            if row[x]:
                old = coded[x]
                if not renamed[old]:
                    renamed[old], parents[added] = count + added, old
                    added += 1
                coded[x] = renamed[old]
    return added


@kernel
def spread_codes(codes: Any, parents: Any, planes: Any, masks: Any) -> None:
    """Sets the pixels of zeroed masks. `planes` has the mask of each code's last object, or -1."""
    for y in range(codes.shape[0]):
        for x in range(codes.shape[1]):
            code = codes[y, x]
            while code:
                if planes[code] >= 0:
                    masks[planes[code], y, x] = 1
                code = parents[code]


@inline
def _band(launch: Record, y: int) -> Record:
    window = launch.output.held
    height = min(tile_rows(window.width, 1), window.height - y)
    return fetch(launch, launch.other, launch.scratch, window.x, window.y + y, window.width, height)


@Primitive
def keep_where(launch: Record) -> None:
    """Zeroes the pixels at which `other`, of one channel, is not the coefficient. Scratch holds a band."""
    tile, wanted = launch.output, coefficients(launch)[0]
    for y in range(0, tile.held.height, tile_rows(tile.held.width, 1)):
        band = _band(launch, y)
        stencil, start = plane(band, 0), y * tile.held.width
        for channel in range(tile.channels):
            values = plane(tile, channel)
            for i in range(pixel_count(band)):
                values[start + i] = values[start + i] if stencil[i] == wanted else np.float32(0)


@Primitive
def add_other(launch: Record) -> None:
    """Scratch holds a band."""
    tile = launch.output
    for y in range(0, tile.held.height, tile_rows(tile.held.width, 1)):
        band, start = _band(launch, y), y * tile.held.width
        for channel in range(tile.channels):
            values, others = plane(tile, channel), plane(band, channel)
            for i in range(pixel_count(band)):
                values[start + i] += others[i]
