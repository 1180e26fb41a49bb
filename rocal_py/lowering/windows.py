"""Chooses the window that a crop takes: at a given position, or at random."""

import numpy as np

from rocal_py.arguments import Areas, Fill, Ratios, Size
from rocal_py.errors import GraphError
from rocal_py.lowering.geometry import crop_or_pad, crop_to
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample


def place_window(
    image: Image,
    size: Size,
    across: PerSample,
    down: PerSample,
    fill: Fill | None = None,
    padding: PerSample = 0,
    *,
    evenly: bool = False,
) -> Image:
    """`across` and `down` run from 0 to 1. If they are uniform, `evenly` makes every pixel as likely."""

    def start(share: PerSample, spare: PerSample) -> PerSample:
        spare = spare + 2 * padding
        offset = np.floor(share * (abs(spare) + 1)) * np.sign(spare) if evenly else np.rint(share * spare)
        return offset - padding

    height, width = size
    if fill is None:
        least_height, least_width = image.known_min_size
        height = _shrunk(height, image.height + 2 * padding, least_height + 2 * padding)
        width = _shrunk(width, image.width + 2 * padding, least_width + 2 * padding)
    left, top = start(across, image.width - width), start(down, image.height - height)
    if fill is None and not np.any(padding):
        return crop_to(image, left, top, height, width)
    return crop_or_pad(image, left, top, height, width, fill or Fill())


def random_window(image: Image, random: Stream, areas: Areas, ratios: Ratios, attempts: int) -> Image:
    """torchvision's draw: the first try that fits, at a random place."""
    draws = random.uniforms(2 * attempts + 2).T
    widths, heights = tried_sides(image, draws[2:], areas, ratios)
    fits = (widths <= image.width) & (heights <= image.height) & (widths * heights > 0)
    first = fits.argmax(axis=0), np.arange(fits.shape[1])
    width, height, found = widths[first], heights[first], fits[first]
    left, top = draws[0] * (image.width - width + 1), draws[1] * (image.height - height + 1)
    if not found.all():  # the largest central window of an allowed ratio
        width = np.where(found, width, np.clip(np.rint(image.height * ratios[1]), 1, image.width))
        height = np.where(found, height, np.clip(np.rint(image.width / ratios[0]), 1, image.height))
        left = np.where(found, left, (image.width - width) / 2)
        top = np.where(found, top, (image.height - height) / 2)
    return crop_to(image, np.floor(left), np.floor(top), height.astype(np.int64), width.astype(np.int64))


def tried_sides(image: Image, draws: PerSample, areas: Areas, ratios: Ratios) -> tuple[PerSample, PerSample]:
    """Two sides for each two rows of draws: a uniform share of the area, and a log-uniform ratio.

    The ratio is that of the first side to the second.
    """
    if np.any(areas[0] > areas[1]) or np.any(ratios[0] > ratios[1]):
        raise GraphError("the ranges of area and aspect ratio must each list the smaller number first")
    area = (areas[0] + draws[::2] * (areas[1] - areas[0])) * (image.height * image.width)
    ratio = ratios[0] * (ratios[1] / ratios[0]) ** draws[1::2]
    return np.rint(np.sqrt(area * ratio)), np.rint(np.sqrt(area / ratio))


def _shrunk(wanted: PerSample, side: PerSample, min_size: PerSample) -> PerSample:
    """It stays one number where every sample is known to be large enough."""
    shared = not isinstance(wanted, np.ndarray) and not isinstance(min_size, np.ndarray)
    return wanted if shared and wanted <= min_size else np.minimum(wanted, side)
