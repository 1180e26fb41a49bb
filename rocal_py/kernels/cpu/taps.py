"""The setup kernels of a resample: they work out which inputs each output reads, and with what weights.

A tap is one input pixel and its weight. The two axes have separate taps.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.formulas.filters import FILTERS, Filter
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import step_of
from rocal_py.types import Interpolation

TAPS = np.dtype([(name, np.int64) for name in ("count", "first", "end", "starts", "weights", "after")])
"""The taps of one axis. Output i reads `count` inputs, from input `starts[i]` on.

Every input that is read lies from `first` up to `end`. `starts` (int32) and `weights` (float32, `count` for
each output) are the addresses of arrays, and `after` is the first free address after those.
"""

_HEADER_BYTES = 2 * TAPS.itemsize


@inline
def axis_taps(args: Record, axis: int) -> Record:
    """Returns the `TAPS` record of axis x (0) or y (1).

    The scratch memory starts with these two records. It is free for other uses from y's `after` on.
    """
    return pointer(args.scratch, TAPS)[axis]


@inline
def allocate_taps(args: Record, axis: int, outputs: int, count: int, first: int, end: int) -> tuple[Any, Any]:
    """Reserves scratch memory for the taps of one axis, and returns its starts and weights to fill in.

    Call it for x before y. `count`, `first` and `end` become the fields of the axis's `TAPS`.
    """
    taps = axis_taps(args, axis)
    taps.count = count
    taps.first = first
    taps.end = end
    taps.starts = axis_taps(args, 0).after if axis else args.scratch + _HEADER_BYTES
    taps.weights = taps.starts + 4 * outputs
    taps.after = (taps.weights + 4 * outputs * count + 63) & -64
    return pointer(taps.starts, np.int32), pointer(taps.weights, np.float32)


@inline
def axis_mapping(args: Record, axis: int) -> tuple[int, int, int, float, float]:
    """Returns an axis's first output, number of outputs and input size, and the map's scale and offset."""
    step = step_of(args)
    if axis:
        return step.top, step.bottom - step.top, args.input.height, step.yy, step.y0
    return step.left, step.right - step.left, args.input.width, step.xx, step.x0


@inline
def _input_range(center: float, radius: float, size: int) -> tuple[int, int]:
    """Returns the first input within `radius` of `center` and the input after the last, inside the image."""
    return max(int(center - radius + 0.5), 0), min(int(center + radius + 0.5), size)


def filter_of(interpolation: Interpolation) -> Filter:
    """Returns an interpolation's filter. That of `AREA` depends on the scale, and is cut from a triangle."""
    return FILTERS[Interpolation.LINEAR if interpolation is Interpolation.AREA else interpolation]


@functools.cache
def filter_taps(interpolation: Interpolation, antialias: bool) -> CpuKernel:
    """Returns the setup kernel that computes Pillow's taps for a filter.

    The filter stops at the image's edges. With `antialias`, it widens as the image shrinks.
    """
    weight, support = filter_of(interpolation)
    by_area = interpolation is Interpolation.AREA

    def taps(args: Record) -> None:
        for axis in range(2):
            first_output, outputs, size, scale, offset = axis_mapping(args, axis)
            stretch = max(scale, 1.0) if antialias else 1.0
            highest = np.inf
            if by_area:  # the overlap of two pixels is a triangle with its top cut off
                stretch = (scale + 1) / 2
                highest = min(scale, 1.0) / stretch
            radius = support * stretch - 1e-9 * by_area  # which spares a tap of weight 0
            count = 0
            for i in range(first_output, first_output + outputs):
                low, high = _input_range((i + 0.5) * scale + offset, radius, size)
                count = max(count, high - low)
            first = _input_range((first_output + 0.5) * scale + offset, radius, size)[0]
            end = _input_range((first_output + outputs - 0.5) * scale + offset, radius, size)[1]
            starts, weights = allocate_taps(args, axis, outputs, count, first, end)
            for i in range(outputs):
                center = (first_output + i + 0.5) * scale + offset
                low, high = _input_range(center, radius, size)
                # Equal counts keep the inner loops predictable; the spare taps weigh nothing.
                start = min(low, end - count)
                total = 0.0
                starts[i] = start
                for k in range(count):
                    distance = abs(start + k + 0.5 - center) / stretch
                    tap_weight = min(weight(distance), highest) if low <= start + k < high else 0.0
                    weights[i * count + k] = tap_weight
                    total += tap_weight
                for k in range(count):
                    weights[i * count + k] *= 1 / total

    return CpuKernel(taps, "area" if by_area else weight.__name__, antialias)


@CpuKernel
def nearest_taps(args: Record) -> None:
    """Computes the taps of Pillow's nearest-neighbour resize.

    Like Pillow it adds the scale up output by output, because the rounding errors of that sum decide the
    ties.
    """
    for axis in range(2):
        first_output, outputs, size, scale, offset = axis_mapping(args, axis)
        starts, weights = allocate_taps(args, axis, outputs, 1, 0, 0)
        center = offset + scale / 2
        for i in range(-first_output, outputs):
            if i >= 0:
                starts[i] = min(int(center), size - 1)
                weights[i] = 1
            center += scale
        taps = axis_taps(args, axis)
        taps.first, taps.end = starts[0], starts[outputs - 1] + 1
