"""The filters that resampling weighs pixels with, as functions of the distance in output pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import exp, i0, sinpi
from rocal_py.types import Interpolation

PI = 3.141592653589793
KAISER_BETA = 6.5  # side lobes about 68 dB down


class Filter(NamedTuple):
    weight: Callable[[float], Any]
    support: float
    """The weight is zero from this distance on."""


@inline
def triangle(distance: float) -> float:
    return max(1 - distance, 0.0)


@inline
def cubic(distance: float) -> float:
    """Catmull-Rom, as in Pillow."""
    if distance < 1:
        return (1.5 * distance - 2.5) * distance * distance + 1
    return ((-0.5 * distance + 2.5) * distance - 4) * distance + 2 if distance < 2 else 0.0


@inline
def sinc(x: float) -> Any:
    return sinpi(x) / (PI * x) if x else 1.0


@inline
def lanczos(distance: float) -> Any:
    return sinc(distance) * sinc(distance / 3) if distance < 3 else 0.0


@inline
def kaiser(distance: float) -> Any:
    return sinc(distance) * i0(KAISER_BETA * (1 - (distance / 3) ** 2) ** 0.5) if distance < 3 else 0.0


@inline
def gaussian(distance: float) -> Any:
    """A standard deviation of half a pixel."""
    return exp(-2 * distance * distance) if distance < 2 else 0.0


FILTERS = {
    Interpolation.LINEAR: Filter(triangle, 1),
    Interpolation.TRIANGULAR: Filter(triangle, 1),
    Interpolation.CUBIC: Filter(cubic, 2),
    Interpolation.LANCZOS: Filter(lanczos, 3),
    Interpolation.KAISER: Filter(kaiser, 3),
    Interpolation.GAUSSIAN: Filter(gaussian, 2),
}
