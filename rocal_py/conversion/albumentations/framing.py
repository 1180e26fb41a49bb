"""Mappings of Albumentations' flips, crops, pads and resizes."""

from collections.abc import Sequence
from typing import Any

from rocal_py.conversion.albumentations.opencv import NEAREST_MASKS, RESIZES, bordering, resizing
from rocal_py.conversion.declare import Context, NoEquivalentError, albumentations
from rocal_py.conversion.spatial import NO_FILL, area_range, margins
from rocal_py.conversion.steps import Step, Steps, choice, step, uniform

_POSITIONS: dict[str, dict[str, Any]] = {
    "center": {"pos_x": 0.5, "pos_y": 0.5},
    "top_left": {},
    "top_right": {"pos_x": 1},
    "bottom_left": {"pos_y": 1},
    "bottom_right": {"pos_x": 1, "pos_y": 1},
    "random": {"position": "random"},
}
_RESIZE_ERROR = 0.3  # OpenCV resizes bytes in fixed point


@albumentations("HorizontalFlip", "TimeReverse", ops="flip")
def _horizontal_flip() -> Steps:
    return step("flip", horizontal=1)


@albumentations("VerticalFlip", ops="flip")
def _vertical_flip() -> Steps:
    return step("flip", vertical=1)


@albumentations("Transpose", ops="transpose")
def _transpose(context: Context) -> Steps:
    if context.is_float:  # `perm` counts the channels' axis, which `normalize` has moved
        return [step("rotate90", turns=1), step("flip", vertical=1)]
    return step("transpose", perm=[1, 0, 2])


@albumentations("RandomRotate90", ops="rotate90")
def _rotate90() -> Steps:
    return step("rotate90", turns=uniform((0, 3)))


@albumentations("D4", "SquareSymmetry", ops="rotate90, flip")
def _square_symmetry() -> Steps:
    return [step("rotate90", turns=uniform((0, 3))), step("flip", horizontal=1, p=0.5)]


@albumentations("Pad", ops="pad")
def _pad(context: Context, padding: Any, border_mode: int, fill: Any, fill_mask: Any) -> Steps:
    return step("pad", **margins(padding), **bordering(context, border_mode, fill, fill_mask))


@albumentations("PadIfNeeded", ops="pad", ignores=["padding"])
def _pad_if_needed(
    context: Context,
    min_height: int | None,
    min_width: int | None,
    pad_height_divisor: int | None,
    pad_width_divisor: int | None,
    position: str,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    sides = {"size": (min_height, min_width), "multiple_of": (pad_height_divisor, pad_width_divisor)}
    sizes = {name: [side or 1 for side in pair] for name, pair in sides.items() if any(pair)}
    return step("pad", **sizes, **_POSITIONS[position], **bordering(context, border_mode, fill, fill_mask))


def _padded_crop(
    op: str, size: list[int], pads: bool, pad_position: str, border: dict[str, Any], **place: Any
) -> list[Step]:
    """Returns the steps of a crop that may pad first. With a fill, its results are known to stack."""
    if not pads:
        return [step(op, crop=size, **place, pad=NO_FILL)]
    return [step("pad", size=size, **_POSITIONS[pad_position], **border), step(op, crop=size, **place)]


@albumentations("RandomCrop", ops="crop, pad")
def _random_crop(
    context: Context,
    height: int,
    width: int,
    pad_if_needed: bool,
    pad_position: str,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    border = bordering(context, border_mode, fill, fill_mask)
    return _padded_crop("crop", [height, width], pad_if_needed, pad_position, border, position="random")


@albumentations("CenterCrop", ops="center_crop, pad")
def _center_crop(
    context: Context,
    height: int,
    width: int,
    pad_if_needed: bool,
    pad_position: str,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    border = bordering(context, border_mode, fill, fill_mask)
    return _padded_crop(
        "center_crop", [height, width], pad_if_needed, pad_position, border, convention="albumentations"
    )


@albumentations("Crop", ops="crop, trim, pad")
def _crop(
    context: Context,
    x_min: int,
    y_min: int,
    x_max: int,
    y_max: int,
    pad_if_needed: bool,
    pad_position: str,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    border = bordering(context, border_mode, fill, fill_mask)
    steps = _padded_crop(
        "crop", [y_max, x_max], pad_if_needed, pad_position, border, crop_pos_x=0, crop_pos_y=0
    )
    return [*steps, step("trim", left=x_min, top=y_min)]


@albumentations("CropAndPad", ops="trim", tolerance=_RESIZE_ERROR, only=NEAREST_MASKS, limits="a random fill")
def _crop_and_pad(
    context: Context,
    px: Any,
    percent: Any,
    keep_size: bool,
    sample_independently: bool,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    if isinstance(fill, list | tuple):
        raise NoEquivalentError(f"no op draws its fill from {fill!r}")

    def cut(amount: Any) -> Any:
        if not isinstance(amount, list | tuple):
            return -amount
        if len(amount) != 2:
            return choice(-one for one in amount)
        return uniform(amount, -1) if px is None else choice(-one for one in range(*amount))

    amounts = percent if px is None else px
    sides = "top", "right", "bottom", "left"
    if isinstance(amounts, list | tuple) and len(amounts) == 4:
        arguments = dict(zip(sides, map(cut, amounts), strict=True))
    elif isinstance(amounts, list | tuple) and sample_independently:
        arguments = {side: cut(amounts) for side in sides}
    else:
        arguments = {"margin": cut(amounts)}
    if px is None:
        arguments["unit"] = "share"
    if keep_size:
        arguments |= {"keep_size": True, **resizing(context, interpolation)}
    return step("trim", **arguments, **bordering(context, border_mode, fill, fill_mask))


@albumentations(
    "RandomCropFromBorders",
    ops="trim",
    differs="each cut is drawn as a share, so the longest may be a pixel shorter",
)
def _crop_from_borders(crop_left: float, crop_right: float, crop_top: float, crop_bottom: float) -> Steps:
    limits = {"left": crop_left, "top": crop_top, "right": crop_right, "bottom": crop_bottom}
    return step("trim", **{side: uniform((0, limit)) for side, limit in limits.items()}, unit="share")


@albumentations("RandomResizedCrop", ops="random_resized_crop", tolerance=_RESIZE_ERROR, only=RESIZES)
def _random_resized_crop(
    context: Context,
    size: Sequence[int],
    scale: Sequence[float],
    ratio: Sequence[float],
    interpolation: int,
    area_for_downscale: str | None = None,
) -> Steps:
    filter = resizing(context, interpolation, area_for_downscale)
    return step(
        "random_resized_crop", size=size, random_area=area_range(scale), random_aspect_ratio=ratio, **filter
    )


@albumentations("RandomSizedCrop", ops="crop, resize", tolerance=_RESIZE_ERROR, only=RESIZES)
def _random_sized_crop(
    context: Context,
    min_max_height: Sequence[int],
    size: Sequence[int],
    w2h_ratio: float,
    interpolation: int,
    area_for_downscale: str | None = None,
) -> Steps:
    return [
        step("crop", crop_h=uniform(min_max_height), aspect_ratio=w2h_ratio, position="random"),
        step("resize", size=size, **resizing(context, interpolation, area_for_downscale)),
    ]


@albumentations("CropNonEmptyMaskIfExists", ops="crop_around_mask", only={"ignore_channels": [None, []]})
def _crop_around_mask(height: int, width: int, ignore_values: Sequence[int] | None = None) -> Steps:
    return step("crop_around_mask", crop=[height, width], background=sorted({0, *(ignore_values or ())}))


@albumentations("AtLeastOneBBoxRandomCrop", ops="crop_around_box")
def _crop_around_box(height: int, width: int, erosion_factor: float) -> Steps:
    return step("crop_around_box", crop=[height, width], erosion=erosion_factor)


@albumentations("BBoxSafeRandomCrop", ops="box_safe_crop")
def _box_safe_crop(erosion_rate: float) -> Step:
    return step("box_safe_crop", erosion=erosion_rate, convention="albumentations")


@albumentations(
    "RandomSizedBBoxSafeCrop", ops="box_safe_crop, resize", tolerance=_RESIZE_ERROR, only=NEAREST_MASKS
)
def _sized_box_safe_crop(
    context: Context, height: int, width: int, erosion_rate: float, interpolation: int
) -> Steps:
    return [_box_safe_crop(erosion_rate), _resize(context, height, width, interpolation)]


@albumentations("Resize", ops="resize", tolerance=_RESIZE_ERROR, only=RESIZES)
def _resize(
    context: Context, height: int, width: int, interpolation: int, area_for_downscale: str | None = None
) -> Step:
    return step("resize", size=[height, width], **resizing(context, interpolation, area_for_downscale))


@albumentations("RandomScale", ops="resize", tolerance=_RESIZE_ERROR, only=RESIZES)
def _random_scale(
    context: Context, scale_limit: Sequence[float], interpolation: int, area_for_downscale: str | None = None
) -> Steps:
    return step(
        "resize", scale=uniform(scale_limit, shift=1), **resizing(context, interpolation, area_for_downscale)
    )


def _to_max_size(side: str, mode: str, max_size: Any, max_size_hw: Any, filter: dict[str, Any]) -> Step:
    """Returns a resize by one `side`, or to a height and a width in this `mode`."""
    if max_size is None:
        sizes = {
            "resize_height": max_size_hw[0] or 0,
            "resize_width": max_size_hw[1] or 0,
            "scaling_mode": mode,
        }
    else:
        sizes = {side: choice(max_size) if isinstance(max_size, list | tuple) else max_size}
    return step("resize", **sizes, rounding="nearest", **filter)


@albumentations("LongestMaxSize", ops="resize", tolerance=_RESIZE_ERROR, only=RESIZES)
def _longest_max_size(
    context: Context,
    max_size: Any,
    interpolation: int,
    max_size_hw: Any = None,
    area_for_downscale: str | None = None,
) -> Steps:
    filter = resizing(context, interpolation, area_for_downscale)
    return _to_max_size("resize_longer", "not_larger", max_size, max_size_hw, filter)


@albumentations("SmallestMaxSize", ops="resize", tolerance=_RESIZE_ERROR, only=RESIZES)
def _smallest_max_size(
    context: Context,
    max_size: Any,
    interpolation: int,
    max_size_hw: Any = None,
    area_for_downscale: str | None = None,
) -> Steps:
    filter = resizing(context, interpolation, area_for_downscale)
    return _to_max_size("resize_shorter", "not_smaller", max_size, max_size_hw, filter)
