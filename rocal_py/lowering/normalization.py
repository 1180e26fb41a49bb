"""Normalises images by a given mean and deviation, and works out which units those are in."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from rocal_py.arguments import PerChannel
from rocal_py.errors import GraphError
from rocal_py.lowering.color import scale_channels
from rocal_py.lowering.image import Image
from rocal_py.lowering.units import Units, statistics_are_stored
from rocal_py.plan.format import Format
from rocal_py.types import Layout

Stats = Literal["imagenet", "cifar10", "clip"]
"""The name of a well-known mean and deviation."""

_STATS = {
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "cifar10": ((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
}
"""The mean and the deviation of red, green and blue, for pixels from 0 to 1."""


def fits_axes(axes: Sequence[int], mean: Sequence[Any], std: Sequence[Any], stats: Stats | None) -> bool:
    """Whether what is given of a mean and a deviation can be those over `axes`.

    Either both are given or neither is. Over all three axes, each is one number for all channels.
    """
    if not axes or not (mean or std or stats):
        return True
    if mean and std:
        return len(axes) < 3 or all(value == values[0] for values in (mean, std) for value in values)
    return bool(stats) and len(axes) < 3


def normalize_with(
    image: Image,
    mean: PerChannel | None,
    std: PerChannel | None,
    stats: Stats | None,
    units: Units | None,
    scale: float = 1.0,
    shift: float = 0.0,
) -> Image:
    """Returns `scale * (x - mean) / std + shift`, as float32 in NCHW. The op `normalize` explains the rest.

    Raises:
        GraphError: The arguments contradict each other, do not fit the channels, or are in doubtful units.
    """
    gains, offsets, format = _gains_and_offsets(image.format, mean, std, stats, units, scale, shift)
    return scale_channels(image, gains, offsets, format)


@functools.lru_cache
def _gains_and_offsets(
    old: Format,
    mean: PerChannel | None,
    std: PerChannel | None,
    stats: Stats | None,
    units: Units | None,
    scale: float,
    shift: float,
) -> tuple[list[float], list[float], Format]:
    """Returns each channel's gain and offset, and the result's format. They are the same for every chunk."""
    stats = None if mean and std else stats
    if stats:
        if mean or std or units == "stored":
            raise GraphError("give `stats`, or both a mean and a deviation in its place")
        if old.max_value is None and max(old.std) > 1:
            raise GraphError("`stats` are those of pixels, but its input is normalised already")
        order = -1 if old.bgr else 1
        mean, std = (tuple(255 * value for value in values[::order]) for values in _STATS[stats])
    stored = not stats and statistics_are_stored(old, (*(mean or ()), *(std or ())), units)
    mean, std = mean or (0.0,), std or (1.0,)
    if old.channels == 1:  # programs for colour and grey alike give three equal numbers
        mean, std = (values[:1] if len(set(values)) == 1 else values for values in (mean, std))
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
    divisor = np.broadcast_to(std, old.channels) / scale
    center = mean - shift * divisor
    new = replace(old, dtype="float32", layout=Layout.NCHW, max_value=None, mean=(*center,), std=(*divisor,))
    max_values = set(np.round(255 / divisor, 9))
    if old.max_value is not None and not center.any() and max_values in ({1}, {255}):
        new = replace(new, max_value=float(*max_values), mean=(0.0,), std=(1.0,))  # still plain pixels
    return (1 / (divisor * old.unit)).tolist(), (-center / divisor).tolist(), new
