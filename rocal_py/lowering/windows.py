"""Chooses the window that a crop takes: at a given place in the image, or at random."""

import warnings

import numpy as np

from rocal_py.arguments import Areas, Fill, Ratios, Size
from rocal_py.errors import GraphError
from rocal_py.lowering.borders import Border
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
    border: Border = "constant",
) -> Image:
    """Crops a window of a given size, at a relative place in the image.

    Args:
        image: The image to crop.
        size: The height and width of the window.
        across: Where the window lies, from 0 (at the left edge) to 1 (at the right edge).
        down: Likewise, from the top edge to the bottom edge.
        fill: What shows outside the image. If None, the window shrinks to fit the padded image.
        padding: Pixels added on every side of the image first. They show `fill`, or black.
        evenly: Makes every offset equally likely if `across` and `down` are uniform draws, below 1.
            Otherwise the offset is rounded to the nearest pixel.
        border: What shows outside the image in place of `fill`.
    """

    def start(fraction: PerSample, slack: PerSample) -> PerSample:
        """Returns the window's left or top edge. `slack` is the image's side less the window's."""
        slack = slack + 2 * padding
        offset = (
            np.floor(fraction * (abs(slack) + 1)) * np.sign(slack) if evenly else np.rint(fraction * slack)
        )
        return offset - padding

    height, width = size
    if fill is None:
        min_height, min_width = image.known_min_size
        if not (len(image.steps) or image.has_uniform_size):  # no samples: the graph is being checked
            _warn_of_shrinking(size, (min_height + 2 * padding, min_width + 2 * padding))
        height = _limited_side(height, image.height + 2 * padding, min_height + 2 * padding)
        width = _limited_side(width, image.width + 2 * padding, min_width + 2 * padding)
    left, top = start(across, image.width - width), start(down, image.height - height)
    if fill is None and not np.any(padding):
        return crop_to(image, left, top, height, width)
    return crop_or_pad(image, left, top, height, width, fill or Fill(), border=border)


def random_window(image: Image, random: Stream, areas: Areas, ratios: Ratios, attempts: int) -> Image:
    """Crops a window of random area and aspect ratio, as torchvision's `RandomResizedCrop` draws it.

    The first of the `attempts` that fits the image is put at a random place. If none fits, the window is the
    largest central one of an allowed ratio.
    """
    draws = random.uniforms(2 * attempts + 2).T
    widths, heights = candidate_sides(image, draws[2:], areas, ratios)
    fits = (widths <= image.width) & (heights <= image.height) & (widths * heights > 0)
    first = fits.argmax(axis=0), np.arange(fits.shape[1])
    width, height = widths[first], heights[first]
    found = fits[first]
    left, top = draws[0] * (image.width - width + 1), draws[1] * (image.height - height + 1)
    if not found.all():  # the largest central window of an allowed ratio
        width = np.where(found, width, np.clip(np.rint(image.height * ratios[1]), 1, image.width))
        height = np.where(found, height, np.clip(np.rint(image.width / ratios[0]), 1, image.height))
        left = np.where(found, left, (image.width - width) / 2)
        top = np.where(found, top, (image.height - height) / 2)
    return crop_to(image, np.floor(left), np.floor(top), height.astype(np.int64), width.astype(np.int64))


def candidate_sides(
    image: Image, draws: PerSample, areas: Areas, ratios: Ratios
) -> tuple[PerSample, PerSample]:
    """Returns the two sides of each attempt at a random window, as arrays of (attempts, samples).

    Args:
        image: The image that the windows are for.
        draws: Uniform draws of (2 × attempts, samples). Each attempt uses two rows.
        areas: The range of the window's share of the image's area, which is drawn uniformly.
        ratios: The range of the first side over the second, which is drawn log-uniformly.

    Raises:
        GraphError: A range lists its larger end first.
    """
    if np.any(areas[0] > areas[1]) or np.any(ratios[0] > ratios[1]):
        raise GraphError("the ranges of area and aspect ratio must each list the smaller number first")
    area = (areas[0] + draws[::2] * (areas[1] - areas[0])) * (image.height * image.width)
    ratio = ratios[0] * (ratios[1] / ratios[0]) ** draws[1::2]
    return np.rint(np.sqrt(area * ratio)), np.rint(np.sqrt(area / ratio))


def _warn_of_shrinking(size: Size, min_size: Size) -> None:
    """Warns of a crop that is larger than the size that the images have just been given."""
    if not any(map(np.ndim, (*size, *min_size))) and 1 < max(min_size) < min(size):
        warnings.warn(
            f"the crop's side of {min(size):g} is more than the {max(min_size):g} that images are resized "
            "to, so it shrinks and batches may be lists; resize larger, or give it a `fill_value`",
            stacklevel=2,
        )


def _limited_side(wanted: PerSample, side: PerSample, min_side: PerSample) -> PerSample:
    """Returns `wanted`, limited to `side`. It stays one number if `min_side` shows that every sample fits."""
    shared = not isinstance(wanted, np.ndarray) and not isinstance(min_side, np.ndarray)
    return wanted if shared and wanted <= min_side else np.minimum(wanted, side)
