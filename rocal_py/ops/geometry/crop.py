"""Ops that cut a window out of the image, at a given or a random place.

Give the window's size as `crop`, or as rocAL's `crop_h` and `crop_w`, but not both ways. If only one of those
two is given, the other side stays whole.
"""

from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Fill, Float, Fraction, Int, Positive, Random, Side, Size, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.borders import Border
from rocal_py.lowering.geometry import BLACK, crop_or_pad, crop_to, resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.warp_matrices import Convention
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation

Cut = Annotated[Float, Within(-(2**16), 2**24)]
_BELOW_HALF = 0.5 - 1e-9  # so that a tie rounds towards 0


@op
def crop(
    image: Image,
    *,
    random: Stream,
    crop: Size | None = None,
    crop_h: Side | None = None,
    crop_w: Side | None = None,
    aspect_ratio: Positive | None = None,
    crop_pos_x: Annotated[Fraction, Random(0.01, 0.99)] = 0.5,
    crop_pos_y: Annotated[Fraction, Random(0.01, 0.99)] = 0.5,
    position: Literal["random"] | None = None,
    padding: Annotated[Int, Within(0, 2**16)] = 0,
    pad: Fill | None = None,
    border: Border = "constant",
) -> Image:
    """Cuts a window out of the image.

    Its size is `crop`, or `crop_h` by `crop_w`. With no size, each side is a random 55% to 95% of the
    image's. With `aspect_ratio`, the width is that many times the height, rounded down.

    `crop_pos_x` and `crop_pos_y` place it, from 0 at the left or top to 1 at the right or bottom, unless
    `position` is `random`. It may reach `padding` pixels past each edge, where it shows the fill `pad`, or
    else black, or another `border`. A window larger than the image shrinks to fit, unless `pad` is given.
    """
    size = crop_size(image, crop, crop_h, crop_w)
    if aspect_ratio is not None:
        if crop_h is None or crop_w is not None:
            raise GraphError("`aspect_ratio` gives the width, so give `crop_h` and no other size")
        size = crop_h, _whole_side(np.floor(crop_h * aspect_ratio))
    if size is None:
        shares = 0.55 + 0.4 * random.child("size").uniforms(2)
        size = _whole_side(shares[:, 0] * image.height), _whole_side(shares[:, 1] * image.width)
    if position is None:
        return place_window(image, size, crop_pos_x, crop_pos_y, pad, padding, border=border)
    across, down = random.uniforms(2).T
    return place_window(image, size, across, down, pad, padding, evenly=True, border=border)


@op
def center_crop(
    image: Image,
    *,
    crop: Size | None = None,
    crop_h: Side | None = None,
    crop_w: Side | None = None,
    pad: Fill | None = None,
    border: Border = "constant",
    convention: Convention | None = None,
) -> Image:
    """Cuts out the middle of the image. Its size must be given, as `crop` or as `crop_h` and `crop_w`.

    A window larger than the image shrinks to fit, unless `pad` gives a fill for the rest, or is given with
    another `border`. An offset of half a pixel is rounded to an even one. The `convention` `albumentations`
    rounds it towards 0 instead, and `torchvision` does so where the window is larger than the image.
    """
    size = crop_size(image, crop, crop_h, crop_w)
    if size is None:
        raise GraphError("give the size as `crop`, or as `crop_h` and `crop_w`")
    down: PerSample = _BELOW_HALF if convention else 0.5
    across = down
    if convention == "torchvision":
        down, across = (
            np.where(size[0] > image.height, down, 0.5),
            np.where(size[1] > image.width, across, 0.5),
        )
    return place_window(image, size, across, down, pad, border=border)


@op(needs_argument=True)
def trim(
    image: Image,
    *,
    margin: Cut = 0,
    left: Cut = 0,
    top: Cut = 0,
    right: Cut = 0,
    bottom: Cut = 0,
    unit: Literal["pixel", "share"] = "pixel",
    keep_size: bool = False,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    antialias: bool = True,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Cuts strips off the image's edges, or for a negative amount adds them, as Albumentations' `CropAndPad`.

    It cuts `margin` off every side, and `left`, `top`, `right` and `bottom` more off those. They are in the
    `unit`, pixels or shares of the side, and are rounded towards 0. At least one pixel stays. An added strip
    shows `fill_value` or another `border`. `keep_size` resizes the result to the image's size, with
    `interpolation_type` and `antialias` as in `resize`.
    """

    def along_axis(side: PerSample, before: PerSample, after: PerSample) -> tuple[PerSample, ...]:
        """Returns the start and the length of the part that is kept, and then those of the result in it."""
        scale = side if unit == "share" else 1
        before, after = (np.trunc((margin + cut) * scale).astype(np.int64) for cut in (before, after))
        start = np.clip(before, 0, side - 1)
        length = np.maximum(side - start - np.maximum(after, 0), 1)
        return start, length, np.minimum(before, 0), length - np.minimum(before, 0) - np.minimum(after, 0)

    y, rows, padded_y, height = along_axis(image.height, top, bottom)
    x, columns, padded_x, width = along_axis(image.width, left, right)
    kept = crop_to(image, x, y, rows, columns)
    result = crop_or_pad(kept, padded_x, padded_y, height, width, fill_value, border=border)
    if not keep_size:
        return result
    return resample(result, image.height, image.width, interpolation_type, antialias, image.min_size)


def crop_size(image: Image, size: Size | None, height: Side | None, width: Side | None) -> Size | None:
    """Returns a crop's (height, width) from either of rocAL's two ways to give it, or else None.

    A side that is not given stays whole.

    Raises:
        GraphError: Both ways are used.
    """
    if height is None and width is None:
        return size
    if size is not None:
        raise GraphError("give `crop`, or `crop_h` and `crop_w`, but not both")
    return image.height if height is None else height, image.width if width is None else width


def _whole_side(side: PerSample) -> PerSample:
    return np.maximum(np.rint(side), 1).astype(np.int64)
