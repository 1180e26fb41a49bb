"""The resampler's two kernels. In both, an output depends on its index alone, and not on the window."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import dot, mad, mix
from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.vector import splat, vload, vstore
from rocal_py.kernels.cpu.tile import LANES, REGISTER_LANES

PERIODS_AT_ONCE = 8
"""So many periods share each load of the weights, and their sums hide each other's latency."""


@kernel
def resample_periodic(x: Any, weights: Any, starts: Any, advance: int, out: Any) -> None:
    """Resamples by a ratio whose filters repeat after a period of outputs.

    Args:
        x: The input.
        weights: As (blocks, taps, lanes). A block is one vector of a period's outputs, and each lane has its
            own filter, with zeros before and after it.
        starts: The first input of each block, in the first period.
        advance: The inputs in a period.
        out: A multiple of `PERIODS_AT_ONCE` periods.
    """
    blocks, taps, _ = weights.shape
    period = blocks * REGISTER_LANES
    for first in range(0, len(out) // period, PERIODS_AT_ONCE):
        for block in range(blocks):
            a = b = c = d = e = f = g = h = splat(REGISTER_LANES, np.float32(0))
            for tap in range(taps):
                weight = vload(REGISTER_LANES, weights, (block * taps + tap) * REGISTER_LANES)
                at = first * advance + starts[block] + tap
                a = mad(weight, x[np.uint64(at)], a)
                b = mad(weight, x[np.uint64(at + advance)], b)
                c = mad(weight, x[np.uint64(at + 2 * advance)], c)
                d = mad(weight, x[np.uint64(at + 3 * advance)], d)
                e = mad(weight, x[np.uint64(at + 4 * advance)], e)
                f = mad(weight, x[np.uint64(at + 5 * advance)], f)
                g = mad(weight, x[np.uint64(at + 6 * advance)], g)
                h = mad(weight, x[np.uint64(at + 7 * advance)], h)
            for k, total in enumerate((a, b, c, d, e, f, g, h)):
                vstore(total, out, (first + k) * period + block * REGISTER_LANES)


@kernel
def resample_interpolated(x: Any, x_start: int, filters: Any, step: float, start: int, out: Any) -> None:
    """Resamples by any ratio. Each output's filter is interpolated between two of a table's.

    Args:
        x: The input.
        x_start: The whole part of the position of an output whose first tap is `x[0]`.
        filters: As (phases + 1, taps), for even steps of a position's fraction. `LANES` divides the taps.
        step: Output j lies at the input's position `j * step`.
        start: The index of the first output.
        out: The outputs.
    """
    phases, taps = filters.shape[0] - 1, filters.shape[1]
    for j in range(len(out)):
        position = (start + j) * step
        whole = np.int64(position)
        phase = (position - whole) * phases
        row = np.int64(phase)
        below = above = splat(LANES, np.float32(0))
        for tap in range(0, taps, LANES):
            values = vload(LANES, x, whole - x_start + tap)
            below = mad(values, vload(LANES, filters, row * taps + tap), below)
            above = mad(values, vload(LANES, filters, (row + 1) * taps + tap), above)
        out[j] = dot(mix(below, above, np.float32(phase - row)), np.float32(1))
