"""Ops that resize the image. Sizes are rounded as torchvision rounds them."""

from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Areas, Attempts, Float, Fraction, Int, Ratios, ScalarOrList, Size, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.geometry import resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.size_limit import with_size_limit
from rocal_py.lowering.sizes import Rounding, detr_size, fit_within, resized_size, scaled_size
from rocal_py.lowering.windows import place_window, random_window
from rocal_py.ops.declare import op
from rocal_py.ops.sampling import Sampling, nearest_buckets
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.types import Interpolation, ScalingMode

OptionalSide = Annotated[Int, Within(0, 2**24)]
"""A height or a width for which, as in rocAL, 0 means that it is not given."""
Scale = Annotated[Float, Within(0, 2**12, open=True)]
MaxSize = Annotated[tuple[Annotated[int, Within(1)], ...], ScalarOrList]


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
    scale: Scale | None = None,
    rounding: Literal[Rounding, "detr"] | None = None,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    antialias: bool = True,
    area_for_downscale: bool = False,
) -> Image:
    """Resizes the image to a given size, or so that its shorter or its longer side has a given length.

    Give exactly one of: `size`; `resize_width`, `resize_height` or both; `resize_shorter`; `resize_longer`. A
    side of 0 counts as not given. With only one of width and height, the other follows the aspect ratio, or
    stays as it is if `scaling_mode` is `stretch`. The modes `not_smaller` and `not_larger` keep the aspect
    ratio, and cover the size or fit into it.

    `max_size` caps both sides, or is [width, height]. In the mode `min_max` it is [shorter side, cap on the
    longer side], and no other size is given.

    `scale` multiplies both sides. It stands alone, or with a size that keeps the aspect ratio. With `scale`
    or `rounding`, each side is multiplied by one factor and then rounded: `down`, or to the `nearest` pixel.
    `detr` rounds as that model does, and needs `resize_shorter` and one `max_size`.

    `interpolation_type` is the filter. `antialias` widens it when shrinking, as Pillow does, so that no pixel
    is skipped. `area_for_downscale` takes the filter `area` for the images of which a side shrinks.
    """
    mode = scaling_mode
    height, width = resize_height, resize_width
    if mode is ScalingMode.MIN_MAX:
        if len(max_size) != 2:
            raise GraphError("the mode min_max needs `max_size: [shorter side, cap on the longer side]`")
        mode = ScalingMode.DEFAULT
        resize_shorter = max_size[0]
        max_size = max_size[1:]
    ways = [
        size is not None,
        _is_given(height) or _is_given(width),
        _is_given(resize_shorter),
        _is_given(resize_longer),
    ]
    if sum(ways) > 1 or not (any(ways) or scale is not None):
        raise GraphError(
            "give one of `size`, `resize_width` and `resize_height`, `resize_shorter`, `resize_longer`, "
            "or `scale`"
        )
    if len(max_size) > 2:
        raise GraphError(f"`max_size` is one number or [width, height], not {list(max_size)}")
    for side, implied in ((resize_shorter, ScalingMode.NOT_SMALLER), (resize_longer, ScalingMode.NOT_LARGER)):
        if _is_given(side):
            if mode not in (ScalingMode.DEFAULT, implied):
                raise GraphError(
                    f"resizing by one side is the mode {implied.name.lower()}, not {mode.name.lower()}"
                )
            mode = implied
            size = (side, side)
    wanted = size or (height if _is_given(height) else None, width if _is_given(width) else None)
    filter = interpolation_type, antialias, area_for_downscale
    height, width, min_size = resized_size(image, *wanted, mode if any(ways) else ScalingMode.STRETCH)
    if rounding == "detr":
        if not _is_given(resize_shorter) or len(max_size) != 1 or scale is not None:
            raise GraphError("the `rounding` detr needs `resize_shorter` and one `max_size`, and no `scale`")
        return _resampled(image, detr_size(image, resize_shorter, max_size[0]), *filter)
    if scale is not None or rounding:
        has_both_sides = all(side is not None for side in wanted)
        if mode is ScalingMode.STRETCH or (mode is ScalingMode.DEFAULT and has_both_sides):
            raise GraphError(
                "`scale` and `rounding` keep the aspect ratio; "
                "with both sides, give the `scaling_mode` not_larger or not_smaller"
            )
        cover = mode is not ScalingMode.NOT_LARGER
        size = scaled_size(image, wanted, cover, 1 if scale is None else scale, max_size, rounding or "down")
        reaches_size = rounding == "nearest" and scale is None and not max_size
        resized = _resampled(image, size, *filter, min_size if reaches_size else (1, 1))
        return resized if cover or scale is not None else with_size_limit(resized, wanted)
    if max_size and mode is ScalingMode.STRETCH:
        height, width = np.minimum(height, max_size[-1]), np.minimum(width, max_size[0])
    elif max_size:
        height, width = fit_within(height, width, max_size[-1], max_size[0])
    return _resampled(image, (height, width), *filter, (1, 1) if max_size else min_size)


@op
def resize_to_bucket(
    image: Image,
    *,
    chunk: Chunk,
    sampling: Sampling,
    crop_pos_x: Fraction = 0.5,
    crop_pos_y: Fraction = 0.5,
    interpolation_type: Interpolation = Interpolation.LINEAR,
) -> Image:
    """Resizes the image to cover its batch's bucket, with its aspect ratio kept, and crops it to that size.

    The reader must have `buckets`. `crop_pos_x` and `crop_pos_y` place the crop, from 0 at the left or top to
    1 at the right or bottom. An image that comes from no loader gets the bucket that is nearest to it.
    """
    if not sampling.buckets:
        raise GraphError("give the reader `buckets`, as in `buckets: [[512, 512], [448, 576], [576, 448]]`")
    size: Size = chunk.samples.bucket or sampling.buckets[0]
    if not chunk.samples.bucket and (count := len(chunk.samples)):
        heights, widths = (np.broadcast_to(side, count) for side in (image.height, image.width))
        size = tuple(np.array(sampling.buckets)[nearest_buckets(heights, widths, sampling.buckets)].T)
    mode = ScalingMode.NOT_SMALLER
    covering = resize(image, size=size, scaling_mode=mode, interpolation_type=interpolation_type)
    return place_window(covering, size, crop_pos_x, crop_pos_y)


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
    area_for_downscale: bool = False,
) -> Image:
    """Crops a random window and resizes it to `size`, as torchvision's `RandomResizedCrop`.

    `random_area` is the range of the window's share of the area, and `random_aspect_ratio` that of its width
    over its height. If none of `num_attempts` tries fits the image, it takes the largest central window of an
    allowed ratio. `interpolation_type`, `antialias` and `area_for_downscale` are as in `resize`.
    """
    window = random_window(image, random, random_area, random_aspect_ratio, num_attempts)
    return _resampled(window, size, interpolation_type, antialias, area_for_downscale)


def _resampled(
    image: Image,
    size: Size,
    interpolation: Interpolation,
    antialias: bool,
    area_for_downscale: bool,
    min_size: tuple[int, int] = (1, 1),
) -> Image:
    resized = resample(image, *size, interpolation, antialias, min_size)
    if not area_for_downscale:
        return resized
    shrinks = (size[0] < image.height) | (size[1] < image.width)
    return resample(image, *size, Interpolation.AREA, min_size=min_size).where(shrinks, resized)


def _is_given(side: PerSample) -> bool:
    """Whether an `OptionalSide` is given. One that is drawn for each sample always is."""
    return isinstance(side, np.ndarray) or side > 0
