"""Normalising: from pixels to what a network takes, by default float32 in NCHW."""

import functools
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Fill, Flag, Fraction, PerChannel, Random, Side, Size, Spread, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.color import scale_channels
from rocal_py.lowering.geometry import flip_axes
from rocal_py.lowering.image import Image
from rocal_py.lowering.reductions import standardize
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.ops.geometry.crop import window_size
from rocal_py.plan.format import Format
from rocal_py.types import Layout

Stats = Literal["imagenet", "cifar10", "clip"]
Deviations = Annotated[tuple[Annotated[float, Within(0, open=True)], ...], Spread]
Units = Literal["stored", "byte"]
Mirror = Annotated[Flag, Random(0, 1, bare=False)]

_STATS = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "cifar10": ((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
}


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
    """`scale * (x - mean) / stddev + shift`, with `mean` and `stddev` in 0–255 units, or from `stats`.

    For a 16-bit image they are in its stored units if one is above 255, and otherwise `units` must say.
    With none of the three, each image is normalised by its own mean and deviation over `axes`: all three
    by default, or the two of height and width to treat each channel alone.
    """
    spatial = [1, 2] if image.format.layout is Layout.NCHW else [0, 1]
    if axes is not None and sorted(axes) not in (spatial, [0, 1, 2]):
        raise GraphError(f"`axes` is {spatial}, for each channel, or [0, 1, 2], not {list(axes)}")
    if mean or stddev or stats:
        return normalized(image, mean, stddev, stats, units, scale, shift)
    format = replace(
        image.format, dtype="float32", max_value=None, layout=Layout.NCHW, mean=(128.0,), std=(48.0,)
    )
    return standardize(image, format, axes is None or len(axes) == 3, scale, shift)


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
    """Crops as `crop` does if a size is given, mirrors, and gives `(x - mean) / std`.

    `mean` and `std`, and their `units`, are as in `normalize`; `stats` names a well-known pair instead.
    """
    if size := window_size(image, crop, crop_h, crop_w):
        image = place_window(image, size, crop_pos_x, crop_pos_y, pad)
    return normalized(flip_axes(image, mirror), mean, std, stats, units)


def normalized(
    image: Image,
    mean: PerChannel | None,
    std: PerChannel | None,
    stats: Stats | None,
    units: Units | None,
    scale: float = 1.0,
    shift: float = 0.0,
) -> Image:
    return scale_channels(image, *_params(image.format, mean, std, stats, units, scale, shift))


@functools.lru_cache
def _params(
    old: Format,
    mean: PerChannel | None,
    std: PerChannel | None,
    stats: Stats | None,
    units: Units | None,
    scale: float,
    shift: float,
) -> tuple[list[float], list[float], Format]:
    """Each channel's gain and offset, and the result's format. They are the same for every chunk."""
    if stats:
        if mean or std or units == "stored":
            raise GraphError("give `stats`, or a mean and a deviation, but not both")
        if old.max_value is None and max(old.std) > 1:
            raise GraphError("`stats` are those of pixels, but its input is normalised already")
        order = -1 if old.bgr else 1
        mean, std = (tuple(255 * value for value in values[::order]) for values in _STATS[stats])
    stored = not stats and _are_stored(old, (*(mean or ()), *(std or ())), units)
    mean, std = mean or (0.0,), std or (1.0,)
    if stored:
        mean, std = (tuple(value / old.unit for value in values) for values in (mean, std))
    for values in (mean, std):
        if len(values) not in (1, old.channels):
            raise GraphError(f"{len(values)} values of mean or deviation do not fit {old.channels} channels")
    are_fractions = max(map(abs, mean)) <= 1 and max(std) <= 1 and (any(mean) or min(std) < 1)
    if old.max_value is not None and are_fractions and not stored:
        raise GraphError(
            f"a mean of {list(mean)} and a deviation of {list(std)} are for pixels from 0 to 1, but "
            "constants are in 0–255 units: multiply them by 255, or use `stats: imagenet`"
        )
    spread = np.broadcast_to(std, old.channels) / scale
    center = mean - shift * spread
    new = replace(old, dtype="float32", layout=Layout.NCHW, max_value=None, mean=(*center,), std=(*spread,))
    peaks = set(np.round(255 / spread, 9))
    if old.max_value is not None and not center.any() and peaks in ({1}, {255}):
        new = replace(new, max_value=float(*peaks), mean=(0.0,), std=(1.0,))  # still plain pixels
    return (1 / (spread * old.unit)).tolist(), (-center / spread).tolist(), new


def _are_stored(format: Format, constants: tuple[float, ...], units: Units | None) -> bool:
    """Whether a mean and a deviation are in the image's own units, and not in 0–255."""
    if units or not constants or (format.max_value or 0) <= 255:
        return units == "stored"
    if max(map(abs, constants)) <= 255:
        raise GraphError(
            "on a 16-bit image, a mean and a deviation of up to 255 could be in either unit; say "
            "`units: stored` for the image's own numbers, or `units: byte` for 0–255"
        )
    return True
