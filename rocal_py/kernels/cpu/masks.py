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
def add_mask(mask: Any, codes: Any, left: int, top: int, count: int) -> Any:
    """Gives new codes, from `count` on, to the pixels of a mask whose corner is at `left` and `top`.

    Returns the parent of each new code.
    """
    window = codes[top : top + mask.shape[0], left : left + mask.shape[1]]
    renamed, parents = np.zeros(count, np.int32), np.empty(count, np.int32)
    added = 0
    for y in range(window.shape[0]):
        for x in range(window.shape[1]):
            if mask[y, x]:
                old = window[y, x]
                if not renamed[old]:
                    renamed[old], parents[added] = count + added, old
                    added += 1
                window[y, x] = renamed[old]
    return parents[:added]


@kernel
def measure_codes(codes: Any, parents: Any, rows: Any, found: Any) -> None:
    """Adds the pixels of each object to its row of `found`: the corners around them, and their count.

    `rows` has the row of each code's last object, or -1.
    """
    for y in range(codes.shape[0]):
        line, start = codes[y], 0
        for end in range(1, len(line) + 1):
            if end < len(line) and line[end] == line[start]:
                continue
            code = line[start]
            while code:
                if rows[code] >= 0:
                    _add_run(found[rows[code]], start, end, y)
                code = parents[code]
            start = end


@inline
def _add_run(found: Any, start: int, end: int, y: int) -> None:
    if not found[4]:
        found[0], found[1] = start, y
    found[0], found[2] = min(found[0], start), max(found[2], end)
    found[3] = y + 1
    found[4] += end - start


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
