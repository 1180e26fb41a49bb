"""Pointwise primitives that take any number of channels."""

import functools
from typing import Any

from rocal_py.builtins.common import mad, mix, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import log
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, splat, vload, vstore
from rocal_py.kernels.cpu.pointwise import on_rgb_bytes, terms_of
from rocal_py.kernels.cpu.tile import (
    LANES,
    coefficients,
    fetch,
    pixel_count,
    plane,
    settled,
    step_of,
    tile_rows,
)
from rocal_py.kernels.primitive import Primitive


@functools.partial(Primitive, settles=True)
def linear(launch: Record) -> None:
    """A gain and an offset for each channel."""
    tile, terms, step = launch.output, terms_of(launch), step_of(launch)
    limits = step.lowest, step.highest, step.rounds
    for channel in range(tile.channels):
        values, gain, offset = plane(tile, channel), terms[2 * channel], terms[2 * channel + 1]
        for i in range(0, pixel_count(tile), LANES):
            vstore(settled(mad(vload(LANES, values, i), gain, offset), *limits), values, i)


@functools.cache
def color_matrix(inputs: int, outputs: int) -> Primitive:
    """A row for each output channel: a weight for each of up to four input channels, then an offset."""

    def matrix(launch: Record) -> None:
        tile, terms, step = launch.output, coefficients(launch), step_of(launch)
        limits = step.lowest, step.highest, step.rounds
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
                vstore(settled(total, *limits), values, i + channel * apart)

    shortcut = on_rgb_bytes(_rgb_matrix, outputs) if outputs <= inputs == 3 else None
    return Primitive(matrix, inputs, outputs, settles=True, shortcut=shortcut)


@inline
def _rgb_matrix(r: Any, g: Any, b: Any, x: Any, y: Any, terms: Any) -> Any:
    """The compiler drops the rows that are not stored."""
    return (
        mad(b, terms[2], mad(g, terms[1], mad(r, terms[0], terms[3]))),
        mad(b, terms[6], mad(g, terms[5], mad(r, terms[4], terms[7]))),
        mad(b, terms[10], mad(g, terms[9], mad(r, terms[8], terms[11]))),
    )


@Primitive
def blend(launch: Record) -> None:
    """Mixes in `other`; the coefficient is the tile's own share. The scratch memory holds a band."""
    tile, share = launch.output, coefficients(launch)[0]
    window, rows = tile.held, tile_rows(tile.held.width, 1)
    for y in range(0, window.height, rows):
        height = min(rows, window.height - y)
        band = fetch(launch, launch.other, launch.scratch, window.x, window.y + y, window.width, height)
        start, count = y * window.width, pixel_count(band)
        for channel in range(tile.channels):
            values, others = plane(tile, channel), plane(band, channel)
            for i in range(0, count, LANES):
                own = vload(LANES, values, start + i)
                mixed = mix(vload(LANES, others, i), own, share)
                vstore(select(iota(LANES) < count - i, mixed, own), values, start + i)


@Primitive
def log1p(launch: Record) -> None:
    tile = launch.output
    for channel in range(tile.channels):
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(log(vload(LANES, values, i) + 1), values, i)
