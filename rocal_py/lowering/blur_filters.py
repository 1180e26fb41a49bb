"""The shapes of the blur ops' filters: square windows, Gaussians, discs, and the Airy pattern of a lens."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rocal_py.builtins.math import j1
from rocal_py.errors import GraphError
from rocal_py.lowering.image import Image
from rocal_py.lowering.stencil import average, column, correlate
from rocal_py.plan.plan import PerSample, stack

_FIRST_DARK_RING, _SECOND_DARK_RING = 3.8317059702, 7.0155866698  # zeros of j1
_FIXED_PROFILES = np.array(
    [[1, 0, 0, 0, 0], [2, 1, 0, 0, 0], [6, 4, 1, 0, 0], [18, 14, 7, 2, 0], [60, 51, 30, 13, 4]]
)
"""By radius, the weights from the centre out that OpenCV's Gaussian blur has where no sigma is given."""
_SMALL_DISC = 8
"""The radius up to which a disc lies in a window of that radius, and its edge is softened by one pixel."""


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


def gaussian_profile(radius: PerSample, sigma: PerSample) -> NDArray[Any]:
    """Returns a Gaussian's weights from the centre out to the largest radius, to any scale."""
    distances = np.arange(largest(radius) + 1) / column(np.maximum(sigma, 1e-3))
    return np.asarray(np.exp(-0.5 * distances**2))


def opencv_profile(radius: PerSample, sigma: PerSample) -> NDArray[Any]:
    """Returns a `gaussian_profile`, or where `sigma` is 0, the one that OpenCV picks for the radius."""
    profile = gaussian_profile(radius, np.where(sigma > 0, sigma, 0.3 * radius + 0.5))
    size = len(_FIXED_PROFILES)
    fixed = _FIXED_PROFILES[np.minimum(radius, size - 1)].take(range(profile.shape[-1]), -1, mode="clip")
    return np.where(column((sigma == 0) & (radius < size)), fixed, profile)


def mix_with_filtered(image: Image, share: PerSample, taps: Mapping[tuple[int, int], PerSample]) -> Image:
    """Blends the image with a `share` of what a 3 × 3 filter makes of it. `taps` has weights by (x, y)."""
    mixed = [share * weight + (1 - share) * (offset == (0, 0)) for offset, weight in taps.items()]
    x, y = np.array([*taps]).T
    return correlate(image, 1, len(taps), x, y, stack(*mixed))


def soft_disc_blur(image: Image, radius: PerSample, sigma: PerSample) -> Image:
    """Blurs with a disc whose edge a Gaussian has softened, as ImageNet-C's defocus does."""
    radii, sigmas, _ = np.broadcast_arrays(radius, sigma, image.steps)
    taps = np.zeros((3, len(radii), len(_disc_taps(largest(radii))[0])))  # x, y and weight
    counts = np.zeros(len(radii), np.int64)
    for one in set(radii.tolist()):
        chosen = radii == one
        x, y, neighbours = _disc_taps(one)
        reach = len(neighbours) - 1
        profile = opencv_profile(reach, sigmas[chosen])
        profile /= 2 * profile.sum(axis=1, keepdims=True) - profile[:, :1]
        counts[chosen] = len(x)
        taps[0, chosen, : len(x)], taps[1, chosen, : len(x)] = x, y
        taps[2, chosen, : len(x)] = sum(
            column(profile[:, i] * profile[:, j]) * neighbours[i, j]
            for i, j in np.ndindex(reach + 1, reach + 1)
        )
    return correlate(image, np.maximum(np.minimum(radii + 1, _SMALL_DISC), radii), counts, *taps)


@functools.cache
def _disc_taps(radius: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Lists the pixels that a softened disc covers.

    Returns:
        Their offsets in x, their offsets in y, and an array whose [i, j] has for each of them the disc's
        weight at the pixels i rows and j columns away. The disc's window is mirrored past its edges.
    """
    half, reach = (_SMALL_DISC, 1) if radius <= _SMALL_DISC else (radius, 2)
    y, x = np.indices((2 * half + 1,) * 2) - half
    disc = x * x + y * y <= radius**2
    windows = sliding_window_view(np.pad(disc / disc.sum(), reach, "reflect"), disc.shape)
    neighbours = np.zeros((reach + 1, reach + 1, *disc.shape))
    for i, j in np.ndindex(windows.shape[:2]):
        neighbours[abs(i - reach), abs(j - reach)] += windows[i, j]
    covered = neighbours.any(axis=(0, 1))
    return x[covered], y[covered], neighbours[..., covered]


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
