"""The resampling filters: formulas for an input pixel's weight at a distance from the sampled point.

They take no params. The distance is not negative. It is in output pixels when an image shrinks with
antialiasing, and else in input pixels. They are branch-free, so the GPU runs them too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rocal_py.builtins.common import max, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import exp, i0, sinpi, sqrt
from rocal_py.types import Interpolation

PI = 3.141592653589793
KAISER_BETA = 6.5  # side lobes about 68 dB down


class Filter(NamedTuple):
    """A resampling filter: its weight function, and how far it reaches."""

    weight: Callable[[float], Any]
    """The formula that gives the weight at a distance."""
    support: float
    """The weight is zero from this distance on."""


@inline
def triangle(distance: float) -> Any:
    """Returns the weight of linear interpolation, which falls from 1 to 0 at a distance of 1."""
    return max(1 - distance, 0.0)


@inline
def cubic(distance: float) -> Any:
    """Returns the weight of the Catmull-Rom cubic, as in Pillow."""
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    return select(distance < 1, near, select(distance < 2, far, 0.0))


@inline
def sinc(x: float) -> Any:
    """Returns sin(πx) / (πx), which is 1 at 0."""
    return select(x == 0, 1.0, sinpi(x) / (PI * x))


@inline
def lanczos(distance: float) -> Any:
    """Returns the weight of the Lanczos filter with three lobes."""
    return select(distance < 3, sinc(distance) * sinc(distance / 3), 0.0)


@inline
def kaiser(distance: float) -> Any:
    """Returns the weight of a sinc with three lobes, tapered by Kaiser's function. It is not 1 at 0."""
    fraction = distance / 3
    return select(distance < 3, sinc(distance) * i0(KAISER_BETA * sqrt(1 - fraction * fraction)), 0.0)


@inline
def gaussian(distance: float) -> Any:
    """Returns the weight of a Gaussian with a standard deviation of half a pixel, cut off at 2."""
    return select(distance < 2, exp(-2 * distance * distance), 0.0)


FILTERS = {
    Interpolation.LINEAR: Filter(triangle, 1),
    Interpolation.TRIANGULAR: Filter(triangle, 1),
    Interpolation.CUBIC: Filter(cubic, 2),
    Interpolation.LANCZOS: Filter(lanczos, 3),
    Interpolation.KAISER: Filter(kaiser, 3),
    Interpolation.GAUSSIAN: Filter(gaussian, 2),
}
