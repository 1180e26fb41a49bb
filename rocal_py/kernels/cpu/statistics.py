"""Reductions of a whole image to a few numbers for each channel, and what applies them."""

import numpy as np

from rocal_py.builtins.common import mad
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.tile import LANES, coefficients, fetch, pixel_count, plane
from rocal_py.kernels.primitive import Primitive


@Primitive
def moments(launch: Record) -> None:
    """The mean and the variance. The scratch memory holds one row."""
    tensor = launch.input
    for channel in range(tensor.channels):
        total = squares = origin = 0.0
        for y in range(tensor.height):
            values = plane(fetch(launch, tensor, launch.scratch, 0, y, tensor.width, 1), channel)
            origin = origin if y else values[0]  # sums of differences do not cancel
            for x in range(tensor.width):
                total += values[x] - origin
                squares += (values[x] - origin) ** 2
        count, result = tensor.width * tensor.height, plane(launch.output, channel)
        result[0], result[1] = origin + total / count, max(squares / count - (total / count) ** 2, 0.0)


@Primitive
def standardize(launch: Record) -> None:
    """Applies `moments`. The coefficients are whether to pool the channels, a scale and a shift."""
    tile, terms = launch.output, coefficients(launch)
    measured, channels = pointer(launch.other.address, np.float32), tile.channels
    for channel in range(channels):
        first, count = (0, channels) if terms[0] else (channel, 1)
        mean = variance = 0.0
        for pooled in range(first, first + count):
            mean += measured[pooled] / count
        for pooled in range(first, first + count):
            variance += (measured[channels + pooled] + (measured[pooled] - mean) ** 2) / count
        gain = terms[1] / variance**0.5 if variance else 0.0
        values, offset = plane(tile, channel), terms[2] - mean * gain
        for i in range(0, pixel_count(tile), LANES):
            vstore(mad(vload(LANES, values, i), np.float32(gain), np.float32(offset)), values, i)
