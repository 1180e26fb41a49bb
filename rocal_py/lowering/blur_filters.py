"""The shapes of the blur ops' filters: the radius of a square window, and the Airy pattern of a lens."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.math import j1
from rocal_py.errors import GraphError
from rocal_py.lowering.image import Image
from rocal_py.lowering.stencil import average, column
from rocal_py.plan.plan import PerSample

_FIRST_DARK_RING, _SECOND_DARK_RING = 3.8317059702, 7.0155866698  # zeros of j1


def window_radius(size: PerSample, name: str) -> PerSample:
    """Returns how many pixels a square window with this side reaches from its centre.

    Raises:
        GraphError: The side is even. The message calls the argument `name`.
    """
    if np.any(even := size % 2 == 0):
        found = np.extract(even, size)[0]
        raise GraphError(f"`{name}` must be odd, not {found}; to draw it, list sizes: {{values: [3, 5, 7]}}")
    return size // 2


def largest(values: PerSample) -> int:
    """Returns the largest value that any sample has, or 0 if there are no samples."""
    return int(np.max(values, initial=0))


def airy_blur(image: Image, radius: PerSample) -> Image:
    """Blurs with an Airy pattern whose first dark ring is at `radius`, out to the second dark ring."""
    reach = radius * (_SECOND_DARK_RING / _FIRST_DARK_RING)
    margin = np.floor(reach).astype(np.int64)
    x, y, distances, rings = _disc_offsets(largest(margin) + 1)
    phases = np.maximum(distances * _FIRST_DARK_RING / column(np.maximum(radius, 1e-3)), 1e-9)
    count = distances[rings].searchsorted(np.maximum(reach, 0.5))
    return average(image, margin, count, x, y, ((j1(phases) / phases) ** 2)[..., rings])


@functools.cache
def _disc_offsets(radius: int) -> tuple[NDArray[Any], ...]:
    """Lists the pixels within a radius of the centre, nearest first.

    Returns:
        Their offsets in x, their offsets in y, the distinct distances that occur, and each pixel's index
        into those distances.
    """
    x, y = np.indices((2 * radius + 1,) * 2).reshape(2, -1) - radius
    squares = x * x + y * y
    order = squares.argsort(kind="stable")[: np.count_nonzero(squares <= radius**2)]
    distinct, rings = np.unique(squares[order], return_inverse=True)
    return x[order], y[order], np.sqrt(distinct), rings
