"""A faster way to resample RGB bytes, a row at a time, on CPUs with AVX-512.

Unless the image shrinks much, all that sixteen neighbouring outputs read of a row fits in a few registers.
The inputs are then picked out of the registers, and nothing is transposed. The sums, and their order, are the
same as in `resample`.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert, mad, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.cpu import cpu_has
from rocal_py.builtins.gather import prefetch
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.permute import permute
from rocal_py.builtins.shuffle import vload_planes, vstore_rows
from rocal_py.builtins.tensor import Record, element_index
from rocal_py.builtins.vector import splat, vload
from rocal_py.kernels.cpu.taps import axis_taps
from rocal_py.kernels.cpu.tile import (
    LANES,
    block_count,
    block_start,
    floats_from,
    plane,
    round_and_clamp,
    step_of,
)

_PAIR_SPAN = 2 * LANES  # the floats that one `permute` picks from
MAX_SPAN = 4 * LANES
"""The most floats of a row that one vector of outputs may read."""


def can_resample_rows(dtype: str) -> bool:
    """Whether `resample_rows` can run on this CPU for images of this dtype."""
    return dtype == "uint8" and cpu_has("avx512f")


@inline
def fits_registers(scale: Any, taps: Any, floats: int) -> Any:
    """Whether a vector of outputs, at this scale along x, reads at most `floats` floats of a row."""
    return (LANES - 1) * scale + 1 + taps <= floats


@inline
def resample_rows(args: Record) -> None:
    """Fills the tile from packed RGB bytes, with the taps that the setup has left in the scratch memory."""
    tensor = args.input
    tile = args.output
    step = step_of(args)
    x_taps, y_taps = axis_taps(args, 0), axis_taps(args, 1)
    width = tile.held.width
    length = x_taps.end - x_taps.first
    first = tile.held.y - step.top
    rows = pointer(y_taps.starts, np.int32)
    weights = pointer(y_taps.weights, np.float32)
    pitch = (length + MAX_SPAN + LANES - 1) & -LANES
    sums = pointer(y_taps.after, np.float32)
    lane_starts = pointer(y_taps.after + 4 * 3 * pitch, np.int32)
    lane_weights = floats_from(sums, 3 * pitch + LANES * block_count(width, LANES))
    if first == 0:  # the result lasts for the sample's later tiles
        _arrange_by_lane(x_taps, width, lane_starts, lane_weights)
    for y in range(tile.held.height):
        source = tensor.address + element_index(tensor, 0, x_taps.first, rows[first + y])
        row_weights = floats_from(weights, (first + y) * y_taps.count)
        _sum_rows(source, tensor.stride_y, length, row_weights, y_taps.count, sums, pitch)
        target = floats_from(plane(tile, 0), y * width)
        if fits_registers(step.xx, x_taps.count, _PAIR_SPAN):
            _sum_columns(False, x_taps, width, lane_starts, lane_weights, sums, pitch, target, tile.stride_c)
        else:
            _sum_columns(True, x_taps, width, lane_starts, lane_weights, sums, pitch, target, tile.stride_c)


@inline
def _arrange_by_lane(x_taps: Record, width: int, lane_starts: Any, lane_weights: Any) -> None:
    """Rearranges the horizontal taps so that they load as vectors, with one output in each lane.

    `lane_starts` receives each output's first input, counted from that of its vector's first lane.
    `lane_weights` receives a vector of weights for each tap of each vector of outputs.
    """
    starts = pointer(x_taps.starts, np.int32)
    weights = pointer(x_taps.weights, np.float32)
    count = x_taps.count
    for x in range(LANES * block_count(width, LANES)):
        left = x & -LANES
        column = min(x, width - 1)
        lane_starts[x] = starts[column] - starts[left]
        for k in range(count):
            lane_weights[left * count + k * LANES + x - left] = weights[column * count + k]


@inline
def _sum_rows(
    address: int, stride: int, length: int, weights: Any, count: int, sums: Any, pitch: int
) -> None:
    """Sums `count` weighted rows of `length` RGB pixels into `sums`: three planes, `pitch` floats apart."""
    source = pointer(address, np.uint8)
    if length < LANES:
        for i in range(3 * length):
            total = np.float32(0)
            for k in range(count):
                total = mad(np.float32(source[k * stride + i]), weights[k], total)
            sums[i % 3 * pitch + i // 3] = total
        return
    for block in range(block_count(length, LANES)):
        x = block_start(block, length, LANES)
        r = g = b = splat(LANES, np.float32(0))
        for k in range(count):
            prefetch(address + (k + 2 * count) * stride + 3 * x)
            red, green, blue = vload_planes(3, LANES, source, k * stride + 3 * x)
            r = mad(convert(red, np.float32), weights[k], r)
            g = mad(convert(green, np.float32), weights[k], g)
            b = mad(convert(blue, np.float32), weights[k], b)
        vstore_rows((r, g, b), sums, x, pitch)


@inline
def _sum_columns(
    wide: bool,
    x_taps: Record,
    width: int,
    lane_starts: Any,
    lane_weights: Any,
    sums: Any,
    pitch: int,
    target: Any,
    plane_stride: int,
) -> None:
    """Filters the summed row horizontally, into one row of the tile.

    `wide` says whether a vector of outputs reads four registers rather than two, and must be a constant. The
    last vector runs into the tile's next row, which is written later.
    """
    starts = pointer(x_taps.starts, np.int32)
    first = x_taps.first
    count = x_taps.count
    for x in range(0, width, LANES):
        at = starts[x] - first
        indices = vload(LANES, lane_starts, x)
        reds = _load_span(sums, at)
        greens = _load_span(sums, at + pitch)
        blues = _load_span(sums, at + 2 * pitch)
        r = g = b = splat(LANES, np.float32(0))
        for k in range(count):
            weight = vload(LANES, lane_weights, x * count + k * LANES)
            r = mad(_pick(wide, reds, indices), weight, r)
            g = mad(_pick(wide, greens, indices), weight, g)
            b = mad(_pick(wide, blues, indices), weight, b)
            indices += 1
        vstore_rows((_round_to_level(r), _round_to_level(g), _round_to_level(b)), target, x, plane_stride)


@inline
def _load_span(values: Any, at: int) -> Any:
    """Returns four consecutive vectors, as two pairs. The compiler drops the vectors that are not used."""
    first_pair = vload(LANES, values, at), vload(LANES, values, at + LANES)
    return first_pair, (vload(LANES, values, at + _PAIR_SPAN), vload(LANES, values, at + _PAIR_SPAN + LANES))


@inline
def _pick(wide: bool, vectors: Any, indices: Any) -> Any:
    """Returns the floats at `indices` in the first pair of vectors, or in both pairs if `wide`."""
    from_first_pair = permute(vectors[0][0], vectors[0][1], indices)
    if wide:
        return select(indices < _PAIR_SPAN, from_first_pair, permute(vectors[1][0], vectors[1][1], indices))
    return from_first_pair


@inline
def _round_to_level(values: Any) -> Any:
    return round_and_clamp(values, 0.0, 255.0, True)
