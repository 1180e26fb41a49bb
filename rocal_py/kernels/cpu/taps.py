"""The setup kernels of a resample: they work out which inputs each output reads, and with what weights.

A tap is one input pixel and its weight. The two axes have separate taps.
"""

import functools
from typing import Any

import numpy as np

from rocal_py.builtins import common
from rocal_py.builtins.common import convert, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.filters import FILTERS, Filter
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, step_of
from rocal_py.types import Interpolation

TAPS = np.dtype(
    [(name, np.int64) for name in ("count", "first", "end", "pitch", "starts", "weights", "after")]
)
"""The taps of one axis. Output i reads `count` inputs, from input `starts[i]` on.

Its tap k weighs `weights[k * pitch + i]`, so the taps of neighbouring outputs load as a vector. The last
output repeats until it fills a vector. Every input that is read lies from `first` up to `end`. `starts`
(int32) and `weights` (float32) are the addresses of arrays, and `after` is the first free address.
"""

_HEADER_BYTES = -(-2 * TAPS.itemsize // 64) * 64


def taps_scratch(outputs: Any, margin: Any) -> Any:
    """Returns the floats of scratch memory for the taps of one axis, which reach `margin` inputs each way."""
    return _HEADER_BYTES // 4 + (outputs + 2 * LANES) * (2 * margin + 3)  # `count` weights and a start each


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
    taps.pitch = (block_count(outputs, LANES) | 1) * LANES  # odd, so that taps fall in different cache sets
    taps.starts = axis_taps(args, 0).after if axis else args.scratch + _HEADER_BYTES
    taps.weights = taps.starts + 4 * taps.pitch
    taps.after = taps.weights + 4 * taps.pitch * count
    return pointer(taps.starts, np.int32), pointer(taps.weights, np.float32)


@inline
def axis_mapping(args: Record, axis: int) -> tuple[int, int, int, float, float]:
    """Returns an axis's first output, number of outputs and input size, and the map's scale and offset."""
    step = step_of(args)
    if axis:
        return step.top, step.bottom - step.top, args.input.height, step.yy, step.y0
    return step.left, step.right - step.left, args.input.width, step.xx, step.x0


@inline
def _input_ranges(mapping: Any, radius: float, i: int) -> tuple[Any, Any, Any]:
    """Returns where a vector of outputs from `i` on lie in the input, given their `axis_mapping`.

    That is their centres, the first input within `radius` of each, and the input after the last.
    """
    first_output, outputs, size, scale, offset = mapping
    numbers = first_output + common.min(iota(LANES) + i, outputs - 1)
    centers = (convert(numbers, np.float64) + 0.5) * scale + offset
    low, high = convert(centers - radius + 0.5, np.int32), convert(centers + radius + 0.5, np.int32)
    return centers, common.max(low, 0), common.min(high, size)


@inline
def _most_inputs(mapping: Any, radius: float) -> int:
    """Returns the most inputs that lie within `radius` of any one output."""
    counts = splat(LANES, np.int32(0))
    for i in range(0, mapping[1], LANES):
        _, low, high = _input_ranges(mapping, radius, i)
        counts = common.max(counts, high - low)
    most = 0
    for lane in range(LANES):
        most = max(most, counts[lane])
    return most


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
            mapping = axis_mapping(args, axis)
            _, outputs, _, scale, _ = mapping
            stretch = max(scale, 1.0) if antialias else 1.0
            highest = np.inf
            if by_area:  # the overlap of two pixels is a triangle with its top cut off
                stretch = (scale + 1) / 2
                highest = min(scale, 1.0) / stretch
            radius = support * stretch - 1e-9 * by_area  # which spares a tap of weight 0
            first = _input_ranges(mapping, radius, 0)[1][0]
            end = _input_ranges(mapping, radius, outputs - 1)[2][0]
            count = _most_inputs(mapping, radius)
            starts, weights = allocate_taps(args, axis, outputs, count, first, end)
            pitch = axis_taps(args, axis).pitch
            for i in range(0, outputs, LANES):
                centers, low, high = _input_ranges(mapping, radius, i)
                # Equal counts keep the inner loops predictable; the spare taps weigh nothing.
                inputs = common.min(low, end - count)
                vstore(inputs, starts, i)
                totals = splat(LANES, 0.0)
                for k in range(count):
                    distances = common.abs(convert(inputs, np.float64) + 0.5 - centers) / stretch
                    in_range = (low <= inputs) & (inputs < high)
                    tap = select(in_range, common.min(weight(distances), highest), 0.0)
                    vstore(convert(tap, np.float32), weights, k * pitch + i)
                    totals += tap
                    inputs += 1
                for k in range(count):
                    tap = convert(vload(LANES, weights, k * pitch + i), np.float64)
                    vstore(convert(tap * (1 / totals), np.float32), weights, k * pitch + i)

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
        taps = axis_taps(args, axis)
        for i in range(-first_output, taps.pitch):
            if i >= 0:
                starts[i] = min(int(center), size - 1) if i < outputs else starts[outputs - 1]
                weights[i] = 1
            center += scale
        taps.first, taps.end = starts[0], starts[outputs - 1] + 1
