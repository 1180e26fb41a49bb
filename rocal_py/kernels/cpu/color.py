"""The pointwise kernels for colour arithmetic, which are not limited to three channels."""

import functools

from rocal_py.builtins.common import mad, mix, select
from rocal_py.builtins.math import log
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.formulas.color import rgb_matrix
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.pointwise import effective_params, rgb_shortcut
from rocal_py.kernels.cpu.tile import (
    LANES,
    load_window,
    params_of,
    pixel_count,
    plane,
    round_and_clamp,
    step_of,
    tile_rows,
)


@functools.partial(CpuKernel, clamps_itself=True)
def linear(args: Record) -> None:
    """Computes `gain * x + offset`. The params are a gain and an offset for each channel."""
    tile = args.output
    params = effective_params(args)
    step = step_of(args)
    limits = step.lowest, step.highest, step.rounds
    for channel in range(tile.channels):
        values = plane(tile, channel)
        gain, offset = params[2 * channel], params[2 * channel + 1]
        for i in range(0, pixel_count(tile), LANES):
            vstore(round_and_clamp(mad(vload(LANES, values, i), gain, offset), *limits), values, i)


@functools.cache
def color_matrix(inputs: int, outputs: int) -> CpuKernel:
    """Returns the kernel that mixes `inputs` channels, at most four, into `outputs` channels.

    The params have a row for each output channel: a weight for each input channel, then an offset.
    """

    def matrix(args: Record) -> None:
        tile = args.output
        params = params_of(args)
        step = step_of(args)
        limits = step.lowest, step.highest, step.rounds
        values = plane(tile, 0)
        plane_stride = tile.stride_c
        for i in range(0, pixel_count(tile), LANES):
            pixel = (
                vload(LANES, values, i),
                vload(LANES, values, i + min(1, inputs - 1) * plane_stride),
                vload(LANES, values, i + min(2, inputs - 1) * plane_stride),
                vload(LANES, values, i + min(3, inputs - 1) * plane_stride),
            )
            for channel in range(outputs):
                row = channel * (inputs + 1)
                total = splat(LANES, params[row + inputs])
                for input_channel in range(inputs):
                    total = mad(pixel[input_channel], params[row + input_channel], total)
                vstore(round_and_clamp(total, *limits), values, i + channel * plane_stride)

    shortcut = rgb_shortcut(rgb_matrix, outputs) if outputs <= inputs == 3 else None
    return CpuKernel(matrix, inputs, outputs, clamps_itself=True, shortcut=shortcut)


@CpuKernel
def blend(args: Record) -> None:
    """Mixes the image `other` into the tile. The param is the tile's weight.

    `other` is loaded into the scratch memory, a band of rows at a time.
    """
    tile = args.output
    weight = params_of(args)[0]
    window = tile.held
    rows = tile_rows(tile.held.width, 1)
    for y in range(0, window.height, rows):
        height = min(rows, window.height - y)
        band = load_window(args, args.other, args.scratch, window.x, window.y + y, window.width, height)
        start = y * window.width
        count = pixel_count(band)
        for channel in range(tile.channels):
            values = plane(tile, channel)
            others = plane(band, channel)
            for i in range(0, count, LANES):
                own = vload(LANES, values, start + i)
                mixed = mix(vload(LANES, others, i), own, weight)
                vstore(select(iota(LANES) < count - i, mixed, own), values, start + i)


@CpuKernel
def log1p(args: Record) -> None:
    """Computes `log(1 + x)`."""
    tile = args.output
    for channel in range(tile.channels):
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(log(vload(LANES, values, i) + 1), values, i)
