"""Instance masks, and choosing pixels by a mask.

Any number of overlapping masks travel as one plane of codes, with a code for each set of objects that
share a pixel. Code 0 is the empty set; any other is an earlier code's set and one more object.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel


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
