"""Lowers shadows and sun flares: draws their shapes, and lists them as the formulas' params."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.formulas import lighting
from rocal_py.lowering.color import color_channels, for_each_channel, from_channel, per_channel, per_pixel
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample

RING_WIDTH = 10
"""The pixels of a sun's radius for each ring of its glow."""
_DISCS_AT_ONCE = 5
"""The number of a flare's discs is padded to a multiple of this, so that few kernels are compiled."""


def whole_between(low: PerSample, high: PerSample, uniform: NDArray[Any]) -> NDArray[Any]:
    """Turns uniform draws into whole numbers from `low` to `high`, which are whole. Both ends can come."""
    return np.asarray(low + np.floor(uniform * (high - low + 1)))


def shade_polygon(image: Image, x: NDArray[Any], y: NDArray[Any], gain: PerSample) -> Image:
    """Multiplies the pixels of a polygon by `gain`. x and y have a row of whole pixels for each vertex."""
    next_x, next_y = np.roll(x, 1, axis=0), np.roll(y, 1, axis=0)
    across, down = np.where(next_y < y, x - next_x, next_x - x) / 2, abs(next_y - y) / 2
    middle = (x + next_x) / 2, (y + next_y) / 2
    edges = *middle, across, down, abs(across), np.minimum(y, next_y), np.maximum(abs(across), down) / 2
    return per_channel(image, lighting.polygon(len(x)), gain, *_interleaved(edges))


def add_flare(
    image: Image,
    random: Stream,
    center: tuple[PerSample, PerSample],
    degrees: PerSample,
    discs: PerSample,
    radius: int,
    color: Sequence[float],
) -> Image:
    """Draws random discs along a line through a sun, and then its glow, as `RandomSunFlare` does.

    Args:
        image: A grey, RGB or RGBA image.
        random: The stream that the discs are drawn from.
        center: The sun's pixel, as x and y.
        degrees: The line's angle, clockwise from the horizontal.
        discs: How many discs there are.
        radius: The radius of the glow.
        color: The sun's colour, in 0–255 units.
    """
    color_channels(image)
    color = from_channel(for_each_channel(image, color, "color"), 0)
    unit = image.format.unit
    count = -(-int(np.max(discs, initial=1)) // _DISCS_AT_ONCE) * _DISCS_AT_ONCE
    strength, place, size, *tints = np.stack([random.child(k).uniforms(6).T for k in range(count)], axis=1)
    opacity = (0.05 + 0.15 * strength) * (np.arange(count)[:, None] < discs)
    spacing = np.maximum(np.hypot(image.height, image.width) // 100, 1)
    along = np.floor(place * np.ceil(image.width / spacing)) * spacing - center[0]
    x = np.trunc(center[0] + along * np.cos(np.radians(degrees)))
    y = np.trunc(center[1] + along * np.sin(np.radians(degrees)))
    radii = whole_between(1, np.maximum(image.height // 100, 2), size) ** 3
    lowest = [max(level - max(color) // 5, 0) for level in color]
    colors = [whole_between(*one) * unit for one in zip(lowest, color, tints, strict=True)]
    image = per_pixel(image, lighting.discs(count), *_interleaved([x, y, radii**2, opacity, *colors]))

    if (rings := radius // RING_WIDTH) < 2:
        return image
    # Summed in order, the discs that only other samples have change no bit.
    mean_opacity = (opacity * radii).cumsum(axis=0)[-1] / ((opacity > 0) * radii).sum(axis=0)
    layers = (np.linspace(0, 1, rings)[:, None] * np.minimum(5 * mean_opacity, 1)) ** 3
    ring_radii = np.floor(np.linspace(1, radius, rings))[::-1]
    params = _interleaved([ring_radii**2, 1 - (1 - layers).cumprod(axis=0)])
    return per_pixel(image, lighting.rings(rings), *center, *(level * unit for level in color), *params)


def _interleaved(parts: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Lists params shape by shape, given for each param an array of (shapes, samples)."""
    return [row for shape in zip(*parts, strict=True) for row in shape]
