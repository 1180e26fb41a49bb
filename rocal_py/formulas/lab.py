"""The formulas between sRGB and CIELAB, with OpenCV's white point. Each is a `color.PixelFormula`.

L, a and b are held as three channels whose luma is L, from 0 to 255. The first is a above that and the third
b above it. So a step that changes luma and keeps chroma changes L alone.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import mad, min, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.math import sqrt
from rocal_py.formulas.color import LUMA, Rgb, luma, polynomial, rgb_matrix

_XYZ = np.array(
    [[0.412453, 0.35758, 0.180423], [0.212671, 0.71516, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_RELATIVE_XYZ = _XYZ / _XYZ.sum(axis=1, keepdims=True)
_TO_XYZ, _TO_RGB = (
    tuple(np.pad(matrix, ((0, 0), (0, 1))).astype(np.float32).flat)
    for matrix in (_RELATIVE_XYZ, np.linalg.inv(_RELATIVE_XYZ))
)
_KNEE = 6 / 29
"""Below its cube, Lab's cube root is a straight line."""


def _fitted_power(exponent: float, lowest: float) -> tuple[float, ...]:
    """Returns a polynomial, highest power first, within 2e-5 of `x ** exponent` from `lowest` to 1."""
    fit = np.polynomial.Chebyshev.interpolate(lambda x: x**exponent, 5, [lowest, 1])
    return tuple(fit.convert(kind=np.polynomial.Polynomial).coef[::-1].round(7).tolist())


# A polynomial of a square root, or of a fourth root, takes half the time of a power.
_TO_LIGHT = _fitted_power(2 * 2.4, 0.3)
_FROM_LIGHT = _fitted_power(4 / 2.4, 0.23)
_CUBE_ROOT = _fitted_power(4 / 3, 0.3)


@inline
def from_rgb(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Converts to Lab. The param is 1 / the level of white."""
    r, g, b = _to_light(r * params[0]), _to_light(g * params[0]), _to_light(b * params[0])
    u, v, w = rgb_matrix(r, g, b, x, y, _TO_XYZ)
    u, v, w = _root(u), _root(v), _root(w)
    level, red, yellow = mad(v, 116 * 2.55, -16 * 2.55), (u - v) * 500, (v - w) * 200
    return level + red, level - mad(red, LUMA[0] / LUMA[1], yellow * (LUMA[2] / LUMA[1])), level + yellow


@inline
def to_rgb(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Rgb:
    """Converts from Lab. The param is the level of white."""
    level = luma(r, g, b)
    v = mad(level, 1 / (116 * 2.55), 16 / 116)
    u, w = mad(r - level, 1 / 500, v), mad(level - b, 1 / 200, v)
    r, g, b = rgb_matrix(_cube(u), _cube(v), _cube(w), x, y, _TO_RGB)
    return _from_light(r) * params[0], _from_light(g) * params[0], _from_light(b) * params[0]


@inline
def _to_light(value: Any) -> Any:
    return select(
        value > 0.04045,
        polynomial(sqrt(mad(value, 1 / 1.055, 0.055 / 1.055)), _TO_LIGHT),
        value * (1 / 12.92),
    )


@inline
def _from_light(light: Any) -> Any:
    return select(
        light > 0.0031308,
        mad(polynomial(sqrt(sqrt(min(light, 1.0))), _FROM_LIGHT), 1.055, -0.055),
        light * 12.92,
    )


@inline
def _root(value: Any) -> Any:
    return select(
        value > _KNEE**3, polynomial(sqrt(sqrt(value)), _CUBE_ROOT), mad(value, 1 / (3 * _KNEE**2), 4 / 29)
    )


@inline
def _cube(root: Any) -> Any:
    return select(root > _KNEE, root * root * root, (root - 4 / 29) * (3 * _KNEE**2))
