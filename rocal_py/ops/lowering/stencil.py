"""Stencils: each pixel becomes a function of the square window around it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.kernels.cpu import stencil as kernels
from rocal_py.kernels.cpu.ring import stencil_scratch
from rocal_py.kernels.plan import PerSample
from rocal_py.kernels.primitive import Primitive
from rocal_py.kernels.step import GATHER
from rocal_py.ops.image import Image


def stencil(image: Image, kernel: Primitive, radius: PerSample, taps: PerSample = 0, **step: Any) -> Image:
    scratch = stencil_scratch(image.format.channels, image.width, radius, taps)
    return image.then(GATHER, kernel, margin_x=radius, margin_y=radius, scratch=scratch, **step)


def smooth(image: Image, radius: PerSample, profile: NDArray[Any]) -> Image:
    """A symmetric filter along both axes. `profile` is its shape from the centre out, to any scale."""
    profile = profile * (np.arange(profile.shape[-1]) <= column(radius))
    weights = profile / (2 * _total(profile) - profile[..., :1])
    terms = _joined(column(radius), weights)
    shortcut = kernels.smooth_rgb.number * (radius == 1) * (image.format.dtype == "uint8")
    taps = 2 * (2 * radius + 1)
    return _mean(image, kernels.separable, radius, taps, coefficients=terms, shortcut=shortcut)


def average(
    image: Image, radius: PerSample, count: PerSample, x: NDArray[Any], y: NDArray[Any], shares: NDArray[Any]
) -> Image:
    """The weighted mean of the pixels at the first `count` offsets (x, y), which lie within `radius`."""
    listed = np.arange(x.shape[-1])
    shares = shares * (listed < column(count))
    terms = _joined(column(radius), column(count), column(len(listed)), x, y, shares / _total(shares))
    return _mean(image, kernels.correlate, radius, count, coefficients=terms)


def column(value: PerSample) -> NDArray[Any]:
    """So that it broadcasts against a list of taps."""
    return np.asarray(value)[..., None]


def _mean(image: Image, kernel: Primitive, radius: PerSample, taps: PerSample, **step: Any) -> Image:
    whole = image.format.integer
    return stencil(image, kernel, radius, taps, exact=whole, rounds=whole, **step)


def _total(values: NDArray[Any]) -> NDArray[Any]:
    """Added in order, so that zeros at the end, which other samples decide, change no bit."""
    return values.cumsum(axis=-1)[..., -1:]


def _joined(*parts: NDArray[Any]) -> NDArray[Any]:
    samples = max(part.shape[:-1] for part in parts)
    return np.concatenate([np.broadcast_to(part, (*samples, part.shape[-1])) for part in parts], axis=-1)
