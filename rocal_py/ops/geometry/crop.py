"""Ops that cut a window out of the image, at a given or a random place.

Give the window's size as `crop`, or as rocAL's `crop_h` and `crop_w`, but not both ways. If only one of those
two is given, the other side stays whole.
"""

from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Fill, Fraction, Int, Random, Side, Size, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.image import Image
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample


@op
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
    """Cuts a window out of the image.

    Its size is `crop`, or `crop_h` by `crop_w`. With no size, each side is a random 55% to 95% of the
    image's.

    `crop_pos_x` and `crop_pos_y` place it, from 0 at the left or top to 1 at the right or bottom, unless
    `position` is `random`. It may reach `padding` pixels past each edge, where it shows the fill `pad`, or
    else black. A window larger than the image shrinks to fit, unless `pad` is given.
    """
    size = crop_size(image, crop, crop_h, crop_w)
    if size is None:
        shares = 0.55 + 0.4 * random.child("size").uniforms(2)
        size = _whole_side(shares[:, 0] * image.height), _whole_side(shares[:, 1] * image.width)
    if position is None:
        return place_window(image, size, crop_pos_x, crop_pos_y, pad, padding)
    across, down = random.uniforms(2).T
    return place_window(image, size, across, down, pad, padding, evenly=True)


@op
def center_crop(
    image: Image,
    *,
    crop: Size | None = None,
    crop_h: Side | None = None,
    crop_w: Side | None = None,
    pad: Fill | None = None,
) -> Image:
    """Cuts out the middle of the image. Its size must be given, as `crop` or as `crop_h` and `crop_w`.

    A window larger than the image shrinks to fit, unless `pad` gives a fill for the rest.
    """
    size = crop_size(image, crop, crop_h, crop_w)
    if size is None:
        raise GraphError("give the size as `crop`, or as `crop_h` and `crop_w`")
    return place_window(image, size, 0.5, 0.5, pad)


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
