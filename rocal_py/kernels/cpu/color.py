"""Pointwise primitives that are linear in the pixel, or a table of it."""

import functools

import numpy as np

from rocal_py.builtins.common import convert, mad
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import splat, vload, vstore
from rocal_py.kernels.cpu.tile import LANES, coefficients, pixel_count, plane
from rocal_py.kernels.primitive import Primitive


@Primitive
def linear(launch: Record) -> None:
    """A gain and an offset for each channel."""
    tile, terms = launch.output, coefficients(launch)
    for channel in range(tile.channels):
        values, gain, offset = plane(tile, channel), terms[2 * channel], terms[2 * channel + 1]
        for i in range(0, pixel_count(tile), LANES):
            vstore(mad(vload(LANES, values, i), gain, offset), values, i)


@functools.cache
def color_matrix(inputs: int, outputs: int) -> Primitive:
    """A row for each output channel: a weight for each of up to four input channels, then an offset."""

    def matrix(launch: Record) -> None:
        tile, terms = launch.output, coefficients(launch)
        values, apart = plane(tile, 0), tile.stride_c
        for i in range(0, pixel_count(tile), LANES):
            pixel = (
                vload(LANES, values, i),
                vload(LANES, values, i + min(1, inputs - 1) * apart),
                vload(LANES, values, i + min(2, inputs - 1) * apart),
                vload(LANES, values, i + min(3, inputs - 1) * apart),
            )
            for channel in range(outputs):
                row = channel * (inputs + 1)
                total = splat(LANES, terms[row + inputs])
                for source in range(inputs):
                    total = mad(pixel[source], terms[row + source], total)
                vstore(total, values, i + channel * apart)

    return Primitive(matrix, inputs, outputs)


@Primitive
def lookup(launch: Record) -> None:
    """For 8-bit pixels. The coefficients are the number of channels to change, then one table of 256."""
    tile, terms = launch.output, coefficients(launch)
    for channel in range(int(terms[0])):
        values = plane(tile, channel)
        for i in range(pixel_count(tile)):
            values[i] = terms[1 + convert(values[i], np.int32)]
