"""Resizing, with torchvision's rounding of sizes."""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Areas, Attempts, Int, Ratios, Size, Spread, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.geometry import resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.sizes import fit_within, resized_size
from rocal_py.lowering.windows import random_window
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation, ScalingMode

OptionalSide = Annotated[Int, Within(0, 2**24)]
"""As in rocAL, 0 means that it is not given."""
MaxSize = Annotated[tuple[Annotated[int, Within(1)], ...], Spread]


@op
def resize(
    image: Image,
    *,
    size: Size | None = None,
    resize_width: OptionalSide = 0,
    resize_height: OptionalSide = 0,
    resize_shorter: OptionalSide = 0,
    resize_longer: OptionalSide = 0,
    max_size: MaxSize = (),
    scaling_mode: ScalingMode = ScalingMode.DEFAULT,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    antialias: bool = True,
) -> Image:
    """Resizes to `size`, to `resize_width` and `resize_height`, or by the shorter or the longer side.

    With one of width and height, the other follows the aspect ratio, or stays if the mode is `stretch`.
    `not_smaller` and `not_larger` keep the aspect ratio, and cover or fit the size. `max_size` caps both
    sides, or is [width, height]; with `min_max` it is [shorter side, cap on the longer side].
    """
    mode, height, width = scaling_mode, resize_height, resize_width
    if mode is ScalingMode.MIN_MAX:
        if len(max_size) != 2:
            raise GraphError("the mode min_max needs `max_size: [shorter side, cap on the longer side]`")
        mode, resize_shorter, max_size = ScalingMode.DEFAULT, max_size[0], max_size[1:]
    ways = [size is not None, _given(height) or _given(width), _given(resize_shorter), _given(resize_longer)]
    if sum(ways) != 1:
        raise GraphError(
            "give one of `size`, `resize_width` and `resize_height`, `resize_shorter`, `resize_longer`"
        )
    if len(max_size) > 2:
        raise GraphError(f"`max_size` is one number or [width, height], not {list(max_size)}")
    for side, implied in ((resize_shorter, ScalingMode.NOT_SMALLER), (resize_longer, ScalingMode.NOT_LARGER)):
        if _given(side):
            if mode not in (ScalingMode.DEFAULT, implied):
                raise GraphError(
                    f"resizing by one side is the mode {implied.name.lower()}, not {mode.name.lower()}"
                )
            mode, size = implied, (side, side)
    wanted = size or (height if _given(height) else None, width if _given(width) else None)
    height, width, min_size = resized_size(image, *wanted, mode)
    if max_size and mode is ScalingMode.STRETCH:
        height, width = np.minimum(height, max_size[-1]), np.minimum(width, max_size[0])
    elif max_size:
        height, width = fit_within(height, width, max_size[-1], max_size[0])
    return resample(image, height, width, interpolation_type, antialias, (1, 1) if max_size else min_size)


@op
def random_resized_crop(
    image: Image,
    *,
    random: Stream,
    size: Size,
    random_area: Areas = (0.08, 1.0),
    random_aspect_ratio: Ratios = (3 / 4, 4 / 3),
    num_attempts: Attempts = 10,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    antialias: bool = True,
) -> Image:
    """A random window, resized to `size`, as torchvision's `RandomResizedCrop`."""
    window = random_window(image, random, random_area, random_aspect_ratio, num_attempts)
    return resample(window, *size, interpolation_type, antialias)


def _given(side: PerSample) -> bool:
    return isinstance(side, np.ndarray) or side > 0
