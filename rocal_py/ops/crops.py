"""Crops and flips."""

from typing import Annotated, Literal

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.kernels.plan import PerSample
from rocal_py.ops.arguments import Fill, Flag, Float, Fraction, Int, Positive, Random, Side, Size, Within
from rocal_py.ops.chunk import Table
from rocal_py.ops.declare import op
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.geometry import cut, frame, reflect
from rocal_py.parameters.stream import Stream

Area = Annotated[Float, Within(0, 1, open=True)]
Areas = tuple[Area, Area]
Ratios = tuple[Positive, Positive]
Attempts = Annotated[int, Within(1, 1000)]


@op(inert=("crop_pos_z", "crop_d"))
def crop(
    image: Image,
    *,
    random: Stream,
    crop: Size | None = None,
    crop_h: Side | None = None,
    crop_w: Side | None = None,
    crop_pos_x: Annotated[Fraction, Random(0.01, 0.99)] = 0.5,
    crop_pos_y: Annotated[Fraction, Random(0.01, 0.99)] = 0.5,
    position: Literal["random"] | None = None,
    padding: Annotated[Int, Within(0, 2**16)] = 0,
    pad: Fill | None = None,
) -> Image:
    """A window of size `crop`; with no size, of 55% to 95% of each side.

    `crop_pos_x` and `crop_pos_y` place it, from 0 at the left or top to 1 at the right or bottom, unless
    `position` is `random`. It may reach `padding` pixels past each edge. A window larger than the image
    shrinks to it, unless `pad` gives a fill for the rest.
    """
    size = window_size(image, crop, crop_h, crop_w)
    if size is None:
        shares = 0.55 + 0.4 * random.child("size").uniforms(2)
        size = _at_least_one(shares[:, 0] * image.height), _at_least_one(shares[:, 1] * image.width)
    if position is None:
        return place_window(image, size, crop_pos_x, crop_pos_y, pad, padding)
    across, down = random.uniforms(2).T
    return place_window(image, size, across, down, pad, padding, evenly=True)


@op(inert=("crop_d",))
def center_crop(
    image: Image,
    *,
    crop: Size | None = None,
    crop_h: Side | None = None,
    crop_w: Side | None = None,
    pad: Fill | None = None,
) -> Image:
    """The middle of the image. A window larger than the image shrinks to it, unless `pad` gives a fill."""
    size = window_size(image, crop, crop_h, crop_w)
    if size is None:
        raise GraphError("give the size as `crop`")
    return place_window(image, size, 0.5, 0.5, pad)


@op(needs_argument=True)
def flip(
    image: Image,
    *,
    horizontal: Annotated[Flag, Random(0, 1)] = 0,
    vertical: Annotated[Flag, Random(0, 1)] = 0,
) -> Image:
    """Mirrors the image. Each axis takes 0, 1, a coin, or None for a fair coin of its own."""
    return reflect(image, horizontal, vertical)


@op(role="accessor")
def transform(image: Image) -> Table:
    """The 3×3 matrix that takes a point (x, y, 1) of the picture, as it is stored, into this image."""
    return Table(np.linalg.inv(image.exact_source_maps()).astype(np.float32))


def window_size(image: Image, size: Size | None, height: Side | None, width: Side | None) -> Size | None:
    """From rocAL's two ways to give it. A side that is not given stays whole."""
    if height is None and width is None:
        return size
    if size is not None:
        raise GraphError("give `crop`, or `crop_h` and `crop_w`, but not both")
    return image.height if height is None else height, image.width if width is None else width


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
        least_height, least_width = image.smallest
        height = _shrunk(height, image.height + 2 * padding, least_height + 2 * padding)
        width = _shrunk(width, image.width + 2 * padding, least_width + 2 * padding)
    left, top = start(across, image.width - width), start(down, image.height - height)
    if fill is None and not np.any(padding):
        return cut(image, left, top, height, width)
    return frame(image, left, top, height, width, fill or Fill())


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
    return cut(image, np.floor(left), np.floor(top), height.astype(np.int64), width.astype(np.int64))


def tried_sides(image: Image, draws: PerSample, areas: Areas, ratios: Ratios) -> tuple[PerSample, PerSample]:
    """Two sides for each two rows of draws: a uniform share of the area, and a log-uniform ratio.

    The ratio is that of the first side to the second.
    """
    if np.any(areas[0] > areas[1]) or np.any(ratios[0] > ratios[1]):
        raise GraphError("the ranges of area and aspect ratio must each list the smaller number first")
    area = (areas[0] + draws[::2] * (areas[1] - areas[0])) * (image.height * image.width)
    ratio = ratios[0] * (ratios[1] / ratios[0]) ** draws[1::2]
    return np.rint(np.sqrt(area * ratio)), np.rint(np.sqrt(area / ratio))


def _shrunk(wanted: PerSample, side: PerSample, least: PerSample) -> PerSample:
    """It stays one number where every sample is known to be large enough."""
    shared = not isinstance(wanted, np.ndarray) and not isinstance(least, np.ndarray)
    return wanted if shared and wanted <= least else np.minimum(wanted, side)


def _at_least_one(side: PerSample) -> PerSample:
    return np.maximum(np.rint(side), 1).astype(np.int64)
