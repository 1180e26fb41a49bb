"""Formulas that turn the mean and the covariance of an image's colours into the params of a later step.

Each takes the `MOMENTS` and then its own params. The moments are the means of red, green and blue, their
variances, and the covariances of red with green, green with blue, and blue with red.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rocal_py.builtins.common import abs, mad, max, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import sqrt
from rocal_py.formulas.color import TINY, Rgb
from rocal_py.formulas.noise import lightness

MOMENTS = 9
_ROTATIONS = 12
"""Four sweeps of Jacobi's method, which is enough for float32."""


class Measure(NamedTuple):
    """What to measure of an image, and what to make of it."""

    colors: Callable[[Any, Any, Any], Rgb]
    """Gives the three values of a pixel whose moments are taken."""
    formula: Callable[..., tuple[Any, ...]]
    results: int
    """How many params the formula gives."""


@inline
def _as_they_are(r: Any, g: Any, b: Any) -> Rgb:
    return r, g, b


@inline
def _iso_params(
    r: Any, g: Any, b: Any, rr: Any, gg: Any, bb: Any, rg: Any, gb: Any, br: Any, params: Any
) -> tuple[Any, ...]:
    """Returns the params of `noise.iso`. It takes all but the last, which is the step times the deviation."""
    zero = r * 0
    mean_steps = sqrt(max(rr, 0.0)) / params[4] * params[3]
    return (
        zero + params[0],
        zero + params[1],
        zero + params[2],
        zero + params[3],
        zero + params[4],
        mean_steps,
    )


@inline
def _pca_matrix(
    r: Any, g: Any, b: Any, rr: Any, gg: Any, bb: Any, rg: Any, gb: Any, br: Any, params: Any
) -> tuple[Any, ...]:
    """Returns the params of `color.rgb_matrix` that move colours along the image's principal components.

    The k-th largest component is scaled by its variance, its weight, and channel k's distance from its mean.

    Params:
        0, 1, 2: The weights.
    """
    first, second, third = _principal_components(rr, gg, bb, rg, gb, br)
    u, v, w = first[0] * params[0], second[0] * params[1], third[0] * params[2]
    ru, rv, rw = first[1] * u, second[1] * v, third[1] * w
    gu, gv, gw = first[2] * u, second[2] * v, third[2] * w
    bu, bv, bw = first[3] * u, second[3] * v, third[3] * w
    red = ru + 1, rv, rw, -(ru * r + rv * g + rw * b)
    green = gu, gv + 1, gw, -(gu * r + gv * g + gw * b)
    blue = bu, bv, bw + 1, -(bu * r + bv * g + bw * b)
    return red + green + blue


@inline
def _gray_pca_matrix(
    r: Any, g: Any, b: Any, rr: Any, gg: Any, bb: Any, rg: Any, gb: Any, br: Any, params: Any
) -> tuple[Any, ...]:
    """Returns the gain and the offset that scale a grey image about its mean, by the param a deviation."""
    change = sqrt(max(rr, 0.0)) * params[0]
    return change + 1, -change * r


@inline
def _principal_components(rr: Any, gg: Any, bb: Any, rg: Any, gb: Any, br: Any) -> tuple[Any, Any, Any]:
    """Returns each eigenvalue of a covariance matrix with its vector, as four numbers, the largest first."""
    zero = rr * 0
    u, v, w = (rr, zero + 1, zero, zero), (gg, zero, zero + 1, zero), (bb, zero, zero, zero + 1)
    uv, vw, wu = rg, gb, br
    for _ in range(_ROTATIONS):
        # Rotates u and v until their covariance is 0, and then gives the next pair of axes their names.
        gap = v[0] - u[0]
        tan = 2 * select(gap < 0, -uv, uv) / max(abs(gap) + sqrt(mad(gap, gap, 4 * uv * uv)), TINY)
        cos = 1 / sqrt(mad(tan, tan, 1.0))
        sin = tan * cos
        u, v, w = _rotated(v, u, cos, sin, tan * uv), w, _rotated(u, v, cos, -sin, -tan * uv)
        uv, vw, wu = mad(vw, cos, wu * sin), mad(wu, cos, -vw * sin), zero
    u, v = _larger_first(u, v)
    v, w = _larger_first(v, w)
    u, v = _larger_first(u, v)
    return u, v, w


@inline
def _rotated(own: Any, other: Any, cos: Any, sin: Any, gained: Any) -> Any:
    """Returns a component whose vector has turned towards another's, and whose variance has `gained`."""
    return (
        own[0] + gained,
        mad(own[1], cos, other[1] * sin),
        mad(own[2], cos, other[2] * sin),
        mad(own[3], cos, other[3] * sin),
    )


@inline
def _larger_first(u: Any, v: Any) -> tuple[Any, Any]:
    return _select_component(u[0] < v[0], v, u), _select_component(u[0] < v[0], u, v)


@inline
def _select_component(chosen: Any, u: Any, v: Any) -> Any:
    return (
        select(chosen, u[0], v[0]),
        select(chosen, u[1], v[1]),
        select(chosen, u[2], v[2]),
        select(chosen, u[3], v[3]),
    )


ISO_NOISE = Measure(lightness, _iso_params, 6)
PCA = Measure(_as_they_are, _pca_matrix, 12)
GRAY_PCA = Measure(_as_they_are, _gray_pca_matrix, 2)
