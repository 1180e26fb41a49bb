"""The setup of a resample: which input pixels each output row and column reads, and with what weights."""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.formulas.filters import FILTERS
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import step_of
from rocal_py.types import Interpolation

TAPS = np.dtype([(name, np.int64) for name in ("count", "first", "end", "starts", "weights", "after")])
"""One axis. Output i reads `count` inputs from `starts[i]` on, all of them from `first` up to `end`."""

_HEADERS = 2 * TAPS.itemsize


@inline
def axis_taps(args: Record, axis: int) -> Record:
    """The scratch memory starts with the taps of x (0) and y (1). The rest is free from y's `after` on."""
    return pointer(args.scratch, TAPS)[axis]


@inline
def lay_taps(args: Record, axis: int, outputs: int, count: int, first: int, end: int) -> tuple[Any, Any]:
    """Makes room for one axis, x before y. Gives its starts and its weights to fill in."""
    taps = axis_taps(args, axis)
    taps.count, taps.first, taps.end = count, first, end
    taps.starts = axis_taps(args, 0).after if axis else args.scratch + _HEADERS
    taps.weights = taps.starts + 4 * outputs
    taps.after = (taps.weights + 4 * outputs * count + 63) & -64
    return pointer(taps.starts, np.int32), pointer(taps.weights, np.float32)


@inline
def axis_of(args: Record, axis: int) -> tuple[int, int, int, float, float]:
    """The first output wanted, how many are, the input's size, and the map's scale and offset."""
    step = step_of(args)
    if axis:
        return step.top, step.bottom - step.top, args.input.height, step.yy, step.y0
    return step.left, step.right - step.left, args.input.width, step.xx, step.x0


@inline
def _reach(center: float, radius: float, size: int) -> tuple[int, int]:
    return max(int(center - radius + 0.5), 0), min(int(center + radius + 0.5), size)


@functools.cache
def filter_taps(interpolation: Interpolation, antialias: bool) -> CpuKernel:
    """Pillow's taps: the filter widens as the image shrinks, and stops at the image's edge."""
    weight, support = FILTERS[interpolation]

    def taps(args: Record) -> None:
        for axis in range(2):
            origin, outputs, size, scale, offset = axis_of(args, axis)
            stretch = max(scale, 1.0) if antialias else 1.0
            radius, count = support * stretch, 0
            for i in range(origin, origin + outputs):
                low, high = _reach((i + 0.5) * scale + offset, radius, size)
                count = max(count, high - low)
            first = _reach((origin + 0.5) * scale + offset, radius, size)[0]
            end = _reach((origin + outputs - 0.5) * scale + offset, radius, size)[1]
            starts, weights = lay_taps(args, axis, outputs, count, first, end)
            for i in range(outputs):
                center = (origin + i + 0.5) * scale + offset
                low, high = _reach(center, radius, size)
                # Equal counts keep the inner loops predictable; the spare taps weigh nothing.
                start, total = min(low, end - count), 0.0
                starts[i] = start
                for k in range(count):
                    distance = abs(start + k + 0.5 - center) / stretch
                    share = weight(distance) if low <= start + k < high else 0.0
                    weights[i * count + k] = share
                    total += share
                for k in range(count):
                    weights[i * count + k] *= 1 / total

    return CpuKernel(taps, weight.__name__, antialias)


@CpuKernel
def nearest_taps(args: Record) -> None:
    """Pillow's nearest neighbour. It adds up the scale, and its rounding errors decide the ties."""
    for axis in range(2):
        origin, outputs, size, scale, offset = axis_of(args, axis)
        starts, weights = lay_taps(args, axis, outputs, 1, 0, 0)
        center = offset + scale / 2
        for i in range(-origin, outputs):
            if i >= 0:
                starts[i], weights[i] = min(int(center), size - 1), 1
            center += scale
        taps = axis_taps(args, axis)
        taps.first, taps.end = starts[0], starts[outputs - 1] + 1
