"""Lowers stencils, such as blurs: each pixel becomes a function of the square window around it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.color import tonal_channels, unrounded
from rocal_py.lowering.image import Image
from rocal_py.plan.plan import PerSample, stack
from rocal_py.plan.primitive import Primitive
from rocal_py.primitives import stencils


def stencil(image: Image, primitive: Primitive, radius: PerSample, **step: Any) -> Image:
    """Adds a step that reads `radius` pixels on each side of every pixel."""
    return image.then(primitive, margin_x=radius, margin_y=radius, **step)


def sharpen(image: Image, factor: PerSample) -> Image:
    """Changes the sharpness as Pillow does. A factor of 0 smooths, 1 changes nothing, and more sharpens."""
    return stencil(image, stencils.sharpen, 1, params=stack(1, factor, tonal_channels(image)))


def smooth(image: Image, radius: PerSample, profile: NDArray[Any], rounded: bool = True) -> Image:
    """Applies a symmetric, separable filter along both axes.

    Args:
        image: The image to filter.
        radius: How many pixels the filter reads on each side. Later entries of `profile` are ignored.
        profile: The weights from the centre outwards, to any scale: one row, or a row for each sample.
        rounded: Whether the result has the image's format. If not, it is `unrounded`.
    """
    profile = profile * (np.arange(profile.shape[-1]) <= column(radius))
    weights = profile / (2 * _ordered_sum(profile) - profile[..., :1])
    params = _concatenate_params(column(radius), weights)
    if not rounded:
        return stencil(image, stencils.separable, radius, format=unrounded(image.format), params=params)
    return _weighted_mean(image, stencils.separable, radius, params)


def average(
    image: Image, radius: PerSample, count: PerSample, x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]
) -> Image:
    """Replaces each pixel with a weighted mean of the pixels at some offsets from it.

    Args:
        image: The image to filter.
        radius: A bound on the offsets along either axis.
        count: How many of the offsets each sample uses, from the first on.
        x: The horizontal offsets: one row, or a row for each sample.
        y: The vertical offsets.
        weights: The weight of each offset, to any scale.
    """
    weights = weights * (np.arange(x.shape[-1]) < column(count))
    params = _tap_params(radius, count, x, y, weights / _ordered_sum(weights))
    return _weighted_mean(image, stencils.correlate, radius, params)


def correlate(
    image: Image, radius: PerSample, count: PerSample, x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]
) -> Image:
    """As `average`, but the weights are taken as they are, and may be negative. The sums are clamped."""
    return stencil(image, stencils.correlate, radius, params=_tap_params(radius, count, x, y, weights))


def _tap_params(
    radius: PerSample, count: PerSample, x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]
) -> NDArray[Any]:
    return _concatenate_params(column(radius), column(count), column(x.shape[-1]), x, y, weights)


def column(value: PerSample) -> NDArray[Any]:
    """Adds a last axis to a per-sample value, so that it broadcasts against a row of taps."""
    return np.asarray(value)[..., None]


def _weighted_mean(image: Image, primitive: Primitive, radius: PerSample, params: NDArray[Any]) -> Image:
    """Adds a stencil whose results stay in range, so that integers need rounding but no clamping."""
    integer = image.format.integer
    return stencil(image, primitive, radius, params=params, exact=integer, rounds=integer)


def _ordered_sum(values: NDArray[Any]) -> NDArray[Any]:
    """Sums each row from left to right.

    Other samples decide how many zeros end a row. Summed in this order, those zeros change no bit.
    """
    return values.cumsum(axis=-1)[..., -1:]


def _concatenate_params(*parts: NDArray[Any]) -> NDArray[Any]:
    """Joins rows of params end to end. A row that all samples share is repeated where others differ."""
    samples = max(part.shape[:-1] for part in parts)
    return np.concatenate([np.broadcast_to(part, (*samples, part.shape[-1])) for part in parts], axis=-1)
