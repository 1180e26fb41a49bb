"""Ops that turn pixels into what a network takes: normalised values, by default float32 in NCHW."""

import warnings
from dataclasses import replace
from typing import Annotated

import numpy as np

from rocal_py.arguments import Fill, Flag, Fraction, PerChannel, Random, ScalarOrList, Side, Size, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.color import scale_channels
from rocal_py.lowering.geometry import flip_axes
from rocal_py.lowering.image import Image
from rocal_py.lowering.normalization import Stats, fits_axes, normalize_with
from rocal_py.lowering.reductions import standardize
from rocal_py.lowering.units import Units
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.ops.geometry.crop import crop_size
from rocal_py.types import Layout

Deviations = Annotated[tuple[Annotated[float, Within(0, open=True)], ...], ScalarOrList]
Mirror = Annotated[Flag, Random(0, 1, bare=False)]


@op
def normalize(
    image: Image,
    *,
    mean: PerChannel | None = None,
    stddev: Deviations | None = None,
    stats: Stats | None = None,
    axes: tuple[int, ...] | None = None,
    scale: Annotated[float, Within(0, open=True)] = 1.0,
    shift: float = 0.0,
    units: Units | None = None,
) -> Image:
    """Subtracts a mean from each channel and divides by a deviation: `scale * (x - mean) / stddev + shift`.

    `mean` and `stddev` are in 0–255 units, so multiply torchvision's by 255: values that are plainly meant
    for pixels from 0 to 1 are an error. `stats` names a well-known pair, for use if neither is given.

    For a 16-bit image, `mean` and `stddev` are in its stored units if any of them is above 255. Otherwise
    `units` must say which they are: `stored`, or `byte` for 0–255.

    With no `mean`, `stddev` or `stats`, each image is normalised by its own mean and deviation over `axes`:
    all three by default, or the two of height and width to treat each channel alone. Otherwise nothing
    is measured: a missing `mean` is 0, and a missing `stddev` is 1.

    Audio is normalised likewise, without its padding. A `mean` or `stddev` that is not given is its own.
    """
    spatial = [1, 2] if image.format.layout is Layout.NCHW else [0, 1]
    if axes and sorted(axes) not in (spatial, [0, 1, 2]):
        raise GraphError(f"`axes` is {spatial}, for each channel, or [0, 1, 2], not {list(axes)}")
    if not (len(image.steps) or fits_axes(axes or (), mean or (), stddev or (), stats)):  # as it is built
        warnings.warn(
            "`axes` has no effect on an image beside a given `mean`, `stddev` or `stats`: nothing is "
            "measured, a missing `mean` is 0, and a missing `stddev` is 1",
            stacklevel=2,
        )
    if mean or stddev or stats:
        return normalize_with(image, mean, stddev, stats, units, scale, shift)
    # Each image's own statistics are not known here, so typical ones serve to show the result as pixels.
    format = replace(
        image.format, dtype="float32", max_value=None, layout=Layout.NCHW, mean=(128.0,), std=(48.0,)
    )
    pooled = not axes or len(axes) == 3
    return standardize(image, format, pooled, scale, shift)


@op
def rescale(image: Image, *, low: PerChannel = (0.0,), high: PerChannel) -> Image:
    """Maps the stored values from `low` to `high` onto float32 pixels from 0 to 1, and clips the others.

    This is the window of a CT scan, or the range of a satellite's reflectances. Each end is one number, or
    one for each channel. Every colour op takes the result, even if the input had no bounds.
    """
    old = image.format
    for ends in (ends for ends in (low, high) if len(ends) not in (1, old.channels)):
        raise GraphError(f"{len(ends)} values of `low` or `high` do not fit {old.channels} channels")
    spans = np.broadcast_to(np.subtract(high, low), old.channels)
    if spans.min() <= 0:
        raise GraphError(f"`high` must be above `low`, but they are {list(high)} and {list(low)}")
    new = replace(old, dtype="float32", max_value=1, mean=(0.0,), std=(1.0,))
    return scale_channels(image, (1 / spans).tolist(), (-np.array(low) / spans).tolist(), new)


@op
def crop_mirror_normalize(
    image: Image,
    *,
    crop: Size | None = None,
    crop_h: Side | None = None,
    crop_w: Side | None = None,
    crop_pos_x: Fraction = 0.5,
    crop_pos_y: Fraction = 0.5,
    pad: Fill | None = None,
    mirror: Mirror = 0,
    mean: PerChannel | None = None,
    std: Deviations | None = None,
    stats: Stats | None = None,
    units: Units | None = None,
) -> Image:
    """Crops the image if a size is given, mirrors it left to right if `mirror` is 1, and normalises it.

    The crop's arguments are as in `crop`. `mirror` takes 0, 1, a coin, or None for a fair coin.

    The result is `(x - mean) / std`. `mean` and `std`, and their `units`, are as in `normalize`; `stats`
    names a well-known pair, for use if neither is given. With none of them the values stay as they are.
    """
    if size := crop_size(image, crop, crop_h, crop_w):
        image = place_window(image, size, crop_pos_x, crop_pos_y, pad)
    return normalize_with(flip_axes(image, mirror), mean, std, stats, units)
