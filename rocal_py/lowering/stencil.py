"""Stencils: each pixel becomes a function of the square window around it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.color import color_channels
from rocal_py.lowering.image import Image
from rocal_py.plan.plan import PerSample, stack
from rocal_py.plan.primitive import Primitive
from rocal_py.primitives import stencils


def stencil(image: Image, primitive: Primitive, radius: PerSample, **step: Any) -> Image:
    """Adds a step that reads `radius` pixels on each side of every pixel."""
    return image.then(primitive, margin_x=radius, margin_y=radius, **step)


def sharpen(image: Image, factor: PerSample) -> Image:
    """Pillow's sharpness: 0 smooths, 1 changes nothing, and more sharpens."""
    return stencil(image, stencils.sharpen, 1, params=stack(1, factor, color_channels(image)))


def smooth(image: Image, radius: PerSample, profile: NDArray[Any]) -> Image:
    """A symmetric filter along both axes. `profile` is its shape from the centre out, to any scale."""
    profile = profile * (np.arange(profile.shape[-1]) <= column(radius))
    weights = profile / (2 * _total(profile) - profile[..., :1])
    params = _joined(column(radius), weights)
    return _mean(image, stencils.separable, radius, params)


def average(
    image: Image, radius: PerSample, count: PerSample, x: NDArray[Any], y: NDArray[Any], shares: NDArray[Any]
) -> Image:
    """The weighted mean of the pixels at the first `count` offsets (x, y), which lie within `radius`."""
    listed = np.arange(x.shape[-1])
    shares = shares * (listed < column(count))
    params = _joined(column(radius), column(count), column(len(listed)), x, y, shares / _total(shares))
    return _mean(image, stencils.correlate, radius, params)


def column(value: PerSample) -> NDArray[Any]:
    """So that it broadcasts against a list of taps."""
    return np.asarray(value)[..., None]


def _mean(image: Image, primitive: Primitive, radius: PerSample, params: NDArray[Any]) -> Image:
    """A weighted mean stays in range, so whole numbers need rounding and no clamping."""
    whole = image.format.integer
    return stencil(image, primitive, radius, params=params, exact=whole, rounds=whole)


def _total(values: NDArray[Any]) -> NDArray[Any]:
    """Added in order, so that zeros at the end, which other samples decide, change no bit."""
    return values.cumsum(axis=-1)[..., -1:]


def _joined(*parts: NDArray[Any]) -> NDArray[Any]:
    samples = max(part.shape[:-1] for part in parts)
    return np.concatenate([np.broadcast_to(part, (*samples, part.shape[-1])) for part in parts], axis=-1)
